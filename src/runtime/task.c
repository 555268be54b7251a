/*
 * task.c
 *	  Task retry: instances that run whole, over outputs that are spooled.
 *
 * Each unit belongs to one instance that counts, or for a while to two twins.
 * An instance gets one attempt.  If that comes to nothing, the instance ends
 * and its units go to new ones.
 *
 * A lost output is made again only when a reader has an instance yet to start.
 * One that is running may have read it already; if not, its worker says so.
 */
#include "postgres.h"

#include "runtime/internal.h"

static List *
AppendUnitsOf(List *units, const RunInstance *instance)
{
	for (int i = 0; i < instance->nunits; i++)
	{
		Unit *unit = instance->units[i];

		if (WorkOf(instance)->attempt)
			unit->attempts = WorkOf(instance)->attempts;
		units = lappend(units, unit);
	}
	return units;
}

/* Ends an unfinished instance.  Adds its units, unless a twin goes on. */
static List *
Abandon(List *units, RunInstance *instance, AttemptState outcome)
{
	Work *twin = WorkOf(instance)->twin;

	EndWork(WorkOf(instance), WORK_CANCELED, outcome);
	EndInstance(instance, outcome == ATTEMPT_FAILED ? RUN_FAILED : RUN_ABORTED);
	WakeFragment(instance->fragment);
	if (twin == NULL)
		return AppendUnitsOf(units, instance);
	for (int i = 0; i < instance->nunits; i++)
		instance->units[i]->instance = twin->instance;
	return units;
}

static void
DropOutput(RunInstance *instance)
{
	RunFragment *fragment = instance->fragment;
	RunQuery	*query = fragment->query;

	QueryAppend(query, &fragment->lost, instance);
	instance->dropped_as_of = ++query->acceptances;
	NoteNewSenders(fragment);
	WakeFragment(fragment);
	if (query->runtime->hooks.output_dropped)
		query->runtime->hooks.output_dropped(WorkOf(instance)->attempt);
}

/* Takes back the acceptance of the dropped outputs, and adds their units. */
static List *
AppendLostUnits(List *units, RunFragment *fragment, AttemptState outcome)
{
	ListCell *cell;

	foreach(cell, fragment->lost)
	{
		RunInstance *instance = lfirst(cell);

		WorkOf(instance)->attempt->state = outcome;
		SetInstanceState(instance, RUN_ABORTED);
		fragment->totals.finished_splits -= instance->totals.finished_splits;
		instance->totals.finished_splits = 0;
		units = AppendUnitsOf(units, instance);
	}
	list_free(fragment->lost);
	fragment->lost = NIL;
	return units;
}

/* Starts again every instance that has read anything. */
static void
Invalidate(RunFragment *fragment)
{
	List	 *units = NIL;
	ListCell *cell;

	if (!fragment->begun)
		return;
	foreach(cell, fragment->instances)
	{
		RunInstance *instance = lfirst(cell);

		if (HasOutput(instance))
			DropOutput(instance);
		else if (instance->begun && instance->state < RUN_FINISHED)
			units = Abandon(units, instance, ATTEMPT_SUPERSEDED);
	}
	fragment->begun = false;
	PlaceUnitsAgain(fragment,
					AppendLostUnits(units, fragment, ATTEMPT_SUPERSEDED),
					REASON_INPUT_LOST);
}

/*
 * The fragment's output may now differ.  So may that of its readers, even if
 * they are deterministic, and so on to the root.
 */
static void
InvalidateReaders(const RunFragment *source)
{
	int	  first = source->plan->index;
	bool *affected = palloc0(sizeof(bool) * (first + 1));

	affected[first] = true;
	for (int f = first; f >= 0; f--)
	{
		RunFragment *fragment = &source->query->fragments[f];

		if (!affected[f])
			continue;
		if (f != first)
			Invalidate(fragment);
		for (int i = 0; i < fragment->plan->noutputs; i++)
			affected[fragment->plan->outputs[i]->fragment] = true;
	}
}

static void
RemakeLostOutputs(RunFragment *fragment, bool may_differ)
{
	PlaceUnitsAgain(fragment, AppendLostUnits(NIL, fragment, ATTEMPT_LOST),
					REASON_OUTPUT_LOST);
	if (may_differ)
		InvalidateReaders(fragment);
}

