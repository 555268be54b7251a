/*
 * splits.h
 *	  The splits of a scan, both as data and as units to place.
 */
#ifndef SCHEDULER_SCHEDULE_SPLITS_H
#define SCHEDULER_SCHEDULE_SPLITS_H

#include "common/sort.h"
#include "solver/units.h"

typedef struct SplitSet
{
	SplitColumns columns;
	Units		 units; /* whose hosts are the first choice, made at binding */

	/*
	 * A split's "holders" are all nodes with a healthy copy, whatever their
	 * state and the options.  Its "hosts", in units, are those of them that
	 * placement may choose.  NULL if the two are the same.
	 */
	const uint32	*holder_start;
	const NodeIndex *holders;
} SplitSet;

/* The splits as units, with all their holders for hosts. */
static inline Units
HeldUnits(const SplitSet *splits)
{
	Units held = splits->units;

	if (splits->holder_start)
	{
		held.host_start = splits->holder_start;
		held.hosts = splits->holders;
	}
	return held;
}

/* A run of the splits.  It shares their arrays, so it costs nothing. */
extern SplitSet SliceSplits(const SplitSet *splits, int first, int count);

/*
 * A copy of the given splits, in the given order; a position may repeat.  Only
 * path_text is shared.
 */
extern SplitSet SelectSplits(const SplitSet *splits, const int32 *positions,
							 int count);

/* The columns alone. */
extern SplitColumns SelectColumns(const SplitColumns *columns,
								  const int32 *positions, int count);

#endif
