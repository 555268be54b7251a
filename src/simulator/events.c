/*
 * events.c
 *	  A virtual clock, and what is to happen on it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "simulator/events.h"

/* About 30 years, which leaves room for sums of times. */
#define END_OF_TIME INT64CONST(1000000000000000000)

static bool
Precedes(const Event *x, const Event *y)
{
	return x->time != y->time ? x->time < y->time : x->sequence < y->sequence;
}

static int
CompareEvents(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return Precedes(pairingheap_const_container(Event, link.heap, a),
					pairingheap_const_container(Event, link.heap, b))
			   ? 1
			   : -1;
}

void
ClockInit(Clock *clock, int64 horizon)
{
	*clock = (Clock){.horizon = horizon, .heap.ph_compare = CompareEvents};
	dlist_init(&clock->line);
}

void
CheckEventCount(double count)
{
	if (count > MAX_EVENTS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a simulation cannot have more than %d events", MAX_EVENTS),
			errhint("Simulate less work, longer quanta or larger buffers."));
}

int64
CountEvent(Clock *clock)
{
	CheckEventCount((double) ++clock->count);
	return clock->count;
}

void
ScheduleEvent(Clock *clock, Event *event, int64 delay, void (*fire)(Event *))
{
	if (delay > END_OF_TIME - clock->now)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a simulation cannot last more than 30 years"));
	event->time = clock->now + delay;
	event->sequence = CountEvent(clock);
	event->pending = true;
	event->fire = fire;
	event->in_line =
		delay <= clock->horizon &&
		(dlist_is_empty(&clock->line) ||
		 Precedes(dlist_tail_element(Event, link.line, &clock->line), event));
	if (event->in_line)
		dlist_push_tail(&clock->line, &event->link.line);
	else
		pairingheap_add(&clock->heap, &event->link.heap);
}

void
CancelEvent(Clock *clock, Event *event)
{
	if (!event->pending)
		return;
	if (event->in_line)
		dlist_delete(&event->link.line);
	else
		pairingheap_remove(&clock->heap, &event->link.heap);
	event->pending = false;
}

Event *
NextEvent(Clock *clock)
{
	Event *first = NULL;
	Event *top;

	if (!dlist_is_empty(&clock->line))
		first = dlist_head_element(Event, link.line, &clock->line);
	if (pairingheap_is_empty(&clock->heap))
		return first;
	top = pairingheap_container(Event, link.heap,
								pairingheap_first(&clock->heap));
	return first && Precedes(first, top) ? first : top;
}

bool
FireNextEvent(Clock *clock)
{
	Event *event = NextEvent(clock);

	CHECK_FOR_INTERRUPTS();
	if (event == NULL)
		return false;
	CancelEvent(clock, event);
	clock->now = event->time;
	event->fire(event);
	return true;
}
