/*
 * pack.h
 *	  Packing units that are costly to spread onto few nodes.
 */
#ifndef SCHEDULER_SOLVER_PACK_H
#define SCHEDULER_SOLVER_PACK_H

#include "solver/spread.h"

/* A weight that a node must bear once if it takes any of a run of units. */
typedef struct Charge
{
	int64 weight;
	int	  first; /* the run of units */
	int	  end;
	bool *open; /* by node, for the caller's use */
} Charge;

/*
 * Tries for a highest load below "high".  If that looks possible, it sets
 * choice[unit], adds the weights and the charges to "loads", and returns true.
 * The charges' runs must ascend.
 */
extern bool PackCharged(const Units *units, const Charge *charges, int ncharges,
						const Spread *spread, Load high, NodeLoads *loads,
						NodeIndex *choice);

#endif
