/*
 * replicated.c
 *	  Balancing a query whose fragments have replicated scans.
 *
 * Every instance reads those whole, so they are a fixed charge on each node
 * that takes any of the fragment's units.  The solvers know of no such thing.
 * Instead a fragment is opened on some nodes, which pay in advance, and its
 * units are kept to those.  It starts open wherever it could run, which is
 * exact if there is no other fragment.  Otherwise later trials close the nodes
 * that went unused, and then, one by one, those least worth their charge.
 * Where the charges are heavy, a last trial packs each fragment onto few nodes.
 */
#include "postgres.h"

#include "schedule/policy/balanced/balanced.h"
#include "solver/pack.h"

#define MAX_TRIALS 16

/* With more units than this, only unused nodes are closed. */
#define MAX_CLOSING_UNITS 1000

/*
 * Packing takes units away from their homes, and so from warm caches.  It is
 * tried only if the charges add up to a tenth of the highest load.
 */
#define HEAVY_CHARGES 10

typedef struct Trial
{
	const Units *units;
	Charge		*charges;
	int			 ncharges;
	NodeLoads	 loads;
	NodeIndex	*choice;
} Trial;

static void
ListCharges(Trial *trial, const PlanUnits *all, int nnodes)
{
	trial->charges = AllocArray(Charge, all->nparts);
	for (int p = 0; p < all->nparts; p++)
	{
		const UnitsPart *part = &all->parts[p];
		int64			 weight = part->fragment->replicated_weight;

		if (weight == 0)
			continue;
		if (p == 0 || part[-1].fragment != part->fragment)
			trial->charges[trial->ncharges++] = (Charge){weight, part->first};
		trial->charges[trial->ncharges - 1].end =
			part->first + part->units->count;
	}
	for (int c = 0; c < trial->ncharges; c++)
	{
		Charge *charge = &trial->charges[c];

		charge->weight = Min(charge->weight,
							 MAX_REPLICATED_WEIGHT / nnodes / trial->ncharges);
		charge->open = PossibleNodes(trial->units, charge->first, charge->end,
									 all->nodes, nnodes);
	}
}

/* The units, with the hosts on which their fragment is closed left out. */
static Units
KeepOpenHosts(const Trial *trial)
{
	const Units *all = trial->units;
	Units		 units = *all;
	uint32		*start = AllocArray(uint32, all->count + 1);
	NodeIndex	*hosts =
		AllocArray(NodeIndex, all->host_start[all->count] - all->host_start[0]);
	const Charge *charge = trial->charges;
	const Charge *last = &trial->charges[trial->ncharges - 1];

	start[0] = 0;
	for (int unit = 0; unit < all->count; unit++)
	{
		bool charged;

		CHECK_FOR_INTERRUPTS_AT(unit);
		if (unit == charge->end && charge < last)
			charge++;
		charged = unit >= charge->first && unit < charge->end;
		start[unit + 1] = start[unit];
		for (int i = 0; i < UnitHostCount(all, unit); i++)
			if (!charged || charge->open[UnitHosts(all, unit)[i]])
				hosts[start[unit + 1]++] = UnitHosts(all, unit)[i];
	}
	units.host_start = start;
	units.hosts = hosts;
	return units;
}

/* Add each charge to its open nodes, or with a sign of -1 take it off. */
static void
PayCharges(Trial *trial, int sign)
{
	for (int c = 0; c < trial->ncharges; c++)
	{
		const Charge *charge = &trial->charges[c];

		CHECK_FOR_INTERRUPTS();
		for (int node = 0; node < trial->loads.nnodes; node++)
			if (charge->open[node])
				trial->loads.weight[node] += sign * charge->weight;
	}
}

/*
 * Solve, and leave each fragment open just where it got a unit, so that the
 * loads are true.  Returns whether that changed anything.
 */
