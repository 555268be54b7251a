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

typedef struct Lister
{
	Event			   event; /* the next group is ready */
	SimulatedQuery	  *query; /* NULL if the scan has no listing */
	int				   scan;
	const ScanListing *given;
	double			   splits_per_second;
	int				   group; /* the size of the next */
	bool			   paused;
	dlist_node		   link; /* in Simulation.resumed */
} Lister;

static void ListGroup(Event *event);

static int64
OwnSplitsLeft(const SimulatedQuery *query, int scan)
{
	return query->problem->scans[scan].splits.units.count -
		   GetScanStatus(query->run, scan).listed;
}

static void
PlanGroup(Lister *lister)
{
	SimulatedQuery *query = lister->query;
	ScanStatus		scan = GetScanStatus(query->run, lister->scan);
	const Options  *options = query->problem->options;
	int64			room = options->max_outstanding_splits - scan.unfetched;
	int64			left = OwnSplitsLeft(query, lister->scan);
	double			size = options->min_schedule_split_batch_size;

	if (left == 0)
		left = lister->given->count - scan.added;
	if (left == 0)
	{
		RuntimeNoMoreSplits(query->run, lister->scan,
							query->simulation->clock.now);
		return;
	}
	lister->paused = room <= 0;
	if (lister->paused)
		return;
	if (options->policy == POLICY_BALANCED)
		size = Min(size, ceil(lister->splits_per_second * GATHERING_SECONDS));
	left = Min(left, room);
	lister->group = (int) Min(left, (int64) Max(size, 1));
	ScheduleEvent(&query->simulation->clock, &lister->event,
				  llround(Min(lister->group / lister->splits_per_second, 2e9) *
						  NS_PER_SECOND),
				  ListGroup);
}

/* If the workload has left no node for the splits, their query fails. */
static void
AddSplits(const Lister *lister, const InlineSplit *splits)
{
	MemoryContext caller = CurrentMemoryContext;
	RunQuery	 *run = lister->query->run;
	int64		  now = lister->query->simulation->clock.now;

	PG_TRY();
	{
		RuntimeAddSplits(run, lister->scan, splits, lister->group, now);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (geterrcode() != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
			!lister->query->simulation->nodes_changed)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RuntimeFailQuery(run, error->sqlerrcode, error->message, now);
	}
	PG_END_TRY();
}

/* Adds splits that any node can read, dealt in turn to any buckets. */
static void
MakeUpSplits(Lister *lister)
{
	const Problem  *problem = lister->query->problem;
	const PlanScan *scan = problem->plan->scans[lister->scan];
	int32			buckets = problem->fragments[scan->fragment].bucket_count;
	int64		  first = GetScanStatus(lister->query->run, lister->scan).added;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler listing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	InlineSplit	 *splits = palloc(sizeof(InlineSplit) * lister->group);

	for (int i = 0; i < lister->group; i++)
	{
		int64 number = first + i;

		splits[i] = (InlineSplit){
			.path = psprintf("%d/%lld", scan->id, (long long) number),
			.bytes = lister->given->bytes,
			.bucket = buckets > 0 ? (int32) (number % buckets) : UNKNOWN,
			.remote = true};
	}
	AddSplits(lister, splits);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
ListGroup(Event *event)
{
	Lister *lister = (Lister *) event;

	if (QueryHasEnded(lister->query->run))
		return;
	if (OwnSplitsLeft(lister->query, lister->scan) > 0)
		RuntimeListSplits(lister->query->run, lister->scan, lister->group);
	else
		MakeUpSplits(lister);
	if (!QueryHasEnded(lister->query->run))
		PlanGroup(lister);
}

static void
StartListing(SimulatedQuery *query, int s)
{
	const ScanListing *given = &query->given->listings[s];
	const ShardMap	  *map = query->problem->scans[s].map;
	Lister			  *lister = &query->listers[s];
	bool			   closed = GetScanStatus(query->run, s).closed;

	if (closed && given->splits_per_second > 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"invalid workload at %s.listings: every instance reads all of scan %d",
				query->given->path, query->problem->plan->scans[s]->id));
	if (closed)
		return;
	if (given->splits_per_second == 0)
	{
		/* It stays open, which in the end is reported as a stall. */
		RuntimeListSplits(query->run, s, (int) OwnSplitsLeft(query, s));
		return;
	}
	*lister = (Lister){.query = query,
					   .scan = s,
					   .given = given,
					   .splits_per_second = given->splits_per_second};

	/* Each loader lists a partition of its own. */
	if (map && map->npartitions > 1)
		lister->splits_per_second *=
			Min(map->npartitions,
				query->problem->options->split_loader_concurrency);
	PlanGroup(lister);
}

void
StartListings(SimulatedQuery *query)
{
	int nscans = query->problem->plan->nscans;

	query->listers =
		MemoryContextAllocZero(query->context, sizeof(Lister) * nscans);
	for (int s = 0; s < nscans && !QueryHasEnded(query->run); s++)
		StartListing(query, s);
}

void
StopListings(SimulatedQuery *query)
{
	for (int s = 0; query->listers && s < query->problem->plan->nscans; s++)
		CancelEvent(&query->simulation->clock, &query->listers[s].event);
}

/* The splits_fetched hook. */
void
NoteFetch(RunQuery *run, int scan)
{
	SimulatedQuery *query = QueryOwner(run);

	if (query->listers == NULL || !query->listers[scan].paused)
		return;
	query->listers[scan].paused = false;
	dlist_push_tail(&query->simulation->resumed, &query->listers[scan].link);
}

void
ResumeListing(dlist_node *link)
{
	Lister *lister = dlist_container(Lister, link, link);

	if (!QueryHasEnded(lister->query->run))
		PlanGroup(lister);
}
