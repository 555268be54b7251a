/*
 * pinned.h
 *	  Assigning units that must go to a node they list.
 */
#ifndef SCHEDULER_SOLVER_PINNED_H
#define SCHEDULER_SOLVER_PINNED_H

#include "solver/loads.h"

/*
 * The solvers set choice[unit] and add the units' weights to "loads".  They
 * return the same bound as the functions that compute nothing else.  There
 * must be a unit, and each must list a node.
 */
extern Bound AssignEqualUnits(const DenseUnits *units, NodeLoads *loads,
							  NodeIndex *choice);
extern Bound AssignUnequalUnits(const DenseUnits *units, NodeLoads *loads,
								NodeIndex *choice);
extern Bound BoundEqualUnits(const DenseUnits *units, const NodeLoads *loads);
extern Bound BoundUnequalUnits(const DenseUnits *units, const NodeLoads *loads);

/* Takes the same steps, but stops if all nodes that gain are below a load. */
extern void AssignUnequalUnitsBelow(const DenseUnits *units, NodeLoads *loads,
									NodeIndex *choice, Load enough);

static inline Bound
AssignPinnedUnits(const DenseUnits *units, NodeLoads *loads, NodeIndex *choice)
{
	return units->weights ? AssignUnequalUnits(units, loads, choice)
						  : AssignEqualUnits(units, loads, choice);
}

static inline Bound
BoundPinnedUnits(const DenseUnits *units, const NodeLoads *loads)
{
	return units->weights ? BoundUnequalUnits(units, loads)
						  : BoundEqualUnits(units, loads);
}

#endif
