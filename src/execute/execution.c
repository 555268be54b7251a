/*
 * execution.c
 *	  Being the worker of a private query: each lease becomes an attempt.
 *
 * The runtime decides what runs where and when, at first and after a failure.
 * This file does as it is told, spools every output, and reports what happened.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "execute/column_order.h"
#include "execute/execution.h"
#include "execute/local.h"
#include "execute/output_sql.h"
#include "execute/prepare.h"
#include "execute/reader.h"
#include "execute/task.h"
#include "service/backend/client.h"

/* How often the live views hear of attempts that are still running. */
#define PROGRESS_INTERVAL_MS 500

#define MIN_PARTITIONS 32
#define MAX_PARTITIONS 1024

struct Execution
{
	Program *program;
	Servers	 servers;
	Client	 client;
	Spool	*spool;

	List *tasks;   /* by lease id */
	List *leased;  /* those that have yet to start */
	List *running; /* on nodes */
	List *faults;  /* those that met an error of their replica */

	/* Instances that are not known to have finished, or -1 if more may come. */
	int64		unfinished;
	TimestampTz report_at;
	bool		finished;
	bool		returned_rows;
	bool		warned_of_copy;

	MemoryContext		  scratch; /* for the runtime's last answer */
	MemoryContextCallback on_delete;
};

struct RowReader
{
	Execution	  *execution;
	const Channel *channel;
	Reader		  *reader;
	bool		   drives; /* it is the root's, and may have to wait for rows */
};

/* Never throws.  An execution that has not finished counts as failed. */
static void
Stop(Execution *execution, const ErrorData *error)
{
	DisconnectServers(&execution->servers);
	CloseClient(&execution->client, error);
}

static void
StopOnDelete(void *execution)
{
	Stop(execution, NULL);
}

static void
Report(Execution *execution, const Task *task, LeaseEventKind kind)
{
	const Series *series = &task->series;
	LeaseEvent	  event = {series->lease.id, kind, series->output->rows,
						   series->output->bytes};

	if (kind == LEASE_FAILED)
		event.error = series->request.failure->message;
	NoteLeaseEvent(&execution->client, &event);
}

/*
 * Enough partitions that a batch of them fits a message, if the fragments only
 * pass on what they read.  More cost little, since they are batched by size.
 */
static int *
CountPartitions(const Execution *execution)
{
	const Problem	*problem = execution->program->problem;
	const QueryPlan *plan = problem->plan;
	double			*bytes = palloc0(sizeof(double) * plan->nfragments);
	int				*counts = palloc0(sizeof(int) * plan->nfragments);
	int				 least = 0;

	for (int n = 0; n < problem->topology->nnodes; n++)
		least += 4 * execution->servers.slots[n];
	least = Max(least, MIN_PARTITIONS);

	for (int f = plan->nfragments - 1; f >= 0; f--)
	{
		const PlanFragment *fragment = &plan->fragments[f];

		if (fragment->partition_count == 0)
			counts[f] = (int) Min(
				Max(bytes[f] / (double) MessageLimit(), least), MAX_PARTITIONS);
		for (int s = 0; s < fragment->nscans; s++)
			bytes[f] += (double) AddWeights(
				0, &problem->fragments[f].scans[s].splits.units);
		for (int e = 0; e < fragment->noutputs; e++)
			bytes[fragment->outputs[e]->fragment] += bytes[f];
	}
	return counts;
}

static void
AddTask(Execution *execution, const PrivateLease *lease)
{
	Task *task =
		CreateTask(execution->program, lease,
				   execution->servers.logins[lease->node], execution->spool);

	Assert(lease->id == list_length(execution->tasks));
	execution->tasks = lappend(execution->tasks, task);
	execution->leased = lappend(execution->leased, task);
}

static void
Revoke(Execution *execution, Task *task)
{
	if (task->state == TASK_LEASED)
		execution->leased = list_delete_ptr(execution->leased, task);
	else if (task->state == TASK_RUNNING)
	{
		CancelRequest(execution->servers.fanout, &task->series.request);
		EndSeries(&task->series);
		task->series.request.ended_at = GetCurrentTimestamp();
		execution->running = list_delete_ptr(execution->running, task);
	}
	if (task->state != TASK_FINISHED)
		task->state = TASK_FAILED;
	task->series.output->dropped = true;
}

