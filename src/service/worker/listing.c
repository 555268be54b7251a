/*
 * listing.c
 *	  The rows of the views, in the column order of their SQL functions.
 *
 * A query's instances and splits go out a page at a time, so that a large one
 * does not keep the service from its workers.
 */
#include "postgres.h"

#include "service/worker/addresses.h"
#include "service/worker/columns.h"
#include "service/worker/lease.h"
#include "service/worker/listing.h"

#define PAGE_BYTES (4 * 1024 * 1024)

/* Sends a fragment's rows from "first" on.  Returns where to go on, or -1. */
typedef int (*FragmentLister)(StringInfo reply, RunFragment *fragment,
							  int first);

typedef struct Totals
{
	int64 splits;
	int64 finished_splits;
	int64 run_time;
} Totals;

static void
AddToTotals(Totals *totals, RunFragment *fragment)
{
	dlist_iter iter;
	ListCell  *cell;

	dlist_foreach(iter, &fragment->batches)
	{
		const WorkBatch *batch = dlist_container(WorkBatch, link, iter.cur);

		totals->splits += batch->scan ? batch->count : 0;
	}
	foreach(cell, fragment->instances)
	{
		const RunInstance *instance = lfirst(cell);

		totals->finished_splits += instance->finished_splits;
		totals->run_time += instance->run_time;
	}
}

static void
SendTotals(StringInfo reply, const Totals *totals)
{
	SendCount(reply, totals->splits);
	SendCount(reply, totals->finished_splits);
	SendDuration(reply, totals->run_time);
}

static void
SendQueries(StringInfo reply, QueryList *list)
{
	dlist_iter iter;

	dlist_foreach(iter, &list->queries)
	{
		const LiveQuery *query = dlist_container(LiveQuery, link, iter.cur);
		const RunQuery	*run = query->run;
		Totals			 totals = {0};

		for (int f = 0; f < run->problem->plan->nfragments; f++)
			AddToTotals(&totals, &run->fragments[f]);

		SendUuid(reply, &query->id);
		SendCount(reply, query->owner);
		SendText(reply, QueryStateNames[run->state]);
		SendText(reply, PolicyNames[run->problem->options->policy]);
		SendTimestamp(reply, WallClock(run->submitted_at));
		SendTimestamp(reply, WallClock(run->ended_at));
		SendTotals(reply, &totals);
		SendText(reply, run->error ? unpack_sql_state(run->error_code) : NULL);
		SendText(reply, run->error);
	}
}

static void
SendNodes(StringInfo reply, Database *database)
{
	for (int n = 0; n < database->topology->nnodes; n++)
	{
		const RunNode *node =
			RuntimeFindNode(database->runtime, database->topology->nodes[n].id);
		const NodeWorkers *workers = node->owner;

		SendInteger(reply, node->id, false);
		SendCount(reply, node->work[WORK_WAITING] + node->work[WORK_QUEUED]);
		SendCount(reply, node->work[WORK_RUNNING]);
		SendCount(reply, node->work[WORK_BLOCKED]);
		SendCount(reply, node->work[WORK_FINISHED]);
		SendCount(reply, node->work[WORK_FAILED]);
		SendDuration(reply, node->run_time);
		SendCount(reply, workers->idle);
		SendTimestamp(reply, workers->last_take);
	}
}

static int
SendFragment(StringInfo reply, RunFragment *fragment, int first)
{
	Totals totals = {0};

	AddToTotals(&totals, fragment);
	SendInteger(reply, fragment->plan->id, false);
	SendText(reply, RunStateNames[fragment->state]);
	SendCount(reply, list_length(fragment->instances));
	SendTimestamp(reply, WallClock(fragment->started_at));
	SendTimestamp(reply, WallClock(fragment->ended_at));
	SendTotals(reply, &totals);
	return -1;
}

