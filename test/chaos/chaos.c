/*
 * chaos.c
 *	  The workers, submitters and faults of the seeded test.
 *
 * Idle workers sleep until the runtime says that their node is ready, so a
 * query that the runtime forgets to wake never ends.  Faults stop after a
 * while.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "chaos.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(chaos);

#define FAULTS_END (20 * NS_PER_SECOND)
#define MOST_EVENTS 200000

typedef struct Worker
{
	Event	   event; /* its next report */
	int		   node;
	TestQuery *only;	/* the query that brought it, or NULL */
	Attempt	  *attempt; /* NULL while it is idle, or once that is revoked */
	int64	   since;
} Worker;

World world;

static List *workers;
static int	 slowdowns[MOST_NODES];
static int64 absent_until[MOST_NODES];
static int	 error_rate; /* in percent of reports */

static void EndQuantum(Event *event);

static void
After(int64 delay, void (*fire)(Event *))
{
	ScheduleEvent(&world.clock, palloc0(sizeof(Event)), delay, fire);
}

static bool
IsRunning(const TestQuery *query)
{
	return query->run && !QueryHasEnded(query->run);
}

static bool
Fault(int percent)
{
	return world.clock.now < FAULTS_END && Chance(percent);
}

/* The worker learns of it only when it reports, late. */
static void
Revoke(Attempt *attempt)
{
	ListCell *cell;

	foreach(cell, workers)
	{
		if (((Worker *) lfirst(cell))->attempt == attempt)
		{
			((Worker *) lfirst(cell))->attempt = NULL;
			return;
		}
	}
	elog(ERROR, "an attempt that no worker has was revoked");
}

static void
AddWorkers(int node, int count, TestQuery *only)
{
	for (int i = 0; i < count; i++)
	{
		Worker *worker = palloc0(sizeof(Worker));

		worker->node = node;
		worker->only = only;
		workers = lappend(workers, worker);
	}
}

static Attempt *
Take(Worker *worker)
{
	if (worker->only)
		return IsRunning(worker->only)
				   ? RuntimeTakeOwn(worker->only->run, worker->node,
									world.clock.now)
				   : NULL;
	if (world.clock.now < absent_until[worker->node])
		return NULL;
	world.called_at[worker->node] = world.clock.now;
	return RuntimeTake(RuntimeFindNode(world.runtime, worker->node + 1),
					   world.clock.now);
}

static void
Work(Worker *worker)
{
	int64 duration = (10 + Draw(600)) * NS_PER_MS * slowdowns[worker->node];

	if (worker->event.pending)
		return;
	while ((worker->attempt = Take(worker)) != NULL && Fault(3))
	{
		Attempt *attempt = worker->attempt;

		worker->attempt = NULL;
		RuntimeReturn(attempt, world.clock.now);
	}
	if (worker->attempt == NULL)
		return;
	CheckTake(worker->attempt);
	worker->since = world.clock.now;
	ScheduleEvent(&world.clock, &worker->event, duration, EndQuantum);
}

/* Wakes a node's idle workers, or with UNKNOWN those that queries brought. */
static void
Wake(int node)
{
	ListCell *cell;

	foreach(cell, workers)
	{
		Worker *worker = lfirst(cell);

		if (worker->only ? node == UNKNOWN : node == worker->node)
			Work(worker);
	}
}

/* An input that the worker cannot read, perhaps by a fault of the moment. */
static Output *
FindLostInput(const Output *output)
{
	ListCell *cell;

	foreach(cell, output ? output->inputs : NIL)
	{
		if (((Output *) lfirst(cell))->destroyed ? Chance(50) : Fault(1))
			return lfirst(cell);
	}
	return NULL;
}

static void
ReportLostInput(Worker *worker, Output *input)
{
	Attempt *attempt = worker->attempt;
	Output	*own = AttemptOwner(attempt);

	input->destroyed = true;
	Check(!RuntimeReportLostInput(attempt, &own->id, world.clock.now),
		  "an instance that is no input was lost");
	Check(RuntimeReportLostInput(attempt, &input->id, world.clock.now),
		  "a lost input was not believed");
	Check(worker->attempt == NULL, "an attempt outlived its input");
}

