/*
 * stages.c
 *	  The presto policy: which nodes a fragment runs on.
 *
 * A fragment has at most one instance on a node.  Those that read no splits go
 * to random nodes, whatever their load, and so do buckets that no replica pins.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/policy/policy.h"
#include "schedule/policy/presto/presto.h"
#include "schedule/order/start_order.h"

static void
PrestoBegin(Schedule *schedule)
{
	schedule->policy_state = palloc0(sizeof(PrestoState));
}

/* Every node, eligible or not, in a new random order */
static NodeIndex *
ShuffleAllNodes(Schedule *schedule)
{
	int		   nnodes = schedule->problem->topology->nnodes;
	NodeIndex *order = palloc(sizeof(NodeIndex) * nnodes);

	for (int n = 0; n < nnodes; n++)
		order[n] = n;
	for (int n = 0; n < nnodes; n++)
		DrawNode(schedule, order, nnodes, n);
	return order;
}

/* The query's one order of nodes for the partitioning */
static const NodeIndex *
PartitionMap(Schedule *schedule, Partitioning partitioning)
{
	PrestoState *state = schedule->policy_state;

	if (state->partition_maps[partitioning] == NULL)
		state->partition_maps[partitioning] = ShuffleAllNodes(schedule);
	return state->partition_maps[partitioning];
}

/* The first "count" nodes of the order that are in the set; it has as many. */
static NodeIndex *
FirstMembers(const NodeIndex *order, const NodeSet *set, int count)
{
	NodeIndex *nodes = palloc(sizeof(NodeIndex) * count);

	for (int found = 0; found < count; order++)
	{
		if (set->member[*order])
			nodes[found++] = *order;
	}
	return nodes;
}

/* The nodes of the set, in a new random order */
static NodeIndex *
ShuffleMembers(Schedule *schedule, const NodeSet *set)
{
	NodeIndex *all = ShuffleAllNodes(schedule);
	NodeIndex *members = FirstMembers(all, set, set->count);

	pfree(all);
	return members;
}

static NodeIndex
RandomNode(Schedule *schedule, const NodeSet *nodes)
{
	return nodes->nodes[RandomBelow(schedule, nodes->count)];
}

static NodeIndex
PrestoPlaceSingle(Schedule *schedule, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;

	if (input->partitioning == PARTITIONING_SCALED)
	{
		/* Only the runtime can tell whether more writers are needed. */
		fragment->method = "scaled";
		return RandomNode(schedule, input->nodes);
	}
	fragment->method = input->partitioning == PARTITIONING_COORDINATOR
						   ? "coordinator"
						   : "single";
	return *FirstMembers(PartitionMap(schedule, PARTITIONING_SINGLE),
						 input->nodes, 1);
}

/* Does some producer have to know which instance has which bucket? */
static bool
SharesBucketMap(const PlanFragment *fragment)
{
	for (int e = 0; e < fragment->nexchanges; e++)
	{
		if (fragment->exchanges[e]->kind != EXCHANGE_BROADCAST)
			return true;
	}
	return false;
}

/* Send each pinned bucket to the replica with the fewest so far. */
static void
PlacePinnedBuckets(Schedule *schedule, FragmentSchedule *fragment)
{
	const Units *units = &fragment->input->units;
	int *counts = palloc0(sizeof(int) * schedule->problem->topology->nnodes);

	for (int u = 0; u < units->count; u++)
	{
		const NodeIndex *hosts = UnitHosts(units, u);
		NodeIndex		 best;

		CHECK_FOR_INTERRUPTS();
		if (UnitIsRemote(units, u))
			continue;
		best = hosts[0];
		for (int h = 1; h < UnitHostCount(units, u); h++)
		{
			if (counts[hosts[h]] < counts[best])
				best = hosts[h];
		}
		counts[best]++;
		fragment->bucket_nodes[fragment->input->unit_buckets[u]] = best;
	}
	pfree(counts);
}

