/*
 * instances.c
 *	  The instances that the starrocks policy forms.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/policy/starrocks/starrocks.h"

/* With the pipeline engine, drivers take the place of further instances. */
static int
InstancesPerNode(const Options *options)
{
	return options->enable_pipeline_engine
			   ? 1
			   : options->parallel_fragment_exec_instance_num;
}

/* Deals lists of things round-robin to instances, each node's among its own. */
typedef struct Dealer
{
	int	   per_node;
	int32 *dealt; /* by node: its things in the list at hand */
	int32 *first; /* by node: its first instance for that list */
	int32 *next;  /* by node: its first instance that no list has used */
} Dealer;

/*
 * Deals one list, given each thing's node and, optionally, the order.  With no
 * "instances" to fill in, it only advances "next".
 */
static void
Deal(Dealer *dealer, const NodeIndex *nodes, const int32 *order, int count,
	 int32 *instances)
{
	CHECK_FOR_INTERRUPTS();
	for (int n = 0; n < count; n++)
	{
		int		  i = order ? order[n] : n;
		NodeIndex node = nodes[i];
		int32	  rank;

		if (node == NO_NODE)
		{
			if (instances)
				instances[i] = NO_INSTANCE;
			continue;
		}
		rank = dealer->dealt[node]++;
		if (rank == 0)
			dealer->first[node] = dealer->next[node];
		if (rank < dealer->per_node)
			dealer->next[node]++;
		if (instances)
			instances[i] = dealer->first[node] + rank % dealer->per_node;
	}

	for (int i = 0; i < count; i++)
	{
		if (nodes[i] != NO_NODE)
			dealer->dealt[nodes[i]] = 0;
	}
}

/* Buckets are one list.  Each scan is another, so no two share an instance. */
static void
DealFragment(Dealer *dealer, FragmentSchedule *fragment, bool record)
{
	int32 bucket_count = fragment->input->bucket_count;

	if (fragment->bucket_nodes)
	{
		fragment->bucket_instances =
			record ? AllocArray(int32, bucket_count) : NULL;
		Deal(dealer, fragment->bucket_nodes, NULL, bucket_count,
			 fragment->bucket_instances);
	}
	for (int s = 0; s < fragment->input->plan->nscans; s++)
	{
		ScanSchedule *scan = &fragment->scans[s];
		int			  count = scan->input->splits.units.count;

		if (scan->nodes == NULL)
			continue;
		scan->instances = record ? AllocArray(int32, count) : NULL;
		Deal(dealer, scan->nodes, scan->order, count, scan->instances);
	}
}

static void
FormScanInstances(Schedule *schedule, FragmentSchedule *fragment)
{
	int	   nnodes = schedule->problem->topology->nnodes;
	Dealer dealer = {InstancesPerNode(schedule->problem->options)};

	if (dealer.per_node == 1 &&
		(fragment->bucket_nodes || fragment->input->plan->nscans == 1))
	{
		AddInstancesWhereNeeded(schedule, fragment);
		return;
	}

	/* Instances are numbered by node, so first count how many each has. */
	dealer.dealt = AllocZeroArray(int32, nnodes);
	dealer.first = AllocArray(int32, nnodes);
	dealer.next = AllocZeroArray(int32, nnodes);
	DealFragment(&dealer, fragment, false);
	for (int node = 0; node < nnodes; node++)
	{
		int count = dealer.next[node];

		dealer.next[node] = fragment->ninstances;
		while (count-- > 0)
			AddInstance(schedule, fragment, node);
	}
	DealFragment(&dealer, fragment, true);

	pfree(dealer.dealt);
	pfree(dealer.first);
	pfree(dealer.next);
}

static bool
HoldsUnion(const PlanOp *op)
{
	check_stack_depth();
	for (int i = 0; i < op->ninputs; i++)
	{
		if (HoldsUnion(op->inputs[i]))
			return true;
	}
	return op->kind == OP_UNION && !op->ordered;
}

/* A growing fragment may come to have an instance on any of its nodes. */
static int
ExpectedInstances(const FragmentSchedule *child)
{
	return child->growing ? child->input->nodes->count : child->ninstances;
}

