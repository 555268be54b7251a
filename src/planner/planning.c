/*
 * planning.c
 *	  Giving the coordinator's part of a query to PostgreSQL's planner.
 *
 * Gathered rows pose as a named tuplestore, which has columns and a row count
 * but no catalog entry.  A hook then replaces its path by our scan.
 */
#include "postgres.h"

#include "jit/jit.h"
#include "optimizer/cost.h"

#include "planner/algebra/lower.h"
#include "planner/planning.h"

Planning		 *CurrentPlanning;
planner_hook_type NextPlanner;

PlannedStmt *
PlanWith(Planning *planning, Query *query, const char *text, int cursor_options,
		 ParamListInfo params)
{
	Planning	*outer = CurrentPlanning;
	bool		 loops = enable_nestloop;
	bool		 avoids_loops = planning != NULL && planning->avoids_loops;
	PlannedStmt *statement;

	PG_TRY();
	{
		CurrentPlanning = planning;
		enable_nestloop = loops && !avoids_loops;
		statement = NextPlanner(query, text, cursor_options, params);
	}
	PG_FINALLY();
	{
		CurrentPlanning = outer;
		enable_nestloop = loops;
	}
	PG_END_TRY();

	/* A loop that could not be avoided is priced so high as to call for JIT. */
	if (avoids_loops)
		statement->jitFlags = PGJIT_NONE;
	return statement;
}

Gathering *
ReadInputsFrom(Planning *planning, Query *query, List *recipe, List *params)
{
	Gathering *gathering = palloc(sizeof(Gathering));
	List	  *inputs = ListInputs(query);

	foreach_node(RangeTblEntry, rte, inputs)
	{
		rte->rtekind = RTE_NAMEDTUPLESTORE;
		rte->enrname =
			psprintf("%s%d", rte->ctename, list_length(planning->gatherings));
	}

	/* With no statistics, a join of gathered rows may pass for a tiny one. */
	planning->avoids_loops |= list_length(inputs) > 1;
	*gathering = (Gathering){recipe, params, -1};
	planning->gatherings = lappend(planning->gatherings, gathering);
	return gathering;
}

Gathering *
GatheringOf(const RangeTblEntry *rte, int *input)
{
	if (rte->rtekind != RTE_NAMEDTUPLESTORE || rte->ctename == NULL)
		return NULL;
	*input = InputId(rte->ctename);
	return list_nth(
		CurrentPlanning->gatherings,
		(int) strtol(rte->enrname + strlen(rte->ctename), NULL, 10));
}