/* Deal the buckets round a shuffled list of nodes, unless replicas pin them. */
static void
PrestoPlaceBuckets(Schedule *schedule, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	int					 count = input->nodes->count;
	NodeIndex			*order;

	if (SharesBucketMap(input->plan))
	{
		fragment->method = "shared_buckets";
		order = FirstMembers(PartitionMap(schedule, PARTITIONING_BUCKETED),
							 input->nodes, count);
	}
	else
	{
		fragment->method = "private_buckets";
		order = ShuffleMembers(schedule, input->nodes);
	}
	for (int b = 0; b < input->bucket_count; b++)
		fragment->bucket_nodes[b] = order[b % count];
	PlacePinnedBuckets(schedule, fragment);
	pfree(order);
}

/* Add an instance on each of the nodes, in order, unless it is "used". */
static void
AddInstancesOnce(Schedule *schedule, FragmentSchedule *fragment, bool *used,
				 const NodeIndex *nodes, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (!used[nodes[i]])
			AddInstance(schedule, fragment, nodes[i]);
		used[nodes[i]] = true;
	}
}

/*
 * Under a shared map, instances are numbered as their nodes first appear in it.
 * Under a private one, every node gets an instance, with buckets or without.
 */
static void
FormBucketed(Schedule *schedule, FragmentSchedule *fragment, bool *used)
{
	const FragmentInput *input = fragment->input;

	if (!SharesBucketMap(input->plan))
	{
		NodeIndex *order = ShuffleMembers(schedule, input->nodes);

		AddInstancesOnce(schedule, fragment, used, order, input->nodes->count);
		pfree(order);
	}
	AddInstancesOnce(schedule, fragment, used, fragment->bucket_nodes,
					 input->bucket_count);
}

/*
 * A node's instance begins with its first split.  With no split at all there is
 * still one instance, so that an aggregate over nothing yields its row.
 */
static void
FormSource(Schedule *schedule, FragmentSchedule *fragment, bool *used)
{
	const PlanFragment *plan = fragment->input->plan;
	int32			   *order = ScanVisitOrder(plan);

	for (int s = 0; s < plan->nscans; s++)
	{
		const ScanSchedule *scan = &fragment->scans[order[s]];

		if (scan->nodes != NULL)
			AddInstancesOnce(schedule, fragment, used, scan->nodes,
							 scan->input->splits.units.count);
	}
	if (fragment->ninstances == 0)
	{
		fragment->method = "empty";
		AddInstance(schedule, fragment,
					RandomNode(schedule, fragment->input->nodes));
	}
}

static void
FormFixedCount(Schedule *schedule, FragmentSchedule *fragment, bool *used)
{
	const FragmentInput *input = fragment->input;
	int					 count = input->plan->partition_count > 0
									 ? input->plan->partition_count
									 : schedule->problem->options->hash_partition_count;
	NodeIndex			*nodes;

	count = Min(count, input->nodes->count);
	nodes = FirstMembers(PartitionMap(schedule, input->partitioning),
						 input->nodes, count);
	fragment->method = "fixed_count";
	AddInstancesOnce(schedule, fragment, used, nodes, count);
	pfree(nodes);
}

static void
PrestoFormInstances(Schedule *schedule, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	bool *used = palloc0(sizeof(bool) * schedule->problem->topology->nnodes);

	if (input->placement == PLACE_BUCKETS)
		FormBucketed(schedule, fragment, used);
	else if (input->placement == PLACE_SPLITS)
		FormSource(schedule, fragment, used);
	else
		FormFixedCount(schedule, fragment, used);
	pfree(used);
}

/* An instance's drivers share one list of splits. */
static void
PrestoDealDrivers(Schedule *schedule, FragmentSchedule *fragment)
{
	fragment->dop = DefaultDop(schedule->problem, fragment->input);
	for (int i = 0; i < fragment->ninstances; i++)
		fragment->instances[i].dop = fragment->dop;
}

const Policy PrestoPolicy = {
	.places_in_batches = true,
	.begin = PrestoBegin,
	.place_single = PrestoPlaceSingle,
	.place_buckets = PrestoPlaceBuckets,
	.place_splits = SelectNodes,
	.form_instances = PrestoFormInstances,
	.deal_drivers = PrestoDealDrivers,
};
