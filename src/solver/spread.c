/*
 * spread.c
 *	  Assigning units that any node can read.
 *
 * This is consistent hashing with bounded loads (Mirrokni, Thorup and
 * Zadimoghaddam, 2018).  Every node gets a limit, and each unit takes the first
 * node with room: one that it lists, its home, or one of its further choices.
 * Units take their turns in an order drawn from their keys, and the seed is not
 * used, so the same units on the same nodes always end in the same places.
 */
#include "postgres.h"

#include "solver/homes.h"
#include "solver/key_order.h"
#include "solver/level.h"
#include "solver/pinned.h"
#include "solver/spread.h"

/* The default imbalance for MANY_UNITS or more, with at least 64 a node. */
#define BULK_IMBALANCE (MILLION / 20)
#define BULK_UNITS_PER_NODE 64

/*
 * The default imbalance for a single list of at least 64 unequal units.  If
 * those were balanced exactly, any change would move dozens.
 */
#define STEADY_IMBALANCE (MILLION / 50)
#define MIN_STEADY_UNITS 64

/*
 * Unequal units never divide exactly.  They may stay on their replicas this far
 * above an even share, and a search then moves them only for a gain.
 */
#define LOCALITY_IMBALANCE (MILLION / 100)

/* Lookups of a home that a unit gets before it compares all open nodes. */
#define PROBES 4

typedef struct Spreader
{
	const DenseUnits *units;
	const uint32	 *keys;
	const uint64	 *identities;
	const NodeIndex	 *usual;
	NodeLoads		  loads; /* the caller's weights, with a fixed seed */
	Homes			  homes;
	int64			 *limit; /* by node */
	int64 slack; /* the least by which a limit exceeds an even share */

	/*
	 * Equal units rarely divide evenly, so "spare" nodes must take one more
	 * than their limit, which brings them to their ceiling.  Which nodes do is
	 * not fixed in advance: the first to need the room get it.
	 */
	int64 *ceiling;
	int64  spare;

	NodeIndex *open; /* all nodes with room for the lightest unit */
	int		   nopen;
	int64	   lightest;
	bool	   overfull; /* some unit has fitted nowhere */
} Spreader;

static inline bool
HasLists(const DenseUnits *units)
{
	return units->start[units->count] > units->start[0];
}

int32
AllowedImbalance(const DenseUnits *units, const Spread *spread)
{
	if (spread->imbalance != AUTOMATIC_IMBALANCE)
		return spread->imbalance;
	if (units->count >= MANY_UNITS &&
		units->count / spread->nodes->count >= BULK_UNITS_PER_NODE)
		return BULK_IMBALANCE;
	if (spread->lone && units->weights && !HasLists(units) &&
		units->count >= MIN_STEADY_UNITS)
		return STEADY_IMBALANCE;
	return 0;
}

/* The least load that the largest unit causes on any of the nodes. */
Bound
BoundByLargestRemote(const DenseUnits *units, const NodeSet *nodes,
					 const NodeLoads *loads)
{
	uint32 largest = 0;
	int64  weight = WeightOf(units, 0);

	for (uint32 unit = 1; units->weights && unit < units->count; unit++)
	{
		if (units->weights[unit] > weight)
		{
			largest = unit;
			weight = units->weights[unit];
		}
	}
	return (Bound){
		LoadWith(loads,
				 LeastLoadedNode(loads, nodes->nodes, nodes->count, weight),
				 weight),
		largest};
}

/*
 * If the imbalance leaves equal units no more room than the best assignment
 * needs, limits each node to its share of that assignment.
 */
static void
TightenLimits(Spreader *spreader, const Pour *pour, Load allowed)
{
	const NodeLoads *loads = &spreader->loads;
	int64			*quota = AllocArray(int64, loads->nnodes);
	Load			 highest = PourEvenly(pour, loads, quota);

	for (int i = 0; CompareLoads(allowed, highest) <= 0 && i < pour->nnodes;
		 i++)
	{
		NodeIndex node = pour->nodes[i];
		Load full = LoadWith(loads, node, quota[node] * pour->piece_weight);

		spreader->limit[node] = full.weight;
		spreader->ceiling[node] = WeightAtLoad(highest, loads->capacity[node]);
		if (quota[node] > 0 && CompareLoads(full, highest) == 0)
		{
			spreader->limit[node] -= pour->piece_weight;
			spreader->spare++;
		}
	}
	pfree(quota);
}

