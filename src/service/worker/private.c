/*
 * private.c
 *	  The service's side of the private queries that client.h describes.
 */
#include "postgres.h"

#include "lib/ilist.h"

#include "service/private.h"
#include "service/worker/clock.h"
#include "service/worker/private.h"
#include "service/worker/query.h"
#include "service/worker/quota.h"

/* The owner of a private query's Attempt.  It lasts as long as the query. */
typedef struct HeldLease
{
	int32			  id;
	Attempt			 *attempt; /* NULL once it is revoked or has failed */
	struct OpenQuery *open;
	NodeIndex		  node;
	bool			  running;
	int64			  charged_at;
	slist_node		  revoked_link;
} HeldLease;

typedef struct OpenQuery
{
	dlist_node link;
	int64	   handle;
	LiveQuery *query;

	/* By node */
	int	 nnodes;
	int *slots;
	int *running;

	List	  *leases;	/* of HeldLease, by id */
	slist_head revoked; /* since the last reply */
	int		   nrevoked;
} OpenQuery;

static void
FreeSlot(HeldLease *lease)
{
	if (lease->running)
		lease->open->running[lease->node]--;
	lease->running = false;
}

void
RevokePrivateLease(Attempt *attempt)
{
	HeldLease *lease = AttemptOwner(attempt);

	if (lease == NULL || lease->attempt == NULL)
		return;
	FreeSlot(lease);
	lease->attempt = NULL;
	slist_push_head(&lease->open->revoked, &lease->revoked_link);
	lease->open->nrevoked++;
}

/* Gives the node one more lease, if it has a free slot and there is work. */
static bool
FillSlot(OpenQuery *open, NodeIndex node, int64 now)
{
	LiveQuery	 *query = open->query;
	Attempt		 *attempt;
	HeldLease	 *lease;
	MemoryContext caller;

	if (open->running[node] >= open->slots[node] || QueryHasEnded(query->run))
		return false;
	attempt = RuntimeTakeOwn(query->run, node, now);
	if (attempt == NULL)
		return false;

	caller = MemoryContextSwitchTo(query->context);
	lease = palloc(sizeof(HeldLease));
	*lease =
		(HeldLease){list_length(open->leases), attempt, open, node, true, now};
	open->leases = lappend(open->leases, lease);
	MemoryContextSwitchTo(caller);
	RuntimeSetAttemptOwner(attempt, lease);
	open->running[node]++;
	return true;
}

/* In turns, so that no node takes what another had a slot for. */
static void
FillSlots(OpenQuery *open)
{
	int64 now = RuntimeNow();
	bool  filled = true;

	while (filled)
	{
		filled = false;
		for (int n = 0; n < open->nnodes; n++)
			filled |= FillSlot(open, n, now);
	}
}

static LeasedSplit
ToLeasedSplit(const Split *split)
{
	const int64 *shard_ids;

	if (split->scan == NULL)
		return (LeasedSplit){.scan = UNKNOWN, .bucket = UNKNOWN};
	shard_ids = split->columns->shard_ids;
	return (LeasedSplit){split->scan->plan->index,
						 SplitBucket(split->columns, split->position),
						 shard_ids ? shard_ids[split->position] : 0};
}

static PrivateLease
ToPrivateLease(const HeldLease *held)
{
	AttemptStatus attempt = GetAttemptStatus(held->attempt);
	Task		  task = GetTask(held->attempt);
	PrivateLease  lease = {.id = held->id,
						   .fragment = attempt.fragment,
						   .instance_no = attempt.instance,
						   .attempt = attempt.number,
						   .node = attempt.node,
						   .output_partitions = task.output_partitions,
						   .nsplits = task.nsplits,
						   .splits = palloc(sizeof(LeasedSplit) * task.nsplits),
						   .npartitions = task.npartitions,
						   .partitions = task.partitions};

	for (int i = 0; i < task.nsplits; i++)
		lease.splits[i] = ToLeasedSplit(&task.splits[i]);
	return lease;
}

