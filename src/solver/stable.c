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

#include "solver/exact.h"
#include "solver/homes.h"
#include "solver/key_order.h"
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
PlaceOrphans(const Units *units, const Spread *spread, const NodeIndex *usual,
			 NodeLoads *loads, NodeIndex *choice)
{
	int32	  *positions = AllocArray(int32, units->count);
	int		   count = 0;
	Units	   orphans;
	NodeIndex *chosen;

	for (int unit = 0; unit < units->count; unit++)
	{
		CHECK_FOR_INTERRUPTS_AT(unit);
		choice[unit] = usual[unit];
		if (choice[unit] != NO_NODE)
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
		  const NodeIndex *usual, NodeLoads *loads, NodeIndex *choice)
{
	if (units->count >= MANY_UNITS)
	{
		NodeLoads trial = CopyLoads(loads);

		PlaceOrphans(units, spread, usual, &trial, choice);
	}
	else
	{
		for (int unit = 0; unit < units->count; unit++)
			choice[unit] = usual[unit] != NO_NODE
							   ? usual[unit]
							   : HomeOfUnit(units, unit, spread, loads);
	}
	MendEqualUnits(dense, usual, loads, choice);
}

/*
 * How far above the best known load the units may end, in millionths.  Remote
 * units with hosts are allowed as much for locality, so even a few get it.
 */
static int32
Tolerance(const DenseUnits *units, const Spread *spread, bool has_local)
{
	uint32 least = has_local ? MAX_EXACT_UNITS + 1 : MIN_TOLERANT_UNITS;

	if (units->weights == NULL || units->count < least ||
		spread->imbalance == 0)
		return 0;
	return TOLERANCE;
}

static bool
AreAllRemote(const Units *units)
{
	return units->remote ? memchr(units->remote, false, units->count) == NULL
						 : units->all_remote;
}

static bool
AnyRemoteHasHosts(const Units *units)
{
	for (int unit = 0;
		 (units->all_remote || units->remote) && unit < units->count; unit++)
		if (UnitIsRemote(units, unit) && UnitHostCount(units, unit) > 0)
			return true;
	return false;
}

/* Pins each unit that has hosts to those and to its usual node. */
static Units
PinToHosts(const Units *units, const NodeIndex *usual)
{
	Units	   pinned = *units;
	uint32	  *start = AllocArray(uint32, units->count + 1);
	bool	  *remote = AllocArray(bool, units->count);
	NodeIndex *hosts =
		AllocArray(NodeIndex, units->host_start[units->count] -
								  units->host_start[0] + units->count);

	start[0] = 0;
	for (int unit = 0; unit < units->count; unit++)
	{
		int length = UnitHostCount(units, unit);

		CHECK_FOR_INTERRUPTS_AT(unit);
		memcpy(&hosts[start[unit]], UnitHosts(units, unit),
			   sizeof(NodeIndex) * length);
		remote[unit] = length == 0;
		if (length > 0 && usual[unit] != NO_NODE &&
			!UnitHasHost(units, unit, usual[unit]))
			hosts[start[unit] + length++] = usual[unit];
		start[unit + 1] = start[unit] + length;
	}
	pinned.host_start = start;
	pinned.hosts = hosts;
	pinned.remote = remote;
	return pinned;
}

/*
 * The load at which mending stops, if "reached" is the best that is known.  An
 * imbalance that allows for that takes the place of the tolerance.
 */
static Load
MendingGoal(const DenseUnits *units, Load bound, Load reached, int32 imbalance,
			int32 tolerance)
{
	Load goal = RaiseLoad(bound, imbalance);

	if (imbalance == 0 || CompareLoads(reached, goal) > 0)
		goal = RaiseLoad(reached, tolerance);
	return units->weights ? HigherLoad(goal, GoodEnoughLoad(units, bound))
						  : goal;
}

/*
 * Mends the usual assignment of unequal or remote units.  If the orphans do not
 * fit near the bound, a fresh assignment shows what load can be reached, and is
 * the last resort.
 */
static Bound
MendOthers(const Units *units, const Spread *spread, const NodeIndex *usual,
		   NodeLoads *loads, NodeIndex *choice)
{
	NodeLoads  before = CopyLoads(loads);
	NodeLoads  fresh = CopyLoads(loads);
	Bound	   bound = BoundUnits(units, spread->nodes, loads);
	DenseUnits dense = MakeDense(units);
	Assignment mended = {&dense, &before, loads, choice, .usual = usual};
	bool	   has_local = dense.weights && AnyRemoteHasHosts(units);
	Units	   local = has_local ? PinToHosts(units, usual) : *units;
	int32	   tolerance = Tolerance(&dense, spread, has_local);
	Spread	   whole = *spread;
	Load	   goal;
	NodeIndex *other;

	/* The orphans are allowed the imbalance of all the remote units. */
	whole.imbalance = RemoteImbalance(units, spread);
	PlaceOrphans(&local, &whole, usual, loads, choice);
	goal =
		MendingGoal(&dense, bound.load, bound.load, whole.imbalance, tolerance);
	if (IsWithin(&mended, goal))
		return bound;

	other = AllocArray(NodeIndex, units->count);
	SolveUnits(units, spread, &fresh, other);
	goal = MendingGoal(&dense, bound.load, HighestLoad(&fresh, &before),
					   whole.imbalance, tolerance);

	/*
	 * A remote read costs every query, where a move costs only the next.  So
	 * try the hosts first, and never leave them in search of an exact load.
	 */
	if (has_local)
	{
		Load least = BoundUnits(&local, spread->nodes, &before).load;

		MendUnits(&local, spread->nodes, &mended,
				  HigherLoad(goal, RaiseLoad(least, tolerance)));
	}
	if (dense.weights && (!has_local || tolerance > 0))
		MendUnits(units, spread->nodes, &mended, goal);
	if (!IsWithin(&mended, goal))
	{
		memcpy(loads->weight, fresh.weight, sizeof(int64) * loads->nnodes);
		memcpy(choice, other, sizeof(NodeIndex) * units->count);
	}
	return bound;
}

/*
 * Mends remote units, some of which have hosts.  As in SpreadUnits(), neither
 * their order nor the seed may matter.
 */
static Bound
MendRemote(const Units *units, const Spread *spread, const NodeIndex *usual,
		   NodeLoads *loads, NodeIndex *choice)
{
	DenseUnits dense = MakeDense(units);
	Spread	   again = *spread;
	NodeLoads  unseeded = *loads;
	int32	  *order;
	Units	   sorted;
	NodeIndex *chosen;
	Bound	   bound;

	/* Spreading equal ones again keeps as many local as can be. */
	again.usual = usual;
	if (dense.weights == NULL)
		return SolveUnits(units, &again, loads, choice);

	order = (int32 *) OrderByKey(&dense, units->keys);
	sorted = PickUnits(units, order, units->count);
	chosen = AllocArray(NodeIndex, units->count);
	unseeded.seed = 0;
	bound = MendOthers(&sorted, spread, GatherArray(usual, order, units->count),
					   &unseeded, chosen);
	for (int i = 0; i < units->count; i++)
		choice[order[i]] = chosen[i];
	if (bound.unit != NO_UNIT)
		bound.unit = order[bound.unit];
	return bound;
}

/* By unit: its node if none were out, or NO_NODE for an orphan. */
static NodeIndex *
UsualNodes(const Units *units, const Usual *usual, const Spread *spread,
		   const NodeLoads *loads)
{
	NodeIndex *choice = AllocArray(NodeIndex, units->count);
	NodeLoads  idle = *loads;
	Spread	   everywhere = *spread;

	idle.weight = AllocZeroArray(int64, loads->nnodes);
	everywhere.nodes = usual->nodes;
	SolveAfresh(&usual->units, &everywhere, &idle, choice);
	for (int unit = 0; unit < units->count; unit++)
	{
		CHECK_FOR_INTERRUPTS_AT(unit);
		if (UnitIsRemote(units, unit) ? !spread->nodes->member[choice[unit]]
									  : !UnitHasHost(units, unit, choice[unit]))
			choice[unit] = NO_NODE;
	}
	return choice;
}

Bound
SolveStably(const Units *units, const Usual *usual, const Spread *spread,
			NodeLoads *loads, NodeIndex *choice)
{
	NodeIndex *nodes;
	DenseUnits dense;
	bool	   equal;
	Bound	   bound;

	if (usual == NULL)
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

	nodes = UsualNodes(units, usual, spread, loads);
	if (AreAllRemote(units) && AnyRemoteHasHosts(units))
		return MendRemote(units, spread, nodes, loads, choice);
	if (!equal)
		return MendOthers(units, spread, nodes, loads, choice);
	MendEqual(units, &dense, spread, nodes, loads, choice);
	return NO_BOUND;
}
