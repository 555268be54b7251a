/*
 * candidates.c
 *	  The nodes that a policy may choose among, for each fragment and unit.
 */
#include "postgres.h"

#include "schedule/bind/binder.h"

/* All the splits of a one-instance fragment, as one unit. */
static void
MakeSingleUnit(const Problem *problem, FragmentInput *fragment)
{
	int64  *weight = palloc0(sizeof(int64));
	uint32 *key = palloc0(sizeof(uint32));
	uint32 *host_start = palloc0(sizeof(uint32) * 2);
	bool	remote = true;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		const Units *units = &fragment->scans[s].splits.units;

		if (fragment->scans[s].replicated || units->count == 0)
			continue;
		*weight = AddWeights(*weight, units);
		remote &= units->all_remote;
		for (int i = 0; units->keys && i < units->count; i++)
			*key += units->keys[i];
	}

	host_start[1] = remote ? 0 : fragment->nodes->count;
	fragment->units = (Units){
		.count = *weight > 0,
		.bytes = weight,
		.unknown_weight = problem->unknown_weight,
		.keys = key,
		.host_start = host_start,
		.hosts = fragment->nodes->nodes,
		.all_remote = remote,
	};
}

/* Leaves each split the best of the nodes that may run its fragment. */
static void
NarrowScan(const Problem *problem, ScanInput *scan, const uint8 *ranks,
		   uint8 best)
{
	SplitSet narrowed = scan->splits;

	if (NarrowSplits(&narrowed, ranks, best) == RANK_OUT)
		ReportStrandedSplit(problem, scan, &scan->splits,
							FirstStranded(&narrowed.units));
	scan->splits = narrowed;
}

static void
NarrowBuckets(const Problem *problem, FragmentInput *fragment,
			  const uint8 *ranks, uint8 best)
{
	if (NarrowHosts(&fragment->units, ranks, best) == RANK_OUT)
		ReportNoCommonNode(
			problem, fragment,
			fragment->unit_buckets[FirstStranded(&fragment->units)]);
}

/* On entry, "permitted" takes no account of what the nodes can read. */
void
ChooseCandidates(const Problem *problem, FragmentInput *fragment)
{
	const uint8 *ranks = problem->ranks;
	bool		 narrowed;
	uint8		 best;

	if (fragment->permitted->count == 0)
		ReportNoNodes(problem, fragment);
	fragment->permitted =
		NodesThatReadWhole(problem, fragment, fragment->permitted);
	if (fragment->permitted->count == 0)
		ReportNoCommonNode(problem, fragment, UNKNOWN);

	fragment->nodes = problem->preferred;
	if (fragment->permitted != problem->eligible)
	{
		ranks = RankNodes(problem, fragment->permitted->member, NULL);
		fragment->nodes = BestNodes(problem, ranks);
	}
	narrowed = fragment->nodes != problem->eligible;
	best = ranks[fragment->nodes->nodes[0]];

	if (fragment->placement == PLACE_SINGLE)
		MakeSingleUnit(problem, fragment);
	else if (fragment->placement == PLACE_BUCKETS)
	{
		MakeBucketUnits(problem, fragment);
		NarrowBuckets(problem, fragment, ranks, best);
	}

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		ScanInput *scan = &fragment->scans[s];

		if (scan->replicated)
			fragment->replicated_weight =
				AddWeights(fragment->replicated_weight, &scan->splits.units);
		else if (fragment->placement == PLACE_SPLITS && narrowed)
			NarrowScan(problem, scan, ranks, best);
	}
}
