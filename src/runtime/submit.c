/*
 * submit.c
 *	  What a query's submitter does: its entry, its splits and its cancellation.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "runtime/internal.h"
#include "schedule/order/graph.h"
#include "schedule/pipeline.h"

static void
InitScan(RunScan *scan, RunFragment *fragment, ScanSchedule *schedule)
{
	const ScanInput *input = schedule->input;

	scan->fragment = fragment;
	scan->schedule = schedule;
	scan->input = fragment->ninputs++;
	scan->closed = !input->plan->open || input->replicated;
	scan->placed = input->replicated;
	if (scan->closed || !fragment->query->lists_lazily)
		scan->listed = input->splits.units.count;
}

/* Numbers the inputs under an operator, build sides first. */
static void
ListInputs(RunFragment *fragment, const PlanOp *op, const Gate *gate,
		   bool builds)
{
	RunQuery *query = fragment->query;

	check_stack_depth();
	if (op->kind == OP_SCAN)
	{
		RunScan *scan = &query->scans[op->scan->index];

		InitScan(scan, fragment, &query->schedule->scans[op->scan->index]);
		fragment->inputs[scan->input] =
			(RunInput){.scan = scan, .gate = gate, .builds = builds};
	}
	else if (op->kind == OP_EXCHANGE)
	{
		RunExchange *exchange = &query->exchanges[op->exchange->index];

		exchange->plan = op->exchange;
		exchange->receiver = fragment;
		exchange->sending = op->exchange->nfrom;
		exchange->input = fragment->ninputs++;
		fragment->inputs[exchange->input] =
			(RunInput){.exchange = exchange, .gate = gate, .builds = builds};
	}
	else if (BuildsFirst(op))
	{
		Gate *build = palloc(sizeof(Gate));

		build->first = fragment->ninputs;
		ListInputs(fragment, op->inputs[1], NULL, true);
		build->end = fragment->ninputs;
		build->next = gate;
		ListInputs(fragment, op->inputs[0], build, builds);
	}
	else
	{
		for (int i = 0; i < op->ninputs; i++)
			ListInputs(fragment, op->inputs[i], gate, builds);
	}
}

static void
InitFragment(RunQuery *query, int index)
{
	RunFragment		   *fragment = &query->fragments[index];
	const PlanFragment *plan = &query->problem->plan->fragments[index];

	fragment->query = query;
	fragment->plan = plan;
	fragment->schedule = &query->schedule->fragments[index];
	fragment->started_at = fragment->ended_at = NEVER;
	fragment->retry_timer.at = NEVER;
	fragment->inputs =
		palloc(sizeof(RunInput) * (plan->nscans + plan->nexchanges));
	ListInputs(fragment, plan->root, NULL, false);
}

/* Returns what the nodes have to do already. */
static Backlog *
MeetNodes(RunQuery *query, const int *own_workers)
{
	Backlog *backlog = MakeBacklog(query->problem);

	query->nnodes = query->problem->topology->nnodes;
	query->nodes = palloc0(sizeof(QueryNode) * query->nnodes);
	for (int n = 0; n < query->nnodes; n++)
	{
		RunNode *node = EnterNode(query->runtime, DescribedNode(query, n));

		query->nodes[n].node = node;
		query->nodes[n].own_workers = own_workers ? own_workers[n] : 0;
		backlog->weight[n] = BacklogWeight(node);
		backlog->unfinished[n] = node->unfinished;
	}
	return backlog;
}

/* Builds and schedules a query, without yet touching any node. */
static RunQuery *
MakeQuery(Runtime *runtime, const Submission *given)
{
	const Problem	*problem = given->problem;
	const QueryPlan *plan = problem->plan;
	bool			 streams = problem->options->retry_policy == RETRY_NONE;
	bool grouped = given->group && problem->options->policy == POLICY_BALANCED;
	RunQuery *query = palloc(sizeof(RunQuery));

	*query = (RunQuery){
		.runtime = runtime,
		.problem = problem,
		.options = problem->options,
		.rules = streams ? &StreamRules : &TaskRules,
		.context = given->context,
		.owner = given->owner,
		.group = grouped ? pstrdup(given->group) : "",
		.group_weight =
			grouped && given->group_weight > 0 ? given->group_weight : 1,
		.has_own_workers = given->own_workers != NULL,
		.reports_buffers = given->reports_buffers && streams,
		.lists_lazily = given->lists_lazily,
		.splits_remembered = given->splits_remembered,
		.attempt_owner_size = given->attempt_owner_size,
		.submitted_at = runtime->now,
		.ended_at = NEVER,
		.failed_fragment = UNKNOWN,
		.failed_bucket = UNKNOWN,
		.offer_timer = MakeTimer(query, OfferToIdleNodes, query),
		.silence_timer = MakeTimer(query, CheckForSilence, query)};
	query->schedule =
		ScheduleQuery(problem, MeetNodes(query, given->own_workers));
	query->fragments = palloc0(sizeof(RunFragment) * plan->nfragments);
	query->scans = palloc0(sizeof(RunScan) * plan->nscans);
	query->exchanges = palloc0(sizeof(RunExchange) * plan->nexchanges);
	for (int f = 0; f < plan->nfragments; f++)
		InitFragment(query, f);
	if (!streams)
		PlanPartitions(query, given->partitions);
	return query;
}

