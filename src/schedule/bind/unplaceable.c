/*
 * unplaceable.c
 *	  Errors that say what cannot be placed, and why each node is out.
 */
#include "postgres.h"

#include "schedule/bind/binder.h"
#include "schedule/bind/eligibility.h"

void
ReportNoNodes(const Problem *problem, const FragmentInput *fragment)
{
	StringInfoData detail;

	initStringInfo(&detail);
	AppendWhyNodesAreOut(&detail, problem->topology, problem->options);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			fragment->partitioning == PARTITIONING_COORDINATOR
				? errmsg("no usable coordinator for fragment %d",
						 fragment->plan->id)
				: errmsg("no eligible node for %s",
						 DescribeFragment(fragment->plan)),
			errdetail("%s", detail.data));
}

void
ReportUnreadableShard(const Problem *problem, const ScanInput *scan, int shard)
{
	const ShardMap *map = scan->map;
	int32			bucket = SplitBucket(&map->shards, shard);
	long long		id = map->shards.shard_ids[shard];
	StringInfoData	detail;

	initStringInfo(&detail);
	AppendWhyReplicasAreOut(&detail, problem->topology, problem->options, map,
							shard);
	if (problem->fragments[scan->plan->fragment].partitioning ==
		PARTITIONING_COORDINATOR)
		appendStringInfo(&detail, "%sOnly a coordinator may read it.",
						 detail.len > 0 ? " " : "");

	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		bucket == UNKNOWN
			? errmsg("no usable replica for shard %lld of relation \"%s\"", id,
					 map->name)
			: errmsg(
				  "no usable replica for bucket %d of relation \"%s\" (shard %lld)",
				  bucket, map->name, id),
		errdetail("%s", detail.data),
		errhint("Make one of its nodes eligible, or add a replica."));
}

/* Where a pinned split can be read, and why not on its other replicas. */
static void
AppendWhereSplitIs(StringInfo detail, const Problem *problem,
				   const ScanInput *scan, const SplitSet *splits, int i)
{
	appendStringInfo(detail, "%sOnly", detail->len > 0 ? "\n" : "");
	for (int h = 0; h < UnitHostCount(&splits->units, i) &&
					detail->len < MAX_DETAIL_LENGTH;
		 h++)
		appendStringInfo(
			detail, "%s \"%s\"", h > 0 ? "," : "",
			problem->topology->nodes[UnitHosts(&splits->units, i)[h]].name);
	appendStringInfo(detail, " can read %s.", DescribeSplit(scan, splits, i));

	for (int shard = 0;
		 scan->map && splits->columns.shard_ids && shard < scan->map->nshards;
		 shard++)
	{
		if (scan->map->shards.shard_ids[shard] == splits->columns.shard_ids[i])
			AppendWhyReplicasAreOut(detail, problem->topology, problem->options,
									scan->map, shard);
	}
}

/*
 * Goes through the pinned splits that one instance would read, striking nodes
 * off "left".  Only a split that strikes some off is worth describing.  With a
 * bucket, the scans that are not replicated count just for that bucket.
 */
static void
AppendConflict(StringInfo detail, const Problem *problem,
			   const FragmentInput *fragment, int32 bucket)
{
	int	   nnodes = problem->topology->nnodes;
	int32 *hits = palloc0(sizeof(int32) * nnodes);
	int32  pinned = 0;
	int	   left = nnodes + 1;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		const ScanInput *scan = &fragment->scans[s];
		const Units		*units = &scan->splits.units;

		for (int i = 0;
			 i < units->count && left > 0 && detail->len < MAX_DETAIL_LENGTH;
			 i++)
		{
			bool read = scan->replicated ||
						fragment->placement == PLACE_SINGLE ||
						(bucket != UNKNOWN &&
						 SplitBucket(&scan->splits.columns, i) == bucket);
			int survivors = 0;

			if (!read || UnitIsRemote(units, i))
				continue;
			pinned++;
			for (int h = 0; h < UnitHostCount(units, i); h++)
				survivors += ++hits[UnitHosts(units, i)[h]] == pinned;
			if (survivors < left)
				AppendWhereSplitIs(detail, problem, scan, &scan->splits, i);
			left = survivors;
		}
	}
}

void
ReportNoCommonNode(const Problem *problem, const FragmentInput *fragment,
				   int32 bucket)
{
	const ScanInput *scan = fragment->scans;
	StringInfoData	 detail;

	initStringInfo(&detail);
	AppendConflict(&detail, problem, fragment, bucket);
	while (bucket != UNKNOWN && scan->replicated)
		scan++;

	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		bucket != UNKNOWN
			? errmsg(
				  "no one node can read bucket %d of %s and all that %s reads with it",
				  bucket, DescribeScan(scan), DescribeFragment(fragment->plan))
		: fragment->plan->implicit
			? errmsg("no one node can read all the shards of the query")
		: fragment->placement == PLACE_SINGLE
			? errmsg(
				  "fragment %d has one instance, but no one node can read all its splits",
				  fragment->plan->id)
			: errmsg(
				  "no one node can read all the replicated scans of fragment %d",
				  fragment->plan->id),
		errdetail("%s", detail.data));
}

void
ReportStrandedSplit(const Problem *problem, const ScanInput *scan,
					const SplitSet *splits, int i)
{
	StringInfoData detail;

	initStringInfo(&detail);
	AppendWhereSplitIs(&detail, problem, scan, splits, i);
	AppendConflict(&detail, problem, &problem->fragments[scan->plan->fragment],
				   UNKNOWN);
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"no one node can read %s and the replicated scans that it is joined with",
			DescribeSplit(scan, splits, i)),
		errdetail("%s", detail.data));
}
