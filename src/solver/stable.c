/*
 * stable.c
 *	  Assignments that change little when nodes leave or return.
 *
 * Nothing remembers the last assignment, but the catalog does know which nodes
 * are out.  So the units are first assigned as if none were, which always gives
 * the same result.  Then the "orphans", those that this put on a node that is
 * out, are placed again, and others move only as far as balance requires.
 */
#include "postgres.h"

#include "solver/homes.h"
#include "solver/pinned.h"
#include "solver/solve.h"
#include "solver/stable.h"

/*
 * From MIN_TOLERANT_UNITS unequal units on, the highest load may end 1% above
 * the best that is known.  Closing that gap would move most of them.
 */
#define TOLERANCE (MILLION / 100)
#define MIN_TOLERANT_UNITS 100

#define NO_BOUND ((Bound){NO_LOAD, NO_UNIT})

NodeIndex
HomeOfUnit(const Units *units, int unit, const Spread *spread,
		   const NodeLoads *loads)
{
	NodeLoads seeded = *loads;
	Homes	  homes;

	/* As in SpreadUnits(), what any node can read ignores the seed. */
	if (UnitIsRemote(units, unit))
		seeded.seed = 0;
	if (UnitHostCount(units, unit) > 0)
		return HomeAmong(UnitHosts(units, unit), UnitHostCount(units, unit),
						 units->keys[unit], spread->identities, &seeded);
	StartHomes(&homes, spread->nodes, spread->identities, loads, 1);
	return HomeOf(&homes, units->keys[unit]);
}

static bool
AreEqualAndPinned(const Units *units, DenseUnits *dense)
{
	if (units->all_remote || units->remote)
		return false;
	*dense = MakeDense(units);
	return dense->weights == NULL;
}

/*
 * Assigns the units with no regard to nodes that are out.  Equal pinned units
 * start from their homes, unless there are too many to hash quickly.
 */
static Bound
SolveAfresh(const Units *units, const Spread *spread, NodeLoads *loads,
			NodeIndex *choice)
{
	DenseUnits dense;

	if (units->count >= MANY_UNITS || !AreEqualAndPinned(units, &dense))
		return SolveUnits(units, spread, loads, choice);
	for (int unit = 0; unit < units->count; unit++)
	{
		CHECK_FOR_INTERRUPTS();
		choice[unit] = HomeOfUnit(units, unit, spread, loads);
	}
	MendEqualUnits(&dense, NULL, loads, choice);
	return NO_BOUND;
}

/* Places the orphans on top of the others, and adds all weights to "loads". */
static void
PlaceOrphans(const Units *units, const Spread *spread, NodeLoads *loads,
			 NodeIndex *choice)
{
	int32	  *positions = AllocArray(int32, units->count);
	int		   count = 0;
	Units	   orphans;
	NodeIndex *chosen;

	for (int unit = 0; unit < units->count; unit++)
	{
		CHECK_FOR_INTERRUPTS_AT(unit);
		if (UnitIsRemote(units, unit) ? spread->nodes->member[choice[unit]]
									  : UnitHasHost(units, unit, choice[unit]))
			loads->weight[choice[unit]] += UnitWeight(units, unit);
		else
			positions[count++] = unit;
	}
	if (count > 0)
	{
		orphans = PickUnits(units, positions, count);
		chosen = AllocArray(NodeIndex, count);
		SolveUnits(&orphans, spread, loads, chosen);
		for (int i = 0; i < count; i++)
			choice[positions[i]] = chosen[i];
	}
	pfree(positions);
}

/*
 * Mends the usual assignment of equal pinned units.  Where units have homes, an
 * orphan starts from its home among the hosts that are left, so that it stays
 * there when yet another node leaves.
 */
