/*
 * distribute.c
 *	  The setting scheduler.distribute, and plan_query().
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/plancache.h"

#include "api/call.h"
#include "api/distribute.h"
#include "planner/hooks.h"
#include "planner/session.h"
#include "planner/statement.h"
#include "planner/tables.h"

PG_FUNCTION_INFO_V1(scheduler_plan_query);
PG_FUNCTION_INFO_V1(scheduler_invalidate_plans);

static const struct config_enum_entry Modes[] = {
	{"off", DISTRIBUTE_OFF, false},		  {"on", DISTRIBUTE_ON, false},
	{"strict", DISTRIBUTE_STRICT, false}, {"false", DISTRIBUTE_OFF, true},
	{"true", DISTRIBUTE_ON, true},		  {NULL}};

static void
AssignMode(int mode, void *extra)
{
	if (mode != DistributeSetting)
		ResetPlanCache();
}

static Options *
OptionsFromSettings(void)
{
	Options *options = OptionsForCall(CALL_RUN, NULL);

	DrawQueryId(options);
	FinishOptions(options, NULL);
	return options;
}

void
DefineDistribution(void)
{
	DefineCustomEnumVariable(
		"scheduler.distribute",
		"Runs queries on sharded tables in parallel on the nodes.",
		"With \"strict\", a table that would be left to postgres_fdw is an error.",
		&DistributeSetting, DISTRIBUTE_OFF, Modes, PGC_USERSET, GUC_EXPLAIN,
		NULL, AssignMode, NULL);
	QueryOptions = OptionsFromSettings;
	InstallPlanner();
}

static Query *
ParseSelect(const char *text)
{
	List *statements = pg_parse_query(text);
	List *queries = NIL;

	if (list_length(statements) == 1 &&
		IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		queries = pg_analyze_and_rewrite_fixedparams(linitial(statements), text,
													 NULL, 0, NULL);
	if (list_length(queries) != 1 ||
		linitial_node(Query, queries)->commandType != CMD_SELECT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("query must be one SELECT"));
	return linitial(queries);
}

/* Makes an error's position refer to the query, and not to our caller's. */
static void
PointIntoQuery(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

Datum
scheduler_plan_query(PG_FUNCTION_ARGS)
{
	char				*sql = text_to_cstring(PG_GETARG_TEXT_PP(0));
	ErrorContextCallback context = {error_context_stack, PointIntoQuery, sql};
	Query				*query;

	/* No option changes a plan, but callers pass the same ones throughout. */
	OptionsForCall(CALL_RUN, PG_GETARG_JSONB_P(1));
	error_context_stack = &context;
	query = ParseSelect(sql);
	error_context_stack = context.previous;
	PG_RETURN_JSONB_P(PlanAsDocument(query));
}

/* A trigger on the catalog's tables. */
Datum
scheduler_invalidate_plans(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a trigger"));
	if (OidIsValid(CatalogSentinel()))
		CacheInvalidateRelcacheByRelid(CatalogSentinel());
	return PointerGetDatum(NULL);
}
