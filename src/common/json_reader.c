/*
 * json_reader.c
 *	  Typed access to jsonb input, with errors that give the path.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "common/json_reader.h"

/* Longer names are no misspelling, and comparing them costs their product. */
#define MAX_COMPARED_LENGTH 100

void
JsonRoot(Jsonb *jsonb, const char *document, JsonItem *root)
{
	root->parent = NULL;
	root->key = document;
	root->index = 0;
	if (JB_ROOT_IS_SCALAR(jsonb))
		JsonbExtractScalar(&jsonb->root, &root->value);
	else
		JsonbToJsonbValue(jsonb, &root->value);
}

static void
AppendPath(StringInfo path, const JsonItem *item)
{
	check_stack_depth();

	if (item->parent == NULL)
	{
		appendStringInfoChar(path, '$');
		return;
	}
	AppendPath(path, item->parent);
	if (item->key)
		appendStringInfo(path, ".%s", item->key);
	else
		appendStringInfo(path, "[%d]", item->index);
}

char *
JsonPathOf(const JsonItem *item)
{
	StringInfoData path;

	initStringInfo(&path);
	AppendPath(&path, item);
	return path.data;
}

int
errjson(const JsonItem *item, const char *format, ...)
{
	const JsonItem *root = item;
	StringInfoData	cause;
	int				needed;

	initStringInfo(&cause);
	do
	{
		va_list args;

		va_start(args, format);
		needed = appendStringInfoVA(&cause, format, args);
		va_end(args);
		enlargeStringInfo(&cause, needed);
	} while (needed > 0);

	while (root->parent)
		root = root->parent;
	errcode(ERRCODE_INVALID_PARAMETER_VALUE);
	return errmsg("invalid %s at %s: %s", root->key, JsonPathOf(item),
				  cause.data);
}

const char *
NearestName(const char *name, const char *const *names)
{
	int length = pg_mbcliplen(name, (int) strlen(name), MAX_COMPARED_LENGTH);
	const char *nearest = NULL;
	int			least = PG_INT32_MAX;

	for (; *names; names++)
	{
		int distance = varstr_levenshtein(name, length, *names,
										  (int) strlen(*names), 1, 1, 1, true);

		if (distance < least)
		{
			least = distance;
			nearest = *names;
		}
	}
	return nearest;
}

static void
Expect(const JsonItem *item, bool found, const char *what)
{
	JsonbValue value = item->value;

	if (!found)
		ereport(ERROR, errjson(item, "expected %s, found %s", what,
							   JsonbTypeName(&value)));
}

static JsonbContainer *
ObjectOf(const JsonItem *item)
{
	Expect(item,
		   item->value.type == jbvBinary &&
			   JsonContainerIsObject(item->value.val.binary.data),
		   "an object");
	return item->value.val.binary.data;
}

JsonbIterator *
JsonIterate(const JsonItem *object)
{
	JsonbIterator *members = JsonbIteratorInit(ObjectOf(object));
	JsonbValue	   opening;

	JsonbIteratorNext(&members, &opening, true);
	return members;
}

bool
JsonNextMember(JsonbIterator **members, const JsonItem *object,
			   JsonItem *member)
{
	JsonbValue key;

	if (JsonbIteratorNext(members, &key, true) != WJB_KEY)
		return false;
	JsonbIteratorNext(members, &member->value, true);
	member->parent = object;
	member->key = pnstrdup(key.val.string.val, key.val.string.len);
	member->index = 0;
	return true;
}

void
JsonCheckMembers(const JsonItem *object, const char *const *names)
{
	JsonbIterator *members = JsonIterate(object);
	JsonItem	   member;

	while (JsonNextMember(&members, object, &member))
	{
		const char *const *name = names;

		while (*name && strcmp(*name, member.key) != 0)
			name++;
		if (*name == NULL)
			ereport(ERROR,
					errjson(&member, "unknown member \"%s\"", member.key),
					errhint("The nearest valid member is \"%s\".",
							NearestName(member.key, names)));
		pfree(unconstify(char *, member.key));
	}
}

bool
JsonMember(const JsonItem *object, const char *key, JsonItem *member)
{
	member->parent = object;
	member->key = key;
	member->index = 0;
	return getKeyJsonValueFromContainer(ObjectOf(object), key,
										(int) strlen(key),
										&member->value) != NULL &&
		   member->value.type != jbvNull;
}

