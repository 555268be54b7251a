/*
 * stable.h
 *	  Assignments that change little when nodes leave or return.
 */
#ifndef SCHEDULER_SOLVER_STABLE_H
#define SCHEDULER_SOLVER_STABLE_H

#include "solver/spread.h"

/* The same units, as they would be if no node were out. */
typedef struct Usual
{
	Units		   units;
	const NodeSet *nodes; /* where the remote ones could go */

	/*
	 * Flags the nodes that are not out.  NULL unless dropping the other nodes
	 * from these units' hosts gives exactly the hosts that they have now.
	 */
	const bool *usable;
} Usual;

/*
 * As SolveUnits(), but the bound is NO_LOAD if none had to be computed.
 * "usual" is NULL if no node is out.  With fewer than MANY_UNITS units, the
 * pinned ones need keys too.
 */
extern Bound SolveStably(const Units *units, const Usual *usual,
						 const Spread *spread, NodeLoads *loads,
						 NodeIndex *choice);

/* The node that a unit goes to, unless balance requires another. */
extern NodeIndex HomeOfUnit(const Units *units, int unit, const Spread *spread,
							const NodeLoads *loads);

#endif
