/*
 * run.c
 *	  SQL entry points that run queries and plans on PostgreSQL nodes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "libpq-fe.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "api/call.h"
#include "common/limits.h"
#include "execute/execution.h"
#include "execute/run.h"

PG_FUNCTION_INFO_V1(scheduler_run);
PG_FUNCTION_INFO_V1(scheduler_run_plan);

static void
RequireArgument(FunctionCallInfo fcinfo, int argument, const char *name)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("\"%s\" must not be null", name));
}

/* A null array has none. */
static const char **
ParamsArgument(FunctionCallInfo fcinfo, int *count)
{
	ArrayType	*array;
	const char **params;
	Datum		*values;
	bool		*nulls;

	*count = 0;
	if (PG_ARGISNULL(2))
		return NULL;
	array = PG_GETARG_ARRAYTYPE_P(2);
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("\"params\" must be a one-dimensional array"));

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls,
					  count);
	if (*count > PQ_QUERY_PARAM_MAX_LIMIT)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("query has more than %d parameters",
					   PQ_QUERY_PARAM_MAX_LIMIT));
	params = palloc(sizeof(char *) * *count);
	for (int i = 0; i < *count; i++)
		params[i] = nulls[i] ? NULL : TextDatumGetCString(values[i]);
	return params;
}

/* What both functions make of their column list and options. */
static PlanCall
BeginCall(FunctionCallInfo fcinfo, const char *function, Jsonb *overrides)
{
	Options *options = OptionsForCall(CALL_RUN, overrides);

	if (get_call_result_type(fcinfo, NULL, NULL) != TYPEFUNC_COMPOSITE)
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("%s() needs a column list", function),
			errhint(
				"Call it in FROM, as in scheduler.%s(...) AS part(id bigint, name text).",
				function));
	DrawQueryId(options);
	FinishOptions(options, NULL);

	/* The flag gets us a copy of the column list, which the executor frees. */
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	return (PlanCall){.options = options,
					  .columns =
						  ((ReturnSetInfo *) fcinfo->resultinfo)->setDesc,
					  .user = GetUserId()};
}

static Datum
ReturnResult(FunctionCallInfo fcinfo, Execution *execution)
{
	StoreResult(execution, ((ReturnSetInfo *) fcinfo->resultinfo)->setResult);
	EndExecution(execution);
	return (Datum) 0;
}

/*
 * Takes "buckets" out of the options, and counts -1 if they lack it.  It is not
 * in their table, since as a setting it would silently cut every later result.
 */
static int32 *
TakeBuckets(Jsonb **options, int *count)
{
	JsonItem root;
	JsonItem list;
	int32	*buckets = NULL;

	*count = -1;
	if (!JB_ROOT_IS_OBJECT(*options) || JB_ROOT_COUNT(*options) == 0)
		return NULL;
	JsonRoot(*options, "options", &root);
	if (JsonMember(&root, "buckets", &list))
	{
		*count = JsonArrayLength(&list);
		buckets = palloc(sizeof(int32) * *count);
	}
	for (int i = 0; i < *count; i++)
	{
		JsonItem element;

		JsonElement(&list, i, &element);
		buckets[i] = (int32) JsonInteger(&element, 0, MAX_BUCKETS - 1);
	}
	*options = DatumGetJsonbP(
		DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(*options),
							CStringGetTextDatum("buckets")));
	return buckets;
}

/* run(query, options, params) */
Datum
scheduler_run(PG_FUNCTION_ARGS)
{
	Jsonb	*options;
	int32	*buckets;
	int		 nbuckets;
	PlanCall call;

	RequireArgument(fcinfo, 0, "query");
	RequireArgument(fcinfo, 1, "options");
	options = PG_GETARG_JSONB_P(1);
	buckets = TakeBuckets(&options, &nbuckets);
	call = BeginCall(fcinfo, "run", options);
	call.params = ParamsArgument(fcinfo, &call.nparams);
	return ReturnResult(
		fcinfo, ExecuteProgram(PrepareRun(text_to_cstring(PG_GETARG_TEXT_PP(0)),
										  buckets, nbuckets, call)));
}

/* run_plan(plan, options, params) */
Datum
scheduler_run_plan(PG_FUNCTION_ARGS)
{
	const char **params;
	PlanCall	 call;

	RequireArgument(fcinfo, 0, "plan");
	RequireArgument(fcinfo, 1, "options");
	call = BeginCall(fcinfo, "run_plan", PG_GETARG_JSONB_P(1));
	call.plan = ParsePlan(PG_GETARG_JSONB_P(0));
	call.params = params = ParamsArgument(fcinfo, &call.nparams);
	for (int i = 0; i < call.nparams; i++)
		params[i] = params[i] ? quote_literal_cstr(params[i]) : "NULL";
	return ReturnResult(fcinfo, BeginExecution(&call));
}
