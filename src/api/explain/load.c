/*
 * load.c
 *	  The text format's account of load: who has most, and why.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "api/explain/explain.h"
#include "schedule/policy/bound.h"
#include "schedule/bind/eligibility.h"

#define BAR "########################################"
#define BAR_WIDTH ((int) sizeof(BAR) - 1)
#define MAX_NAME_WIDTH 30

/* With no size known, every split weighs 1, and a load is a count. */
static char *
DescribeLoad(bool sized, double load)
{
	if (sized)
		return PrettySize((int64) rint(Min(load, (double) MAX_TOTAL_WEIGHT)));
	return psprintf("%.15g split%s", rint(load * 100) / 100,
					load == 1 ? "" : "s");
}

static void
DrawBars(StringInfo out, const Problem *problem, const NodeLoad *loads,
		 double highest, bool sized)
{
	const Topology *topology = problem->topology;
	int				width = 0;

	for (int n = 0; n < topology->nnodes; n++)
		width =
			Max(width, (int) strnlen(topology->nodes[n].name, MAX_NAME_WIDTH));

	appendStringInfoString(out, "Load\n");
	for (int n = 0; n < topology->nnodes; n++)
	{
		const ClusterNode *node = &topology->nodes[n];
		double			   load = LoadOf(loads[n].weight, node->capacity);

		appendStringInfo(out, "  %-*s  ", width, node->name);
		if (!problem->eligible->member[n] && loads[n].instance_count == 0)
			appendStringInfoString(out, WhyNodeIsOut(node, problem->options));
		else
		{
			appendStringInfo(out, "%-*.*s  %s", BAR_WIDTH,
							 load > 0 ? (int) ceil(load / highest * BAR_WIDTH)
									  : 0,
							 BAR, DescribeLoad(sized, load));
			if (node->capacity != CAPACITY_SCALE)
				appendStringInfo(out, " (at capacity %g)",
								 (double) node->capacity / CAPACITY_SCALE);
		}
		appendStringInfoChar(out, '\n');
	}
}

static char *
DescribeUnit(const LoadBound *bound)
{
	const FragmentInput *fragment = bound->fragment;
	const ScanInput		*scan = bound->scan;
	StringInfoData		 name;

	if (scan)
	{
		int32 bucket = SplitBucket(&scan->splits.columns, bound->unit);
		char *split = DescribeSplit(scan, &scan->splits, bound->unit);

		return bucket == UNKNOWN ? split
								 : psprintf("bucket %d (%s)", bucket, split);
	}
	if (fragment->placement != PLACE_BUCKETS)
		return psprintf("the one instance of fragment %d", fragment->plan->id);

	initStringInfo(&name);
	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		if (!fragment->scans[s].replicated)
			appendStringInfo(&name, "%s%s", name.len > 0 ? " and " : "",
							 DescribeScan(&fragment->scans[s]));
	}
	return psprintf("bucket %d of %s", fragment->unit_buckets[bound->unit],
					name.data);
}

static bool
IsConfinedTo(const Units *units, int i, const NodeSet *nodes)
{
	for (int h = 0; h < UnitHostCount(units, i); h++)
	{
		if (!nodes->member[UnitHosts(units, i)[h]])
			return false;
	}
	return !UnitIsRemote(units, i);
}

/* Counts, by node, its shards of the scan that only "nodes" can read. */
static int
CountIdleReplicas(const Topology *topology, const ScanInput *scan,
				  const NodeSet *nodes, int64 *idle)
{
	const ShardMap *map = scan->map;
	int				confined = 0;

	for (int i = 0; i < scan->splits.units.count; i++)
	{
		int shard = scan->shards ? scan->shards[i] : i;

		CHECK_FOR_INTERRUPTS();
		if (!IsConfinedTo(&scan->splits.units, i, nodes))
			continue;
		confined++;
		for (uint32 r = map ? map->replica_start[shard] : 0;
			 map && r < map->replica_start[shard + 1]; r++)
		{
			NodeIndex node = FindNodeById(
				topology, map->node_ids[ReplicaSlot(map->replicas[r])]);

			if (node != NO_NODE && !nodes->member[node])
				idle[node]++;
		}
	}
	return confined;
}

