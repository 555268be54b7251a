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
#include "solver/shift.h"

/* The first sample's units per node, and how much wider each next one is. */
#define FIRST_SAMPLE 16
#define SAMPLE_GROWTH 6

/*
 * A group's units are dealt to its nodes in turn, like cards.  A hand is what
 * one node has yet to get.
 */
typedef struct Hand
{
	int32	  left;
	int32	  detour; /* so many of them go to another node instead */
	NodeIndex node;
} Hand;

/* A group's hands that are not empty, and whose turn it is. */
typedef struct Deck
{
	Hand *turn;
	Hand *first;
	Hand *end;
} Deck;

/*
 * Picks a node for a unit that cannot go to its usual one: any of the group's
 * nodes that is to get more units than usual.  "gain" counts those, by arc.
 */
static NodeIndex
TakeDetour(const Network *network, int64 *gain, uint32 group)
{
	uint32 arc = network->start[group];

	while (gain[arc] <= 0)
		arc++;
	gain[arc]--;
	return network->nodes[arc];
}

/*
 * On entry choice[unit] is the unit's group; this replaces it by a node, so
 * that each node gets as many as the flow says.  A group's nodes take turns,
 * which spreads each scan as well as the whole query.  The turns follow the
 * "usual" flow, that with no node out, so that a unit changes its node only
 * where the two flows differ.
 */
static void
DealGroups(const DenseUnits *units, const Network *network, const int64 *usual,
		   NodeLoads *loads, NodeIndex *choice)
{
	const uint32 *start = network->start;
	Hand		 *hands = AllocArray(Hand, start[network->ngroups]);
	int64		 *gain = AllocArray(int64, start[network->ngroups]);
	Deck		 *decks = AllocArray(Deck, network->ngroups);

	for (uint32 group = 0; group < network->ngroups; group++)
	{
		Hand *first = &hands[start[group]];
		Hand *end = first;

		for (uint32 arc = start[group]; arc < start[group + 1]; arc++)
		{
			loads->weight[network->nodes[arc]] +=
				network->flow[arc] * units->weight;
			gain[arc] = network->flow[arc] - usual[arc];
			if (usual[arc] > 0)
				*end++ =
					(Hand){usual[arc], Max(-gain[arc], 0), network->nodes[arc]};
		}
		decks[group] = (Deck){
			first + ((TieRank(loads, group) >> 32) * (end - first) >> 32),
			first, end};
	}

	for (uint32 unit = 0, count = units->count; unit < count; unit++)
	{
		uint32 group = choice[unit];
		Deck  *deck = &decks[group];
		Hand  *hand = deck->turn;

		CHECK_FOR_INTERRUPTS_AT(unit);
		choice[unit] = hand->left > hand->detour
						   ? hand->node
						   : TakeDetour(network, gain, group);
		if (likely(--hand->left > 0))
			hand++;
		else
			*hand = *--deck->end;
		deck->turn = hand < deck->end ? hand : deck->first;
	}
	pfree(hands);
	pfree(gain);
	pfree(decks);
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

/*
 * Makes an assignment optimal, by a flow.  "quota" has each node's units under
 * the most even division, and "even" is the bound that this gives.
 */
static Bound
FinishByFlow(const DenseUnits *units, const NodeLoads *before,
			 const int64 *quota, Bound even, NodeLoads *loads,
			 NodeIndex *choice)
{
	Network network;
	Bound	bound;

	if (MeetQuotas(units, before, quota, loads, choice))
		return even;
	NetworkOfUnits(units, 0, choice, &network);
	bound = BalanceFlow(&network, before);
	FollowFlow(units, &network, loads, choice);
	return bound;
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
	bound = FinishByFlow(units, &before, quota, bound, loads, choice);
	pfree(before.weight);
	pfree(offered);
	pfree(quota);
	return bound;
}

void
MendEqualUnits(const DenseUnits *units, const NodeIndex *usual,
			   NodeLoads *loads, NodeIndex *choice)
{
	NodeLoads before = CopyLoads(loads);
	int64	 *quota = AllocArray(int64, loads->nnodes);
	Bound even = PourOffered(OfferedWeights(units, loads->nnodes), units->total,
							 units->weight, &before, quota);

	for (uint32 unit = 0; unit < units->count; unit++)
		loads->weight[choice[unit]] += units->weight;
	if (!ShiftUnits(units, usual, even.load, loads, choice))
		FinishByFlow(units, &before, quota, even, loads, choice);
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
	DealGroups(units, &network, network.flow, loads, choice);
	return bound;
}

/* Rebalances a flow on the usable nodes alone.  Each group must list one. */
static Bound
BalanceWithout(Network *network, const bool *usable, const NodeLoads *loads)
{
	uint32	   narcs = network->start[network->ngroups];
	uint32	  *start = AllocZeroArray(uint32, network->ngroups + 1);
	NodeIndex *nodes = AllocArray(NodeIndex, narcs);
	Network	   left = {network->ngroups, start, nodes, AllocArray(int64, narcs),
					   network->piece_weight};
	uint32	   kept = 0;
	Bound	   bound;

	for (uint32 group = 0; group < network->ngroups; group++)
	{
		int64 orphans = 0;

		for (uint32 arc = network->start[group];
			 arc < network->start[group + 1]; arc++)
		{
			nodes[kept] = network->nodes[arc];
			left.flow[kept] = network->flow[arc];
			if (usable[nodes[kept]])
				kept++;
			else
				orphans += network->flow[arc];
		}
		start[group + 1] = kept;
		for (uint32 i = 0, length = kept - start[group]; i < length; i++)
			left.flow[start[group] + i] +=
				(orphans + (i + group) % length) / length;
	}

	bound = BalanceFlow(&left, loads);
	kept = 0;
	for (uint32 arc = 0; arc < narcs; arc++)
		network->flow[arc] =
			usable[network->nodes[arc]] ? left.flow[kept++] : 0;
	return bound;
}

bool
AssignGroupsWithout(const DenseUnits *units, const bool *usable,
					NodeLoads *loads, NodeIndex *choice, Bound *bound)
{
	Network network;
	Size	size;
	int64  *usual;

	if (!GroupUnits(units, &network, choice))
		return false;
	BalanceFlow(&network, loads);
	size = sizeof(int64) * network.start[network.ngroups];
	usual = memcpy(palloc_extended(size, MCXT_ALLOC_HUGE), network.flow, size);
	*bound = BalanceWithout(&network, usable, loads);
	DealGroups(units, &network, usual, loads, choice);
	return true;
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