/* Sets the most weight that each node may hold. */
static void
SetLimits(Spreader *spreader, const Spread *spread)
{
	const DenseUnits *units = spreader->units;
	const NodeLoads	 *loads = &spreader->loads;
	const NodeSet	 *nodes = spread->nodes;
	int64			  piece = units->weights ? 1 : units->weight;
	Pour pour = {nodes->nodes, nodes->count, NULL, units->total / piece, piece};
	Load even = WaterLevel(&pour, loads);
	Load allowed = RaiseLoad(even, AllowedImbalance(units, spread));

	if (units->weights && HasLists(units))
	{
		if (spread->imbalance == AUTOMATIC_IMBALANCE)
			allowed = HigherLoad(allowed, RaiseLoad(even, LOCALITY_IMBALANCE));

		/*
		 * The largest unit forces this load anyway, so others may stay local up
		 * to it.
		 */
		allowed =
			HigherLoad(allowed, BoundByLargestRemote(units, nodes, loads).load);
	}

	spreader->slack = PG_INT64_MAX;
	for (int i = 0; i < nodes->count; i++)
	{
		NodeIndex node = nodes->nodes[i];

		spreader->limit[node] = WeightAtLoad(allowed, loads->capacity[node]);
		spreader->slack =
			Min(spreader->slack, spreader->limit[node] -
									 WeightAtLoad(even, loads->capacity[node]));
	}
	if (units->weights == NULL)
		TightenLimits(spreader, &pour, allowed);
}

static inline bool
HasRoom(const Spreader *spreader, NodeIndex node, int64 weight)
{
	weight += spreader->loads.weight[node];
	return weight <= spreader->limit[node] ||
		   (spreader->spare > 0 && weight <= spreader->ceiling[node]);
}

static inline NodeIndex
Take(Spreader *spreader, NodeIndex node, int64 weight)
{
	spreader->loads.weight[node] += weight;
	if (spreader->loads.weight[node] > spreader->limit[node])
		spreader->spare--;
	return node;
}

/* The key's favourite among the nodes with room, or NO_NODE. */
static NodeIndex
BestOpenNode(Spreader *spreader, uint32 key, int64 weight)
{
	NodeIndex best = NO_NODE;
	uint64	  least = PG_UINT64_MAX;
	int		  kept = 0;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < spreader->nopen; i++)
	{
		NodeIndex node = spreader->open[i];

		if (!HasRoom(spreader, node, spreader->lightest))
			continue;
		spreader->open[kept++] = node;
		if (HasRoom(spreader, node, weight) &&
			Distaste(&spreader->homes, key, node) < least)
		{
			best = node;
			least = Distaste(&spreader->homes, key, node);
		}
	}
	spreader->nopen = kept;
	return best;
}

/*
 * For a unit that fits nowhere: the node that it leaves with the least load.
 * Ties go to a node that the unit lists, and then by its key.
 */
static NodeIndex
LeastBadNode(const Spreader *spreader, uint32 unit)
{
	const DenseUnits *units = spreader->units;
	const Homes		 *homes = &spreader->homes;
	const NodeLoads	 *loads = &spreader->loads;
	int64			  weight = WeightOf(units, unit);
	uint32			  key = spreader->keys[unit];
	NodeIndex		  best = homes->nodes->nodes[0];

	for (int i = 1; i < homes->nodes->count; i++)
	{
		NodeIndex node = homes->nodes->nodes[i];
		int		  order = CompareLoads(LoadWith(loads, node, weight),
									   LoadWith(loads, best, weight));

		if (order < 0 || (order == 0 && Distaste(homes, key, node) <
											Distaste(homes, key, best)))
			best = node;
	}
	for (uint32 i = 0; i < ListLength(units, unit); i++)
	{
		NodeIndex node = ListOf(units, unit)[i];

		if (CompareLoads(LoadWith(loads, node, weight),
						 LoadWith(loads, best, weight)) == 0)
			return node;
	}
	return best;
}

