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

/* Places again the buckets or instances that any node can take. */
static void
PlaceInTurn(Schedule *schedule, FragmentSchedule *fragment, const Units *units,
			NodeIndex *placed)
{
	NodeList workers = WorkersFor(schedule, fragment,
								  StateOf(schedule)->compute_mode ||
									  fragment->input->units.count > 0);

	for (int i = 0; i < units->count; i++)
	{
		if (UnitIsRemote(units, i))
			placed[i] = NextNode(schedule, workers);
	}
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
	if (!splits->units.all_remote && !splits->units.remote)
		return;
	fragment->method = "hash ring";
	if (scan->input->plan)
		PlaceFiles(schedule, fragment, scan->input, splits, placed);
	else
		PlaceInTurn(schedule, fragment, &splits->units, placed);
}

const Policy StarRocksPolicy = {
	.begin = StarRocksBegin,
	.place_single = StarRocksPlaceSingle,
	.place_buckets = StarRocksPlaceBuckets,
	.place_splits = StarRocksPlaceSplits,
	.form_instances = StarRocksFormInstances,
	.deal_drivers = StarRocksDealDrivers,
};
