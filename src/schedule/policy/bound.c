/*
 * bound.c
 *	  A load that no assignment can stay under, and what sets it.
 *
 * If all units weigh the same, the bound is the optimum.  Otherwise it is the
 * higher of the largest unit's load and the optimum of units that could be cut.
 */
#include "postgres.h"

#include "schedule/policy/bound.h"
#include "solver/solve.h"

/* What any node that takes a unit must read of replicated scans as well. */
static int64
LeastReplicatedWeight(const PlanUnits *all)
{
	int64 least = PG_INT64_MAX;

	for (int p = 0; p < all->nparts; p++)
		least = Min(least, all->parts[p].fragment->replicated_weight);
	return least;
}

static bool
CoversAll(const bool *member, const NodeSet *nodes)
{
	for (int i = 0; i < nodes->count; i++)
		if (!member[nodes->nodes[i]])
			return false;
	return nodes->count > 0;
}

/* A unit that by itself fills one of the nodes that set a bound, or NO_UNIT. */
static int
FindFillingUnit(const PlanUnits *all, Bound bound)
{
	const Units *units = &all->units;
	int64		 weight = bound.load.weight - LeastReplicatedWeight(all);

	for (int unit = 0; unit < units->count; unit++)
		if (UnitWeight(units, unit) == weight &&
			(UnitIsRemote(units, unit) ||
			 bound.nodes[UnitHosts(units, unit)[0]]))
			return unit;
	return NO_UNIT;
}

static LoadBound *
DescribeBound(const Problem *problem, const PlanUnits *all, Bound bound)
{
	LoadBound *result = palloc0(sizeof(LoadBound));

	/* Unless every node is needed, a single unit is the plainer cause. */
	if (bound.unit == NO_UNIT &&
		(all->units.count < Max(problem->eligible->count, 2) ||
		 !CoversAll(bound.nodes, problem->eligible)))
		bound.unit = FindFillingUnit(all, bound);

	result->weight = bound.load.weight;
	result->capacity = bound.load.capacity;
	if (bound.unit != NO_UNIT)
	{
		const UnitsPart *part = &all->parts[all->nparts - 1];

		while (part->first > bound.unit)
			part--;
		result->cause = BOUND_LARGE_UNIT;
		result->fragment = part->fragment;
		result->scan = part->scan;
		result->unit = bound.unit - part->first;
	}
	else if (CoversAll(bound.nodes, problem->eligible))
		result->cause = BOUND_EVEN_SHARE;
	else
	{
		result->cause = BOUND_FEW_NODES;
		result->nodes = MakeNodeSet(bound.nodes, problem->topology->nnodes);
	}
	return result;
}

void
RememberBound(Schedule *schedule, const PlanUnits *all, Bound bound)
{
	schedule->bound = DescribeBound(schedule->problem, all, bound);
}

const LoadBound *
ScheduleBound(Schedule *schedule)
{
	static const LoadBound NoSplits = {0, CAPACITY_SCALE, BOUND_NO_SPLITS};
	const Problem		  *problem = schedule->problem;
	PlanUnits			   all;
	NodeLoads			   loads;
	int64				   replicated;

	if (schedule->bound)
		return schedule->bound;
	all = GatherUnits(schedule);
	if (all.nparts == 0)
		return &NoSplits;

	loads =
		MakeNodeLoads(problem, AllocArray(int64, problem->topology->nnodes));
	replicated =
		Min(LeastReplicatedWeight(&all), MAX_REPLICATED_WEIGHT / loads.nnodes);
	for (int node = 0; node < loads.nnodes; node++)
		loads.weight[node] = replicated;
	schedule->bound =
		DescribeBound(problem, &all, BoundUnits(&all.units, all.nodes, &loads));
	return schedule->bound;
}