/* A replica's own error says more than that no replica is left. */
static void
RaiseQueryFailure(const Execution *execution)
{
	const Progress *progress = &execution->client.progress;

	for (int i = list_length(execution->faults) - 1; i >= 0; i--)
	{
		const Task *task = list_nth(execution->faults, i);

		if (task->series.lease.fragment == progress->failed_fragment &&
			(progress->failed_bucket == UNKNOWN ||
			 progress->failed_bucket == BucketOfTask(task)))
			RaiseTaskFailure(task);
	}
	RaiseLostWork(&execution->servers, progress);
}

static void
Finish(Execution *execution)
{
	execution->finished = true;
	Stop(execution, NULL);
	WarnOfFaults(execution->faults);
}

/* Acts on the runtime's last answer, short of starting anything. */
static void
TakeAnswer(Execution *execution)
{
	const Progress *progress = &execution->client.progress;

	if (progress->error != NULL)
		RaiseQueryFailure(execution);
	for (int i = 0; i < progress->nleases; i++)
		AddTask(execution, &progress->leases[i]);
	for (int i = 0; i < progress->nrevoked; i++)
		Revoke(execution, list_nth(execution->tasks, progress->revoked[i]));

	/* With speculation, two tasks that finish may be one instance. */
	execution->unfinished =
		execution->program->call.options->speculate_after > 0
			? -1
			: progress->unfinished;
	if (progress->finished)
		Finish(execution);
}

static void
FinishTask(Execution *execution, Task *task)
{
	const Series *series = &task->series;
	ListCell	 *cell;

	task->state = TASK_FINISHED;
	foreach(cell, series->stage->channels)
	{
		Channel *channel = lfirst(cell);

		channel->outputs = lappend(channel->outputs, series->output);
	}
	if (series->stage->plan->noutputs == 0 && execution->unfinished > 0)
		execution->unfinished--;
	Report(execution, task, LEASE_FINISHED);
	if (!execution->warned_of_copy)
		execution->warned_of_copy = WarnOfCopy(task);
}

static void
EndTask(Execution *execution, Task *task)
{
	const Failure *failure = task->series.request.failure;
	NodeIndex	   node = task->series.lease.node;

	EndSeries(&task->series);
	execution->running = list_delete_ptr(execution->running, task);
	if (failure == NULL)
	{
		FinishTask(execution, task);
		return;
	}

	task->state = TASK_FAILED;
	if (failure->kind == FAILURE_QUERY)
		RaiseTaskFailure(task);
	if (NodeIsLost(failure))
		LoseNode(&execution->servers, node, failure);
	else
	{
		execution->faults = lappend(execution->faults, task);
		LeaveNodeForFamily(&execution->servers, node);
		Report(execution, task, LEASE_FAILED);
	}
}

/*
 * A server is about to read shards in place of others of its family, and under
 * another snapshot.  So that each of the family's transactions is seen whole or
 * not at all, what they read is read again.  Returns whether there is any.
 */
static bool
VoidEarlierReads(Execution *execution, NodeIndex server)
{
	Servers	 *servers = &execution->servers;
	NodeIndex earlier = servers->predecessors[server];
	bool	  any = false;
	ListCell *cell;

	if (earlier == NO_NODE || !servers->share_snapshot)
		return false;
	servers->predecessors[server] = NO_NODE;
	if (execution->returned_rows)
	{
		ereport(
			WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg(
				"the remaining rows of node \"%s\" come from node \"%s\", as of a later time",
				servers->logins[earlier]->node_name,
				servers->logins[server]->node_name));
		return false;
	}
	foreach(cell, execution->tasks)
	{
		Task *task = lfirst(cell);

		if (task->state == TASK_FINISHED &&
			task->series.lease.node == earlier &&
			task->series.lease.nsplits > 0)
		{
			Report(execution, task, LEASE_VOIDED);
			any = true;
		}
	}
	return VoidEarlierReads(execution, earlier) || any;
}

