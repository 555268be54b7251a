/*
 * level.h
 *	  The most even way to pour weight over nodes.
 */
#ifndef SCHEDULER_SOLVER_LEVEL_H
#define SCHEDULER_SOLVER_LEVEL_H

#include "solver/loads.h"

/* Some equal pieces, and the nodes that share them. */
typedef struct Pour
{
	const NodeIndex *nodes;
	int				 nnodes;
	const int64		*room;	 /* by node: pieces it can take; NULL: any number */
	int64			 pieces; /* at most the nodes' room */
	int64			 piece_weight;
} Pour;

extern Load	 WaterLevel(const Pour *pour, const NodeLoads *loads);
extern Bound BoundOfPour(const Pour *pour, const NodeLoads *loads,
						 const int64 *quota, Load highest);
extern Load	 PourEvenly(const Pour *pour, const NodeLoads *loads, int64 *quota);
extern Bound PourOffered(const int64 *offered, int64 total, int64 piece_weight,
						 const NodeLoads *loads, int64 *quota);

#endif
