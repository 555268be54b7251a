/*
 * limits.h
 *	  What one role's live queries may take up.  docs/limits.md lists these.
 *
 * The service enforces them.  A backend refuses what could never fit, which
 * saves reading and sending it.
 */
#ifndef SCHEDULER_SERVICE_LIMITS_H
#define SCHEDULER_SERVICE_LIMITS_H

#define MAX_LIVE_QUERIES 10000
#define MAX_LIVE_SPLITS 2000000 /* that are unfinished */
#define MAX_LIVE_BYTES (INT64CONST(1024) * 1024 * 1024)

/* Each raises an error past its limit. */
extern void CheckLiveQueries(int64 count);
extern void CheckLiveSplits(int64 count);
extern void CheckLiveBytes(int64 count);

#endif
