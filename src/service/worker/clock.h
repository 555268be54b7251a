/*
 * clock.h
 *	  The runtime's time: nanoseconds since the service started.
 */
#ifndef SCHEDULER_SERVICE_WORKER_CLOCK_H
#define SCHEDULER_SERVICE_WORKER_CLOCK_H

#include "utils/timestamp.h"

extern void StartClock(void);

/* It never goes back, even if the wall clock does. */
extern int64 RuntimeClock(TimestampTz now);
#define RuntimeNow() RuntimeClock(GetCurrentTimestamp())

/* DT_NOEND for NEVER. */
extern TimestampTz WallClock(int64 time);

#endif
