/*
 * worker.c
 *	  Virtual workers: a runner takes an attempt, spends a quantum, reports.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "miscadmin.h"

#include "common/prefetch.h"
#include "simulator/simulation.h"

/* Even reading nothing takes a moment. */
#define MIN_DURATION 1000

const char *const QuantumEndNames[] = {"yielded", "finished", "failed", "lost",
									   NULL};

/* The owner of a RunNode. */
typedef struct Worker
{
	Simulation *simulation;
	RunNode	   *node;
	int			runners; /* made so far */
	int			most_runners;
	dlist_head	idle;
	Conduct		conduct;
	double		slowdown;
} Worker;

typedef struct Runner
{
	Event	   event; /* the end of its quantum */
	Worker	  *worker;
	Attempt	  *attempt;
	Progress  *progress;
	Transfer   transfer;
	Quantum	   quantum;
	dlist_node link;	/* in Worker.idle or Simulation.revoked */
	Progress   revoked; /* a copy, if its attempt was */
} Runner;

void
MakeWorkers(Simulation *simulation)
{
	const Topology *cluster = simulation->workload->cluster;

	RuntimeUpdateNodes(simulation->runtime, cluster->nodes, cluster->nnodes, 0);
	simulation->workers = palloc0(sizeof(Worker) * cluster->nnodes);
	for (int n = 0; n < cluster->nnodes; n++)
	{
		Worker *worker = &simulation->workers[n];

		worker->simulation = simulation;
		worker->node =
			RuntimeFindNode(simulation->runtime, cluster->nodes[n].id);
		worker->most_runners = GetNodeStatus(worker->node).workers;
		worker->slowdown = 1;
		RuntimeSetNodeOwner(worker->node, worker);
	}
}

/* Passes a runner's quantum on to the observer, and frees the runner. */
static void
RecordQuantum(Runner *runner, QuantumEnd outcome)
{
	Simulation	*simulation = runner->worker->simulation;
	Quantum		*quantum = &runner->quantum;
	QueryRecord *query = quantum->query;

	quantum->end = simulation->clock.now;
	quantum->outcome = outcome;
	query->start = Min(query->start, quantum->start);

	/* This bounds every other sum of run times. */
	if (pg_add_s64_overflow(simulation->run_time, quantum->end - quantum->start,
							&simulation->run_time))
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg(
				"a simulation's quanta cannot last more than 292 years in all"));
	query->run_time += quantum->end - quantum->start;
	query->quanta++;
	if (simulation->observer->quantum_ended)
		simulation->observer->quantum_ended(simulation->observer, quantum);
	dlist_push_head(&runner->worker->idle, &runner->link);
}

static void
FreeTask(Progress *progress)
{
	if (progress->task == NULL)
		return;
	pfree(progress->task->splits);
	pfree(progress->task->partitions);
	pfree(progress->task);
}

static void
SendReport(Attempt *attempt, Outcome outcome, int64 used)
{
	Progress		  *progress = AttemptOwner(attempt);
	SimulatedFragment *fragment = progress->fragment;
	Report			   report = {.outcome = outcome,
								 .used = used,
								 .retry_after = outcome == OUTCOME_BLOCKED ? NEVER : 0,
								 .error = "the node's workers are failing",
								 .bytes = progress->written};

	if (outcome == OUTCOME_FINISHED)
		fragment->spooled += progress->written;
	if (outcome == OUTCOME_FINISHED || outcome == OUTCOME_FAILED)
		FreeTask(progress);
	RuntimeReport(attempt, &report, fragment->query->simulation->clock.now);
}

static Outcome
OutcomeOf(const Runner *runner)
{
	if (runner->worker->conduct == CONDUCT_FAILING &&
		(runner->quantum.split_number != UNKNOWN || runner->progress->task))
		return OUTCOME_FAILED;
	return runner->transfer.is_last ? OUTCOME_FINISHED : OUTCOME_YIELDED;
}

static void EndQuantum(Event *event);

/* The attempt whose quantum the next event ends, or NULL. */
static const Attempt *
ComingAttempt(Clock *clock)
{
	Event *event = NextEvent(clock);

	if (event == NULL || event->fire != EndQuantum)
		return NULL;

	/* The one after is most likely a runner too. */
	if (event->in_line)
		PrefetchRange(event->link.line.next, offsetof(Runner, revoked));
	return ((Runner *) event)->attempt;
}

/* Recording a quantum takes longer than a cache miss, so hints go around it. */
static void
EndQuantum(Event *event)
{
	static const QuantumEnd ends[] = {[OUTCOME_YIELDED] = QUANTUM_YIELDED,
									  [OUTCOME_FINISHED] = QUANTUM_FINISHED,
									  [OUTCOME_FAILED] = QUANTUM_FAILED};
	Runner				   *runner = (Runner *) event;
	Outcome					outcome = OutcomeOf(runner);
	const Attempt *next = ComingAttempt(&runner->worker->simulation->clock);

	RuntimeExpectReport(runner->attempt, outcome, next);
	RecordQuantum(runner, ends[outcome]);
	RuntimeExpectTake(runner->attempt, next);
	EndTransfer(runner->progress, &runner->transfer, outcome != OUTCOME_FAILED);
	SendReport(runner->attempt, outcome, event->time - runner->quantum.start);
	FillRunners(runner->worker->node);
}

