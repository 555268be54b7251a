/*
 * schedule.c
 *	  Building blocks of a schedule, which the policies share.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "common/limits.h"
#include "schedule/policy/policy.h"

/* Up to this many cores, a writer takes a third of them; past it, a quarter. */
#define FEW_CORES 24
#define MAX_WRITER_DOP 32

const char *const BufferKindNames[] = {"partitioned", "broadcast", "arbitrary",
									   NULL};

int
AddInstance(Schedule *schedule, FragmentSchedule *fragment, NodeIndex node)
{
	if (schedule->ninstances >= MAX_INSTANCES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the schedule would have more than %d instances",
					   MAX_INSTANCES));

	if (fragment->ninstances == fragment->allocated_instances)
	{
		int	 allocated = Max(2 * fragment->allocated_instances, 8);
		Size size = sizeof(Instance) * allocated;

		fragment->instances =
			fragment->instances
				? repalloc(fragment->instances, size)
				: MemoryContextAlloc(GetMemoryChunkContext(schedule), size);
		fragment->allocated_instances = allocated;
	}
	schedule->ninstances++;
	fragment->instances[fragment->ninstances] =
		(Instance){.node = node, .dop = fragment->dop};
	return fragment->ninstances++;
}

void
AddInstancesWhereNeeded(Schedule *schedule, FragmentSchedule *fragment)
{
	int	  nnodes = schedule->problem->topology->nnodes;
	bool *needed = palloc0(nnodes);

	for (int b = 0; fragment->bucket_nodes && b < fragment->input->bucket_count;
		 b++)
	{
		if (fragment->bucket_nodes[b] != NO_NODE)
			needed[fragment->bucket_nodes[b]] = true;
	}
	for (int s = 0; s < fragment->input->plan->nscans; s++)
	{
		const NodeIndex *nodes = fragment->scans[s].nodes;
		int count = nodes ? fragment->scans[s].input->splits.units.count : 0;

		for (int i = 0; i < count; i++)
			needed[nodes[i]] = true;
	}

	for (int node = 0; node < nnodes; node++)
	{
		if (needed[node])
			AddInstance(schedule, fragment, node);
	}
	pfree(needed);
}

pg_uuid_t
InstanceId(const pg_uuid_t *query_id, int64 job)
{
	pg_uuid_t id = *query_id;
	uint64	  low;

	memcpy(&low, id.data + sizeof(low), sizeof(low));
	low = pg_hton64(pg_ntoh64(low) + job + 1);
	memcpy(id.data + sizeof(low), &low, sizeof(low));
	return id;
}

Backlog *
MakeBacklog(const Problem *problem)
{
	int		 nnodes = problem->topology->nnodes;
	Backlog *backlog = palloc0(sizeof(Backlog));

	backlog->weight = AllocZeroArray(int64, nnodes);
	backlog->unfinished = AllocZeroArray(int64, nnodes);
	backlog->queued = AllocZeroArray(int64, nnodes);
	backlog->unacknowledged = AllocZeroArray(int32, nnodes);
	backlog->queue_limit = AllocArray(int64, nnodes);
	for (int node = 0; node < nnodes; node++)
		backlog->queue_limit[node] =
			(int64) problem->options->max_pending_splits_per_task *
			STANDARD_QUEUE_WEIGHT;
	return backlog;
}

int64
QueueWeight(const Options *options, const ScanInput *scan,
			const SplitSet *splits, int i)
{
	int64 bytes = SplitBytes(&splits->columns, i);
	int64 least;

	if (!scan->external || !options->size_based_split_weights_enabled ||
		bytes == UNKNOWN || bytes >= options->max_split_size)
		return STANDARD_QUEUE_WEIGHT;

	least = (int64) ceil(options->minimum_assigned_split_weight *
						 STANDARD_QUEUE_WEIGHT);
	return Max((bytes * STANDARD_QUEUE_WEIGHT + options->max_split_size - 1) /
				   options->max_split_size,
			   least);
}

int32
DefaultDop(const Problem *problem, const FragmentInput *fragment)
{
	const Options *options = problem->options;
	int32		   cores = problem->mean_cores;
	int32		   dop = cores / 2;

	if (!options->enable_pipeline_engine)
		return 1;
	if (fragment->plan->dop > 0)
		return fragment->plan->dop;
	if (options->pipeline_dop > 0)
		return options->pipeline_dop;

	if (fragment->plan->sink == SINK_TABLE)
		dop = cores <= FEW_CORES ? cores / 3 : Min(cores / 4, MAX_WRITER_DOP);
	if (options->max_pipeline_dop > 0)
		dop = Min(dop, options->max_pipeline_dop);
	return Max(Min(dop, MAX_DOP), 1);
}

NodeLoad *
SumNodeLoads(const Schedule *schedule)
{
	NodeLoad *loads =
		AllocZeroArray(NodeLoad, schedule->problem->topology->nnodes);

	for (int f = 0; f < schedule->problem->plan->nfragments; f++)
	{
		const FragmentSchedule *fragment = &schedule->fragments[f];

		for (int i = 0; i < fragment->ninstances; i++)
		{
			const Instance *instance = &fragment->instances[i];
			NodeLoad	   *load = &loads[instance->node];

			load->instance_count++;
			load->split_count += instance->split_count;
			load->bytes += instance->bytes;
			load->weight += instance->weight;
		}
	}
	return loads;
}
