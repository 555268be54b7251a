/*
 * spread.h
 *	  Assigning units that any node can read.
 */
#ifndef SCHEDULER_SOLVER_SPREAD_H
#define SCHEDULER_SOLVER_SPREAD_H

#include "solver/loads.h"

#define AUTOMATIC_IMBALANCE (-1)

typedef struct Spread
{
	const NodeSet *nodes;
	const uint64  *identities; /* by node: a hash that outlasts its position */
	int32		   imbalance;  /* allowed above an even load, in millionths */
	bool		   lone;	   /* the units are one list, such as a scan's */

	/* If set, by unit: the node that it has when none is out, or NO_NODE. */
	const NodeIndex *usual;
} Spread;

extern int32 AllowedImbalance(const DenseUnits *units, const Spread *spread);
extern Bound BoundByLargestRemote(const DenseUnits *units, const NodeSet *nodes,
								  const NodeLoads *loads);
extern bool	 SpreadUnits(const DenseUnits *units, const uint32 *keys,
						 const Spread *spread, bool homes_first,
						 NodeLoads *loads, NodeIndex *choice);

#endif