/* An expired lease is reported like this too. */
static void
PrepareFailure(Attempt *attempt, Report *report)
{
	AttemptStatus status = GetAttemptStatus(attempt);
	TestQuery	 *query = QueryOwner(status.query);
	List		 *splits = SplitsOfAttempt(attempt);
	ListCell	 *cell;

	/* A failure is forgiven, and its wait too, in the cases left out here. */
	bool waits = query->options.speculate_after == 0 &&
				 query->plan->fragments[status.fragment].nexchanges == 0;

	report->outcome = OUTCOME_FAILED;
	report->retry_after = Chance(30) ? NS_PER_SECOND : 0;
	report->bad_replica = Chance(10);
	query->barred |= report->bad_replica << NodeOfAttempt(&status);
	query->failures[status.fragment]++;
	foreach(cell, splits)
	{
		((TestSplit *) lfirst(cell))->failures++;
		((TestSplit *) lfirst(cell))->not_before =
			waits ? world.clock.now + report->retry_after : 0;
	}
}

static void
SendReport(Worker *worker)
{
	Attempt *attempt = worker->attempt;
	Report	 report = {.outcome = OUTCOME_FINISHED,
					   .used = world.clock.now - worker->since,
					   .retry_after = Draw(500) * NS_PER_MS,
					   .output = cstring_to_text("here")};

	if (Fault(error_rate))
		PrepareFailure(attempt, &report);
	else if (Chance(25))
		report.outcome = Draw(OUTCOME_FINISHED);
	else
		CheckFinish(attempt);
	if (report.outcome != OUTCOME_RUNNING)
		worker->attempt = NULL;
	RuntimeReport(attempt, &report, world.clock.now);
}

static void
EndQuantum(Event *event)
{
	Worker *worker = (Worker *) event;
	Output *lost;

	if (worker->attempt && !worker->only)
		world.called_at[worker->node] = world.clock.now;
	if (worker->attempt &&
		(lost = FindLostInput(AttemptOwner(worker->attempt))))
		ReportLostInput(worker, lost);
	else if (worker->attempt)
		SendReport(worker);
	worker->since = world.clock.now;
	if (worker->attempt)
		ScheduleEvent(&world.clock, event, 200 * NS_PER_MS, EndQuantum);
}

/* What lay on the node is gone, for the query. */
static void
LoseNode(TestQuery *query, int node)
{
	ListCell *cell;

	if (!IsRunning(query))
		return;
	query->met_loss = true;
	foreach(cell, query->outputs)
	{
		Output *output = lfirst(cell);

		output->destroyed |=
			output->node == node && !query->options.outputs_survive;
	}
}

static void
Return(Event *event)
{
	for (int n = 0; n < world.nnodes; n++)
		Wake(n);
}

static void
ChangeState(int node)
{
	ListCell *cell;

	world.nodes[node].state = world.nodes[node].state == NODE_ACTIVE
								  ? 1 + Draw(3)
								  : Draw(2) * NODE_DOWN;
	foreach(cell, world.nodes[node].state > NODE_DRAINING ? world.queries : NIL)
	{
		TestQuery *query = lfirst(cell);

		if (!query->has_own_workers || world.nodes[node].state != NODE_DOWN)
			LoseNode(query, node);
	}
}

static void
InjectFault(Event *event)
{
	int node = Draw(world.nnodes);
	int kind = Draw(7);

	if (kind == 0)
		slowdowns[node] = Chance(50) ? 10 : 1;
	else if (kind == 1)
	{
		absent_until[node] = world.clock.now + 5 * NS_PER_SECOND;
		After(5 * NS_PER_SECOND, Return);
	}
	else if (kind == 2 && world.nnodes < MOST_NODES)
		AddWorkers(world.nnodes++, 1 + Draw(MOST_WORKERS), NULL);
	else
	{
		ChangeState(node);
		if (Chance(15))
			ChangeState((node + 1) % world.nnodes);
	}
	RuntimeUpdateNodes(world.runtime, world.nodes, world.nnodes,
					   world.clock.now);
}

