/*
 * plan_units.c
 *	  All the units of a plan as one problem, for balancing and for bounding.
 */
#include "postgres.h"

#include "schedule/bind/eligibility.h"
#include "schedule/bind/hosts.h"
#include "schedule/policy/plan_units.h"

static bool
HasRemoteUnits(const Units *units)
{
	return units->remote ? memchr(units->remote, true, units->count) != NULL
						 : units->all_remote;
}

static void
AddPart(PlanUnits *all, const FragmentInput *fragment, const ScanInput *scan,
		const Units *units)
{
	if (units->count == 0)
		return;
	all->parts[all->nparts++] =
		(UnitsPart){fragment, scan, units, all->units.count};
	all->units.count += units->count;
	all->has_replicated_scans |= fragment->replicated_weight > 0;
	if (HasRemoteUnits(units) &&
		(all->nodes == NULL || fragment->nodes->count > all->nodes->count))
		all->nodes = fragment->nodes;
}

/*
 * Are a part's remote units confined to other nodes than the query's, as on
 * a coordinator?  Then they count as pinned to those.
 */
static bool
IsConfined(const PlanUnits *all, const UnitsPart *part)
{
	const NodeSet *own = part->fragment->nodes;

	if (!HasRemoteUnits(part->units) || own == all->nodes)
		return false;
	Assert(all->nodes != NULL);
	return own->count != all->nodes->count ||
		   memcmp(own->nodes, all->nodes->nodes,
				  sizeof(NodeIndex) * own->count) != 0;
}

static int64
CountHosts(const PlanUnits *all, const UnitsPart *part)
{
	const Units *units = part->units;
	int64		 count = units->host_start[units->count] - units->host_start[0];

	if (IsConfined(all, part))
		count += (int64) units->count * part->fragment->nodes->count;
	return count;
}

/* Fill in the part's stretch of host_start, which holds its first entry. */
static void
CopyHosts(const PlanUnits *all, const UnitsPart *part, uint32 *host_start,
		  NodeIndex *hosts)
{
	const Units	  *units = part->units;
	const NodeSet *own = part->fragment->nodes;

	if (!IsConfined(all, part))
	{
		uint32 first = host_start[0];

		for (int i = 1; i <= units->count; i++)
			host_start[i] = first + units->host_start[i] - units->host_start[0];
		if (host_start[units->count] > first)
			memcpy(&hosts[first], UnitHosts(units, 0),
				   sizeof(NodeIndex) * (host_start[units->count] - first));
		return;
	}

	for (int i = 0; i < units->count; i++)
	{
		bool remote = UnitIsRemote(units, i);
		int	 count = remote ? own->count : UnitHostCount(units, i);

		CHECK_FOR_INTERRUPTS();
		memcpy(&hosts[host_start[i]], remote ? own->nodes : UnitHosts(units, i),
			   sizeof(NodeIndex) * count);
		host_start[i + 1] = host_start[i] + count;
	}
}

static void
JoinParts(PlanUnits *all)
{
	int		   count = all->units.count;
	int64	  *weights = AllocArray(int64, count);
	uint32	  *host_start = AllocArray(uint32, count + 1);
	uint32	  *keys = all->nodes ? AllocArray(uint32, count) : NULL;
	bool	  *remote = all->nodes ? AllocZeroArray(bool, count) : NULL;
	NodeIndex *hosts;
	int64	   nhosts = 0;

	for (int p = 0; p < all->nparts; p++)
		nhosts += CountHosts(all, &all->parts[p]);
	CheckHostCount(nhosts);
	hosts = AllocArray(NodeIndex, nhosts);

	host_start[0] = 0;
	for (int p = 0; p < all->nparts; p++)
	{
		const UnitsPart *part = &all->parts[p];
		const Units		*units = part->units;

		CHECK_FOR_INTERRUPTS();
		CopyHosts(all, part, &host_start[part->first], hosts);
		for (int i = 0; i < units->count; i++)
			weights[part->first + i] = UnitWeight(units, i);
		if (!HasRemoteUnits(units) || IsConfined(all, part))
			continue;
		Assert(keys != NULL && remote != NULL && units->keys != NULL);
		memcpy(&keys[part->first], units->keys, sizeof(uint32) * units->count);
		for (int i = 0; i < units->count; i++)
			remote[part->first + i] = UnitIsRemote(units, i);
	}
	all->units = (Units){
		.count = count,
		.bytes = weights,
		.keys = keys,
		.host_start = host_start,
		.hosts = hosts,
		.remote = remote,
	};
}

