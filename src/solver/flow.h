/*
 * flow.h
 *	  Moving equal pieces between the nodes that may hold them.
 */
#ifndef SCHEDULER_SOLVER_FLOW_H
#define SCHEDULER_SOLVER_FLOW_H

#include "solver/loads.h"

/*
 * Groups of pieces.  Any piece of a group may lie on any node that the group
 * lists; each entry of a list is an arc.
 */
typedef struct Network
{
	uint32			 ngroups;
	const uint32	*start; /* as in DenseUnits; need not begin with 0 */
	const NodeIndex *nodes;
	int64			*flow; /* pieces on each arc, from arc start[0] on */
	int64			 piece_weight;
} Network;

static inline int64 *
ArcFlow(const Network *network, uint32 arc)
{
	return &network->flow[arc - network->start[0]];
}

extern bool	 RouteExcess(Network *network, int nnodes, int64 *excess);
extern Bound BalanceFlow(Network *network, const NodeLoads *loads);

#endif
