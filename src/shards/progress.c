/*
 * progress.c
 *	  How far a long operation has come.
 *
 * It is reported as a COPY, which needs no shared memory of ours.  A parameter
 * that COPY does not use tells the view shard_progress which rows are ours.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "pgstat.h"
#include "utils/timestamp.h"

#include "shards/progress.h"

#define PROGRESS_IS_OURS (PGSTAT_NUM_PROGRESS_PARAM - 1)
#define NOTICE_INTERVAL_MS 5000

static int64	   rows_done;
static int64	   bytes_done;
static TimestampTz last_notice;

void
BeginProgress(Oid table)
{
	rows_done = bytes_done = 0;
	last_notice = GetCurrentTimestamp();
	pgstat_progress_start_command(PROGRESS_COMMAND_COPY, table);
	pgstat_progress_update_param(PROGRESS_IS_OURS, 1);
}

void
AddProgress(int64 rows, int64 bytes)
{
	TimestampTz now = GetCurrentTimestamp();

	rows_done += rows;
	bytes_done += bytes;
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, rows_done);
	pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, bytes_done);
	if (!TimestampDifferenceExceeds(last_notice, now, NOTICE_INTERVAL_MS))
		return;
	last_notice = now;
	ereport(NOTICE, errmsg("copied %lld rows (%lld bytes) so far",
						   (long long) rows_done, (long long) bytes_done));
}

void
EndProgress(void)
{
	pgstat_progress_end_command();
}
