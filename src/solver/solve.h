/*
 * solve.h
 *	  Assigning any mix of pinned and remote units.
 *
 * The solvers are pure functions of dense arrays.  What they allocate and do
 * not free is left to the caller's memory context.
 */
#ifndef SCHEDULER_SOLVER_SOLVE_H
#define SCHEDULER_SOLVER_SOLVE_H

#include "solver/search.h"
#include "solver/spread.h"

/*
 * Sets choice[unit] and adds the units' weights to "loads".  There must be a
 * unit.  "spread" is read only if some are remote.  Returns BoundUnits().
 */
extern Bound SolveUnits(const Units *units, const Spread *spread,
						NodeLoads *loads, NodeIndex *choice);

/*
 * Brings the highest load of unequal units down towards a goal, moving few from
 * assignment->usual.  Remote units may go to any of "nodes".
 */
extern void MendUnits(const Units *units, const NodeSet *nodes,
					  Assignment *assignment, Load goal);

/* The AllowedImbalance() of the remote units, or 0 if there are none. */
extern int32 RemoteImbalance(const Units *units, const Spread *spread);

/* Remote units may go to any of "nodes".  Exact if all weights are equal. */
extern Bound BoundUnits(const Units *units, const NodeSet *nodes,
						const NodeLoads *loads);

#endif
