/*
 * prefetch.c
 *	  Asking early for the memory that the next quanta will touch.
 *
 * Fair sharing visits every instance in turn, so none is still cached when its
 * turn comes.  Each link in a chain of pointers is therefore asked for one
 * event before it is followed.  Nothing here changes a result.
 */
#include "postgres.h"

#include "common/prefetch.h"
#include "runtime/internal.h"

static void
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

/* The instances of that work, once it has arrived. */
void
PrefetchNextInstances(Share *share)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		Work *work = (Work *) LevelQueuePeek(&share->dispatcher.queue, level);

		if (work)
			PrefetchInstance(work->instance);
	}
}

void
RuntimeExpectReport(const Attempt *attempt)
{
	PrefetchRange(attempt->work, sizeof(Work));
	PrefetchInstance(attempt->instance);
}
