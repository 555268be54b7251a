/*
 * move.c
 *	  Moving work under "none", where that cannot change the result.
 *
 * The rows of a finished split have left its node.  Anything else that an
 * instance knows stays with it: what it has received from other fragments, and
 * what it has read of a bucket or of a join's build side.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "runtime/internal.h"

static List *
AppendWork(List *found, dlist_head *list)
{
	dlist_iter iter;

	dlist_foreach(iter, list)
		found = lappend(found, dlist_container(Work, member, iter.cur));
	return found;
}

static List *
UnfinishedWork(RunInstance *instance)
{
	CHECK_FOR_INTERRUPTS();
	return AppendWork(AppendWork(NIL, &instance->started),
					  &instance->unstarted);
}

/* Lists the splits of each bucket, unless that has been done. */
static void
IndexBuckets(RunFragment *fragment)
{
	int		   count = fragment->schedule->input->bucket_count;
	dlist_iter iter;

	if (fragment->bucket_work)
		return;
	fragment->bucket_work = QueryAlloc(fragment->query, sizeof(List *) * count);
	dlist_foreach(iter, &fragment->batches)
	{
		WorkBatch *batch = dlist_container(WorkBatch, link, iter.cur);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < batch->count && !IsCommonWork(batch->work); i++)
			QueryAppend(fragment->query,
						&fragment->bucket_work[WorkBucket(&batch->work[i])],
						&batch->work[i]);
	}
}

/* A bucket or whole instance, of which "works" is all that has not finished. */
static Unit *
UnitOfMany(RunInstance *from, int32 bucket, List *works)
{
	Unit	 *unit = palloc0(sizeof(Unit));
	ListCell *cell;

	unit->kind = bucket == UNKNOWN ? UNIT_WHOLE : UNIT_BUCKET;
	unit->number = bucket;
	unit->instance = from;
	unit->works = works;
	unit->splits = AllocArray(SplitRef, list_length(works));
	foreach(cell, works)
	{
		Work *work = lfirst(cell);

		if (!IsCommonWork(work))
			unit->splits[unit->nsplits++] =
				(SplitRef){work->batch, work->position};
	}
	return unit;
}

static int
CompareBuckets(const ListCell *a, const ListCell *b)
{
	const Work *x = lfirst(a);
	const Work *y = lfirst(b);

	if (WorkBucket(x) != WorkBucket(y))
		return WorkBucket(x) < WorkBucket(y) ? -1 : 1;
	if (x->batch != y->batch)
		return x->batch->serial < y->batch->serial ? -1 : 1;
	return x < y ? -1 : 1;
}

/* Adds a unit for each bucket that the splits are of. */
static List *
AppendBuckets(List *units, RunInstance *from, List *splits)
{
	List	 *run = NIL;
	ListCell *cell;

	list_sort(splits, CompareBuckets);
	foreach(cell, splits)
	{
		int32	  bucket = WorkBucket(lfirst(cell));
		ListCell *next = lnext(splits, cell);

		run = lappend(run, lfirst(cell));
		if (next && WorkBucket(lfirst(next)) == bucket)
			continue;
		units = lappend(units, UnitOfMany(from, bucket, run));
		run = NIL;
	}
	return units;
}

/* Adds the units that the instance has not finished. */
static List *
AppendUnits(List *units, RunInstance *from)
{
	UnitKind  kind = KindOfUnits(from->fragment);
	List	 *works = UnfinishedWork(from);
	List	 *splits = NIL;
	ListCell *cell;

	if (!IsDivisible(from->fragment))
		return lappend(units, UnitOfMany(from, UNKNOWN, works));
	foreach(cell, works)
	{
		Work *work = lfirst(cell);

		if (kind == UNIT_SPLIT && !IsCommonWork(work))
			units = lappend(units, UnitOfSplit(work));
		else if (!IsCommonWork(work))
			splits = lappend(splits, work);
	}
	return AppendBuckets(units, from, splits);
}

/* Ends an instance whose own splits have gone, and cancels what is left. */
static void
AbortInstance(RunInstance *instance)
{
	List	 *works = UnfinishedWork(instance);
	ListCell *cell;

	EndInstance(instance, RUN_ABORTED);
	foreach(cell, works)
		EndWork(lfirst(cell), WORK_CANCELED, ATTEMPT_LOST);
	WakeFragment(instance->fragment);
}

