/*
 * pinned.h
 *	  Assigning units that must go to a node they list.
 */
#ifndef SCHEDULER_SOLVER_PINNED_H
#define SCHEDULER_SOLVER_PINNED_H

#include "solver/search.h"

/*
 * The Assign functions set choice[unit], add the units' weights to "loads", and
 * return a bound.  The Bound functions compute only that bound.  There must be
 * a unit, and each must list a node.
 */
extern Bound AssignEqualUnits(const DenseUnits *units, NodeLoads *loads,
							  NodeIndex *choice);
extern Bound AssignUnequalUnits(const DenseUnits *units, NodeLoads *loads,
								NodeIndex *choice);
extern Bound BoundEqualUnits(const DenseUnits *units, const NodeLoads *loads);
extern Bound BoundUnequalUnits(const DenseUnits *units, const NodeLoads *loads);

/*
 * Makes the given choices for equal units optimal, changing few, and adds their
 * weights to "loads".  "usual" is as for ShiftUnits().
 */
extern void MendEqualUnits(const DenseUnits *units, const NodeIndex *usual,
						   NodeLoads *loads, NodeIndex *choice);

/* Brings the highest load down towards a goal, moving few from "usual". */
extern void MendUnequalUnits(Assignment *assignment, Load goal);

/*
 * Assigns equal units to the usable nodes, differing little from what
 * AssignEqualUnits() does with all.  Returns false, having assigned none,
 * unless many units list the same nodes.
 */
extern bool AssignGroupsWithout(const DenseUnits *units, const bool *usable,
								NodeLoads *loads, NodeIndex *choice,
								Bound *bound);

/*
 * As AssignUnequalUnits(), but stops as soon as every node that takes a unit is
 * below "enough".
 */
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
