/*
 * greedy.h
 *	  A first assignment, in one pass.
 */
#ifndef SCHEDULER_SOLVER_GREEDY_H
#define SCHEDULER_SOLVER_GREEDY_H

#include "solver/loads.h"

extern uint32 *OrderBySize(const DenseUnits *units);
extern void	   AssignGreedily(const DenseUnits *units, const uint32 *order,
							  NodeLoads *loads, NodeIndex *choice, int64 *offered);

#endif
