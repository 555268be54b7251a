/*
 * clock.c
 *	  The runtime's time: nanoseconds since the service started.
 */
#include "postgres.h"

#include "runtime/runtime.h"
#include "service/worker/clock.h"

static TimestampTz started_at;

void
StartClock(void)
{
	started_at = GetCurrentTimestamp();
}

int64
RuntimeClock(TimestampTz now)
{
	static int64 latest = 0;

	latest = Max(latest, (now - started_at) * 1000);
	return latest;
}

/* Rounds up, so that a deadline has passed when its time comes. */
TimestampTz
WallClock(int64 time)
{
	return time == NEVER ? DT_NOEND
						 : started_at + time / 1000 + (time % 1000 != 0);
}