/* A take that fails the query revokes the leases just before it. */
static void
AddNewLeases(Progress *progress, OpenQuery *open, int first)
{
	ListCell *cell;

	progress->leases =
		palloc(sizeof(PrivateLease) * (list_length(open->leases) - first));
	for_each_from(cell, open->leases, first)
	{
		const HeldLease *lease = lfirst(cell);

		if (lease->attempt)
			progress->leases[progress->nleases++] = ToPrivateLease(lease);
	}
}

static void
AddRevokedLeases(Progress *progress, OpenQuery *open, int first_new)
{
	progress->revoked = palloc(sizeof(int32) * open->nrevoked);
	for (; open->nrevoked > 0; open->nrevoked--)
	{
		const HeldLease *lease = slist_container(
			HeldLease, revoked_link, slist_pop_head_node(&open->revoked));

		if (lease->id < first_new)
			progress->revoked[progress->nrevoked++] = lease->id;
	}
}

/* Only a timer of the query's own can bring a free slot new work. */
static TimestampTz
WakeTime(const LiveQuery *query)
{
	const Options *options = query->options;

	if (options->retry_backoff == 0 && options->speculate_after == 0 &&
		options->locality_wait <= 0)
		return DT_NOEND;
	return WallClock(RuntimeNextDeadline(query->database->runtime));
}

void
SendProgress(LiveQuery *query, StringInfo reply)
{
	OpenQuery	*open = query->open;
	int			 first_new = list_length(open->leases);
	PrivateReply head = {open->handle, query->queued};
	QueryStatus	 status;
	Progress	 progress;

	FillSlots(open);
	status = GetQueryStatus(query->run);
	progress = (Progress){.wake_at = WakeTime(query),
						  .unfinished = status.unfinished,
						  .finished = status.state == QUERY_FINISHED,
						  .error = status.error,
						  .sqlerrcode = status.error_code,
						  .failed_fragment = status.failed_fragment,
						  .failed_bucket = status.failed_bucket,
						  .failed_split = ToLeasedSplit(&status.failed_split)};
	AddNewLeases(&progress, open, first_new);
	AddRevokedLeases(&progress, open, first_new);
	PutStruct(reply, &head);
	PutProgress(reply, &progress);
}

/* NULL stays NULL. */
static int *
CopyInts(StringInfo command, MemoryContext context)
{
	Size	   size;
	const int *values = GetBlock(command, &size);

	return values ? memcpy(MemoryContextAlloc(context, size), values, size)
				  : NULL;
}

LiveQuery *
OpenPrivate(dlist_head *list, Database *database, const CommandHeader *header,
			StringInfo command)
{
	static int64  last_handle;
	Applicant	  applicant = ReadApplicant(header, command);
	MemoryContext context = applicant.submission.context;
	OpenQuery	 *open = MemoryContextAllocZero(context, sizeof(OpenQuery));

	/* The clock keeps a handle from before a restart from coming again. */
	open->handle = last_handle = Max(last_handle + 1, GetCurrentTimestamp());
	open->nnodes = applicant.submission.problem->topology->nnodes;
	open->running = MemoryContextAllocZero(context, sizeof(int) * open->nnodes);
	open->slots = CopyInts(command, context);
	applicant.submission.own_workers = open->slots;
	applicant.submission.partitions = CopyInts(command, context);

	/* A nested query would otherwise wait for the one that waits for it. */
	applicant.jumps_queue = !dlist_is_empty(list);

	open->query = StartQuery(database, &applicant);
	open->query->open = open;
	MoveQuery(open->query, &open->query->quota->live);
	dlist_push_head(list, &open->link);
	return open->query;
}

static OpenQuery *
GetOpenQuery(dlist_head *list, int64 handle)
{
	dlist_iter iter;

	dlist_foreach(iter, list)
	{
		OpenQuery *open = dlist_container(OpenQuery, link, iter.cur);

		if (open->handle == handle)
			return open;
	}
	ereport(
		ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
		errmsg("the scheduler service no longer has the query"),
		errdetail(
			"The service was restarted, or another call to it from this session was interrupted."));
}

