/*
 * assign.c
 *	  Placement for callers that have no plan.
 *
 * Each function makes a plan of one fragment, so it gives the answer that the
 * scheduling functions would, under every policy.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "api/call.h"
#include "api/items.h"
#include "api/rows.h"
#include "schedule/pipeline.h"

PG_FUNCTION_INFO_V1(scheduler_assign);
PG_FUNCTION_INFO_V1(scheduler_assign_colocated);
PG_FUNCTION_INFO_V1(scheduler_assign_items);

static Schedule *
PlaceScans(PlanScan **scans, int nscans, Partitioning partitioning,
		   Jsonb *overrides)
{
	Options *options = OptionsForCall(CALL_ASSIGN, overrides);

	FinishOptions(options, NULL);
	return PlaceQuery(
		LoadProblem(MakeScanPlan(scans, nscans, partitioning), options), NULL);
}

static void
PutShard(RowWriter *rows, const ScanInput *scan, int i, const ClusterNode *node)
{
	const SplitColumns *columns = &scan->splits.columns;

	PutText(rows, scan->map ? scan->map->name : scan->plan->relation);
	PutValue(rows, INT8OID,
			 Int64GetDatum(columns->shard_ids ? columns->shard_ids[i] : 0),
			 columns->shard_ids == NULL);
	PutKnownInt32(rows, SplitBucket(columns, i));
	PutText(rows, SplitPath(columns, i));
	PutKnownInt64(rows, SplitBytes(columns, i));
	PutInt64(rows, node->id);
	PutText(rows, node->name);
	PutText(rows, node->host);
	PutKnownInt32(rows, node->port);
	EndRow(rows);
}

/* A replicated relation that is joined to others is read on each node. */
static void
PutShards(RowWriter *rows, const Schedule *schedule)
{
	const QueryPlan *plan = schedule->problem->plan;
	bool			*listed = palloc0(sizeof(bool) * plan->nrelations);

	for (int s = 0; s < plan->nscans; s++)
	{
		const ScanSchedule *scan = &schedule->scans[s];

		if (listed[plan->scans[s]->relation_index])
			continue;
		listed[plan->scans[s]->relation_index] = true;
		for (int i = 0; i < scan->input->splits.units.count; i++)
		{
			if (!scan->input->replicated)
				PutShard(rows, scan->input, i,
						 NodeOfInstance(schedule, schedule->fragments,
										scan->instances[i]));
			else
				for (int n = 0; n < schedule->ninstances; n++)
					PutShard(rows, scan->input, i,
							 NodeOfInstance(schedule, schedule->fragments, n));
		}
	}
}

Datum
scheduler_assign(PG_FUNCTION_ARGS)
{
	PlanScan *scan = MakeScan(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	RowWriter rows;

	BeginRows(&rows, fcinfo);
	PutShards(&rows,
			  PlaceScans(&scan, 1, PARTITIONING_SOURCE, PG_GETARG_JSONB_P(1)));
	return (Datum) 0;
}

Datum
scheduler_assign_colocated(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	PlanScan **scans;
	Datum	  *names;
	int		   count;
	RowWriter  rows;

	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("relations must not contain nulls"));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &names, NULL,
					  &count);
	scans = AllocArray(PlanScan *, count);
	for (int i = 0; i < count; i++)
		scans[i] = MakeScan(TextDatumGetCString(names[i]));

	BeginRows(&rows, fcinfo);
	if (count > 0)
		PutShards(&rows, PlaceScans(scans, count, PARTITIONING_BUCKETED,
									PG_GETARG_JSONB_P(1)));
	return (Datum) 0;
}

Datum
scheduler_assign_items(PG_FUNCTION_ARGS)
{
	PlanScan *scan;
	Schedule *schedule;
	RowWriter rows;

	BeginRows(&rows, fcinfo);
	if (PG_ARGISNULL(2))
		return (Datum) 0;

	scan = MakeItemScan(
		PG_ARGISNULL(0) ? NULL : PG_GETARG_ARRAYTYPE_P(0), "keys",
		PG_ARGISNULL(1) ? NULL : PG_GETARG_ARRAYTYPE_P(1), "weights");
	schedule = PlaceScans(&scan, 1, PARTITIONING_SOURCE, PG_GETARG_JSONB_P(2));
	for (int i = 0; i < scan->nsplits; i++)
	{
		const ClusterNode *node = NodeOfInstance(
			schedule, schedule->fragments, schedule->scans[0].instances[i]);

		PutText(&rows, scan->splits[i].path);
		PutKnownInt64(&rows, scan->splits[i].bytes);
		PutInt64(&rows, node->id);
		PutText(&rows, node->name);
		EndRow(&rows);
	}
	return (Datum) 0;
}
