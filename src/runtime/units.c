/*
 * units.c
 *	  Finding nodes for work that has to go somewhere, and giving up on it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "runtime/internal.h"

/* Doubling a back-off stops here, before it overflows. */
#define MAX_BACKOFF (365 * 86400 * NS_PER_SECOND)

static const char *
WhyUnusable(const RunQuery *query, NodeIndex index)
{
	const QueryNode *node = &query->nodes[index];

	if (node->node->state != NODE_ACTIVE)
		return psprintf("is %s", NodeStateNames[node->node->state]);
	if (node->silent)
		return "is silent";
	return query->has_own_workers ? "failed" : "has no instance";
}

/* Says what became of some nodes, as in: node "a" is down, node "b" failed. */
char *
DescribeLosses(const RunQuery *query, const NodeIndex *nodes, int count)
{
	const int	   most = 5;
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < Min(count, most); i++)
		appendStringInfo(&text, "%snode \"%s\" %s", i > 0 ? ", " : "",
						 DescribedNode(query, nodes[i])->name,
						 WhyUnusable(query, nodes[i]));
	if (count > most)
		appendStringInfo(&text, ", and %d more", count - most);
	return text.data;
}

static char *
DescribeUnit(const RunFragment *fragment, const Unit *unit)
{
	const char *what = unit->kind == UNIT_BUCKET ? "bucket" : "partition";

	if (unit->kind == UNIT_WHOLE)
		return DescribeFragment(fragment->plan);
	if (unit->kind == UNIT_SPLIT)
		return DescribeSplit(unit->splits->batch->scan->schedule->input,
							 &unit->splits->batch->splits,
							 unit->splits->position);
	if (fragment->plan->implicit)
		return psprintf("%s %d", what, unit->number);
	return psprintf("%s %d of fragment %d", what, unit->number,
					fragment->plan->id);
}

/* Records the unit as the reason why its query is about to fail. */
static void
Blame(const RunFragment *fragment, const Unit *unit)
{
	RunQuery *query = fragment->query;

	query->failed_fragment = fragment->plan->index;
	query->failed_bucket = unit->kind == UNIT_BUCKET ? unit->number : UNKNOWN;
	if (unit->kind == UNIT_SPLIT)
		query->failed_split =
			SplitAt(unit->splits->batch, unit->splits->position);
}

/* May the node, in that state or a better one, get work of this fragment? */
bool
NodeServes(const RunFragment *fragment, NodeIndex node, NodeState worst)
{
	const RunQuery *query = fragment->query;
	bool			is_caller = query->nodes[node].node->id == CALLER_NODE_ID;
	bool			needs_caller =
		fragment->schedule->input->partitioning == PARTITIONING_COORDINATOR &&
		query->nodes[query->nnodes - 1].node->id == CALLER_NODE_ID;

	return NodeIsAtLeast(query, node, worst) && is_caller == needs_caller;
}

/* A unit for a split under "none", in the current memory context. */
Unit *
UnitOfSplit(Work *work)
{
	Unit *unit = palloc(sizeof(Unit) + sizeof(SplitRef));

	*unit = (Unit){.kind = UNIT_SPLIT,
				   .nsplits = 1,
				   .splits = (SplitRef *) (unit + 1),
				   .failures = work->failures,
				   .work = work,
				   .instance = work->instance};
	*unit->splits = (SplitRef){work->batch->origin, work->position};
	return unit;
}

static UnitList
ListOfSplit(const SplitRef *split)
{
	return (UnitList){split->batch->fragment->schedule,
					  split->batch->scan->schedule, &split->batch->splits,
					  &split->position, 1};
}

static UnitList
ListOfUnit(const RunFragment *fragment, const Unit *unit)
{
	if (unit->kind == UNIT_SPLIT)
		return ListOfSplit(unit->splits);
	return (UnitList){.fragment = fragment->schedule,
					  .numbers =
						  unit->kind == UNIT_BUCKET ? &unit->number : NULL,
					  .count = 1};
}

static bool
SplitIsReadable(SplitRef split, NodeIndex node)
{
	UnitList list = ListOfSplit(&split);

	return MayTake(split.batch->fragment->query->schedule, &list, 0, node);
}

/* Has it splits that binding did not count as part of it? */
static bool
HasLooseSplits(const RunFragment *fragment, const Unit *unit)
{
	const FragmentInput *input = fragment->schedule->input;

	return unit->kind != UNIT_SPLIT && unit->nsplits > 0 &&
		   (input->open || input->lone_join != NULL);
}