static void
Start(void *argument)
{
	RunQuery *query = argument;

	query->state = QUERY_STARTING;
	query->rules->start(query);
}

RunQuery *
RuntimeSubmit(Runtime *runtime, const Submission *submission, int64 now)
{
	MemoryContext caller = MemoryContextSwitchTo(submission->context);
	RunQuery	 *query;
	bool		  outdated = false;

	SetClock(runtime, now);
	query = MakeQuery(runtime, submission);
	dlist_push_tail(&runtime->queries, &query->link);
	for (int n = 0; n < query->nnodes; n++)
	{
		query->nodes[n].node->queries++;
		outdated |= DescribedNode(query, n)->state == NODE_ACTIVE &&
					!NodeIsAtLeast(query, n, NODE_ACTIVE);
	}

	MemoryContextSwitchTo(runtime->scratch);
	PG_TRY();
	{
		for (int f = 0; f < query->problem->plan->nfragments; f++)
		{
			query->rules->populate(&query->fragments[f]);
			MemoryContextReset(runtime->scratch);
		}
		if (!submission->queued)
			Start(query);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		StopQuery(query, RUN_ABORTED);
		PG_RE_THROW();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);

	/* The topology may be older than what the runtime has been told. */
	if (outdated)
		ReviewNodes(query);
	Settle(runtime);
	return query;
}

void
RuntimeSetQueryOwner(RunQuery *query, void *owner)
{
	query->owner = owner;
}

void
RuntimeAdmit(RunQuery *query, int64 now)
{
	if (query->state != QUERY_QUEUED)
		return;
	SetClock(query->runtime, now);
	RunGuarded(query, NULL, Start, query);
	Settle(query->runtime);
}

void
RuntimeFailQuery(RunQuery *query, int error_code, const char *message,
				 int64 now)
{
	if (query->state >= QUERY_FINISHED)
		return;
	SetClock(query->runtime, now);
	FailQuery(query, NULL, error_code,
			  MemoryContextStrdup(query->context, message));
}

/* Until all is well, new splits belong to the caller's context. */
static MemoryContext
MakeSplitContext(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "scheduler splits",
								 ALLOCSET_START_SMALL_SIZES);
}

void
RuntimeListSplits(RunQuery *query, int scan_index, int count)
{
	RunScan		 *scan = &query->scans[scan_index];
	int32		 *positions = AllocArray(int32, count);
	MemoryContext context = MakeSplitContext();

	for (int i = 0; i < count; i++)
		positions[i] = scan->listed++;
	query->rules->list_splits(scan, &scan->schedule->input->splits, positions,
							  count, context);
	MemoryContextSetParent(context, query->context);
	pfree(positions);
}

/* Raises an error unless some node that is not lost may read the split. */
static void
CheckNodeIsLeft(const RunQuery *query, const UnitList *list, int i)
{
	const Units *units = &list->splits->units;
	NodeIndex	*nodes;
	int			 count = 0;

	for (int h = 0; h < UnitHostCount(units, i); h++)
	{
		if (!NodeIsLost(query, UnitHosts(units, i)[h]))
			return;
	}
	nodes = palloc(sizeof(NodeIndex) * query->nnodes);
	for (int n = 0; n < query->nnodes; n++)
	{
		if (!MayTake(query->schedule, list, i, n))
			continue;
		if (!NodeIsLost(query, n))
		{
			pfree(nodes);
			return;
		}
		nodes[count++] = n;
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("no usable node for %s: %s",
				   DescribeSplit(list->scan->input, list->splits, i),
				   DescribeLosses(query, nodes, count)));
}

/* Binding knows the nodes only as they were when the query was submitted. */
static void
CheckNodesAreLeft(const RunScan *scan, const SplitSet *splits)
{
	UnitList list = {scan->fragment->schedule, scan->schedule, splits};
	bool	 seen_remote = false;

	for (int i = 0; i < splits->units.count; i++)
	{
		if (!seen_remote || !UnitIsRemote(&splits->units, i))
			CheckNodeIsLeft(scan->fragment->query, &list, i);
		seen_remote |= UnitIsRemote(&splits->units, i);
	}
}

void
RuntimeAddSplits(RunQuery *query, int scan_index, const InlineSplit *splits,
				 int nsplits, int64 now)
{
	RunScan		 *scan = &query->scans[scan_index];
	MemoryContext context;
	MemoryContext caller;
	SplitSet	  bound;
	WorkBatch	 *batch;

	Assert(!scan->closed && query->state < QUERY_FINISHED);
	if (nsplits == 0)
		return;
	if (query->splits_held + nsplits > MAX_SPLITS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a query cannot have more than %d splits", MAX_SPLITS));

	context = MakeSplitContext();
	caller = MemoryContextSwitchTo(context);
	bound = BindSplits(query->problem, scan->schedule->input, splits, nsplits);
	MemoryContextSwitchTo(caller);
	CheckNodesAreLeft(scan, &bound);
	batch = query->rules->list_splits(scan, &bound, NULL, nsplits, context);
	batch->first_number =
		scan->schedule->input->splits.units.count + scan->added;
	scan->added += nsplits;
	MemoryContextSetParent(context, query->context);
	RuntimeAdvance(query->runtime, now);
}

void
RuntimeNoMoreSplits(RunQuery *query, int scan, int64 now)
{
	query->scans[scan].closed = true;
	WakeFragment(query->scans[scan].fragment);
	RuntimeAdvance(query->runtime, now);
}