static void
RunLocalTask(Execution *execution, Task *task)
{
	Series *series = &task->series;

	/* Others may be waiting for the connections. */
	if (series->stage->plan->noutputs == 0 && execution->running == NIL)
		DisconnectServers(&execution->servers);

	series->request.begun_at = GetCurrentTimestamp();
	if (series->stage->form != FORM_NONE)
		RunLocally(series->program, series->stage, &series->lease,
				   series->output);
	series->request.ended_at = GetCurrentTimestamp();
	FinishTask(execution, task);
}

/* Starts the tasks for nodes.  Returns whether the runtime has news to hear. */
static bool
StartRemoteTasks(Execution *execution)
{
	Servers	 *servers = &execution->servers;
	ListCell *cell;

	foreach(cell, execution->leased)
	{
		Task	 *task = lfirst(cell);
		NodeIndex node = task->series.lease.node;

		if (task->series.stage->local || servers->slots[node] == 0)
			continue;
		if (task->series.lease.nsplits > 0 && VoidEarlierReads(execution, node))
			return true;
		task->state = TASK_RUNNING;
		execution->leased = foreach_delete_current(execution->leased, cell);
		execution->running = lappend(execution->running, task);
		PrepareSeries(&task->series, servers->logins[node]);
		StartRequest(servers->fanout, &task->series.request);
	}
	return servers->slots_changed;
}

static void
ReportProgress(Execution *execution)
{
	ListCell *cell;

	foreach(cell, execution->running)
		Report(execution, lfirst(cell), LEASE_PROGRESSED);
	execution->report_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													   PROGRESS_INTERVAL_MS);
}

static void
AwaitTasks(Execution *execution)
{
	TimestampTz deadline =
		Min(execution->report_at, execution->client.progress.wake_at);
	List	 *ended = AwaitRequests(execution->servers.fanout, deadline);
	ListCell *cell;

	/* Nothing runs while a retry backs off. */
	if (execution->running == NIL)
	{
		(void) WaitLatch(
			MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline),
			PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
	foreach(cell, ended)
		EndTask(execution, lfirst(cell));
	list_free(ended);
	if (GetCurrentTimestamp() >= execution->report_at)
		ReportProgress(execution);
}

/* Works until there is something to report, and takes the answer. */
static void
Step(Execution *execution)
{
	Servers *servers = &execution->servers;

	CHECK_FOR_INTERRUPTS();
	if (StartRemoteTasks(execution))
		execution->unfinished = -1;
	else if (execution->leased != NIL)
	{
		Task *task = linitial(execution->leased);

		execution->leased = list_delete_first(execution->leased);
		RunLocalTask(execution, task);
	}
	else
		AwaitTasks(execution);

	/* Closing the query reports the last ones, which saves a round trip. */
	if (execution->unfinished == 0)
	{
		Finish(execution);
		return;
	}

	MemoryContextReset(execution->scratch);
	MemoryContextSwitchTo(execution->scratch);
	AdvanceClient(&execution->client,
				  servers->slots_changed ? servers->slots : NULL);
	MemoryContextSwitchTo(execution->program->context);
	servers->slots_changed = false;
	TakeAnswer(execution);

	/*
	 * run() wants every row, so the nodes may work while it decodes some.  It
	 * shares no snapshot, so starting a task brings no news for the runtime.
	 */
	if (execution->program->is_run && !execution->finished)
	{
		(void) StartRemoteTasks(execution);
		SendRequests(servers->fanout);
	}
}

static void
Start(Execution *execution)
{
	Program			 *program = execution->program;
	Options			 *options = palloc(sizeof(Options));
	PrivateSubmission submission = {.plan = program->problem->plan,
									.topology = program->problem->topology,
									.options = options};

	/* A statement reads one bucket, and an idle node steals at once. */
	*options = *program->call.options;
	options->max_task_splits = 1;
	options->locality_wait = 0;

	PrepareServers(&execution->servers, program);
	RequireServers(&execution->servers);
	submission.slots = execution->servers.slots;
	submission.partitions = CountPartitions(execution);
	OpenClient(&execution->client, &submission);
	TakeAnswer(execution);
	if (execution->finished)
		return;
	ConnectServers(&execution->servers);
	SettleColumnOrder(program, &execution->servers);
	ReportProgress(execution);
}

/* Calls the function, and lets the live views keep any error. */
static void
Drive(Execution *execution, void (*function)(Execution *))
{
	MemoryContext outer = MemoryContextSwitchTo(execution->program->context);

	PG_TRY();
	{
		function(execution);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(execution->program->context);
		Stop(execution, CopyErrorData());
		PG_RE_THROW();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(outer);
}

Execution *
ExecuteProgram(Program *program)
{
	MemoryContext outer = MemoryContextSwitchTo(program->context);
	Execution	 *execution = palloc0(sizeof(Execution));

	if (!program->call.authorized)
		WarnOfUnseenWrites();
	execution->program = program;
	execution->spool = CreateSpool();
	execution->scratch = AllocSetContextCreate(
		program->context, "scheduler answer", ALLOCSET_DEFAULT_SIZES);
	execution->on_delete =
		(MemoryContextCallback){.func = StopOnDelete, .arg = execution};
	MemoryContextRegisterResetCallback(program->context, &execution->on_delete);
	MemoryContextSwitchTo(outer);

	Drive(execution, Start);
	return execution;
}

Execution *
BeginExecution(const PlanCall *call)
{
	MemoryContext outer = MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "scheduler execution", ALLOCSET_DEFAULT_SIZES));
	Program		 *program = PrepareProgram(call);

	MemoryContextSwitchTo(outer);
	return ExecuteProgram(program);
}

