/*
 * feed.c
 *	  A scan's splits under "none", from their listing to their instances.
 *
 * Splits that the schedule has placed go to their instances at once.
 * The others are fetched and placed a batch at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/sort.h"
#include "runtime/internal.h"

/* The instance for a split of a scan that is not deferred. */
static RunInstance *
ScheduledInstance(const RunScan *scan, const SplitSet *splits, int position)
{
	const RunFragment *fragment = scan->fragment;

	switch (KindOfUnits(fragment))
	{
		case UNIT_SPLIT:
			return list_nth(fragment->instances,
							scan->schedule->instances[position]);
		case UNIT_BUCKET:
			return list_nth(fragment->instances,
							fragment->schedule->bucket_instances[SplitBucket(
								&splits->columns, position)]);
		default:
			return llast(fragment->instances);
	}
}

/* A split that has no choice of instance must be readable there. */
static void
CheckScheduledNodes(const RunScan *scan, const SplitSet *splits)
{
	const RunQuery *query = scan->fragment->query;
	UnitList		list = {scan->fragment->schedule, scan->schedule, splits};

	for (int i = 0; i < splits->units.count; i++)
	{
		NodeIndex node = ScheduledInstance(scan, splits, i)->site->index;

		if (!UnitIsRemote(&splits->units, i) &&
			!MayTake(query->schedule, &list, i, node))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"%s must be read on node \"%s\", which is not one of its hosts",
					DescribeSplit(scan->schedule->input, splits, i),
					DescribedNode(query, node)->name));
	}
}

WorkBatch *
ListSplits(RunScan *scan, const SplitSet *splits, const int32 *positions,
		   int count, MemoryContext context)
{
	WorkBatch *batch;

	if (!scan->schedule->deferred && splits != &scan->schedule->input->splits)
		CheckScheduledNodes(scan, splits);
	batch = MakeBatch(scan->fragment, count, context);
	FillBatch(batch, scan, splits, positions);
	TallySplits(scan->fragment, count);
	for (int i = 0; i < count; i++)
		dlist_push_tail(&scan->unfetched, &batch->work[i].link);
	scan->nunfetched += count;
	WakeFragment(scan->fragment);
	return batch;
}

/* Gives the plan's own splits of a scan to their instances, or lists them. */
void
OpenScan(RunScan *scan)
{
	const ScanSchedule *schedule = scan->schedule;
	const SplitSet	   *splits = &schedule->input->splits;
	WorkBatch		   *batch;

	if (schedule->deferred)
	{
		ListSplits(scan, splits, NULL, scan->listed, NULL);
		return;
	}

	/* Each instance's splits lie together, so its queue takes few pages. */
	batch = MakeBatch(scan->fragment, scan->listed, NULL);
	FillBatch(batch, scan, splits,
			  SortByKey(schedule->instances, schedule->order, scan->listed,
						scan->fragment->schedule->ninstances, NULL));
	TallySplits(scan->fragment, batch->count);
	for (int i = 0; i < batch->count; i++)
	{
		Work *work = &batch->work[i];

		CHECK_FOR_INTERRUPTS();
		AttachWork(work, ScheduledInstance(scan, splits, work->position));
	}
	scan->placed = scan->closed;
}

/*
 * How many splits to fetch now.  Those fetched earlier and still waiting count
 * against the batch size.  Large batches are placed best, so top them up only
 * when half are gone, or when an instance has nothing to do.
 */
static int
FetchSize(const RunScan *scan)
{
	int	  size = OptionsOf(scan->fragment)->schedule_split_batch_size;
	int64 waiting = scan->nwaiting - scan->nunfetched;

	if (waiting >= size || (2 * waiting > size && !scan->fragment->starved))
		return 0;
	return (int) Min(size - waiting, scan->nunfetched);
}

/* Fetches splits that were listed together.  Returns whether there were any. */
static bool
FetchBatch(RunScan *scan)
{
	Runtime			*runtime = RuntimeOf(scan->fragment);
	int				 size = FetchSize(scan);
	const WorkBatch *batch;

	if (size == 0)
		return false;
	if (scan->schedule->deferred)
		scan->fetched = MemoryContextAlloc(scan->fragment->query->context,
										   sizeof(Fetched) * size);
	batch = dlist_head_element(Work, link, &scan->unfetched)->batch;
	for (int i = 0; i < size; i++)
	{
		Work *work = dlist_head_element(Work, link, &scan->unfetched);

		if (work->batch != batch)
			break;
		dlist_delete(&work->link);
		scan->nunfetched--;
		if (scan->schedule->deferred)
			scan->fetched[scan->nfetched++] = (Fetched){work, work->position};
		else
			AttachWork(work,
					   ScheduledInstance(scan, &batch->splits, work->position));
	}
	if (scan->schedule->deferred)
		PlaceFetched(scan);
	if (runtime->hooks.splits_fetched)
		runtime->hooks.splits_fetched(scan->fragment->query,
									  scan->schedule->input->plan->index);
	return true;
}

/* The nodes have changed, so refused splits deserve a fresh look. */
void
UnfetchRefused(RunScan *scan)
{
	if (scan->nfetched == 0)
		return;
	scan->nunfetched += scan->nfetched;
	while (scan->nfetched > 0)
		dlist_push_head(&scan->unfetched,
						&scan->fetched[--scan->nfetched].work->link);
	pfree(scan->fetched);
	scan->missed = false;
	WakeFragment(scan->fragment);
}

/* Places what splits it can.  Returns whether another call may place more. */
bool
FeedScan(RunScan *scan)
{
	bool	  fed;
	ListCell *cell;

	if (scan->nfetched > 0 && !scan->retry_due)
		return false;
	fed = scan->nfetched > 0 ? RetryRefused(scan) : FetchBatch(scan);
	MemoryContextReset(RuntimeOf(scan->fragment)->scratch);
	if (fed || !scan->closed || scan->nfetched + scan->nunfetched > 0)
		return fed;

	scan->placed = true;
	foreach(cell, scan->fragment->instances)
	{
		RunInstance *instance = lfirst(cell);

		if (instance->inputs[scan->input].unfinished == 0)
			InputFinished(instance);
	}
	return false;
}
