/*
 * unequal.c
 *	  A near-optimal assignment of units of unequal weight.
 *
 * Largest first is all that many units need on well mixed replicas.  It is
 * blind to distant bottlenecks, such as a gap in a ring, so when it ends short
 * of the bound, two other starts are tried before searching: following the best
 * flow of units that could be cut, and balancing the units by count.
 */
#include "postgres.h"

#include "solver/greedy.h"
#include "solver/level.h"
#include "solver/network.h"
#include "solver/pinned.h"
#include "solver/search.h"

/* Past this, a flow over ungrouped units costs more than it gains. */
#define MAX_UNGROUPED_FLOW 200000

/* The best assignment if units could be cut. */
typedef struct Relaxation
{
	Bound	bound;
	bool	has_flow;
	Network network;
	uint16 *group_of; /* NULL if each unit is a group */
} Relaxation;

/* Raise a bound to the least load that some unit causes wherever it goes. */
static Bound
BoundByLargestUnit(const SolverWork *work, const NodeLoads *loads, Bound bound)
{
	int64 harmless = PG_INT64_MAX;

	for (int node = 0; node < loads->nnodes; node++)
		harmless =
			Min(harmless, WeightAtLoad(bound.load, loads->capacity[node]) -
							  loads->weight[node]);

	for (uint32 unit = 0; unit < work->count; unit++)
	{
		int64	  weight = work->weights[unit];
		NodeIndex node;

		if (weight <= harmless)
			continue;
		CHECK_FOR_INTERRUPTS();
		node = LeastLoadedNode(loads, ListOf(work, unit),
							   ListLength(work, unit), weight);
		if (CompareLoads(LoadWith(loads, node, weight), bound.load) > 0)
			bound = (Bound){LoadWith(loads, node, weight), unit};
	}
	return bound;
}

/*
 * Find the flow if that is cheap, or else only a bound.  "choice" is NULL or a
 * good assignment, and "offered" as AssignGreedily() sets it.
 */
static void
RelaxUngrouped(const SolverWork *work, const NodeLoads *loads,
			   const NodeIndex *choice, const int64 *offered,
			   Relaxation *relaxed)
{
	relaxed->group_of = NULL;
	relaxed->has_flow = work->count < MANY_UNITS;
	if (relaxed->has_flow)
	{
		NetworkOfUnits(work, 0, choice, &relaxed->network);
		relaxed->bound = BalanceFlow(&relaxed->network, loads);
	}
	else
		relaxed->bound = PourOffered(offered, work->total, 1, loads,
									 AllocArray(int64, loads->nnodes));
}

/* Adopt another choice of nodes, if its highest load is lower. */
static void
KeepBetter(Assignment *assignment, const NodeIndex *choice)
{
	const SolverWork *work = assignment->work;
	NodeLoads		  trial = CopyLoads(assignment->before);

	for (uint32 unit = 0; unit < work->count; unit++)
		trial.weight[choice[unit]] += work->weights[unit];
	if (!IsWithin(assignment, HighestLoad(&trial, assignment->before)))
	{
		memcpy(assignment->choice, choice, sizeof(NodeIndex) * work->count);
		memcpy(assignment->loads->weight, trial.weight,
			   sizeof(int64) * trial.nnodes);
	}
	pfree(trial.weight);
}

/* Send each unit, largest first, down its group's arc with most flow left. */
static void
TryFollowingFlow(Assignment *assignment, Relaxation *relaxed,
				 const uint32 *order)
{
	const SolverWork *work = assignment->work;
	Network			 *network = &relaxed->network;
	NodeIndex		 *choice = AllocArray(NodeIndex, work->count);

	for (uint32 i = 0; i < work->count; i++)
	{
		uint32 unit = order[i];
		uint32 group = relaxed->group_of ? relaxed->group_of[unit] : unit;
		uint32 best = network->start[group];

		CHECK_FOR_INTERRUPTS_AT(i);
		for (uint32 arc = best + 1; arc < network->start[group + 1]; arc++)
			best =
				*ArcFlow(network, arc) > *ArcFlow(network, best) ? arc : best;
		*ArcFlow(network, best) -= work->weights[unit];
		choice[unit] = network->nodes[best];
	}
	KeepBetter(assignment, choice);
	pfree(choice);
}

