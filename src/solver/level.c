/*
 * level.c
 *	  The most even way to pour weight over nodes.
 *
 * Pouring ignores which unit can go where, so no assignment does better.  That
 * makes its result both a lower bound and the quotas that solvers aim for.
 */
#include "postgres.h"

#include "lib/binaryheap.h"

#include "solver/level.h"

/* A load at which a node starts to fill, or is full. */
typedef struct Threshold
{
	Load load;
	bool full;
} Threshold;

typedef struct Filling
{
	const Pour		*pour;
	const NodeLoads *loads;
	const int64		*quota;
} Filling;

static inline int
CompareThresholds(const Threshold *a, const Threshold *b)
{
	return CompareLoads(a->load, b->load);
}

#define ST_SORT SortThresholds
#define ST_ELEMENT_TYPE Threshold
#define ST_COMPARE(a, b) CompareThresholds(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline int64
RoomOf(const Pour *pour, NodeIndex node)
{
	return pour->room ? Min(pour->room[node], pour->pieces) : pour->pieces;
}

/* The level that the weight would reach if pieces could be cut. */
Load
WaterLevel(const Pour *pour, const NodeLoads *loads)
{
	Threshold *thresholds = AllocArray(Threshold, 2 * pour->nnodes);
	int		   count = 0;
	Load	   level = {pour->pieces * pour->piece_weight, 0};
	Load	   passed = NO_LOAD;

	for (int i = 0; i < pour->nnodes; i++)
		thresholds[count++] =
			(Threshold){LoadWith(loads, pour->nodes[i], 0), false};
	for (int i = 0; i < pour->nnodes; i++)
	{
		NodeIndex node = pour->nodes[i];
		int64	  room = RoomOf(pour, node);

		if (room < pour->pieces)
			thresholds[count++] = (Threshold){
				LoadWith(loads, node, room * pour->piece_weight), true};
	}
	SortThresholds(thresholds, count);

	/* "level" holds the weight and capacity of the nodes that are filling. */
	for (int i = 0; i < count; i++)
	{
		Load next = thresholds[i].load;
		int	 sign = thresholds[i].full ? -1 : 1;

		if (level.capacity > 0 ? CompareLoads(level, next) <= 0
							   : level.weight == 0)
			break;
		level.weight += sign * next.weight;
		level.capacity += sign * next.capacity;
		passed = next;
	}
	pfree(thresholds);
	return level.capacity > 0 ? level : passed;
}

static inline Load
LoadAtQuota(const Filling *filling, NodeIndex node, int more)
{
	return LoadWith(filling->loads, node,
					(filling->quota[node] + more) *
						filling->pour->piece_weight);
}

/* Puts first the node that one more piece would leave with the least load. */
static int
CompareNextPieces(Datum left, Datum right, void *arg)
{
	const Filling *filling = arg;
	NodeIndex	   a = DatumGetUInt16(left);
	NodeIndex	   b = DatumGetUInt16(right);
	int			   order =
		CompareLoads(LoadAtQuota(filling, b, 1), LoadAtQuota(filling, a, 1));

	if (order != 0)
		return order;
	return TieRank(filling->loads, a) < TieRank(filling->loads, b) ? 1 : -1;
}

/* Hand out the pieces lost to rounding down, fewer than one a node. */
static void
PourRemainder(Filling *filling, int64 pieces, int64 *quota)
{
	const Pour *pour = filling->pour;
	binaryheap *heap =
		binaryheap_allocate(pour->nnodes, CompareNextPieces, filling);

	for (int i = 0; i < pour->nnodes; i++)
		if (quota[pour->nodes[i]] < RoomOf(pour, pour->nodes[i]))
			binaryheap_add_unordered(heap, UInt16GetDatum(pour->nodes[i]));
	binaryheap_build(heap);

	while (pieces-- > 0)
	{
		NodeIndex node = DatumGetUInt16(binaryheap_first(heap));

		if (++quota[node] < RoomOf(pour, node))
			binaryheap_replace_first(heap, UInt16GetDatum(node));
		else
			binaryheap_remove_first(heap);
	}
	binaryheap_free(heap);
}

/*
 * Set quota[node] to the pieces that each node would get if every piece went
 * where it leaves the least load.  Every node must have room for a piece.
 * Returns the highest load among the nodes that get any.
 */
Load
PourEvenly(const Pour *pour, const NodeLoads *loads, int64 *quota)
{
	Filling filling = {pour, loads, quota};
	Load	level = WaterLevel(pour, loads);
	Load	highest = NO_LOAD;
	int64	left = pour->pieces;

	for (int i = 0; i < pour->nnodes; i++)
	{
		NodeIndex node = pour->nodes[i];
		int64	  space =
			WeightAtLoad(level, loads->capacity[node]) - loads->weight[node];

		quota[node] =
			Min(Max(space, 0) / pour->piece_weight, RoomOf(pour, node));
		left -= quota[node];
	}
	if (left > 0)
		PourRemainder(&filling, left, quota);

	for (int i = 0; i < pour->nnodes; i++)
		if (quota[pour->nodes[i]] > 0)
			highest =
				HigherLoad(highest, LoadAtQuota(&filling, pour->nodes[i], 0));
	return highest;
}

/*
 * The bound that a pour gives.  Its nodes are those that one more piece would
 * bring to the highest load; the others had too few pieces on offer.
 */
Bound
BoundOfPour(const Pour *pour, const NodeLoads *loads, const int64 *quota,
			Load highest)
{
	Filling filling = {pour, loads, quota};
	Bound	bound = {highest, NO_UNIT, AllocZeroArray(bool, loads->nnodes)};

	for (int i = 0; i < pour->nnodes; i++)
		bound.nodes[pour->nodes[i]] =
			CompareLoads(LoadAtQuota(&filling, pour->nodes[i], 1), highest) >=
			0;
	return bound;
}

/*
 * Pour a total weight over all nodes, none taking more than offered[node], the
 * weight of the units that list it.
 */
Bound
PourOffered(const int64 *offered, int64 total, int64 piece_weight,
			const NodeLoads *loads, int64 *quota)
{
	NodeIndex *nodes = AllocArray(NodeIndex, loads->nnodes);
	int64	  *room = AllocArray(int64, loads->nnodes);
	Pour	   pour = {nodes, 0, room, total / piece_weight, piece_weight};
	Bound	   bound;

	for (int node = 0; node < loads->nnodes; node++)
	{
		quota[node] = 0;
		if (offered[node] > 0)
		{
			room[node] = offered[node] / piece_weight;
			nodes[pour.nnodes++] = node;
		}
	}
	bound = BoundOfPour(&pour, loads, quota, PourEvenly(&pour, loads, quota));
	pfree(nodes);
	pfree(room);
	return bound;
}
