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

/* With fewer units a node, rounding a flow moves more of them than a search. */
#define MIN_UNITS_FOR_FLOW 32

/* A flow aims this far below the goal, to leave room for rounding. */
#define FLOW_MARGIN (MILLION / 200)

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
BoundByLargestUnit(const DenseUnits *units, const NodeLoads *loads, Bound bound)
{
	int64 harmless = PG_INT64_MAX;

	for (int node = 0; node < loads->nnodes; node++)
		harmless =
			Min(harmless, WeightAtLoad(bound.load, loads->capacity[node]) -
							  loads->weight[node]);

	for (uint32 unit = 0; unit < units->count; unit++)
	{
		int64	  weight = units->weights[unit];
		NodeIndex node;

		if (weight <= harmless)
			continue;
		CHECK_FOR_INTERRUPTS();
		node = LeastLoadedNode(loads, ListOf(units, unit),
							   ListLength(units, unit), weight);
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
RelaxUngrouped(const DenseUnits *units, const NodeLoads *loads,
			   const NodeIndex *choice, const int64 *offered,
			   Relaxation *relaxed)
{
	relaxed->group_of = NULL;
	relaxed->has_flow = units->count < MANY_UNITS;
	if (relaxed->has_flow)
	{
		NetworkOfUnits(units, 0, choice, &relaxed->network);
		relaxed->bound = BalanceFlow(&relaxed->network, loads);
	}
	else
		relaxed->bound = PourOffered(offered, units->total, 1, loads,
									 AllocArray(int64, loads->nnodes));
}

/* Adopt another choice of nodes, if its highest load is lower. */
static void
KeepBetter(Assignment *assignment, const NodeIndex *choice)
{
	const DenseUnits *units = assignment->units;
	NodeLoads		  trial = CopyLoads(assignment->before);

	for (uint32 unit = 0; unit < units->count; unit++)
		trial.weight[choice[unit]] += units->weights[unit];
	if (!IsWithin(assignment, HighestLoad(&trial, assignment->before)))
	{
		memcpy(assignment->choice, choice, sizeof(NodeIndex) * units->count);
		memcpy(assignment->loads->weight, trial.weight,
			   sizeof(int64) * trial.nnodes);
	}
	pfree(trial.weight);
}

static inline uint32
FullestArc(const Network *network, uint32 group)
{
	uint32 best = network->start[group];

	for (uint32 arc = best + 1; arc < network->start[group + 1]; arc++)
		best = *ArcFlow(network, arc) > *ArcFlow(network, best) ? arc : best;
	return best;
}

/* Send each unit, largest first, down its group's arc with most flow left. */
static void
TryFollowingFlow(Assignment *assignment, Relaxation *relaxed,
				 const uint32 *order)
{
	const DenseUnits *units = assignment->units;
	Network			 *network = &relaxed->network;
	NodeIndex		 *choice = AllocArray(NodeIndex, units->count);

	for (uint32 i = 0; i < units->count; i++)
	{
		uint32 unit = order[i];
		uint32 group = relaxed->group_of ? relaxed->group_of[unit] : unit;
		uint32 best = FullestArc(network, group);

		CHECK_FOR_INTERRUPTS_AT(i);
		*ArcFlow(network, best) -= units->weights[unit];
		choice[unit] = network->nodes[best];
	}
	KeepBetter(assignment, choice);
	pfree(choice);
}

/*
 * If sizes are within a factor of two, how many units a node gets matters more
 * than which.  So try balancing them as if they were equal.
 */
static void
TryEqualCounts(Assignment *assignment, const uint32 *order)
{
	DenseUnits alike = *assignment->units;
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

/* Tries other starts and then a search, until the bound is nearly reached. */
static void
Improve(Assignment *assignment, Relaxation *relaxed, const uint32 *order)
{
	const DenseUnits *units = assignment->units;
	Load			  goal = GoodEnoughLoad(units, relaxed->bound.load);

	if (!IsWithin(assignment, goal) && !relaxed->has_flow &&
		units->count <= MAX_UNGROUPED_FLOW)
	{
		relaxed->has_flow = true;
		NetworkOfUnits(units, 0, assignment->choice, &relaxed->network);
		goal = HigherLoad(
			goal, GoodEnoughLoad(
					  units,
					  BalanceFlow(&relaxed->network, assignment->before).load));
	}
	if (!IsWithin(assignment, goal) && relaxed->has_flow)
		TryFollowingFlow(assignment, relaxed, order);
	if (!IsWithin(assignment, goal))
		TryEqualCounts(assignment, order);

	if (units->count >= MANY_UNITS)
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
AssignUntil(const DenseUnits *units, NodeLoads *loads, NodeIndex *choice,
			const Load *enough)
{
	NodeLoads  before = CopyLoads(loads);
	Assignment assignment = {units, &before, loads, choice, enough};
	uint32	  *order = OrderBySize(units);
	int64	  *offered = AllocArray(int64, loads->nnodes);
	Relaxation relaxed = {.group_of = AllocArray(uint16, units->count)};

	AssignGreedily(units, order, loads, choice, offered);
	if (HasDoneEnough(&assignment))
		return (Bound){NO_LOAD, NO_UNIT};

	relaxed.has_flow = GroupUnits(units, &relaxed.network, relaxed.group_of);
	if (relaxed.has_flow)
		relaxed.bound = BalanceFlow(&relaxed.network, &before);
	else
		RelaxUngrouped(units, &before, choice, offered, &relaxed);
	relaxed.bound = BoundByLargestUnit(units, &before, relaxed.bound);

	Improve(&assignment, &relaxed, order);
	pfree(order);
	return relaxed.bound;
}

Bound
AssignUnequalUnits(const DenseUnits *units, NodeLoads *loads, NodeIndex *choice)
{
	return AssignUntil(units, loads, choice, NULL);
}

void
AssignUnequalUnitsBelow(const DenseUnits *units, NodeLoads *loads,
						NodeIndex *choice, Load enough)
{
	AssignUntil(units, loads, choice, &enough);
}

/*
 * Passes weight from the nodes above a goal to the nearest with room.  The flow
 * tries units in the order given, and large ones shift most for a move.
 */
static void
ShedByFlow(Assignment *assignment, Load goal)
{
	const DenseUnits *units = assignment->units;
	NodeLoads		 *loads = assignment->loads;
	uint32			 *order = OrderBySize(units);
	DenseUnits		  sorted = SelectUnits(units, order, units->count);
	int64			 *excess = AllocArray(int64, loads->nnodes);
	Network			  network;

	goal.weight -= RaiseLoad(goal, FLOW_MARGIN).weight - goal.weight;
	for (int node = 0; node < loads->nnodes; node++)
		excess[node] =
			loads->weight[node] - WeightAtLoad(goal, loads->capacity[node]);
	NetworkOfUnits(
		&sorted, 0,
		GatherArray(assignment->choice, (int32 *) order, units->count),
		&network);
	RouteExcess(&network, loads->nnodes, excess);

	for (uint32 i = 0; i < units->count; i++)
	{
		NodeIndex *choice = &assignment->choice[order[i]];

		loads->weight[*choice] -= sorted.weights[i];
		*choice = network.nodes[FullestArc(&network, i)];
		loads->weight[*choice] += sorted.weights[i];
	}
}

void
MendUnequalUnits(Assignment *assignment, Load goal)
{
	const DenseUnits *units = assignment->units;

	/* A search is slow to pass much weight along a ring; a flow is not. */
	if (units->count <= MAX_UNGROUPED_FLOW &&
		units->count / assignment->loads->nnodes >= MIN_UNITS_FOR_FLOW)
		ShedByFlow(assignment, goal);
	LowerWithFewMoves(assignment, goal);
	UndoNeedlessMoves(assignment, goal);
}

Bound
BoundUnequalUnits(const DenseUnits *units, const NodeLoads *loads)
{
	Relaxation relaxed;

	if (GroupUnits(units, &relaxed.network, NULL))
		relaxed.bound = BalanceFlow(&relaxed.network, loads);
	else
		RelaxUngrouped(units, loads, NULL, OfferedWeights(units, loads->nnodes),
					   &relaxed);
	return BoundByLargestUnit(units, loads, relaxed.bound);
}