static bool
CanRead(const RunFragment *fragment, const Unit *unit, NodeIndex node)
{
	UnitList list = ListOfUnit(fragment, unit);

	for (int i = 0; i < unit->nsplits && HasLooseSplits(fragment, unit); i++)
	{
		if (!SplitIsReadable(unit->splits[i], node))
			return false;
	}
	return MayTake(fragment->query->schedule, &list, 0, node);
}

/* The node's state aside. */
bool
UnitMayGo(const RunFragment *fragment, const Unit *unit, NodeIndex node)
{
	return !(unit->failures && bms_is_member(node, unit->failures->barred)) &&
		   CanRead(fragment, unit, node);
}

bool
UnitAvoids(const Unit *unit, NodeIndex node)
{
	return unit->failures && bms_is_member(node, unit->failures->avoid);
}

/* Fills in the backlog, and flags the nodes that serve the fragment. */
bool *
SurveyNodes(RunFragment *fragment, NodeState worst)
{
	RunQuery *query = fragment->query;
	Backlog	 *backlog = query->schedule->backlog;
	bool	 *usable = palloc(sizeof(bool) * query->nnodes);

	backlog->may_wait = false;
	for (int n = 0; n < query->nnodes; n++)
	{
		backlog->weight[n] = BacklogWeight(query->nodes[n].node);
		backlog->unfinished[n] = query->nodes[n].node->unfinished;
		backlog->queued[n] = backlog->unacknowledged[n] = 0;
		backlog->queue_limit[n] = BaseQueueLimit(query->options);
		usable[n] = NodeServes(fragment, n, worst);
	}
	return usable;
}

static int
CompareFailures(const Failures *a, const Failures *b)
{
	int order;

	if (a == NULL || b == NULL)
		return (a != NULL) - (b != NULL);
	order = bms_compare(a->avoid, b->avoid);
	return order != 0 ? order : bms_compare(a->barred, b->barred);
}

/* Units that compare equal can be placed by one call. */
static int
CompareKinds(const Unit *a, const Unit *b)
{
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->kind == UNIT_SPLIT && a->splits->batch != b->splits->batch)
		return a->splits->batch->serial < b->splits->batch->serial ? -1 : 1;
	return CompareFailures(a->failures, b->failures);
}

static int32
NumberOf(const Unit *unit)
{
	return unit->kind == UNIT_SPLIT ? unit->splits->position : unit->number;
}

static int
CompareUnits(const ListCell *a, const ListCell *b)
{
	int32 x = NumberOf(lfirst(a));
	int32 y = NumberOf(lfirst(b));
	int	  order = CompareKinds(lfirst(a), lfirst(b));

	return order != 0 ? order : CompareInt32(&x, &y);
}

/* Has the policy place "count" units of one kind, from "first" on. */
static void
ChooseForRun(RunFragment *fragment, List *units, int first, int count,
			 const bool *usable)
{
	RunQuery   *query = fragment->query;
	const Unit *unit = list_nth(units, first);
	UnitList	list = ListOfUnit(fragment, unit);
	bool		is_picky = unit->failures || HasLooseSplits(fragment, unit);
	bool	   *allowed = palloc(sizeof(bool) * query->nnodes);
	bool	   *avoid = palloc(sizeof(bool) * query->nnodes);
	int32	   *numbers = AllocArray(int32, count);
	NodeIndex  *placed = AllocArray(NodeIndex, count);

	CHECK_FOR_INTERRUPTS();
	for (int n = 0; n < query->nnodes; n++)
	{
		allowed[n] = usable[n];
		if (is_picky && usable[n])
			allowed[n] = count == 1 ? UnitMayGo(fragment, unit, n)
									: !bms_is_member(n, unit->failures->barred);
		avoid[n] = StateOfNode(query, n) != NODE_ACTIVE || UnitAvoids(unit, n);
	}
	for (int i = 0; i < count; i++)
		numbers[i] = NumberOf(list_nth(units, first + i));
	list.numbers = list.numbers ? numbers : NULL;
	list.count = count;
	PlaceUnits(query->schedule, &list, &(Offer){allowed, avoid}, placed);
	for (int i = 0; i < count; i++)
		((Unit *) list_nth(units, first + i))->node = placed[i];
}

/* How many units, from "first" on, can be placed by one call. */
static int
RunLength(const RunFragment *fragment, List *units, int first)
{
	const Unit *unit = list_nth(units, first);
	int			end = first + 1;

	while (end < list_length(units) && !HasLooseSplits(fragment, unit) &&
		   !HasLooseSplits(fragment, list_nth(units, end)) &&
		   CompareKinds(unit, list_nth(units, end)) == 0)
		end++;
	return end - first;
}

