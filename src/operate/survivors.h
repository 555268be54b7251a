/*
 * survivors.h
 *	  How reads of every stored shard would spread if some nodes failed.
 */
#ifndef SCHEDULER_OPERATE_SURVIVORS_H
#define SCHEDULER_OPERATE_SURVIVORS_H

#include "operate/inventory.h"

typedef struct Survivors Survivors;

/* Lists the nodes that can read the shard now, and returns their number. */
extern int ListReaders(const Topology *topology, const StoredShard *shard,
					   NodeIndex *readers);

extern Survivors *BeginSurvivors(const Topology	 *topology,
								 const Inventory *inventory);

/* Returns the busiest node left, or NO_NODE, and what it reads in *weight. */
extern NodeIndex BusiestSurvivor(Survivors *survivors, const int *failed,
								 int nfailed, int64 *weight);

#endif