/* Will some instance yet be told the fragment's inputs? */
static bool
NeedsInputs(const RunFragment *fragment)
{
	const int64 *work = fragment->work;

	return !fragment->sealed ||
		   work[WORK_WAITING] + work[WORK_QUEUED] + work[WORK_BLOCKED] > 0;
}

static bool
IsNeeded(const RunFragment *fragment)
{
	for (int i = 0; i < fragment->plan->noutputs; i++)
	{
		if (NeedsInputs(ReaderOf(fragment, i)))
			return true;
	}
	return fragment->plan->noutputs == 0;
}

/* Are all senders complete?  Wakes those whose lost outputs are needed. */
static bool
CheckSenders(const RunFragment *fragment)
{
	bool ready = fragment->query->state != QUERY_QUEUED;

	for (int e = 0; e < fragment->plan->nexchanges; e++)
	{
		const PlanExchange *exchange = fragment->plan->exchanges[e];

		for (int i = 0; i < exchange->nfrom; i++)
		{
			RunFragment *sender =
				&fragment->query->fragments[exchange->from[i]];

			ready &= sender->complete;
			if (sender->lost != NIL && NeedsInputs(fragment))
				WakeFragment(sender);
		}
	}
	return ready;
}

static void
StartInstances(RunFragment *fragment)
{
	RunQuery *query = fragment->query;
	ListCell *cell;

	fragment->ready = true;
	fragment->started_at = Min(fragment->started_at, query->runtime->now);
	query->state = QUERY_RUNNING;
	foreach(cell, fragment->instances)
	{
		RunInstance *instance = lfirst(cell);

		if (instance->state != RUN_PLANNED)
			continue;
		WorkOf(instance)->placed_at = query->runtime->now;
		SetInstanceState(instance, RUN_RUNNING);
	}
}

/*
 * An input is no longer complete, so no worker may be told the inputs.  An
 * attempt that has yielded would be, when it went on: it starts again instead.
 */
static void
HoldInstances(RunFragment *fragment)
{
	List	 *units = NIL;
	ListCell *cell;

	fragment->ready = false;
	foreach(cell, fragment->instances)
	{
		RunInstance *instance = lfirst(cell);
		Work		*work = WorkOf(instance);

		if (instance->state != RUN_RUNNING)
			continue;
		if (work->state == WORK_RUNNING)
			work->stale = true;
		else if (instance->begun || work->twin)
			units = Abandon(units, instance, ATTEMPT_LOST);
		else
		{
			SetInstanceState(instance, RUN_PLANNED);
			MoveWork(work, instance, work->reason);
		}
	}
	PlaceUnitsAgain(fragment, units, REASON_INPUT_LOST);
}

static void
ReviewState(RunFragment *fragment)
{
	bool done = fragment->sealed && fragment->busy == 0 &&
				fragment->started_at != NEVER;
	bool	 complete = done && fragment->lost == NIL;
	RunState state = done ? RUN_FINISHED : RUN_RUNNING;

	if (fragment->started_at != NEVER && state != fragment->state)
	{
		fragment->ended_at = done ? RuntimeOf(fragment)->now : NEVER;
		SetFragmentState(fragment, state);
	}
	if (complete == fragment->complete)
		return;
	fragment->complete = complete;
	for (int i = 0; i < fragment->plan->noutputs; i++)
		WakeFragment(ReaderOf(fragment, i));
	if (complete && fragment->plan->noutputs == 0)
		FinishQuery(fragment->query);
}

static void
Step(RunFragment *fragment)
{
	RunInstance *instance;
	bool		 ready;

	if (!fragment->sealed)
		MakeUnits(fragment);
	if (fragment->lost != NIL && IsNeeded(fragment))
		RemakeLostOutputs(fragment, !fragment->plan->deterministic);

	ready = CheckSenders(fragment);
	if (ready && !fragment->ready)
		StartInstances(fragment);
	else if (fragment->ready && !ready)
		HoldInstances(fragment);
	while ((instance = NextDueInstance(fragment)) != NULL)
		ReleaseHeldWork(instance);
	ReviewState(fragment);
}

