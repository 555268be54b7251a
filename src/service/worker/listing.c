/*
 * listing.c
 *	  The rows of take() and of the views, in their SQL functions' column order.
 *
 * A query's rows go out a page at a time, so that a large one does not keep the
 * service from its workers.
 */
#include "postgres.h"

#include "common/json_writer.h"
#include "service/columns.h"
#include "service/worker/addresses.h"
#include "service/worker/clock.h"
#include "service/worker/listing.h"
#include "service/worker/query.h"
#include "service/worker/quota.h"

#define PAGE_BYTES (4 * 1024 * 1024)

/* Inputs that are shorter are not worth keeping in the backend. */
#define MIN_KEPT_INPUTS 1024

/* One fragment's rows, while they are written. */
typedef struct Page
{
	StringInfo		 reply;
	const LiveQuery *query;
	int				 fragment;
} Page;

/* Sends the rows from "first" on.  Returns where to go on, or -1. */
typedef int (*FragmentLister)(Page *page, int first);

/* A split's columns.  What is missing is NULL or UNKNOWN. */
typedef struct SplitFacts
{
	const PlanScan *scan;
	const int64	   *shard_id;
	const char	   *path;
	int32			bucket;
	int64			bytes;
	int64			offset;
} SplitFacts;

static SplitFacts
FactsOfSplit(const Split *split)
{
	const SplitColumns *columns = split->columns;
	int					i = split->position;

	if (split->scan == NULL)
		return (SplitFacts){
			.bucket = UNKNOWN, .bytes = UNKNOWN, .offset = UNKNOWN};
	return (SplitFacts){split->scan->plan,
						columns->shard_ids ? &columns->shard_ids[i] : NULL,
						SplitPath(columns, i),
						SplitBucket(columns, i),
						SplitBytes(columns, i),
						SplitOffset(columns, i)};
}

static void
SendScanId(StringInfo reply, const SplitFacts *split)
{
	if (split->scan)
		SendInteger(reply, INT4OID, split->scan->id);
	else
		SendNull(reply);
}

static void
SendShardId(StringInfo reply, const SplitFacts *split)
{
	if (split->shard_id)
		SendInteger(reply, INT8OID, *split->shard_id);
	else
		SendNull(reply);
}

static void
WriteKnownCount(JsonWriter *json, const char *key, int64 value)
{
	if (value >= 0)
		WriteJsonInteger(json, key, value);
}

static void
WriteSplit(JsonWriter *json, SplitFacts split)
{
	Assert(split.scan != NULL);
	BeginJsonObject(json, NULL);
	WriteJsonInteger(json, "scan_id", split.scan->id);
	WriteKnownString(json, "relation", split.scan->relation);
	if (split.shard_id)
		WriteJsonInteger(json, "shard_id", *split.shard_id);
	WriteKnownCount(json, "bucket", split.bucket);
	WriteKnownString(json, "path", split.path);
	WriteKnownCount(json, "offset", split.offset);
	WriteKnownCount(json, "bytes", split.bytes);
	EndJsonObject(json);
}

static Jsonb *
DescribeTask(const Attempt *attempt)
{
	Task	   task = GetTask(attempt);
	JsonWriter json = {0};

	BeginJsonObject(&json, NULL);
	BeginJsonArray(&json, "splits");
	for (int i = 0; i < task.nsplits; i++)
		WriteSplit(&json, FactsOfSplit(&task.splits[i]));
	EndJsonArray(&json);
	BeginJsonArray(&json, "partitions");
	for (int i = 0; i < task.npartitions; i++)
		WriteJsonInteger(&json, NULL, task.partitions[i]);
	EndJsonArray(&json);
	WriteJsonInteger(&json, "output_partitions", task.output_partitions);
	EndJsonObject(&json);
	return FinishJson(&json);
}

static void
SendInputs(StringInfo reply, const Addresses *addresses, uint64 *kept)
{
	ColumnMark mark = COLUMN_PLAIN;

	if (VARSIZE(addresses->inputs) >= MIN_KEPT_INPUTS)
	{
		mark = *kept == addresses->serial ? COLUMN_AS_KEPT : COLUMN_TO_KEEP;
		*kept = addresses->serial;
	}
	SendMarkedJsonb(reply, mark, addresses->inputs);
}

static void
SendLeaseColumns(StringInfo reply, const Lease *lease, uint64 *kept_inputs)
{
	const LiveQuery	   *query = lease->query;
	AttemptStatus		attempt = GetAttemptStatus(lease->attempt);
	const PlanFragment *fragment = &query->plan->fragments[attempt.fragment];
	SplitFacts			split = FactsOfSplit(&attempt.split);
	InstanceStatus		instance =
		GetInstanceStatus(query->run, attempt.fragment, attempt.instance);
	Addresses addresses = GetAddresses(
		query->run, attempt.fragment, attempt.instance, RoomLeft(query->quota));

	SendInteger(reply, INT8OID, lease->id);
	SendUuid(reply, &query->id);
	SendInteger(reply, INT4OID, fragment->id);
	SendInteger(reply, INT4OID, attempt.instance);
	SendScanId(reply, &split);
	SendShardId(reply, &split);
	SendText(reply, split.path);
	SendInteger(reply, INT4OID, attempt.number);
	SendTimestamp(reply, lease->expires_at);
	SendInputs(reply, &addresses, kept_inputs);
	SendJsonb(reply, addresses.outputs);
	SendJsonb(reply, fragment->payload);
	SendUuid(reply, &instance.id);
	SendText(reply, split.scan ? split.scan->relation : NULL);
	SendCount(reply, INT4OID, split.bucket);
	SendCount(reply, INT8OID, split.bytes);
	SendCount(reply, INT8OID, split.offset);
	SendJsonb(reply, query->options->retry_policy == RETRY_TASK
						 ? DescribeTask(lease->attempt)
						 : NULL);
	SendEndOfRow(reply);
}

