/*
 * delivery.c
 *	  An instance under "none": what it lets through to its node, and when.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "runtime/internal.h"

/* A raised queue limit falls by a third for each such time that it stands. */
#define QUEUE_LIMIT_DECAY_INTERVAL NS_PER_SECOND

/* Other fragments count on the instances of one that is wired to them. */
bool
IsWired(const RunFragment *fragment)
{
	return fragment->plan->nexchanges > 0 ||
		   IsMulticastProducer(fragment->plan);
}

bool
AllSplitsArePlaced(const RunFragment *fragment)
{
	for (int i = 0; i < fragment->ninputs; i++)
	{
		if (fragment->inputs[i].scan && !fragment->inputs[i].scan->placed)
			return false;
	}
	return true;
}

bool
HasWorkLeft(const RunFragment *fragment)
{
	const int64 *work = fragment->work;

	return work[WORK_WAITING] + work[WORK_QUEUED] + work[WORK_RUNNING] +
			   work[WORK_BLOCKED] >
		   0;
}

/* Gives a new instance the work that every one of its fragment has. */
static void
AddCommonWork(RunInstance *instance)
{
	RunFragment *fragment = instance->fragment;
	bool		 reports_buffers = fragment->query->reports_buffers;

	for (int i = 0; i < fragment->ninputs; i++)
	{
		RunScan		*scan = fragment->inputs[i].scan;
		RunExchange *exchange = fragment->inputs[i].exchange;

		if (scan && scan->schedule->input->replicated)
		{
			const SplitSet *splits = &scan->schedule->input->splits;
			WorkBatch *batch = MakeBatch(fragment, splits->units.count, NULL);

			FillBatch(batch, scan, splits, NULL);
			TallySplits(fragment, batch->count);
			for (int s = 0; s < batch->count; s++)
				AttachWork(&batch->work[s], instance);
		}
		else if (exchange && (reports_buffers || exchange->sending > 0))
		{
			instance->inputs[i].unfinished = 1;
			exchange->reading++;
		}
	}
	if (fragment->plan->nexchanges > 0 && reports_buffers)
		AddOtherWork(instance,
					 fragment->schedule->instances[instance->number].dop);
	else if (fragment->plan->nexchanges > 0 || fragment->ninputs == 0)
		AddOtherWork(instance, 1);
}

/* Brings to life the next instance that the fragment's schedule has. */
RunInstance *
AdoptInstance(RunFragment *fragment, int number)
{
	RunInstance *instance =
		MakeInstance(fragment, fragment->schedule->instances[number].node);
	Site *site = instance->site;

	instance->queue_limit = BaseQueueLimit(OptionsOf(fragment));
	DriverSetInit(&instance->drivers, &site->share->dispatcher,
				  site->account->pooled ? site->account : &instance->account,
				  OpenDrivers(site));
	if (fragment->by_node)
		fragment->by_node[site->index] = instance;
	if (fragment->state != RUN_PLANNED)
		SetInstanceState(instance, RUN_RUNNING);
	AddCommonWork(instance);
	return instance;
}

/* Few fragments need to find their instances by node. */
void
IndexInstances(RunFragment *fragment)
{
	ListCell *cell;

	fragment->by_node = QueryAlloc(
		fragment->query, sizeof(RunInstance *) * fragment->query->nnodes);
	foreach(cell, fragment->instances)
	{
		RunInstance *instance = lfirst(cell);

		fragment->by_node[instance->node_index] = instance;
	}
}

RunInstance *
AddInstanceOn(RunFragment *fragment, NodeIndex node)
{
	RunQuery *query = fragment->query;
	int		  number = AddInstance(query->schedule, fragment->schedule, node);
	RunInstance *instance;

	fragment->schedule->instances[number].dop = Max(fragment->schedule->dop, 1);
	instance = AdoptInstance(fragment, number);

	/* Or else each stolen split would need an instance, and add a sender. */
	instance->lingers = !fragment->growing && IsDivisible(fragment);
	NoteNewSenders(fragment);
	for (int e = 0; e < fragment->plan->nexchanges; e++)
	{
		const PlanExchange *exchange = fragment->plan->exchanges[e];

		for (int i = 0; i < exchange->nfrom; i++)
			query->fragments[exchange->from[i]].wiring_version++;
	}
	NoteFragmentChanged(fragment);
	return instance;
}

