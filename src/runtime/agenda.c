/*
 * agenda.c
 *	  What the runtime has yet to do: now, and at set times.
 */
#include "postgres.h"

#include "common/int.h"

#include "runtime/internal.h"

/* Sleeping work is in no queue, so its entry's link is free for this heap. */
#define SleeperOf(node) \
	pairingheap_const_container(Work, driver.entry.link.heap, node)

static int
CompareSleepers(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	int64 x = SleeperOf(a)->retry_at;
	int64 y = SleeperOf(b)->retry_at;

	return (x < y) - (x > y);
}

static int
CompareTimers(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const Timer *x = pairingheap_const_container(Timer, link, a);
	const Timer *y = pairingheap_const_container(Timer, link, b);

	if (x->at != y->at)
		return x->at < y->at ? 1 : -1;
	return x->order < y->order ? 1 : -1;
}

void
InitAgenda(Runtime *runtime)
{
	runtime->sleepers.ph_compare = CompareSleepers;
	runtime->timers.ph_compare = CompareTimers;
}

void
WakeFragment(RunFragment *fragment)
{
	if (fragment->is_due || fragment->query->state >= QUERY_FINISHING)
		return;
	fragment->is_due = true;
	dlist_push_tail(&RuntimeOf(fragment)->due_fragments, &fragment->due_link);
}

void
WakeInstance(RunInstance *instance)
{
	if (instance->is_due || instance->state != RUN_RUNNING)
		return;
	instance->is_due = true;
	dlist_push_tail(&instance->fragment->due_instances, &instance->due_link);
	WakeFragment(instance->fragment);
}

/* The sum, or NEVER if the delay is, or if it is too far off. */
int64
TimeAfter(int64 time, int64 delay)
{
	return delay == NEVER || pg_add_s64_overflow(time, delay, &time) ? NEVER
																	 : time;
}

Timer
MakeTimer(RunQuery *query, void (*fire)(void *), void *argument)
{
	return (Timer){
		.at = NEVER, .query = query, .fire = fire, .argument = argument};
}

/* NEVER stops it. */
void
SetTimer(Timer *timer, int64 at)
{
	Runtime *runtime = timer->query->runtime;

	if (timer->at != NEVER)
		pairingheap_remove(&runtime->timers, &timer->link);
	timer->at = at;
	timer->order = runtime->timers_set++;
	if (at != NEVER)
		pairingheap_add(&runtime->timers, &timer->link);
}

/* Has it go off no later than that. */
void
HastenTimer(Timer *timer, int64 at)
{
	if (at < timer->at)
		SetTimer(timer, at);
}
