/*
 * greedy.c
 *	  A first assignment, in one pass.
 *
 * This is the inner loop of every large problem, so it compares loads in fixed
 * point and picks a node without a branch.  Rounding may cost it the best
 * choice, but never makes a result inexact: the callers check and improve it.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "common/sort.h"
#include "solver/greedy.h"

/*
 * A fixed-point load has this many fractional bits.  They start out as the
 * node's TieRank(), which so decides between equal loads.
 */
#define RANK_BITS 14

/* Below this many units, sorting them exactly is cheap. */
#define MAX_SORTED_UNITS 512

typedef struct Gauge
{
	uint64 load; /* in fixed point */
	uint64 cost; /* what a weight of 1 adds to it */
	int64  weight;
	int64  offered;
} Gauge;

static inline int
CompareSizes(const uint32 *a, const uint32 *b, const int64 *weights)
{
	if (weights[*a] != weights[*b])
		return weights[*a] > weights[*b] ? -1 : 1;
	return COMPARE(*a, *b);
}

#define ST_SORT SortBySize
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b, weights) CompareSizes(a, b, weights)
#define ST_COMPARE_ARG_TYPE const int64
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * The units, largest first.  Many units are only sorted into size classes, in
 * each of which they keep their stored order, for the sake of the CPU's caches.
 */
uint32 *
OrderBySize(const DenseUnits *units)
{
	uint32 *order;
	int32  *classes;

	if (units->count <= MAX_SORTED_UNITS)
	{
		order = AllocArray(uint32, units->count);
		for (uint32 unit = 0; unit < units->count; unit++)
			order[unit] = unit;
		SortBySize(order, units->count, units->weights);
		return order;
	}

	classes = AllocArray(int32, units->count);
	for (uint32 unit = 0; unit < units->count; unit++)
		classes[unit] = SizeClass(units->weights[unit]);
	order = (uint32 *) SortByKey(classes, NULL, (int) units->count,
								 SIZE_CLASSES, NULL);
	pfree(classes);
	return order;
}

/*
 * Sets up a gauge for each node.  Returns by how many bits weights must be
 * shifted right, so that no fixed-point load can overflow.
 */
static int
StartGauges(const DenseUnits *units, const NodeLoads *loads, Gauge *gauges)
{
	int64 most = 0;
	int64 fastest = 0;
	int64 slowest = PG_INT32_MAX;
	int	  bits;
	int	  shift;

	for (int node = 0; node < loads->nnodes; node++)
	{
		most = Max(most, loads->weight[node]);
		fastest = Max(fastest, loads->capacity[node]);
		slowest = Min(slowest, loads->capacity[node]);
	}
	bits = pg_leftmost_one_pos64(most + units->total) + 1 +
		   pg_leftmost_one_pos64((fastest << RANK_BITS) / slowest) + 1;
	shift = Max(bits - 62, 0);

	for (int node = 0; node < loads->nnodes; node++)
	{
		Gauge *gauge = &gauges[node];

		gauge->cost = fastest == loads->capacity[node]
						  ? 1 << RANK_BITS
						  : (fastest << RANK_BITS) / loads->capacity[node];
		gauge->load = (loads->weight[node] >> shift) * gauge->cost +
					  (TieRank(loads, node) >> (64 - RANK_BITS));
		gauge->weight = loads->weight[node];
		gauge->offered = 0;
	}
	return shift;
}

static pg_attribute_always_inline NodeIndex
PlaceUnit(const DenseUnits *units, uint32 unit, int64 weight, int shift,
		  Gauge *gauges)
{
	const NodeIndex *node = &units->nodes[units->start[unit]];
	const NodeIndex *end = &units->nodes[units->start[unit + 1]];
	uint64			 rounded = ((weight - 1) >> shift) + 1;
	uint64			 least = PG_UINT64_MAX;
	uint32			 best = 0;

	do
	{
		Gauge *gauge = &gauges[*node];
		uint64 load = gauge->load + rounded * gauge->cost;

		best ^= (best ^ *node) & -(uint32) (load < least);
		least = Min(load, least);
		gauge->offered += weight;
	} while (++node < end);

	gauges[best].load = least;
	gauges[best].weight += weight;
	return best;
}

/*
 * Give each unit in turn to the listed node that it leaves with the least load.
 * "order" is NULL for units of equal weight.  offered[node] is set to the
 * weight of the units that list the node.
 */
void
AssignGreedily(const DenseUnits *units, const uint32 *order, NodeLoads *loads,
			   NodeIndex *choice, int64 *offered)
{
	Gauge			*gauges = AllocArray(Gauge, loads->nnodes);
	int				 shift = StartGauges(units, loads, gauges);
	const DenseUnits local = *units; /* which no store below can alias */

	if (order == NULL)
	{
		for (uint32 unit = 0; unit < local.count; unit++)
		{
			CHECK_FOR_INTERRUPTS_AT(unit);
			choice[unit] = PlaceUnit(&local, unit, local.weight, shift, gauges);
		}
	}
	else
	{
		for (uint32 i = 0; i < local.count; i++)
		{
			uint32 unit = order[i];

			CHECK_FOR_INTERRUPTS_AT(i);
			if (i + 2 * LOOKAHEAD < local.count)
			{
				Prefetch(&local.start[order[i + 2 * LOOKAHEAD]]);
				Prefetch(&local.nodes[local.start[order[i + LOOKAHEAD]]]);
				Prefetch(&local.weights[order[i + LOOKAHEAD]]);
				Prefetch(&choice[order[i + LOOKAHEAD]]);
			}
			choice[unit] =
				PlaceUnit(&local, unit, local.weights[unit], shift, gauges);
		}
	}

	for (int node = 0; node < loads->nnodes; node++)
	{
		loads->weight[node] = gauges[node].weight;
		offered[node] = gauges[node].offered;
	}
	pfree(gauges);
}
