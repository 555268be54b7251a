/*
 * inventory.h
 *	  Every shard that the nodes store, of all relations, in one list.
 */
#ifndef SCHEDULER_OPERATE_INVENTORY_H
#define SCHEDULER_OPERATE_INVENTORY_H

#include "model/topology.h"

typedef struct StoredShard
{
	const ShardMap	*map;
	const NodeIndex *replicas; /* ascending, healthy or not */
	int64			 weight;   /* its bytes, or the mean; at least 1 */
	int				 position; /* in the map */
	int				 nreplicas;

	/* Shards that have to stay together, being of one bucket, share this. */
	int unit;
} StoredShard;

typedef struct Inventory
{
	int			 nshards;
	StoredShard *shards; /* in the order of the topology's maps */
	int			 nunits;
} Inventory;

/* The weights of all replicas add up to at most MAX_TOTAL_WEIGHT. */
extern Inventory *TakeInventory(const Topology *topology);

static inline bool
ReplicaIsHealthy(const StoredShard *shard, int replica)
{
	const ShardMap *map = shard->map;

	return (map->replicas[map->replica_start[shard->position] + replica] &
			REPLICA_UNHEALTHY) == 0;
}

/* Raises an error if so many stored shards are past the limit. */
extern void CheckInventorySize(int64 nshards);

#endif
