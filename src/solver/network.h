/*
 * network.h
 *	  Turning units into a flow network.
 */
#ifndef SCHEDULER_SOLVER_NETWORK_H
#define SCHEDULER_SOLVER_NETWORK_H

#include "solver/flow.h"

extern bool GroupUnits(const DenseUnits *units, Network *network,
					   uint16 *group_of);
extern void NetworkOfUnits(const DenseUnits *units, uint32 first,
						   const NodeIndex *choice, Network *network);

#endif