/*
 * Sets each unit's node to one of those that a survey has just found usable, or
 * to NO_NODE.  A draining node, or one where the unit failed, comes last.
 */
void
ChooseNodes(RunFragment *fragment, List *units, const bool *usable)
{
	if (units != NIL && RunLength(fragment, units, 0) < list_length(units))
	{
		units = list_copy(units);
		list_sort(units, CompareUnits);
	}
	for (int first = 0, count; first < list_length(units); first += count)
	{
		count = RunLength(fragment, units, first);
		ChooseForRun(fragment, units, first, count, usable);
	}
}

static void
RaiseNoNode(RunFragment *fragment, const Unit *unit)
{
	RunQuery  *query = fragment->query;
	NodeIndex *nodes = palloc(sizeof(NodeIndex) * query->nnodes);
	int		   count = 0;

	for (int n = 0; n < query->nnodes; n++)
	{
		if (CanRead(fragment, unit, n))
			nodes[count++] = n;
	}
	Blame(fragment, unit);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("no node is left for %s: %s", DescribeUnit(fragment, unit),
				   count > 0 ? DescribeLosses(query, nodes, count)
							 : "none can read all of its splits"));
}

/* Fails the query unless every unit was given a node. */
void
RequireNodes(RunFragment *fragment, List *units)
{
	ListCell *cell;

	foreach(cell, units)
	{
		if (((Unit *) lfirst(cell))->node == NO_NODE)
			RaiseNoNode(fragment, lfirst(cell));
	}
}

/* NO_NODE only makes sure that the unit has a record of failures. */
void
AvoidNode(RunQuery *query, Unit *unit, NodeIndex node)
{
	MemoryContext caller = MemoryContextSwitchTo(query->context);

	if (unit->failures == NULL)
		unit->failures = palloc0(sizeof(Failures));
	if (node != NO_NODE)
		unit->failures->avoid = bms_add_member(unit->failures->avoid, node);
	MemoryContextSwitchTo(caller);
}

/* Are the query's splits jobs, which go on when one of them fails? */
bool
FailsAlone(const RunQuery *query)
{
	return query->options->on_failure == ON_FAILURE_CONTINUE &&
		   query->fragments->plan->root->kind == OP_SCAN &&
		   KindOfUnits(query->fragments) == UNIT_SPLIT;
}

static int64
Backoff(const Options *options, int failures)
{
	int64 delay = options->retry_backoff * NS_PER_MS;

	for (int i = 1; i < failures && delay > 0 && delay < MAX_BACKOFF; i++)
		delay *= 2;
	return delay;
}

/* Returns whether the unit has an attempt left, and then sets its retry_at. */
bool
CountFailure(Unit *unit, const Attempt *attempt, const Report *report)
{
	RunQuery	 *query = attempt->instance->fragment->query;
	NodeIndex	  node = attempt->instance->node_index;
	Failures	 *failures;
	MemoryContext caller;

	AvoidNode(query, unit, node);
	failures = unit->failures;
	failures->error = attempt->error;
	caller = MemoryContextSwitchTo(query->context);
	if (report->bad_replica)
		failures->barred = bms_add_member(failures->barred, node);
	MemoryContextSwitchTo(caller);
	if (++failures->count >= query->options->max_attempts)
		return false;
	unit->retry_at = TimeAfter(query->runtime->now,
							   report->retry_after > 0
								   ? report->retry_after
								   : Backoff(query->options, failures->count));
	return true;
}

/* The unit has no attempt left.  Unless it fails alone, so does its query. */
void
GiveUp(const Unit *unit, const RunInstance *instance)
{
	const RunFragment *fragment = instance->fragment;
	RunQuery		  *query = fragment->query;
	int				   count = unit->failures->count;
	char			  *message;

	if (FailsAlone(query) && query->failed_jobs++ > 0)
		return;
	message = psprintf("%s failed after %d attempt%s: %s",
					   unit->kind == UNIT_WHOLE && !fragment->plan->implicit
						   ? psprintf("instance %d of fragment %d",
									  instance->number, fragment->plan->id)
						   : DescribeUnit(fragment, unit),
					   count, count == 1 ? "" : "s", unit->failures->error);
	if (FailsAlone(query))
	{
		query->first_job_error = MemoryContextStrdup(query->context, message);
		return;
	}
	Blame(fragment, unit);
	ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
			errmsg_internal("%s", message));
}
