/*
 * live_queries.c
 *	  The calls that start, feed, await and cancel a live query.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/call.h"
#include "api/items.h"
#include "api/live.h"
#include "catalog/catalog.h"
#include "common/limits.h"
#include "service/backend/command.h"
#include "service/backend/measure.h"
#include "service/limits.h"

/* An array argument with an element, or a row of them, for each split. */
typedef struct SplitArray
{
	Datum *values; /* NULL if the argument is */
	bool  *nulls;
	int	   width;
} SplitArray;

static SplitArray
ReadSplitArray(FunctionCallInfo fcinfo, int n, const char *name, int nsplits,
			   int max_dimensions)
{
	SplitArray result = {0};
	ArrayType *array;
	int16	   length;
	bool	   by_value;
	char	   alignment;
	int		   count;

	if (PG_ARGISNULL(n))
		return result;
	array = PG_GETARG_ARRAYTYPE_P(n);
	if (ARR_NDIM(array) > max_dimensions)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"%s\" has too many dimensions", name));
	count = ARR_NDIM(array) > 0 ? ARR_DIMS(array)[0] : 0;
	if (count != nsplits)
		ereport(
			ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
			errmsg("argument \"%s\" has length %d, but \"paths\" has length %d",
				   name, count, nsplits));

	result.width = ARR_NDIM(array) == 2 ? ARR_DIMS(array)[1] : 1;
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &result.values, &result.nulls, &count);
	return result;
}

static bool
HasElement(const SplitArray *array, int i)
{
	return array->values && !array->nulls[i];
}

/* Splits that any node can read, from argument n and the sizes after it. */
static InlineSplit *
ReadPaths(FunctionCallInfo fcinfo, int n, const char *paths_name,
		  const char *bytes_name, int *count)
{
	PlanScan *scan = MakeItemScan(
		PG_ARGISNULL(n) ? NULL : PG_GETARG_ARRAYTYPE_P(n), paths_name,
		PG_ARGISNULL(n + 1) ? NULL : PG_GETARG_ARRAYTYPE_P(n + 1), bytes_name);

	CheckLiveSplits(scan->nsplits);
	*count = scan->nsplits;
	return scan->splits;
}

static void
ReadBuckets(FunctionCallInfo fcinfo, int n, InlineSplit *splits, int count)
{
	SplitArray buckets = ReadSplitArray(fcinfo, n, "buckets", count, 1);

	for (int i = 0; i < count; i++)
	{
		if (!HasElement(&buckets, i))
			continue;
		splits[i].bucket = DatumGetInt32(buckets.values[i]);
		if (splits[i].bucket < 0 || splits[i].bucket >= MAX_BUCKETS)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("element %d of \"buckets\" is not between 0 and %d",
						   i + 1, MAX_BUCKETS - 1));
	}
}

/* Reads "hosts", and "remote" after it, which mean what they do in a plan. */
static void
ReadHosts(FunctionCallInfo fcinfo, int n, InlineSplit *splits, int count)
{
	SplitArray hosts = ReadSplitArray(fcinfo, n, "hosts", count, 2);

	for (int i = 0; i < count; i++)
	{
		InlineSplit *split = &splits[i];

		CHECK_FOR_INTERRUPTS();
		if (hosts.values)
			split->hosts = palloc(sizeof(char *) * hosts.width);
		for (int h = i * hosts.width; h < (i + 1) * hosts.width; h++)
		{
			if (HasElement(&hosts, h))
				split->hosts[split->nhosts++] =
					TextDatumGetCString(hosts.values[h]);
		}
		split->remote =
			PG_ARGISNULL(n + 1) ? split->nhosts == 0 : PG_GETARG_BOOL(n + 1);
		if (!split->remote && split->nhosts == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("split \"%s\" is not remote, so it needs hosts",
						   split->path));
	}
}