/* As FindInstanceOn(), but adds an instance if there is none. */
RunInstance *
InstanceOn(RunFragment *fragment, NodeIndex node)
{
	RunInstance *instance = FindInstanceOn(fragment, node);

	return instance ? instance : AddInstanceOn(fragment, node);
}

/* SurveyNodes(), with the instances' queues and only where one may be. */
bool *
SurveyInstances(RunFragment *fragment, NodeState worst)
{
	Backlog *backlog = fragment->query->schedule->backlog;
	bool	*usable = SurveyNodes(fragment, worst);
	bool	 may_add =
		(fragment->growing || !IsWired(fragment)) &&
		(fragment->busy == 0 || !fragment->schedule->input->lone_join);

	for (int n = 0; n < fragment->query->nnodes; n++)
	{
		RunInstance *instance = FindInstanceOn(fragment, n);

		if (instance)
		{
			backlog->queued[n] = instance->queued;
			backlog->queue_limit[n] = instance->queue_limit;
		}
		else
			usable[n] &= may_add;
	}
	return usable;
}

/* Adds an instance with no splits, wherever the policy likes. */
void
AddSomeInstance(RunFragment *fragment, NodeState worst)
{
	Unit  unit = {.kind = UNIT_WHOLE};
	List *units = list_make1(&unit);

	ChooseNodes(fragment, units, SurveyInstances(fragment, worst));
	RequireNodes(fragment, units);
	AddInstanceOn(fragment, unit.node);
}

static bool
InputIsDone(const RunInstance *instance, int input)
{
	const RunScan *scan = instance->fragment->inputs[input].scan;

	return instance->inputs[input].unfinished == 0 &&
		   (scan == NULL || scan->placed);
}

/* Has the instance read all the build sides that the input waits for? */
bool
InputIsOpen(const RunInstance *instance, int input)
{
	const Gate *gate = instance->fragment->inputs[input].gate;

	for (; gate != NULL; gate = gate->next)
	{
		for (int i = gate->first; i < gate->end; i++)
		{
			if (!InputIsDone(instance, i))
				return false;
		}
	}
	return true;
}

static bool
AllInputsAreDone(const RunInstance *instance)
{
	for (int i = 0; i < instance->fragment->ninputs; i++)
	{
		if (!InputIsDone(instance, i))
			return false;
	}
	return true;
}

void
UnblockInstance(RunInstance *instance)
{
	while (!dlist_is_empty(&instance->blocked))
		WakeWork(dlist_head_element(Work, link, &instance->blocked));
}

/* Whatever was waiting may now be able to go on. */
void
InputFinished(RunInstance *instance)
{
	UnblockInstance(instance);
	WakeInstance(instance);
}

/* How full the fragment's output buffers are, as far as that is known. */
double
OutputUtilization(const RunFragment *fragment)
{
	const RunQuery *query = fragment->query;

	if (!query->reports_buffers)
		return STEADY_UTILIZATION;
	if (fragment->plan->noutputs == 0)
		return 0;
	return query->exchanges[fragment->plan->outputs[0]->index].utilization;
}

/* Ends work, and wakes whatever in its instance was waiting for that. */
void
EndStreamWork(Work *work, WorkState state, AttemptState outcome)
{
	RunInstance *instance = work->instance;
	RunScan		*scan = work->batch->scan;

	EndWork(work, state, outcome);
	if (instance->unfinished == 0 || !work->started)
		WakeInstance(instance);
	if (scan && scan->placed && instance->inputs[scan->input].unfinished == 0)
		InputFinished(instance);
	instance->totals.splits -= work->twin != NULL;
}

