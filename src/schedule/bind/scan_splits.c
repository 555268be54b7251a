/*
 * scan_splits.c
 *	  The splits that a scan of a relation reads, and the nodes that have them.
 *
 * A relation may have millions of shards, so a scan shares the map's arrays
 * wherever it would only copy them.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "miscadmin.h"

#include "common/hash.h"
#include "common/limits.h"
#include "schedule/bind/binder.h"

/* Enough for a policy that samples nodes at random to reach them all. */
#define ASSUMED_SPLITS_PER_NODE 2

void
CountSplits(Binder *binder, int64 count)
{
	binder->nsplits += count;
	CheckSplitCount(binder->nsplits);
}

static int
CompareNameWithPartition(const void *name, const void *partition)
{
	const char *other = ((const ShardPartition *) partition)->name;

	return other ? strcmp(name, other) : -1;
}

/* A sorted copy without repeats. */
static void *
SortedSet(const void *values, int *count, size_t width,
		  int (*compare)(const void *, const void *))
{
	void *copy = palloc(width * *count);

	if (*count > 0)
		memcpy(copy, values, width * *count);
	qsort(copy, *count, width, compare);
	*count = (int) qunique(copy, *count, width, compare);
	return copy;
}

/* By partition, whether the scan reads it; NULL if it reads all. */
static bool *
WantedPartitions(const ScanInput *scan)
{
	const ShardMap *map = scan->map;
	bool		   *wanted;

	if (scan->plan->npartitions < 0)
		return NULL;

	wanted = palloc0(map->npartitions);
	for (int i = 0; i < scan->plan->npartitions; i++)
	{
		const char			 *name = scan->plan->partitions[i];
		const ShardPartition *partition =
			map->npartitions == 0
				? NULL
				: bsearch(name, map->partitions, map->npartitions,
						  sizeof(ShardPartition), CompareNameWithPartition);

		if (partition == NULL)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg(
					"scan %d reads partition \"%s\", which relation \"%s\" does not have",
					scan->plan->id, name, map->name));
		wanted[partition - map->partitions] = true;
	}
	return wanted;
}

/* By shard, whether the scan lists it; NULL if it has no list. */
static bool *
WantedShards(const ScanInput *scan)
{
	const ShardMap *map = scan->map;
	int				count = scan->plan->nshards;
	int64		   *ids;
	bool		   *found;
	bool		   *wanted;

	if (count < 0)
		return NULL;

	ids = SortedSet(scan->plan->shards, &count, sizeof(int64), CompareInt64);
	found = palloc0(count);
	wanted = palloc0(map->nshards);
	for (int shard = 0; shard < map->nshards; shard++)
	{
		const int64 *id = bsearch(&map->shards.shard_ids[shard], ids, count,
								  sizeof(int64), CompareInt64);

		CHECK_FOR_INTERRUPTS();
		if (id)
			wanted[shard] = found[id - ids] = true;
	}

	for (int i = 0; i < count; i++)
	{
		if (!found[i])
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg(
					"scan %d reads shard %lld, which relation \"%s\" does not have",
					scan->plan->id, (long long) ids[i], map->name));
	}
	return wanted;
}

/* The scan's buckets, ascending, once they are known to be below "limit". */
static int32 *
WantedBuckets(const ScanInput *scan, int32 limit, int *count)
{
	int32 *buckets;

	*count = scan->plan->nbuckets;
	if (*count < 0)
		return NULL;

	buckets =
		SortedSet(scan->plan->buckets, count, sizeof(int32), CompareInt32);
	if (*count > 0 && buckets[*count - 1] >= limit)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("scan %d reads bucket %d, but %s has %d buckets",
					   scan->plan->id, buckets[*count - 1], DescribeScan(scan),
					   limit));
	return buckets;
}

