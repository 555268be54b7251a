/*
 * lift.h
 *	  From a parsed query to operators.
 */
#ifndef SCHEDULER_PLANNER_ALGEBRA_LIFT_H
#define SCHEDULER_PLANNER_ALGEBRA_LIFT_H

#include "planner/algebra/rel.h"

/* Why operators cannot express a query, as far as its text shows; or NULL. */
extern const char *WhyNotLiftable(Query *query);

/*
 * The operators of a liftable query, with its columns in *outputs.  They must
 * not be used if this sets algebra->refusal.  The query is left as it was.
 */
extern Rel *LiftQuery(Algebra *algebra, Query *query, List **outputs);

/* A leaf for a range entry.  *vars gets a Var, or NULL, for each attribute. */
extern Rel *LiftLeaf(Algebra *algebra, Query *query, RangeTblEntry *rte,
					 List **vars);

extern Algebra *NewAlgebra(ParamListInfo params);

#endif
