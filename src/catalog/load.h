/*
 * load.h
 *	  Reading the topology tables into plain arrays.
 *
 * Constraints can be switched off, as they are for logical replication, so
 * these functions check whatever scheduling uses as an index.
 */
#ifndef SCHEDULER_CATALOG_LOAD_H
#define SCHEDULER_CATALOG_LOAD_H

#include "utils/rel.h"
#include "utils/snapshot.h"

#include "model/topology.h"

/* Every node, by ascending id. */
extern ClusterNode *LoadNodes(Relation table, Snapshot snapshot, int *nnodes);

/* A map with no shards yet, or NULL if there is no such relation. */
extern ShardMap *LoadRelation(Relation table, Snapshot snapshot,
							  const char *name);

/*
 * These refuse a relation that is far quicker to measure than to load, if it is
 * past a limit.  Any other is refused as it is loaded.
 */
extern void CheckShardsFit(const ShardMap *map, Relation table,
						   Snapshot snapshot);
extern void CheckReplicasFit(ShardMap *map, Relation table, Snapshot snapshot,
							 const Topology *topology);

/* Where each shard of a map is, listed by ascending shard id. */
typedef struct ShardsById
{
	const int64 *ids;
	const int32 *positions; /* NULL if the map is in this order too */
} ShardsById;

/*
 * These fill in the rest of a map.  The second frees the first's result, and
 * gives the topology's standbys the replicas of their primaries.
 */
extern ShardsById LoadShards(ShardMap *map, Relation table, Snapshot snapshot);
extern void		  LoadReplicas(ShardMap *map, ShardsById shards, Relation table,
							   Snapshot snapshot, const Topology *topology);

#endif
