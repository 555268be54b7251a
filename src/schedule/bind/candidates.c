/*
 * candidates.c
 *	  The nodes that a policy may choose among, for each fragment and unit.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/bind/binder.h"
#include "schedule/bind/eligibility.h"

/* Each of the fragment's instances reads all of such a scan. */
static bool
IsReadWhole(const FragmentInput *fragment, const ScanInput *scan)
{
	return scan->replicated || fragment->placement == PLACE_SINGLE;
}

/* The permitted nodes that can read every split that an instance would. */
static const NodeSet *
NodesThatReadWhole(const Problem *problem, const FragmentInput *fragment)
{
	int	   nnodes = problem->topology->nnodes;
	int32 *held = NULL;
	int32  pinned = 0;
	bool  *member;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		const Units *units = &fragment->scans[s].splits.units;

		if (!IsReadWhole(fragment, &fragment->scans[s]))
			continue;
		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < units->count; i++)
		{
			if (UnitIsRemote(units, i))
				continue;
			if (pinned++ == 0)
				held = palloc0(sizeof(int32) * nnodes);
			for (int h = 0; h < UnitHostCount(units, i); h++)
				held[UnitHosts(units, i)[h]]++;
		}
	}
	if (held == NULL)
		return fragment->permitted;

	member = palloc(nnodes);
	for (int node = 0; node < nnodes; node++)
		member[node] =
			fragment->permitted->member[node] && held[node] == pinned;
	pfree(held);
	return MakeNodeSet(member, nnodes);
}

/* A coordinator that is not included is used only where nothing else can be. */
static const NodeSet *
EligibleIfAny(const Problem *problem, const NodeSet *nodes)
{
	int	  nnodes = problem->topology->nnodes;
	int	  eligible = 0;
	bool *member;

	if (nodes == problem->eligible)
		return nodes;
	for (int i = 0; i < nodes->count; i++)
		eligible += problem->eligible->member[nodes->nodes[i]];
	if (eligible == 0 || eligible == nodes->count)
		return nodes;

	member = palloc(nnodes);
	for (int node = 0; node < nnodes; node++)
		member[node] = nodes->member[node] && problem->eligible->member[node];
	return MakeNodeSet(member, nnodes);
}

static uint32
KeepHosts(const Units *units, int i, const NodeSet *nodes, NodeIndex *kept)
{
	uint32 count = 0;

	for (int h = 0; h < UnitHostCount(units, i); h++)
	{
		if (nodes->member[UnitHosts(units, i)[h]])
			kept[count++] = UnitHosts(units, i)[h];
	}
	return count;
}

int
NarrowHosts(const Problem *problem, const FragmentInput *fragment, Units *units)
{
	uint32	  *host_start;
	NodeIndex *hosts;

	if (fragment->nodes == problem->eligible &&
		fragment->permitted == problem->eligible)
		return -1;

	host_start = AllocArray(uint32, units->count + 1);
	hosts = AllocArray(NodeIndex,
					   units->host_start[units->count] - units->host_start[0]);
	host_start[0] = 0;
	for (int i = 0; i < units->count; i++)
	{
		uint32 kept =
			KeepHosts(units, i, fragment->nodes, hosts + host_start[i]);

		CHECK_FOR_INTERRUPTS();
		if (kept == 0 && !UnitIsRemote(units, i))
		{
			kept =
				KeepHosts(units, i, fragment->permitted, hosts + host_start[i]);
			if (kept == 0)
				return i;
		}
		host_start[i + 1] = host_start[i] + kept;
	}
	units->host_start = host_start;
	units->hosts = hosts;
	return -1;
}

/* All the splits of a one-instance fragment, as one unit. */
static void
MakeSingleUnit(const Problem *problem, FragmentInput *fragment)
{
	int64  *weight = palloc0(sizeof(int64));
	uint32 *key = palloc0(sizeof(uint32));
	uint32 *host_start = palloc0(sizeof(uint32) * 2);
	bool	remote = true;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		const Units *units = &fragment->scans[s].splits.units;

		if (fragment->scans[s].replicated || units->count == 0)
			continue;
		*weight = AddWeights(*weight, units);
		remote &= units->all_remote;
		for (int i = 0; units->keys && i < units->count; i++)
			*key += units->keys[i];
	}

	host_start[1] = remote ? 0 : fragment->nodes->count;
	fragment->units = (Units){
		.count = *weight > 0,
		.bytes = weight,
		.unknown_weight = problem->unknown_weight,
		.keys = key,
		.host_start = host_start,
		.hosts = fragment->nodes->nodes,
		.all_remote = remote,
	};
}

/* On entry, "permitted" takes no account of what the nodes can read. */
void
ChooseCandidates(const Problem *problem, FragmentInput *fragment)
{
	if (fragment->permitted->count == 0)
		ReportNoNodes(problem, fragment);
	fragment->permitted = NodesThatReadWhole(problem, fragment);
	if (fragment->permitted->count == 0)
		ReportNoCommonNode(problem, fragment, UNKNOWN);
	fragment->nodes =
		fragment->permitted == problem->eligible
			? problem->preferred
			: PreferredNodes(problem->topology, problem->options,
							 EligibleIfAny(problem, fragment->permitted));

	if (fragment->placement == PLACE_SINGLE)
		MakeSingleUnit(problem, fragment);
	else if (fragment->placement == PLACE_BUCKETS)
		MakeBucketUnits(problem, fragment);

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		ScanInput *scan = &fragment->scans[s];
		int		   stranded;

		if (scan->replicated)
			fragment->replicated_weight =
				AddWeights(fragment->replicated_weight, &scan->splits.units);
		else if (fragment->placement == PLACE_SPLITS &&
				 (stranded =
					  NarrowHosts(problem, fragment, &scan->splits.units)) >= 0)
			ReportStrandedSplit(problem, scan, &scan->splits, stranded);
	}
}
