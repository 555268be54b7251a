/*
 * drivers.c
 *	  Dealing an instance's splits or buckets to its drivers, by size.
 *
 * The largest goes first, to the driver that has least.  An instance with too
 * few of them to occupy most of its drivers lets the drivers share one list.
 */
#include "postgres.h"

#include "schedule/policy/balanced/balanced.h"
#include "solver/greedy.h"

typedef struct Hand
{
	int64 weight;
	int16 driver;
} Hand;

static inline bool
IsLighter(Hand a, Hand b)
{
	return a.weight < b.weight || (a.weight == b.weight && a.driver < b.driver);
}

/* Gives a weight to the driver that has least, which is on top of the heap. */
static int16
DealOne(Hand *heap, int count, int64 weight)
{
	Hand hand = {heap[0].weight + weight, heap[0].driver};
	int	 hole = 0;

	for (int child = 1; child < count; child = 2 * hole + 1)
	{
		child += child + 1 < count && IsLighter(heap[child + 1], heap[child]);
		if (!IsLighter(heap[child], hand))
			break;
		heap[hole] = heap[child];
		hole = child;
	}
	heap[hole] = hand;
	return hand.driver;
}

/* The driver of each unit, given its instance, which may be NO_INSTANCE. */
static int16 *
Deal(const FragmentSchedule *fragment, const DenseUnits *units,
	 const int32 *instances)
{
	int16  *drivers = AllocArray(int16, units->count);
	uint32 *order = units->weights ? OrderBySize(units) : NULL;
	Hand  **heaps = AllocZeroArray(Hand *, fragment->ninstances);

	for (uint32 i = 0; i < units->count; i++)
	{
		uint32 unit = order ? order[i] : i;
		int32  owner = instances[unit];
		int32  dop;

		CHECK_FOR_INTERRUPTS_AT(i);
		drivers[unit] = NO_DRIVER;
		if (owner == NO_INSTANCE || !fragment->instances[owner].per_driver)
			continue;

		dop = fragment->instances[owner].dop;
		if (heaps[owner] == NULL)
		{
			heaps[owner] = AllocArray(Hand, dop);
			for (int driver = 0; driver < dop; driver++)
				heaps[owner][driver] = (Hand){0, driver};
		}
		drivers[unit] = DealOne(heaps[owner], dop, WeightOf(units, unit));
	}

	for (int i = 0; i < fragment->ninstances; i++)
		if (heaps[i])
			pfree(heaps[i]);
	pfree(heaps);
	return drivers;
}

/* Give own lists to the drivers of each instance with enough of these units. */
static void
ChooseDops(const Options *options, FragmentSchedule *fragment,
		   const int32 *instances, int count)
{
	int32 *held = AllocZeroArray(int32, fragment->ninstances);
	bool   always = fragment->input->plan->per_driver ||
				  !options->enable_tablet_internal_parallel;

	for (int unit = 0; unit < count; unit++)
		if (instances[unit] != NO_INSTANCE)
			held[instances[unit]]++;

	for (int i = 0; i < fragment->ninstances; i++)
	{
		Instance *instance = &fragment->instances[i];
		int32	  dop = Min(held[i], fragment->dop);

		if (held[i] > (always ? 0 : fragment->dop / 2))
		{
			instance->dop =
				instance->per_driver ? Max(instance->dop, dop) : dop;
			instance->per_driver = true;
		}
	}
	pfree(held);
}

static void
DealBuckets(const Options *options, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	int64				*weights = AllocArray(int64, input->bucket_count);
	DenseUnits buckets = {.count = input->bucket_count, .weights = weights};

	/* Even a bucket with no split may be sent rows. */
	for (int bucket = 0; bucket < input->bucket_count; bucket++)
		weights[bucket] = 1;
	for (int s = 0; s < input->plan->nscans; s++)
	{
		const SplitSet *splits = &input->scans[s].splits;

		for (int i = 0; fragment->scans[s].instances && i < splits->units.count;
			 i++)
			weights[splits->columns.buckets[i]] +=
				UnitWeight(&splits->units, i);
	}

	ChooseDops(options, fragment, fragment->bucket_instances,
			   input->bucket_count);
	fragment->bucket_drivers =
		Deal(fragment, &buckets, fragment->bucket_instances);
	pfree(weights);

	for (int s = 0; s < input->plan->nscans; s++)
	{
		ScanSchedule   *scan = &fragment->scans[s];
		const SplitSet *splits = &scan->input->splits;

		if (scan->instances == NULL)
			continue;
		scan->drivers = AllocArray(int16, splits->units.count);
		for (int i = 0; i < splits->units.count; i++)
			scan->drivers[i] =
				fragment->bucket_drivers[splits->columns.buckets[i]];
	}
}

/* Scans need not run at the same time, so each is balanced by itself. */
static void
DealSplits(const Options *options, FragmentSchedule *fragment)
{
	int nscans = fragment->input->plan->nscans;

	for (ScanSchedule *scan = fragment->scans; scan < fragment->scans + nscans;
		 scan++)
		if (scan->instances)
			ChooseDops(options, fragment, scan->instances,
					   scan->input->splits.units.count);

	for (ScanSchedule *scan = fragment->scans; scan < fragment->scans + nscans;
		 scan++)
	{
		if (scan->instances)
		{
			DenseUnits splits = MakeDense(&scan->input->splits.units);

			scan->drivers = Deal(fragment, &splits, scan->instances);
		}
	}
}

void
DealDriversBySize(Schedule *schedule, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	const Options		*options = schedule->problem->options;

	fragment->dop = DefaultDop(schedule->problem, input);
	for (int i = 0; i < fragment->ninstances; i++)
		fragment->instances[i].dop = fragment->dop;

	if (input->open || input->plan->nscans == 0)
		return;
	if (fragment->bucket_instances)
		DealBuckets(options, fragment);
	else
		DealSplits(options, fragment);
}
