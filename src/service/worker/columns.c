/*
 * columns.c
 *	  Rows in a reply, one column after another.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

#include "service/worker/columns.h"

static void
SendDatum(StringInfo reply, Datum value, bool isnull, bool by_value, int length)
{
	char *end;

	enlargeStringInfo(reply,
					  datumEstimateSpace(value, isnull, by_value, length));
	end = reply->data + reply->len;
	datumSerialize(value, isnull, by_value, length, &end);
	reply->len = end - reply->data;
}

void
SendInteger(StringInfo reply, int64 value, bool isnull)
{
	SendDatum(reply, Int64GetDatum(value), isnull, FLOAT8PASSBYVAL,
			  sizeof(int64));
}

void
SendCount(StringInfo reply, int64 value)
{
	SendInteger(reply, value, value < 0);
}

void
SendTimestamp(StringInfo reply, TimestampTz value)
{
	SendInteger(reply, value, value == DT_NOEND);
}

void
SendVarlena(StringInfo reply, const void *value)
{
	SendDatum(reply, PointerGetDatum(value), value == NULL, false, -1);
}

void
SendText(StringInfo reply, const char *value)
{
	SendVarlena(reply, value ? cstring_to_text(value) : NULL);
}

void
SendUuid(StringInfo reply, const pg_uuid_t *value)
{
	SendDatum(reply, PointerGetDatum(value), value == NULL, false, UUID_LEN);
}

void
SendDuration(StringInfo reply, int64 nanoseconds)
{
	Interval value = {.time = nanoseconds / 1000};

	SendDatum(reply, PointerGetDatum(&value), false, false, sizeof(Interval));
}

void
SendShardId(StringInfo reply, const Work *work)
{
	const SplitColumns *split = WorkColumns(work);
	bool				known = split && split->shard_ids;

	SendInteger(reply, known ? split->shard_ids[work->position] : 0, !known);
}