/* Has it yet to start, and nothing to do that the other instances lack? */
static bool
IsIdle(RunInstance *instance)
{
	const RunFragment *fragment = instance->fragment;

	for (int i = 0; i < fragment->ninputs; i++)
	{
		const RunScan *scan = fragment->inputs[i].scan;

		if (!scan->schedule->input->replicated &&
			(!scan->placed || instance->inputs[i].unfinished > 0))
			return false;
	}
	return !instance->begun;
}

/* The instance on the node that a unit should join. */
static RunInstance *
HeirOn(RunFragment *fragment, NodeIndex node)
{
	RunInstance *heir = FindInstanceOn(fragment, node);

	/* One that may have begun to probe cannot take more of the build side. */
	if (heir == NULL || (fragment->probes_copies && heir->begun))
		heir = AddInstanceOn(fragment, node);
	return heir;
}

/* Takes a unit to the node that was chosen for it. */
static void
MoveUnit(const Unit *unit, AttemptReason reason)
{
	RunInstance		 *from = unit->instance;
	FragmentSchedule *schedule = from->fragment->schedule;
	RunInstance		 *heir = HeirOn(from->fragment, unit->node);
	ListCell		 *cell;

	CHECK_FOR_INTERRUPTS();
	if (unit->kind == UNIT_SPLIT)
		MoveWork(unit->work, heir, reason);
	foreach(cell, unit->works)
	{
		if (!IsCommonWork(lfirst(cell)))
			MoveWork(lfirst(cell), heir, reason);
	}
	if (unit->kind == UNIT_BUCKET)
	{
		schedule->bucket_instances[unit->number] = heir->number;
		schedule->bucket_nodes[unit->number] = unit->node;
	}
	if (unit->kind == UNIT_WHOLE && heir->other_work)
		heir->other_work->work->reason = reason;
	if (from->state < RUN_FLUSHING && IsIdle(from))
		AbortInstance(from);
}

static void
RefuseToMove(const RunInstance *instance, const char *what, const char *why)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s, and %s of %s cannot move: %s",
				   DescribeLosses(instance->fragment->query,
								  &instance->node_index, 1),
				   what, DescribeFragment(instance->fragment->plan), why));
}

/* Ends an instance on a lost node, or its query if nothing can replace it. */
static void
LoseInstance(RunInstance *lost)
{
	RunFragment *fragment = lost->fragment;
	UnitKind	 kind = KindOfUnits(fragment);
	List		*works;
	ListCell	*cell;

	EndInstance(lost, IsWired(fragment) ? RUN_FAILED : RUN_ABORTED);
	if (IsWired(fragment))
		RefuseToMove(lost, psprintf("instance %d", lost->number),
					 fragment->plan->nexchanges > 0
						 ? "it reads from other fragments"
						 : "its readers run on the same node");
	if ((!IsDivisible(fragment) || fragment->probes_copies) &&
		lost->totals.finished_splits > 0)
		RefuseToMove(lost, "the instance", "some of its splits have finished");
	if (kind == UNIT_PARTITION && fragment->busy > 0)
		RefuseToMove(lost, "an instance", "each has a node of its own");

	/* Work that also runs elsewhere needs no heir. */
	if (OptionsOf(fragment)->speculate_after == 0)
		return;
	works = UnfinishedWork(lost);
	foreach(cell, works)
	{
		if (((Work *) lfirst(cell))->twin)
			EndStreamWork(lfirst(cell), WORK_CANCELED, ATTEMPT_LOST);
	}
}

/* A bucket for which splits may yet come needs a home even with no work. */
static List *
AppendEmptyBuckets(List *units, RunFragment *fragment)
{
	const FragmentSchedule *schedule = fragment->schedule;
	bool	 *listed = palloc0(sizeof(bool) * schedule->input->bucket_count);
	ListCell *cell;

	foreach(cell, units)
		listed[((Unit *) lfirst(cell))->number] = true;
	for (int b = 0; b < schedule->input->bucket_count; b++)
	{
		int			 number = schedule->bucket_instances[b];
		RunInstance *home = number == NO_INSTANCE
								? NULL
								: list_nth(fragment->instances, number);

		if (!listed[b] && home && home->state == RUN_ABORTED)
			units = lappend(units, UnitOfMany(home, b, NIL));
	}
	return units;
}

