/*
 * tablets.c
 *	  The starrocks policy's choice of replica, one split after another.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/policy/starrocks/starrocks.h"

/* The engine sorts a load job's tablets only if there are fewer than this. */
#define MAX_SORTED_TABLETS 10240

static int
CompareByRowsDescending(const void *a, const void *b, void *row_counts)
{
	int32		 x = *(const int32 *) a;
	int32		 y = *(const int32 *) b;
	const int64 *rows = row_counts;
	int			 order = COMPARE(Max(rows[y], 0), Max(rows[x], 0));

	return order != 0 ? order : COMPARE(x, y);
}

/* Returns NULL where the engine leaves the order as it is. */
static int32 *
OrderByRows(const SplitSet *splits)
{
	const int64 *rows = splits->columns.row_counts;
	int			 count = splits->units.count;
	int32		*order;

	if (count >= MAX_SORTED_TABLETS || rows == NULL || rows[0] <= 0)
		return NULL;

	order = palloc(sizeof(int32) * count);
	for (int i = 0; i < count; i++)
		order[i] = i;
	qsort_arg(order, count, sizeof(int32), CompareByRowsDescending,
			  unconstify(int64 *, rows));
	return order;
}

/* Places the pinned splits.  Each scan is balanced alone, and not by bytes. */
void
PlaceTablets(Schedule *schedule, ScanSchedule *scan, const SplitSet *splits,
			 NodeIndex *placed)
{
	const Units *units = &splits->units;
	int			 nnodes = schedule->problem->topology->nnodes;
	bool		 by_rows = StateOf(schedule)->by_rows && !scan->deferred;
	int64		*loads = AllocZeroArray(int64, nnodes);

	/* A later batch carries on from the splits that still wait. */
	for (int node = 0; scan->deferred && node < nnodes; node++)
		loads[node] = schedule->backlog->queued[node] / STANDARD_QUEUE_WEIGHT;
	if (by_rows)
		scan->order = OrderByRows(splits);

	for (int n = 0; n < units->count; n++)
	{
		int i = by_rows && scan->order ? scan->order[n] : n;

		CHECK_FOR_INTERRUPTS();
		if (UnitIsRemote(units, i))
			continue;
		placed[i] = LeastLoadedHost(schedule, units, i, loads);
		loads[placed[i]] += by_rows ? RowWeight(&splits->columns, i) : 1;
	}
	pfree(loads);
}