/* Where sizes are alike, one unit too many costs more than any bad mix. */
static void
TryEqualCounts(Assignment *assignment, const uint32 *order)
{
	SolverWork alike = *assignment->work;
	NodeLoads  trial;
	NodeIndex *choice;

	if (alike.weights[order[0]] / 2 > alike.weights[order[alike.count - 1]])
		return;

	alike.weights = NULL;
	alike.weight = alike.total / alike.count;
	alike.total = alike.weight * alike.count;
	trial = CopyLoads(assignment->before);
	choice = AllocArray(NodeIndex, alike.count);
	AssignEqualUnits(&alike, &trial, choice);
	KeepBetter(assignment, choice);
	pfree(choice);
	pfree(trial.weight);
}

static bool
HasDoneEnough(const Assignment *assignment)
{
	return assignment->enough &&
		   IsEnough(assignment,
					HighestLoad(assignment->loads, assignment->before));
}

static void
Improve(Assignment *assignment, Relaxation *relaxed, const uint32 *order)
{
	const SolverWork *work = assignment->work;
	Load			  goal = GoodEnoughLoad(work, relaxed->bound.load);

	if (!IsWithin(assignment, goal) && !relaxed->has_flow &&
		work->count <= MAX_UNGROUPED_FLOW)
	{
		relaxed->has_flow = true;
		NetworkOfUnits(work, 0, assignment->choice, &relaxed->network);
		goal = HigherLoad(
			goal,
			GoodEnoughLoad(
				work, BalanceFlow(&relaxed->network, assignment->before).load));
	}
	if (!IsWithin(assignment, goal) && relaxed->has_flow)
		TryFollowingFlow(assignment, relaxed, order);
	if (!IsWithin(assignment, goal))
		TryEqualCounts(assignment, order);

	if (work->count >= MANY_UNITS)
	{
		if (!IsWithin(assignment, goal))
			EvenOutLoads(assignment);
		LowerHighestLoad(assignment, goal);
	}
	else
	{
		LowerHighestLoad(assignment, goal);
		if (!HasDoneEnough(assignment))
			EvenOutLoads(assignment);
	}
}

static Bound
AssignUntil(const SolverWork *work, NodeLoads *loads, NodeIndex *choice,
			const Load *enough)
{
	NodeLoads  before = CopyLoads(loads);
	Assignment assignment = {work, &before, loads, choice, enough};
	uint32	  *order = OrderBySize(work);
	int64	  *offered = AllocArray(int64, loads->nnodes);
	Relaxation relaxed = {.group_of = AllocArray(uint16, work->count)};

	AssignGreedily(work, order, loads, choice, offered);
	if (HasDoneEnough(&assignment))
		return (Bound){NO_LOAD, NO_UNIT};

	relaxed.has_flow = GroupUnits(work, &relaxed.network, relaxed.group_of);
	if (relaxed.has_flow)
		relaxed.bound = BalanceFlow(&relaxed.network, &before);
	else
		RelaxUngrouped(work, &before, choice, offered, &relaxed);
	relaxed.bound = BoundByLargestUnit(work, &before, relaxed.bound);

	Improve(&assignment, &relaxed, order);
	pfree(order);
	return relaxed.bound;
}

Bound
AssignUnequalUnits(const SolverWork *work, NodeLoads *loads, NodeIndex *choice)
{
	return AssignUntil(work, loads, choice, NULL);
}

void
AssignUnequalUnitsBelow(const SolverWork *work, NodeLoads *loads,
						NodeIndex *choice, Load enough)
{
	AssignUntil(work, loads, choice, &enough);
}

Bound
BoundUnequalUnits(const SolverWork *work, const NodeLoads *loads)
{
	Relaxation relaxed;

	if (GroupUnits(work, &relaxed.network, NULL))
		relaxed.bound = BalanceFlow(&relaxed.network, loads);
	else
	{
		int64 *offered = AllocZeroArray(int64, loads->nnodes);

		for (uint32 unit = 0; unit < work->count; unit++)
		{
			int64 weight = work->weights[unit];

			CHECK_FOR_INTERRUPTS_AT(unit);
			for (uint32 i = work->start[unit]; i < work->start[unit + 1]; i++)
				offered[work->nodes[i]] += weight;
		}
		RelaxUngrouped(work, loads, NULL, offered, &relaxed);
	}
	return BoundByLargestUnit(work, loads, relaxed.bound);
}