void
FinishStreamWork(Work *work)
{
	RunInstance *instance = work->instance;
	RunFragment *fragment = instance->fragment;

	if (work->twin)
		EndStreamWork(work->twin, WORK_CANCELED, ATTEMPT_SUPERSEDED);
	FinishDriver(&work->driver, OutputUtilization(fragment));
	EndStreamWork(work, WORK_FINISHED, ATTEMPT_ACCEPTED);
	if (work->batch->scan == NULL)
		return;
	instance->totals.finished_splits++;
	fragment->totals.finished_splits++;
	if (fragment->bucket_read && !IsCommonWork(work))
		fragment->bucket_read[WorkBucket(work)] = true;
}

/* A queue that was full and then ran dry is too short to keep its node busy. */
static void
AdjustQueueLimit(RunInstance *instance)
{
	const Options *options = OptionsOf(instance->fragment);
	int64		   now = RuntimeOf(instance->fragment)->now;
	int64		   least = BaseQueueLimit(options);
	int64 most = (int64) options->max_adjusted_pending_splits_per_task *
				 STANDARD_QUEUE_WEIGHT;

	if (instance->was_full && instance->queued == 0)
	{
		instance->queue_limit =
			Max(Min(instance->queue_limit * 2, most), least);
		instance->limit_changed_at = now;
	}
	while (instance->queue_limit > least &&
		   now - instance->limit_changed_at >= QUEUE_LIMIT_DECAY_INTERVAL)
	{
		instance->queue_limit = Max(instance->queue_limit * 2 / 3, least);
		instance->limit_changed_at += QUEUE_LIMIT_DECAY_INTERVAL;
	}
	instance->was_full &= instance->queued >= instance->queue_limit;
}

/* A full node still takes a short queue from each instance. */
static bool
HasRoomFor(const RunInstance *instance, const Work *work)
{
	int64 node_limit =
		(int64) OptionsOf(instance->fragment)->max_splits_per_node *
		STANDARD_QUEUE_WEIGHT;

	return instance->queued == 0 ||
		   instance->queued + work->queue_weight <= instance->queue_limit ||
		   instance->node->unfinished + work->queue_weight <= node_limit;
}

/* Hands a scan's splits to the node, as far as there is room. */
static void
DeliverSplits(RunInstance *instance, RunScan *scan)
{
	dlist_head *held = &instance->inputs[scan->input].held;

	if (dlist_is_empty(held) || !InputIsOpen(instance, scan->input))
		return;
	while (!dlist_is_empty(held))
	{
		Work *work = dlist_head_element(Work, link, held);

		if (work->state == WORK_WAITING)
		{
			/* The queue may be full of splits that wait for these. */
			if (!scan->schedule->input->replicated &&
				!HasRoomFor(instance, work))
			{
				instance->was_full = true;
				return;
			}
			QueueWork(work);
		}
		ReleaseWork(work);
	}
}

/* Over no splits at all, an operator such as count(*) still yields a row. */
static bool
NeedsEmptyRun(const RunFragment *fragment)
{
	return fragment->plan->root->kind != OP_SCAN &&
		   fragment->work[WORK_FINISHED] == 0 && fragment->busy == 1;
}

void
ReviewInstance(RunInstance *instance)
{
	RunFragment *fragment = instance->fragment;
	bool		 reports_buffers = fragment->query->reports_buffers;

	if (instance->unfinished == 0 && AllSplitsArePlaced(fragment) &&
		!(instance->lingers && HasWorkLeft(fragment)))
	{
		if (!NeedsEmptyRun(fragment))
		{
			EndInstance(instance, reports_buffers && fragment->unread > 0
									  ? RUN_FLUSHING
									  : RUN_FINISHED);
			return;
		}
		AddOtherWork(instance, 1);
	}

	AdjustQueueLimit(instance);
	for (int i = 0; i < fragment->ninputs; i++)
	{
		if (fragment->inputs[i].scan)
			DeliverSplits(instance, fragment->inputs[i].scan);
	}
	if (!dlist_is_empty(&instance->held) &&
		(reports_buffers || OptionsOf(fragment)->stream_inputs ||
		 AllInputsAreDone(instance)))
		ReleaseHeldWork(instance);
	fragment->starved |= instance->queued == 0;
}
