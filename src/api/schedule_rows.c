/*
 * schedule_rows.c
 *	  A schedule as sets of rows.
 */
#include "postgres.h"

#include "api/call.h"
#include "api/rows.h"
#include "schedule/policy/bound.h"
#include "schedule/pipeline.h"
#include "schedule/reads.h"
#include "schedule/wiring.h"

PG_FUNCTION_INFO_V1(scheduler_fragments);
PG_FUNCTION_INFO_V1(scheduler_instances);
PG_FUNCTION_INFO_V1(scheduler_splits);
PG_FUNCTION_INFO_V1(scheduler_exchanges);
PG_FUNCTION_INFO_V1(scheduler_destinations);
PG_FUNCTION_INFO_V1(scheduler_node_loads);

typedef void (*FragmentWriter)(RowWriter *rows, const Schedule *schedule,
							   const FragmentSchedule *fragment);

static Schedule *
CallSchedule(FunctionCallInfo fcinfo)
{
	return ScheduleQuery(
		CallProblem(PG_GETARG_JSONB_P(0), PG_GETARG_JSONB_P(1)), NULL);
}

static Datum
WriteFragments(FunctionCallInfo fcinfo, const Schedule *schedule,
			   FragmentWriter write)
{
	RowWriter rows;

	BeginRows(&rows, fcinfo);
	for (int f = 0; f < schedule->problem->plan->nfragments; f++)
		write(&rows, schedule, &schedule->fragments[f]);
	return (Datum) 0;
}

static void
WriteFragment(RowWriter *rows, const Schedule *schedule,
			  const FragmentSchedule *fragment)
{
	const PlanFragment *plan = fragment->input->plan;

	PutInt32(rows, plan->id);
	PutText(rows, PartitioningNames[fragment->input->partitioning]);
	PutText(rows, fragment->method);
	PutInt32(rows, fragment->ninstances);
	PutInt32(rows, fragment->dop);
	PutInt32(rows, fragment->wave);
	PutInt32(rows, fragment->phase);
	PutText(rows, BufferKindNames[OutputBufferKind(plan)]);
	PutInt32(rows, OutputBufferCount(schedule, plan));
	PutValue(rows, INT4OID, Int32GetDatum(fragment->input->bucket_count),
			 !fragment->input->bucketed);
	PutValue(rows, JSONBOID, PointerGetDatum(plan->payload),
			 plan->payload == NULL);
	EndRow(rows);
}

Datum
scheduler_fragments(PG_FUNCTION_ARGS)
{
	return WriteFragments(fcinfo, CallSchedule(fcinfo), WriteFragment);
}

static void
PutShardIds(RowWriter *rows, const FragmentSchedule *fragment,
			const InstanceReads *list)
{
	int64 *ids = AllocArray(int64, list->nreads);
	int	   count = 0;

	for (int r = 0; r < list->nreads; r++)
	{
		const int64 *column = fragment->input->scans[list->reads[r].scan]
								  .splits.columns.shard_ids;

		if (column)
			ids[count++] = column[list->reads[r].split];
	}
	PutInt64Array(rows, ids, count);
	pfree(ids);
}

static void
WriteInstances(RowWriter *rows, const Schedule *schedule,
			   const FragmentSchedule *fragment)
{
	InstanceReads *lists = ListReads(fragment);

	for (int i = 0; i < fragment->ninstances; i++)
	{
		const ClusterNode *node = NodeOfInstance(schedule, fragment, i);
		pg_uuid_t		   id = IdOfInstance(schedule, fragment, i);

		PutInt32(rows, fragment->input->plan->id);
		PutInt32(rows, i);
		PutValue(rows, UUIDOID, UUIDPGetDatum(&id), false);
		PutInt64(rows, node->id);
		PutText(rows, node->name);
		PutText(rows, node->host);
		PutKnownInt32(rows, node->port);
		PutInt32(rows, fragment->instances[i].dop);
		if (fragment->input->bucketed)
			PutInt32Array(rows, lists[i].buckets, lists[i].nbuckets);
		else
			PutNull(rows);
		PutShardIds(rows, fragment, &lists[i]);
		PutInt32(rows, fragment->instances[i].split_count);
		PutInt64(rows, fragment->instances[i].bytes);
		EndRow(rows);
	}
	FreeReads(lists);
}

Datum
scheduler_instances(PG_FUNCTION_ARGS)
{
	return WriteFragments(fcinfo, CallSchedule(fcinfo), WriteInstances);
}