static void
MendEqual(const Units *units, const DenseUnits *dense, const Spread *spread,
		  NodeLoads *loads, NodeIndex *choice)
{
	NodeIndex *usual = AllocArray(NodeIndex, units->count);

	memcpy(usual, choice, sizeof(NodeIndex) * units->count);
	if (units->count >= MANY_UNITS)
	{
		NodeLoads trial = CopyLoads(loads);

		PlaceOrphans(units, spread, &trial, choice);
	}
	else
	{
		for (int unit = 0; unit < units->count; unit++)
			if (!UnitHasHost(units, unit, choice[unit]))
				choice[unit] = HomeOfUnit(units, unit, spread, loads);
	}
	MendEqualUnits(dense, usual, loads, choice);
}

/* How far above the best known load the units may end, in millionths. */
static int32
Tolerance(const DenseUnits *units, const Spread *spread)
{
	if (units->weights == NULL || units->count < MIN_TOLERANT_UNITS ||
		spread->imbalance == 0)
		return 0;
	return TOLERANCE;
}

/*
 * Mends the usual assignment of unequal or remote units.  If that ends too far
 * from the bound, and a fresh assignment is clearly better, takes that instead.
 */
static Bound
MendOthers(const Units *units, const Spread *spread, NodeLoads *loads,
		   NodeIndex *choice)
{
	NodeLoads  before = CopyLoads(loads);
	NodeLoads  fresh = CopyLoads(loads);
	Bound	   bound = BoundUnits(units, spread->nodes, loads);
	Spread	   whole = *spread;
	DenseUnits dense = MakeDense(units);
	int32	   tolerance = Tolerance(&dense, spread);
	Load	   goal = RaiseLoad(bound.load, tolerance);
	NodeIndex *other;

	if (spread->nodes)
	{
		/* The orphans are allowed the imbalance that all the units would be. */
		whole.imbalance = AllowedImbalance(&dense, spread);

		/* ImproveUnits() adds that to the goal, in place of the tolerance. */
		if (whole.imbalance > 0)
			goal = bound.load;
	}
	PlaceOrphans(units, &whole, loads, choice);
	if (ImproveUnits(units, spread, goal, &before, loads, choice))
		return bound;

	other = AllocArray(NodeIndex, units->count);
	SolveUnits(units, spread, &fresh, other);
	if (CompareLoads(RaiseLoad(HighestLoad(&fresh, &before), tolerance),
					 HighestLoad(loads, &before)) < 0)
	{
		memcpy(loads->weight, fresh.weight, sizeof(int64) * loads->nnodes);
		memcpy(choice, other, sizeof(NodeIndex) * units->count);
	}
	return bound;
}

/*
 * Such units are always assigned afresh: keeping one on its usual node could
 * take the room that another needs to be read locally.
 */
static bool
AnyRemoteHasHosts(const Units *units)
{
	for (int unit = 0;
		 (units->all_remote || units->remote) && unit < units->count; unit++)
		if (UnitIsRemote(units, unit) && UnitHostCount(units, unit) > 0)
			return true;
	return false;
}

Bound
SolveStably(const Units *units, const Usual *usual, const Spread *spread,
			NodeLoads *loads, NodeIndex *choice)
{
	NodeLoads  idle = *loads;
	Spread	   everywhere = *spread;
	DenseUnits dense;
	bool	   equal;
	Bound	   bound;

	if (usual == NULL || AnyRemoteHasHosts(units))
		return SolveAfresh(units, spread, loads, choice);

	equal = AreEqualAndPinned(units, &dense);
	if (equal && usual->usable && units->count >= MANY_UNITS)
	{
		DenseUnits all = dense;

		all.start = usual->units.host_start;
		all.nodes = usual->units.hosts;
		if (AssignGroupsWithout(&all, usual->usable, loads, choice, &bound))
			return bound;
	}

	idle.weight = AllocZeroArray(int64, loads->nnodes);
	everywhere.nodes = usual->nodes;
	SolveAfresh(&usual->units, &everywhere, &idle, choice);
	if (!equal)
		return MendOthers(units, spread, loads, choice);
	MendEqual(units, &dense, spread, loads, choice);
	return NO_BOUND;
}
