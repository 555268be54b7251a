/*
 * run.h
 *	  Running a recipe for the scans of one statement.
 */
#ifndef SCHEDULER_PLANNER_RUN_H
#define SCHEDULER_PLANNER_RUN_H

#include "nodes/execnodes.h"

#include "execute/execution.h"
#include "planner/recipe.h"

typedef struct RecipeRun
{
	Recipe	recipe;
	EState *estate;
	Oid		caller; /* when the statement began; a cursor may outlast a role */
	bool	lazy;
	bool	explained;

	/* Set while it runs. */
	MemoryContext memory;
	List		 *values; /* the parameters, as constants */
	QueryPlan	 *plan;
	Execution	 *execution;
} RecipeRun;

extern RecipeRun *NewRun(List *recipe, EState *estate, bool lazy);

/*
 * Stops it first if it is running, which ends its readers too.  "columns" are
 * those of the input that is about to be read.
 */
extern void StartRun(RecipeRun *run, List *values, TupleDesc columns);
extern void StopRun(RecipeRun *run);

extern RowReader *ReadInput(RecipeRun *run, int input);

/* NULL if the root was left out, so that the input is the plan's result. */
extern const PlanExchange *FindInput(const QueryPlan *plan, int input);

#endif