/* Returns the query's id.  "plan" is NULL for a list of jobs. */
static pg_uuid_t *
BeginSubmission(StringInfo command, const QueryPlan *plan, Datum overrides)
{
	Options *options = OptionsForCall(CALL_SUBMIT, DatumGetJsonbP(overrides));

	DrawQueryId(options);
	if (plan)
		CheckScansFit(plan);
	FinishOptions(options, NULL);
	NewCommand(command, plan ? COMMAND_SUBMIT_PLAN : COMMAND_SUBMIT_ITEMS);
	PutSubmission(command, options,
				  plan ? LoadTopology(plan->relations, plan->nrelations)
					   : LoadTopology(NULL, 0));
	return &options->query_id;
}

PG_FUNCTION_INFO_V1(scheduler_submit);
Datum
scheduler_submit(PG_FUNCTION_ARGS)
{
	Jsonb		  *plan = DatumGetJsonbP(RequiredArgument(fcinfo, 0, "plan"));
	StringInfoData command;
	StringInfoData reply;
	pg_uuid_t	  *id = BeginSubmission(&command, ParsePlan(plan),
										RequiredArgument(fcinfo, 1, "options"));

	PutBlock(&command, plan, VARSIZE(plan));
	CallService(&command, &reply);
	PG_RETURN_UUID_P(id);
}

PG_FUNCTION_INFO_V1(scheduler_submit_items);
Datum
scheduler_submit_items(PG_FUNCTION_ARGS)
{
	int			   count;
	InlineSplit	  *splits = ReadPaths(fcinfo, 0, "keys", "weights", &count);
	StringInfoData command;
	StringInfoData reply;
	pg_uuid_t	  *id =
		BeginSubmission(&command, NULL, RequiredArgument(fcinfo, 2, "options"));

	PutSplits(&command, splits, count);
	CallService(&command, &reply);
	PG_RETURN_UUID_P(id);
}

/* Starts a command about the query that the first argument names. */
static void
BeginQueryCommand(StringInfo command, CommandKind kind, FunctionCallInfo fcinfo)
{
	QueryCommand about = {
		.query_id = *DatumGetUUIDP(RequiredArgument(fcinfo, 0, "query_id"))};

	if (kind == COMMAND_WAIT)
		about.deadline = DeadlineArgument(fcinfo, 1);
	else if (kind != COMMAND_CANCEL)
		about.scan_id = DatumGetInt32(RequiredArgument(fcinfo, 1, "scan_id"));
	NewCommand(command, kind);
	PutStruct(command, &about);
}

PG_FUNCTION_INFO_V1(scheduler_add_splits);
Datum
scheduler_add_splits(PG_FUNCTION_ARGS)
{
	int			   count;
	InlineSplit	  *splits = ReadPaths(fcinfo, 2, "paths", "bytes", &count);
	StringInfoData command;
	StringInfoData reply;

	ReadBuckets(fcinfo, 4, splits, count);
	ReadHosts(fcinfo, 5, splits, count);
	BeginQueryCommand(&command, COMMAND_ADD_SPLITS, fcinfo);
	PutSplits(&command, splits, count);
	CallService(&command, &reply);
	PG_RETURN_INT32(*GetStruct(&reply, int64));
}

PG_FUNCTION_INFO_V1(scheduler_no_more_splits);
Datum
scheduler_no_more_splits(PG_FUNCTION_ARGS)
{
	StringInfoData command;
	StringInfoData reply;

	BeginQueryCommand(&command, COMMAND_NO_MORE_SPLITS, fcinfo);
	CallService(&command, &reply);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(scheduler_wait_query);
Datum
scheduler_wait_query(PG_FUNCTION_ARGS)
{
	StringInfoData command;
	StringInfoData reply;

	BeginQueryCommand(&command, COMMAND_WAIT, fcinfo);
	CallService(&command, &reply);
	PG_RETURN_TEXT_P(cstring_to_text(GetString(&reply)));
}

PG_FUNCTION_INFO_V1(scheduler_cancel_query);
Datum
scheduler_cancel_query(PG_FUNCTION_ARGS)
{
	StringInfoData command;
	StringInfoData reply;

	BeginQueryCommand(&command, COMMAND_CANCEL, fcinfo);
	CallService(&command, &reply);
	PG_RETURN_BOOL(*GetStruct(&reply, int64) != 0);
}