void
JsonRequiredMember(const JsonItem *object, const char *key, JsonItem *member)
{
	if (!JsonMember(object, key, member))
		ereport(ERROR, errjson(object, "member \"%s\" is missing", key));
}

static bool
JsonIsArray(const JsonItem *item)
{
	return item->value.type == jbvBinary &&
		   JsonContainerIsArray(item->value.val.binary.data);
}

int
JsonArrayLength(const JsonItem *array)
{
	Expect(array, JsonIsArray(array), "an array");
	return (int) JsonContainerSize(array->value.val.binary.data);
}

void
JsonElement(const JsonItem *array, int index, JsonItem *element)
{
	JsonbValue *value =
		getIthJsonbValueFromContainer(array->value.val.binary.data, index);

	element->value = *value;
	element->parent = array;
	element->key = NULL;
	element->index = index;
	pfree(value);
	CHECK_FOR_INTERRUPTS();
}

/* Goes through text, since numeric's casts round, or throw without a path. */
static char *
NumberText(const JsonItem *item, const char *what)
{
	Expect(item, item->value.type == jbvNumeric, what);
	return DatumGetCString(DirectFunctionCall1(
		numeric_out, NumericGetDatum(item->value.val.numeric)));
}

int64
JsonInteger(const JsonItem *item, int64 min, int64 max)
{
	char *digits = NumberText(item, "an integer");
	char *rest;
	int64 value;

	errno = 0;
	value = strtoi64(digits, &rest, 10);
	if (rest[strspn(rest, ".0")] != '\0')
		ereport(ERROR, errjson(item, "%.40s is not an integer", digits));
	if (errno != 0 || value < min || value > max)
		ereport(ERROR, errjson(item, "%.40s is not between %lld and %lld",
							   digits, (long long) min, (long long) max));
	pfree(digits);
	return value;
}

double
JsonReal(const JsonItem *item, double min, double max)
{
	char  *digits = NumberText(item, "a number");
	double value = strtod(digits, NULL);

	if (value < min || value > max)
		ereport(ERROR, errjson(item, "%.40s is not between %g and %g", digits,
							   min, max));
	pfree(digits);
	return value;
}

bool
JsonBoolean(const JsonItem *item)
{
	Expect(item, item->value.type == jbvBool, "true or false");
	return item->value.val.boolean;
}

char *
JsonString(const JsonItem *item)
{
	Expect(item, item->value.type == jbvString, "a string");
	return pnstrdup(item->value.val.string.val, item->value.val.string.len);
}

int
JsonChoice(const JsonItem *item, const char *const *names)
{
	char		  *word = JsonString(item);
	StringInfoData valid;

	for (int i = 0; names[i]; i++)
	{
		if (pg_strcasecmp(word, names[i]) == 0)
		{
			pfree(word);
			return i;
		}
	}

	initStringInfo(&valid);
	for (int i = 0; names[i]; i++)
		appendStringInfo(&valid, "%s%s", i > 0 ? ", " : "", names[i]);
	ereport(ERROR, errjson(item, "unknown value \"%s\"", word),
			errhint("Valid values are: %s.", valid.data));
}

int64
JsonIntegerMember(const JsonItem *object, const char *key, int64 min, int64 max,
				  int64 absent)
{
	JsonItem member;

	return JsonMember(object, key, &member) ? JsonInteger(&member, min, max)
											: absent;
}

double
JsonRealMember(const JsonItem *object, const char *key, double min, double max,
			   double absent)
{
	JsonItem member;

	return JsonMember(object, key, &member) ? JsonReal(&member, min, max)
											: absent;
}

bool
JsonBooleanMember(const JsonItem *object, const char *key, bool absent)
{
	JsonItem member;

	return JsonMember(object, key, &member) ? JsonBoolean(&member) : absent;
}

char *
JsonStringMember(const JsonItem *object, const char *key)
{
	JsonItem member;

	return JsonMember(object, key, &member) ? JsonString(&member) : NULL;
}

int
JsonChoiceMember(const JsonItem *object, const char *key,
				 const char *const *names, int absent)
{
	JsonItem member;

	return JsonMember(object, key, &member) ? JsonChoice(&member, names)
											: absent;
}
