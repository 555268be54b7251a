/*
 * recipe.h
 *	  What a statement's plan keeps of its fragments, in order to run them.
 */
#ifndef SCHEDULER_PLANNER_RECIPE_H
#define SCHEDULER_PLANNER_RECIPE_H

#include "model/plan.h"
#include "planner/fragments.h"

/* Its members are all nodes, so that PostgreSQL can copy it with a plan. */
typedef struct Recipe
{
	Const *plan;	 /* jsonb; see PlanForScan() */
	List  *queries;	 /* by fragment id; NULL for those of nodes */
	List  *tables;	 /* by scan id, as OIDs; InvalidOid for an exchange */
	List  *filters;	 /* by scan id, for PruneShards() */
	List  *rewrites; /* Strings, for EXPLAIN */
	Const *user;	 /* as in Algebra */
} Recipe;

extern List	 *PackRecipe(const Fragments *fragments);
extern Recipe UnpackRecipe(List *packed);

/* The plan, reading only the shards that "values", if any are given, allow. */
extern QueryPlan *InstantiatePlan(const Recipe *recipe, List *values);

#endif