static bool
RunTrial(Trial *trial, const Usual *usual, const Spread *spread,
		 const NodeLoads *before)
{
	Units units = KeepOpenHosts(trial);
	bool  changed = false;

	trial->loads = CopyLoads(before);
	PayCharges(trial, 1);
	SolveStably(&units, usual, spread, &trial->loads, trial->choice);
	PayCharges(trial, -1);

	for (int c = 0; c < trial->ncharges; c++)
	{
		Charge *charge = &trial->charges[c];
		bool   *used = palloc0(before->nnodes);

		for (int unit = charge->first; unit < charge->end; unit++)
			used[trial->choice[unit]] = true;
		changed |= memcmp(used, charge->open, before->nnodes) != 0;
		pfree(charge->open);
		charge->open = used;
	}
	PayCharges(trial, 1);
	return changed;
}

/* Could the unit do without the node that it is on? */
static bool
CanMove(const Trial *trial, const Charge *charge, int unit)
{
	int open = 0;

	for (int i = 0; i < UnitHostCount(trial->units, unit); i++)
		open += charge->open[UnitHosts(trial->units, unit)[i]];
	return open > 1 && !UnitIsRemote(trial->units, unit);
}

/* Close the instance whose charge most exceeds its units, if any can close. */
static bool
CloseOneInstance(Trial *trial)
{
	int64 *held = AllocArray(int64, trial->loads.nnodes);
	bool  *needed = palloc(trial->loads.nnodes);
	bool  *best = NULL;
	int64  most = PG_INT64_MIN;

	for (Charge *charge = trial->charges;
		 charge < trial->charges + trial->ncharges; charge++)
	{
		memset(held, 0, sizeof(int64) * trial->loads.nnodes);
		memset(needed, 0, trial->loads.nnodes);
		for (int unit = charge->first; unit < charge->end; unit++)
		{
			held[trial->choice[unit]] += UnitWeight(trial->units, unit);
			needed[trial->choice[unit]] |= !CanMove(trial, charge, unit);
		}
		for (int unit = charge->first; unit < charge->end; unit++)
		{
			NodeIndex node = trial->choice[unit];

			if (!needed[node] && charge->weight - held[node] > most)
			{
				most = charge->weight - held[node];
				best = &charge->open[node];
			}
		}
	}
	pfree(held);
	pfree(needed);
	if (best)
		*best = false;
	return best != NULL;
}

/* Adopts the trial's assignment, if its highest load is lower. */
static void
KeepBetter(const Trial *trial, const NodeLoads *before, NodeLoads *loads,
		   NodeIndex *choice)
{
	if (loads->weight != before->weight &&
		CompareLoads(HighestLoad(&trial->loads, before),
					 HighestLoad(loads, before)) >= 0)
		return;
	*loads = trial->loads;
	memcpy(choice, trial->choice, sizeof(NodeIndex) * trial->units->count);
}

static bool
TryPacking(Trial *trial, const Spread *spread, const NodeLoads *before,
		   Load high)
{
	int64 charged = 0;

	for (int c = 0; c < trial->ncharges; c++)
		charged += trial->charges[c].weight;
	trial->loads = CopyLoads(before);
	return charged >= high.weight / HEAVY_CHARGES &&
		   PackCharged(trial->units, trial->charges, trial->ncharges, spread,
					   high, &trial->loads, trial->choice);
}

/* As SolveUnits(), but the loads include the replicated scans. */
void
SolveWithReplicatedScans(const PlanUnits *all, const Usual *usual,
						 const Spread *spread, NodeLoads *loads,
						 NodeIndex *choice)
{
	int		  count = all->units.count;
	NodeLoads before = *loads;
	Trial	  trial = {.units = &all->units,
					   .choice = AllocArray(NodeIndex, count)};
	int		  trials = count <= MAX_CLOSING_UNITS ? MAX_TRIALS : 2;

	ListCharges(&trial, all, loads->nnodes);
	if (trial.charges[0].end - trial.charges[0].first == count)
		trials = 1;

	for (int i = 0; i < trials; i++)
	{
		bool changed = RunTrial(&trial, i == 0 ? usual : NULL, spread, &before);

		KeepBetter(&trial, &before, loads, choice);
		if (!changed &&
			(count > MAX_CLOSING_UNITS || !CloseOneInstance(&trial)))
			break;
	}
	if (trials > 1 &&
		TryPacking(&trial, spread, &before, HighestLoad(loads, &before)))
		KeepBetter(&trial, &before, loads, choice);
}
