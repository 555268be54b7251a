/*
 * live.h
 *	  What the entry points for live queries share.
 */
#ifndef SCHEDULER_API_LIVE_H
#define SCHEDULER_API_LIVE_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

#include "api/rows.h"

/* Raises an error if the argument is null. */
extern Datum RequiredArgument(FunctionCallInfo fcinfo, int n, const char *name);

/* An interval in microseconds, at most "max".  It may not be negative. */
extern int64 DurationArgument(FunctionCallInfo fcinfo, int n, const char *name,
							  int64 max);

/* When a call with this argument as its timeout stops waiting. */
extern TimestampTz DeadlineArgument(FunctionCallInfo fcinfo, int n);

/* Puts the columns of the reply's next row.  False if there is none. */
extern bool ReceiveRow(RowWriter *rows, StringInfo reply);

#endif