/* An instance's number and node, which a split has once it is placed. */
static void
SendPlace(StringInfo reply, const RunInstance *instance)
{
	const ClusterNode *node = NULL;

	if (instance)
		node = &instance->fragment->query->problem->topology
					->nodes[instance->node_index];
	SendCount(reply, instance ? instance->number : UNKNOWN);
	SendInteger(reply, node ? node->id : 0, node == NULL);
	SendText(reply, node ? node->name : NULL);
}

static int
SendInstances(StringInfo reply, RunFragment *fragment, int first)
{
	for (int i = first; i < list_length(fragment->instances); i++)
	{
		const RunInstance *instance = list_nth(fragment->instances, i);
		pg_uuid_t		   id = RunInstanceId(instance);
		Totals totals = {instance->splits, instance->finished_splits,
						 instance->run_time};

		if (reply->len > PAGE_BYTES)
			return i;
		SendInteger(reply, fragment->plan->id, false);
		SendPlace(reply, instance);
		SendUuid(reply, &id);
		SendText(reply, RunStateNames[instance->state]);
		SendTotals(reply, &totals);
	}
	return -1;
}

static void
SendSplit(StringInfo reply, const Work *work)
{
	const RunFragment *fragment = work->batch->fragment;
	const PlanScan	  *scan = WorkScan(work);
	const Lease		  *lease = fragment->query->is_private ? NULL : work->owner;

	SendInteger(reply, fragment->plan->id, false);
	SendPlace(reply, work->instance);
	SendInteger(reply, scan->id, false);
	SendText(reply, scan->relation);
	SendShardId(reply, work);
	SendCount(reply, WorkBucket(work));
	SendText(reply, SplitPath(WorkColumns(work), work->position));
	SendCount(reply, SplitBytes(WorkColumns(work), work->position));
	SendText(reply, WorkStateNames[work->state]);
	SendCount(reply, work->attempts);
	SendCount(reply, lease ? lease->id : UNKNOWN);
	SendTimestamp(reply, lease ? lease->expires_at : DT_NOEND);
	SendDuration(reply, work->run_time);
	SendText(reply, work->error);
}

static int
SendSplits(StringInfo reply, RunFragment *fragment, int first)
{
	int		   before = 0; /* splits in earlier batches */
	dlist_iter iter;

	dlist_foreach(iter, &fragment->batches)
	{
		const WorkBatch *batch = dlist_container(WorkBatch, link, iter.cur);

		if (batch->scan == NULL)
			continue;
		for (int i = Max(first - before, 0); i < batch->count; i++)
		{
			if (reply->len > PAGE_BYTES)
				return before + i;
			SendSplit(reply, &batch->work[i]);
		}
		before += batch->count;
	}
	return -1;
}

/* A position has a fragment's index in its high half, a row in its low one. */
static int64
SendByFragment(StringInfo reply, RunQuery *run, int64 position,
			   FragmentLister lister)
{
	int row = (int32) position;

	for (int64 f = position >> 32; f < run->problem->plan->nfragments; f++)
	{
		row = lister(reply, &run->fragments[f], Max(row, 0));
		if (row >= 0)
			return f << 32 | row;
	}
	return -1;
}

void
SendListing(Database *database, const LiveQuery *query,
			const ListRequest *request, StringInfo reply)
{
	static const FragmentLister listers[] = {[LIST_FRAGMENTS] = SendFragment,
											 [LIST_INSTANCES] = SendInstances,
											 [LIST_SPLITS] = SendSplits};
	int64						next = -1;
	int							next_offset = reply->len;

	PutStruct(reply, &next);
	if (request->listing == LIST_QUERIES)
	{
		SendQueries(reply, &database->private_history);
		SendQueries(reply, &database->history);
		SendQueries(reply, &database->live);
	}
	else if (request->listing == LIST_NODES)
		SendNodes(reply, database);
	else if (query)
		next = SendByFragment(reply, query->run, request->position,
							  listers[request->listing]);
	memcpy(reply->data + next_offset, &next, sizeof(next));
}
