/*
 * runtime.c
 *	  The scheduling loop.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "runtime/internal.h"

Runtime *
RuntimeCreate(const Options *options, const RuntimeHooks *hooks,
			  bool counts_workers)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler runtime", ALLOCSET_DEFAULT_SIZES);
	Runtime *runtime = MemoryContextAllocZero(context, sizeof(Runtime));
	HASHCTL	 nodes = {.keysize = sizeof(int64),
					  .entrysize = sizeof(RunNode),
					  .hcxt = context};

	runtime->context = context;
	runtime->scratch = AllocSetContextCreate(context, "scheduler scratch",
											 ALLOCSET_DEFAULT_SIZES);
	runtime->hooks = *hooks;
	runtime->options = *options;
	runtime->counts_workers = counts_workers;
	runtime->nodes = hash_create("scheduler nodes", 64, &nodes,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	InitAgenda(runtime);
	return runtime;
}

/*
 * Moves the clock on, and wakes the work that has slept long enough.  Timers
 * wait for Settle(), so that none takes away what the event is about.
 */
void
SetClock(Runtime *runtime, int64 now)
{
	Work *work;

	runtime->now = now;
	while ((work = FirstSleeper(runtime)) && work->retry_at <= now)
		WakeWork(work);
}

static void
StepFragment(void *argument)
{
	RunFragment *fragment = argument;

	if (fragment->nodes_changed)
	{
		fragment->nodes_changed = false;
		fragment->query->rules->review_nodes(fragment);
	}
	fragment->query->rules->step(fragment);
}

static pg_noinline void
DoWhatIsDue(Runtime *runtime)
{
	Timer *timer;

	for (;;)
	{
		if (!dlist_is_empty(&runtime->due_fragments))
		{
			RunFragment *fragment =
				dlist_container(RunFragment, due_link,
								dlist_pop_head_node(&runtime->due_fragments));

			fragment->is_due = false;
			RunGuarded(fragment->query, fragment, StepFragment, fragment);
		}
		else if ((timer = FirstTimer(runtime)) && timer->at <= runtime->now)
		{
			SetTimer(timer, NEVER);
			RunGuarded(timer->query, NULL, timer->fire, timer->argument);
		}
		else
			break;
		CHECK_FOR_INTERRUPTS();
	}
}

/* Steps fragments and fires timers, until none is due.  Usually none is. */
void
Settle(Runtime *runtime)
{
	const Timer *timer = FirstTimer(runtime);

	if (!dlist_is_empty(&runtime->due_fragments) ||
		(timer && timer->at <= runtime->now))
		DoWhatIsDue(runtime);
}

void
RuntimeAdvance(Runtime *runtime, int64 now)
{
	SetClock(runtime, now);
	Settle(runtime);
}

int64
RuntimeNextDeadline(Runtime *runtime)
{
	Work  *work = FirstSleeper(runtime);
	Timer *timer = FirstTimer(runtime);

	if (!dlist_is_empty(&runtime->due_fragments))
		return runtime->now;
	return Min(work ? work->retry_at : NEVER, timer ? timer->at : NEVER);
}