static void
RescueFrom(RunFragment *fragment, List *lost)
{
	List	 *units = NIL;
	ListCell *cell;

	foreach(cell, lost)
	{
		LoseInstance(lfirst(cell));
		units = AppendUnits(units, lfirst(cell));
	}
	if (fragment->bucket_read && !AllSplitsArePlaced(fragment))
		units = AppendEmptyBuckets(units, fragment);
	foreach(cell, units)
	{
		const Unit *unit = lfirst(cell);

		if (unit->kind == UNIT_BUCKET && fragment->bucket_read[unit->number])
			RefuseToMove(unit->instance, psprintf("bucket %d", unit->number),
						 "some of its splits have finished");
	}

	ChooseNodes(fragment, units, SurveyInstances(fragment, NODE_ACTIVE));
	RequireNodes(fragment, units);
	foreach(cell, units)
		MoveUnit(lfirst(cell), REASON_NODE_LOST);
	foreach(cell, lost)
		AbortInstance(lfirst(cell));

	/* Someone must be left to make the run over no splits. */
	if (fragment->busy == 0 && !fragment->growing &&
		fragment->work[WORK_FINISHED] == 0 &&
		fragment->plan->root->kind != OP_SCAN)
		AddSomeInstance(fragment, NODE_ACTIVE);
}

/* Can any of the fragment's work move from a node that still has it? */
static bool
IsMovable(const RunFragment *fragment)
{
	UnitKind kind = KindOfUnits(fragment);

	return !IsWired(fragment) && !fragment->probes_copies &&
		   kind != UNIT_PARTITION &&
		   (kind == UNIT_SPLIT || !fragment->schedule->input->open);
}

/* A receiver that has been told its senders would not hear from a new one. */
static bool
MayAddSender(const RunFragment *fragment)
{
	return fragment->plan->noutputs == 0 || fragment->growing ||
		   fragment->query->reports_buffers || !ReaderOf(fragment, 0)->begun;
}

/* The active nodes to which work may move without having to. */
static bool *
SurveyHeirs(RunFragment *fragment)
{
	bool *usable = SurveyInstances(fragment, NODE_ACTIVE);

	for (int n = 0; n < fragment->query->nnodes && !MayAddSender(fragment); n++)
		usable[n] &= FindInstanceOn(fragment, n) != NULL;
	return usable;
}

static bool
HasStarted(const Unit *unit)
{
	RunFragment *fragment = unit->instance->fragment;
	ListCell	*cell;

	if (unit->kind == UNIT_SPLIT)
		return unit->work->started || unit->work->twin;
	if (unit->kind == UNIT_WHOLE)
		return unit->instance->begun;
	foreach(cell, unit->works)
	{
		const Work *work = lfirst(cell);

		if (work->started || work->failures)
			return true;
	}
	return fragment->bucket_read[unit->number];
}

static void
Drain(RunFragment *fragment, List *draining)
{
	List	 *units = NIL;
	List	 *waiting = NIL;
	ListCell *cell;

	foreach(cell, draining)
		units = AppendUnits(units, lfirst(cell));
	foreach(cell, units)
	{
		if (!HasStarted(lfirst(cell)))
			waiting = lappend(waiting, lfirst(cell));
	}
	ChooseNodes(fragment, waiting, SurveyHeirs(fragment));
	foreach(cell, waiting)
	{
		if (((Unit *) lfirst(cell))->node != NO_NODE)
			MoveUnit(lfirst(cell), REASON_DRAINED);
	}
}

void
MoveOffUnfitNodes(RunFragment *fragment)
{
	List	 *lost = NIL;
	List	 *draining = NIL;
	ListCell *cell;

	if (fragment->state >= RUN_FLUSHING)
		return;
	for (int i = 0; i < fragment->ninputs; i++)
	{
		if (fragment->inputs[i].scan)
			UnfetchRefused(fragment->inputs[i].scan);
	}
	foreach(cell, fragment->instances)
	{
		RunInstance *instance = lfirst(cell);

		if (instance->state >= RUN_FLUSHING)
			continue;
		if (NodeIsLost(fragment->query, instance->node_index))
			lost = lappend(lost, instance);
		else if (StateOfNode(fragment->query, instance->node_index) ==
				 NODE_DRAINING)
			draining = lappend(draining, instance);
	}
	if (lost != NIL)
		RescueFrom(fragment, lost);
	if (draining != NIL && IsMovable(fragment))
		Drain(fragment, draining);
}