void
EndExecution(Execution *execution)
{
	Stop(execution, NULL);
	CloseSpool(execution->spool);
	MemoryContextDelete(execution->program->context);
}

RowReader *
OpenRows(Execution *execution, const PlanExchange *exchange)
{
	const Program *program = execution->program;
	MemoryContext  outer = MemoryContextSwitchTo(program->context);
	RowReader	  *rows = palloc(sizeof(RowReader));

	rows->execution = execution;
	rows->channel =
		exchange ? &program->channels[exchange->index] : program->result;
	rows->reader = CreateReader(
		rows->channel, exchange ? TuplesOfColumns(rows->channel->columns)
								: program->call.columns);
	rows->drives = exchange == NULL || exchange->fragment == 0;
	MemoryContextSwitchTo(outer);
	return rows;
}

static void
RunToEnd(Execution *execution)
{
	while (!execution->finished)
		Step(execution);
}

bool
FetchRow(RowReader *rows, TupleTableSlot *slot)
{
	Execution *execution = rows->execution;

	if (execution->finished || !rows->drives)
		return ReadRow(rows->reader, slot);
	if (!execution->program->call.lazy)
		Drive(execution, RunToEnd);
	while (!ReadRow(rows->reader, slot))
	{
		if (execution->finished)
			return false;
		Drive(execution, Step);
	}
	execution->returned_rows = true;
	return true;
}

void
RewindRows(RowReader *rows)
{
	RewindReader(rows->reader);
}

int64
CountRows(RowReader *rows)
{
	int64	  count = 0;
	ListCell *cell;

	if (rows->drives)
		Drive(rows->execution, RunToEnd);
	foreach(cell, rows->channel->outputs)
	{
		const Output *output = lfirst(cell);

		count += output->dropped ? 0 : output->rows;
	}
	return count;
}

void
StoreResult(Execution *execution, Tuplestorestate *store)
{
	RowReader	   *rows = OpenRows(execution, NULL);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(
		execution->program->call.columns, &TTSOpsVirtual);

	while (FetchRow(rows, slot))
		tuplestore_putvalues(store, slot->tts_tupleDescriptor, slot->tts_values,
							 slot->tts_isnull);
	ExecDropSingleTupleTableSlot(slot);
}

List *
ListAttempts(const Execution *execution)
{
	List	 *attempts = NIL;
	ListCell *cell;

	foreach(cell, execution->tasks)
		attempts = lappend(attempts, FiguresOfTask(lfirst(cell)));
	return attempts;
}
