/*
 * events.h
 *	  A virtual clock, and what is to happen on it.
 */
#ifndef SCHEDULER_SIMULATOR_EVENTS_H
#define SCHEDULER_SIMULATOR_EVENTS_H

#include "lib/ilist.h"
#include "lib/pairingheap.h"

/* The most events in one simulation, and the latest time in its input. */
#define MAX_EVENTS 20000000
#define MAX_INPUT_MS INT64CONST(10000000000)

/* Embed it in whatever the event concerns. */
typedef struct Event
{
	union
	{
		pairingheap_node heap;
		dlist_node		 line;
	} link;
	int64 time;		/* in nanoseconds */
	int64 sequence; /* simultaneous events keep their order */
	bool  pending;
	bool  in_line;
	void (*fire)(struct Event *event);
} Event;

/*
 * Most events end a full quantum, and so fall due in the order in which they
 * were scheduled.  Those wait in a line, and only the others in a heap.
 */
typedef struct Clock
{
	int64		now;
	int64		count;	 /* events so far */
	int64		horizon; /* a longer delay would block the line */
	dlist_head	line;
	pairingheap heap;
} Clock;

extern void ClockInit(Clock *clock, int64 horizon);
extern void ScheduleEvent(Clock *clock, Event *event, int64 delay,
						  void (*fire)(Event *event));
extern void CancelEvent(Clock *clock, Event *event);

/* The one that is due first, or NULL. */
extern Event *NextEvent(Clock *clock);

/* Moves on to the next event and fires it.  Returns false if there is none. */
extern bool FireNextEvent(Clock *clock);

/* Counts an event against the limit, and returns its number. */
extern int64 CountEvent(Clock *clock);

/* Raises an error if so many events are past the limit. */
extern void CheckEventCount(double count);

#endif
