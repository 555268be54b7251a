/*
 * network.c
 *	  Turning units into a flow network.
 *
 * Where all weights are equal a piece is a unit, and a flow is an assignment.
 * Otherwise a piece is a weight of 1, and a flow may cut units.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "common/limits.h"
#include "solver/network.h"

/* Grouping pays only if groups are this large on average. */
#define MIN_UNITS_PER_GROUP 8

/* Lists of up to this many nodes are told apart by their key alone. */
#define MAX_EXACT_LIST 4
#define INEXACT_KEY (UINT64CONST(1) << 63)

typedef struct Group
{
	uint64 key;
	int64  pieces;
	uint32 unit; /* its first */
} Group;

static inline int64
PieceWeight(const DenseUnits *units)
{
	return units->weights ? 1 : units->weight;
}

static inline int64
PiecesOf(const DenseUnits *units, uint32 unit)
{
	return units->weights ? units->weights[unit] : 1;
}

/* Reads a unit's list as the digits of a number. */
static inline uint64
ListKey(const DenseUnits *units, uint32 unit)
{
	const NodeIndex *nodes = ListOf(units, unit);
	uint32			 length = ListLength(units, unit);
	uint64			 key = 0;

	StaticAssertStmt(MAX_NODES < 32749, "a node must fit in a digit");

	for (uint32 i = 0; i < length; i++)
		key = key * 32749 + nodes[i] + 1;
	return length <= MAX_EXACT_LIST ? key : key | INEXACT_KEY;
}

static bool
SameList(const DenseUnits *units, uint32 a, uint32 b)
{
	return ListLength(units, a) == ListLength(units, b) &&
		   memcmp(ListOf(units, a), ListOf(units, b),
				  sizeof(NodeIndex) * ListLength(units, a)) == 0;
}

/* Returns the number of groups, or 0 if there are more than "limit". */
static uint32
FindGroups(const DenseUnits *units, Group *groups, uint32 limit,
		   uint16 *group_of)
{
	int		bits = pg_ceil_log2_32(limit) + 1;
	uint32	mask = (1 << bits) - 1;
	uint16 *table = AllocZeroArray(uint16, mask + 1); /* a group's number + 1 */
	uint32	ngroups = 0;

	for (uint32 unit = 0; unit < units->count; unit++)
	{
		uint64 key = ListKey(units, unit);
		uint32 slot = (key * UINT64CONST(0x9E3779B97F4A7C15)) >> (64 - bits);

		CHECK_FOR_INTERRUPTS_AT(unit);
		for (; table[slot] != 0; slot = (slot + 1) & mask)
		{
			const Group *group = &groups[table[slot] - 1];

			if (group->key == key &&
				(!(key & INEXACT_KEY) || SameList(units, group->unit, unit)))
				break;
		}
		if (unlikely(table[slot] == 0))
		{
			if (ngroups == limit)
			{
				ngroups = 0;
				break;
			}
			groups[ngroups++] = (Group){key, 0, unit};
			table[slot] = ngroups;
		}
		groups[table[slot] - 1].pieces += PiecesOf(units, unit);
		if (group_of)
			group_of[unit] = table[slot] - 1;
	}
	pfree(table);
	return ngroups;
}

/* Each group starts with its pieces spread evenly over its nodes. */
static void
NetworkOfGroups(const DenseUnits *units, const Group *groups, uint32 ngroups,
				Network *network)
{
	uint32	  *start = AllocArray(uint32, ngroups + 1);
	NodeIndex *nodes;
	int64	  *flow;

	start[0] = 0;
	for (uint32 g = 0; g < ngroups; g++)
		start[g + 1] = start[g] + ListLength(units, groups[g].unit);
	nodes = AllocArray(NodeIndex, start[ngroups]);
	flow = AllocArray(int64, start[ngroups]);

	for (uint32 g = 0; g < ngroups; g++)
	{
		uint32 length = start[g + 1] - start[g];

		for (uint32 i = 0; i < length; i++)
		{
			nodes[start[g] + i] = ListOf(units, groups[g].unit)[i];
			flow[start[g] + i] = (groups[g].pieces + (i + g) % length) / length;
		}
	}
	*network = (Network){ngroups, start, nodes, flow, PieceWeight(units)};
}

/*
 * Make a network with a group for each distinct list of nodes, and say which
 * group each unit is in, unless group_of is NULL.  Rings and most other real
 * layouts have few lists.  Gives up early, returning false, if there are many.
 */
bool
GroupUnits(const DenseUnits *units, Network *network, uint16 *group_of)
{
	uint32 limit = Min(units->count / MIN_UNITS_PER_GROUP, PG_INT16_MAX);
	Group *groups;
	uint32 ngroups;

	if (limit < MIN_UNITS_PER_GROUP)
		return false;

	groups = AllocArray(Group, limit);
	ngroups = FindGroups(units, groups, limit, group_of);
	if (ngroups > 0)
		NetworkOfGroups(units, groups, ngroups, network);
	pfree(groups);
	return ngroups > 0;
}

/*
 * Make a network with a group for each unit from "first" on, whose pieces lie
 * on its chosen node, or on its first if "choice" is NULL.  Only the flow is
 * allocated.
 */
void
NetworkOfUnits(const DenseUnits *units, uint32 first, const NodeIndex *choice,
			   Network *network)
{
	const uint32 *start = units->start;
	int64		 *flow = AllocArray(int64, start[units->count] - start[first]);

	*network = (Network){units->count - first, &start[first], units->nodes,
						 flow, PieceWeight(units)};
	for (uint32 unit = first; unit < units->count; unit++)
	{
		int64	  pieces = PiecesOf(units, unit);
		NodeIndex node = choice ? choice[unit] : ListOf(units, unit)[0];

		CHECK_FOR_INTERRUPTS_AT(unit);
		for (uint32 arc = start[unit]; arc < start[unit + 1]; arc++)
			*flow++ = pieces * (units->nodes[arc] == node);
	}
}