static void
ApplyEvent(OpenQuery *open, const LeaseEvent *event, int64 now)
{
	static const Outcome outcomes[] = {[LEASE_PROGRESSED] = OUTCOME_RUNNING,
									   [LEASE_FINISHED] = OUTCOME_FINISHED,
									   [LEASE_FAILED] = OUTCOME_FAILED};
	HeldLease			*lease = list_nth(open->leases, event->lease_id);
	Attempt				*attempt = lease->attempt;
	Report				 report = {.used = now - lease->charged_at,
								   .error = event->error,
								   .bad_replica = event->kind == LEASE_FAILED,
								   .rows = event->rows,
								   .bytes = event->bytes};

	if (attempt == NULL || QueryHasEnded(open->query->run))
		return;
	if (event->kind == LEASE_VOIDED)
		RuntimeRetract(attempt, now);
	else if (lease->running)
	{
		report.outcome = outcomes[event->kind];
		lease->charged_at = now;
		if (event->kind != LEASE_PROGRESSED)
			FreeSlot(lease);
		if (event->kind == LEASE_FAILED)
			lease->attempt = NULL;
		RuntimeReport(attempt, &report, now);
	}
}

static LeaseEvent *
ReadEvents(const OpenQuery *open, StringInfo command, int count)
{
	LeaseEvent *events = palloc(sizeof(LeaseEvent) * count);

	for (int i = 0; i < count; i++)
	{
		events[i] = *GetStruct(command, LeaseEvent);
		events[i].error = GetString(command);
		if ((uint32) events[i].lease_id >= (uint32) list_length(open->leases))
			elog(ERROR, "private lease %d does not exist", events[i].lease_id);
	}
	return events;
}

static void
ApplyEvents(OpenQuery *open, const LeaseEvent *events, int count,
			LeaseEventKind kind)
{
	for (int i = 0; i < count; i++)
	{
		if (events[i].kind == kind)
			ApplyEvent(open, &events[i], RuntimeNow());
	}
}

/*
 * What finished on a node counts even if the node is lost in the same breath,
 * and work that must be done again is placed by the new slots.  But an output
 * that is void must not help the query to finish, so with any, finishes wait.
 */
static void
ApplyAll(OpenQuery *open, const LeaseEvent *events, int count, const int *slots)
{
	bool voids = false;

	for (int i = 0; i < count; i++)
		voids |= events[i].kind == LEASE_VOIDED;

	ApplyEvents(open, events, count, LEASE_PROGRESSED);
	if (!voids)
		ApplyEvents(open, events, count, LEASE_FINISHED);
	if (slots && !QueryHasEnded(open->query->run))
	{
		memcpy(open->slots, slots, sizeof(int) * open->nnodes);
		RuntimeSetOwnWorkers(open->query->run, open->slots, RuntimeNow());
	}
	ApplyEvents(open, events, count, LEASE_FAILED);
	if (voids)
	{
		ApplyEvents(open, events, count, LEASE_VOIDED);
		ApplyEvents(open, events, count, LEASE_FINISHED);
	}
}

LiveQuery *
AdvancePrivate(dlist_head *list, StringInfo command)
{
	const PrivateCommand *advance = GetStruct(command, PrivateCommand);
	OpenQuery			 *open = GetOpenQuery(list, advance->handle);
	LeaseEvent			 *events = ReadEvents(open, command, advance->nevents);

	ApplyAll(open, events, advance->nevents, GetBlock(command, NULL));
	return open->query;
}

static void
Retire(OpenQuery *open)
{
	LiveQuery *query = open->query;

	CancelQuery(query);
	dlist_delete(&open->link);
	query->open = NULL;
	MoveQuery(query, &query->quota->private_history);
}

void
ClosePrivate(dlist_head *list, StringInfo command)
{
	const PrivateCommand *close = GetStruct(command, PrivateCommand);
	OpenQuery			 *open = GetOpenQuery(list, close->handle);

	ApplyAll(open, ReadEvents(open, command, close->nevents), close->nevents,
			 NULL);
	RuntimeFailQuery(open->query->run, close->sqlerrcode, close->error,
					 RuntimeNow());
	Retire(open);
}

void
CloseAllPrivate(dlist_head *list)
{
	while (!dlist_is_empty(list))
		Retire(dlist_head_element(OpenQuery, link, list));
}