static void
DescribeQuantum(Quantum *quantum, const AttemptStatus *attempt, int64 now)
{
	const Progress *progress = attempt->owner;
	const Split	   *split = &attempt->split;

	quantum->query = &progress->fragment->query->record;
	quantum->fragment_id = progress->fragment->plan->id;
	quantum->instance = attempt->instance;
	quantum->node = attempt->node;
	quantum->scan_id = split->scan ? split->scan->plan->id : UNKNOWN;
	quantum->split_number = split->scan ? split->number : UNKNOWN;
	quantum->shard_id = split->scan && split->columns->shard_ids
							? split->columns->shard_ids[split->position]
							: UNKNOWN;
	quantum->path =
		split->scan ? SplitPath(split->columns, split->position) : NULL;
	quantum->attempt = attempt->number;
	quantum->level = attempt->level;
	quantum->queued = attempt->queued_at;
	quantum->start = now;
}

/* It stays among the idle ones. */
static Runner *
IdleRunner(Worker *worker)
{
	if (dlist_is_empty(&worker->idle))
	{
		Runner *runner =
			MemoryContextAllocZero(worker->simulation->context, sizeof(Runner));

		runner->worker = worker;
		runner->quantum.runner = worker->runners++;
		dlist_push_head(&worker->idle, &runner->link);
	}
	return dlist_head_element(Runner, link, &worker->idle);
}

static Progress *
ProgressOf(const AttemptStatus *attempt)
{
	Progress *progress = attempt->owner;

	if (progress->fragment == NULL)
	{
		SimulatedQuery *query = QueryOwner(attempt->query);

		progress->fragment = &query->fragments[attempt->fragment];
		progress->instance = attempt->instance;
	}
	return progress;
}

/* Has a runner spend a quantum on the attempt, if it has anything to read. */
static void
BeginQuantum(Worker *worker, Attempt *attempt)
{
	Simulation		  *simulation = worker->simulation;
	AttemptStatus	   status = GetAttemptStatus(attempt);
	Progress		  *progress = ProgressOf(&status);
	SimulatedFragment *fragment = progress->fragment;
	double speed = Speed(fragment, simulation->nodes[status.node].capacity) /
				   worker->slowdown;
	int64	  most = BytesPerQuantum(fragment, speed);
	Runner	 *runner = IdleRunner(worker);
	Transfer *transfer = &runner->transfer;
	Outcome	  outcome =
		  fragment->query->channels
			  ? BeginTransfer(attempt, &status.split, most, transfer)
			  : BeginTaskTransfer(attempt, &status.split, most, transfer);
	int64 duration;

	if (outcome != OUTCOME_RUNNING)
	{
		/* Tiny buffers can wake a whole fragment for each quantum. */
		CountEvent(&simulation->clock);
		SendReport(attempt, outcome, 0);
		return;
	}
	dlist_delete(&runner->link);
	progress->runner = runner;
	runner->attempt = attempt;
	runner->progress = progress;
	runner->quantum.bytes = transfer->read;
	DescribeQuantum(&runner->quantum, &status, simulation->clock.now);
	duration =
		llround(Min((double) transfer->read / speed, (double) (NEVER / 2)));
	ScheduleEvent(&simulation->clock, &runner->event,
				  Max(duration, MIN_DURATION), EndQuantum);
}

/* Has the node's idle runners take attempts until they or it run out. */
void
FillRunners(RunNode *node)
{
	Worker	*worker = NodeOwner(node);
	Attempt *attempt;

	while (worker->conduct != CONDUCT_ABSENT &&
		   (!dlist_is_empty(&worker->idle) ||
			worker->runners < worker->most_runners) &&
		   (attempt = RuntimeTake(node, worker->simulation->clock.now)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		BeginQuantum(worker, attempt);
	}
}

/* A new speed holds from the next quantum on. */
void
ChangeWorkers(Simulation *simulation, const NodeChange *change)
{
	Worker *worker = &simulation->workers[change->node];

	if (change->slowdown > 0)
		worker->slowdown = change->slowdown;
	if (change->conduct == UNKNOWN)
		return;
	worker->conduct = change->conduct;
	FillRunners(worker->node);
}

/* The attempt_revoked hook. */
void
NoteRevoked(Attempt *attempt)
{
	Runner	   *runner = ((Progress *) AttemptOwner(attempt))->runner;
	Simulation *simulation = runner->worker->simulation;

	CancelEvent(&simulation->clock, &runner->event);
	dlist_push_tail(&simulation->revoked, &runner->link);

	/* The split and its attempt may be forgotten before this is recorded. */
	runner->revoked = *runner->progress;
	runner->progress = &runner->revoked;
	runner->quantum.path =
		runner->quantum.path
			? MemoryContextStrdup(runner->progress->fragment->query->context,
								  runner->quantum.path)
			: NULL;
}

void
RecordRevoked(dlist_node *link)
{
	Runner *runner = dlist_container(Runner, link, link);

	runner->quantum.bytes = 0;
	RecordQuantum(runner, QUANTUM_LOST);
	if (!QueryHasEnded(runner->progress->fragment->query->run))
		EndTransfer(runner->progress, &runner->transfer, false);
	FreeTask(runner->progress);
	FillRunners(runner->worker->node);
}
