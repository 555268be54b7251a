/*
 * prefetch.c
 *	  Asking early for the memory that the next quanta will touch.
 *
 * Fair sharing visits every instance in turn, so none is still cached when its
 * turn comes.  Storing a quantum's row takes longer than a cache miss, so each
 * link in a chain of pointers is asked for a row before it is followed.
 * Nothing here changes a result.
 */
#include "postgres.h"

#include "common/prefetch.h"
#include "simulator/simulation.h"

void
PrefetchWork(const Work *work)
{
	PrefetchRange(work, sizeof(Work));
}

void
PrefetchInstance(const RunInstance *instance)
{
	PrefetchRange(instance, sizeof(RunInstance) + sizeof(InputProgress));
}

/* The splits that move up in its instance when this work finishes. */
void
PrefetchSuccessors(const Work *work)
{
	const RunScan *scan = work->batch->scan;
	dlist_head	  *waiting = &work->instance->task.waiting;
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

/* The work that the node may take next: the head of each level. */
void
PrefetchNextWork(RunNode *node)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		Work *work = (Work *) LevelQueuePeek(&node->executor.queue, level);

		if (work)
			PrefetchWork(work);
	}
}

/* The instances of that work, once it has arrived. */
void
PrefetchNextInstances(RunNode *node)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		Work *work = (Work *) LevelQueuePeek(&node->executor.queue, level);

		if (work)
			PrefetchInstance(work->instance);
	}
}
