/*
 * pack.c
 *	  Packing units that are costly to spread onto few nodes.
 *
 * Given a load to stay under, each charge's units fill one node before they
 * open the next.  A binary search finds the least load at which that succeeds
 * and leaves room for the units without a charge, which then fill the gaps.
 */
#include "postgres.h"

#include "solver/pack.h"
#include "solver/solve.h"

/* The binary search stops within one part in this many of its answer. */
#define PRECISION 4096

typedef struct Packer
{
	const Units		*units;
	const NodeSet	*nodes; /* for remote units */
	const NodeLoads *before;
	const Charge	*charges;
	int				 ncharges;

	/* The units without a charge */
	int64		rest;	/* their weight */
	const bool *takers; /* by node: could it take any? */

	int64		  *room;   /* by node */
	const Charge **paid;   /* by node: the last charge that it took on */
	int			   cursor; /* in "nodes": the one that is being filled */
} Packer;

static inline int64
CostOn(const Packer *packer, const Charge *charge, int unit, NodeIndex node)
{
	return UnitWeight(packer->units, unit) +
		   (packer->paid[node] == charge ? 0 : charge->weight);
}

/*
 * Of the hosts with room, one that bears the charge already, or else the one
 * with the most room.
 */
static NodeIndex
FitPinned(const Packer *packer, const Charge *charge, int unit)
{
	NodeIndex best = NO_NODE;

	for (int h = 0; h < UnitHostCount(packer->units, unit); h++)
	{
		NodeIndex node = UnitHosts(packer->units, unit)[h];

		if (packer->room[node] < CostOn(packer, charge, unit, node))
			continue;
		if (packer->paid[node] == charge)
			return node;
		if (best == NO_NODE || packer->room[node] > packer->room[best])
			best = node;
	}
	return best;
}

static NodeIndex
FitRemote(Packer *packer, const Charge *charge, int unit)
{
	for (int tries = 0; tries < packer->nodes->count; tries++)
	{
		NodeIndex node = packer->nodes->nodes[packer->cursor];

		if (packer->room[node] >= CostOn(packer, charge, unit, node))
			return node;
		packer->cursor = (packer->cursor + 1) % packer->nodes->count;
	}
	return NO_NODE;
}

/* Do the charged units fit under the load, and leave room for the others? */
static bool
Pack(Packer *packer, Load load, NodeIndex *choice)
{
	const NodeLoads *before = packer->before;
	int64			 rest = packer->rest;

	packer->cursor = 0;
	for (int node = 0; node < before->nnodes; node++)
	{
		packer->room[node] =
			WeightAtLoad(load, before->capacity[node]) - before->weight[node];
		packer->paid[node] = NULL;
	}
	for (const Charge *charge = packer->charges;
		 charge < packer->charges + packer->ncharges; charge++)
	{
		for (int unit = charge->first; unit < charge->end; unit++)
		{
			NodeIndex node = UnitIsRemote(packer->units, unit)
								 ? FitRemote(packer, charge, unit)
								 : FitPinned(packer, charge, unit);

			CHECK_FOR_INTERRUPTS();
			if (node == NO_NODE)
				return false;
			packer->room[node] -= CostOn(packer, charge, unit, node);
			packer->paid[node] = charge;
			choice[unit] = node;
		}
	}
	for (int node = 0; node < before->nnodes && rest > 0; node++)
		rest -= packer->takers[node] ? Max(packer->room[node], 0) : 0;
	return rest <= 0;
}

/* The positions of the units without a charge. */
static int32 *
ListUncharged(const Units *units, const Charge *charges, int ncharges,
			  int *count)
{
	int32 *positions = AllocArray(int32, units->count);

	*count = 0;
	for (int c = 0; c <= ncharges; c++)
		for (int unit = c > 0 ? charges[c - 1].end : 0;
			 unit < (c < ncharges ? charges[c].first : units->count); unit++)
			positions[(*count)++] = unit;
	return positions;
}

bool
PackCharged(const Units *units, const Charge *charges, int ncharges,
			const Spread *spread, Load high, NodeLoads *loads,
			NodeIndex *choice)
{
	int	   nrest;
	int32 *positions = ListUncharged(units, charges, ncharges, &nrest);
	Units  rest = PickUnits(units, positions, nrest);
	Packer packer = {
		units,
		spread->nodes,
		loads,
		charges,
		ncharges,
		AddWeights(0, &rest),
		PossibleNodes(&rest, 0, nrest, spread->nodes, loads->nnodes),
		AllocArray(int64, loads->nnodes),
		AllocArray(const Charge *, loads->nnodes)};
	NodeIndex *chosen = AllocArray(NodeIndex, nrest);
	int64	   low = 0;

	high.weight--;
	if (!Pack(&packer, high, choice))
		return false;
	while (high.weight - low > 1 + high.weight / PRECISION)
	{
		Load middle = {low + (high.weight - low) / 2, high.capacity};

		if (Pack(&packer, middle, choice))
			high = middle;
		else
			low = middle.weight;
	}
	Pack(&packer, high, choice);

	for (int node = 0; node < loads->nnodes; node++)
		loads->weight[node] =
			WeightAtLoad(high, loads->capacity[node]) - packer.room[node];
	if (nrest > 0)
		SolveUnits(&rest, spread, loads, chosen);
	for (int i = 0; i < nrest; i++)
		choice[positions[i]] = chosen[i];
	return true;
}