/* The worker's call must not fail, or the node would get no other work. */
bool
SendLease(StringInfo reply, const Lease *lease, uint64 *kept_inputs)
{
	MemoryContext caller = CurrentMemoryContext;
	int			  length = reply->len;

	PG_TRY();
	{
		SendLeaseColumns(reply, lease, kept_inputs);
	}
	PG_CATCH();
	{
		reply->len = length;
		*kept_inputs = 0;
		FailWithCaughtError(lease->query, caller);
	}
	PG_END_TRY();
	return reply->len > length;
}

static void
SendTotals(StringInfo reply, const Totals *totals)
{
	SendInteger(reply, INT8OID, totals->splits);
	SendInteger(reply, INT8OID, totals->finished_splits);
	SendDuration(reply, totals->run_time);
}

static void
SendQuery(StringInfo reply, const LiveQuery *query)
{
	QueryStatus status = GetQueryStatus(query->run);
	Totals		totals = {0};

	for (int f = 0; f < query->plan->nfragments; f++)
	{
		Totals part = GetFragmentStatus(query->run, f).totals;

		totals.splits += part.splits;
		totals.finished_splits += part.finished_splits;
		totals.run_time += part.run_time;
	}

	SendUuid(reply, &query->id);
	SendInteger(reply, OIDOID, query->owner);
	SendText(reply, QueryStateNames[status.state]);
	SendText(reply, PolicyNames[query->options->policy]);
	SendTimestamp(reply, WallClock(status.submitted_at));
	SendTimestamp(reply, WallClock(status.ended_at));
	SendTotals(reply, &totals);
	SendText(reply, status.error ? unpack_sql_state(status.error_code) : NULL);
	SendText(reply, status.error);
	SendText(reply, query->group_name);
	SendEndOfRow(reply);
}

static void
SendQueryList(StringInfo reply, QueryList *list)
{
	dlist_iter iter;

	dlist_foreach(iter, &list->queries)
		SendQuery(reply, dlist_container(LiveQuery, link, iter.cur));
}

static void
SendQueries(StringInfo reply, Database *database)
{
	dlist_iter iter;

	dlist_foreach(iter, &database->quotas)
	{
		Quota *quota = dlist_container(Quota, link, iter.cur);

		SendQueryList(reply, &quota->private_history);
		SendQueryList(reply, &quota->history);
		SendQueryList(reply, &quota->live);
	}
}

static void
SendNode(StringInfo reply, NodeStatus node)
{
	LiveNode  *live = node.owner;
	int		   idle_workers = 0;
	dlist_iter iter;

	dlist_foreach(iter, &live->sleepers)
		idle_workers++;

	SendInteger(reply, INT8OID, node.id);
	SendInteger(reply, INT8OID,
				node.work[WORK_WAITING] + node.work[WORK_QUEUED]);
	SendInteger(reply, INT8OID, node.work[WORK_RUNNING]);
	SendInteger(reply, INT8OID, node.work[WORK_BLOCKED]);
	SendInteger(reply, INT8OID, node.work[WORK_FINISHED]);
	SendInteger(reply, INT8OID, node.work[WORK_FAILED]);
	SendDuration(reply, node.run_time);
	SendInteger(reply, INT4OID, idle_workers);
	SendTimestamp(reply, live->last_take);
	SendText(reply, node.silent ? "silent: it had work, but neither took nor "
								  "reported any within node_silence"
								: NULL);
	SendEndOfRow(reply);
}

static void
SendFragmentId(const Page *page)
{
	SendInteger(page->reply, INT4OID,
				page->query->plan->fragments[page->fragment].id);
}

static int
ListFragment(Page *page, int first)
{
	FragmentStatus status = GetFragmentStatus(page->query->run, page->fragment);

	SendFragmentId(page);
	SendText(page->reply, RunStateNames[status.state]);
	SendInteger(page->reply, INT4OID, status.ninstances);
	SendTimestamp(page->reply, WallClock(status.started_at));
	SendTimestamp(page->reply, WallClock(status.ended_at));
	SendTotals(page->reply, &status.totals);
	SendEndOfRow(page->reply);
	return -1;
}