static void
WriteSplit(RowWriter *rows, const Schedule *schedule,
		   const FragmentSchedule *fragment, int instance, Read read)
{
	const ClusterNode  *node = NodeOfInstance(schedule, fragment, instance);
	const ScanInput	   *scan = &fragment->input->scans[read.scan];
	const SplitColumns *columns = &scan->splits.columns;

	PutInt32(rows, fragment->input->plan->id);
	PutInt32(rows, instance);
	PutInt64(rows, node->id);
	PutText(rows, node->name);
	PutInt32(rows, scan->plan->id);
	PutText(rows, RelationOf(scan));
	if (columns->shard_ids)
		PutInt64(rows, columns->shard_ids[read.split]);
	else
		PutNull(rows);
	PutKnownInt32(rows, SplitBucket(columns, read.split));
	PutText(rows, SplitPath(columns, read.split));
	PutKnownInt64(rows, SplitBytes(columns, read.split));
	PutKnownInt32(rows, ReadDriver(fragment, instance, read));
	PutBool(rows, UnitHasHost(&scan->splits.units, read.split,
							  fragment->instances[instance].node));
	PutText(rows, SplitPartition(scan, read.split));
	PutInt64(rows, SplitOffset(columns, read.split));
	EndRow(rows);
}

static void
WriteSplits(RowWriter *rows, const Schedule *schedule,
			const FragmentSchedule *fragment)
{
	InstanceReads *lists = ListReads(fragment);

	for (int i = 0; i < fragment->ninstances; i++)
	{
		for (int r = 0; r < lists[i].nreads; r++)
			WriteSplit(rows, schedule, fragment, i, lists[i].reads[r]);
	}
	FreeReads(lists);
}

Datum
scheduler_splits(PG_FUNCTION_ARGS)
{
	return WriteFragments(fcinfo, CallSchedule(fcinfo), WriteSplits);
}

static void
WriteExchanges(RowWriter *rows, const Schedule *schedule,
			   const FragmentSchedule *fragment)
{
	const PlanFragment *plan = fragment->input->plan;

	for (int e = 0; e < plan->nexchanges; e++)
	{
		PutInt32(rows, plan->id);
		PutInt32(rows, plan->exchanges[e]->id);
		PutText(rows, ExchangeKindNames[plan->exchanges[e]->kind]);
		PutInt32(rows, SenderCount(schedule, plan->exchanges[e]));
		PutInt32(rows, fragment->dop);
		EndRow(rows);
	}
}

Datum
scheduler_exchanges(PG_FUNCTION_ARGS)
{
	return WriteFragments(fcinfo, CallSchedule(fcinfo), WriteExchanges);
}

static void
WriteDestination(void *writer, const Schedule *schedule, const ListEntry *entry)
{
	RowWriter  *rows = writer;
	Destination to = entry->to;

	PutInt32(rows, entry->sender->id);
	PutKnownInt32(rows, entry->from_instance);
	PutInt32(rows, entry->exchange->id);
	PutInt32(rows, entry->ordinal);
	PutInt32(rows, to.fragment->input->plan->id);
	PutKnownInt32(rows, to.instance);
	if (to.instance == NO_INSTANCE)
	{
		PutNull(rows);
		PutNull(rows);
		PutNull(rows);
		PutNull(rows);
	}
	else
	{
		const ClusterNode *node =
			NodeOfInstance(schedule, to.fragment, to.instance);
		pg_uuid_t id = IdOfInstance(schedule, to.fragment, to.instance);

		PutUuid(rows, &id);
		PutInt64(rows, node->id);
		PutText(rows, node->host);
		PutKnownInt32(rows, node->exchange_port);
	}
	PutKnownInt32(rows, to.driver);
	EndRow(rows);
}

static void
WriteDestinations(RowWriter *rows, const Schedule *schedule,
				  const FragmentSchedule *fragment)
{
	VisitDestinations(schedule, fragment, WriteDestination, rows);
}

Datum
scheduler_destinations(PG_FUNCTION_ARGS)
{
	const Schedule *schedule = CallSchedule(fcinfo);

	if (TotalDestinations(schedule) > MAX_DESTINATIONS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the schedule has more than %d destinations",
					   MAX_DESTINATIONS));
	return WriteFragments(fcinfo, schedule, WriteDestinations);
}

Datum
scheduler_node_loads(PG_FUNCTION_ARGS)
{
	const Problem *problem =
		CallProblem(PG_GETARG_JSONB_P(0), PG_GETARG_JSONB_P(1));
	Schedule		*schedule = PlaceQuery(problem, NULL);
	const NodeLoad	*loads = SumNodeLoads(schedule);
	const LoadBound *bound = ScheduleBound(schedule);
	RowWriter		 rows;

	BeginRows(&rows, fcinfo);
	for (int n = 0; n < problem->topology->nnodes; n++)
	{
		const ClusterNode *node = &problem->topology->nodes[n];

		if (!problem->eligible->member[n] && loads[n].instance_count == 0)
			continue;
		PutInt64(&rows, node->id);
		PutText(&rows, node->name);
		PutInt32(&rows, loads[n].instance_count);
		PutInt64(&rows, loads[n].split_count);
		PutInt64(&rows, loads[n].bytes);
		PutFloat8(&rows, LoadOf(loads[n].weight, node->capacity));
		PutFloat8(&rows, LoadOf(bound->weight, bound->capacity));
		EndRow(&rows);
	}
	return (Datum) 0;
}
