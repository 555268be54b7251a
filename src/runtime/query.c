/*
 * query.c
 *	  A query's entry into the runtime, and its end.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "runtime/internal.h"
#include "schedule/pipeline.h"
#include "schedule/order/graph.h"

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

		scan->fragment = fragment;
		scan->schedule = &query->schedule->scans[op->scan->index];
		scan->input = fragment->ninputs++;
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

/* Is it a scaled writer whose rows may go to any of its instances? */
static bool
CanScale(const FragmentInput *input)
{
	const PlanFragment *plan = input->plan;

	if (input->partitioning != PARTITIONING_SCALED || plan->nscans > 0 ||
		plan->sink == SINK_RESULT || input->lone_join || IsMulticast(plan))
		return false;
	for (int i = 0; i < plan->nexchanges; i++)
	{
		ExchangeKind kind = plan->exchanges[i]->kind;

		if (kind != EXCHANGE_ROUND_ROBIN && kind != EXCHANGE_BROADCAST)
			return false;
	}
	return plan->nexchanges > 0;
}

static void
InitFragment(RunQuery *query, int index)
{
	RunFragment		   *fragment = &query->fragments[index];
	FragmentSchedule   *schedule = &query->schedule->fragments[index];
	const PlanFragment *plan = schedule->input->plan;

	fragment->query = query;
	fragment->plan = plan;
	fragment->schedule = schedule;
	fragment->started_at = fragment->ended_at = fragment->retry_at = NEVER;
	fragment->unread = plan->noutputs;
	fragment->growing = schedule->growing || (query->runtime->simulated &&
											  CanScale(schedule->input));
	fragment->inputs =
		palloc(sizeof(RunInput) * (plan->nscans + plan->nexchanges));
	ListInputs(fragment, plan->root, NULL, false);
	if (schedule->input->placement == PLACE_BUCKETS && !query->is_private)
		fragment->bucket_read =
			palloc0(sizeof(bool) * schedule->input->bucket_count);
}

/* Builds and schedules a query, without yet touching any node. */
static RunQuery *
MakeQuery(Runtime *runtime, const Submission *submission)
{
	const Problem	*problem = submission->problem;
	const QueryPlan *plan = problem->plan;
	RunQuery		*query = palloc0(sizeof(RunQuery));
	Backlog			*backlog = MakeBacklog(problem);

	query->runtime = runtime;
	query->problem = problem;
	query->context = submission->context;
	query->owner = submission->owner;
	query->is_private = submission->is_private;
	query->submitted_at = runtime->now;
	query->ended_at = NEVER;

	query->nodes = palloc0(sizeof(QueryNode) * problem->topology->nnodes);
	for (int n = 0; n < problem->topology->nnodes; n++)
	{
		RunNode *node = EnterNode(runtime, &problem->topology->nodes[n]);

		query->nodes[n].node = node;
		query->nodes[n].account.pooled = true;
		backlog->weight[n] = BacklogWeight(node);
		backlog->unfinished[n] = node->unfinished;
	}
	query->schedule = ScheduleQuery(problem, backlog);

	query->fragments = palloc0(sizeof(RunFragment) * plan->nfragments);
	query->scans = palloc0(sizeof(RunScan) * plan->nscans);
	query->exchanges = palloc0(sizeof(RunExchange) * plan->nexchanges);
	for (int f = 0; f < plan->nfragments; f++)
		InitFragment(query, f);
	query->starter = MakeStarter(query);
	return query;
}

/* Gives a fragment the instances and the splits that are known already. */
static void
Populate(RunFragment *fragment, const Submission *submission)
{
	for (int i = 0; i < fragment->schedule->ninstances; i++)
		AdoptInstance(fragment, i);

	/* Senders that keep no buffers must know all their receivers at once. */
	if (fragment->growing && fragment->plan->nexchanges > 0 &&
		!RuntimeOf(fragment)->simulated)
		CloseInstanceSet(fragment, true);

	if (submission->is_private)
	{
		OpenPrivateScans(fragment);
		return;
	}
	for (int i = 0; i < fragment->ninputs; i++)
	{
		if (fragment->inputs[i].scan)
			OpenScan(fragment->inputs[i].scan, submission->lists_lazily);
	}
}

/* Ends every fragment that has not, and so unlinks all that the query has. */
static void
StopFragments(RunQuery *query, RunState state)
{
	for (int f = 0; f < query->problem->plan->nfragments; f++)
		StopFragment(&query->fragments[f], state);
}

RunQuery *
RuntimeSubmit(Runtime *runtime, const Submission *submission, int64 now)
{
	MemoryContext caller = MemoryContextSwitchTo(submission->context);
	RunQuery	 *query;

	SetClock(runtime, now);
	query = MakeQuery(runtime, submission);
	PG_TRY();
	{
		for (int f = 0; f < query->problem->plan->nfragments; f++)
			Populate(&query->fragments[f], submission);
		StartDueFragments(query);
	}
	PG_CATCH();
	{
		StopFragments(query, RUN_ABORTED);
		PG_RE_THROW();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	dlist_push_tail(&runtime->queries, &query->link);

	/* The topology may be older than what the runtime has been told. */
	for (int n = 0; n < query->problem->topology->nnodes; n++)
	{
		if (query->nodes[n].node->state !=
			query->problem->topology->nodes[n].state)
			LeaveNode(query, n);
	}
	Settle(runtime);
	return query;
}

static void
EndQuery(RunQuery *query, QueryState state)
{
	Runtime *runtime = query->runtime;

	query->state = state;
	query->ended_at = runtime->now;
	dlist_delete(&query->link);
	if (runtime->hooks.query_ended)
		runtime->hooks.query_ended(query);
}

/* The root has finished, so whatever still runs is not needed. */
void
FinishQuery(RunQuery *query)
{
	query->state = QUERY_FINISHING;
	StopFragments(query, RUN_CANCELED);
	EndQuery(query, QUERY_FINISHED);
}

/* "culprit" may be NULL.  The message must last as long as the query. */
void
FailQuery(RunQuery *query, RunFragment *culprit, int error_code,
		  const char *message)
{
	if (QueryHasEnded(query))
		return;
	query->error_code = error_code;
	query->error = message;
	if (culprit)
		StopFragment(culprit, RUN_FAILED);
	StopFragments(query, RUN_ABORTED);
	EndQuery(query, QUERY_FAILED);
}

void
RuntimeFailQuery(RunQuery *query, int error_code, const char *message,
				 int64 now)
{
	if (QueryHasEnded(query))
		return;
	SetClock(query->runtime, now);
	FailQuery(query, NULL, error_code,
			  MemoryContextStrdup(query->context, message));
}

RunScan *
RuntimeFindScan(RunQuery *query, int32 scan_id)
{
	const QueryPlan *plan = query->problem->plan;

	for (int s = 0; s < plan->nscans; s++)
	{
		if (plan->scans[s]->id == scan_id)
			return &query->scans[s];
	}
	return NULL;
}
