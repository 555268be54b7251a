/*
 * buckets.c
 *	  The buckets of a bucketed fragment: how many, and where each may go.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/hash.h"
#include "schedule/bind/binder.h"

/* A bucket count, and who says so. */
typedef struct CountClaim
{
	int32			 count; /* 0 until there is one */
	const ScanInput *scan;	/* NULL: the fragment itself */
	const char		*partition;
} CountClaim;

static char *
DescribeClaim(const CountClaim *claim)
{
	if (claim->scan == NULL)
		return "the fragment";
	if (claim->partition)
		return psprintf("partition \"%s\" of %s", claim->partition,
						DescribeScan(claim->scan));
	return DescribeScan(claim->scan);
}

static void
Claim(const FragmentInput *fragment, CountClaim *settled, CountClaim claim)
{
	if (claim.count == UNKNOWN)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s has mixed bucket counts",
					   DescribeFragment(fragment->plan)),
				errdetail("The shards of %s differ in their bucket count.",
						  DescribeClaim(&claim)));
	if (settled->count == 0)
		*settled = claim;
	else if (claim.count != 0 && claim.count != settled->count)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s has mixed bucket counts",
				   DescribeFragment(fragment->plan)),
			errdetail("There are %d buckets in %s, but %d in %s.",
					  settled->count, DescribeClaim(settled), claim.count,
					  DescribeClaim(&claim)),
			settled->scan
				? 0
				: errhint(
					  "If the relation's partitions differ in bucket count, import them one at a time."));
}

/* Only the partitions that the scan reads need agree on the bucket count. */
static void
ClaimPartitions(const FragmentInput *fragment, CountClaim *settled,
				const ScanInput *scan)
{
	const int32 *partitions = scan->splits.columns.partitions;
	int			 count = partitions ? scan->splits.units.count
									: Min(scan->splits.units.count, 1);

	for (int i = 0; i < count; i++)
	{
		const ShardPartition *partition =
			&scan->map->partitions[partitions ? partitions[i] : 0];

		if (i == 0 || partitions[i] != partitions[i - 1])
			Claim(fragment, settled,
				  (CountClaim){partition->bucket_count, scan, partition->name});
	}
}

/* Files have no placement to agree on, so they need not declare a group. */
static bool
AreColocated(const ShardMap *a, const ShardMap *b)
{
	if (a->colocation_group && b->colocation_group)
		return strcmp(a->colocation_group, b->colocation_group) == 0;
	return a->id == b->id || a->external || b->external;
}

static void
CheckHashed(const FragmentInput *fragment, const ShardMap *map)
{
	if (map->distribution != DISTRIBUTION_HASH)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"%s must read relation \"%s\" by bucket, but its distribution is %s",
				DescribeFragment(fragment->plan), map->name,
				DistributionNames[map->distribution]),
			fragment->plan->implicit
				? 0
				: errdetail(
					  "The scans of a bucketed fragment must be bucketed alike or replicated."),
			errhint(
				"Record its buckets, as with import_shards(..., bucket_count => 16)."));
}

static void
CheckColocated(const FragmentInput *fragment)
{
	const ShardMap *anchor = NULL;

	for (int i = 0; i < fragment->plan->nscans; i++)
	{
		const ShardMap *map = fragment->scans[i].map;

		if (map == NULL || fragment->scans[i].replicated)
			continue;
		if (anchor && !AreColocated(anchor, map))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("relations \"%s\" and \"%s\" are not colocated",
					   anchor->name, map->name),
				fragment->plan->implicit
					? 0
					: errdetail(
						  "Fragment %d joins them, but they are neither bucketed alike nor replicated.",
						  fragment->plan->id),
				errhint(
					"If they are hashed alike, give them one colocation_group, as colocate_with does."));
		if (anchor == NULL ||
			(anchor->external && anchor->colocation_group == NULL))
			anchor = map;
	}
}

/* The fewest buckets that the plan's own bucket numbers allow. */
static int32
LeastBucketCount(const ScanInput *scan)
{
	int32 least = 0;

	for (int i = 0; i < scan->plan->nbuckets; i++)
		least = Max(least, scan->plan->buckets[i] + 1);
	for (int i = 0; i < scan->plan->nsplits; i++)
		least = Max(least, scan->plan->splits[i].bucket + 1);
	return least;
}

/*
 * Decides the fragment's bucket count.  The catalog and the fragment's
 * "bucket_count" must agree.  If neither gives one, it comes from what the plan
 * shows for an assumed relation, and last from a relation with nothing to read.
 */
int32
SettleBucketCount(const Problem *problem, const FragmentInput *fragment)
{
	CountClaim settled = {fragment->plan->bucket_count};
	int32	   unread = 0;
	int32	   guess = Max(problem->eligible->count, 1);
	bool	   known;

	for (int i = 0; i < fragment->plan->nscans; i++)
	{
		const ScanInput *scan = &fragment->scans[i];

		if (scan->replicated || IsAssumed(scan))
			continue;
		if (scan->map == NULL)
			Claim(fragment, &settled,
				  (CountClaim){scan->plan->bucket_count, scan});
		else
		{
			CheckHashed(fragment, scan->map);
			ClaimPartitions(fragment, &settled, scan);
			unread = unread ? unread : scan->map->bucket_count;
		}
	}
	CheckColocated(fragment);

	known = settled.count > 0;
	for (int i = 0; i < fragment->plan->nscans && !known; i++)
	{
		const ScanInput *scan = &fragment->scans[i];

		if (scan->replicated)
			continue;
		if (IsAssumed(scan))
			Claim(fragment, &settled,
				  (CountClaim){scan->plan->bucket_count, scan});
		guess = Max(guess, LeastBucketCount(scan));
	}
	return settled.count ? settled.count : unread ? unread : guess;
}

