/*
 * prefetch.c
 *	  Asking early for the memory that the next quanta will touch.
 *
 * Fair sharing visits every instance in turn, so none is still cached when its
 * turn comes.  Each link in a chain of pointers is therefore asked for one
 * event before it is followed.  Nothing here changes a result.
 *
 * GCC drops the calls of a static function that only prefetches, as having no
 * effect.  So those must be inlined.
 */
#include "postgres.h"

#include "common/prefetch.h"
#include "runtime/internal.h"

/* With the start of any owner that lies behind it. */
static pg_attribute_always_inline void
PrefetchAttempt(const Attempt *attempt)
{
	PrefetchRange(attempt, sizeof(Attempt) + PREFETCH_STRIDE);
}

/* What every quantum needs of it. */
static pg_attribute_always_inline void
PrefetchInstance(const RunInstance *instance)
{
	PrefetchRange(instance, offsetof(RunInstance, account.proxy));
}

/* What else is needed of it when some of its work starts or ends. */
static pg_attribute_always_inline void
PrefetchRestOfInstance(const RunInstance *instance)
{
	PrefetchRange(&instance->site, sizeof(RunInstance) + sizeof(InputProgress) -
									   offsetof(RunInstance, site));
}

/* Starting or ending the work writes to these. */
static pg_attribute_always_inline void
PrefetchNeighbours(const Work *work)
{
	Prefetch(work->member.prev);
	Prefetch(work->member.next);
}

/* The work that the node may take next: the head of each level. */
void
PrefetchNextWork(Share *share)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		Work *work = (Work *) LevelQueuePeek(&share->dispatcher.queue, level);

		if (work == NULL)
			continue;
		PrefetchRange(work, sizeof(Work));
		PrefetchRange(LevelQueuePeekSecond(&share->dispatcher.queue, level),
					  sizeof(QueueEntry));
	}
}

/* What taking that work will touch, once it has arrived. */
static pg_attribute_always_inline void
PrefetchNextTake(Share *share)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		Work *work = (Work *) LevelQueuePeek(&share->dispatcher.queue, level);

		if (work == NULL)
			continue;
		PrefetchInstance(work->instance);
		if (work->started)
			PrefetchAttempt(work->attempt);
		else
		{
			PrefetchAttempt(work->batch->fragment->query->spare_attempts);
			PrefetchRestOfInstance(work->instance);
			PrefetchNeighbours(work);
		}
	}
}

/* What finishing it will touch, such as the split that is admitted next. */
static pg_attribute_always_inline void
PrefetchFinish(const Work *work)
{
	dlist_head *waiting = &work->instance->drivers.waiting;

	Prefetch(&work->instance->site->offered);
	PrefetchNeighbours(work);

	/* Unlinking that writes to the next, which often lies behind it. */
	if (!dlist_is_empty(waiting))
		PrefetchRange(dlist_head_node(waiting),
					  sizeof(Work) + sizeof(dlist_node));
}

void
RuntimeExpectReport(const Attempt *attempt, Outcome outcome,
					const Attempt *next)
{
	if (next)
		PrefetchAttempt(next);
	PrefetchRange(attempt->work->driver.entry.account, sizeof(Account));
	if (outcome == OUTCOME_FINISHED)
		PrefetchFinish(attempt->work);
}

void
RuntimeExpectTake(const Attempt *attempt, const Attempt *next)
{
	PrefetchNextTake(attempt->instance->share);
	if (next == NULL)
		return;
	PrefetchRange(next->work, sizeof(Work));
	PrefetchInstance(next->instance);
	PrefetchRestOfInstance(next->instance);
}
