/*
 * worker.c
 *	  Virtual workers: each runner takes work, spends a quantum and reports.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "simulator/simulation.h"

const char *const QuantumEndNames[] = {"yielded", "finished", "lost", NULL};

/* The owner of a RunNode. */
typedef struct Worker
{
	Simulation *simulation;
	RunNode	   *node;
	int			runners; /* made so far */
	dlist_head	idle;
} Worker;

/* The owner of running Work. */
typedef struct Runner
{
	Event		 event; /* the end of its quantum */
	Worker		*worker;
	Work		*work;
	RunInstance *instance; /* the work's, which changes if it moves */
	Transfer	 transfer;
	Quantum		 quantum;
	dlist_node	 link; /* in Worker.idle or Simulation.revoked */
} Runner;

void
MakeWorkers(Simulation *simulation)
{
	const Topology *cluster = simulation->workload->cluster;

	simulation->workers = palloc0(sizeof(Worker) * cluster->nnodes);
	for (int n = 0; n < cluster->nnodes; n++)
	{
		Worker *worker = &simulation->workers[n];

		RuntimeSetNodeState(simulation->runtime, cluster->nodes[n].id,
							cluster->nodes[n].state, 0);
		worker->simulation = simulation;
		worker->node =
			RuntimeFindNode(simulation->runtime, cluster->nodes[n].id);
		worker->node->owner = worker;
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
EndQuantum(Event *event)
{
	Runner *runner = (Runner *) event;
	bool	is_last = runner->transfer.is_last;
	Report	report = {.outcome = is_last ? OUTCOME_FINISHED : OUTCOME_YIELDED,
					  .used = runner->transfer.duration};
	Event  *next = NextEvent(&runner->worker->simulation->clock);

	if (next && next->fire == EndQuantum)
	{
		PrefetchWork(((Runner *) next)->work);
		PrefetchInstance(((Runner *) next)->instance);
	}
	if (is_last)
		PrefetchSuccessors(runner->work);
	PrefetchNextInstances(runner->worker->node);

	RecordQuantum(runner, is_last ? QUANTUM_FINISHED : QUANTUM_YIELDED);
	EndTransfer(runner->instance, &runner->transfer, true);
	RuntimeReport(runner->work, &report, event->time);
	FillRunners(runner->worker->node);
}

static void
DescribeQuantum(Quantum *quantum, const Work *work, int64 now)
{
	const RunInstance  *instance = work->instance;
	const SplitColumns *columns = WorkColumns(work);

	quantum->query = &SimulatedQueryOf(instance->fragment)->record;
	quantum->fragment_id = instance->fragment->plan->id;
	quantum->instance = instance->number;
	quantum->node = instance->node_index;
	quantum->scan_id =
		columns ? work->batch->scan->schedule->input->plan->id : UNKNOWN;
	quantum->split_number =
		columns ? work->batch->first_number + work->position : UNKNOWN;
	quantum->shard_id = columns && columns->shard_ids
							? columns->shard_ids[work->position]
							: UNKNOWN;
	quantum->path = columns ? SplitPath(columns, work->position) : NULL;
	quantum->attempt = work->attempts;
	quantum->level = work->driver.entry.rank.level;
	quantum->queued = work->queued_at;
	quantum->start = now;
}

static Runner *
ClaimRunner(Worker *worker)
{
	Runner *runner;

	if (!dlist_is_empty(&worker->idle))
		return dlist_container(Runner, link,
							   dlist_pop_head_node(&worker->idle));
	runner =
		MemoryContextAllocZero(worker->simulation->context, sizeof(Runner));
	runner->worker = worker;
	runner->quantum.runner = worker->runners++;
	return runner;
}

/* Has the node's idle runners take work until they or it run out. */
void
FillRunners(RunNode *node)
{
	Worker	   *worker = node->owner;
	Simulation *simulation = worker->simulation;
	int64		now = simulation->clock.now;
	Work	   *work;

	while (
		(!dlist_is_empty(&worker->idle) || worker->runners < node->runners) &&
		(work = RuntimeTake(simulation->runtime, node, now)) != NULL)
	{
		Transfer transfer;
		Outcome	 outcome;
		Runner	*runner;

		CHECK_FOR_INTERRUPTS();
		PrefetchNextWork(node);
		outcome = BeginTransfer(work, &transfer);
		if (outcome != OUTCOME_RUNNING)
		{
			/* Tiny buffers can wake a whole fragment for each quantum. */
			CountEvent(&simulation->clock);
			RuntimeReport(
				work, &(Report){.outcome = outcome, .retry_after = NEVER}, now);
			continue;
		}
		work->owner = runner = ClaimRunner(worker);
		runner->work = work;
		runner->instance = work->instance;
		runner->transfer = transfer;
		runner->quantum.bytes = transfer.read;
		DescribeQuantum(&runner->quantum, work, now);
		ScheduleEvent(&simulation->clock, &runner->event, transfer.duration,
					  EndQuantum);
	}
}

/* The work_revoked hook. */
void
NoteRevoked(Work *work)
{
	Runner	   *runner = work->owner;
	Simulation *simulation = runner->worker->simulation;

	CancelEvent(&simulation->clock, &runner->event);
	dlist_push_tail(&simulation->revoked, &runner->link);
}

void
RecordRevoked(dlist_node *link)
{
	Runner *runner = dlist_container(Runner, link, link);

	runner->quantum.bytes = 0;
	RecordQuantum(runner, QUANTUM_LOST);
	if (!QueryHasEnded(runner->instance->fragment->query))
		EndTransfer(runner->instance, &runner->transfer, false);
	FillRunners(runner->worker->node);
}