/* A split goes to another node if it can; anything else stays where it is. */
void
RetryWork(Work *work, const Report *report)
{
	RunInstance *instance = work->instance;
	RunFragment *fragment = instance->fragment;
	Unit		*unit = UnitOfSplit(work);
	bool		 may_retry;

	if (work->twin)
	{
		AvoidNode(fragment->query, unit, instance->node_index);
		EndStreamWork(work, WORK_CANCELED, ATTEMPT_FAILED);
		return;
	}
	if (work->batch->scan == NULL)
		unit->kind = UNIT_WHOLE;
	may_retry = CountFailure(unit, work->attempt, report);
	work->failures = unit->failures;
	if (!may_retry)
	{
		if (!FailsAlone(fragment->query))
			EndInstance(instance, RUN_FAILED);
		EndStreamWork(work, WORK_FAILED, ATTEMPT_FAILED);
		GiveUp(unit, instance);
		return;
	}

	if (IsMovable(fragment) && KindOfUnits(fragment) == UNIT_SPLIT &&
		!IsCommonWork(work))
	{
		ChooseNodes(fragment, list_make1(unit), SurveyHeirs(fragment));
		if (unit->node != NO_NODE)
			instance = InstanceOn(fragment, unit->node);
	}
	work->retry_at = unit->retry_at;
	MoveWork(work, instance, REASON_RETRY);
}

/* An instance whose own work is held up has no use for more. */
bool
MayJoinFragment(RunFragment *fragment, NodeIndex node)
{
	RunInstance *instance;
	dlist_iter	 iter;

	if (!IsMovable(fragment))
		return false;
	instance = FindInstanceOn(fragment, node);
	if (instance == NULL)
		return MayAddSender(fragment);
	dlist_foreach(iter, &instance->unstarted)
	{
		if (!dlist_container(Work, member, iter.cur)->asleep)
			return false;
	}
	return true;
}

/* The unit of work in a movable fragment, without the list of its splits. */
static Unit
UnitAround(Work *work, SplitRef *split)
{
	RunFragment *fragment = work->batch->fragment;
	Unit		 unit = {.kind = KindOfUnits(fragment),
						 .number = WorkBucket(work),
						 .instance = work->instance};

	if (unit.kind == UNIT_SPLIT)
	{
		*split = (SplitRef){work->batch->origin, work->position};
		unit.splits = split;
		unit.nsplits = 1;
		unit.failures = work->failures;
		unit.work = work;
	}
	else if (unit.kind == UNIT_BUCKET)
	{
		IndexBuckets(fragment);
		unit.works = fragment->bucket_work[unit.number];
	}
	return unit;
}

bool
MayTakeWork(Work *work, NodeIndex node)
{
	RunFragment *fragment = work->batch->fragment;
	SplitRef	 split;
	Unit		 unit;

	if (fragment->schedule->input->lone_join ||
		(IsCommonWork(work) && KindOfUnits(fragment) != UNIT_WHOLE))
		return false;
	unit = UnitAround(work, &split);
	if (UnitAvoids(&unit, node) || !UnitMayGo(fragment, &unit, node))
		return false;

	/* Rows that two attempts had sent on would be counted twice. */
	if (work->started)
		return unit.kind == UNIT_SPLIT && fragment->plan->noutputs == 0;
	return !HasStarted(&unit);
}

void
StealWork(Work *work, NodeIndex node)
{
	SplitRef split;
	Unit	 unit = UnitAround(work, &split);

	if (unit.kind == UNIT_WHOLE)
		unit.works = UnfinishedWork(work->instance);
	unit.node = node;
	MoveUnit(&unit, REASON_STOLEN);
}

void
RepeatWork(Work *work, NodeIndex node)
{
	RunFragment *fragment = work->batch->fragment;
	WorkBatch	*origin = work->batch->origin;
	RunInstance *instance = InstanceOn(fragment, node);
	Unit		*unit = UnitOfSplit(work);
	WorkBatch	*batch;
	Work		*copy;

	AvoidNode(fragment->query, unit, NO_NODE);
	batch = MakeBatch(fragment, 1, origin->context);
	FillBatch(batch, origin->scan, &origin->splits, &work->position);
	batch->first_number = origin->first_number;
	batch->origin = origin;
	origin->unfinished++;
	dlist_delete(&batch->link);
	dlist_insert_after(&origin->link, &batch->link);

	copy = batch->work;
	copy->failures = work->failures = unit->failures;
	copy->attempts = work->attempts;
	copy->reason = REASON_SPECULATIVE;
	copy->twin = work;
	work->twin = copy;
	AttachWork(copy, instance);
}