static const FragmentSchedule *
WidestChild(const Schedule *schedule, const PlanFragment *plan, bool adaptive)
{
	const FragmentSchedule *widest = NULL;
	int64					greatest = 0;

	for (int e = 0; e < plan->nexchanges; e++)
	{
		for (int i = 0; i < plan->exchanges[e]->nfrom; i++)
		{
			const FragmentSchedule *child =
				&schedule->fragments[plan->exchanges[e]->from[i]];
			int64 width =
				(int64) ExpectedInstances(child) *
				(adaptive ? DefaultDop(schedule->problem, child->input) : 1);

			if (width > greatest)
			{
				greatest = width;
				widest = child;
			}
		}
	}
	return widest;
}

/* The fragment's nodes that run the given child, or with NULL, any child. */
static NodeList
NodesOfChildren(const Schedule *schedule, const FragmentSchedule *fragment,
				const FragmentSchedule *only)
{
	const PlanFragment *plan = fragment->input->plan;
	const NodeSet	   *allowed = fragment->input->nodes;
	bool			   *used = palloc0(schedule->problem->topology->nnodes);
	NodeList			hosts = {0, palloc(sizeof(NodeIndex) * allowed->count)};

	for (int e = 0; e < plan->nexchanges; e++)
	{
		for (int c = 0; c < plan->exchanges[e]->nfrom; c++)
		{
			const FragmentSchedule *child =
				&schedule->fragments[plan->exchanges[e]->from[c]];

			for (int i = 0; (only == NULL || child == only) &&
							i < ExpectedInstances(child);
				 i++)
				used[child->growing ? child->input->nodes->nodes[i]
									: child->instances[i].node] = true;
		}
	}

	for (int i = 0; i < allowed->count; i++)
	{
		if (used[allowed->nodes[i]])
			hosts.nodes[hosts.count++] = allowed->nodes[i];
	}
	pfree(used);
	return hosts;
}

/* Finds the hosts of a fragment fed by exchanges, and returns its width. */
static int
ChooseHosts(Schedule *schedule, FragmentSchedule *fragment, NodeList *hosts)
{
	const Options		*options = schedule->problem->options;
	const PlanFragment	*plan = fragment->input->plan;
	const FragmentInput *root = &schedule->problem->fragments[0];
	bool				 adaptive =
		options->enable_pipeline_engine && options->pipeline_dop <= 0;
	const FragmentSchedule *widest = NULL;

	if (StateOf(schedule)->compute_mode)
	{
		fragment->method = "compute nodes";
		*hosts = WorkersFor(schedule, fragment, true);
	}
	else if ((root->partitioning == PARTITIONING_SINGLE ||
			  root->plan->sink == SINK_RESULT) &&
			 HoldsUnion(plan->root))
	{
		fragment->method = "nodes of all inputs";
		*hosts = NodesOfChildren(schedule, fragment, NULL);
	}
	else
	{
		fragment->method = "nodes of widest input";
		widest = WidestChild(schedule, plan, adaptive);
		*hosts = NodesOfChildren(schedule, fragment, widest);
	}

	if (hosts->count == 0)
		return 0;
	return widest && !adaptive ? ExpectedInstances(widest)
							   : hosts->count * InstancesPerNode(options);
}

static void
FormExchangeInstances(Schedule *schedule, FragmentSchedule *fragment)
{
	int		 cap = schedule->problem->options->parallel_exchange_instance_num;
	NodeList hosts;
	NodeList instances;

	instances.count = ChooseHosts(schedule, fragment, &hosts);
	if (cap > 0 && cap < instances.count)
	{
		instances.count = cap;
		ShuffleNodes(schedule, hosts);
	}

	instances.nodes = palloc(sizeof(NodeIndex) * instances.count);
	for (int i = 0; i < instances.count; i++)
		instances.nodes[i] = hosts.nodes[i % hosts.count];
	ShuffleNodes(schedule, instances);
	for (int i = 0; i < instances.count; i++)
		AddInstance(schedule, fragment, instances.nodes[i]);

	pfree(instances.nodes);
	pfree(hosts.nodes);
}

void
StarRocksFormInstances(Schedule *schedule, FragmentSchedule *fragment)
{
	if (fragment->input->placement != PLACE_INSTANCES)
		FormScanInstances(schedule, fragment);
	else if (fragment->input->plan->nexchanges > 0)
		FormExchangeInstances(schedule, fragment);

	/* Even with nothing to read it must run, for an aggregate yields a row. */
	if (fragment->ninstances == 0)
	{
		NodeList workers =
			WorkersFor(schedule, fragment, StateOf(schedule)->compute_mode);

		fragment->method = "next node";
		AddInstance(schedule, fragment, NextNode(schedule, workers));
		pfree(workers.nodes);
	}
}
