/*
 * solve.c
 *	  Assigning any mix of pinned and remote units.
 *
 * Pinned units go first, and remote ones fill the gaps.  For equal weights that
 * is optimal.  For unequal ones a large remote unit may find no gap to fit, so
 * a problem that is small enough ends with a search over all its units.
 */
#include "postgres.h"

#include "solver/key_order.h"
#include "solver/level.h"
#include "solver/pinned.h"
#include "solver/search.h"
#include "solver/solve.h"

/* That search is skipped if units times nodes exceed this. */
#define MAX_SEARCHED_ENTRIES 1000000

/* The pinned units, or the remote ones. */
typedef struct Subset
{
	DenseUnits units;
	uint32	  *positions; /* among all units; NULL if these are all */
} Subset;

typedef struct Mix
{
	DenseUnits	  all;
	Subset		  pinned;
	Subset		  remote;
	const uint32 *keys; /* of the remote units */
} Mix;

static inline uint32
PositionOf(const Subset *subset, uint32 unit)
{
	return subset->positions ? subset->positions[unit] : unit;
}

static void
SortOut(const Units *units, Mix *mix)
{
	uint32	nremote = units->all_remote ? units->count : 0;
	uint32	npinned = 0;
	uint32 *keys;

	*mix = (Mix){.all = MakeDense(units), .keys = units->keys};
	if (units->remote)
	{
		nremote = 0;
		for (int unit = 0; unit < units->count; unit++)
			nremote += units->remote[unit];
	}
	if (nremote == 0 || nremote == units->count)
	{
		(nremote == 0 ? &mix->pinned : &mix->remote)->units = mix->all;
		return;
	}

	mix->pinned.positions = AllocArray(uint32, units->count - nremote);
	mix->remote.positions = AllocArray(uint32, nremote);
	mix->keys = keys = AllocArray(uint32, nremote);
	for (int unit = 0; unit < units->count; unit++)
	{
		if (units->remote[unit])
		{
			keys[unit - npinned] = units->keys[unit];
			mix->remote.positions[unit - npinned] = unit;
		}
		else
			mix->pinned.positions[npinned++] = unit;
	}
	mix->pinned.units = SelectUnits(&mix->all, mix->pinned.positions, npinned);
	mix->remote.units = SelectUnits(&mix->all, mix->remote.positions, nremote);
}

/* The weight of the units that cannot go outside a set of nodes. */
static int64
WeightInside(const Mix *mix, const NodeSet *nodes)
{
	const DenseUnits *pinned = &mix->pinned.units;
	int64			  weight = mix->remote.units.total;

	for (uint32 unit = 0; unit < pinned->count; unit++)
	{
		bool inside = true;

		CHECK_FOR_INTERRUPTS_AT(unit);
		for (uint32 i = 0; i < ListLength(pinned, unit); i++)
			inside &= nodes->member[ListOf(pinned, unit)[i]];
		weight += inside ? WeightOf(pinned, unit) : 0;
	}
	return weight;
}

/* Extend the pinned units' bound to all units. */
static Bound
BoundMix(const Mix *mix, Bound bound, const NodeSet *nodes,
		 const NodeLoads *loads)
{
	int64	  piece = mix->all.weights ? 1 : mix->all.weight;
	Pour	  pour;
	Bound	  largest;
	Load	  level;
	NodeLoads unseeded = *loads;

	if (bound.unit != NO_UNIT)
		bound.unit = PositionOf(&mix->pinned, bound.unit);
	if (mix->remote.units.count == 0)
		return bound;

	pour = (Pour){nodes->nodes, nodes->count, NULL,
				  WeightInside(mix, nodes) / piece, piece};

	/* The seed picks among equal fractions, which RaiseLoad() rounds apart. */
	unseeded.seed = 0;
	level = PourEvenly(&pour, &unseeded, AllocArray(int64, loads->nnodes));
	if (CompareLoads(level, bound.load) >= 0)
		bound = (Bound){level, NO_UNIT, nodes->member};

	largest = BoundByLargestRemote(&mix->remote.units, nodes, loads);
	largest.unit = PositionOf(&mix->remote, largest.unit);
	return CompareLoads(largest.load, bound.load) > 0 ? largest : bound;
}

/*
 * Turns all units into pinned ones, by having each remote unit list every node.
 * The remote units come last, in order of key.  positions[] gets each unit's
 * position in mix->all.
 */
static DenseUnits
PinEverywhere(const Mix *mix, const NodeSet *nodes, uint32 *positions)
{
	const DenseUnits *pinned = &mix->pinned.units;
	uint32			 *order = OrderByKey(&mix->remote.units, mix->keys);
	uint32			 *start = AllocArray(uint32, mix->all.count + 1);
	int64			 *weights = AllocArray(int64, mix->all.count);
	NodeIndex		 *lists;

	start[0] = 0;
	for (uint32 i = 0; i < mix->all.count; i++)
	{
		bool is_pinned = i < pinned->count;

		positions[i] = is_pinned
						   ? PositionOf(&mix->pinned, i)
						   : PositionOf(&mix->remote, order[i - pinned->count]);
		weights[i] = mix->all.weights[positions[i]];
		start[i + 1] =
			start[i] + (is_pinned ? ListLength(pinned, i) : nodes->count);
	}

	lists = AllocArray(NodeIndex, start[mix->all.count]);
	for (uint32 i = 0; i < mix->all.count; i++)
		memcpy(&lists[start[i]],
			   i < pinned->count ? ListOf(pinned, i) : nodes->nodes,
			   sizeof(NodeIndex) * (start[i + 1] - start[i]));
	return (DenseUnits){mix->all.count, start,		lists,
						weights,		weights[0], mix->all.total};
}

