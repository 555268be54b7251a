/*
 * route.c
 *	  Where to send a read of one bucket.
 *
 * The read is planned as a fragment with one instance.  Unlike a bucketed one,
 * that needs no array as long as the relation has buckets.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/builtins.h"

#include "api/call.h"
#include "api/rows.h"
#include "catalog/catalog.h"
#include "schedule/bind/eligibility.h"
#include "schedule/pipeline.h"

PG_FUNCTION_INFO_V1(scheduler_route);

/* A bucket's number means something only if all partitions hash alike. */
static void
CheckBucket(const ShardMap *map, int32 bucket)
{
	int32 count = map->npartitions > 0 ? map->partitions[0].bucket_count
									   : map->bucket_count;

	if (map->distribution != DISTRIBUTION_HASH)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("relation \"%s\" has no buckets", map->name),
				errdetail("Its distribution is %s.",
						  DistributionNames[map->distribution]),
				errhint("Use assign() to place its shards."));
	for (int p = 0; p < map->npartitions; p++)
		if (count == UNKNOWN || map->partitions[p].bucket_count != count)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("relation \"%s\" has mixed bucket counts", map->name),
				errhint("Schedule a scan of one of its partitions."));
	if (bucket < 0 || bucket >= count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("relation \"%s\" has no bucket %d", map->name, bucket),
				errdetail("Its buckets are numbered from 0 to %d.", count - 1));
}

/* Flag the slots of the nodes with a replica of a partition's bucket. */
static void
FlagHolders(const ShardMap *map, const ShardPartition *partition, int32 bucket,
			bool *holds)
{
	const int32 *buckets = map->shards.buckets;
	const int32 *found = bsearch(&bucket, &buckets[partition->first],
								 partition->count, sizeof(int32), CompareInt32);
	int			 first;
	int			 end;

	if (found == NULL)
		return;
	first = end = found - buckets;
	while (first > partition->first && buckets[first - 1] == bucket)
		first--;
	while (end < partition->first + partition->count && buckets[end] == bucket)
		end++;
	for (uint32 r = map->replica_start[first]; r < map->replica_start[end]; r++)
		holds[ReplicaSlot(map->replicas[r])] = true;
}

/* The nodes with a replica of the bucket, in order.  Returns their number. */
static int
FindHolders(const Topology *topology, int32 bucket, NodeIndex **holders)
{
	const ShardMap *map = topology->maps[0];
	bool		   *holds = palloc0(map->nnodes);
	bool		   *end = holds + map->nnodes;
	int				count = 0;

	for (int p = 0; map->shards.buckets && p < map->npartitions; p++)
		FlagHolders(map, &map->partitions[p], bucket, holds);

	*holders =
		palloc(sizeof(NodeIndex) * pg_popcount((char *) holds, map->nnodes));
	for (bool *slot = holds; (slot = memchr(slot, true, end - slot)); slot++)
	{
		NodeIndex node = FindNodeById(topology, map->node_ids[slot - holds]);

		if (node != NO_NODE)
			(*holders)[count++] = node;
	}
	return count;
}

/*
 * Leave only the nodes with a replica of the bucket, if any have one, so that
 * the pipeline's loops over nodes are short in a cluster of any size.
 */
static void
KeepHolders(Topology *topology, Options *options, int32 bucket)
{
	NodeIndex	*holders;
	int			 count = FindHolders(topology, bucket, &holders);
	ClusterNode *nodes = palloc(sizeof(ClusterNode) * count);
	ListCell	*cell;

	if (count == 0)
		return;
	for (int i = 0; i < count; i++)
		nodes[i] = topology->nodes[holders[i]];

	CheckNodeNames(topology, options);
	topology->nodes = nodes;
	topology->nnodes = count;
	options->exclude = list_copy(options->exclude);
	foreach(cell, options->exclude)
	{
		if (FindNodeByName(topology, lfirst(cell)) == NO_NODE)
			options->exclude = foreach_delete_current(options->exclude, cell);
	}
}

/* A row for each shard with a path, and one for all shards without. */
static void
PutPaths(RowWriter *rows, const SplitSet *splits, const ClusterNode *node)
{
	bool put_null = false;

	for (int i = 0; i < splits->units.count; i++)
	{
		const char *path = SplitPath(&splits->columns, i);

		if (path == NULL && put_null)
			continue;
		put_null |= path == NULL;
		PutInt64(rows, node->id);
		PutText(rows, node->name);
		PutText(rows, node->host);
		PutKnownInt32(rows, node->port);
		PutText(rows, path);
		EndRow(rows);
	}
}

Datum
scheduler_route(PG_FUNCTION_ARGS)
{
	PlanScan  *scan = MakeScan(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	int32	   bucket = PG_GETARG_INT32(1);
	Options	  *options = OptionsForCall(CALL_ASSIGN, PG_GETARG_JSONB_P(2));
	QueryPlan *plan = MakeScanPlan(&scan, 1, PARTITIONING_SINGLE);
	Topology  *topology = LoadTopology(plan->relations, plan->nrelations);
	Problem	  *problem;
	RowWriter  rows;

	FinishOptions(options, NULL);

	/* A relation that the catalog lacks has no shard to send a read to. */
	if (topology->maps[0] == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("relation \"%s\" does not exist in the scheduler's catalog",
				   scan->relation),
			errhint("Record it with add_relation()."));
	CheckBucket(topology->maps[0], bucket);
	if (!topology->maps[0]->external)
		KeepHolders(topology, options, bucket);
	scan->nbuckets = 1;
	scan->buckets = &bucket;
	problem = BindPlan(plan, topology, options);

	BeginRows(&rows, fcinfo);
	if (problem->scans[0].splits.units.count > 0)
		PutPaths(&rows, &problem->scans[0].splits,
				 &topology->nodes[RouteBucket(problem, bucket)]);
	return (Datum) 0;
}
