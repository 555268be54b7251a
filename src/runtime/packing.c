/*
 * packing.c
 *	  Under "task": a fragment's units, and packing them into instances.
 *
 * The schedule says where each unit goes first.  Its own instances, one or a
 * few for each node, are not used: they would be too large to retry.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/sort.h"
#include "runtime/internal.h"

/* Large inputs get more partitions, but no more than this for an instance. */
#define MAX_PARTITIONS_PER_INSTANCE 64

/* These keep sums far from overflow. */
#define MAX_UNIT_WEIGHT (INT64CONST(1) << 40)
#define MAX_QUEUED_SPLITS 1000000

/* Splits that were listed together, and have no units yet. */
typedef struct Listed
{
	bool	 scheduled; /* the schedule has an instance for each */
	int		 count;
	SplitRef splits[FLEXIBLE_ARRAY_MEMBER];
} Listed;

bool
ReadsPartitions(const RunFragment *fragment)
{
	for (int e = 0; e < fragment->plan->nexchanges; e++)
	{
		if (IsPartitioned(fragment->plan->exchanges[e]))
			return true;
	}
	return false;
}

static int32
CountPartitions(const RunFragment *fragment, int given)
{
	const FragmentInput *input = fragment->schedule->input;
	int64				 instances = Max(fragment->schedule->ninstances, 1);
	int64				 each = fragment->input_weight / instances /
				 OptionsOf(fragment)->max_task_bytes;

	if (input->bucketed)
		return Max(input->bucket_count, 1);
	if (!ReadsPartitions(fragment))
		return KindOfUnits(fragment) == UNIT_PARTITION ? (int32) instances : 0;

	/* A multicast is written once, for readers that may have nothing alike. */
	if (input->placement == PLACE_COPY)
		return 1;
	if (given > 0)
		return given;
	if (KindOfUnits(fragment) == UNIT_WHOLE)
		return 1;
	if (fragment->plan->partition_count > 0)
		return Min(fragment->plan->partition_count, MAX_BUCKETS);
	return (int32) Min(instances * Min(each + 1, MAX_PARTITIONS_PER_INSTANCE),
					   MAX_BUCKETS);
}

/*
 * Fixes how many partitions each fragment reads.  For want of a better guess,
 * a fragment's output weighs as much as all the scans that feed it.
 */
void
PlanPartitions(RunQuery *query, const int *given)
{
	int		nfragments = query->problem->plan->nfragments;
	double *weights = palloc0(sizeof(double) * nfragments);
	int64	total = 0;

	for (int f = nfragments - 1; f >= 0; f--)
	{
		RunFragment		   *fragment = &query->fragments[f];
		const PlanFragment *plan = fragment->plan;
		double				partitioned = 0;

		for (int e = 0; e < plan->nexchanges; e++)
		{
			double sent = 0;

			for (int i = 0; i < plan->exchanges[e]->nfrom; i++)
				sent += weights[plan->exchanges[e]->from[i]];
			weights[f] += sent;
			partitioned += IsPartitioned(plan->exchanges[e]) ? sent : 0;
		}
		for (int s = 0; s < plan->nscans; s++)
			weights[f] += (double) AddWeights(
				0, &fragment->schedule->input->scans[s].splits.units);
		weights[f] = Min(weights[f], (double) MAX_TOTAL_WEIGHT);
		fragment->input_weight =
			(int64) Min(partitioned, (double) MAX_TOTAL_WEIGHT);
		fragment->partitions = CountPartitions(fragment, given ? given[f] : 0);
		total += ReadsPartitions(fragment) ? fragment->partitions : 0;
	}
	if (total > MAX_INSTANCES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the plan's fragments read more than %d partitions in all",
				   MAX_INSTANCES));
	pfree(weights);
}

/* An instance for the units.  It starts at once if its inputs are complete. */
RunInstance *
MakeTaskInstance(RunFragment *fragment, NodeIndex node, List *units,
				 AttemptReason reason)
{
	RunInstance *instance;
	Work		*work;
	ListCell	*cell;

	if (list_length(fragment->instances) >= MAX_INSTANCES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s would have more than %d instances",
					   DescribeFragment(fragment->plan), MAX_INSTANCES));
	instance = MakeInstance(fragment, node);
	instance->units =
		QueryAlloc(fragment->query, sizeof(Unit *) * list_length(units));
	instance->other_work = MakeBatch(fragment, 1, NULL);
	work = WorkOf(instance);
	foreach(cell, units)
	{
		Unit *unit = instance->units[instance->nunits++] = lfirst(cell);

		unit->instance = instance;
		instance->totals.splits += unit->nsplits;
		work->weight += unit->weight;
		work->attempts = Max(work->attempts, unit->attempts);
		work->retry_at = Max(work->retry_at, unit->retry_at);
	}
	work->reason = reason;
	work->queue_weight =
		STANDARD_QUEUE_WEIGHT *
		(int32) Min(instance->totals.splits, MAX_QUEUED_SPLITS);
	AttachWork(work, instance);
	if (fragment->ready)
		SetInstanceState(instance, RUN_RUNNING);
	return instance;
}