/* Splits that no node can read are refused; their submitter then gives up. */
static void
AddSplit(TestQuery *query, int scan, TestSplit *split)
{
	MemoryContext caller = CurrentMemoryContext;

	split->added = true;
	PG_TRY();
	{
		RuntimeAddSplits(query->run, scan, &split->split, 1, world.clock.now);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		RuntimeFailQuery(query->run, ERRCODE_QUERY_CANCELED, "canceled",
						 world.clock.now);
	}
	PG_END_TRY();
}

/* Adds a split to each open scan, or closes it. */
static void
Feed(TestQuery *query)
{
	for (int s = 0; s < query->plan->nscans && IsRunning(query); s++)
	{
		TestSplit *next = NULL;

		for (int i = query->nsplits - 1; i >= 0; i--)
		{
			TestSplit *split = &query->splits[i];

			if (split->late && !split->added && split->scan->index == s)
				next = split;
		}
		if (next)
			AddSplit(query, s, next);
		else if (!GetScanStatus(query->run, s).closed)
			RuntimeNoMoreSplits(query->run, s, world.clock.now);
	}
}

static void
RetractSomething(TestQuery *query)
{
	int		 fragment = Draw(query->plan->nfragments);
	int		 count = GetFragmentStatus(query->run, fragment).ninstances;
	Attempt *accepted =
		count > 0
			? GetInstanceStatus(query->run, fragment, Draw(count)).accepted
			: NULL;

	if (accepted == NULL)
		return;
	((Output *) AttemptOwner(accepted))->destroyed = true;
	RuntimeRetract(accepted, world.clock.now);
}

/* What a query's submitter does from time to time. */
static void
Tend(Event *event)
{
	TestQuery *query = (TestQuery *) event;
	int		   node = Draw(MOST_NODES);

	RuntimeAdmit(query->run, world.clock.now);
	Feed(query);
	if (IsRunning(query) && Fault(3))
		RetractSomething(query);
	if (query->has_own_workers && Fault(10))
	{
		LoseNode(query, node);
		query->own_workers[node] = 0;
		RuntimeSetOwnWorkers(query->run, query->own_workers, world.clock.now);
	}
	if (Fault(1) && Fault(20))
		RuntimeFailQuery(query->run, ERRCODE_QUERY_CANCELED, "canceled",
						 world.clock.now);
	if (IsRunning(query) && world.clock.now < 2 * FAULTS_END)
		ScheduleEvent(&world.clock, event, 700 * NS_PER_MS, Tend);
}

static void
Submit(TestQuery *query)
{
	Topology  *topology = palloc0(sizeof(Topology));
	Submission submission = {.context = query->context, .owner = query};

	topology->nnodes = world.nnodes;
	topology->nodes =
		memcpy(palloc(sizeof(world.nodes)), world.nodes, sizeof(world.nodes));
	submission.group = Chance(50) ? "a" : "b";
	submission.group_weight = Draw(3);
	submission.queued = Chance(10);
	submission.splits_remembered = Draw(3);
	for (int n = 0; n < world.nnodes && query->has_own_workers; n++)
	{
		query->own_workers[n] = 1 + Draw(MOST_WORKERS);
		AddWorkers(n, query->own_workers[n], query);
		submission.own_workers = query->own_workers;
	}
	query->problem = submission.problem =
		BindPlan(query->plan, topology, &query->options);
	query->run = RuntimeSubmit(world.runtime, &submission, world.clock.now);
}

