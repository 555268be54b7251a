/*
 * task.c
 *	  An execution's attempt at one lease, and what the user is told of it.
 */
#include "postgres.h"

#include "execute/output_sql.h"
#include "execute/task.h"

static void *
CopyArray(const void *array, Size size)
{
	return size > 0 ? memcpy(palloc(size), array, size) : NULL;
}

Task *
CreateTask(const Program *program, const PrivateLease *lease,
		   const Login *login, Spool *spool)
{
	const Stage *stage = &program->stages[lease->fragment];
	Task		*task = palloc0(sizeof(Task));
	Series		*series = &task->series;

	series->program = program;
	series->stage = stage;
	series->lease = *lease;
	series->lease.splits =
		CopyArray(lease->splits, sizeof(LeasedSplit) * lease->nsplits);
	series->lease.partitions =
		CopyArray(lease->partitions, sizeof(int32) * lease->npartitions);
	series->output =
		stage->form == FORM_NONE
			? CreateOutput(spool, NULL, 0, 0)
			: CreateOutput(spool, stage->local ? NULL : login->node_name,
						   stage->columns->count,
						   OutputPartitions(stage, lease));
	return task;
}

void
RaiseTaskFailure(const Task *task)
{
	const Series *series = &task->series;
	Failure		  failure = *series->request.failure;

	if (!series->stage->plan->implicit)
		failure.message = psprintf("fragment %d: %s", series->stage->plan->id,
								   failure.message);
	RaiseFailure(&failure, series->output->node_name, DescribeSeries(series));
}

int32
BucketOfTask(const Task *task)
{
	const PrivateLease *lease = &task->series.lease;

	return task->series.stage->input->placement == PLACE_BUCKETS &&
				   lease->npartitions > 0
			   ? lease->partitions[0]
			   : UNKNOWN;
}

AttemptFigures *
FiguresOfTask(const Task *task)
{
	const Series   *series = &task->series;
	const Request  *request = &series->request;
	AttemptFigures *figures = palloc(sizeof(AttemptFigures));

	*figures = (AttemptFigures){
		.fragment_id = series->stage->plan->id,
		.instance = series->lease.instance_no,
		.attempt = series->lease.attempt,
		.bucket = BucketOfTask(task),
		.node = series->output->node_name,
		.rows = series->output->rows,
		.bytes = series->output->bytes,
		.accepted = task->state == TASK_FINISHED && !series->output->dropped,
		.error = request->failure ? request->failure->message : NULL};
	if (request->begun_at != 0 && request->ended_at != 0)
		figures->milliseconds =
			(double) (request->ended_at - request->begun_at) / 1000;
	return figures;
}

/* These wait until the end, since a mistyped name fails on every replica. */
void
WarnOfFaults(const List *tasks)
{
	Bitmapset *warned = NULL;
	ListCell  *cell;

	foreach(cell, tasks)
	{
		const Series *series = lfirst(cell);

		if (bms_is_member(series->lease.node, warned))
			continue;
		warned = bms_add_member(warned, series->lease.node);
		ereport(WARNING, errcode(series->request.failure->sqlerrcode),
				errmsg("node \"%s\" failed: %s", series->output->node_name,
					   series->request.failure->message),
				errdetail("Another replica did the work."));
	}
}

bool
WarnOfCopy(const Task *task)
{
	const PrivateLease *lease = &task->series.lease;
	const Program	   *program = task->series.program;
	const ClusterNode  *node = &program->problem->topology->nodes[lease->node];

	for (int i = 0; i < lease->nsplits; i++)
	{
		const LeasedSplit *split = &lease->splits[i];
		const Source	  *source = &program->sources[split->scan];

		if (source->originals == source->scan->map ||
			NodeCanReadShard(
				node, source->originals,
				ShardOfSplit(source->scan,
							 FindShardTable(source, split->shard_id)->split)))
			continue;
		ereport(
			WARNING,
			errmsg(
				"shard %lld of relation \"%s\" was read from a copy on node \"%s\", which may be stale",
				(long long) split->shard_id, source->scan->map->name,
				node->name),
			errdetail("Writes to the relation's table do not reach it."),
			errhint("Use a standby instead, or set trust_copies."));
		return true;
	}
	return false;
}
