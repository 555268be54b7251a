/*
 * live_leases.c
 *	  The worker's calls: taking leases and reporting them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "api/live.h"
#include "service/backend/command.h"
#include "service/backend/endpoint.h"

/* docs/limits.md lists these. */
#define MAX_ERROR_BYTES 2000
#define MAX_OUTPUT_BYTES (64 * 1024)
#define MAX_REPORTED_LEASES 2000000
#define MAX_REPORTED_TIME (24 * USECS_PER_DAY)

/* From libpq/libpq.h, which would need the headers of GSSAPI and OpenSSL. */
extern bool pq_check_connection(void);

/* A backend outlives a worker that dies while it waits for work. */
static void
ExitIfClientHasGone(void)
{
	if (whereToSendOutput == DestRemote && WaitEventSetCanReportClosed() &&
		!pq_check_connection())
	{
		ClientConnectionLost = true;
		InterruptPending = true;
		CHECK_FOR_INTERRUPTS();
	}
}

static void
GiveLeasesBack(int code, Datum arg)
{
	RefuseReply();
}

PG_FUNCTION_INFO_V1(scheduler_take);
Datum
scheduler_take(PG_FUNCTION_ARGS)
{
	char	   *node = TextDatumGetCString(RequiredArgument(fcinfo, 0, "node"));
	TakeCommand take = {
		.max_leases = DatumGetInt32(RequiredArgument(fcinfo, 1, "max_leases")),
		.deadline = DeadlineArgument(fcinfo, 2)};
	StringInfoData command;
	StringInfoData reply;
	RowWriter	   rows;

	if (take.max_leases < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"max_leases\" must be at least 1"));

	BeginRows(&rows, fcinfo);
	NewCommand(&command, COMMAND_TAKE);
	PutStruct(&command, &take);
	PutString(&command, node);
	CallService(&command, &reply);

	PG_ENSURE_ERROR_CLEANUP(GiveLeasesBack, 0);
	{
		if (take.deadline != DT_NOBEGIN)
			ExitIfClientHasGone();
		while (ReceiveRow(&rows, &reply))
			EndRow(&rows);
	}
	PG_END_ENSURE_ERROR_CLEANUP(GiveLeasesBack, 0);
	TrimChannel();
	return (Datum) 0;
}

static Outcome
ParseOutcome(const char *name)
{
	for (int i = 0; OutcomeNames[i]; i++)
	{
		if (pg_strcasecmp(name, OutcomeNames[i]) == 0)
			return (Outcome) i;
	}
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("unknown outcome \"%s\"", name),
		errhint(
			"An outcome is running, yielded, blocked, finished or failed."));
}

static int64
OptionalDuration(FunctionCallInfo fcinfo, int n, const char *name)
{
	return PG_ARGISNULL(n)
			   ? UNKNOWN
			   : DurationArgument(fcinfo, n, name, MAX_REPORTED_TIME);
}

/* The error and the output may be NULL. */
static bool *
SendReport(const LeaseReport *report, const char *error, const Jsonb *output,
		   const int64 *ids, int count)
{
	StringInfoData command;
	StringInfoData reply;

	NewCommand(&command, COMMAND_REPORT);
	PutStruct(&command, report);
	PutString(&command, error);
	PutBlock(&command, output, output ? VARSIZE(output) : 0);
	PutBlock(&command, ids, sizeof(int64) * count);
	CallService(&command, &reply);
	return GetBytes(&reply, sizeof(bool) * count);
}

/* The arguments after the first say what to report. */
static bool *
ReportLeases(FunctionCallInfo fcinfo, const int64 *ids, int count)
{
	LeaseReport report = {
		.outcome = ParseOutcome(
			TextDatumGetCString(RequiredArgument(fcinfo, 1, "outcome"))),
		.elapsed = OptionalDuration(fcinfo, 3, "elapsed"),
		.retry_after = OptionalDuration(fcinfo, 4, "retry_after")};
	char *error =
		PG_ARGISNULL(2) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(2));

	if (error)
		error[pg_mbcliplen(error, strlen(error), MAX_ERROR_BYTES)] = '\0';
	return SendReport(&report, error, NULL, ids, count);
}

PG_FUNCTION_INFO_V1(scheduler_report_lease);
Datum
scheduler_report_lease(PG_FUNCTION_ARGS)
{
	int64 id = DatumGetInt64(RequiredArgument(fcinfo, 0, "lease_id"));

	PG_RETURN_BOOL(*ReportLeases(fcinfo, &id, 1));
}

/* A null array is empty, since that is what array_agg() makes of no leases. */
PG_FUNCTION_INFO_V1(scheduler_report_leases);
Datum
scheduler_report_leases(PG_FUNCTION_ARGS)
{
	ArrayType *ids = PG_ARGISNULL(0) ? construct_empty_array(INT8OID)
									 : PG_GETARG_ARRAYTYPE_P(0);
	int		   count = ArrayGetNItems(ARR_NDIM(ids), ARR_DIMS(ids));
	bool	  *accepted;
	Datum	  *values;

	if (array_contains_nulls(ids))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"lease_ids\" must not contain nulls"));
	if (count > MAX_REPORTED_LEASES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("at most %d leases can be reported at once",
					   MAX_REPORTED_LEASES));

	accepted = ReportLeases(fcinfo, (int64 *) ARR_DATA_PTR(ids), count);
	values = palloc(sizeof(Datum) * count);
	for (int i = 0; i < count; i++)
		values[i] = BoolGetDatum(accepted[i]);
	PG_RETURN_ARRAYTYPE_P(
		construct_array(values, count, BOOLOID, 1, true, TYPALIGN_CHAR));
}

PG_FUNCTION_INFO_V1(scheduler_finish_lease);
Datum
scheduler_finish_lease(PG_FUNCTION_ARGS)
{
	static const LeaseReport finished = {OUTCOME_FINISHED, UNKNOWN, UNKNOWN};
	int64  id = DatumGetInt64(RequiredArgument(fcinfo, 0, "lease_id"));
	Jsonb *output = PG_ARGISNULL(1) ? NULL : PG_GETARG_JSONB_P(1);

	if (output && VARSIZE(output) > MAX_OUTPUT_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the output of lease %lld is larger than %d kB",
				   (long long) id, MAX_OUTPUT_BYTES / 1024),
			errhint(
				"An output says where the rows are; store them elsewhere."));
	PG_RETURN_BOOL(*SendReport(&finished, NULL, output, &id, 1));
}

PG_FUNCTION_INFO_V1(scheduler_report_lost_input);
Datum
scheduler_report_lost_input(PG_FUNCTION_ARGS)
{
	LostInputCommand lost = {
		.lease_id = DatumGetInt64(RequiredArgument(fcinfo, 0, "lease_id")),
		.sender = *DatumGetUUIDP(RequiredArgument(fcinfo, 1, "instance_id"))};
	StringInfoData command;
	StringInfoData reply;

	NewCommand(&command, COMMAND_REPORT_LOST_INPUT);
	PutStruct(&command, &lost);
	CallService(&command, &reply);
	PG_RETURN_BOOL(*GetStruct(&reply, bool));
}
