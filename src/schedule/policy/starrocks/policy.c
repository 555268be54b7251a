/*
 * policy.c
 *	  The steps of the starrocks policy.
 */
#include "postgres.h"

#include "schedule/policy/starrocks/starrocks.h"

static NodeIndex
StarRocksPlaceSingle(Schedule *schedule, FragmentSchedule *fragment)
{
	const Units *units = &fragment->input->units;
	NodeList	 workers;
	NodeIndex	 node;

	if (units->count > 0 && !units->all_remote)
	{
		fragment->method = "replica";
		return LeastLoadedHost(schedule, units, 0, NULL);
	}

	fragment->method = "next node";
	workers = WorkersFor(schedule, fragment,
						 StateOf(schedule)->compute_mode || units->count > 0);
	node = NextNode(schedule, workers);
	pfree(workers.nodes);
	return node;
}

static void
StarRocksPlaceSplits(Schedule *schedule, FragmentSchedule *fragment,
					 ScanSchedule *scan, const SplitSet *splits,
					 NodeIndex *placed)
{
	if (!splits->units.all_remote)
	{
		fragment->method = "least loaded replica";
		PlaceTablets(schedule, scan, splits, placed);
	}
	if (splits->units.all_remote || splits->units.remote)
	{
		fragment->method = "hash ring";
		PlaceFiles(schedule, fragment, splits, placed);
	}
}

const Policy StarRocksPolicy = {
	.begin = StarRocksBegin,
	.place_single = StarRocksPlaceSingle,
	.place_buckets = StarRocksPlaceBuckets,
	.place_splits = StarRocksPlaceSplits,
	.form_instances = StarRocksFormInstances,
	.deal_drivers = StarRocksDealDrivers,
};