/* The first shard in first .. end - 1 whose bucket is at least "bucket". */
static int
FindBucket(const ShardMap *map, int first, int end, int32 bucket)
{
	while (first < end)
	{
		int middle = first + (end - first) / 2;

		if ((uint32) SplitBucket(&map->shards, middle) < (uint32) bucket)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* Shards without a bucket sort last, and could hold rows of any. */
static void
CheckPartitionIsBucketed(const ShardMap *map, const ShardPartition *partition)
{
	int last = partition->first + partition->count - 1;

	if (SplitBucket(&map->shards, last) == UNKNOWN)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("shard %lld of relation \"%s\" has no bucket",
					   (long long) map->shards.shard_ids[last], map->name),
				errdetail("A read of some buckets might miss its rows."));
}

typedef struct Selection
{
	const bool *wanted; /* by shard; NULL: all */
	int32	   *shards;
	int			count;
	int			allocated;
} Selection;

static void
SelectRun(Selection *selection, int first, int end)
{
	CHECK_FOR_INTERRUPTS();
	for (int shard = first; shard < end; shard++)
	{
		if (selection->wanted && !selection->wanted[shard])
			continue;
		if (selection->count == selection->allocated)
		{
			selection->allocated *= 2;
			selection->shards = repalloc_huge(
				selection->shards, sizeof(int32) * selection->allocated);
		}
		selection->shards[selection->count++] = shard;
	}
}

/* The positions of the shards that a narrowed scan reads. */
static int32 *
SelectShards(const ScanInput *scan, int *count)
{
	const ShardMap *map = scan->map;
	bool		   *partitions = WantedPartitions(scan);
	bool		   *shards = WantedShards(scan);
	Selection		selection = {.wanted = shards, .allocated = 16};
	int32			most_buckets = map->bucket_count;
	int32		   *buckets;
	int				nbuckets;

	for (int p = 0; p < map->npartitions; p++)
		most_buckets =
			Max(most_buckets, map->partitions[p].bucket_count == UNKNOWN
								  ? MAX_BUCKETS
								  : map->partitions[p].bucket_count);
	buckets = WantedBuckets(scan, most_buckets, &nbuckets);

	selection.shards = palloc(sizeof(int32) * selection.allocated);
	for (int p = 0; p < map->npartitions; p++)
	{
		int first = map->partitions[p].first;
		int end = first + map->partitions[p].count;

		if (partitions && !partitions[p])
			continue;
		if (buckets == NULL)
		{
			SelectRun(&selection, first, end);
			continue;
		}
		if (nbuckets > 0)
			CheckPartitionIsBucketed(map, &map->partitions[p]);
		for (int b = 0; b < nbuckets && first < end; b++)
		{
			int from = FindBucket(map, first, end, buckets[b]);

			first = FindBucket(map, from, end, buckets[b] + 1);
			SelectRun(&selection, from, first);
		}
	}

	if (shards)
		pfree(shards);
	*count = selection.count;
	return selection.shards;
}

/*
 * Drops the hosts that cannot be used now.  Returns -1, or the first pinned
 * split that is left with none.
 */
int
KeepUsableHosts(Binder *binder, SplitSet *splits)
{
	uint8 worst =
		NarrowSplits(splits, binder->ranks,
					 binder->on_coordinator ? RANK_PERMITTED : RANK_WORKER);

	binder->needs_coordinator |= worst < RANK_WORKER;
	return worst == RANK_OUT ? FirstStranded(&splits->units) : -1;
}

/* "nodes" has, for each of the map's slots, its node or NO_NODE. */
static void
ListHealthyReplicas(ScanInput *scan, const NodeIndex *nodes, int64 nreplicas)
{
	const uint32 *replica_start = scan->map->replica_start;
	const uint16 *replicas = scan->map->replicas;
	Units		 *units = &scan->splits.units;
	uint32		 *host_start = AllocArray(uint32, units->count + 1);
	NodeIndex	 *hosts = AllocArray(NodeIndex, nreplicas + 1);
	uint32		  nhosts = 0;

	for (int i = 0; i < units->count; i++)
	{
		int shard = scan->shards ? scan->shards[i] : i;

		CHECK_FOR_INTERRUPTS_AT(i);
		host_start[i] = nhosts;
		for (uint32 r = replica_start[shard], end = replica_start[shard + 1];
			 r < end; r++)
		{
			NodeIndex node = nodes[ReplicaSlot(replicas[r])];

			hosts[nhosts] = node;
			nhosts += (node != NO_NODE) & (replicas[r] < REPLICA_UNHEALTHY);
		}
	}
	host_start[units->count] = nhosts;
	units->host_start = host_start;
	units->hosts = hosts;
}

static void
BindReplicas(Binder *binder, ScanInput *scan)
{
	const ShardMap *map = scan->map;
	const Topology *topology = binder->problem->topology;
	Units		   *units = &scan->splits.units;
	NodeIndex	   *nodes = palloc(sizeof(NodeIndex) * map->nnodes);
	bool			as_stored = scan->shards == NULL && map->all_healthy;
	bool  all_usable = map->external || (map->all_healthy && map->all_placed);
	int	  stranded;
	int64 nreplicas = scan->shards ? 0 : map->replica_start[map->nshards];
	int	  node = 0;

	/* Both lists of nodes are ordered by id. */
	for (int slot = 0; slot < map->nnodes; slot++)
	{
		while (node < topology->nnodes &&
			   topology->nodes[node].id < map->node_ids[slot])
			node++;
		nodes[slot] = node < topology->nnodes &&
							  topology->nodes[node].id == map->node_ids[slot]
						  ? node
						  : NO_NODE;
		as_stored &= nodes[slot] == slot;
		all_usable &= nodes[slot] != NO_NODE && binder->usable->member[node];
	}

	for (int i = 0; scan->shards && i < units->count; i++)
		nreplicas += map->replica_start[scan->shards[i] + 1] -
					 map->replica_start[scan->shards[i]];
	binder->nhosts += nreplicas;
	CheckHostCount(binder->nhosts);

	if (as_stored)
	{
		units->host_start = map->replica_start;
		units->hosts = map->replicas;
	}
	else
		ListHealthyReplicas(scan, nodes, nreplicas);
	pfree(nodes);

	if (!all_usable && (stranded = KeepUsableHosts(binder, &scan->splits)) >= 0)
		ReportUnreadableShard(binder->problem, scan,
							  scan->shards ? scan->shards[stranded] : stranded);
}

void
BindRelation(Binder *binder, ScanInput *scan)
{
	const PlanScan *plan = scan->plan;
	SplitSet	   *splits = &scan->splits;
	int				count = scan->map->nshards;

	if (plan->npartitions >= 0 || plan->nbuckets >= 0 || plan->nshards >= 0)
		scan->shards = SelectShards(scan, &count);
	CountSplits(binder, count);

	splits->columns =
		scan->shards ? SelectColumns(&scan->map->shards, scan->shards, count)
					 : scan->map->shards;
	splits->units.count = count;
	splits->units.bytes = splits->columns.bytes;
	splits->units.keys = splits->columns.keys;
	splits->units.all_remote = scan->map->external;
	BindReplicas(binder, scan);
}

/* Makes up equal splits: enough for every node, and as many in each bucket. */
void
BindAssumedRelation(Binder *binder, ScanInput *scan,
					const FragmentInput *fragment)
{
	const PlanScan *plan = scan->plan;
	int32			bucket_count = fragment->bucketed && !scan->replicated
									   ? fragment->bucket_count
									   : plan->bucket_count;
	int				wanted = scan->replicated
								 ? 1
								 : ASSUMED_SPLITS_PER_NODE * Max(binder->usable->count, 1);
	int				nbuckets;
	int32		   *listed = WantedBuckets(
				 scan, bucket_count > 0 ? bucket_count : MAX_BUCKETS, &nbuckets);
	int		count = plan->nshards;
	uint32	name_key = PathKey(plan->relation, strlen(plan->relation));
	int64  *shard_ids = NULL;
	int32  *buckets = NULL;
	uint32 *keys;

	if (listed == NULL)
		nbuckets = bucket_count;
	if (count >= 0)
		shard_ids =
			SortedSet(plan->shards, &count, sizeof(int64), CompareInt64);
	else
		count = nbuckets > 0 ? (wanted + nbuckets - 1) / nbuckets * nbuckets
							 : wanted;
	if ((listed && nbuckets == 0) || plan->npartitions == 0)
		count = 0;
	CountSplits(binder, count);

	if (shard_ids == NULL)
	{
		shard_ids = AllocArray(int64, count);
		for (int i = 0; i < count; i++)
			shard_ids[i] = i;
	}
	if (nbuckets > 0)
	{
		buckets = AllocArray(int32, count);
		for (int i = 0; i < count; i++)
			buckets[i] = listed ? listed[i % nbuckets] : i % nbuckets;
	}
	keys = AllocArray(uint32, count);
	for (int i = 0; i < count; i++)
		keys[i] = (uint32) MixPair(name_key, shard_ids[i]);

	scan->splits.columns = (SplitColumns){
		.shard_ids = shard_ids, .buckets = buckets, .keys = keys};
	scan->splits.units =
		(Units){.count = count,
				.keys = keys,
				.host_start = AllocZeroArray(uint32, count + 1),
				.hosts = palloc(0),
				.all_remote = true};
}
