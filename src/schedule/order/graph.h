/*
 * graph.h
 *	  Which fragments must start no later than which.
 */
#ifndef SCHEDULER_SCHEDULE_ORDER_GRAPH_H
#define SCHEDULER_SCHEDULE_ORDER_GRAPH_H

#include "model/plan.h"

/* Is the operator's second input the first to be read? */
static inline bool
BuildsFirst(const PlanOp *op)
{
	return op->kind == OP_JOIN && !op->index_join;
}

/*
 * Gives each fragment a phase of its own, except that fragments which must
 * each start before the other share one.  The numbers may have gaps.
 */
extern void FindPhases(const QueryPlan *plan, int32 *phases);

/* Lowers the turn of any fragment that an earlier turn would wait for. */
extern void AdvanceTurns(const QueryPlan *plan, int32 *turns);

#endif
