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

#define GATHER(column) GatherArray(column, positions, count)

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
SelectSplits(const SplitSet *splits, const int32 *positions, int count)
{
	SplitSet selected = {SelectColumns(&splits->columns, positions, count),
						 splits->units};

	PickHosts(&selected.units, positions, count);
	selected.units.count = count;
	selected.units.bytes = selected.columns.bytes;
	selected.units.keys = selected.columns.keys;
	selected.units.remote = GATHER(splits->units.remote);
	if (splits->holder_start)
	{
		Units held = HeldUnits(splits);

		PickHosts(&held, positions, count);
		selected.holder_start = held.host_start;
		selected.holders = held.hosts;
	}
	return selected;
}
