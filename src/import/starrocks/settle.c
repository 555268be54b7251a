/*
 * settle.c
 *	  Completes a list of tablets that a StarRocks plan gives only the start of.
 *
 * A scan reads the same buckets of each of its partitions.  So if the listed
 * tablets touch as many partitions as it reads, those are the ones, and
 * likewise for buckets.  Where the catalog names no partitions, they can still
 * be told apart: the engine numbers a partition's tablets in one run, in
 * the order of their buckets.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/starrocks/starrocks.h"

/* Sorts a list of integers, and drops its repeats. */
static List *
Distinct(List *numbers)
{
	List	 *distinct = NIL;
	ListCell *cell;

	list_sort(numbers, list_int_cmp);
	foreach(cell, numbers)
	{
		if (distinct == NIL || llast_int(distinct) != lfirst_int(cell))
			distinct = lappend_int(distinct, lfirst_int(cell));
	}
	return distinct;
}

/* Does the scan read just so many buckets of each partition? */
static bool
AreAllBuckets(const ExplainedOperator *scan, const List *buckets)
{
	return (int64) list_length(buckets) * scan->partitions.read ==
		   scan->tablets.read;
}

/* The shards of a partition that are in the buckets; NIL stands for all. */
static int
CountInBuckets(const ShardMap *map, const ShardPartition *partition,
			   const List *buckets)
{
	int count = 0;
	int next = 0;

	if (buckets == NIL)
		return partition->count;
	for (int i = partition->first; i < partition->first + partition->count; i++)
	{
		int32 bucket = SplitBucket(&map->shards, i);

		while (next < list_length(buckets) - 1 &&
			   list_nth_int(buckets, next) < bucket)
			next++;
		count += list_nth_int(buckets, next) == bucket;
	}
	return count;
}

/* Narrows the scan to some of the buckets of its partitions, if it can. */
static bool
SettleBuckets(const ExplainedOperator *scan, List *partitions, List *buckets)
{
	const ShardMap *map = scan->known->map;
	bool			settled = AreAllBuckets(scan, buckets) && buckets != NIL &&
				   linitial_int(buckets) != UNKNOWN;
	int64	  count = 0;
	ListCell *cell;

	foreach(cell, partitions)
		settled &= map->partitions[lfirst_int(cell)].bucket_count > 0 &&
				   map->partitions[lfirst_int(cell)].bucket_count ==
					   map->partitions[linitial_int(partitions)].bucket_count;
	if (settled)
		scan->op->buckets = buckets;
	foreach(cell, partitions)
	{
		CHECK_FOR_INTERRUPTS();
		count += CountInBuckets(map, &map->partitions[lfirst_int(cell)],
								scan->op->buckets);
	}
	return count == scan->tablets.read;
}

/* Narrows the scan to the catalog's partitions and buckets. */
static bool
SettleByName(const ExplainedOperator *scan, const List *ranks)
{
	const ShardMap *map = scan->known->map;
	List		   *partitions = NIL;
	List		   *buckets = NIL;
	ListCell	   *cell;

	foreach(cell, ranks)
	{
		int shard = scan->known->by_id[lfirst_int(cell)];

		partitions = lappend_int(partitions, PartitionOfShard(map, shard));
		buckets = lappend_int(buckets, SplitBucket(&map->shards, shard));
	}
	partitions = Distinct(partitions);

	/* Shards without a partition name sort last. */
	if (list_length(partitions) == scan->partitions.read &&
		map->partitions[llast_int(partitions)].name)
	{
		foreach(cell, partitions)
			scan->op->partitions = lappend(
				scan->op->partitions,
				unconstify(char *, map->partitions[lfirst_int(cell)].name));
	}
	else
	{
		partitions = NIL;
		for (int p = 0; p < map->npartitions; p++)
			partitions = lappend_int(partitions, p);
	}
	return SettleBuckets(scan, partitions, Distinct(buckets));
}

/* Gives the scan these buckets of the runs that start at these ranks. */
static bool
ListRuns(const ExplainedOperator *scan, const List *starts, const List *buckets)
{
	const KnownTable *table = scan->known;
	DraftOperator	 *op = scan->op;
	ListCell		 *start;
	ListCell		 *bucket;

	if (list_length(starts) != scan->partitions.read ||
		!AreAllBuckets(scan, buckets) || linitial_int(starts) < 0 ||
		llast_int(starts) > table->map->nshards - op->bucket_count)
		return false;

	op->buckets = NIL;
	op->shards = palloc(scan->tablets.read * sizeof(int64));
	op->shard_count = 0;
	foreach(start, starts)
	{
		foreach(bucket, buckets)
			op->shards[op->shard_count++] =
				table->map->shards.shard_ids[table->by_id[lfirst_int(start) +
														  lfirst_int(bucket)]];
	}
	return true;
}

/* Narrows the scan to shards, taking each run of them for a partition. */
static bool
SettleByRuns(const ExplainedOperator *scan, const List *ranks)
{
	int		  width = scan->op->bucket_count;
	bool	  whole = scan->tablets.read == scan->tablets.total;
	List	 *starts = NIL;
	List	 *buckets = NIL;
	ListCell *cell;

	if (width <= 0 || width > scan->known->map->nshards)
		return false;

	/* Whole partitions are listed from bucket 0, wherever their runs start. */
	foreach(cell, ranks)
	{
		int rank = lfirst_int(cell);
		int bucket = (whole ? foreach_current_index(cell) : rank) % width;

		starts = lappend_int(starts, rank - bucket);
		buckets = lappend_int(buckets, bucket);
	}
	for (int bucket = 0; whole && bucket < width; bucket++)
		buckets = lappend_int(buckets, bucket);
	return ListRuns(scan, Distinct(starts), Distinct(buckets));
}

/*
 * Narrows the scan as far as the listed tablets, given by rank, allow.  Returns
 * whether it is left with as many tablets as it reads.
 */
bool
SettleTablets(const ExplainedOperator *scan, const List *ranks)
{
	const KnownTable *table = scan->known;
	int first = PartitionOfShard(table->map, table->by_id[linitial_int(ranks)]);

	return SettleByName(scan, ranks) ||
		   (table->map->partitions[first].name == NULL &&
			SettleByRuns(scan, ranks));
}
