/*
 * remote.c
 *	  SQL entry points that reach PostgreSQL nodes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/call.h"
#include "api/rows.h"
#include "remote/question.h"

PG_FUNCTION_INFO_V1(scheduler_ask_nodes);
PG_FUNCTION_INFO_V1(scheduler_probe_nodes);

/* The elements of a text[] argument.  A null array has none. */
static const char **
StringsArgument(FunctionCallInfo fcinfo, int argument, const char *name,
				int *count)
{
	ArrayType	*array;
	const char **strings;
	Datum		*values;
	bool		*nulls;

	*count = 0;
	if (PG_ARGISNULL(argument))
		return NULL;
	array = PG_GETARG_ARRAYTYPE_P(argument);
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("\"%s\" must be a one-dimensional array", name));

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls,
					  count);
	strings = palloc(sizeof(char *) * *count);
	for (int i = 0; i < *count; i++)
		strings[i] = nulls[i] ? NULL : TextDatumGetCString(values[i]);
	return strings;
}

static char *
QueryArgument(FunctionCallInfo fcinfo, int argument)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("\"query\" must not be null"));
	return text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

static void
PutQuestion(RowWriter *rows, const Question *question)
{
	const Request *request = &question->request;
	const Failure *failure = request->failure;
	Interval	   latency = {.time = request->ended_at - request->begun_at};

	if (failure != NULL && failure->kind == FAILURE_QUERY)
		RaiseFailure(failure, request->login->node_name, request->sql);
	PutText(rows, request->login->node_name);
	PutText(rows, failure ? NULL : question->answer);
	PutValue(rows, INTERVALOID, IntervalPGetDatum(&latency), failure != NULL);
	PutText(rows, failure ? failure->message : NULL);
	PutBool(rows, failure != NULL && failure->kind != FAILURE_DOWN);
	EndRow(rows);
}

static void
AskAndPutRows(FunctionCallInfo fcinfo, bool urgent)
{
	int			 count;
	int			 nservers;
	int			 nparams;
	const char **nodes = StringsArgument(fcinfo, 0, "nodes", &count);
	const char **servers = StringsArgument(fcinfo, 1, "servers", &nservers);
	const char **params = StringsArgument(fcinfo, 3, "params", &nparams);
	const char	*query = QueryArgument(fcinfo, 2);
	Question	*questions = palloc(sizeof(Question) * count);
	RowWriter	 rows;

	if (PG_ARGISNULL(4))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("\"options\" must not be null"));
	if (nservers != count || (params != NULL && nparams != count))
		ereport(
			ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
			errmsg("each node needs one server, and one parameter if any has"));
	for (int i = 0; i < count; i++)
	{
		InitQuestion(&questions[i],
					 LookUpLogin(nodes[i] ? nodes[i] : "", servers[i]), query,
					 params ? &params[i] : NULL);
		questions[i].request.urgent = urgent;
	}

	BeginRows(&rows, fcinfo);
	AskNodes(questions, count,
			 OptionsForCall(CALL_CHECK_NODES, PG_GETARG_JSONB_P(4)));
	for (int i = 0; i < count; i++)
		PutQuestion(&rows, &questions[i]);
}

/* _ask_nodes(nodes, servers, query, params, options) */
Datum
scheduler_ask_nodes(PG_FUNCTION_ARGS)
{
	AskAndPutRows(fcinfo, false);
	return (Datum) 0;
}

/* _probe_nodes, with the same arguments */
Datum
scheduler_probe_nodes(PG_FUNCTION_ARGS)
{
	AskAndPutRows(fcinfo, true);
	return (Datum) 0;
}
