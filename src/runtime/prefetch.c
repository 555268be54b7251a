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

static pg_attribute_always_inline void
PrefetchInstance(const RunInstance *instance)
{
	PrefetchRange(instance, sizeof(RunInstance) + sizeof(InputProgress));
}

/* The work that the node may take next: the head of each level. */
void
PrefetchNextWork(Share *share)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		Work *work = (Work *) LevelQueuePeek(&share->dispatcher.queue, level);

		if (work)
			PrefetchRange(work, sizeof(Work));
	}
}

/* The instances and attempts of that work, once it has arrived. */
static pg_attribute_always_inline void
PrefetchNextInstances(Share *share)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		Work *work = (Work *) LevelQueuePeek(&share->dispatcher.queue, level);

		if (work)
			PrefetchInstance(work->instance);
		if (work && work->attempt)
			PrefetchRange(work->attempt, sizeof(Attempt));
	}
}

/* The splits that move up in its instance when this work finishes. */
static pg_attribute_always_inline void
PrefetchSuccessors(const Work *work)
{
	const RunScan *scan = work->batch->scan;
	dlist_head	  *waiting = &work->instance->drivers.waiting;
	dlist_head	  *held;

	if (scan == NULL)
		return;
	held = &work->instance->inputs[scan->input].held;

	/* Unlinking one writes to the next, which is often its neighbour. */
	if (!dlist_is_empty(waiting))
		PrefetchRange(dlist_head_node(waiting), 2 * sizeof(Work));
	if (!dlist_is_empty(held))
		PrefetchRange(dlist_head_element(Work, link, held), 2 * sizeof(Work));
}

void
RuntimeExpectReport(const Attempt *attempt, Outcome outcome,
					const Attempt *next)
{
	if (next)
		PrefetchRange(next, sizeof(Attempt));
	if (outcome == OUTCOME_FINISHED)
		PrefetchSuccessors(attempt->work);
	PrefetchNextInstances(attempt->instance->site->share);
}

void
RuntimeExpectNextReport(const Attempt *next)
{
	PrefetchRange(next->work, sizeof(Work));
	PrefetchInstance(next->instance);
}