/* How many of a node's "count" units one instance may have. */
static int
MostUnits(const RunFragment *fragment, NodeIndex index, int count)
{
	const RunQuery	*query = fragment->query;
	const QueryNode *node = &query->nodes[index];
	int				 workers =
		 query->has_own_workers ? node->own_workers : node->node->workers;

	if (KindOfUnits(fragment) != UNIT_PARTITION)
		return FailsAlone(query) ? 1 : query->options->max_task_splits;
	return ReadsPartitions(fragment) ? (count - 1) / workers + 1 : 1;
}

/* Makes instances of the units at these positions, which share a node. */
static void
PackOnNode(RunFragment *fragment, List *units, const int32 *positions,
		   int count, AttemptReason reason)
{
	const Options *options = OptionsOf(fragment);
	NodeIndex	   node = ((Unit *) list_nth(units, positions[0]))->node;
	int			   most = MostUnits(fragment, node, count);
	List		  *packed = NIL;
	int64		   splits = 0;
	int64		   weight = 0;

	for (int i = 0; i < count; i++)
	{
		Unit *unit = list_nth(units, positions[i]);

		if (packed != NIL &&
			(list_length(packed) >= most ||
			 splits + unit->nsplits > options->max_task_splits ||
			 weight + unit->weight > options->max_task_bytes))
		{
			MakeTaskInstance(fragment, node, packed, reason);
			list_free(packed);
			packed = NIL;
			splits = weight = 0;
		}
		packed = lappend(packed, unit);
		splits += unit->nsplits;
		weight += unit->weight;
	}
	MakeTaskInstance(fragment, node, packed, reason);
}

/* Makes instances of units whose nodes have been chosen. */
void
PackUnits(RunFragment *fragment, List *units, AttemptReason reason)
{
	int	   nnodes = fragment->query->nnodes;
	int32 *nodes = AllocArray(int32, list_length(units));
	int32 *start = AllocArray(int32, nnodes + 1);
	int32 *order;

	for (int i = 0; i < list_length(units); i++)
		nodes[i] = ((Unit *) list_nth(units, i))->node;
	order = SortByKey(nodes, NULL, list_length(units), nnodes, start);
	for (int n = 0; n < nnodes; n++)
	{
		if (start[n + 1] > start[n])
			PackOnNode(fragment, units, order + start[n],
					   start[n + 1] - start[n], reason);
	}
}

/* Sets each unit's node, or fails the query. */
static void
FindNodes(RunFragment *fragment, List *units)
{
	if (units == NIL)
		return;
	ChooseNodes(fragment, units, SurveyNodes(fragment, NODE_DRAINING));
	RequireNodes(fragment, units);
}

void
PlaceUnitsAgain(RunFragment *fragment, List *units, AttemptReason reason)
{
	if (units == NIL)
		return;
	FindNodes(fragment, units);
	PackUnits(fragment, units, reason);
	WakeFragment(fragment);
}

WorkBatch *
ListTaskSplits(RunScan *scan, const SplitSet *splits, const int32 *positions,
			   int count, MemoryContext context)
{
	RunFragment *fragment = scan->fragment;
	Listed		*listed =
		QueryAlloc(fragment->query, offsetof(Listed, splits) +
										mul_size(sizeof(SplitRef), count));
	WorkBatch *batch = MakeBatch(fragment, 0, NULL);

	FillBatch(batch, scan, splits, NULL);
	listed->scheduled =
		!scan->schedule->deferred && splits == &scan->schedule->input->splits;
	listed->count = count;
	for (int i = 0; i < count; i++)
		listed->splits[i] = (SplitRef){batch, positions ? positions[i] : i};
	QueryAppend(fragment->query, &fragment->listed, listed);
	TallySplits(fragment, count);
	WakeFragment(fragment);
	return batch;
}

/* Adds a unit, meant for the node of that instance of the schedule, if any. */
static Unit *
AddUnit(RunFragment *fragment, UnitKind kind, int32 number, int instance)
{
	Unit *unit = QueryAlloc(fragment->query, sizeof(Unit));

	CHECK_FOR_INTERRUPTS();
	unit->kind = kind;
	unit->number = number;
	unit->node = instance >= 0 && instance < fragment->schedule->ninstances
					 ? fragment->schedule->instances[instance].node
					 : NO_NODE;
	if (kind != UNIT_SPLIT)
		unit->weight = Min(fragment->input_weight /
							   (kind == UNIT_WHOLE ? 1 : fragment->partitions),
						   MAX_UNIT_WEIGHT);
	QueryAppend(fragment->query, &fragment->units, unit);
	return unit;
}

static void
GiveSplits(Unit *unit, SplitRef *splits, int count)
{
	unit->splits = splits;
	unit->nsplits = count;
	for (int i = 0; i < count; i++)
		unit->weight = Min(unit->weight + SplitWeight(&splits[i].batch->splits,
													  splits[i].position),
						   MAX_UNIT_WEIGHT);
}

