/*
 * draft.c
 *	  Builds a plan that is being imported, and writes it in the plan format.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/draft.h"
#include "common/json_writer.h"
#include "common/limits.h"

static const char *const kind_names[] = {
	[DRAFT_OTHER] = "other",	   [DRAFT_SCAN] = "scan",
	[DRAFT_EXCHANGE] = "exchange", [DRAFT_JOIN] = "join",
	[DRAFT_UNION] = "union",	   [DRAFT_AGGREGATE] = "aggregate",
	[DRAFT_VALUES] = "values"};

/* The code and message of an error in a plan, for use within ereport. */
int
errplan(const char *problem, int line, const char *cause)
{
	errcode(ERRCODE_INVALID_TEXT_REPRESENTATION);
	if (line == 0)
		return errmsg("plan %s: %s", problem, cause);
	return errmsg("plan %s at line %d: %s", problem, line, cause);
}

DraftFragment *
AddDraftFragment(DraftPlan *plan, int id, int line)
{
	DraftFragment *fragment = palloc0(sizeof(DraftFragment));

	if (list_length(plan->fragments) == MAX_FRAGMENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("plan has more than %d fragments", MAX_FRAGMENTS));
	fragment->plan = plan;
	fragment->id = id;
	fragment->line = line;
	plan->fragments = lappend(plan->fragments, fragment);
	return fragment;
}

/* Adds the parent's last input or, with no parent, the fragment's root. */
DraftOperator *
AddDraftOperator(DraftFragment *fragment, DraftOperator *parent,
				 const char *name, int line)
{
	DraftOperator *op = palloc0(sizeof(DraftOperator));

	op->id = NO_OPERATOR_ID;
	op->name = name;
	op->line = line;
	op->depth = parent ? parent->depth + 1 : 1;
	if (op->depth > MAX_OPERATOR_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("operators of fragment %d are more than %d deep",
					   fragment->id, MAX_OPERATOR_DEPTH));
	if (++fragment->plan->operator_count > MAX_OPERATORS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("plan has more than %d operators", MAX_OPERATORS));
	if (parent)
		parent->inputs = lappend(parent->inputs, op);
	else
		fragment->root = op;
	fragment->operators = lappend(fragment->operators, op);
	return op;
}

DraftOperator *
LeftmostLeaf(DraftOperator *op)
{
	while (op->inputs != NIL)
		op = linitial(op->inputs);
	return op;
}

bool
FragmentHolds(const DraftFragment *fragment, DraftKind kind)
{
	ListCell *cell;

	foreach(cell, fragment->operators)
	{
		if (((DraftOperator *) lfirst(cell))->kind == kind)
			return true;
	}
	return false;
}

HTAB *
CreateLookupTable(Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size,
					   .entrysize = entry_size,
					   .hcxt = CurrentMemoryContext};

	return hash_create("scheduler import", 64, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
WriteKnownCount(JsonWriter *json, const char *key, int count)
{
	if (count > 0)
		WriteJsonInteger(json, key, count);
}

static void
WriteFlag(JsonWriter *json, const char *key, bool flag)
{
	if (flag)
		WriteJsonBoolean(json, key, true);
}

/* Takes a list of integers or of strings. */
static void
WriteList(JsonWriter *json, const char *key, const List *list)
{
	ListCell *cell;

	if (list == NIL)
		return;
	BeginJsonArray(json, key);
	foreach(cell, list)
	{
		if (IsA(list, IntList))
			WriteJsonInteger(json, NULL, lfirst_int(cell));
		else
			WriteJsonString(json, NULL, lfirst(cell));
	}
	EndJsonArray(json);
}

static void
WriteScanMembers(JsonWriter *json, const DraftOperator *scan)
{
	if (scan->relation == NULL)
	{
		BeginJsonArray(json, "splits");
		EndJsonArray(json);
		return;
	}
	WriteKnownString(json, "relation", scan->relation);
	WriteFlag(json, "external", scan->external);
	WriteKnownCount(json, "bucket_count", scan->bucket_count);
	WriteList(json, "partitions", scan->partitions);
	WriteList(json, "buckets", scan->buckets);
	if (scan->shards)
	{
		BeginJsonArray(json, "shards");
		for (int i = 0; i < scan->shard_count; i++)
			WriteJsonInteger(json, NULL, scan->shards[i]);
		EndJsonArray(json);
	}
}

static void
WriteOperator(JsonWriter *json, const char *key, const DraftOperator *op)
{
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	BeginJsonObject(json, key);
	WriteKnownString(json, "op", kind_names[op->kind]);
	if (op->id != NO_OPERATOR_ID)
		WriteJsonInteger(json, "id", op->id);
	if (op->kind == DRAFT_SCAN || op->kind == DRAFT_OTHER)
		WriteKnownString(json, "name", op->name);
	if (op->kind == DRAFT_SCAN)
		WriteScanMembers(json, op);
	WriteKnownString(json, "type", op->type);
	WriteList(json, "from", op->from);
	WriteKnownString(json, "distribution", op->distribution);
	WriteFlag(json, "index", op->index);
	WriteFlag(json, "ordered", op->ordered);
	WriteFlag(json, "final", op->final);
	WriteFlag(json, "colocated", op->colocated);
	if (op->inputs != NIL)
	{
		BeginJsonArray(json, "inputs");
		foreach(cell, op->inputs)
			WriteOperator(json, NULL, lfirst(cell));
		EndJsonArray(json);
	}
	EndJsonObject(json);
}

static void
WriteFragment(JsonWriter *json, const DraftFragment *fragment)
{
	BeginJsonObject(json, NULL);
	WriteJsonInteger(json, "id", fragment->id);
	WriteKnownString(json, "label", fragment->label);
	WriteKnownString(json, "partitioning", fragment->partitioning);
	WriteKnownString(json, "sink", fragment->sink);
	WriteKnownCount(json, "partition_count", fragment->partition_count);
	WriteKnownCount(json, "bucket_count", fragment->bucket_count);
	WriteFlag(json, "per_driver", fragment->per_driver);
	if (fragment->task_rows_mean > 0)
	{
		WriteJsonReal(json, "task_rows_mean", fragment->task_rows_mean);
		WriteJsonReal(json, "task_rows_stddev", fragment->task_rows_stddev);
	}
	WriteOperator(json, "root", fragment->root);
	EndJsonObject(json);
}

Jsonb *
DraftToJsonb(const DraftPlan *plan)
{
	JsonWriter json = {0};
	ListCell  *cell;

	BeginJsonObject(&json, NULL);
	WriteKnownString(&json, "engine", plan->engine);
	BeginJsonArray(&json, "fragments");
	foreach(cell, plan->fragments)
		WriteFragment(&json, lfirst(cell));
	EndJsonArray(&json);
	EndJsonObject(&json);
	return FinishJson(&json);
}
