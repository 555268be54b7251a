/*
 * listing.c
 *	  Scans whose splits are listed while their query runs.
 *
 * A listing hands over a group of splits at a time, and pauses while as many as
 * max_outstanding_splits wait to be fetched.
 */
#include "postgres.h"

#include <math.h>

#include "utils/memutils.h"

#include "simulator/simulation.h"

/* The balanced policy waits no longer than this to gather a group. */
#define GATHERING_SECONDS 0.1

/* The owner of a RunScan. */
typedef struct Lister
{
	Event			   event; /* the next group is ready */
	Simulation		  *simulation;
	RunScan			  *scan;
	const ScanListing *given;
	double			   splits_per_second;
	int				   group; /* the size of the next */
	bool			   paused;
	dlist_node		   link; /* in Simulation.resumed */
} Lister;

static void ListGroup(Event *event);

static int64
OwnSplitsLeft(const RunScan *scan)
{
	return scan->schedule->input->splits.units.count - scan->listed;
}

static void
PlanGroup(Lister *lister)
{
	RunScan		  *scan = lister->scan;
	const Options *options = scan->fragment->query->problem->options;
	int64		   room = options->max_outstanding_splits - scan->nunfetched;
	int64		   left = OwnSplitsLeft(scan);
	double		   size = options->min_schedule_split_batch_size;

	if (left == 0)
		left = lister->given->count - scan->added;
	if (left == 0)
	{
		RuntimeNoMoreSplits(scan, lister->simulation->clock.now);
		return;
	}
	lister->paused = room <= 0;
	if (lister->paused)
		return;
	if (options->policy == POLICY_BALANCED)
		size = Min(size, ceil(lister->splits_per_second * GATHERING_SECONDS));
	left = Min(left, room);
	lister->group = (int) Min(left, (int64) Max(size, 1));
	ScheduleEvent(&lister->simulation->clock, &lister->event,
				  llround(Min(lister->group / lister->splits_per_second, 2e9) *
						  NS_PER_SECOND),
				  ListGroup);
}

/* Adds splits that any node can read, dealt in turn to any buckets. */
static void
MakeUpSplits(Lister *lister)
{
	RunScan		 *scan = lister->scan;
	int32		  buckets = scan->fragment->schedule->input->bucket_count;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler listing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	InlineSplit	 *splits = palloc(sizeof(InlineSplit) * lister->group);

	for (int i = 0; i < lister->group; i++)
	{
		int64 number = scan->added + i;

		splits[i] = (InlineSplit){
			.path = psprintf("%d/%lld", scan->schedule->input->plan->id,
							 (long long) number),
			.bytes = lister->given->bytes,
			.bucket = buckets > 0 ? (int32) (number % buckets) : UNKNOWN,
			.remote = true};
	}
	RuntimeAddSplits(scan, splits, lister->group,
					 lister->simulation->clock.now);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
ListGroup(Event *event)
{
	Lister *lister = (Lister *) event;

	if (OwnSplitsLeft(lister->scan) > 0)
		RuntimeListSplits(lister->scan, lister->group);
	else
		MakeUpSplits(lister);
	if (!QueryHasEnded(lister->scan->fragment->query))
		PlanGroup(lister);
}

void
StartListings(RunQuery *query)
{
	SimulatedQuery *simulated = query->owner;

	for (int s = 0; s < query->problem->plan->nscans && !QueryHasEnded(query);
		 s++)
	{
		RunScan		   *scan = &query->scans[s];
		const ShardMap *map = scan->schedule->input->map;
		Lister		   *lister;

		if (scan->closed && simulated->given->listings[s].splits_per_second > 0)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"invalid workload at %s.listings: every instance reads all of scan %d",
					simulated->given->path,
					query->problem->plan->scans[s]->id));
		if (scan->closed)
			continue;
		if (simulated->given->listings[s].splits_per_second == 0)
		{
			/* It stays open, which in the end is reported as a stall. */
			RuntimeListSplits(scan, (int) OwnSplitsLeft(scan));
			continue;
		}
		lister = MemoryContextAllocZero(query->context, sizeof(Lister));
		lister->simulation = simulated->simulation;
		lister->scan = scan;
		lister->given = &simulated->given->listings[s];

		/* Each loader lists a partition of its own. */
		lister->splits_per_second = lister->given->splits_per_second;
		if (map && map->npartitions > 1)
			lister->splits_per_second *=
				Min(map->npartitions,
					query->problem->options->split_loader_concurrency);
		scan->owner = lister;
		PlanGroup(lister);
	}
}

void
StopListings(RunQuery *query)
{
	for (int s = 0; s < query->problem->plan->nscans; s++)
	{
		Lister *lister = query->scans[s].owner;

		if (lister)
			CancelEvent(&lister->simulation->clock, &lister->event);
	}
}

/* The splits_fetched hook. */
void
NoteFetch(RunScan *scan)
{
	Lister *lister = scan->owner;

	if (lister == NULL || !lister->paused)
		return;
	lister->paused = false;
	dlist_push_tail(&lister->simulation->resumed, &lister->link);
}

void
ResumeListing(dlist_node *link)
{
	Lister *lister = dlist_container(Lister, link, link);

	if (!QueryHasEnded(lister->scan->fragment->query))
		PlanGroup(lister);
}
