/*
 * hosts.c
 *	  Which nodes may take a unit, and which of them are preferred.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "schedule/bind/eligibility.h"
#include "schedule/bind/hosts.h"

/* The results of NodesInReach(), kept from its first call for each fragment. */
typedef struct Reach
{
	const NodeSet *allowed[2]; /* for most fragments, and for a coordinator's */
	const NodeSet *by_fragment[FLEXIBLE_ARRAY_MEMBER];
} Reach;

uint8
RankOf(const ClusterNode *node, const Options *options, bool avoid)
{
	return RANK_PERMITTED + (IsPreferredNode(node, options) ? RANK_NEAR : 0) +
		   (avoid ? 0 : RANK_WANTED) +
		   (IsWorker(node, options) ? RANK_WORKER : 0);
}

uint8 *
RankNodes(const Problem *problem, const bool *permitted, const bool *avoid)
{
	const Topology *topology = problem->topology;
	uint8		   *ranks = palloc(topology->nnodes);

	for (int node = 0; node < topology->nnodes; node++)
		ranks[node] = permitted[node]
						  ? RankOf(&topology->nodes[node], problem->options,
								   avoid && avoid[node])
						  : RANK_OUT;
	return ranks;
}

NodeSet *
BestNodes(const Problem *problem, const uint8 *ranks)
{
	int	  nnodes = problem->topology->nnodes;
	bool *member = palloc(nnodes);
	uint8 best = RANK_PERMITTED;

	for (int node = 0; node < nnodes; node++)
		best = Max(best, ranks[node]);
	for (int node = 0; node < nnodes; node++)
		member[node] = ranks[node] == best;
	return MakeNodeSet(member, nnodes);
}

/* Copies those of some hosts whose rank is enough, and returns their end. */
static inline NodeIndex *
KeepHosts(const NodeIndex *host, const NodeIndex *end, const uint8 *ranks,
		  uint8 enough, NodeIndex *kept)
{
	/* Dead nodes come in no order that a branch could predict. */
	for (; host < end; host++)
	{
		*kept = *host;
		kept += ranks[*kept] >= enough;
	}
	return kept;
}

uint8
NarrowHosts(Units *units, const uint8 *ranks, uint8 enough)
{
	const Units all = *units;
	uint32	   *start = AllocArray(uint32, all.count + 1);
	NodeIndex  *hosts = AllocArray(NodeIndex, all.host_start[all.count] -
												  all.host_start[0] + 1);
	NodeIndex  *next = hosts;
	uint8		worst = enough;

	for (int i = 0; i < all.count; i++)
	{
		const NodeIndex *first = UnitHosts(&all, i);
		const NodeIndex *end = UnitHosts(&all, i + 1);
		NodeIndex		*kept = next;
		uint8			 best = RANK_OUT;

		CHECK_FOR_INTERRUPTS();
		start[i] = kept - hosts;
		next = KeepHosts(first, end, ranks, enough, kept);
		if (likely(next > kept) || UnitIsRemote(&all, i))
			continue;

		for (const NodeIndex *host = first; host < end; host++)
			best = Max(best, ranks[*host]);
		if (best != RANK_OUT)
			next = KeepHosts(first, end, ranks, best, kept);
		worst = Min(worst, best);
	}
	start[all.count] = next - hosts;
	units->host_start = start;
	units->hosts = hosts;
	return worst;
}

uint8
NarrowSplits(SplitSet *splits, const uint8 *ranks, uint8 enough)
{
	splits->units = HeldUnits(splits);
	splits->holder_start = splits->units.host_start;
	splits->holders = splits->units.hosts;
	return NarrowHosts(&splits->units, ranks, enough);
}

int
FirstStranded(const Units *units)
{
	int i = 0;

	while (UnitIsRemote(units, i) || UnitHostCount(units, i) > 0)
		i++;
	return i;
}

NodeIndex
ListedAs(const Problem *problem, const FragmentInput *fragment, NodeIndex node)
{
	if (node < problem->nbound || !problem->topology->nodes[node].is_standby)
		return node;

	/* A standby has its primary's relations, but not its files. */
	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		if (fragment->scans[s].plan->relation == NULL)
			return node;
	}
	return problem->topology->nodes[node].primary;
}

/* Each of the fragment's instances reads all of such a scan. */
static bool
IsReadWhole(const FragmentInput *fragment, const ScanInput *scan)
{
	return scan->replicated || fragment->placement == PLACE_SINGLE;
}

const NodeSet *
NodesThatReadWhole(const Problem *problem, const FragmentInput *fragment,
				   const NodeSet *nodes)
{
	int	   nnodes = problem->topology->nnodes;
	int32 *held = NULL;
	int32  pinned = 0;
	bool  *member;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		Units units = HeldUnits(&fragment->scans[s].splits);

		if (!IsReadWhole(fragment, &fragment->scans[s]))
			continue;
		for (int i = 0; i < units.count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			if (UnitIsRemote(&units, i))
				continue;
			if (pinned++ == 0)
				held = palloc0(sizeof(int32) * nnodes);
			for (int h = 0; h < UnitHostCount(&units, i); h++)
				held[UnitHosts(&units, i)[h]]++;
		}
	}
	if (held == NULL)
		return nodes;

	member = palloc(nnodes);
	for (int node = 0; node < nnodes; node++)
		member[node] = nodes->member[node] &&
					   held[ListedAs(problem, fragment, node)] == pinned;
	pfree(held);
	return MakeNodeSet(member, nnodes);
}

static const NodeSet *
AllowedNodes(const Problem *problem, bool on_coordinator)
{
	const Topology *topology = problem->topology;
	bool		   *member = palloc(topology->nnodes);

	on_coordinator = on_coordinator && HasCoordinator(topology);
	for (int n = 0; n < topology->nnodes; n++)
	{
		ClusterNode node = topology->nodes[n];

		node.state = NODE_ACTIVE;
		member[n] = IsUsableCoordinator(&node, problem->options) ||
					(!on_coordinator && !WhyNodeIsOut(&node, problem->options));
	}
	return MakeNodeSet(member, topology->nnodes);
}

const NodeSet *
NodesInReach(const Problem *problem, const FragmentInput *fragment)
{
	Problem *cache = unconstify(Problem *, problem);
	bool on_coordinator = fragment->partitioning == PARTITIONING_COORDINATOR;
	const NodeSet **nodes;
	const NodeSet **allowed;
	MemoryContext	caller;

	if (cache->reach == NULL)
		cache->reach = MemoryContextAllocZero(
			AllocSetContextCreate(GetMemoryChunkContext(cache),
								  "scheduler reach", ALLOCSET_SMALL_SIZES),
			sizeof(Reach) + sizeof(NodeSet *) * problem->plan->nfragments);
	nodes = &cache->reach->by_fragment[fragment->plan->index];
	if (*nodes)
		return *nodes;

	caller = MemoryContextSwitchTo(GetMemoryChunkContext(cache->reach));
	allowed = &cache->reach->allowed[on_coordinator];
	if (*allowed == NULL)
		*allowed = AllowedNodes(problem, on_coordinator);
	*nodes = NodesThatReadWhole(problem, fragment, *allowed);
	MemoryContextSwitchTo(caller);
	return *nodes;
}

void
ForgetReach(Problem *problem)
{
	if (problem->reach)
		MemoryContextDelete(GetMemoryChunkContext(problem->reach));
	problem->reach = NULL;
}
