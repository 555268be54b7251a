/*
 * profile.c
 *	  SQL entry points that report what an engine measured, and where skew is.
 */
#include "postgres.h"

#include <math.h>

#include "utils/fmgrprotos.h"

#include "api/call.h"
#include "api/rows.h"
#include "import/measurement.h"
#include "import/plan.h"
#include "import/skew/finding.h"

PG_FUNCTION_INFO_V1(scheduler_import_profile);
PG_FUNCTION_INFO_V1(scheduler_diagnose);

static void
PutKnownFloat8(RowWriter *rows, double value)
{
	PutValue(rows, FLOAT8OID, Float8GetDatum(value), value < 0);
}

/* The digits past these come of converting units, and mean nothing. */
static void
PutRounded(RowWriter *rows, double value, double scale)
{
	PutKnownFloat8(rows, rint(value * scale) / scale);
}

static void
PutCounts(RowWriter *rows, Figure figure)
{
	PutKnownInt64(rows, (int64) rint(figure.value));
	PutKnownInt64(rows, (int64) rint(figure.min));
	PutKnownInt64(rows, (int64) rint(figure.max));
}

static void
PutMeasurement(RowWriter *rows, const Measurement *measured)
{
	PutKnownInt32(rows, measured->fragment_id);
	PutKnownInt32(rows, measured->instance_no);
	PutKnownInt64(rows, measured->node_id);
	PutText(rows, measured->node_name);
	PutText(rows, measured->host);
	PutKnownInt32(rows, measured->port);
	PutKnownInt32(rows, measured->operator_id);
	PutText(rows, measured->name);
	PutText(rows, measured->relation);
	PutKnownInt32(rows, measured->instance_count);
	PutKnownInt32(rows, measured->driver_count);
	PutCounts(rows, measured->rows);
	PutCounts(rows, measured->bytes);
	PutRounded(rows, measured->time.value, 1e6);
	PutRounded(rows, measured->time.min, 1e6);
	PutRounded(rows, measured->time.max, 1e6);
	PutRounded(rows, measured->cpu_time, 1e6);
	PutRounded(rows, measured->mean_rows, 100);
	PutRounded(rows, measured->stddev_rows, 100);
	EndRow(rows);
}

Datum
scheduler_import_profile(PG_FUNCTION_ARGS)
{
	Account	  account = ReadAccount(PG_GETARG_TEXT_PP(0));
	RowWriter rows;
	ListCell *cell;

	if (account.measurements == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("text is a plan, in which nothing was measured"),
				errhint(WHAT_TO_MEASURE));
	IdentifyNodes(account.measurements);

	BeginRows(&rows, fcinfo);
	foreach(cell, account.measurements)
		PutMeasurement(&rows, lfirst(cell));
	return (Datum) 0;
}

/* Unless told otherwise, place work as the engine does, on what is known. */
static Jsonb *
WithDefaults(Jsonb *overrides, const char *engine)
{
	JsonWriter json = {0};

	BeginJsonObject(&json, NULL);
	WriteJsonBoolean(&json, "assume_relations", true);
	if (IsStarRocks(engine) || IsPresto(engine))
		WriteJsonString(
			&json, "policy",
			PolicyNames[IsPresto(engine) ? POLICY_PRESTO : POLICY_STARROCKS]);
	EndJsonObject(&json);
	return DatumGetJsonbP(DirectFunctionCall2(jsonb_concat,
											  JsonbPGetDatum(FinishJson(&json)),
											  JsonbPGetDatum(overrides)));
}

static void
PutFinding(RowWriter *rows, const Finding *finding, const char *engine)
{
	PutKnownInt32(rows, finding->fragment_id);
	PutKnownInt32(rows, finding->operator_id);
	PutText(rows, finding->relation);
	PutText(rows, finding->node);
	PutRounded(rows, finding->skew, 100);
	PutRounded(rows, finding->min_skew, 100);
	PutRounded(rows, finding->max_skew, 100);
	PutText(rows, finding->measured ? "measured" : "predicted");
	PutText(rows, CauseNames[finding->cause]);
	PutText(rows, finding->detail);
	PutText(rows, Advise(finding, engine));
	EndRow(rows);
}

Datum
scheduler_diagnose(PG_FUNCTION_ARGS)
{
	Account	  account = ReadAccount(PG_GETARG_TEXT_PP(0));
	List	 *findings;
	RowWriter rows;
	ListCell *cell;

	if (account.measurements != NIL)
	{
		IdentifyNodes(account.measurements);
		findings = DiagnoseMeasurements(account.measurements);
	}
	else
		findings = DiagnoseProblem(CallProblem(
			account.plan, WithDefaults(PG_GETARG_JSONB_P(1), account.engine)));
	SortFindings(findings);

	BeginRows(&rows, fcinfo);
	foreach(cell, findings)
		PutFinding(&rows, lfirst(cell), account.engine);
	return (Datum) 0;
}
