/*
 * columns.h
 *	  Rows in a reply, one column after another.
 *
 * They come last in the message.  The backend reads them with datumRestore().
 * Integers of any width travel as int64.
 */
#ifndef SCHEDULER_SERVICE_WORKER_COLUMNS_H
#define SCHEDULER_SERVICE_WORKER_COLUMNS_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "utils/uuid.h"

#include "runtime/runtime.h"

/* These send NULL for a negative count, a NULL pointer or DT_NOEND. */
extern void SendCount(StringInfo reply, int64 value);
extern void SendText(StringInfo reply, const char *value);
extern void SendUuid(StringInfo reply, const pg_uuid_t *value);
extern void SendVarlena(StringInfo reply, const void *value);
extern void SendTimestamp(StringInfo reply, TimestampTz value);

extern void SendInteger(StringInfo reply, int64 value, bool isnull);
extern void SendDuration(StringInfo reply, int64 nanoseconds);
extern void SendShardId(StringInfo reply, const Work *work);

/* NULL for work that is no split. */
static inline const PlanScan *
WorkScan(const Work *work)
{
	return work->batch->scan ? work->batch->scan->schedule->input->plan : NULL;
}

#endif