/* The first with room among the unit's hosts, its homes and all other nodes. */
static inline NodeIndex
ChooseNode(Spreader *spreader, uint32 unit, uint32 key, int64 weight)
{
	const DenseUnits *units = spreader->units;
	uint32			  probe = key;
	NodeIndex		  node;

	for (uint32 i = 0; HasLists(units) && i < ListLength(units, unit); i++)
		if (HasRoom(spreader, ListOf(units, unit)[i], weight))
			return ListOf(units, unit)[i];

	for (int round = 0; round < PROBES; round++)
	{
		node = HomeOf(&spreader->homes, probe);
		if (HasRoom(spreader, node, weight))
			return node;
		probe = MixPair(key, round);
	}
	node = BestOpenNode(spreader, key, weight);
	spreader->overfull |= node == NO_NODE;
	return node != NO_NODE ? node : LeastBadNode(spreader, unit);
}

/*
 * Sets each unit's choice to its home.  A node with room for all such units
 * takes them.  The other nodes take none yet, and their units are listed in
 * "crowded".  Returns how many those are.
 */
static uint32
FillUncrowdedHomes(Spreader *spreader, uint32 *crowded, NodeIndex *choice)
{
	const DenseUnits units = *spreader->units;
	const Homes		 homes = spreader->homes;
	const uint32	*keys = spreader->keys;
	int64			*weight = spreader->loads.weight;
	int64			*demand = AllocZeroArray(int64, spreader->loads.nnodes);
	uint32			 count = 0;

	for (uint32 unit = 0; unit < units.count; unit++)
	{
		NodeIndex home = HomeOf(&homes, keys[unit]);

		CHECK_FOR_INTERRUPTS_AT(unit);
		choice[unit] = home;
		demand[home] += WeightOf(&units, unit);
	}
	for (int i = 0; i < homes.nodes->count; i++)
	{
		NodeIndex node = homes.nodes->nodes[i];

		if (weight[node] + demand[node] <= spreader->limit[node])
		{
			weight[node] += demand[node];
			demand[node] = 0;
		}
	}
	for (uint32 unit = 0; unit < units.count; unit++)
	{
		crowded[count] = unit;
		count += demand[choice[unit]] > 0;
	}
	pfree(demand);
	return count;
}

/*
 * Let every unit try its home before any looks elsewhere, which moves fewer
 * units.  A crowded home takes its own by key until one does not fit: picking
 * smaller ones to fill it up would turn one change into many.  Lists the units
 * left over in "order", and counts them.
 */
static uint32
PlaceAtHome(Spreader *spreader, uint32 *order, NodeIndex *choice)
{
	const DenseUnits *units = spreader->units;
	DenseUnits		  unweighed = *units;
	uint32			  count = FillUncrowdedHomes(spreader, order, choice);
	bool			 *closed = palloc0(spreader->loads.nnodes);
	uint32			  left = 0;

	unweighed.weights = NULL;
	SortUnitsByKey(&unweighed, spreader->keys, order, count);
	for (uint32 i = 0; i < count; i++)
	{
		uint32	  unit = order[i];
		NodeIndex home = choice[unit];

		closed[home] |= !HasRoom(spreader, home, WeightOf(units, unit));
		if (closed[home])
			order[left++] = unit;
		else
			Take(spreader, home, WeightOf(units, unit));
	}
	if (units->weights)
		SortUnitsByKey(units, spreader->keys, order, left);
	return left;
}

/*
 * Balance the units that list nodes as if they were pinned there, and keep the
 * choices that have room.  Leaves the other units in "order", and counts them.
 */
