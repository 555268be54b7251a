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
