/*
 * attempt.c
 *	  What workers do: take attempts, and report on them.
 */
#include "postgres.h"

#include "runtime/internal.h"

/* This keeps sums over many quanta far from overflow. */
#define MAX_CHARGE (NS_PER_SECOND * 86400)

/* What a guarded action needs to know of its event. */
typedef struct Event
{
	Attempt		 *attempt;
	const Report *report;
	RunInstance	 *sender;
} Event;

static RunQuery *
QueryOf(const Attempt *attempt)
{
	return attempt->instance->fragment->query;
}

/* An attempt and what it keeps are forgotten with its split. */
static MemoryContext
ContextOf(const Work *work)
{
	const WorkBatch *batch = work->batch;

	return batch->context ? batch->context : batch->fragment->query->context;
}

/* From ContextOf() its work; those of the query's own are packed and reused. */
static Attempt *
AllocAttempt(const WorkBatch *batch)
{
	RunQuery *query = batch->fragment->query;
	Size	  size = sizeof(Attempt) + query->attempt_owner_size;
	Attempt	 *spare = query->spare_attempts;

	if (batch->context)
		return MemoryContextAlloc(batch->context, size);
	if (spare == NULL)
		return PoolAlloc(query, &query->attempt_pool, size);
	query->spare_attempts = spare->previous;
	return spare;
}

static void
BeginAttempt(void *argument)
{
	Work	*work = argument;
	Size	 extra = work->batch->fragment->query->attempt_owner_size;
	Attempt *attempt = AllocAttempt(work->batch);

	*attempt = (Attempt){.work = work,
						 .instance = work->instance,
						 .previous = work->attempt,
						 .started_at = RuntimeOf(work->batch->fragment)->now,
						 .ended_at = NEVER,
						 .rows = UNKNOWN,
						 .bytes = UNKNOWN,
						 .number = ++work->attempts,
						 .reason = work->reason};
	if (extra > 0)
		attempt->owner = memset(attempt + 1, 0, extra);
	work->attempt = attempt;
	NoteStart(attempt);
}

static void
ForgetAttempt(Attempt *latest)
{
	RunQuery *query = QueryOf(latest);

	latest->work->attempt = latest->previous;
	if (latest->work->batch->context)
		pfree(latest);
	else
	{
		latest->previous = query->spare_attempts;
		query->spare_attempts = latest;
	}
}

/* Returns NULL only if that has failed the work's query. */
static Attempt *
TakeFrom(Share *share)
{
	Work	 *work = (Work *) TakeDriver(&share->dispatcher);
	RunQuery *query = work->batch->fragment->query;

	if (HasOpenAttempt(work))
		work->attempt->resumed = true;
	else
		RunGuarded(query, NULL, BeginAttempt, work);
	if (query->state >= QUERY_FINISHED)
		return NULL;
	PrefetchNextWork(share);
	RunWork(work);
	work->attempt->prepaid =
		query->has_own_workers ? 0 : PrepayShare(work->instance->node, share);
	return work->attempt;
}

Attempt *
RuntimeTake(RunNode *node, int64 now)
{
	Runtime *runtime = node->runtime;
	Attempt *attempt = NULL;

	SetClock(runtime, now);
	HearFrom(node);
	while (attempt == NULL)
	{
		Share *share;

		Settle(runtime);
		share = NeediestShare(node);
		if (share)
			attempt = TakeFrom(share);
		else if (!Borrow(node))
		{
			ListNode(node, &runtime->idle_nodes);
			return NULL;
		}
	}

	/* What it could not use while this work was pending, it now may. */
	node->looked_at = 0;
	if (node->list == &runtime->idle_nodes)
		ListNode(node, &runtime->ready_nodes);
	return attempt;
}

Attempt *
RuntimeTakeOwn(RunQuery *query, NodeIndex node, int64 now)
{
	SetClock(query->runtime, now);
	do
	{
		Site *site;

		Settle(query->runtime);
		if (query->state >= QUERY_FINISHED)
			break;
		site = query->nodes[node].site;
		if (site && DispatcherHasWork(&site->share->dispatcher))
			return TakeFrom(site->share);
	} while (BorrowFrom(query, node));
	return NULL;
}

void
RuntimeSetAttemptOwner(Attempt *attempt, void *owner)
{
	attempt->owner = owner;
}

static void
Restart(void *work)
{
	RestartTask(work);
}

