/*
 * bucket_query.c
 *	  Which relations a query names, and which tables they are in each bucket.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/scansup.h"

#include "catalog/catalog.h"
#include "common/limits.h"
#include "execute/bucket_query.h"
#include "execute/template.h"

/* Loads each relation that is named once, and numbers the placeholders. */
static Topology *
LoadRelations(List *placeholders)
{
	const char **names = palloc(sizeof(char *) * list_length(placeholders));
	int			 count = 0;
	ListCell	*cell;

	foreach(cell, placeholders)
	{
		Placeholder *placeholder = lfirst(cell);
		int			 i = 0;

		while (i < count && strcmp(names[i], placeholder->name) != 0)
			i++;
		if (i == count)
			names[count++] = placeholder->name;
		placeholder->relation = i;
	}
	return LoadTopology(names, count);
}

/* Like LoadRelations(), but an unquoted name may also be in the wrong case. */
static Topology *
ResolvePlaceholders(List *placeholders)
{
	Topology *topology = LoadRelations(placeholders);
	bool	  folded = false;
	ListCell *cell;

	foreach(cell, placeholders)
	{
		Placeholder *placeholder = lfirst(cell);

		if (topology->maps[placeholder->relation] == NULL &&
			!placeholder->quoted)
		{
			placeholder->name = downcase_identifier(
				placeholder->name, strlen(placeholder->name), false, false);
			folded = true;
		}
	}
	if (folded)
		topology = LoadRelations(placeholders);

	foreach(cell, placeholders)
	{
		Placeholder *placeholder = lfirst(cell);

		if (topology->maps[placeholder->relation] == NULL)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("unknown placeholder {%s}", placeholder->name),
				errdetail("Relation \"%s\" is not in the scheduler's catalog.",
						  placeholder->name));
	}
	return topology;
}

static bool
AreColocated(const ShardMap *a, const ShardMap *b)
{
	if (a->distribution != DISTRIBUTION_HASH ||
		b->distribution != DISTRIBUTION_HASH)
		return false;
	return a->id == b->id ||
		   (a->colocation_group != NULL && b->colocation_group != NULL &&
			strcmp(a->colocation_group, b->colocation_group) == 0);
}

static void
CheckColocation(const BucketQuery *query)
{
	const ShardMap *first = NULL;
	ListCell	   *cell;

	foreach(cell, query->placeholders)
	{
		const Placeholder *placeholder = lfirst(cell);
		const ShardMap	  *map = query->topology->maps[placeholder->relation];

		if (map->distribution == DISTRIBUTION_REPLICATED ||
			placeholder->use == PLACEHOLDER_QUALIFIER)
			continue;
		if (first == NULL)
			first = map;
		else if (!AreColocated(first, map))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("relations \"%s\" and \"%s\" are not colocated",
					   first->name, map->name),
				errdetail(
					"Apart from replicated relations, a query reads hash relations of one colocation group, or else one relation once."));
	}
}

/* A random relation is read a shard at a time: make each one a bucket. */
static const ShardMap *
BucketPerShard(const ShardMap *map)
{
	ShardMap	   *copy = palloc(sizeof(ShardMap));
	ShardPartition *partition = palloc0(sizeof(ShardPartition));
	int32		   *buckets;

	if (map->nshards > MAX_BUCKETS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("relation \"%s\" has more than %d shards and no buckets",
					   map->name, MAX_BUCKETS));
	buckets = palloc(sizeof(int32) * map->nshards);
	for (int i = 0; i < map->nshards; i++)
		buckets[i] = i;

	*copy = *map;
	copy->distribution = DISTRIBUTION_HASH;
	copy->bucket_count = partition->bucket_count = Max(map->nshards, 1);
	copy->shards.buckets = buckets;
	copy->shards.partitions = NULL;
	copy->partitions = partition;
	copy->npartitions = Min(map->nshards, 1);
	partition->count = map->nshards;
	return copy;
}

/* The shard's table, quoted. */
static char *
ShardTable(const ShardMap *map, int shard)
{
	const char *path = SplitPath(&map->shards, shard);
	long long	id = map->shards.shard_ids[shard];
	char	   *table;

	if (path == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("shard %lld of relation \"%s\" has no path", id, map->name),
			errhint(
				"Set its \"path\" in scheduler.shards to the name of its table on the nodes."));
	table = QuotePath(path);
	if (table == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME),
			errmsg(
				"path of shard %lld of relation \"%s\" is not the name of a table",
				id, map->name),
			errdetail("The path is \"%s\".", path));
	return table;
}

