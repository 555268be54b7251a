/*
 * units.c
 *	  Sets of nodes, and the weight of units.
 */
#include "postgres.h"

#include "solver/units.h"

NodeSet *
MakeNodeSet(bool *member, int nnodes)
{
	NodeSet *set = palloc(sizeof(NodeSet));

	set->count = 0;
	set->nodes = palloc(sizeof(NodeIndex) * nnodes);
	set->member = member;
	for (int node = 0; node < nnodes; node++)
	{
		if (member[node])
			set->nodes[set->count++] = node;
	}
	return set;
}

int64
AddWeights(int64 sum, const Units *units)
{
	uint64 total = sum;

	for (int i = 0; i < units->count && total <= MAX_TOTAL_WEIGHT; i++)
		total += UnitWeight(units, i);
	CheckTotalWeight((double) total);
	return (int64) total;
}

void
PickHosts(Units *units, const int32 *positions, int count)
{
	uint32	  *start = AllocArray(uint32, count + 1);
	NodeIndex *hosts;
	int64	   nhosts = 0;

	for (int i = 0; i < count; i++)
		nhosts += UnitHostCount(units, positions[i]);
	CheckHostCount(nhosts);
	hosts = AllocArray(NodeIndex, nhosts);

	start[0] = 0;
	for (int i = 0; i < count; i++)
	{
		int length = UnitHostCount(units, positions[i]);

		CHECK_FOR_INTERRUPTS_AT(i);
		for (int h = 0; h < length; h++)
			hosts[start[i] + h] = UnitHosts(units, positions[i])[h];
		start[i + 1] = start[i] + length;
	}
	units->host_start = start;
	units->hosts = hosts;
}

Units
PickUnits(const Units *units, const int32 *positions, int count)
{
	Units picked = *units;

	PickHosts(&picked, positions, count);
	picked.count = count;
	picked.bytes = GatherArray(units->bytes, positions, count);
	picked.keys = GatherArray(units->keys, positions, count);
	picked.remote = GatherArray(units->remote, positions, count);
	return picked;
}

bool *
PossibleNodes(const Units *units, int first, int end,
			  const NodeSet *remote_nodes, int nnodes)
{
	bool *possible = palloc0(nnodes);
	bool  any_remote = false;

	for (int unit = first; unit < end; unit++)
	{
		CHECK_FOR_INTERRUPTS_AT(unit);
		any_remote |= UnitIsRemote(units, unit);
		for (int i = 0; i < UnitHostCount(units, unit); i++)
			possible[UnitHosts(units, unit)[i]] = true;
	}
	for (int i = 0; any_remote && i < remote_nodes->count; i++)
		possible[remote_nodes->nodes[i]] = true;
	return possible;
}