static void
Populate(RunFragment *fragment)
{
	for (int i = 0; i < fragment->ninputs; i++)
	{
		RunScan *scan = fragment->inputs[i].scan;

		if (scan && !scan->schedule->input->replicated)
			ListTaskSplits(scan, &scan->schedule->input->splits,
						   scan->schedule->order, scan->listed, NULL);
	}
	MakeUnits(fragment);
}

/* Only its inputs hold a fragment back. */
static void
Start(RunQuery *query)
{
	for (int f = query->problem->plan->nfragments - 1; f >= 0; f--)
		WakeFragment(&query->fragments[f]);
}

/*
 * Ends an unstarted instance, some of whose units have been given other nodes.
 * The rest stay as a new instance.  Adds those that go.
 */
static List *
Divide(List *going, RunInstance *instance)
{
	const Work *work = WorkOf(instance);
	NodeIndex	node = instance->node_index;
	List	   *units = Abandon(NIL, instance, ATTEMPT_CANCELED);
	List	   *staying = NIL;
	ListCell   *cell;

	foreach(cell, units)
	{
		Unit *unit = lfirst(cell);

		if (unit->node == NO_NODE)
			staying = lappend(staying, unit);
		else
			going = lappend(going, unit);
	}
	if (staying != NIL)
		WorkOf(
			MakeTaskInstance(instance->fragment, node, staying, work->reason))
			->placed_at = work->placed_at;
	return going;
}

static void
Drain(RunFragment *fragment, List *instances)
{
	List	 *units = NIL;
	List	 *going = NIL;
	ListCell *cell;

	foreach(cell, instances)
		units = AppendUnitsOf(units, lfirst(cell));
	ChooseNodes(fragment, units, SurveyNodes(fragment, NODE_ACTIVE));
	foreach(cell, instances)
	{
		RunInstance *instance = lfirst(cell);
		bool		 moves = false;

		for (int i = 0; i < instance->nunits; i++)
			moves |= instance->units[i]->node != NO_NODE;
		if (moves)
			going = Divide(going, instance);
	}
	PackUnits(fragment, going, REASON_DRAINED);
}

/* A root that names no output has left nothing on its node to lose. */
static bool
OutputIsOnNode(const RunInstance *instance)
{
	const RunFragment *fragment = instance->fragment;

	return HasOutput(instance) && !OptionsOf(fragment)->outputs_survive &&
		   (fragment->plan->noutputs > 0 || WorkOf(instance)->attempt->output);
}

static void
RestartOffUnfitNodes(RunFragment *fragment)
{
	List	 *units = NIL;
	List	 *draining = NIL;
	ListCell *cell;

	foreach(cell, fragment->instances)
	{
		RunInstance *instance = lfirst(cell);
		bool		 lost = NodeIsLost(fragment->query, instance->node_index);

		if (lost && instance->state < RUN_FINISHED)
			units = Abandon(units, instance, ATTEMPT_LOST);
		else if (lost && OutputIsOnNode(instance))
			DropOutput(instance);
		else if (StateOfNode(fragment->query, instance->node_index) ==
					 NODE_DRAINING &&
				 instance->state < RUN_FINISHED && !instance->begun &&
				 WorkOf(instance)->twin == NULL)
			draining = lappend(draining, instance);
	}
	PlaceUnitsAgain(fragment, units, REASON_NODE_LOST);
	if (draining != NIL)
		Drain(fragment, draining);
}

static void
Accept(Work *work)
{
	RunInstance *instance = work->instance;
	RunFragment *fragment = instance->fragment;

	if (work->twin)
		Abandon(NIL, work->twin->instance, ATTEMPT_SUPERSEDED);
	EndWork(work, WORK_FINISHED, ATTEMPT_ACCEPTED);
	EndInstance(instance, RUN_FINISHED);
	instance->accepted_as = ++fragment->query->acceptances;
	instance->totals.finished_splits = instance->totals.splits;
	fragment->totals.finished_splits += instance->totals.splits;
	NoteNewSenders(fragment);
	WakeFragment(fragment);
}

