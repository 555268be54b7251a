/*
 * units.c
 *	  Sets of nodes, and parts of a set of splits.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/limits.h"
#include "solver/units.h"

NodeSet *
MakeNodeSet(bool *member, int nnodes)
{
	NodeSet *set = palloc(sizeof(NodeSet));

	set->count = 0;
	set->nodes = palloc(sizeof(NodeIndex) * nnodes);
	set->member = member;
	for (int node = 0; node < nnodes; node++)
	{
		if (member[node])
			set->nodes[set->count++] = node;
	}
	return set;
}

#define SKIP(column, count) ((column) = (column) ? (column) + (count) : NULL)

SplitSet
SliceSplits(const SplitSet *splits, int first, int count)
{
	SplitSet slice = *splits;

	SKIP(slice.columns.shard_ids, first);
	SKIP(slice.columns.partitions, first);
	SKIP(slice.columns.buckets, first);
	SKIP(slice.columns.bytes, first);
	SKIP(slice.columns.row_counts, first);
	SKIP(slice.columns.offsets, first);
	SKIP(slice.columns.keys, first);
	SKIP(slice.columns.paths, first);
	SKIP(slice.units.bytes, first);
	SKIP(slice.units.keys, first);
	SKIP(slice.units.host_start, first);
	SKIP(slice.units.remote, first);
	slice.units.count = count;
	return slice;
}

/* Inlined, so that each copy is of a constant width. */
static pg_attribute_always_inline void *
Gather(const void *column, size_t width, const int32 *positions, int count)
{
	char *copy;

	if (column == NULL)
		return NULL;

	CHECK_FOR_INTERRUPTS();
	copy = palloc_extended(width * count, MCXT_ALLOC_HUGE);
	for (int i = 0; i < count; i++)
		memcpy(copy + width * i, (const char *) column + width * positions[i],
			   width);
	return copy;
}

#define GATHER(column) Gather(column, sizeof(*(column)), positions, count)

SplitColumns
SelectColumns(const SplitColumns *columns, const int32 *positions, int count)
{
	return (SplitColumns){
		.shard_ids = GATHER(columns->shard_ids),
		.partitions = GATHER(columns->partitions),
		.buckets = GATHER(columns->buckets),
		.bytes = GATHER(columns->bytes),
		.row_counts = GATHER(columns->row_counts),
		.offsets = GATHER(columns->offsets),
		.keys = GATHER(columns->keys),
		.paths = GATHER(columns->paths),
		.path_text = columns->path_text,
	};
}

SplitSet
SelectSplits(const SplitSet *splits, const int32 *positions, int count,
			 const NodeSet *usable)
{
	const Units *units = &splits->units;
	SplitSet	 selected = {SelectColumns(&splits->columns, positions, count),
							 *units};
	uint32		*host_start = AllocArray(uint32, count + 1);
	NodeIndex	*hosts;
	int64		 nhosts = 0;

	for (int i = 0; i < count; i++)
		nhosts += UnitHostCount(units, positions[i]);
	CheckHostCount(nhosts);
	hosts = AllocArray(NodeIndex, nhosts);

	nhosts = 0;
	for (int i = 0; i < count; i++)
	{
		const NodeIndex *from = UnitHosts(units, positions[i]);

		CHECK_FOR_INTERRUPTS();
		host_start[i] = nhosts;
		for (int h = 0; h < UnitHostCount(units, positions[i]); h++)
		{
			if (usable == NULL || usable->member[from[h]])
				hosts[nhosts++] = from[h];
		}
	}
	host_start[count] = nhosts;

	selected.units.count = count;
	selected.units.bytes = selected.columns.bytes;
	selected.units.keys = selected.columns.keys;
	selected.units.host_start = host_start;
	selected.units.hosts = hosts;
	selected.units.remote = GATHER(units->remote);
	return selected;
}

int64
AddWeights(int64 sum, const Units *units)
{
	uint64 total = sum;

	for (int i = 0; i < units->count && total <= MAX_TOTAL_WEIGHT; i++)
		total += UnitWeight(units, i);
	CheckTotalWeight((double) total);
	return (int64) total;
}

int32 *
SortByKey(const int32 *keys, const int32 *order, int count, int nkeys,
		  int32 *start)
{
	int32 *next = AllocZeroArray(int32, nkeys + 1);
	int32 *sorted = AllocArray(int32, count);

	for (int i = 0; i < count; i++)
		next[keys[i] + 1]++;
	for (int key = 0; key < nkeys; key++)
		next[key + 1] += next[key];
	if (start)
		memcpy(start, next, sizeof(int32) * (nkeys + 1));

	CHECK_FOR_INTERRUPTS();
	for (int n = 0; n < count; n++)
	{
		int i = order ? order[n] : n;

		sorted[next[keys[i]]++] = i;
	}
	pfree(next);
	return sorted;
}