static void
ExplainFewNodes(StringInfo out, const Problem *problem, const NodeSet *nodes)
{
	const Topology *topology = problem->topology;
	int64		   *idle = AllocZeroArray(int64, topology->nnodes);

	appendStringInfoString(out, "work that can go only to ");
	AppendNodeNames(out, topology, nodes->nodes, nodes->count);
	appendStringInfoString(out, ".\n");

	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const ScanInput *scan = &problem->scans[s];
		int				 confined = scan->replicated
										? 0
										: CountIdleReplicas(topology, scan, nodes, idle);

		if (confined > 0)
			appendStringInfo(
				out, "  The only usable replicas of %s of %s are there.\n",
				Counted(confined, "split"), DescribeScan(scan));
	}

	for (int n = 0; n < topology->nnodes; n++)
	{
		const ClusterNode *node = &topology->nodes[n];
		const char		  *reason = WhyNodeIsOut(node, problem->options);

		if (idle[n] == 0)
			continue;
		if (reason == NULL)
			reason = IsPreferredNode(node, problem->options)
						 ? "its replicas are unhealthy"
						 : "it is outside prefer_location";
		else
			reason = psprintf("it %s", reason);
		appendStringInfo(out, "  Node \"%s\" holds %lld of them too, but %s.\n",
						 node->name, (long long) idle[n], reason);
	}
}

static void
ExplainEvenShare(StringInfo out, const Problem *problem)
{
	NodeIndex *absent = palloc(sizeof(NodeIndex) * problem->topology->nnodes);
	int		   count = 0;

	for (int n = 0; n < problem->topology->nnodes; n++)
	{
		if (!problem->eligible->member[n])
			absent[count++] = n;
	}

	appendStringInfo(out, "an even share of the work among %s",
					 Counted(problem->eligible->count, "node"));
	if (count > 0)
	{
		appendStringInfoString(out, ", with ");
		AppendNodeNames(out, problem->topology, absent, count);
		appendStringInfoString(out, " out");
	}
	appendStringInfoString(out, ".\n");
}

static void
ExplainBound(StringInfo out, const Problem *problem, const LoadBound *bound,
			 bool sized)
{

	appendStringInfo(
		out, "%s is the floor, set by ",
		DescribeLoad(sized, LoadOf(bound->weight, bound->capacity)));
	switch (bound->cause)
	{
		case BOUND_LARGE_UNIT:
			appendStringInfo(out, "%s, which cannot be divided.\n",
							 DescribeUnit(bound));
			break;
		case BOUND_FEW_NODES:
			ExplainFewNodes(out, problem, bound->nodes);
			break;
		case BOUND_EVEN_SHARE:
		case BOUND_NO_SPLITS:
			ExplainEvenShare(out, problem);
			break;
	}
}

static bool
RestsOnAssumedSplits(const Problem *problem)
{
	for (int s = 0; s < problem->plan->nscans; s++)
	{
		if (IsAssumed(&problem->scans[s]))
			return true;
	}
	return false;
}

void
ExplainLoad(StringInfo out, Schedule *schedule)
{
	const Topology	*topology = schedule->problem->topology;
	const NodeLoad	*loads = SumNodeLoads(schedule);
	const LoadBound *bound = ScheduleBound(schedule);
	double			 least = LoadOf(bound->weight, bound->capacity);
	double			 highest = 0;
	const char		*busiest = NULL;
	bool			 sized = false;

	for (int n = 0; n < topology->nnodes; n++)
	{
		double load = LoadOf(loads[n].weight, topology->nodes[n].capacity);

		sized |= loads[n].bytes > 0;
		if (load > highest)
		{
			highest = load;
			busiest = topology->nodes[n].name;
		}
	}

	DrawBars(out, schedule->problem, loads, highest, sized);
	if (busiest == NULL || least == 0)
		return;
	if (RestsOnAssumedSplits(schedule->problem))
	{
		appendStringInfoString(
			out,
			"\nThe load rests on assumed splits, so it says nothing of skew.\n");
		return;
	}

	appendStringInfo(out, "\nThe busiest node, \"%s\", has %s: ", busiest,
					 DescribeLoad(sized, highest));
	if (highest > least)
		appendStringInfo(out, "%.1f%% above the lower bound.\n",
						 (highest / least - 1) * 100);
	else
		appendStringInfoString(out, "it is at the lower bound.\n");
	ExplainBound(out, schedule->problem, bound, sized);
}
