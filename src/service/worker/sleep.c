/*
 * sleep.c
 *	  Commands that wait: for a node's work, or for a query.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "service/worker/sleep.h"

static int
CompareDeadlines(const pairingheap_node *a, const pairingheap_node *b,
				 void *arg)
{
	return timestamp_cmp_internal(
		pairingheap_const_container(Sleeper, timer, b)->deadline,
		pairingheap_const_container(Sleeper, timer, a)->deadline);
}

static pairingheap timers = {.ph_compare = CompareDeadlines};
static dlist_head  everyone = DLIST_STATIC_INIT(everyone);
static dlist_head  woken = DLIST_STATIC_INIT(woken);

void
StartSleeping(Sleeper *sleeper, dlist_head *sleepers, TimestampTz deadline)
{
	sleeper->asleep = true;
	sleeper->deadline = deadline;
	dlist_push_tail(sleepers, &sleeper->link);
	dlist_push_tail(&everyone, &sleeper->all_link);
	pairingheap_add(&timers, &sleeper->timer);
}

void
StopSleeping(Sleeper *sleeper)
{
	if (!sleeper->asleep)
		return;
	sleeper->asleep = sleeper->woken = false;
	dlist_delete(&sleeper->link);
	dlist_delete(&sleeper->all_link);
	pairingheap_remove(&timers, &sleeper->timer);
}

static void
Wake(Sleeper *sleeper)
{
	dlist_delete(&sleeper->link);
	dlist_push_tail(&woken, &sleeper->link);
	sleeper->woken = true;
}

void
WakeFirst(dlist_head *sleepers)
{
	if (!dlist_is_empty(sleepers))
		Wake(dlist_head_element(Sleeper, link, sleepers));
}

void
WakeAll(dlist_head *sleepers)
{
	while (!dlist_is_empty(sleepers))
		WakeFirst(sleepers);
}

static Sleeper *
FirstDue(void)
{
	return pairingheap_container(Sleeper, timer, pairingheap_first(&timers));
}

void
WakeEveryone(void)
{
	dlist_iter iter;

	dlist_foreach(iter, &everyone)
		Wake(dlist_container(Sleeper, all_link, iter.cur));
}

Sleeper *
NextWoken(TimestampTz now)
{
	Sleeper *sleeper;

	if (!dlist_is_empty(&woken))
		sleeper = dlist_head_element(Sleeper, link, &woken);
	else if (NextSleeperDeadline() <= now)
		sleeper = FirstDue();
	else
		return NULL;
	StopSleeping(sleeper);
	return sleeper;
}

TimestampTz
NextSleeperDeadline(void)
{
	return pairingheap_is_empty(&timers) ? DT_NOEND : FirstDue()->deadline;
}
