/*
 * explain.h
 *	  What EXPLAIN shows of a distributed query, or of one that is not.
 */
#ifndef SCHEDULER_PLANNER_EXPLAIN_H
#define SCHEDULER_PLANNER_EXPLAIN_H

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#include "planner/run.h"

/* For the scan of one input.  The first to be explained lists the fragments. */
extern void ExplainRun(RecipeRun *run, int input, List *values,
					   ExplainState *es);

/* The statement, under a node that does nothing but show the Strings. */
extern PlannedStmt *ShowReasons(const PlannedStmt *statement, List *reasons);

#endif