void
CheckSplitBuckets(const ScanInput *scan, const SplitSet *splits,
				  int32 bucket_count)
{
	for (int i = 0; i < splits->units.count; i++)
	{
		int32 bucket = SplitBucket(&splits->columns, i);

		if (bucket == UNKNOWN)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s has no bucket, but its fragment is bucketed",
					   DescribeSplit(scan, splits, i)),
				errdetail(
					"Scans that are joined must be bucketed alike or replicated."));
		if (bucket >= bucket_count)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is in bucket %d, but its fragment has %d buckets",
					   DescribeSplit(scan, splits, i), bucket, bucket_count));
	}
}

/* The nodes that hold all of a bucket's splits seen so far. */
typedef struct Bucket
{
	int64  weight; /* 0 if it has no split */
	uint32 first_host;
	uint16 nhosts;
	bool   pinned;
} Bucket;

typedef struct BucketTable
{
	Bucket	  *buckets;
	NodeIndex *hosts; /* a list only shrinks, so each is edited in place */
	uint32	   nhosts;
} BucketTable;

/*
 * A bucket of remote splits only prefers their hosts.  Once it gets a pinned
 * split, only the hosts of pinned splits count.
 */
static void
AddToBucket(BucketTable *table, Bucket *bucket, const Units *units, int i)
{
	bool pinned = !UnitIsRemote(units, i);

	if (bucket->weight == 0 || (pinned && !bucket->pinned))
	{
		bucket->first_host = table->nhosts;
		bucket->nhosts = UnitHostCount(units, i);
		bucket->pinned = pinned;
		for (int h = 0; h < bucket->nhosts; h++)
			table->hosts[table->nhosts++] = UnitHosts(units, i)[h];
	}
	else if (pinned)
	{
		NodeIndex *hosts = table->hosts + bucket->first_host;
		int		   kept = 0;

		for (int h = 0; h < bucket->nhosts; h++)
		{
			if (UnitHasHost(units, i, hosts[h]))
				hosts[kept++] = hosts[h];
		}
		bucket->nhosts = kept;
	}
	bucket->weight += UnitWeight(units, i);
}

static BucketTable
GatherBuckets(const FragmentInput *fragment)
{
	BucketTable table = {AllocZeroArray(Bucket, fragment->bucket_count)};
	Size		most_hosts = 0;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		Units held = HeldUnits(&fragment->scans[s].splits);

		most_hosts += held.host_start[held.count] - held.host_start[0];
	}
	table.hosts = AllocArray(NodeIndex, most_hosts);

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		const SplitSet *splits = &fragment->scans[s].splits;
		Units			held = HeldUnits(splits);

		for (int i = 0;
			 !fragment->scans[s].replicated && i < splits->units.count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			AddToBucket(&table, &table.buckets[splits->columns.buckets[i]],
						&held, i);
		}
	}
	return table;
}

/* Makes a unit of each bucket with splits, hosted where all of them are. */
void
MakeBucketUnits(const Problem *problem, FragmentInput *fragment)
{
	BucketTable table = GatherBuckets(fragment);
	int			most = fragment->bucket_count;
	int32	   *numbers = AllocArray(int32, most);
	int64	   *weights = AllocArray(int64, most);
	uint32	   *keys = AllocArray(uint32, most);
	bool	   *remote = AllocArray(bool, most);
	uint32	   *host_start = AllocArray(uint32, most + 1);
	NodeIndex  *hosts = AllocArray(NodeIndex, table.nhosts);
	int			count = 0;
	int			nremote = 0;

	host_start[0] = 0;
	for (int b = 0; b < fragment->bucket_count; b++)
	{
		const Bucket *bucket = &table.buckets[b];

		if (bucket->weight == 0)
			continue;
		numbers[count] = b;
		weights[count] = bucket->weight;
		keys[count] = ShardKey(b);
		remote[count] = !bucket->pinned;
		nremote += !bucket->pinned;
		memcpy(hosts + host_start[count], table.hosts + bucket->first_host,
			   sizeof(NodeIndex) * bucket->nhosts);
		host_start[count + 1] = host_start[count] + bucket->nhosts;
		count++;
	}
	pfree(table.buckets);
	pfree(table.hosts);

	fragment->unit_buckets = numbers;
	fragment->units = (Units){
		.count = count,
		.bytes = weights,
		.unknown_weight = problem->unknown_weight,
		.keys = keys,
		.host_start = host_start,
		.hosts = hosts,
		.remote = nremote > 0 && nremote < count ? remote : NULL,
		.all_remote = nremote == count,
	};
	fragment->held_buckets = fragment->units;
}
