/*
 * source.h
 *	  The shards that a scan reads, as tables on the nodes.
 */
#ifndef SCHEDULER_EXECUTE_SOURCE_H
#define SCHEDULER_EXECUTE_SOURCE_H

#include "schedule/bind/problem.h"
#include "service/private.h"

typedef struct ShardTable
{
	int64		shard_id;
	int			split; /* its position in the scan */
	const char *name;  /* quoted */
} ShardTable;

typedef struct Source
{
	const ScanInput *scan;
	const ShardMap	*originals; /* its map without hand-made copies */
	int				 ntables;
	ShardTable		*tables;	  /* by ascending shard id */
	const char		*select_list; /* NULL for all of each shard's columns */
} Source;

/* Also checks every path, so that a bad one is met before any row. */
extern void InitSource(Source *source, const ScanInput *scan);

extern const ShardTable *FindShardTable(const Source *source, int64 shard_id);

/* A table's name or a subquery, for the lease's shards of the scan. */
extern char *SourceSql(const Source *source, const PrivateLease *lease,
					   const ClusterNode *node);

extern bool NodeCanReadShard(const ClusterNode *node, const ShardMap *map,
							 int shard);

/* The position in its map of one of the scan's splits. */
static inline int
ShardOfSplit(const ScanInput *scan, int split)
{
	return scan->shards ? scan->shards[split] : split;
}

#endif