/* Searches over all units, unless they are too many or within the goal. */
static void
SearchTogether(const Mix *mix, const NodeSet *nodes, Assignment *whole,
			   Load goal, void (*search)(Assignment *, Load))
{
	uint32	  *positions;
	DenseUnits units;
	Assignment searched = {&units, whole->before, whole->loads};

	if (IsWithin(whole, goal) ||
		(int64) mix->all.count * nodes->count > MAX_SEARCHED_ENTRIES)
		return;

	positions = AllocArray(uint32, mix->all.count);
	units = PinEverywhere(mix, nodes, positions);
	searched.choice =
		GatherArray(whole->choice, (int32 *) positions, units.count);
	searched.usual = GatherArray(whole->usual ? whole->usual : whole->choice,
								 (int32 *) positions, units.count);
	search(&searched, goal);
	UndoNeedlessMoves(&searched, goal);
	for (uint32 i = 0; i < units.count; i++)
		whole->choice[positions[i]] = searched.choice[i];
}

/* The array in which a solver is to put a subset's choices. */
static NodeIndex *
ChoicesOf(const Subset *subset, NodeIndex *choice)
{
	return subset->positions ? AllocArray(NodeIndex, subset->units.count)
							 : choice;
}

static void
CopyChoices(const Subset *subset, const NodeIndex *from, NodeIndex *choice)
{
	for (uint32 unit = 0; subset->positions && unit < subset->units.count;
		 unit++)
		choice[subset->positions[unit]] = from[unit];
}

/* Assigns the remote units, on top of the pinned ones. */
static void
AssignRemoteUnits(const Mix *mix, const Spread *spread, Load bound,
				  Assignment *whole)
{
	const DenseUnits *remote = &mix->remote.units;
	NodeIndex		 *chosen = ChoicesOf(&mix->remote, whole->choice);
	NodeLoads		  pinned = CopyLoads(whole->loads);
	bool			  fitted =
		SpreadUnits(remote, mix->keys, spread, true, whole->loads, chosen);
	Load goal;

	CopyChoices(&mix->remote, chosen, whole->choice);
	if (mix->all.weights == NULL)
		return;

	goal = HigherLoad(GoodEnoughLoad(&mix->all, bound),
					  RaiseLoad(bound, AllowedImbalance(remote, spread)));
	if (!fitted)
		SearchTogether(mix, spread->nodes, whole, goal, TryFewMoves);
	if (!fitted && !IsWithin(whole, goal))
	{
		memcpy(whole->loads->weight, pinned.weight,
			   sizeof(int64) * pinned.nnodes);
		SpreadUnits(remote, mix->keys, spread, false, whole->loads, chosen);
		CopyChoices(&mix->remote, chosen, whole->choice);
	}
	SearchTogether(mix, spread->nodes, whole, goal, LowerHighestLoad);
}

Bound
SolveUnits(const Units *units, const Spread *spread, NodeLoads *loads,
		   NodeIndex *choice)
{
	NodeLoads  before = CopyLoads(loads);
	Bound	   bound = {NO_LOAD, NO_UNIT};
	NodeIndex *chosen;
	Mix		   mix;

	SortOut(units, &mix);
	if (mix.pinned.units.count > 0)
	{
		chosen = ChoicesOf(&mix.pinned, choice);
		bound = AssignPinnedUnits(&mix.pinned.units, loads, chosen);
		CopyChoices(&mix.pinned, chosen, choice);
	}
	bound = BoundMix(&mix, bound, spread->nodes, &before);
	if (mix.remote.units.count > 0)
		AssignRemoteUnits(&mix, spread, bound.load,
						  &(Assignment){&mix.all, &before, loads, choice});
	return bound;
}

void
MendUnits(const Units *units, const NodeSet *nodes, Assignment *assignment,
		  Load goal)
{
	Mix mix;

	if (IsWithin(assignment, goal))
		return;
	SortOut(units, &mix);
	if (mix.remote.units.count == 0)
		MendUnequalUnits(assignment, goal);
	else
		SearchTogether(&mix, nodes, assignment, goal, LowerWithFewMoves);
}

int32
RemoteImbalance(const Units *units, const Spread *spread)
{
	Mix mix;

	SortOut(units, &mix);
	return mix.remote.units.count > 0
			   ? AllowedImbalance(&mix.remote.units, spread)
			   : 0;
}

Bound
BoundUnits(const Units *units, const NodeSet *nodes, const NodeLoads *loads)
{
	Bound bound = {NO_LOAD, NO_UNIT};
	Mix	  mix;

	SortOut(units, &mix);
	if (mix.pinned.units.count > 0)
		bound = BoundPinnedUnits(&mix.pinned.units, loads);
	return BoundMix(&mix, bound, nodes, loads);
}
