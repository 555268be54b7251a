/*
 * work.c
 *	  The life of a piece of work, and the counts that follow it.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "runtime/internal.h"

/* This keeps sums over many splits far from overflow. */
#define MAX_SPLIT_WEIGHT (INT64CONST(1) << 42)

int64
SplitWeight(const SplitSet *splits, int position)
{
	int64 bytes = SplitBytes(&splits->columns, position);
	int64 weight =
		bytes == UNKNOWN ? splits->units.unknown_weight : Max(bytes, 1);

	return Min(weight, MAX_SPLIT_WEIGHT);
}

/* Waiting work that is in no list yet.  Any "context" becomes its own. */
WorkBatch *
MakeBatch(RunFragment *fragment, int count, MemoryContext context)
{
	RunQuery  *query = fragment->query;
	WorkBatch *batch = MemoryContextAllocExtended(
		context ? context : query->context,
		offsetof(WorkBatch, work) + mul_size(sizeof(Work), count),
		MCXT_ALLOC_HUGE);

	memset(batch, 0, offsetof(WorkBatch, work));
	batch->fragment = fragment;
	batch->serial = query->batches++;
	batch->origin = batch;
	batch->context = context;
	batch->count = batch->unfinished = count;
	for (int i = 0; i < count; i++)
		batch->work[i] = (Work){.batch = batch};
	fragment->work[WORK_WAITING] += count;
	query->unfinished += count;
	dlist_push_tail(&fragment->batches, &batch->link);
	return batch;
}

/* Gives a new batch the splits at "positions", or with NULL the first. */
void
FillBatch(WorkBatch *batch, RunScan *scan, const SplitSet *splits,
		  const int32 *positions)
{
	batch->scan = scan;
	batch->splits = *splits;
	for (int i = 0; i < batch->count; i++)
	{
		Work *work = &batch->work[i];

		work->position = positions ? positions[i] : i;
		work->weight = SplitWeight(splits, work->position);
		work->queue_weight =
			(int32) QueueWeight(OptionsOf(batch->fragment),
								scan->schedule->input, splits, work->position);
	}
	scan->nwaiting += batch->count;
}

void
TallySplits(RunFragment *fragment, int count)
{
	RunQuery *query = fragment->query;

	fragment->totals.splits += count;
	query->splits_held += count;
	query->most_splits_held = Max(query->most_splits_held, query->splits_held);
}

/* A batch's speculative copies follow it in the list, and share its memory. */
static void
FreeBatch(WorkBatch *batch)
{
	dlist_head *batches = &batch->fragment->batches;

	while (dlist_has_next(batches, &batch->link) &&
		   dlist_container(WorkBatch, link, batch->link.next)->origin == batch)
		dlist_delete(batch->link.next);
	dlist_delete(&batch->link);
	MemoryContextDelete(batch->context);
}

/* Lets an open scan be fed for ever in bounded memory. */
void
ForgetFinishedSplits(RunQuery *query)
{
	while (query->finished_splits > query->splits_remembered)
	{
		WorkBatch *batch =
			dlist_container(WorkBatch, finished_link,
							dlist_pop_head_node(&query->finished_batches));

		query->finished_splits -= batch->count;
		query->splits_held -= batch->count;
		FreeBatch(batch);
	}
}

static void
SetWorkState(Work *work, WorkState state)
{
	WorkBatch *batch = work->batch;

	batch->fragment->work[work->state]--;
	batch->fragment->work[state]++;
	if (work->instance)
	{
		work->instance->node->work[work->state]--;
		work->instance->node->work[state]++;
	}
	if (batch->scan)
		batch->scan->nwaiting +=
			(state == WORK_WAITING) - (work->state == WORK_WAITING);
	work->state = state;
}

/* A node's silence counts only while it has work that it could be doing. */
static void
SetOffered(Work *work, bool offered)
{
	Site	 *site = work->instance->site;
	RunQuery *query = work->instance->fragment->query;

	if (offered && site->offered == 0)
	{
		site->offered_since = query->runtime->now;
		if (query->options->node_silence > 0 && !query->has_own_workers)
			HastenTimer(&query->silence_timer,
						site->offered_since +
							query->options->node_silence * NS_PER_MS);
	}
	site->offered += offered - work->offered;
	work->offered = offered;
}

/* Notes that the node may have something for an idle worker. */
static void
AnnounceWork(const RunInstance *instance)
{
	if (!instance->fragment->query->has_own_workers &&
		DispatcherHasWork(&instance->share->dispatcher))
		ListNode(instance->node, &instance->node->runtime->ready_nodes);
}

static void
Sleep(Work *work)
{
	work->asleep = true;
	pairingheap_add(&RuntimeOf(work->batch->fragment)->sleepers,
					&work->driver.entry.link.heap);
}

static void
StopSleeping(Work *work)
{
	if (work->asleep)
		pairingheap_remove(&RuntimeOf(work->batch->fragment)->sleepers,
						   &work->driver.entry.link.heap);
	work->asleep = false;
	if (work->state == WORK_BLOCKED)
	{
		dlist_delete(&work->link);
		work->retry_at = 0;
	}
}

static void
HoldWork(Work *work)
{
	RunInstance	  *instance = work->instance;
	const RunScan *scan = work->batch->scan;

	work->placed_at = RuntimeOf(instance->fragment)->now;
	dlist_push_tail(scan ? &instance->inputs[scan->input].held
						 : &instance->held,
					&work->link);
	WakeInstance(instance);
	OfferToThieves(instance->site);
}

