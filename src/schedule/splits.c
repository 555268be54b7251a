/*
 * splits.c
 *	  Parts of a set of splits.
 */
#include "postgres.h"

#include "schedule/splits.h"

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
	SKIP(slice.holder_start, first);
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

/* Replaces the units' lists of hosts by those at the given positions. */
static void
SelectHosts(Units *units, const int32 *positions, int count)
{
	uint32	  *start = AllocArray(uint32, count + 1);
	NodeIndex *hosts;
	int64	   nhosts = 0;

	for (int i = 0; i < count; i++)
		nhosts += UnitHostCount(units, positions[i]);
	CheckHostCount(nhosts);
	hosts = AllocArray(NodeIndex, nhosts);

	start[0] = 0;
	for (int i = 0; i < count; i++)
	{
		int length = UnitHostCount(units, positions[i]);

		CHECK_FOR_INTERRUPTS_AT(i);
		for (int h = 0; h < length; h++)
			hosts[start[i] + h] = UnitHosts(units, positions[i])[h];
		start[i + 1] = start[i] + length;
	}
	units->host_start = start;
	units->hosts = hosts;
}

SplitSet
SelectSplits(const SplitSet *splits, const int32 *positions, int count,
			 const NodeSet *usable)
{
	SplitSet selected = {SelectColumns(&splits->columns, positions, count),
						 splits->units};

	SelectHosts(&selected.units, positions, count);
	selected.units.count = count;
	selected.units.bytes = selected.columns.bytes;
	selected.units.keys = selected.columns.keys;
	selected.units.remote = GATHER(splits->units.remote);
	if (usable)
	{
		uint32	  *start = (uint32 *) selected.units.host_start;
		NodeIndex *hosts = (NodeIndex *) selected.units.hosts;
		uint32	   kept = 0;

		for (uint32 i = 0, h = 0; i < count; start[++i] = kept)
			for (; h < start[i + 1]; h++)
				if (usable->member[hosts[h]])
					hosts[kept++] = hosts[h];
	}
	else if (splits->holder_start)
	{
		Units held = HeldUnits(splits);

		SelectHosts(&held, positions, count);
		selected.holder_start = held.host_start;
		selected.holders = held.hosts;
	}
	return selected;
}
