/*
 * equal.c
 *	  The optimal assignment of units of equal weight.
 *
 * This is an optimal semi-matching (Harvey, Ladner, Lovasz and Tamir, 2006): no
 * assignment has a lower highest load, nor, given that, a lower second highest,
 * and so on.  A flow over all units always finds one.  Two shortcuts avoid
 * building so large a network:
 *
 * - If many units list the same nodes, the flow runs on groups of them.
 * - Otherwise a greedy pass usually ends a few units from the most even quotas,
 *   and a flow over a small sample makes up the difference.
 */
#include "postgres.h"

#include "solver/greedy.h"
#include "solver/level.h"
#include "solver/network.h"
#include "solver/pinned.h"

/* The first sample's units per node, and how much wider each next one is. */
#define FIRST_SAMPLE 16
#define SAMPLE_GROWTH 6

/*
 * Replace each unit's group by a node, as the flow says.  A group's nodes take
 * turns, so that each scan is spread out as well as the whole query.
 */
static void
DealGroups(const DenseUnits *units, Network *network, NodeLoads *loads,
		   NodeIndex *choice)
{
	const uint32 *start = network->start;
	NodeIndex	 *nodes = AllocArray(NodeIndex, start[network->ngroups]);
	uint32		 *turn = AllocArray(uint32, network->ngroups);
	uint32		 *end = AllocArray(uint32, network->ngroups);
	int64		 *left = network->flow;

	/* Keep only the arcs with units left, from start[group] to end[group]. */
	for (uint32 group = 0; group < network->ngroups; group++)
	{
		end[group] = start[group];
		for (uint32 arc = start[group]; arc < start[group + 1]; arc++)
		{
			if (left[arc] == 0)
				continue;
			loads->weight[network->nodes[arc]] += left[arc] * units->weight;
			nodes[end[group]] = network->nodes[arc];
			left[end[group]++] = left[arc];
		}
		turn[group] =
			start[group] +
			((TieRank(loads, group) >> 32) * (end[group] - start[group]) >> 32);
	}

	for (uint32 unit = 0; unit < units->count; unit++)
	{
		uint32 group = choice[unit];
		uint32 arc = turn[group];

		CHECK_FOR_INTERRUPTS_AT(unit);
		choice[unit] = nodes[arc];
		if (likely(--left[arc] > 0))
			arc++;
		else
		{
			end[group]--;
			nodes[arc] = nodes[end[group]];
			left[arc] = left[end[group]];
		}
		turn[group] = arc < end[group] ? arc : start[group];
	}
	pfree(nodes);
	pfree(turn);
	pfree(end);
}

/* Move the units of a NetworkOfUnits() to where its flow has them. */
static void
FollowFlow(const DenseUnits *units, Network *network, NodeLoads *loads,
		   NodeIndex *choice)
{
	for (uint32 unit = units->count - network->ngroups; unit < units->count;
		 unit++)
	{
		uint32 node = 0;

		CHECK_FOR_INTERRUPTS_AT(unit);
		for (uint32 arc = units->start[unit]; arc < units->start[unit + 1];
			 arc++)
			node += *ArcFlow(network, arc) * units->nodes[arc];
		if (node != choice[unit])
		{
			loads->weight[choice[unit]] -= units->weight;
			loads->weight[node] += units->weight;
			choice[unit] = node;
		}
	}
	pfree(network->flow);
}

/* Try to meet the quotas by moving only some of the last units. */
static bool
MeetQuotas(const DenseUnits *units, const NodeLoads *before, const int64 *quota,
		   NodeLoads *loads, NodeIndex *choice)
{
	int64 *excess = AllocArray(int64, loads->nnodes);
	uint64 sample = 0;
	int64  surplus = 0;
	bool   met;

	for (int node = 0; node < loads->nnodes; node++)
	{
		int64 held = loads->weight[node] - before->weight[node];

		excess[node] = (held > 0 ? held / units->weight : 0) - quota[node];
		surplus += Max(excess[node], 0);
		if (quota[node] > 0)
			sample += FIRST_SAMPLE;
	}

	/* A sample is of no use unless it is much larger than what must move. */
	for (met = surplus == 0; !met && sample <= units->count / 4;
		 sample *= SAMPLE_GROWTH)
	{
		Network network;

		if (sample < 4 * surplus)
			continue;
		NetworkOfUnits(units, units->count - sample, choice, &network);
		met = RouteExcess(&network, loads->nnodes, excess);
		FollowFlow(units, &network, loads, choice);
	}
	pfree(excess);
	return met;
}

static Bound
AssignUngrouped(const DenseUnits *units, NodeLoads *loads, NodeIndex *choice)
{
	NodeLoads before = CopyLoads(loads);
	int64	 *offered = AllocArray(int64, loads->nnodes);
	int64	 *quota = AllocArray(int64, loads->nnodes);
	Bound	  bound;

	AssignGreedily(units, NULL, loads, choice, offered);
	bound = PourOffered(offered, units->total, units->weight, &before, quota);
	if (!MeetQuotas(units, &before, quota, loads, choice))
	{
		Network network;

		NetworkOfUnits(units, 0, choice, &network);
		bound = BalanceFlow(&network, &before);
		FollowFlow(units, &network, loads, choice);
	}
	pfree(before.weight);
	pfree(offered);
	pfree(quota);
	return bound;
}

Bound
AssignEqualUnits(const DenseUnits *units, NodeLoads *loads, NodeIndex *choice)
{
	Network network;
	Bound	bound;

	if (units->count == 1)
	{
		choice[0] = LeastLoadedNode(loads, ListOf(units, 0),
									ListLength(units, 0), units->weight);
		loads->weight[choice[0]] += units->weight;
		return (Bound){LoadWith(loads, choice[0], 0), 0};
	}
	if (!GroupUnits(units, &network, choice))
		return AssignUngrouped(units, loads, choice);

	bound = BalanceFlow(&network, loads);
	DealGroups(units, &network, loads, choice);
	return bound;
}

Bound
BoundEqualUnits(const DenseUnits *units, const NodeLoads *loads)
{
	Network	   network;
	NodeLoads  trial;
	NodeIndex *choice;
	Bound	   bound;

	if (GroupUnits(units, &network, NULL))
		return BalanceFlow(&network, loads);

	trial = CopyLoads(loads);
	choice = AllocArray(NodeIndex, units->count);
	bound = AssignUngrouped(units, &trial, choice);
	pfree(choice);
	pfree(trial.weight);
	return bound;
}
