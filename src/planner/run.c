/*
 * run.c
 *	  Starting an execution, and running its coordinator fragments for it.
 *
 * Those are queries and not SQL text, so that they read local tables with the
 * rights that the statement has, such as a view's owner's.  They are planned
 * when their inputs are complete, and so with true row counts.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "planner/algebra/lower.h"
#include "planner/planning.h"
#include "planner/run.h"
#include "planner/session.h"

RecipeRun *
NewRun(List *recipe, EState *estate, bool lazy)
{
	RecipeRun *run = palloc(sizeof(RecipeRun));

	*run = (RecipeRun){UnpackRecipe(recipe), estate, GetUserId(), lazy};
	return run;
}

const PlanExchange *
FindInput(const QueryPlan *plan, int input)
{
	for (int i = 0; i < plan->nexchanges; i++)
	{
		if (plan->exchanges[i]->id == input)
			return plan->exchanges[i];
	}
	return NULL;
}

RowReader *
ReadInput(RecipeRun *run, int input)
{
	MemoryContext caller = MemoryContextSwitchTo(run->memory);
	RowReader *reader = OpenRows(run->execution, FindInput(run->plan, input));

	MemoryContextSwitchTo(caller);
	return reader;
}

static void
CheckAsCaller(const RecipeRun *run, PlannedStmt *statement)
{
#if PG_VERSION_NUM < 160000
	List *permissions = statement->rtable;
#else
	List *permissions = statement->permInfos;
#endif

	foreach_ptr(Permission, permission, permissions)
	{
		if (!OidIsValid(permission->checkAsUser))
			permission->checkAsUser = run->caller;
	}
}

static void
Supply(void *arg, const PlanFragment *fragment, Tuplestorestate *rows)
{
	RecipeRun *run = arg;
	EState	  *estate = run->estate;
	Query	  *query =
		copyObject(list_nth_node(Query, run->recipe.queries, fragment->id));
	DestReceiver *receiver = CreateDestReceiver(DestTuplestore);
	Planning	  planning = {0};
	Gathering	 *inputs;
	PlannedStmt	 *statement;
	QueryDesc	 *portal;

	foreach_node(RangeTblEntry, rte, ListInputs(query))
		rte->enrtuples =
			(double) CountRows(ReadInput(run, InputId(rte->ctename)));
	inputs = ReadInputsFrom(&planning, query, NIL, NIL);
	statement = PlanWith(&planning, query, estate->es_sourceText, 0,
						 estate->es_param_list_info);
	CheckAsCaller(run, statement);

	SetTuplestoreDestReceiverParams(receiver, rows, CurrentMemoryContext, false,
									NULL, NULL);
	portal = CreateQueryDesc(
		statement, estate->es_sourceText, estate->es_snapshot, InvalidSnapshot,
		receiver, estate->es_param_list_info, estate->es_queryEnv, 0);
	standard_ExecutorStart(portal, 0);
	if (inputs->slot >= 0)
		portal->estate->es_param_exec_vals[inputs->slot].value =
			PointerGetDatum(run);
#if PG_VERSION_NUM < 180000
	standard_ExecutorRun(portal, ForwardScanDirection, 0, true);
#else
	standard_ExecutorRun(portal, ForwardScanDirection, 0);
#endif
	standard_ExecutorFinish(portal);
	standard_ExecutorEnd(portal);
	FreeQueryDesc(portal);
}

void
StartRun(RecipeRun *run, List *values, TupleDesc columns)
{
	Oid			  owner = DatumGetObjectId(run->recipe.user->constvalue);
	MemoryContext caller;
	PlanCall	 *call;
	const char	**literals;

	StopRun(run);
	run->memory = AllocSetContextCreate(
		run->estate->es_query_cxt, "scheduler run", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(run->memory);
	run->values = copyObject(values);
	run->plan = InstantiatePlan(&run->recipe, run->values);

	call = palloc0(sizeof(PlanCall));
	call->params = literals = palloc(sizeof(char *) * list_length(values));
	foreach_node(Const, value, values)
		literals[call->nparams++] = ParameterLiteral(
			value->consttype, value->constvalue, value->constisnull);
	call->plan = run->plan;
	call->options = QueryOptions();
	call->columns = run->plan->fragments[0].sql ? columns : NULL;
	call->user = OidIsValid(owner) ? owner : run->caller;
	call->authorized = true;
	call->lazy = run->lazy && run->plan->nfragments == 1;
	call->supply = Supply;
	call->supply_arg = run;
	run->execution = BeginExecution(call);
	MemoryContextSwitchTo(caller);
}

void
StopRun(RecipeRun *run)
{
	if (run->execution == NULL)
		return;
	EndExecution(run->execution);
	run->execution = NULL;
	MemoryContextDelete(run->memory);
}
