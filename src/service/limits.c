/*
 * limits.c
 *	  What one role's live queries may take up.
 */
#include "postgres.h"

#include "service/limits.h"

static void
CheckLimit(int64 count, int64 limit, const char *what)
{
	if (count > limit)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a role can have at most %lld %s", (long long) limit, what),
			errhint("Wait for a query to end, or cancel one."));
}

void
CheckLiveQueries(int64 count)
{
	CheckLimit(count, MAX_LIVE_QUERIES, "live queries");
}

void
CheckLiveSplits(int64 count)
{
	CheckLimit(count, MAX_LIVE_SPLITS, "splits in live queries");
}

void
CheckLiveBytes(int64 count)
{
	const int64 megabyte = INT64CONST(1024) * 1024;

	CheckLimit((count + megabyte - 1) / megabyte, MAX_LIVE_BYTES / megabyte,
			   "MB of memory for live queries");
}
