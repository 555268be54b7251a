/*
 * topology.h
 *	  A snapshot of the cluster: its nodes, and where relations' shards are.
 *
 * Everything here is read-only, and may point into shared memory.
 */
#ifndef SCHEDULER_MODEL_TOPOLOGY_H
#define SCHEDULER_MODEL_TOPOLOGY_H

#include "common/compare.h"

/* A position in Topology.nodes.  Narrow, since there is one per split. */
typedef uint16 NodeIndex;

#define NO_NODE PG_UINT16_MAX

/* Capacities are held in thousandths, so that loads compare exactly. */
#define CAPACITY_SCALE 1000

/* Stands for NULL in a column that is never negative. */
#define UNKNOWN (-1)

typedef enum NodeRole
{
	ROLE_STORAGE,
	ROLE_COMPUTE,
	ROLE_COORDINATOR
} NodeRole;

typedef enum NodeState
{
	NODE_ACTIVE,
	NODE_DRAINING,
	NODE_BLACKLISTED,
	NODE_DOWN
} NodeState;

typedef enum Distribution
{
	DISTRIBUTION_HASH,
	DISTRIBUTION_RANDOM,
	DISTRIBUTION_REPLICATED
} Distribution;

/* The enums' names in SQL; each list ends with NULL. */
extern const char *const NodeRoleNames[];
extern const char *const NodeStateNames[];
extern const char *const DistributionNames[];

typedef struct ClusterNode
{
	int64		 id;
	const char	*name;
	const char	*host; /* or NULL, like location and server */
	const char	*location;
	const char	*server;
	int32		 port; /* or UNKNOWN, like exchange_port */
	int32		 exchange_port;
	int32		 cores;	   /* at least 1 */
	int32		 capacity; /* 1 to 1000 * CAPACITY_SCALE */
	NodeRole	 role;
	NodeState	 state;
	int64		 lag; /* microseconds, or UNKNOWN */
	int			 nlabels;
	const char **labels;

	/* A standby's primary is the top of its chain, and so is no standby. */
	bool	  is_standby;
	NodeIndex primary; /* meaningless unless is_standby */
} ClusterNode;

#define NO_PATH PG_UINT32_MAX

/*
 * Shards or splits, one array a column.  An array is NULL when no row has a
 * value, and a missing value is UNKNOWN or NO_PATH.
 */
typedef struct SplitColumns
{
	const int64	 *shard_ids;
	const int32	 *partitions; /* positions in ShardMap.partitions; NULL: 0 */
	const int32	 *buckets;
	const int64	 *bytes;
	const int64	 *row_counts;
	const int64	 *offsets; /* where a slice starts in its file; NULL: 0 */
	const uint32 *keys;	   /* see hash.h; present where any node can read */
	const uint32 *paths; /* where each terminated string starts in path_text */
	const char	 *path_text;
} SplitColumns;

/* A run of a relation's shards that share a partition name. */
typedef struct ShardPartition
{
	const char *name; /* NULL for shards without one */
	int32		first;
	int32		count;
	int32 bucket_count; /* 0 unless hash; UNKNOWN if its shards disagree */
} ShardPartition;

/* An entry of ShardMap.replicas: a position in node_ids, and this flag. */
#define REPLICA_UNHEALTHY 0x8000
#define ReplicaSlot(replica) ((replica) & (REPLICA_UNHEALTHY - 1))

/*
 * A relation, with its shards in the order of partition name (bytewise, NULL
 * last), bucket and shard id.  It knows nodes by id alone, so it stays valid
 * when a node's state changes.  A standby has each replica of its primary.
 */
typedef struct ShardMap
{
	int64		 id;
	const char	*name;
	const char	*colocation_group; /* or NULL */
	Distribution distribution;
	bool		 external;
	int32		 bucket_count; /* 0 unless hash */
	Oid			 source_table; /* or InvalidOid */

	int					  npartitions;
	const ShardPartition *partitions;

	int			 nshards;
	SplitColumns shards; /* has keys if the relation is external */

	int			 nnodes;
	const int64 *node_ids; /* the nodes that hold a replica, ascending */

	/* Shard i has replicas[replica_start[i] .. replica_start[i + 1]) */
	const uint32 *replica_start;
	const uint16 *replicas;	   /* each shard's by ascending node id */
	bool		  all_healthy; /* no replica has REPLICA_UNHEALTHY */
	bool		  all_placed;  /* every shard has a replica */
} ShardMap;

typedef struct Topology
{
	int				   nnodes;
	const ClusterNode *nodes; /* by ascending id */

	/* One for each relation asked for; NULL where the catalog lacks it. */
	int				 nmaps;
	const ShardMap **maps;
} Topology;

/* Both return NO_NODE if there is none.  By id is a binary search. */
extern NodeIndex FindNodeById(const Topology *topology, int64 id);
extern NodeIndex FindNodeByName(const Topology *topology, const char *name);

/* Is "location" the same as "area", or inside it, as east/r1 is in east? */
extern bool LocationIsWithin(const char *location, const char *area);

static inline const char *
SplitPath(const SplitColumns *columns, int i)
{
	if (columns->paths == NULL || columns->paths[i] == NO_PATH)
		return NULL;
	return columns->path_text + columns->paths[i];
}

static inline int64
SplitBytes(const SplitColumns *columns, int i)
{
	return columns->bytes ? columns->bytes[i] : UNKNOWN;
}

static inline int32
SplitBucket(const SplitColumns *columns, int i)
{
	return columns->buckets ? columns->buckets[i] : UNKNOWN;
}

static inline int64
SplitOffset(const SplitColumns *columns, int i)
{
	return columns->offsets ? columns->offsets[i] : 0;
}

#endif
