/*
 * sleep.h
 *	  Commands that wait: for a node's work, or for a query.
 *
 * A sleeper lies in the list of what it waits for, and costs nothing until that
 * wakes it or its deadline comes.
 */
#ifndef SCHEDULER_SERVICE_WORKER_SLEEP_H
#define SCHEDULER_SERVICE_WORKER_SLEEP_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"
#include "lib/pairingheap.h"

typedef struct Sleeper
{
	void			*owner;
	bool			 asleep; /* until NextWoken() returns it */
	bool			 woken;
	TimestampTz		 deadline;
	dlist_node		 link;
	dlist_node		 all_link;
	pairingheap_node timer;
} Sleeper;

extern void StartSleeping(Sleeper *sleeper, dlist_head *sleepers,
						  TimestampTz deadline);
extern void StopSleeping(Sleeper *sleeper); /* if it does */

/* These only take note; NextWoken() returns the sleepers. */
extern void WakeFirst(dlist_head *sleepers);
extern void WakeAll(dlist_head *sleepers);
extern void WakeEveryone(void);

/* One that was woken or is past its deadline, and no longer sleeps; or NULL. */
extern Sleeper	  *NextWoken(TimestampTz now);
extern TimestampTz NextSleeperDeadline(void);

#endif
