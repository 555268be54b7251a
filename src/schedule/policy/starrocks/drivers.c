/*
 * drivers.c
 *	  How the starrocks policy shares an instance's splits among its drivers.
 *
 * Drivers either take from one shared list, and may then share a tablet, or
 * have lists of their own, which spares the instance a local shuffle.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/policy/starrocks/starrocks.h"

/* Would lists of their own keep most of the drivers busy? */
static bool
IsEnough(const Options *options, int count, int dop)
{
	return !options->enable_tablet_internal_parallel || count > dop / 2;
}

/* Every node has to have enough, since senders address drivers by bucket. */
static bool
HasEnoughBuckets(const Schedule *schedule, const FragmentSchedule *fragment)
{
	int32 *counts = AllocZeroArray(int32, fragment->ninstances);
	bool   enough = true;

	for (int b = 0; b < fragment->input->bucket_count; b++)
	{
		if (fragment->bucket_instances[b] != NO_INSTANCE)
			counts[fragment->bucket_instances[b]]++;
	}
	for (int i = 0; i < fragment->ninstances; i++)
		enough &= counts[i] > 0 && IsEnough(schedule->problem->options,
											counts[i], fragment->dop);
	pfree(counts);
	return enough;
}

static void
DealBuckets(FragmentSchedule *fragment)
{
	int32 *dealt = AllocZeroArray(int32, fragment->ninstances);

	fragment->bucket_drivers = AllocArray(int16, fragment->input->bucket_count);
	for (int b = 0; b < fragment->input->bucket_count; b++)
	{
		int32 instance = fragment->bucket_instances[b];

		fragment->bucket_drivers[b] =
			(int16) (instance == NO_INSTANCE
						 ? NO_DRIVER
						 : dealt[instance]++ % fragment->dop);
	}
	for (int i = 0; i < fragment->ninstances; i++)
	{
		fragment->instances[i].per_driver = true;
		fragment->instances[i].dop = Min(dealt[i], fragment->dop);
	}
	pfree(dealt);
}

/* A bucketed instance reads bucket by bucket, each through all partitions. */
static void
FollowBuckets(const FragmentSchedule *fragment, ScanSchedule *scan)
{
	const SplitSet *splits = &scan->input->splits;
	int				count = splits->units.count;

	if (splits->columns.partitions || scan->input->map == NULL)
		scan->order = SortByKey(splits->columns.buckets, NULL, count,
								fragment->input->bucket_count, NULL);

	if (fragment->bucket_drivers)
	{
		scan->drivers = AllocArray(int16, count);
		for (int i = 0; i < count; i++)
			scan->drivers[i] =
				fragment->bucket_drivers[splits->columns.buckets[i]];
	}
}

/* Each split goes to the driver with the least so far, the first on a tie. */
static void
DealSplits(ScanSchedule *scan, const int32 *splits, int count, int dop,
		   bool by_rows)
{
	int64 *loads = AllocZeroArray(int64, dop);

	for (int n = 0; n < count; n++)
	{
		int driver = by_rows ? 0 : n % dop;

		CHECK_FOR_INTERRUPTS();
		for (int other = 1; by_rows && other < dop; other++)
		{
			if (loads[other] < loads[driver])
				driver = other;
		}
		loads[driver] += RowWeight(&scan->input->splits.columns, splits[n]);
		scan->drivers[splits[n]] = (int16) driver;
	}
	pfree(loads);
}

/* Without buckets, each instance decides for itself. */
static void
DealScan(const Schedule *schedule, FragmentSchedule *fragment,
		 ScanSchedule *scan, bool forced)
{
	int	   count = scan->input->splits.units.count;
	int32 *start = AllocArray(int32, fragment->ninstances + 1);
	int32 *grouped = SortByKey(scan->instances, scan->order, count,
							   fragment->ninstances, start);

	scan->drivers =
		memset(AllocArray(int16, count), 0xFF, sizeof(int16) * count);
	for (int i = 0; i < fragment->ninstances; i++)
	{
		Instance *instance = &fragment->instances[i];
		int		  own = start[i + 1] - start[i];
		int		  dop = Min(own, fragment->dop);

		if (own == 0 || !(forced || IsEnough(schedule->problem->options, own,
											 fragment->dop)))
			continue;
		instance->dop = instance->per_driver ? Max(instance->dop, dop) : dop;
		instance->per_driver = true;
		DealSplits(scan, grouped + start[i], own, dop,
				   StateOf(schedule)->by_rows);
	}
	pfree(grouped);
	pfree(start);
}

void
StarRocksDealDrivers(Schedule *schedule, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	bool  pipelined = schedule->problem->options->enable_pipeline_engine;
	bool  forced = input->plan->sink == SINK_TABLE;
	int32 dop = DefaultDop(schedule->problem, input);

	fragment->dop = dop;
	for (int i = 0; i < fragment->ninstances; i++)
		fragment->instances[i].dop = dop;

	if (input->bucketed && pipelined && HasEnoughBuckets(schedule, fragment))
		DealBuckets(fragment);

	for (int s = 0; s < input->plan->nscans; s++)
	{
		ScanSchedule *scan = &fragment->scans[s];

		CHECK_FOR_INTERRUPTS();
		if (scan->instances == NULL || scan->input->splits.units.count == 0)
			continue;
		if (input->bucketed)
			FollowBuckets(fragment, scan);
		else if (pipelined && (forced || input->plan->per_driver))
			DealScan(schedule, fragment, scan, forced);
	}

	/*
	 * As in the engine, if some instances have a dop of their own, the fragment
	 * shows that of the last.
	 */
	for (int i = 0; forced && !input->bucketed && i < fragment->ninstances; i++)
	{
		if (fragment->instances[i].dop != dop)
			fragment->dop = fragment->instances[i].dop;
	}
}