static void
AddSplitUnits(RunFragment *fragment)
{
	ListCell *cell;

	foreach(cell, fragment->listed)
	{
		Listed *listed = lfirst(cell);

		for (SplitRef *split = listed->splits;
			 split < listed->splits + listed->count; split++)
		{
			const int32 *instances = split->batch->scan->schedule->instances;

			GiveSplits(AddUnit(fragment, UNIT_SPLIT, UNKNOWN,
							   listed->scheduled ? instances[split->position]
												 : NO_INSTANCE),
					   split, 1);
		}
	}
}

/* All the fragment's splits, in memory of the given context. */
static SplitRef *
JoinListed(const RunFragment *fragment, MemoryContext context)
{
	SplitRef *splits = MemoryContextAllocHuge(
		context, sizeof(SplitRef) * fragment->totals.splits);
	SplitRef *end = splits;
	ListCell *cell;

	foreach(cell, fragment->listed)
	{
		Listed *listed = lfirst(cell);

		memcpy(end, listed->splits, sizeof(SplitRef) * listed->count);
		end += listed->count;
		pfree(listed);
	}
	return splits;
}

/* Only rows that are shuffled to a pruned bucket may be dropped. */
static bool
NeedsPrunedBuckets(const PlanFragment *plan)
{
	for (int e = 0; e < plan->nexchanges; e++)
	{
		if (IsPartitioned(plan->exchanges[e]) &&
			plan->exchanges[e]->kind != EXCHANGE_BUCKET_SHUFFLE)
			return true;
	}
	return false;
}

static void
AddBucketUnits(RunFragment *fragment)
{
	const int32 *instances = fragment->schedule->bucket_instances;
	int			 nbuckets = fragment->schedule->input->bucket_count;
	int			 count = (int) fragment->totals.splits;
	SplitRef	*splits = JoinListed(fragment, CurrentMemoryContext);
	SplitRef	*sorted = QueryAlloc(fragment->query, sizeof(SplitRef) * count);
	int32		*buckets = AllocArray(int32, count);
	int32		*start = AllocArray(int32, nbuckets + 1);
	bool		 needs_pruned = NeedsPrunedBuckets(fragment->plan);
	bool		 reads = ReadsPartitions(fragment);
	int32		*order;

	for (int i = 0; i < count; i++)
		buckets[i] =
			SplitBucket(&splits[i].batch->splits.columns, splits[i].position);
	order = SortByKey(buckets, NULL, count, nbuckets, start);
	for (int i = 0; i < count; i++)
		sorted[i] = splits[order[i]];
	for (int b = 0; b < nbuckets; b++)
	{
		if (start[b + 1] > start[b] || needs_pruned ||
			(reads && instances[b] != NO_INSTANCE))
			GiveSplits(AddUnit(fragment, UNIT_BUCKET, b, instances[b]),
					   sorted + start[b], start[b + 1] - start[b]);
	}
}

/* Adds the units that can be made only once all splits are known. */
static void
AddLastUnits(RunFragment *fragment)
{
	UnitKind kind = KindOfUnits(fragment);
	int		 ninstances = Max(fragment->schedule->ninstances, 1);

	if (kind == UNIT_WHOLE)
		GiveSplits(AddUnit(fragment, UNIT_WHOLE, UNKNOWN, 0),
				   JoinListed(fragment, fragment->query->context),
				   (int) fragment->totals.splits);
	else if (kind == UNIT_BUCKET)
		AddBucketUnits(fragment);
	else
	{
		for (int p = 0; p < fragment->partitions; p++)
			AddUnit(fragment, UNIT_PARTITION, p, p % ninstances);
	}

	/* Over no splits, an operator such as count(*) still yields a row. */
	if (fragment->units == NIL && fragment->plan->root->kind != OP_SCAN &&
		!fragment->plan->implicit)
		AddUnit(fragment, UNIT_WHOLE, UNKNOWN, 0);
}

/* Gives instances to the units that the splits listed so far allow. */
void
MakeUnits(RunFragment *fragment)
{
	int		  first = list_length(fragment->units);
	bool	  closed = true;
	List	 *unplaced = NIL;
	ListCell *cell;

	for (int i = 0; i < fragment->ninputs; i++)
		closed &= !fragment->inputs[i].scan || fragment->inputs[i].scan->closed;
	if (KindOfUnits(fragment) == UNIT_SPLIT)
		AddSplitUnits(fragment);
	else if (!closed)
		return;
	if (closed)
		AddLastUnits(fragment);
	fragment->sealed = closed;
	list_free(fragment->listed);
	fragment->listed = NIL;
	if (first == list_length(fragment->units))
		return;

	for_each_from(cell, fragment->units, first)
	{
		Unit *unit = lfirst(cell);

		if (unit->node == NO_NODE ||
			!NodeServes(fragment, unit->node, NODE_ACTIVE) ||
			(fragment->schedule->input->open &&
			 !UnitMayGo(fragment, unit, unit->node)))
			unplaced = lappend(unplaced, unit);
	}
	FindNodes(fragment, unplaced);
	PackUnits(fragment, list_copy_tail(fragment->units, first), REASON_FIRST);
}