/* Places waiting work that is in no list. */
void
AttachWork(Work *work, RunInstance *instance)
{
	RunScan	 *scan = work->batch->scan;
	RunQuery *query = instance->fragment->query;
	RunNode	 *node = instance->node;

	Assert(work->state == WORK_WAITING);
	work->instance = instance;
	instance->unfinished++;
	dlist_push_tail(&instance->unstarted, &work->member);
	query->unstarted++;
	node->work[WORK_WAITING]++;
	node->weight += work->weight;
	if (scan)
	{
		instance->totals.splits++;
		instance->inputs[scan->input].unfinished++;
	}
	if (work->retry_at != 0 && work->retry_at > query->runtime->now)
		Sleep(work);
	else
		HoldWork(work);
}

/* Held work reaches its node, and from now on counts against its limits. */
void
QueueWork(Work *work)
{
	RunInstance *instance = work->instance;

	SetWorkState(work, WORK_QUEUED);
	work->queued_at = RuntimeOf(instance->fragment)->now;
	instance->queued += work->queue_weight;
	instance->node->unfinished += work->queue_weight;
}

/* Lets workers take queued work that was held. */
void
ReleaseWork(Work *work)
{
	RunInstance *instance = work->instance;

	dlist_delete(&work->link);
	if (instance->units)
		AddDriver(&instance->site->tasks, &work->driver, true);
	else
		AddDriver(&instance->drivers, &work->driver, work->batch->scan != NULL);
	SetOffered(work, true);
	AnnounceWork(instance);
}

/* Marks queued work as taken. */
void
RunWork(Work *work)
{
	RunInstance *instance = work->instance;
	RunFragment *fragment = instance->fragment;

	SetWorkState(work, WORK_RUNNING);
	if (work->started)
		return;
	work->started = instance->begun = fragment->begun = true;
	instance->began_as_of = fragment->query->acceptances;
	dlist_delete(&work->member);
	dlist_push_tail(&instance->started, &work->member);
	fragment->query->unstarted--;
	instance->queued -= work->queue_weight;
	if (fragment->work[WORK_WAITING] > 0 && QueueIsLow(instance))
		WakeInstance(instance);
}

/* Puts running work back in its queue. */
void
YieldWork(Work *work)
{
	SetWorkState(work, WORK_QUEUED);
	YieldDriver(&work->driver);
	AnnounceWork(work->instance);
}

void
BlockWork(Work *work, int64 until)
{
	SetWorkState(work, WORK_BLOCKED);
	BlockDriver(&work->driver);
	SetOffered(work, false);
	dlist_push_tail(&work->instance->blocked, &work->link);
	work->retry_at = until;
	if (until != NEVER)
		Sleep(work);
}

/* Ends the wait of work that is blocked, or backing off. */
void
WakeWork(Work *work)
{
	StopSleeping(work);
	if (work->state == WORK_WAITING)
	{
		HoldWork(work);
		return;
	}
	SetWorkState(work, WORK_QUEUED);
	UnblockDriver(&work->driver);
	SetOffered(work, true);
	AnnounceWork(work->instance);
}

/* Ends the work's attempt if it has one, revoking it if a worker has it. */
void
CloseAttempt(Work *work, AttemptState state)
{
	Runtime *runtime = RuntimeOf(work->batch->fragment);

	if (!HasOpenAttempt(work))
		return;
	work->attempt->state = state;
	work->attempt->ended_at = runtime->now;
	if (work->state == WORK_RUNNING && !work->attempt->reported &&
		runtime->hooks.attempt_revoked)
		runtime->hooks.attempt_revoked(work->attempt);
}

/* Takes placed work out of its node's lists and limits, leaving its state. */
static void
Withdraw(Work *work)
{
	RunInstance *instance = work->instance;
	RunScan		*scan = work->batch->scan;
	RunNode		*node = instance->node;

	if (work->asleep || work->state == WORK_BLOCKED)
		StopSleeping(work);
	else if (!work->offered)
		dlist_delete(&work->link);
	RemoveDriver(&work->driver);
	SetOffered(work, false);
	AnnounceWork(instance);

	if (work->state != WORK_WAITING)
	{
		node->unfinished -= work->queue_weight;
		if (!work->started)
			instance->queued -= work->queue_weight;
	}
	dlist_delete(&work->member);
	instance->fragment->query->unstarted -= !work->started;
	instance->unfinished--;
	node->weight -= work->weight;
	if (scan)
		instance->inputs[scan->input].unfinished--;
}

/* Starts work afresh on an instance, which may be the same. */
void
MoveWork(Work *work, RunInstance *instance, AttemptReason reason)
{
	RunInstance *from = work->instance;

	CloseAttempt(work, ATTEMPT_LOST);
	Withdraw(work);
	SetWorkState(work, WORK_WAITING);
	from->node->work[WORK_WAITING]--;
	from->totals.splits -= work->batch->scan != NULL;
	WakeInstance(from);

	/* A retry that moves before it has run is still a retry. */
	if (work->started || work->reason == REASON_FIRST)
		work->reason = reason;
	work->started = work->stale = false;
	work->driver.run_time = 0;
	AttachWork(work, instance);
}

/* Work that is not placed stays in its scan's list: the scan must be ending. */
void
EndWork(Work *work, WorkState state, AttemptState outcome)
{
	WorkBatch *origin = work->batch->origin;
	RunQuery  *query = origin->fragment->query;

	CloseAttempt(work, outcome);
	if (work->instance)
		Withdraw(work);
	SetWorkState(work, state);
	query->unfinished--;
	if (work->twin)
	{
		work->twin->twin = NULL;
		work->twin->attempts = Max(work->twin->attempts, work->attempts);
	}
	if (--origin->unfinished == 0 && origin->context)
	{
		dlist_push_tail(&query->finished_batches, &origin->finished_link);
		query->finished_splits += origin->count;
	}
}
