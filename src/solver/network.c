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
PieceWeight(const SolverWork *work)
{
	return work->weights ? 1 : work->weight;
}

static inline int64
PiecesOf(const SolverWork *work, uint32 unit)
{
	return work->weights ? work->weights[unit] : 1;
}

/* Reads a unit's list as the digits of a number. */
static inline uint64
ListKey(const SolverWork *work, uint32 unit)
{
	const NodeIndex *nodes = ListOf(work, unit);
	uint32			 length = ListLength(work, unit);
	uint64			 key = 0;

	StaticAssertStmt(MAX_NODES < 32749, "a node must fit in a digit");

	for (uint32 i = 0; i < length; i++)
		key = key * 32749 + nodes[i] + 1;
	return length <= MAX_EXACT_LIST ? key : key | INEXACT_KEY;
}

static bool
SameList(const SolverWork *work, uint32 a, uint32 b)
{
	return ListLength(work, a) == ListLength(work, b) &&
		   memcmp(ListOf(work, a), ListOf(work, b),
				  sizeof(NodeIndex) * ListLength(work, a)) == 0;
}

/* Returns the number of groups, or 0 if there are more than "limit". */
static uint32
FindGroups(const SolverWork *work, Group *groups, uint32 limit,
		   uint16 *group_of)
{
	int		bits = pg_ceil_log2_32(limit) + 1;
	uint32	mask = (1 << bits) - 1;
	uint16 *table = AllocZeroArray(uint16, mask + 1); /* a group's number + 1 */
	uint32	ngroups = 0;

	for (uint32 unit = 0; unit < work->count; unit++)
	{
		uint64 key = ListKey(work, unit);
		uint32 slot = (key * UINT64CONST(0x9E3779B97F4A7C15)) >> (64 - bits);

		CHECK_FOR_INTERRUPTS_AT(unit);
		for (; table[slot] != 0; slot = (slot + 1) & mask)
		{
			const Group *group = &groups[table[slot] - 1];

			if (group->key == key &&
				(!(key & INEXACT_KEY) || SameList(work, group->unit, unit)))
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
		groups[table[slot] - 1].pieces += PiecesOf(work, unit);
		if (group_of)
			group_of[unit] = table[slot] - 1;
	}
	pfree(table);
	return ngroups;
}

/* Each group starts with its pieces spread evenly over its nodes. */
static void
NetworkOfGroups(const SolverWork *work, const Group *groups, uint32 ngroups,
				Network *network)
{
	uint32	  *start = AllocArray(uint32, ngroups + 1);
	NodeIndex *nodes;
	int64	  *flow;

	start[0] = 0;
	for (uint32 g = 0; g < ngroups; g++)
		start[g + 1] = start[g] + ListLength(work, groups[g].unit);
	nodes = AllocArray(NodeIndex, start[ngroups]);
	flow = AllocArray(int64, start[ngroups]);

	for (uint32 g = 0; g < ngroups; g++)
	{
		uint32 length = start[g + 1] - start[g];

		for (uint32 i = 0; i < length; i++)
		{
			nodes[start[g] + i] = ListOf(work, groups[g].unit)[i];
			flow[start[g] + i] = (groups[g].pieces + (i + g) % length) / length;
		}
	}
	*network = (Network){ngroups, start, nodes, flow, PieceWeight(work)};
}

/*
 * Make a network with a group for each distinct list of nodes, and say which
 * group each unit is in, unless group_of is NULL.  Rings and most other real
 * layouts have few lists.  Gives up early, returning false, if there are many.
 */
bool
GroupUnits(const SolverWork *work, Network *network, uint16 *group_of)
{
	uint32 limit = Min(work->count / MIN_UNITS_PER_GROUP, PG_INT16_MAX);
	Group *groups;
	uint32 ngroups;

	if (limit < MIN_UNITS_PER_GROUP)
		return false;

	groups = AllocArray(Group, limit);
	ngroups = FindGroups(work, groups, limit, group_of);
	if (ngroups > 0)
		NetworkOfGroups(work, groups, ngroups, network);
	pfree(groups);
	return ngroups > 0;
}

/*
 * Make a network with a group for each unit from "first" on, whose pieces lie
 * on its chosen node, or on its first if "choice" is NULL.  Only the flow is
 * allocated.
 */
void
NetworkOfUnits(const SolverWork *work, uint32 first, const NodeIndex *choice,
			   Network *network)
{
	const uint32 *start = work->start;
	int64		 *flow = AllocArray(int64, start[work->count] - start[first]);

	*network = (Network){work->count - first, &start[first], work->nodes, flow,
						 PieceWeight(work)};
	for (uint32 unit = first; unit < work->count; unit++)
	{
		int64	  pieces = PiecesOf(work, unit);
		NodeIndex node = choice ? choice[unit] : ListOf(work, unit)[0];

		CHECK_FOR_INTERRUPTS_AT(unit);
		for (uint32 arc = start[unit]; arc < start[unit + 1]; arc++)
			*flow++ = pieces * (work->nodes[arc] == node);
	}
}
