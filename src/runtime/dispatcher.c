/*
 * dispatcher.c
 *	  How one node shares its runners: admission, then the multilevel queue.
 */
#include "postgres.h"

#include "runtime/dispatcher.h"

/* A set runs this long on one target before the target is judged. */
#define ADJUSTMENT_INTERVAL (100 * NS_PER_MS)

static int
CompareTurns(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const DriverSet *x =
		pairingheap_const_container(DriverSet, candidate_link, a);
	const DriverSet *y =
		pairingheap_const_container(DriverSet, candidate_link, b);

	return x->turn < y->turn ? 1 : -1;
}

void
DispatcherInit(Dispatcher *dispatcher, const DispatcherConfig *config,
			   MemoryContext context)
{
	*dispatcher = (Dispatcher){.config = *config};
	LevelQueueInit(&dispatcher->queue, config->multiplier, context);
	dispatcher->candidates.ph_compare = CompareTurns;
	dlist_init(&dispatcher->backlogged);
}

void
DispatcherFree(Dispatcher *dispatcher)
{
	LevelQueueFree(&dispatcher->queue);
}

/* A set with no drivers is linked nowhere, and may simply be freed. */
void
DriverSetInit(DriverSet *set, Dispatcher *dispatcher, Account *account,
			  int target)
{
	*set = (DriverSet){.dispatcher = dispatcher,
					   .account = account,
					   .target = target,
					   .turn = dispatcher->turns++};
	dlist_init(&set->waiting);
}

static bool
CanAdmit(DriverSet *set, int limit)
{
	return set->admitted < Min(set->target, limit) &&
		   !dlist_is_empty(&set->waiting);
}

static void
SetCandidate(DriverSet *set, bool is_candidate)
{
	if (is_candidate == set->is_candidate)
		return;
	if (is_candidate)
		pairingheap_add(&set->dispatcher->candidates, &set->candidate_link);
	else
		pairingheap_remove(&set->dispatcher->candidates, &set->candidate_link);
	set->is_candidate = is_candidate;
}

static void
ReviewCandidacy(DriverSet *set)
{
	SetCandidate(set, CanAdmit(set, set->dispatcher->config.max_per_set));
}

static void
Offer(Driver *driver)
{
	driver->state = DRIVER_READY;
	LevelQueueOffer(&driver->set->dispatcher->queue, &driver->entry);
}

static void
StopWaiting(Driver *driver)
{
	dlist_delete(&driver->entry.link.line);
	if (dlist_is_empty(&driver->set->waiting))
		dlist_delete(&driver->set->backlog_link);
}

static void
AdmitOldest(DriverSet *set)
{
	Driver *driver = dlist_head_element(Driver, entry.link.line, &set->waiting);

	StopWaiting(driver);
	set->admitted++;
	set->dispatcher->admitted++;
	if (set->dispatcher->config.on_demand)
		driver->entry.rank = set->account->rank;
	Offer(driver);
}

/* Honours one set's guarantee, then fills the node from all sets in turn. */
static void
Admit(DriverSet *set)
{
	Dispatcher *dispatcher = set->dispatcher;

	while (CanAdmit(set, dispatcher->config.guaranteed_per_set))
		AdmitOldest(set);
	ReviewCandidacy(set);

	while (dispatcher->admitted < dispatcher->config.min_drivers &&
		   !pairingheap_is_empty(&dispatcher->candidates))
	{
		set = pairingheap_container(DriverSet, candidate_link,
									pairingheap_first(&dispatcher->candidates));
		SetCandidate(set, false);
		AdmitOldest(set);
		set->turn = dispatcher->turns++;
		ReviewCandidacy(set);
	}
}

void
AddDriver(DriverSet *set, Driver *driver, bool is_leaf)
{
	Dispatcher *dispatcher = set->dispatcher;

	driver->set = set;
	driver->is_leaf = is_leaf;
	LevelQueueArrive(&dispatcher->queue, &driver->entry, set->account);
	if (!is_leaf)
	{
		Offer(driver);
		return;
	}
	if (dlist_is_empty(&set->waiting))
		dlist_push_tail(&dispatcher->backlogged, &set->backlog_link);
	dlist_push_tail(&set->waiting, &driver->entry.link.line);
	driver->state = DRIVER_WAITING;
	Admit(set);
}

/* Returns the driver that a free runner should run, or NULL. */
Driver *
TakeDriver(Dispatcher *dispatcher)
{
	Driver *driver;

	if (!DispatcherHasWork(dispatcher))
		return NULL;
	if (dispatcher->queue.length == 0)
	{
		DriverSet *set = dlist_head_element(DriverSet, backlog_link,
											&dispatcher->backlogged);

		dlist_move_tail(&dispatcher->backlogged, &set->backlog_link);
		AdmitOldest(set);
		ReviewCandidacy(set);
	}
	driver = (Driver *) LevelQueueTake(&dispatcher->queue);
	driver->state = DRIVER_RUNNING;
	return driver;
}

static void
MoveTarget(DriverSet *set, int step)
{
	set->target += step;
	set->time_at_target = 0;
	ReviewCandidacy(set);
}

/* More drivers help only if all are in use and their output is being read. */
static bool
WantsMoreDrivers(const DriverSet *set, double utilization)
{
	return utilization < STEADY_UTILIZATION && set->admitted >= set->target;
}

/* "utilization" is how full the set's output buffer is, from 0 to 1. */
void
ChargeDriver(Driver *driver, int64 used, double utilization)
{
	DriverSet *set = driver->set;

	driver->run_time += used;
	set->time_at_target += used;
	if (set->time_at_target >= ADJUSTMENT_INTERVAL &&
		WantsMoreDrivers(set, utilization))
		MoveTarget(set, 1);
	LevelQueueCharge(&set->dispatcher->queue, &driver->entry, used);
}

void
YieldDriver(Driver *driver)
{
	Assert(driver->state == DRIVER_RUNNING);
	Offer(driver);
}

/* A blocked leaf stays admitted. */
void
BlockDriver(Driver *driver)
{
	Assert(driver->state == DRIVER_RUNNING);
	driver->state = DRIVER_BLOCKED;
}

void
UnblockDriver(Driver *driver)
{
	Assert(driver->state == DRIVER_BLOCKED);
	driver->state = DRIVER_READY;
	LevelQueueWake(&driver->set->dispatcher->queue, &driver->entry);
}

void
FinishDriver(Driver *driver, double utilization)
{
	DriverSet *set = driver->set;

	if (set->time_at_target >= Min(ADJUSTMENT_INTERVAL, driver->run_time))
	{
		if (utilization > STEADY_UTILIZATION && set->target > 1)
			MoveTarget(set, -1);
		else if (WantsMoreDrivers(set, utilization))
			MoveTarget(set, 1);
	}
	RemoveDriver(driver);
}

/* Takes a driver out, whatever its state, and lets another in. */
void
RemoveDriver(Driver *driver)
{
	DriverSet *set = driver->set;

	if (driver->state == DRIVER_OUTSIDE)
		return;
	if (driver->state == DRIVER_READY)
		LevelQueueRemove(&set->dispatcher->queue, &driver->entry);
	if (driver->state == DRIVER_WAITING)
		StopWaiting(driver);
	else if (driver->is_leaf)
	{
		set->admitted--;
		set->dispatcher->admitted--;
	}
	driver->state = DRIVER_OUTSIDE;
	Admit(set);
}
