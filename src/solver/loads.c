/*
 * loads.c
 *	  Preparing units for the solvers, and arithmetic on loads.
 */
#include "postgres.h"

#include "common/int.h"

#include "solver/loads.h"

/*
 * Borrows the units' arrays where it can.  Notices if all weights are equal,
 * since that problem has an exact solution.
 */
DenseUnits
MakeDense(const Units *units)
{
	DenseUnits	 dense = {units->count, units->host_start, units->hosts, NULL,
						  units->count > 0 ? UnitWeight(units, 0) : 1};
	const int64 *bytes = units->bytes;
	int64		*weights;
	int			 same = 0;
	int64		 least = 1;

	while (bytes && same < units->count && bytes[same] == bytes[0])
		same++;
	dense.total = dense.weight * (bytes ? same : units->count);
	if (bytes == NULL || same == units->count)
		return dense;

	for (int unit = same; unit < units->count; unit++)
	{
		dense.total += bytes[unit];
		least = Min(least, bytes[unit]);
	}
	dense.weights = bytes;
	if (Min(least, bytes[0]) > 0)
		return dense;

	/* Some sizes are zero or unknown, so they are not the weights. */
	weights = AllocArray(int64, units->count);
	dense.weights = NULL;
	dense.total = 0;
	for (int unit = 0; unit < units->count; unit++)
	{
		weights[unit] = UnitWeight(units, unit);
		dense.total += weights[unit];
		if (weights[unit] != dense.weight)
			dense.weights = weights;
	}
	return dense;
}

/* A copy of some of the units, in the given order. */
DenseUnits
SelectUnits(const DenseUnits *units, const uint32 *positions, uint32 count)
{
	uint32	  *start = AllocArray(uint32, count + 1);
	int64	  *weights = units->weights ? AllocArray(int64, count) : NULL;
	NodeIndex *nodes;
	DenseUnits selected = {count, start, NULL, NULL,
						   count > 0 ? WeightOf(units, positions[0]) : 1};

	start[0] = 0;
	for (uint32 i = 0; i < count; i++)
	{
		int64 weight = WeightOf(units, positions[i]);

		start[i + 1] = start[i] + ListLength(units, positions[i]);
		selected.total += weight;
		if (weights)
			weights[i] = weight;
		if (weight != selected.weight)
			selected.weights = weights;
	}

	selected.nodes = nodes = AllocArray(NodeIndex, start[count]);
	for (uint32 i = 0; i < count; i++)
	{
		const NodeIndex *list = ListOf(units, positions[i]);

		CHECK_FOR_INTERRUPTS_AT(i);
		for (uint32 entry = start[i]; entry < start[i + 1]; entry++)
			nodes[entry] = *list++;
	}
	return selected;
}

/* By node: the weight of the units that list it. */
int64 *
OfferedWeights(const DenseUnits *units, int nnodes)
{
	int64 *offered = AllocZeroArray(int64, nnodes);

	for (uint32 unit = 0; unit < units->count; unit++)
	{
		int64 weight = WeightOf(units, unit);

		CHECK_FOR_INTERRUPTS_AT(unit);
		for (uint32 i = units->start[unit]; i < units->start[unit + 1]; i++)
			offered[units->nodes[i]] += weight;
	}
	return offered;
}

/* A copy to try an assignment on. */
NodeLoads
CopyLoads(const NodeLoads *loads)
{
	NodeLoads copy = *loads;

	copy.weight = AllocArray(int64, loads->nnodes);
	memcpy(copy.weight, loads->weight, sizeof(int64) * loads->nnodes);
	return copy;
}

/* The most weight a node can hold without exceeding a load. */
int64
WeightAtLoad(Load load, int32 capacity)
{
	int64 weight;

	if (load.capacity == capacity)
		return load.weight;
	if (pg_mul_s64_overflow(load.weight / load.capacity, capacity, &weight) ||
		pg_add_s64_overflow(
			weight, load.weight % load.capacity * capacity / load.capacity,
			&weight))
		return PG_INT64_MAX;
	return weight;
}

/* The most weight a node can hold and stay under a load. */
int64
WeightBelowLoad(Load load, int32 capacity)
{
	int64 weight = WeightAtLoad(load, capacity);

	return weight - (CompareLoads((Load){weight, capacity}, load) == 0);
}

/* A load that is higher by the given share, rounded down. */
Load
RaiseLoad(Load load, int32 millionths)
{
	int64 extra = WeightAtLoad((Load){load.weight, MILLION}, millionths);

	if (pg_add_s64_overflow(load.weight, extra, &load.weight))
		load.weight = PG_INT64_MAX;
	return load;
}

/* The highest load among the nodes that have gained weight. */
Load
HighestLoad(const NodeLoads *loads, const NodeLoads *before)
{
	Load highest = NO_LOAD;

	for (int node = 0; node < loads->nnodes; node++)
		if (loads->weight[node] > before->weight[node])
			highest = HigherLoad(highest, LoadWith(loads, node, 0));
	return highest;
}

/* Which of some nodes would have the least load after taking a weight? */
NodeIndex
LeastLoadedNode(const NodeLoads *loads, const NodeIndex *nodes, int nnodes,
				int64 weight)
{
	NodeIndex best = nodes[0];

	for (int i = 1; i < nnodes; i++)
	{
		int order = CompareLoads(LoadWith(loads, nodes[i], weight),
								 LoadWith(loads, best, weight));

		if (order < 0 ||
			(order == 0 && TieRank(loads, nodes[i]) < TieRank(loads, best)))
			best = nodes[i];
	}
	return best;
}
