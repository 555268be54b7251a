/*
 * plan_sql.c
 *	  Reading the members that say how to run a plan on PostgreSQL.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "model/plan_parser.h"

static const char *const OutputMembers[] = {"name", "type", "collation", NULL};
static const char *const InputMembers[] = {"name", "type", "collation",
										   "source", NULL};

/* The column's position, or -1. */
static int
FindColumn(const PlanColumn *columns, int count, const char *name)
{
	for (int i = 0; i < count; i++)
	{
		if (strcmp(columns[i].name, name) == 0)
			return i;
	}
	return -1;
}

static char *
ReadName(const JsonItem *item)
{
	char *name = JsonString(item);

	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errjson(item, "a column's name must have 1 to %d bytes",
							   NAMEDATALEN - 1));
	return name;
}

static void
ReadColumn(const JsonItem *item, PlanColumn *column)
{
	JsonItem member;

	JsonRequiredMember(item, "name", &member);
	column->name = ReadName(&member);
	JsonRequiredMember(item, "type", &member);
	column->type = JsonString(&member);
	column->collation = JsonStringMember(item, "collation");
	column->source =
		JsonMember(item, "source", &member) ? ReadName(&member) : column->name;
}

/* Sets the count to -1 if the object has no "columns". */
static PlanColumn *
ReadColumns(const JsonItem *object, const char *const *members, int *count)
{
	PlanColumn *columns;
	JsonItem	list;

	*count = -1;
	if (!JsonMember(object, "columns", &list))
		return NULL;
	*count = JsonArrayLength(&list);
	if (*count > MaxHeapAttributeNumber)
		ereport(ERROR,
				errjson(&list, "more than %d columns", MaxHeapAttributeNumber),
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED));

	columns = palloc(sizeof(PlanColumn) * *count);
	for (int i = 0; i < *count; i++)
	{
		JsonItem element;

		JsonElement(&list, i, &element);
		JsonCheckMembers(&element, members);
		ReadColumn(&element, &columns[i]);
		if (FindColumn(columns, i, columns[i].name) >= 0)
			ereport(ERROR, errjson(&element, "duplicate column \"%s\"",
								   columns[i].name));
	}
	return columns;
}

static void
ReadHashBy(const JsonItem *list, PlanFragment *fragment)
{
	fragment->nhash_by = JsonArrayLength(list);
	if (fragment->nhash_by > PARTITION_MAX_KEYS)
		ereport(ERROR,
				errjson(list, "more than %d columns", PARTITION_MAX_KEYS),
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED));

	fragment->hash_by = palloc(sizeof(int) * fragment->nhash_by);
	for (int i = 0; i < fragment->nhash_by; i++)
	{
		JsonItem	element;
		const char *name;

		JsonElement(list, i, &element);
		name = JsonString(&element);
		fragment->hash_by[i] =
			FindColumn(fragment->columns, fragment->ncolumns, name);
		if (fragment->hash_by[i] < 0)
			ereport(ERROR,
					errjson(&element,
							"fragment %d has no \"%s\" in its \"columns\"",
							fragment->id, name));
	}
}

static void
ReadSettings(const JsonItem *object, PlanFragment *fragment)
{
	JsonbIterator *members = JsonIterate(object);
	JsonItem	   member;

	fragment->settings = palloc(
		sizeof(PlanSetting) * JsonContainerSize(object->value.val.binary.data));
	while (JsonNextMember(&members, object, &member))
	{
		if (member.value.type != jbvNull)
			fragment->settings[fragment->nsettings++] =
				(PlanSetting){member.key, JsonString(&member)};
	}
}

void
ReadFragmentSql(const JsonItem *item, PlanFragment *fragment)
{
	JsonItem member;

	fragment->sql = JsonStringMember(item, "sql");
	fragment->columns = ReadColumns(item, OutputMembers, &fragment->ncolumns);
	if (JsonMember(item, "hash_by", &member))
		ReadHashBy(&member, fragment);
	if (JsonMember(item, "settings", &member))
		ReadSettings(&member, fragment);
}

void
ReadScanColumns(const JsonItem *item, PlanScan *scan)
{
	scan->columns = ReadColumns(item, InputMembers, &scan->ncolumns);
}
