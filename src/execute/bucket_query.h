/*
 * bucket_query.h
 *	  A query bound to the catalog, which gives the SQL for any one bucket.
 */
#ifndef SCHEDULER_EXECUTE_BUCKET_QUERY_H
#define SCHEDULER_EXECUTE_BUCKET_QUERY_H

#include "nodes/pg_list.h"

#include "model/topology.h"

/* A relation's shards by bucket, as chains of positions that end with -1. */
typedef struct BucketIndex
{
	int	 nbuckets; /* 1 for a replicated relation, all of it in one chain */
	int *first;	   /* by bucket */
	int *next;	   /* by shard */
} BucketIndex;

typedef struct BucketQuery
{
	const char	*text;
	List		*placeholders;
	Topology	*topology; /* its maps are all hash or replicated */
	BucketIndex *indexes;  /* parallel to the maps */
} BucketQuery;

extern BucketQuery *BindBucketQuery(const char *text);
extern char *BucketSql(const BucketQuery *query, int32 bucket, NodeIndex node);

extern int	FirstShardOfBucket(const BucketQuery *query, int relation,
							   int32 bucket);
extern bool NodeCanReadShard(const ClusterNode *node, const ShardMap *map,
							 int shard);

#endif
