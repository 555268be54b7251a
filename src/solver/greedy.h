/*
 * greedy.h
 *	  A first assignment, in one pass.
 */
#ifndef SCHEDULER_SOLVER_GREEDY_H
#define SCHEDULER_SOLVER_GREEDY_H

#include "solver/work.h"

extern uint32 *OrderBySize(const SolverWork *work);
extern void	   AssignGreedily(const SolverWork *work, const uint32 *order,
							  NodeLoads *loads, NodeIndex *choice, int64 *offered);

#endif
