/*
 * shift.c
 *	  Evening out equal units with few moves.
 *
 * An assignment is optimal when no chain of moves leads from a node to one that
 * would still be less loaded (Harvey, Ladner, Lovasz and Tamir, 2006).  So the
 * busiest node sheds a unit along the shortest such chain, again and again.  A
 * flow does that much faster, but pays no heed to how many units it moves.
 */
#include "postgres.h"

#include "solver/shift.h"

/* The effort allowed, in looks at a listed node. */
#define BASE_STEPS 200000
#define STEPS_PER_ENTRY 30
#define MAX_STEPS 5000000

/* In "seen": no chain can start at the node, or pass through it. */
#define SETTLED PG_UINT32_MAX

typedef struct Shifter
{
	const DenseUnits *units;
	NodeLoads		 *loads;
	NodeIndex		 *choice;
	int32			 *first; /* by node: one of its units, or NO_UNIT */
	int32			 *next;	 /* by unit: the next on the same node */
	Load			  even;
	int	  nshort; /* nodes that could take a unit and stay below "even" */
	int64 steps;  /* that are left */

	/* The breadth-first search for a chain */
	uint32	   search; /* its number */
	uint32	  *seen;   /* by node: the last search that reached it */
	int32	  *via;	   /* by node: the unit that would move there */
	NodeIndex *queue;
} Shifter;

static inline Load
NextLoad(const Shifter *shifter, NodeIndex node)
{
	return LoadWith(shifter->loads, node, shifter->units->weight);
}

static inline bool
IsShort(const Shifter *shifter, NodeIndex node)
{
	return CompareLoads(NextLoad(shifter, node), shifter->even) < 0;
}

static inline void
Link(Shifter *shifter, int32 unit)
{
	shifter->next[unit] = shifter->first[shifter->choice[unit]];
	shifter->first[shifter->choice[unit]] = unit;
}

static void
AddWeight(Shifter *shifter, NodeIndex node, int64 weight)
{
	shifter->nshort -= IsShort(shifter, node);
	shifter->loads->weight[node] += weight;
	shifter->nshort += IsShort(shifter, node);
}

/* Makes the moves that FindChain() has recorded in "via". */
static void
FollowChain(Shifter *shifter, NodeIndex from, NodeIndex to)
{
	AddWeight(shifter, from, -shifter->units->weight);
	AddWeight(shifter, to, shifter->units->weight);
	while (to != from)
	{
		int32	  unit = shifter->via[to];
		NodeIndex previous = shifter->choice[unit];
		int32	 *link = &shifter->first[previous];

		while (*link != unit)
			link = &shifter->next[*link];
		*link = shifter->next[unit];
		shifter->choice[unit] = to;
		Link(shifter, unit);
		to = previous;
	}
}

/*
 * Searches breadth first for a chain of moves that takes a unit off "from", and
 * returns the node at its end, or NO_NODE.  It stops at the first node that has
 * less than an even share.  Failing that, it takes the least loaded node that
 * would stay below "from".  If there is none, no node that it reached can ever
 * shed a unit, so they are all marked SETTLED.
 */
static NodeIndex
FindChain(Shifter *shifter, NodeIndex from)
{
	const DenseUnits *units = shifter->units;
	Load			  least = LoadWith(shifter->loads, from, 0);
	NodeIndex		  best = NO_NODE;
	int				  queued = 0;

	shifter->seen[from] = ++shifter->search;
	shifter->queue[queued++] = from;
	for (int q = 0; q < queued; q++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int32 unit = shifter->first[shifter->queue[q]]; unit != NO_UNIT;
			 unit = shifter->next[unit])
		{
			shifter->steps -= ListLength(units, unit);
			for (uint32 i = 0; i < ListLength(units, unit); i++)
			{
				NodeIndex node = ListOf(units, unit)[i];

				if (shifter->seen[node] >= shifter->search)
					continue;
				shifter->seen[node] = shifter->search;
				shifter->via[node] = unit;
				shifter->queue[queued++] = node;
				if (CompareLoads(NextLoad(shifter, node), least) >= 0)
					continue;
				best = node;
				least = NextLoad(shifter, node);
				if (shifter->nshort > 0
						? IsShort(shifter, node)
						: CompareLoads(least, shifter->even) <= 0)
					return best;
			}
		}
	}
	for (int q = 0; best == NO_NODE && q < queued; q++)
		shifter->seen[shifter->queue[q]] = SETTLED;
	return best;
}

static inline bool
CanShed(const Shifter *shifter, NodeIndex node)
{
	return shifter->first[node] != NO_UNIT && shifter->seen[node] != SETTLED;
}

/*
 * Moves a unit off each of the busiest nodes.  Returns false if the assignment
 * is optimal already.
 */
static bool
ShedLayer(Shifter *shifter)
{
	const NodeLoads *loads = shifter->loads;
	Load			 top = NO_LOAD;

	shifter->steps -= loads->nnodes;
	for (int node = 0; node < loads->nnodes; node++)
		if (CanShed(shifter, node))
			top = HigherLoad(top, LoadWith(loads, node, 0));
	if (top.weight == 0 ||
		(shifter->nshort == 0 && CompareLoads(top, shifter->even) <= 0))
		return false;

	for (int node = 0; node < loads->nnodes && shifter->steps > 0; node++)
	{
		NodeIndex to;

		if (!CanShed(shifter, node) ||
			CompareLoads(LoadWith(loads, node, 0), top) < 0)
			continue;
		if (shifter->nshort == 0 && CompareLoads(top, shifter->even) <= 0)
			break;
		if ((to = FindChain(shifter, node)) != NO_NODE)
			FollowChain(shifter, node, to);
	}
	return true;
}

bool
ShiftUnits(const DenseUnits *units, const NodeIndex *usual, Load even,
		   NodeLoads *loads, NodeIndex *choice)
{
	int64	entries = units->start[units->count] - units->start[0];
	Shifter shifter = {
		.units = units,
		.loads = loads,
		.choice = choice,
		.first = AllocArray(int32, loads->nnodes),
		.next = AllocArray(int32, units->count),
		.even = even,
		.steps = Min(BASE_STEPS + STEPS_PER_ENTRY * entries, MAX_STEPS),
		.seen = AllocArray(uint32, loads->nnodes),
		.via = AllocArray(int32, loads->nnodes),
		.queue = AllocArray(NodeIndex, loads->nnodes),
	};

	/* A node that no unit lists is settled from the start. */
	for (int node = 0; node < loads->nnodes; node++)
	{
		shifter.first[node] = NO_UNIT;
		shifter.seen[node] = SETTLED;
	}
	for (int64 entry = 0; entry < entries; entry++)
		shifter.seen[ListOf(units, 0)[entry]] = 0;
	for (int node = 0; node < loads->nnodes; node++)
		shifter.nshort += shifter.seen[node] == 0 && IsShort(&shifter, node);

	/*
	 * Units that have moved already are linked last, so searches try them
	 * first.
	 */
	for (uint32 unit = 0; unit < units->count; unit++)
		if (usual == NULL || choice[unit] == usual[unit])
			Link(&shifter, unit);
	for (uint32 unit = 0; usual && unit < units->count; unit++)
		if (choice[unit] != usual[unit])
			Link(&shifter, unit);

	while (shifter.steps > 0)
		if (!ShedLayer(&shifter))
			return true;
	return false;
}