/* A failure is free if a twin goes on, or if a lost input may be the cause. */
static void
Retry(Work *work, const Report *report)
{
	RunInstance *instance = work->instance;
	RunFragment *fragment = instance->fragment;

	for (int i = 0; i < instance->nunits && !work->stale; i++)
	{
		Unit *unit = instance->units[i];

		if (work->twin)
			AvoidNode(fragment->query, unit, instance->node_index);
		else if (!CountFailure(unit, work->attempt, report))
		{
			EndWork(work, WORK_FAILED, ATTEMPT_FAILED);
			EndInstance(instance, RUN_FAILED);
			WakeFragment(fragment);
			GiveUp(unit, instance);
			return;
		}
	}
	PlaceUnitsAgain(fragment, Abandon(NIL, instance, ATTEMPT_FAILED),
					work->stale ? REASON_INPUT_LOST : REASON_RETRY);
}

/* A node that has yet to admit work of its own has no use for more. */
static bool
MayJoin(RunFragment *fragment, NodeIndex node)
{
	Site *site = fragment->query->nodes[node].site;

	return fragment->ready &&
		   (site == NULL || dlist_is_empty(&site->tasks.waiting));
}

static bool
IsWelcome(const RunFragment *fragment, const Unit *unit, NodeIndex node)
{
	return !UnitAvoids(unit, node) && UnitMayGo(fragment, unit, node);
}

static bool
MayTakeUnits(Work *work, NodeIndex node)
{
	const RunInstance *instance = work->instance;

	for (int i = 0; i < instance->nunits; i++)
	{
		bool welcome = IsWelcome(instance->fragment, instance->units[i], node);

		/* To steal, any one unit will do.  To repeat takes them all. */
		if (welcome != work->started)
			return welcome;
	}
	return work->started;
}

static void
Steal(Work *work, NodeIndex node)
{
	RunInstance *instance = work->instance;

	for (int i = 0; i < instance->nunits; i++)
	{
		Unit *unit = instance->units[i];

		unit->node = IsWelcome(instance->fragment, unit, node) ? node : NO_NODE;
	}
	MakeTaskInstance(instance->fragment, node, Divide(NIL, instance),
					 work->reason == REASON_FIRST ? REASON_STOLEN
												  : work->reason);
}

static void
Repeat(Work *work, NodeIndex node)
{
	RunInstance *instance = work->instance;

	work->twin = WorkOf(MakeTaskInstance(instance->fragment, node,
										 AppendUnitsOf(NIL, instance),
										 REASON_SPECULATIVE));
	work->twin->twin = work;
}

const RetryRules TaskRules = {
	.populate = Populate,
	.start = Start,
	.list_splits = ListTaskSplits,
	.step = Step,
	.review_nodes = RestartOffUnfitNodes,
	.finish = Accept,
	.retry = Retry,
	.may_join = MayJoin,
	.may_take = MayTakeUnits,
	.steal = Steal,
	.repeat = Repeat,
};

/* Starts the work again at no cost, since an input of its attempt is gone. */
void
RestartTask(Work *work)
{
	RunInstance *instance = work->instance;

	PlaceUnitsAgain(instance->fragment, Abandon(NIL, instance, ATTEMPT_LOST),
					REASON_INPUT_LOST);
}

/* The instance with that id, if the reader was told to read its output. */
RunInstance *
FindSender(const RunInstance *reader, const pg_uuid_t *id)
{
	const PlanFragment *plan = reader->fragment->plan;
	RunFragment		   *fragments = reader->fragment->query->fragments;

	for (int e = 0; e < plan->nexchanges; e++)
	{
		for (int i = 0; i < plan->exchanges[e]->nfrom; i++)
		{
			RunInstance *sender =
				FindInstanceById(&fragments[plan->exchanges[e]->from[i]], id);

			if (sender && sender->accepted_as > 0 &&
				sender->accepted_as <= reader->began_as_of &&
				(HasOutput(sender) ||
				 sender->dropped_as_of > reader->began_as_of))
				return sender;
		}
	}
	return NULL;
}

/* The output cannot be read, so its node is a poor place to make it again. */
void
LoseOutput(RunInstance *instance)
{
	if (!HasOutput(instance))
		return;
	for (int i = 0; i < instance->nunits; i++)
		AvoidNode(instance->fragment->query, instance->units[i],
				  instance->node_index);
	DropOutput(instance);
}

/* Makes an accepted output again now, with all that has read it. */
void
RetractOutput(RunInstance *instance)
{
	if (HasOutput(instance))
		DropOutput(instance);
	RemakeLostOutputs(instance->fragment, true);
}
