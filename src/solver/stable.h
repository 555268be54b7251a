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

	/* By node, if each unit has lost just the hosts not flagged here; or NULL
	 */
	const bool *usable;
} Usual;

/*
 * As SolveUnits(), but the bound may be NO_LOAD.  "usual" is NULL if no node is
 * out.  Below MANY_UNITS, pinned units need keys and their hosts identities.
 */
extern Bound SolveStably(const Units *units, const Usual *usual,
						 const Spread *spread, NodeLoads *loads,
						 NodeIndex *choice);

/* The node that a unit goes to, unless balance requires another. */
extern NodeIndex HomeOfUnit(const Units *units, int unit, const Spread *spread,
							const NodeLoads *loads);

#endif