void
RuntimeReturn(Attempt *attempt, int64 now)
{
	Work	 *work = attempt->work;
	RunQuery *query = QueryOf(attempt);

	Assert(work->state == WORK_RUNNING && work->attempt == attempt);
	SetClock(query->runtime, now);
	YieldWork(work);
	if (!attempt->resumed)
	{
		work->attempts--;
		ForgetAttempt(attempt);
	}
	if (work->stale)
		RunGuarded(query, NULL, Restart, work);
	Settle(query->runtime);
}

static void
Charge(Attempt *attempt, const Report *report)
{
	RunInstance *instance = attempt->instance;
	int64		 used = Max(Min(report->used, MAX_CHARGE), 0);

	attempt->run_time += used;
	instance->totals.run_time += used;
	instance->fragment->totals.run_time += used;
	instance->node->run_time += used;
	ChargeDriver(&attempt->work->driver, used,
				 OutputUtilization(instance->fragment));
	ChargeShare(instance->share, used, attempt->prepaid);
	attempt->prepaid = 0;
	if (report->rows != UNKNOWN)
		attempt->rows = report->rows;
	if (report->bytes != UNKNOWN)
		attempt->bytes = report->bytes;
}

static void
Finish(void *argument)
{
	Attempt				 *attempt = ((Event *) argument)->attempt;
	const struct varlena *output = ((Event *) argument)->report->output;

	attempt->reported = true;
	if (output)
		attempt->output = memcpy(
			MemoryContextAlloc(ContextOf(attempt->work), VARSIZE_ANY(output)),
			output, VARSIZE_ANY(output));
	NoteDuration(attempt);
	QueryOf(attempt)->rules->finish(attempt->work);
	if (QueryOf(attempt)->splits_remembered == 0 && attempt->work->batch->scan)
		ForgetAttempt(attempt);
}

static void
Fail(void *argument)
{
	Attempt		 *attempt = ((Event *) argument)->attempt;
	const Report *report = ((Event *) argument)->report;

	attempt->reported = true;
	CloseAttempt(attempt->work, ATTEMPT_FAILED);
	attempt->error = MemoryContextStrdup(ContextOf(attempt->work),
										 report->error ? report->error
													   : "no error was given");
	QueryOf(attempt)->rules->retry(attempt->work, report);
}

void
RuntimeReport(Attempt *attempt, const Report *report, int64 now)
{
	Work		*work = attempt->work;
	RunFragment *fragment = attempt->instance->fragment;
	RunQuery	*query = fragment->query;
	Event		 event = {attempt, report};

	Assert(work->state == WORK_RUNNING && work->attempt == attempt);
	SetClock(query->runtime, now);
	if (!query->has_own_workers && !report->expired)
		HearFrom(attempt->instance->node);
	Charge(attempt, report);
	if (report->outcome == OUTCOME_FINISHED)
		RunGuarded(query, fragment, Finish, &event);
	else if (report->outcome == OUTCOME_FAILED)
		RunGuarded(query, fragment, Fail, &event);
	else if (report->outcome != OUTCOME_RUNNING)
	{
		if (report->outcome == OUTCOME_BLOCKED)
			BlockWork(work, TimeAfter(now, report->retry_after));
		else
			YieldWork(work);
		if (work->stale)
			RunGuarded(query, fragment, Restart, work);
	}
	if (query->state < QUERY_FINISHED)
		ForgetFinishedSplits(query);
	Settle(query->runtime);
}

static void
LoseInput(void *argument)
{
	const Event *event = argument;

	LoseOutput(event->sender);
	RestartTask(event->attempt->work);
}

bool
RuntimeReportLostInput(Attempt *attempt, const pg_uuid_t *sender, int64 now)
{
	RunQuery *query = QueryOf(attempt);
	Event event = {attempt, .sender = FindSender(attempt->instance, sender)};

	if (event.sender == NULL)
		return false;
	SetClock(query->runtime, now);
	if (!query->has_own_workers)
		HearFrom(attempt->instance->node);
	RunGuarded(query, NULL, LoseInput, &event);
	Settle(query->runtime);
	return true;
}

static void
Retract(void *instance)
{
	RetractOutput(instance);
}

void
RuntimeRetract(Attempt *attempt, int64 now)
{
	RunQuery *query = QueryOf(attempt);

	if (query->state >= QUERY_FINISHED || attempt->state != ATTEMPT_ACCEPTED ||
		attempt->instance->units == NULL)
		return;
	SetClock(query->runtime, now);
	RunGuarded(query, NULL, Retract, attempt->instance);
	Settle(query->runtime);
}