/* The fragment, instance and node.  A split may not have the last two yet. */
static void
SendPlace(const Page *page, int instance, NodeIndex index)
{
	const Topology *topology =
		GetQueryStatus(page->query->run).problem->topology;
	const ClusterNode *node = index == NO_NODE ? NULL : &topology->nodes[index];

	SendFragmentId(page);
	SendCount(page->reply, INT4OID, instance);
	if (node && node->id != CALLER_NODE_ID)
		SendInteger(page->reply, INT8OID, node->id);
	else
		SendNull(page->reply);
	SendText(page->reply, node ? node->name : NULL);
}

/* Returns whether the page has room for more. */
static bool
EndPageRow(const Page *page)
{
	SendEndOfRow(page->reply);
	return page->reply->len < PAGE_BYTES;
}

static int
ListInstances(Page *page, int first)
{
	const RunQuery *run = page->query->run;
	int				count = GetFragmentStatus(run, page->fragment).ninstances;

	for (int i = first; i < count; i++)
	{
		InstanceStatus instance = GetInstanceStatus(run, page->fragment, i);

		SendPlace(page, i, instance.node);
		SendUuid(page->reply, &instance.id);
		SendText(page->reply, RunStateNames[instance.state]);
		SendTotals(page->reply, &instance.totals);
		if (!EndPageRow(page))
			return i + 1;
	}
	return -1;
}

static bool
SendSplit(void *arg, const SplitStatus *status)
{
	const Page	*page = arg;
	StringInfo	 reply = page->reply;
	SplitFacts	 split = FactsOfSplit(&status->split);
	const Lease *lease = NULL;

	Assert(split.scan != NULL);
	if (status->running && page->query->open == NULL)
		lease = AttemptOwner(status->running);

	SendPlace(page, status->instance, status->node);
	SendScanId(reply, &split);
	SendText(reply, split.scan->relation);
	SendShardId(reply, &split);
	SendCount(reply, INT4OID, split.bucket);
	SendText(reply, split.path);
	SendCount(reply, INT8OID, split.bytes);
	SendText(reply, WorkStateNames[status->state]);
	SendInteger(reply, INT4OID, status->attempts);
	SendCount(reply, INT8OID, lease ? lease->id : UNKNOWN);
	SendTimestamp(reply, lease ? lease->expires_at : DT_NOEND);
	SendDuration(reply, status->run_time);
	SendText(reply, status->error);
	return EndPageRow(page);
}

static int
ListSplits(Page *page, int first)
{
	return VisitSplits(page->query->run, page->fragment, first, SendSplit,
					   page);
}

static bool
SendAttempt(void *arg, const AttemptStatus *attempt)
{
	const Page	  *page = arg;
	StringInfo	   reply = page->reply;
	SplitFacts	   split = FactsOfSplit(&attempt->split);
	InstanceStatus instance =
		GetInstanceStatus(attempt->query, attempt->fragment, attempt->instance);

	SendPlace(page, attempt->instance, attempt->node);
	SendUuid(reply, &instance.id);
	SendScanId(reply, &split);
	SendShardId(reply, &split);
	SendText(reply, split.path);
	SendInteger(reply, INT4OID, attempt->number);
	SendText(reply, AttemptReasonNames[attempt->reason]);
	SendText(reply, AttemptStateNames[attempt->state]);
	SendTimestamp(reply, WallClock(attempt->started_at));
	SendTimestamp(reply, WallClock(attempt->ended_at));
	SendDuration(reply, attempt->run_time);
	SendCount(reply, INT8OID, attempt->rows);
	SendCount(reply, INT8OID, attempt->bytes);
	SendJsonb(reply, (const Jsonb *) attempt->output);
	SendText(reply, attempt->error);
	return EndPageRow(page);
}

static int
ListAttempts(Page *page, int first)
{
	return VisitAttempts(page->query->run, page->fragment, first, SendAttempt,
						 page);
}

/* A position has a fragment's index in its high half, a row in its low one. */
static int64
SendByFragment(StringInfo reply, const LiveQuery *query, int64 position,
			   FragmentLister lister)
{
	Page page = {reply, query, position >> 32};
	int	 row = (int32) position;

	for (; page.fragment < query->plan->nfragments; page.fragment++)
	{
		row = lister(&page, Max(row, 0));
		if (row >= 0)
			return (int64) page.fragment << 32 | row;
	}
	return -1;
}

void
SendListing(Database *database, const LiveQuery *query,
			const ListCommand *command, StringInfo reply)
{
	static const FragmentLister listers[] = {[LIST_FRAGMENTS] = ListFragment,
											 [LIST_INSTANCES] = ListInstances,
											 [LIST_SPLITS] = ListSplits,
											 [LIST_ATTEMPTS] = ListAttempts};
	int64						next = -1;
	int							next_offset = reply->len;

	PutStruct(reply, &next);
	if (command->listing == LIST_QUERIES)
		SendQueries(reply, database);
	else if (command->listing == LIST_NODES)
	{
		for (int n = 0; n < database->nnodes; n++)
			SendNode(reply, GetNodeStatus(RuntimeFindNode(
								database->runtime, database->nodes[n].id)));
	}
	else if (query)
		next = SendByFragment(reply, query, command->position,
							  listers[command->listing]);
	memcpy(reply->data + next_offset, &next, sizeof(next));
}
