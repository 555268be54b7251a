/*
 * status.c
 *	  Snapshots of the runtime's state.
 */
#include "postgres.h"

#include "runtime/internal.h"

const char *const QueryStateNames[] = {
	"queued", "starting", "running", "finishing", "finished", "failed", NULL};
const char *const RunStateNames[] = {
	"planned",	"scheduling", "scheduling_splits", "scheduled", "running",
	"flushing", "finished",	  "canceled",		   "aborted",	"failed",
	NULL};
const char *const WorkStateNames[] = {"waiting",  "queued",	  "running",
									  "blocked",  "finished", "failed",
									  "canceled", NULL};
const char *const OutcomeNames[] = {"running",	"yielded", "blocked",
									"finished", "failed",  NULL};
const char *const AttemptStateNames[] = {
	"running", "accepted", "failed", "lost", "superseded", "canceled", NULL};
const char *const AttemptReasonNames[] = {
	"first",  "retry",	 "node_lost",	"output_lost", "input_lost",
	"stolen", "drained", "speculative", NULL};

NodeStatus
GetNodeStatus(const RunNode *node)
{
	NodeStatus status = {.id = node->id,
						 .state = node->state,
						 .owner = node->owner,
						 .silent = node->silent,
						 .workers = node->workers,
						 .run_time = node->run_time};

	memcpy(status.work, node->work, sizeof(status.work));
	return status;
}

void *
NodeOwner(const RunNode *node)
{
	return node->owner;
}

List *
RuntimeNodes(Runtime *runtime)
{
	List		   *nodes = NIL;
	HASH_SEQ_STATUS scan;
	RunNode		   *node;

	hash_seq_init(&scan, runtime->nodes);
	while ((node = hash_seq_search(&scan)) != NULL)
	{
		if (!node->removed)
			nodes = lappend(nodes, node);
	}
	return nodes;
}

List *
RuntimeQueries(Runtime *runtime)
{
	List	  *queries = NIL;
	dlist_iter iter;

	dlist_foreach(iter, &runtime->queries)
		queries = lappend(queries, dlist_container(RunQuery, link, iter.cur));
	return queries;
}

QueryStatus
GetQueryStatus(const RunQuery *query)
{
	return (QueryStatus){.problem = query->problem,
						 .schedule = query->schedule,
						 .context = query->context,
						 .state = query->state,
						 .submitted_at = query->submitted_at,
						 .ended_at = query->ended_at,
						 .splits_held = query->splits_held,
						 .most_splits_held = query->most_splits_held,
						 .unfinished = query->unfinished,
						 .error_code = query->error_code,
						 .error = query->error,
						 .failed_fragment = query->failed_fragment,
						 .failed_bucket = query->failed_bucket,
						 .failed_split = query->failed_split};
}

void *
QueryOwner(const RunQuery *query)
{
	return query->owner;
}

bool
QueryHasEnded(const RunQuery *query)
{
	return query->state >= QUERY_FINISHED;
}

static int32
OutputPartitions(const RunFragment *fragment)
{
	if (fragment->plan->noutputs == 0 ||
		!IsPartitioned(fragment->plan->outputs[0]))
		return 1;
	return ReaderOf(fragment, 0)->partitions;
}

FragmentStatus
GetFragmentStatus(const RunQuery *query, int index)
{
	const RunFragment *fragment = &query->fragments[index];

	return (FragmentStatus){.state = fragment->state,
							.ninstances = list_length(fragment->instances),
							.growing = fragment->growing,
							.started_at = fragment->started_at,
							.ended_at = fragment->ended_at,
							.totals = fragment->totals,
							.wiring_version = fragment->wiring_version,
							.partitions = fragment->partitions,
							.output_partitions = OutputPartitions(fragment)};
}

InstanceStatus
GetInstanceStatus(const RunQuery *query, int fragment, int number)
{
	const RunInstance *instance =
		list_nth(query->fragments[fragment].instances, number);
	InstanceStatus status = {.id = IdOfRunInstance(instance),
							 .node = instance->node_index,
							 .state = instance->state,
							 .totals = instance->totals};

	if (instance->units == NULL)
		status.is_sender = instance->state < RUN_ABORTED ||
						   instance->totals.finished_splits > 0;
	else if (HasOutput(instance))
	{
		status.is_sender = true;
		status.accepted = WorkOf(instance)->attempt;
	}
	return status;
}

ScanStatus
GetScanStatus(const RunQuery *query, int index)
{
	const RunScan *scan = &query->scans[index];

	return (ScanStatus){.closed = scan->closed,
						.builds = scan->fragment->inputs[scan->input].builds,
						.added = scan->added,
						.listed = scan->listed,
						.unfetched = scan->nunfetched,
						.waiting = scan->nwaiting};
}

bool
ExchangeBuilds(const RunQuery *query, int index)
{
	const RunExchange *exchange = &query->exchanges[index];

	return exchange->receiver->inputs[exchange->input].builds;
}

AttemptStatus
GetAttemptStatus(const Attempt *attempt)
{
	const RunInstance *instance = attempt->instance;
	const Work		  *work = attempt->work;

	return (AttemptStatus){.query = instance->fragment->query,
						   .owner = attempt->owner,
						   .fragment = instance->fragment->plan->index,
						   .instance = instance->number,
						   .node = instance->node_index,
						   .split = SplitAt(work->batch, work->position),
						   .number = attempt->number,
						   .reason = attempt->reason,
						   .state = attempt->state,
						   .level = work->driver.entry.rank.level,
						   .queued_at = work->queued_at,
						   .started_at = attempt->started_at,
						   .ended_at = attempt->ended_at,
						   .run_time = attempt->run_time,
						   .error = attempt->error,
						   .output = attempt->output,
						   .rows = attempt->rows,
						   .bytes = attempt->bytes};
}