static int
ChainOfShard(const ShardMap *map, int shard)
{
	if (map->distribution == DISTRIBUTION_REPLICATED)
		return 0;
	if (SplitBucket(&map->shards, shard) == UNKNOWN)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("shard %lld of relation \"%s\" has no bucket",
					   (long long) map->shards.shard_ids[shard], map->name));
	return SplitBucket(&map->shards, shard);
}

/* Also checks every path, so that a bad one is met before any row. */
static void
IndexShards(BucketIndex *index, const ShardMap *map)
{
	index->nbuckets = 0;
	for (int shard = 0; shard < map->nshards; shard++)
	{
		CHECK_FOR_INTERRUPTS();
		pfree(ShardTable(map, shard));
		index->nbuckets = Max(index->nbuckets, ChainOfShard(map, shard) + 1);
	}

	index->first = palloc(sizeof(int) * index->nbuckets);
	index->next = palloc(sizeof(int) * map->nshards);
	memset(index->first, -1, sizeof(int) * index->nbuckets);
	for (int shard = map->nshards - 1; shard >= 0; shard--)
	{
		int *first = &index->first[ChainOfShard(map, shard)];

		index->next[shard] = *first;
		*first = shard;
	}
}

BucketQuery *
BindBucketQuery(const char *text)
{
	BucketQuery *query = palloc(sizeof(BucketQuery));
	Topology	*topology;

	query->text = text;
	query->placeholders = FindPlaceholders(text);
	if (query->placeholders == NIL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("query has no placeholder"),
			errhint(
				"Write a relation's name in braces, as in SELECT * FROM {orders}."));
	query->topology = topology = ResolvePlaceholders(query->placeholders);
	CheckColocation(query);

	query->indexes = palloc(sizeof(BucketIndex) * topology->nmaps);
	for (int i = 0; i < topology->nmaps; i++)
	{
		if (topology->maps[i]->distribution == DISTRIBUTION_RANDOM)
			topology->maps[i] = BucketPerShard(topology->maps[i]);
		IndexShards(&query->indexes[i], topology->maps[i]);
	}
	return query;
}

/* The first of the shards of a relation that a bucket reads, or -1. */
int
FirstShardOfBucket(const BucketQuery *query, int relation, int32 bucket)
{
	const BucketIndex *index = &query->indexes[relation];

	if (query->topology->maps[relation]->distribution ==
		DISTRIBUTION_REPLICATED)
		bucket = 0;
	return bucket >= 0 && bucket < index->nbuckets ? index->first[bucket] : -1;
}

bool
NodeCanReadShard(const ClusterNode *node, const ShardMap *map, int shard)
{
	for (uint32 i = map->replica_start[shard];
		 i < map->replica_start[shard + 1]; i++)
	{
		if (!(map->replicas[i] & REPLICA_UNHEALTHY) &&
			map->node_ids[map->replicas[i]] == node->id)
			return true;
	}
	return map->external;
}

/* No rows, but the relation's columns, which only a shard of it can supply. */
static char *
EmptyTable(const ShardMap *map, const ClusterNode *node)
{
	for (int shard = 0; shard < map->nshards; shard++)
	{
		if (NodeCanReadShard(node, map, shard))
			return psprintf("(SELECT * FROM %s WHERE false)",
							ShardTable(map, shard));
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("relation \"%s\" has no shard on node \"%s\"", map->name,
				   node->name));
}

/* A planner flattens a UNION ALL like this one, and pushes filters into it. */
static char *
BucketTable(const BucketQuery *query, int relation, int32 bucket,
			NodeIndex node)
{
	const ShardMap *map = query->topology->maps[relation];
	const int	   *next = query->indexes[relation].next;
	int				shard = FirstShardOfBucket(query, relation, bucket);
	StringInfoData	sql;

	if (shard < 0)
		return EmptyTable(map, &query->topology->nodes[node]);
	if (next[shard] < 0)
		return ShardTable(map, shard);

	initStringInfo(&sql);
	appendStringInfoChar(&sql, '(');
	for (; shard >= 0; shard = next[shard])
		appendStringInfo(&sql, "SELECT * FROM %s%s", ShardTable(map, shard),
						 next[shard] >= 0 ? " UNION ALL " : ")");
	return sql.data;
}

/* The query as a node is to run it for one bucket. */
char *
BucketSql(const BucketQuery *query, int32 bucket, NodeIndex node)
{
	char **tables = palloc(sizeof(char *) * query->topology->nmaps);

	for (int i = 0; i < query->topology->nmaps; i++)
		tables[i] = BucketTable(query, i, bucket, node);
	return FillPlaceholders(query->text, query->placeholders, tables);
}
