/*
 * pinned.h
 *	  Assigning units that must go to a node they list.
 */
#ifndef SCHEDULER_SOLVER_PINNED_H
#define SCHEDULER_SOLVER_PINNED_H

#include "solver/work.h"

/*
 * The solvers set choice[unit] and add the units' weights to "loads".  They
 * return the same bound as the functions that compute nothing else.  There
 * must be a unit, and each must list a node.
 */
extern Bound AssignEqualUnits(const SolverWork *work, NodeLoads *loads,
							  NodeIndex *choice);
extern Bound AssignUnequalUnits(const SolverWork *work, NodeLoads *loads,
								NodeIndex *choice);
extern Bound BoundEqualUnits(const SolverWork *work, const NodeLoads *loads);
extern Bound BoundUnequalUnits(const SolverWork *work, const NodeLoads *loads);

/* Takes the same steps, but stops if all nodes that gain are below a load. */
extern void AssignUnequalUnitsBelow(const SolverWork *work, NodeLoads *loads,
									NodeIndex *choice, Load enough);

static inline Bound
AssignPinnedUnits(const SolverWork *work, NodeLoads *loads, NodeIndex *choice)
{
	return work->weights ? AssignUnequalUnits(work, loads, choice)
						 : AssignEqualUnits(work, loads, choice);
}

static inline Bound
BoundPinnedUnits(const SolverWork *work, const NodeLoads *loads)
{
	return work->weights ? BoundUnequalUnits(work, loads)
						 : BoundEqualUnits(work, loads);
}

#endif