PlanUnits
GatherUnits(const Schedule *schedule)
{
	const Problem	*problem = schedule->problem;
	const QueryPlan *plan = problem->plan;
	PlanUnits		 all = {
			   .parts = AllocArray(UnitsPart, plan->nfragments + plan->nscans)};

	for (int f = 0; f < plan->nfragments; f++)
	{
		const FragmentInput *fragment = &problem->fragments[f];

		if (fragment->placement == PLACE_SINGLE ||
			fragment->placement == PLACE_BUCKETS)
			AddPart(&all, fragment, NULL, &fragment->units);
		if (fragment->placement != PLACE_SPLITS)
			continue;
		for (int s = 0; s < fragment->plan->nscans; s++)
		{
			const ScanInput *scan = &fragment->scans[s];

			if (!scan->replicated &&
				!schedule->scans[scan->plan->index].deferred)
				AddPart(&all, fragment, scan, &scan->splits.units);
		}
	}

	/* A lone scan may be huge, and needs no copy. */
	if (all.nparts == 1)
		all.units = *all.parts[0].units;
	else if (all.nparts > 1)
		JoinParts(&all);
	return all;
}

/* Stored shards have no keys of their own.  Those of a bucket share one. */
static uint32
HomeKey(const SplitSet *splits, int i)
{
	int32 bucket = SplitBucket(&splits->columns, i);

	if (splits->units.keys)
		return splits->units.keys[i];
	return ShardKey(bucket != UNKNOWN ? bucket : splits->columns.shard_ids[i]);
}

void
KeyAllUnits(PlanUnits *all)
{
	uint32 *keys = AllocArray(uint32, all->units.count);

	for (const UnitsPart *part = all->parts; part < all->parts + all->nparts;
		 part++)
		for (int i = 0; i < part->units->count; i++)
			keys[part->first + i] = part->scan ? HomeKey(&part->scan->splits, i)
											   : part->units->keys[i];
	all->units.keys = keys;
}

/*
 * Ranks every node as if none were down, excluded or lagging.  Those states
 * pass, but a missing label does not, so it still counts against a node.
 */
static uint8 *
RankAsUsual(const Problem *problem)
{
	const Topology *topology = problem->topology;
	uint8		   *ranks = palloc(topology->nnodes);

	for (int node = 0; node < topology->nnodes; node++)
		ranks[node] = RankOf(
			&topology->nodes[node], problem->options,
			WhyLabelsDiffer(&topology->nodes[node], problem->options) != NULL);
	return ranks;
}

const Usual *
UsualUnits(const Problem *problem, const PlanUnits *all)
{
	PlanUnits	   copy = *all;
	const uint8	  *ranks;
	const NodeSet *nodes;
	Usual		  *usual;

	if (problem->eligible->count == problem->topology->nnodes)
		return NULL;
	ranks = RankAsUsual(problem);
	nodes = BestNodes(problem, ranks);
	if (nodes->count == problem->preferred->count &&
		memcmp(nodes->member, problem->preferred->member,
			   problem->topology->nnodes) == 0)
		return NULL;

	usual = palloc(sizeof(Usual));
	*usual = (Usual){.nodes = nodes, .usable = problem->eligible->member};
	copy.parts = AllocArray(UnitsPart, all->nparts);
	for (int p = 0; p < all->nparts; p++)
	{
		const UnitsPart *part = &all->parts[p];
		Units			*units = palloc(sizeof(Units));

		if (part->scan)
			*units = HeldUnits(&part->scan->splits);
		else
			*units = part->fragment->placement == PLACE_BUCKETS
						 ? part->fragment->held_buckets
						 : *part->units;
		if (nodes->count < problem->topology->nnodes)
			NarrowHosts(units, ranks, ranks[nodes->nodes[0]]);

		/* A preference can make a unit gain hosts when others are out. */
		if (part->fragment->nodes != problem->eligible)
			usual->usable = NULL;
		copy.parts[p] = *part;
		copy.parts[p].units = units;
	}

	copy.units = *copy.parts[0].units;
	if (all->nparts > 1)
	{
		copy.units.count = all->units.count;
		JoinParts(&copy);
	}
	usual->units = copy.units;
	usual->units.keys = all->units.keys;
	return usual;
}

NodeLoads
MakeNodeLoads(const Problem *problem, int64 *weight)
{
	const Topology *topology = problem->topology;
	int32		   *capacity = AllocArray(int32, topology->nnodes);

	for (int node = 0; node < topology->nnodes; node++)
		capacity[node] = topology->nodes[node].capacity;
	return (NodeLoads){topology->nnodes, capacity, weight,
					   Mix64(problem->options->seed)};
}