void *
AttemptOwner(const Attempt *attempt)
{
	return attempt->owner;
}

static void
ListTaskSplitsOf(const RunInstance *instance, Task *task)
{
	const FragmentInput *input = instance->fragment->schedule->input;
	int64				 count = instance->totals.splits;

	for (int s = 0; s < input->plan->nscans; s++)
		count +=
			input->scans[s].replicated ? input->scans[s].splits.units.count : 0;
	task->splits = AllocArray(Split, count);
	for (int s = 0; s < input->plan->nscans; s++)
	{
		const ScanInput *scan = &input->scans[s];

		for (int i = 0; scan->replicated && i < scan->splits.units.count; i++)
			task->splits[task->nsplits++] =
				(Split){scan, &scan->splits.columns, i, i};
	}
	for (int u = 0; u < instance->nunits; u++)
	{
		const Unit *unit = instance->units[u];

		for (int i = 0; i < unit->nsplits; i++)
			task->splits[task->nsplits++] =
				SplitAt(unit->splits[i].batch, unit->splits[i].position);
	}
}

static void
ListPartitionsOf(const RunInstance *instance, Task *task)
{
	const RunFragment *fragment = instance->fragment;
	bool			   is_whole = instance->units[0]->kind == UNIT_WHOLE;
	int count = is_whole ? fragment->partitions : instance->nunits;

	task->partitions = AllocArray(int32, count);
	if (!fragment->schedule->input->bucketed && !ReadsPartitions(fragment))
		return;
	for (int i = 0; i < count; i++)
	{
		if (is_whole || instance->units[i]->kind != UNIT_SPLIT)
			task->partitions[task->npartitions++] =
				is_whole ? i : instance->units[i]->number;
	}
	qsort(task->partitions, task->npartitions, sizeof(int32), CompareInt32);
}

Task
GetTask(const Attempt *attempt)
{
	Task task = {.output_partitions =
					 OutputPartitions(attempt->instance->fragment)};

	ListTaskSplitsOf(attempt->instance, &task);
	ListPartitionsOf(attempt->instance, &task);
	return task;
}

/* What has become of a split that is, or is part of, this work. */
static SplitStatus
StatusOfSplit(Split split, const Work *work, const Failures *failures)
{
	SplitStatus status = {.split = split,
						  .instance = NO_INSTANCE,
						  .node = NO_NODE,
						  .error = failures ? failures->error : NULL};

	for (;; work = work->twin)
	{
		for (const Attempt *attempt = work->attempt; attempt;
			 attempt = attempt->previous)
			status.run_time += attempt->run_time;
		if (work->state != WORK_CANCELED || work->twin == NULL)
			break;
	}
	if (work->instance)
	{
		status.instance = work->instance->number;
		status.node = work->instance->node_index;
	}
	status.state = work->state;
	status.attempts = work->attempts;
	status.running = work->state == WORK_RUNNING ? work->attempt : NULL;
	return status;
}

typedef struct Visit
{
	bool (*split)(void *, const SplitStatus *);
	bool (*attempt)(void *, const AttemptStatus *);
	void *arg;
} Visit;

static bool
VisitSplitOf(const Work *work, const Visit *visit)
{
	SplitStatus status;

	if (work->batch->scan == NULL || work->batch->origin != work->batch)
		return true;
	status = StatusOfSplit(SplitAt(work->batch, work->position), work,
						   work->failures);
	return visit->split(visit->arg, &status);
}

static bool
VisitAttemptsAt(const Work *work, const Visit *visit)
{
	List *attempts = NIL;
	bool  more = true;

	for (Attempt *attempt = work->attempt; attempt; attempt = attempt->previous)
		attempts = lappend(attempts, attempt);
	for (int i = list_length(attempts) - 1; i >= 0; i--)
	{
		AttemptStatus status = GetAttemptStatus(list_nth(attempts, i));

		more &= visit->attempt(visit->arg, &status);
	}
	list_free(attempts);
	return more;
}

static int
VisitWork(const RunFragment *fragment, int							first,
		  bool (*action)(const Work *, const Visit *), const Visit *visit)
{
	int		   before = 0; /* work in earlier batches */
	dlist_iter iter;

	dlist_foreach(iter, &unconstify(RunFragment *, fragment)->batches)
	{
		const WorkBatch *batch = dlist_container(WorkBatch, link, iter.cur);

		for (int i = Max(first - before, 0); i < batch->count; i++)
		{
			if (!action(&batch->work[i], visit))
				return before + i + 1;
		}
		before += batch->count;
	}
	return -1;
}

int
VisitSplits(const RunQuery *query, int index, int first,
			bool (*visit)(void *, const SplitStatus *), void *arg)
{
	const RunFragment *fragment = &query->fragments[index];

	if (fragment->units == NIL)
		return VisitWork(fragment, first, VisitSplitOf,
						 &(Visit){.split = visit, .arg = arg});
	for (int u = first; u < list_length(fragment->units); u++)
	{
		const Unit *unit = list_nth(fragment->units, u);
		bool		more = true;

		for (int i = 0; i < unit->nsplits && unit->instance; i++)
		{
			SplitStatus status = StatusOfSplit(
				SplitAt(unit->splits[i].batch, unit->splits[i].position),
				WorkOf(unit->instance), unit->failures);

			more &= visit(arg, &status);
		}
		if (!more)
			return u + 1;
	}
	return -1;
}

int
VisitAttempts(const RunQuery *query, int fragment, int first,
			  bool (*visit)(void *, const AttemptStatus *), void *arg)
{
	return VisitWork(&query->fragments[fragment], first, VisitAttemptsAt,
					 &(Visit){.attempt = visit, .arg = arg});
}
