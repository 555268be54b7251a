/*
 * statement.h
 *	  Applying the rules to as much of a statement as they can take.
 */
#ifndef SCHEDULER_PLANNER_STATEMENT_H
#define SCHEDULER_PLANNER_STATEMENT_H

#include "utils/jsonb.h"

#include "planner/planning.h"

typedef struct Survey
{
	bool partitioned; /* it names a table that is, or may become, sharded */
	bool sharded;
	bool inlinable; /* it has a function in FROM that may hide such a table */
} Survey;

extern Survey SurveyQuery(Query *query);

/* What is left for the coordinator.  It may scribble on the query. */
extern Query *DistributeStatement(Planning *planning, Query *query,
								  ParamListInfo params);

/* A rewritten SELECT as a plan for run_plan(), or an error saying why not. */
extern Jsonb *PlanAsDocument(Query *query);

#endif