static uint32
PlaceLocalUnits(Spreader *spreader, uint32 *order, NodeIndex *choice)
{
	const DenseUnits *units = spreader->units;
	uint32			 *listing = AllocArray(uint32, units->count);
	NodeIndex		 *local = AllocArray(NodeIndex, units->count);
	NodeLoads		  trial = CopyLoads(&spreader->loads);
	DenseUnits		  pinned;
	uint32			  count = 0;
	uint32			  left = 0;

	for (uint32 i = 0; i < units->count; i++)
		if (ListLength(units, order[i]) > 0)
			listing[count++] = order[i];
	pinned = SelectUnits(units, listing, count);
	if (pinned.weights || (count >= MANY_UNITS && spreader->usual == NULL))
		AssignPinnedUnits(&pinned, &trial, local);
	else
	{
		NodeIndex *usual =
			GatherArray(spreader->usual, (int32 *) listing, count);

		for (uint32 i = 0; i < count; i++)
			local[i] =
				usual && Lists(&pinned, i, usual[i])
					? usual[i]
					: HomeAmong(ListOf(&pinned, i), ListLength(&pinned, i),
								spreader->keys[listing[i]],
								spreader->identities, &trial);
		MendEqualUnits(&pinned, usual, &trial, local);
	}

	for (uint32 i = 0, next = 0; i < units->count; i++)
	{
		uint32 unit = order[i];
		bool   listed = next < count && listing[next] == unit;

		if (listed && HasRoom(spreader, local[next], WeightOf(&pinned, next)))
			choice[unit] = Take(spreader, local[next], WeightOf(&pinned, next));
		else
			order[left++] = unit;
		next += listed;
	}
	pfree(listing);
	pfree(local);
	return left;
}

static void
PlaceInOrder(Spreader *spreader, const uint32 *order, uint32 count,
			 NodeIndex *choice)
{
	const DenseUnits *units = spreader->units;
	const uint32	 *keys = spreader->keys;
	const NodeSet	 *nodes = spreader->homes.nodes;

	spreader->open = memcpy(AllocArray(NodeIndex, nodes->count), nodes->nodes,
							sizeof(NodeIndex) * nodes->count);
	spreader->nopen = nodes->count;
	for (uint32 i = 0; i < count; i++)
	{
		uint32	  unit = order[i];
		int64	  weight = WeightOf(units, unit);
		NodeIndex node;

		CHECK_FOR_INTERRUPTS_AT(i);
		if (i + LOOKAHEAD < count)
		{
			Prefetch(&keys[order[i + LOOKAHEAD]]);
			Prefetch(&choice[order[i + LOOKAHEAD]]);
			if (units->weights)
				Prefetch(&units->weights[order[i + LOOKAHEAD]]);
		}

		/* Repeats of a key need not each search for the same node. */
		if (i > 0 && keys[order[i - 1]] == keys[unit] && !HasLists(units) &&
			HasRoom(spreader, choice[order[i - 1]], weight))
			node = choice[order[i - 1]];
		else
			node = ChooseNode(spreader, unit, keys[unit], weight);
		choice[unit] = Take(spreader, node, weight);
	}
}

/*
 * Set choice[unit] to one of spread->nodes, and add the weights to "loads".
 * The nodes that a unit lists, if any, must be among them.
 *
 * With "homes_first" fewer units move after a change, but small ones may leave
 * no room for a large one.  Returns false, with all assigned, if they did.
 */
bool
SpreadUnits(const DenseUnits *units, const uint32 *keys, const Spread *spread,
			bool homes_first, NodeLoads *loads, NodeIndex *choice)
{
	const NodeSet *nodes = spread->nodes;
	Spreader	   spreader = {
			  .units = units,
			  .keys = keys,
			  .identities = spread->identities,
			  .usual = spread->usual,
			  .loads = {loads->nnodes, loads->capacity, loads->weight, 0},
			  .limit = AllocZeroArray(int64, loads->nnodes),
			  .ceiling = AllocZeroArray(int64, loads->nnodes),
			  .lightest = units->weight,
	  };
	uint32 *order;

	for (uint32 unit = 0; units->weights && unit < units->count; unit++)
		spreader.lightest = Min(spreader.lightest, units->weights[unit]);
	SetLimits(&spreader, spread);
	StartHomes(&spreader.homes, nodes, spread->identities, loads, units->count);

	if (homes_first && !HasLists(units) &&
		(units->weights == NULL || spreader.slack > 0))
	{
		order = AllocArray(uint32, units->count);
		PlaceInOrder(&spreader, order, PlaceAtHome(&spreader, order, choice),
					 choice);
		pfree(order);
		return !spreader.overfull || units->weights == NULL;
	}
	order = OrderByKey(units, keys);
	PlaceInOrder(&spreader, order,
				 HasLists(units) ? PlaceLocalUnits(&spreader, order, choice)
								 : units->count,
				 choice);
	pfree(order);
	return true;
}
