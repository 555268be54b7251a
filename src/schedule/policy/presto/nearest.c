/*
 * nearest.c
 *	  The topology-aware selector: as near to the data as there is room.
 *
 * A node's path is its location and then the node itself, so a level is a
 * number of segments: 0 is the whole cluster, and the deepest a single node.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/policy/presto/selector.h"

/* A search through some nodes for one split */
typedef struct Probe
{
	int64	  weight;
	int64	  queue_limit;
	int		  seen;
	NodeIndex best;
} Probe;

/* What a batch has found to be full, and skips from then on */
typedef struct FullPlaces
{
	bool *nodes;
	bool *locations;
} FullPlaces;

void
BeginTopology(Schedule *schedule)
{
	const Topology *topology = schedule->problem->topology;
	PrestoState	   *state = schedule->policy_state;
	Size			size = sizeof(int) * topology->nnodes;

	state->locations = BuildLocationTree(topology);
	state->shuffled_members =
		palloc(sizeof(int *) * (state->locations->max_depth + 1));
	for (int depth = 0; depth <= state->locations->max_depth; depth++)
		state->shuffled_members[depth] =
			memcpy(palloc(size), state->locations->members, size);
}

static Probe
BeginProbe(const Batch *batch, int split, int64 queue_limit)
{
	return (Probe){batch->weights[split], queue_limit, 0, NO_NODE};
}

/*
 * Look at one more node; is the search over?  The first that is not full wins
 * outright.  Failing that, the shortest queue with room among the first few.
 */
static bool
ProbeNode(const Batch *batch, Probe *probe, NodeIndex node)
{
	const int64 *queued = batch->backlog->queued;

	if (!IsKeepingUp(batch, node))
		return false;
	if (WeightFits(batch->backlog->unfinished[node], probe->weight,
				   batch->max_load))
	{
		probe->best = node;
		return true;
	}
	if (WeightFits(queued[node], probe->weight, probe->queue_limit) &&
		(probe->best == NO_NODE || queued[node] < queued[probe->best]))
		probe->best = node;
	return ++probe->seen >= batch->options->min_candidates &&
		   probe->best != NO_NODE;
}

static NodeIndex
ProbeList(const Batch *batch, Probe probe, const NodeIndex *nodes, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (ProbeNode(batch, &probe, nodes[i]))
			break;
	}
	return probe.best;
}

/* Probe a location's nodes in random order, shuffling no more than it must. */
static NodeIndex
ProbeLocation(Batch *batch, Probe probe, int index)
{
	const PrestoState *state = batch->schedule->policy_state;
	const Location	  *location = &state->locations->locations[index];
	int *members = state->shuffled_members[location->depth] + location->first;

	for (int i = 0; i < location->count; i++)
	{
		int j = i + RandomBelow(batch->schedule, location->count - i);
		int node = members[j];

		members[j] = members[i];
		members[i] = node;
		if (batch->nodes->member[node] && ProbeNode(batch, &probe, node))
			break;
	}
	return probe.best;
}

/*
 * A queue's room for splits that are local to this level: all of it on the node
 * itself, and half for a split from anywhere.  That keeps room for local ones.
 */
static int64
QueueLimitAt(const Batch *batch, int level, int deepest)
{
	int64 parts = 2 * (int64) deepest;
	int64 splits = batch->options->max_pending_splits_per_task;

	return (splits * (deepest + level) + parts - 1) / parts *
		   STANDARD_QUEUE_WEIGHT;
}

/* Probe the nodes that share the first "level" segments of a host's path. */
static NodeIndex
ProbeAround(Batch *batch, Probe probe, NodeIndex host, int level,
			FullPlaces *full)
{
	const PrestoState  *state = batch->schedule->policy_state;
	const LocationTree *tree = state->locations;
	int					location = LocationAtDepth(tree, host, level);
	int					depth = tree->locations[location].depth;
	bool			   *is_full =
		  level > depth ? &full->nodes[host] : &full->locations[location];
	NodeIndex node;

	if (level > depth + 1 || *is_full)
		return NO_NODE;
	node = level > depth ? ProbeList(batch, probe, &host, 1)
						 : ProbeLocation(batch, probe, location);
	*is_full = node == NO_NODE;
	return node;
}

static NodeIndex
ChooseNearest(Batch *batch, int split, FullPlaces *full)
{
	const PrestoState *state = batch->schedule->policy_state;
	const Units		  *units = &batch->splits->units;
	const NodeIndex	  *hosts = UnitHosts(units, split);
	int				   nhosts = UnitHostCount(units, split);
	int				   deepest = state->locations->max_depth + 1;
	Probe			   probe = BeginProbe(batch, split, batch->max_queued);

	if (!UnitIsRemote(units, split))
		return ProbeList(batch, probe, hosts, nhosts);
	if (nhosts == 0)
		return ProbeLocation(batch, probe, ROOT_LOCATION);

	for (int level = deepest; level >= 0; level--)
	{
		probe.queue_limit = QueueLimitAt(batch, level, deepest);
		for (int h = 0; h < nhosts; h++)
		{
			NodeIndex node = ProbeAround(batch, probe, hosts[h], level, full);

			if (node != NO_NODE)
				return node;
		}
	}
	return NO_NODE;
}

void
SelectByTopology(Batch *batch)
{
	const PrestoState *state = batch->schedule->policy_state;
	FullPlaces		   full = {
				palloc0(sizeof(bool) * batch->schedule->problem->topology->nnodes),
				palloc0(sizeof(bool) * state->locations->nlocations)};

	for (int i = 0; i < batch->npending; i++)
	{
		NodeIndex node = ChooseNearest(batch, batch->pending[i], &full);

		CHECK_FOR_INTERRUPTS();
		if (node != NO_NODE)
			BookSplit(batch, batch->pending[i], node, 1);
	}
	pfree(full.nodes);
	pfree(full.locations);
}