/* A plan may be refused for want of nodes. */
static void
Arrive(Event *event)
{
	TestQuery	 *query = (TestQuery *) event;
	MemoryContext caller = CurrentMemoryContext;

	query->context =
		AllocSetContextCreate(caller, "query", ALLOCSET_SMALL_SIZES);
	PG_TRY();
	{
		Submit(query);
		ScheduleEvent(&world.clock, event, Draw(1000) * NS_PER_MS, Tend);
	}
	PG_CATCH();
	{
		if (geterrcode() != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
		Saw("refused");
	}
	PG_END_TRY();
}

static void
CheckEnds(void)
{
	ListCell *cell;

	foreach(cell, world.queries)
	{
		TestQuery *query = lfirst(cell);

		if (query->run == NULL || IsRunning(query) || query->checked)
			continue;
		query->checked = true;
		CheckEnd(query);
	}
}

static void
Ring(Event *event)
{
	RuntimeAdvance(world.runtime, world.clock.now);
}

/* Lets every worker act that has a reason to, after an event. */
static void
CatchUp(Event *event, Event *alarm)
{
	RunNode *node;
	int64	 deadline;

	CheckEnds();
	if (event->fire == EndQuantum)
		Work((Worker *) event);
	Wake(UNKNOWN);
	while ((node = RuntimeNextReadyNode(world.runtime)) != NULL)
	{
		CheckEnds();
		Check(CountEvent(&world.clock) < MOST_EVENTS, "the run does not end");
		Wake((int) GetNodeStatus(node).id - 1);
	}
	CheckEnds();
	deadline = RuntimeNextDeadline(world.runtime);
	CancelEvent(&world.clock, alarm);
	if (deadline != NEVER)
		ScheduleEvent(&world.clock, alarm, deadline - world.clock.now, Ring);
	Check(world.clock.count < MOST_EVENTS, "the run does not end");
}

static void
SetUp(int seed)
{
	static const RuntimeHooks hooks = {.attempt_revoked = Revoke};
	Options					  options;

	world = (World){0};
	workers = NIL;
	pg_prng_seed(&world.random, seed);
	ClockInit(&world.clock, 0);
	DrawNodes();
	options = DrawOptions();
	world.runtime = RuntimeCreate(&options, &hooks, Chance(30));
	RuntimeUpdateNodes(world.runtime, world.nodes, world.nnodes, 0);
	error_rate = Chance(50) ? 0 : Draw(15);
	for (int n = 0; n < MOST_NODES; n++)
	{
		slowdowns[n] = 1;
		absent_until[n] = 0;
		AddWorkers(n, n < world.nnodes ? 1 + Draw(MOST_WORKERS) : 0, NULL);
	}
	for (int i = Draw(3); i >= 0; i--)
	{
		TestQuery *query = DrawQuery();

		world.queries = lappend(world.queries, query);
		ScheduleEvent(&world.clock, &query->event, Draw(3000) * NS_PER_MS,
					  Arrive);
	}
	for (int i = Draw(8); i > 0; i--)
		After(Draw(10000) * NS_PER_MS, InjectFault);
}

static void
CheckAllEnded(void)
{
	ListCell *cell;

	foreach(cell, world.queries)
		Check(!IsRunning(lfirst(cell)), "query %d never ended: %s",
			  foreach_current_index(cell), ((TestQuery *) lfirst(cell))->text);
	for (int n = 0; n < world.nnodes; n++)
	{
		NodeStatus node = GetNodeStatus(RuntimeFindNode(world.runtime, n + 1));

		for (WorkState state = 0; state < WORK_FINISHED; state++)
			Check(node.work[state] == 0, "node %d still counts work", n);
	}
}

static void
NameSeed(void *seed)
{
	errcontext("seed %d", *(int *) seed);
}

/* Raises an error if a rule is broken, and else says what happened. */
Datum
chaos(PG_FUNCTION_ARGS)
{
	int					 seed = PG_GETARG_INT32(0);
	ErrorContextCallback callback = {error_context_stack, NameSeed, &seed};
	Event				 alarm = {0};
	Event				*event;
	StringInfoData		 seen;
	ListCell			*cell;

	error_context_stack = &callback;
	SetUp(seed);
	while ((event = NextEvent(&world.clock)) != NULL)
	{
		FireNextEvent(&world.clock);
		CatchUp(event, &alarm);
	}
	CheckAllEnded();
	error_context_stack = callback.previous;

	initStringInfo(&seen);
	foreach(cell, world.seen)
		appendStringInfo(&seen, "%s%s", seen.len > 0 ? "," : "",
						 (char *) lfirst(cell));
	PG_RETURN_TEXT_P(cstring_to_text(seen.data));
}
