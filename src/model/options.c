/*
 * options.c
 *	  Reading and writing options, as the option table directs.
 */
#include "postgres.h"

#include <math.h>

#include "libpq/pqformat.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "common/hash.h"
#include "common/json_writer.h"
#include "model/options.h"

#define FIELD(type, options, option) \
	(*(type *) ((char *) (options) + (option)->offset))

static const OptionDefinition *
FindOption(const JsonItem *member)
{
	const char **names;

	for (const OptionDefinition *option = OptionTable; option->name; option++)
	{
		if (strcmp(option->name, member->key) == 0)
			return option;
	}

	names = palloc0(sizeof(char *) * (OptionCount + 1));
	for (int i = 0; i < OptionCount; i++)
		names[i] = OptionTable[i].name;
	ereport(ERROR, errjson(member, "unknown option \"%s\"", member->key),
			errhint("The nearest valid option is \"%s\".",
					NearestName(member->key, names)));
}

static void
AddPathToError(void *item)
{
	errcontext("option at %s", JsonPathOf(item));
}

/* Reads a string with a type's own input function. */
static Datum
ReadTyped(const JsonItem *item, PGFunction input)
{
	char				*string = JsonString(item);
	ErrorContextCallback callback = {error_context_stack, AddPathToError,
									 unconstify(JsonItem *, item)};
	Datum				 value;

	error_context_stack = &callback;
	value =
		DirectFunctionCall3(input, CStringGetDatum(string),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	error_context_stack = callback.previous;
	return value;
}

/* A number of milliseconds, or an interval as a string. */
static int
ReadTime(const JsonItem *item, const OptionDefinition *option)
{
	const Interval *interval;
	double			days;
	double			milliseconds;

	if (item->value.type != jbvString)
		return (int) JsonInteger(item, (int64) option->min,
								 (int64) option->max);

	interval = DatumGetIntervalP(ReadTyped(item, interval_in));
	days = (double) interval->month * DAYS_PER_MONTH + interval->day;
	milliseconds =
		ceil(days * SECS_PER_DAY * 1000 + (double) interval->time / 1000);
	if (milliseconds < Max(option->min, 0) || milliseconds > option->max)
		ereport(ERROR,
				errjson(item, "\"%s\" is not between %.0f and %.0f ms",
						JsonString(item), Max(option->min, 0), option->max));
	return (int) milliseconds;
}

/* A number of bytes, or a string with a unit. */
static int
ReadBytes(const JsonItem *item, const OptionDefinition *option)
{
	int bytes;

	if (item->value.type != jbvString)
		return (int) JsonInteger(item, (int64) option->min,
								 (int64) option->max);

	if (!parse_int(JsonString(item), &bytes, GUC_UNIT_BYTE, NULL) ||
		bytes < option->min)
		ereport(ERROR,
				errjson(item,
						"\"%s\" is not a size between %.0f and %.0f bytes",
						JsonString(item), option->min, option->max),
				errhint("Valid units are B, kB, MB and GB."));
	return bytes;
}

/* An array of names, or just one. */
static List *
ReadNames(const JsonItem *item)
{
	List *names = NIL;

	if (item->value.type == jbvString)
		return list_make1(JsonString(item));

	for (int i = 0; i < JsonArrayLength(item); i++)
	{
		JsonItem element;

		JsonElement(item, i, &element);
		names = lappend(names, JsonString(&element));
	}
	return names;
}

static void
ApplyOption(Options *options, const OptionDefinition *option,
			const JsonItem *item)
{
	switch (option->type)
	{
		case OPTION_BOOLEAN:
			FIELD(bool, options, option) = JsonBoolean(item);
			break;
		case OPTION_INTEGER:
			FIELD(int, options, option) = (int) JsonInteger(
				item, (int64) option->min, (int64) option->max);
			break;
		case OPTION_BYTES:
			FIELD(int, options, option) = ReadBytes(item, option);
			break;
		case OPTION_TIME:
			FIELD(int, options, option) = ReadTime(item, option);
			break;
		case OPTION_REAL:
			FIELD(double, options, option) =
				JsonReal(item, option->min, option->max);
			break;
		case OPTION_CHOICE:
			FIELD(int, options, option) = JsonChoice(item, option->choices);
			break;
		case OPTION_STRING:
			FIELD(char *, options, option) = JsonString(item);
			break;
		case OPTION_NAMES:
			FIELD(List *, options, option) = ReadNames(item);
			break;
		case OPTION_SEED:
			options->seed = JsonInteger(item, PG_INT64_MIN, PG_INT64_MAX);
			options->has_seed = true;
			break;
		case OPTION_QUERY_ID:
			options->query_id = *DatumGetUUIDP(ReadTyped(item, uuid_in));
			options->has_query_id = true;
			break;
	}
}

void
ApplyOptions(Options *options, const JsonItem *object)
{
	JsonbIterator *members = JsonIterate(object);
	JsonItem	   member;

	while (JsonNextMember(&members, object, &member))
	{
		const OptionDefinition *option = FindOption(&member);

		if (member.value.type != jbvNull)
			ApplyOption(options, option, &member);
	}
}

/* The policies, a bit for each, under which a call is in a scope. */
static int
PoliciesInScope(OptionScope scope, CallKind call)
{
	int policies = 0;

	for (int policy = 0; PolicyNames[policy]; policy++)
		if (scope & SCOPE_UNDER(policy, 1 << call))
			policies |= 1 << policy;
	return policies;
}

static void
AppendNames(StringInfo text, int mask, const char *const *names)
{
	for (int i = 0; mask >> i; i++)
		if (mask & (1 << i))
			appendStringInfo(text, "%s%s", names[i], mask >> i > 1 ? ", " : "");
}

char *
DescribeScope(OptionScope scope)
{
	static const char *const CallNames[] = {
		"schedule", "assign", "bucket_hosts", "rebalance_plan",
		"simulate", "submit", "run",		  "check_nodes"};

	int			   all_policies = PoliciesInScope(SCOPE_OF_CALLS(1), 0);
	const char	  *lead = "Read by ";
	StringInfoData text;

	initStringInfo(&text);
	for (int policies = all_policies; policies > 0; policies--)
	{
		int calls = 0;

		for (int call = 0; call < CALL_KINDS; call++)
			if (PoliciesInScope(scope, call) == policies)
				calls |= 1 << call;
		if (calls == 0)
			continue;
		appendStringInfoString(&text, lead);
		AppendNames(&text, calls, CallNames);
		if (policies != all_policies)
		{
			appendStringInfoString(&text, " under ");
			AppendNames(&text, policies, PolicyNames);
		}
		lead = "; and by ";
	}
	appendStringInfoChar(&text, '.');
	return text.data;
}

void
WarnOfUnreadOptions(const JsonItem *object, CallKind call, PolicyKind policy)
{
	JsonbIterator *members = JsonIterate(object);
	JsonItem	   member;

	/* Each query of a workload may choose another policy. */
	OptionScope here = call == CALL_SIMULATE ? SCOPE_OF_CALLS(1 << call)
											 : SCOPE_UNDER(policy, 1 << call);

	/* A schedule lists every option, so that it can be computed again. */
	if (JsonContainerSize(object->value.val.binary.data) == OptionCount)
		return;
	while (JsonNextMember(&members, object, &member))
	{
		const OptionDefinition *option = FindOption(&member);

		if (member.value.type != jbvNull && !(option->scope & here))
			ereport(WARNING, errcode(ERRCODE_WARNING),
					errmsg("option \"%s\" has no effect in this call",
						   option->name),
					errdetail("%s", DescribeScope(option->scope)));
	}
}

/* The text of a jsonb value, unlike its bytes, is the same on every machine. */
pg_uuid_t
HashPlan(Jsonb *plan)
{
	char *string = plan ? JsonbToCString(NULL, &plan->root, (int) VARSIZE(plan))
						: pstrdup("");
	Hash128	  hash = Murmur3(string, strlen(string));
	uint64	  halves[2] = {pg_hton64(hash.first), pg_hton64(hash.second)};
	pg_uuid_t id;

	memcpy(id.data, halves, UUID_LEN);
	pfree(string);
	return id;
}

void
FinishOptions(Options *options, Jsonb *plan)
{
	if (!options->has_query_id)
		options->query_id = HashPlan(plan);
	if (!options->has_seed)
		options->seed =
			(int64) (Murmur3(options->query_id.data, UUID_LEN).first >> 1);
	options->has_query_id = true;
	options->has_seed = true;

	if (options->execution_policy == EXECUTION_AUTO)
		options->execution_policy = options->policy == POLICY_PRESTO
										? EXECUTION_PHASED
										: EXECUTION_ALL_AT_ONCE;
	if (options->fairness == FAIRNESS_AUTO)
		options->fairness = options->policy == POLICY_BALANCED
								? FAIR_TO_QUERIES
								: FAIR_TO_INSTANCES;
}

static void
WriteOptionAsJson(JsonWriter *json, const Options *options,
				  const OptionDefinition *option)
{
	ListCell *cell;

	switch (option->type)
	{
		case OPTION_BOOLEAN:
			WriteJsonBoolean(json, option->name, FIELD(bool, options, option));
			break;
		case OPTION_INTEGER:
		case OPTION_BYTES:
		case OPTION_TIME:
			WriteJsonInteger(json, option->name, FIELD(int, options, option));
			break;
		case OPTION_REAL:
			WriteJsonReal(json, option->name, FIELD(double, options, option));
			break;
		case OPTION_CHOICE:
			WriteJsonString(json, option->name,
							option->choices[FIELD(int, options, option)]);
			break;
		case OPTION_STRING:
			WriteJsonString(json, option->name, FIELD(char *, options, option));
			break;
		case OPTION_NAMES:
			BeginJsonArray(json, option->name);
			foreach(cell, FIELD(List *, options, option))
				WriteJsonString(json, NULL, lfirst(cell));
			EndJsonArray(json);
			break;
		case OPTION_SEED:
			WriteJsonInteger(json, option->name, options->seed);
			break;
		case OPTION_QUERY_ID:
			WriteJsonUuid(json, option->name, &options->query_id);
			break;
	}
}

void
WriteOptionsAsJson(JsonWriter *json, const char *key, const Options *options)
{
	BeginJsonObject(json, key);
	for (const OptionDefinition *option = OptionTable; option->name; option++)
		WriteOptionAsJson(json, options, option);
	EndJsonObject(json);
}

static void
WriteString(StringInfo buffer, const char *string)
{
	appendBinaryStringInfo(buffer, string, (int) strlen(string) + 1);
}

/* The struct as it stands, then what its pointers lead to. */
void
WriteOptions(StringInfo buffer, const Options *options)
{
	appendBinaryStringInfo(buffer, (const char *) options, sizeof(Options));
	for (const OptionDefinition *option = OptionTable; option->name; option++)
	{
		ListCell *cell;

		if (option->type == OPTION_STRING)
			WriteString(buffer, FIELD(char *, options, option));
		else if (option->type == OPTION_NAMES)
		{
			pq_sendint32(buffer, list_length(FIELD(List *, options, option)));
			foreach(cell, FIELD(List *, options, option))
				WriteString(buffer, lfirst(cell));
		}
	}
}

Options *
ReadOptions(StringInfo buffer)
{
	Options *options = palloc(sizeof(Options));

	pq_copymsgbytes(buffer, (char *) options, sizeof(Options));
	for (const OptionDefinition *option = OptionTable; option->name; option++)
	{
		if (option->type == OPTION_STRING)
			FIELD(char *, options, option) =
				pstrdup(pq_getmsgrawstring(buffer));
		else if (option->type == OPTION_NAMES)
		{
			List *names = NIL;

			for (uint32 n = pq_getmsgint(buffer, 4); n > 0; n--)
				names = lappend(names, pstrdup(pq_getmsgrawstring(buffer)));
			FIELD(List *, options, option) = names;
		}
	}
	return options;
}
