/*
 * feed.c
 *	  A scan's splits, from their listing to their instances.
 *
 * Splits that the schedule has placed go to their instances at once.
 * The others are fetched and placed a batch at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/limits.h"
#include "runtime/internal.h"

static void
ListBatch(WorkBatch *batch)
{
	for (int i = 0; i < batch->count; i++)
		dlist_push_tail(&batch->scan->unfetched, &batch->work[i].link);
	batch->scan->nunfetched += batch->count;
	WakeFragment(batch->fragment);
}

/* The instance for a split of a scan that is not deferred. */
static RunInstance *
ScheduledInstance(const RunScan *scan, const SplitSet *splits, int position)
{
	const RunFragment *fragment = scan->fragment;

	switch (fragment->schedule->input->placement)
	{
		case PLACE_SPLITS:
			return list_nth(fragment->instances,
							scan->schedule->instances[position]);
		case PLACE_BUCKETS:
			return list_nth(fragment->instances,
							fragment->schedule->bucket_instances[SplitBucket(
								&splits->columns, position)]);
		default:
			return llast(fragment->instances);
	}
}

/*
 * The positions of a scheduled scan's splits: each instance's together, in the
 * order in which it reads them.  Its queue then stays within a few pages.
 */
static int32 *
GroupByInstance(const RunScan *scan)
{
	const ScanSchedule *schedule = scan->schedule;
	int					count = schedule->input->splits.units.count;
	int					ninstances = scan->fragment->schedule->ninstances;
	int32			   *positions = AllocArray(int32, count);
	int32			   *starts = AllocZeroArray(int32, ninstances + 1);

	for (int i = 0; i < count; i++)
		starts[schedule->instances[i] + 1]++;
	for (int i = 0; i < ninstances; i++)
		starts[i + 1] += starts[i];
	for (int i = 0; i < count; i++)
	{
		int32 position = schedule->order ? schedule->order[i] : i;

		positions[starts[schedule->instances[position]]++] = position;
	}
	pfree(starts);
	return positions;
}

/* Lists a scan's own splits, unless they are to come later. */
void
OpenScan(RunScan *scan, bool lists_lazily)
{
	const ScanInput *input = scan->schedule->input;
	WorkBatch		*batch;
	int32			*positions;

	dlist_init(&scan->unfetched);
	scan->closed = !input->plan->open || input->replicated;
	if (input->replicated)
		scan->placed = true;
	if (input->replicated || (lists_lazily && !scan->closed))
		return;

	scan->listed = input->splits.units.count;
	if (scan->schedule->deferred)
	{
		ListBatch(MakeBatch(scan->fragment, scan, &input->splits, NULL,
							scan->listed, NULL));
		return;
	}
	positions = GroupByInstance(scan);
	batch = MakeBatch(scan->fragment, scan, &input->splits, positions,
					  scan->listed, NULL);
	pfree(positions);
	for (int i = 0; i < batch->count; i++)
	{
		Work *work = &batch->work[i];

		CHECK_FOR_INTERRUPTS();
		AttachWork(work,
				   ScheduledInstance(scan, &input->splits, work->position));
	}
	scan->placed = scan->closed;
}

void
RuntimeListSplits(RunScan *scan, int count)
{
	int32 *positions = AllocArray(int32, count);

	for (int i = 0; i < count; i++)
		positions[i] = scan->listed++;
	ListBatch(MakeBatch(scan->fragment, scan, &scan->schedule->input->splits,
						positions, count, NULL));
	pfree(positions);
}

/* A split that has no choice of instance must be readable there. */
static void
CheckScheduledNodes(const RunScan *scan, const SplitSet *splits)
{
	const Topology *topology = scan->fragment->query->problem->topology;

	for (int i = 0; i < splits->units.count; i++)
	{
		NodeIndex node = ScheduledInstance(scan, splits, i)->node_index;

		if (!UnitIsRemote(&splits->units, i) &&
			!UnitHasHost(&splits->units, i, node))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"%s must be read on node \"%s\", which is not one of its hosts",
					DescribeSplit(scan->schedule->input, splits, i),
					topology->nodes[node].name));
	}
}

static void
CheckNodeIsLeft(const RunScan *scan, const SplitSet *splits, int position,
				const NodeIndex *nodes, int count)
{
	const RunQuery *query = scan->fragment->query;

	for (int i = 0; i < count; i++)
	{
		if (query->nodes[nodes[i]].node->state <= NODE_DRAINING)
			return;
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("no usable node for %s: %s",
				   DescribeSplit(scan->schedule->input, splits, position),
				   DescribeLosses(query, nodes, count)));
}

/* Binding knows the nodes only as they were when the query was submitted. */
static void
CheckNodesAreLeft(const RunScan *scan, const SplitSet *splits)
{
	const NodeSet *permitted = scan->fragment->schedule->input->permitted;
	const Units	  *units = &splits->units;
	bool		   seen_remote = false;

	for (int i = 0; i < units->count; i++)
	{
		if (!UnitIsRemote(units, i))
			CheckNodeIsLeft(scan, splits, i, UnitHosts(units, i),
							UnitHostCount(units, i));
		else if (!seen_remote)
			CheckNodeIsLeft(scan, splits, i, permitted->nodes,
							permitted->count);
		seen_remote |= UnitIsRemote(units, i);
	}
}

void
RuntimeAddSplits(RunScan *scan, const InlineSplit *splits, int nsplits,
				 int64 now)
{
	RunQuery	 *query = scan->fragment->query;
	MemoryContext context;
	MemoryContext caller;
	SplitSet	  bound;
	WorkBatch	 *batch;

	Assert(!scan->closed && !QueryHasEnded(query));
	if (nsplits == 0)
		return;
	if (query->splits_held + nsplits > MAX_SPLITS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a query cannot have more than %d splits", MAX_SPLITS));

	/* Until all is well, the splits belong to the caller's context. */
	context = AllocSetContextCreate(CurrentMemoryContext, "scheduler splits",
									ALLOCSET_START_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	bound = BindSplits(query->problem, scan->schedule->input, splits, nsplits);
	MemoryContextSwitchTo(caller);
	if (!query->runtime->simulated)
		CheckNodesAreLeft(scan, &bound);
	if (!scan->schedule->deferred)
		CheckScheduledNodes(scan, &bound);
	batch = MakeBatch(scan->fragment, scan, &bound, NULL, nsplits, context);
	batch->added = true;
	batch->first_number =
		scan->schedule->input->splits.units.count + scan->added;
	scan->added += nsplits;
	MemoryContextSetParent(context, query->context);

	ListBatch(batch);
	RuntimeAdvance(query->runtime, now);
}

void
RuntimeNoMoreSplits(RunScan *scan, int64 now)
{
	scan->closed = true;
	WakeFragment(scan->fragment);
	RuntimeAdvance(RuntimeOf(scan->fragment), now);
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
		runtime->hooks.splits_fetched(scan);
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
	MemoryContext scratch = RuntimeOf(scan->fragment)->scratch;
	MemoryContext caller;
	bool		  fed;
	ListCell	 *cell;

	if (scan->nfetched > 0 && !scan->retry_due)
		return false;
	caller = MemoryContextSwitchTo(scratch);
	fed = scan->nfetched > 0 ? RetryRefused(scan) : FetchBatch(scan);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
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
