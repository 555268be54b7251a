/*
 * spread.h
 *	  Dealing the replicas of a new relation to nodes.
 */
#ifndef SCHEDULER_CATALOG_SPREAD_H
#define SCHEDULER_CATALOG_SPREAD_H

typedef struct Spread Spread;

/*
 * zones[i] and racks[i] number node i's zone and rack, from 1 to nnodes.
 * Earlier nodes win ties.
 */
extern Spread *BeginSpread(int nnodes, const int32 *zones, const int32 *racks);

/* Chooses the next shard's nodes; there must be at least nreplicas. */
extern void SpreadShard(Spread *spread, int nreplicas, int *nodes);

#endif
