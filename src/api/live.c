/*
 * live.c
 *	  What the entry points for live queries share, and the service's own.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/call.h"
#include "api/live.h"
#include "service/backend/endpoint.h"
#include "service/control.h"
#include "service/worker/server.h"

/* docs/limits.md lists this. */
#define MAX_WAIT (60 * USECS_PER_SEC)

PGDLLEXPORT void scheduler_service_main(Datum arg);

/* Nodes share their time by the server's settings, not by some session's. */
void
scheduler_service_main(Datum arg)
{
	Options *settings;

	MemoryContextSwitchTo(TopMemoryContext);
	settings = SettingsAsOptions();
	FinishOptions(settings, NULL);
	RunService(settings);
}

PG_FUNCTION_INFO_V1(scheduler_announce_node_change);
Datum
scheduler_announce_node_change(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a trigger"));
	AnnounceNodeChangeAtEnd();
	return PointerGetDatum(NULL);
}

Datum
RequiredArgument(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", name));
	return PG_GETARG_DATUM(n);
}

int64
DurationArgument(FunctionCallInfo fcinfo, int n, const char *name, int64 max)
{
	const Interval *value =
		DatumGetIntervalP(RequiredArgument(fcinfo, n, name));
	double days = (double) value->month * DAYS_PER_MONTH + value->day;
	double duration = days * USECS_PER_DAY + value->time;

	if (duration < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must not be negative", name));
	return (int64) Min(duration, max);
}

TimestampTz
DeadlineArgument(FunctionCallInfo fcinfo, int n)
{
	int64 timeout = DurationArgument(fcinfo, n, "timeout", MAX_WAIT);

	return timeout == 0 ? DT_NOBEGIN : GetCurrentTimestamp() + timeout;
}

bool
ReceiveRow(RowWriter *rows, StringInfo reply)
{
	Column column;

	if (!MessageHasMore(reply))
		return false;
	while ((column = ReceiveColumn(reply)).mark != COLUMN_END_OF_ROW)
		PutValue(rows, column.type, column.value, !OidIsValid(column.type));
	return true;
}
