/*
 * rebalance.h
 *	  Plans moves of replicas that even out storage or empty draining nodes.
 */
#ifndef SCHEDULER_OPERATE_REBALANCE_H
#define SCHEDULER_OPERATE_REBALANCE_H

#include "operate/inventory.h"
#include "schedule/locations.h"

typedef enum StoreUse
{
	STORE_OPEN,		/* may give and take replicas */
	STORE_DRAINING, /* gives all it has */
	STORE_FIXED,	/* is left alone */
	STORE_LOST,		/* is left alone, and its replicas protect nothing */
	STORE_STANDBY	/* does not count: its replicas follow its primary's */
} StoreUse;

/* A node, as a place to store replicas */
typedef struct Store
{
	StoreUse use;
	double	 capacity;
} Store;

typedef struct RebalanceProblem
{
	int					nnodes;
	const Store		   *stores; /* by node */
	const LocationTree *locations;
	int					nunits;
	int					nshards;
	const StoredShard  *shards;
	double				threshold; /* a share of the mean load */
} RebalanceProblem;

typedef struct ReplicaMove
{
	int shard;
	int from;
	int to; /* -1: the replica is stranded on a draining node */
} ReplicaMove;

/*
 * Returns the moves, by shard, and their number in *nmoves.  Reads no catalog;
 * equal problems give equal moves.
 */
extern ReplicaMove *PlanRebalance(const RebalanceProblem *problem, int *nmoves);

#endif
