/*
 * loads.h
 *	  What every solver works on: units, and the nodes' loads.
 *
 * A unit is whatever goes to one node whole: a split, a bucket, or a fragment
 * that has one instance.  The solvers know nothing else about plans.
 *
 * A unit's "weight" is its size, and a node's "load" is the weight that it
 * holds over its capacity.  A unit "lists" the nodes that have its data.  Its
 * "home" is the node that its key hashes to; see homes.c.
 *
 * All weights of a problem, the nodes' starting weights included, must add up
 * to an int64.
 */
#ifndef SCHEDULER_SOLVER_LOADS_H
#define SCHEDULER_SOLVER_LOADS_H

#include "common/int128.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "common/hash.h"
#include "common/prefetch.h"
#include "solver/units.h"

/* Units, in the form that inner loops want. */
typedef struct DenseUnits
{
	uint32 count;

	/* Unit u lists nodes[start[u] .. start[u + 1]), with no repeats. */
	const uint32	*start;
	const NodeIndex *nodes;

	const int64 *weights; /* each at least 1; NULL if all are equal */
	int64		 weight;  /* of every unit, if weights is NULL */
	int64		 total;	  /* of all units */
} DenseUnits;

typedef struct NodeLoads
{
	int			 nnodes;
	const int32 *capacity;
	int64		*weight; /* what each node holds; solvers add to it */
	uint64		 seed;	 /* decides between equally loaded nodes */
} NodeLoads;

/* A load, kept as a fraction so that comparisons are exact. */
typedef struct Load
{
	int64 weight;
	int64 capacity;
} Load;

#define NO_LOAD ((Load){0, 1})

/* A load that some node which takes a unit must reach, and the reason. */
typedef struct Bound
{
	Load  load;
	int	  unit;	 /* the unit that alone weighs so much, or NO_UNIT */
	bool *nodes; /* otherwise, by node: does it have to share the work? */
} Bound;

#define NO_UNIT (-1)

/* Shares, such as an imbalance, are given in millionths. */
#define MILLION 1000000

/* From this many units on, speed matters more than the last 0.1% of balance. */
#define MANY_UNITS 10000

/* How many units ahead to fetch, when they are not taken in stored order. */
#define LOOKAHEAD 16

static inline int64
WeightOf(const DenseUnits *units, uint32 unit)
{
	return units->weights ? units->weights[unit] : units->weight;
}

static inline uint32
ListLength(const DenseUnits *units, uint32 unit)
{
	return units->start[unit + 1] - units->start[unit];
}

static inline const NodeIndex *
ListOf(const DenseUnits *units, uint32 unit)
{
	return &units->nodes[units->start[unit]];
}

static inline bool
Lists(const DenseUnits *units, uint32 unit, NodeIndex node)
{
	for (uint32 i = 0; i < ListLength(units, unit); i++)
		if (ListOf(units, unit)[i] == node)
			return true;
	return false;
}

/* Weights in one class differ by less than a quarter.  Class 0 is heaviest. */
#define SIZE_CLASSES 256

static inline int
SizeClass(int64 weight)
{
	int octave = pg_leftmost_one_pos64(weight);
	int quarter = ((uint64) weight << (63 - octave) >> 61) & 3;

	return SIZE_CLASSES - 1 - (4 * octave + quarter);
}

static inline int
CompareLoads(Load a, Load b)
{
	INT128 left = int64_to_int128(0);
	INT128 right = int64_to_int128(0);

	int128_add_int64_mul_int64(&left, a.weight, b.capacity);
	int128_add_int64_mul_int64(&right, b.weight, a.capacity);
	return int128_compare(left, right);
}

static inline Load
HigherLoad(Load a, Load b)
{
	return CompareLoads(a, b) >= 0 ? a : b;
}

/* The load that a node would have with "extra" more weight. */
static inline Load
LoadWith(const NodeLoads *loads, int node, int64 extra)
{
	return (Load){loads->weight[node] + extra, loads->capacity[node]};
}

/* Of two equally good nodes, the one with the lower rank is taken. */
static inline uint64
TieRank(const NodeLoads *loads, int node)
{
	return MixPair(loads->seed, node);
}

extern DenseUnits MakeDense(const Units *units);
extern DenseUnits SelectUnits(const DenseUnits *units, const uint32 *positions,
							  uint32 count);
extern int64	 *OfferedWeights(const DenseUnits *units, int nnodes);

extern NodeLoads CopyLoads(const NodeLoads *loads);
extern int64	 WeightAtLoad(Load load, int32 capacity);
extern int64	 WeightBelowLoad(Load load, int32 capacity);
extern Load		 RaiseLoad(Load load, int32 millionths);
extern Load		 HighestLoad(const NodeLoads *loads, const NodeLoads *before);
extern NodeIndex LeastLoadedNode(const NodeLoads *loads, const NodeIndex *nodes,
								 int nnodes, int64 weight);

#endif
