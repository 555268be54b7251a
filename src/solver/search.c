/*
 * search.c
 *	  Improving an assignment of units of unequal weight.
 *
 * The problem is NP-hard, and plain descent stalls where large units share a
 * node.  So this is a breakout search (Morris, "The breakout method for
 * escaping from local minima", 1993).  It sets a target load, and minimises the
 * weight above the target, each node's multiplied by a penalty.  When no change
 * helps a node, its penalty rises, until passing its trouble on is worth while.
 *
 * To keep caches warm, a search can also charge a toll for each unit that is
 * off its usual node.  Changes that achieve most for a move then come first.
 *
 * Effort is counted in steps, so the result is the same on every machine.
 */
#include "postgres.h"

#include "solver/exact.h"
#include "solver/search.h"

#define STEPS_PER_UNIT 400
#define MAX_STEPS 1000000

/* A target is given up if a quarter of all the steps have not met it. */
#define PATIENCE 4

#define MAX_SWEEPS 8

/* Penalties take time to outweigh tolls, so a search needs more steps. */
#define TOLL_EFFORT 8
#define MAX_TOLL_STEPS 2000000

/* Under a toll, the steps for pairs.  Among many units, one move will do. */
#define TOLL_PAIR_STEPS 2000

/* Overflows are scaled to fit, so that a few costs add up to an int64. */
#define OVERFLOW_BITS 40
#define MIN_PENALTY 16
#define MAX_PENALTY (1 << 19)

typedef struct NodeSearch
{
	int64 limit; /* the weight at the target load */
	int32 penalty;
	int32 first; /* of its units, or NO_UNIT */
	bool  queued;
} NodeSearch;

typedef struct Search
{
	const DenseUnits *units;
	int64			 *weight; /* by node */
	NodeIndex		 *choice;
	NodeSearch		 *nodes;
	int				  nnodes;
	int32			 *next; /* by unit: its node's doubly linked list */
	int32			 *previous;
	int				  shift;
	int64			  steps; /* that are left */
	const NodeIndex	 *usual; /* NULL if there is no toll */
	int64			  toll;

	/* A circular queue that holds every node above its limit. */
	NodeIndex *queue;
	int		   head;
	int		   queued;
} Search;

/* One unit goes to another node, which may pass on or return one of its own. */
typedef struct Change
{
	int64	  cost;
	int32	  unit;
	int32	  displaced; /* or NO_UNIT */
	NodeIndex to;
	NodeIndex displaced_to;
} Change;

static inline void
Link(Search *search, int32 unit, NodeIndex node)
{
	int32 first = search->nodes[node].first;

	search->next[unit] = first;
	search->previous[unit] = NO_UNIT;
	if (first != NO_UNIT)
		search->previous[first] = unit;
	search->nodes[node].first = unit;
}

static void
MoveUnit(Search *search, int32 unit, NodeIndex to)
{
	NodeIndex from = search->choice[unit];
	int32	  next = search->next[unit];
	int32	  previous = search->previous[unit];

	if (next != NO_UNIT)
		search->previous[next] = previous;
	if (previous != NO_UNIT)
		search->next[previous] = next;
	else
		search->nodes[from].first = next;
	Link(search, unit, to);

	search->choice[unit] = to;
	search->weight[from] -= search->units->weights[unit];
	search->weight[to] += search->units->weights[unit];
}

static void
StartSearch(Search *search, Assignment *assignment)
{
	const DenseUnits *units = assignment->units;
	int				  nnodes = assignment->loads->nnodes;

	*search = (Search){
		.units = units,
		.weight = assignment->loads->weight,
		.choice = assignment->choice,
		.nodes = AllocArray(NodeSearch, nnodes),
		.nnodes = nnodes,
		.next = AllocArray(int32, units->count),
		.previous = AllocArray(int32, units->count),
		.shift =
			Max(pg_leftmost_one_pos64(units->total) + 1 - OVERFLOW_BITS, 0),
		.steps = Min((int64) units->count * STEPS_PER_UNIT, MAX_STEPS),
		.queue = AllocArray(NodeIndex, nnodes),
	};
	for (int node = 0; node < nnodes; node++)
		search->nodes[node].first = NO_UNIT;
	for (uint32 unit = 0; unit < units->count; unit++)
		Link(search, unit, search->choice[unit]);
}

static void
EndSearch(Search *search)
{
	pfree(search->nodes);
	pfree(search->next);
	pfree(search->previous);
	pfree(search->queue);
}

/* What it would cost for a node to hold a weight. */
static inline int64
Cost(const Search *search, NodeIndex node, int64 weight)
{
	int64 overflow = Max(weight - search->nodes[node].limit, 0);

	return -(-overflow >> search->shift) * search->nodes[node].penalty;
}

static inline int64
AddedCost(const Search *search, NodeIndex node, int64 weight, int64 added)
{
	return Cost(search, node, weight + added) - Cost(search, node, weight);
}

/* What a move adds to the tolls. */
static inline int64
Toll(const Search *search, int32 unit, NodeIndex to)
{
	if (search->usual == NULL)
		return 0;
	return search->toll * ((search->choice[unit] == search->usual[unit]) -
						   (to == search->usual[unit]));
}

/* The least that any move of a unit adds to them. */
static inline int64
LeastToll(const Search *search, int32 unit)
{
	if (search->usual == NULL)
		return 0;
	return search->choice[unit] == search->usual[unit] ? search->toll
													   : -search->toll;
}

/* Consider making room for "move" by sending a unit away from its target. */
static void
FindDisplacement(Search *search, Change move, Change *best)
{
	const DenseUnits *units = search->units;
	const int64		 *weight = search->weight;
	NodeIndex		  from = search->choice[move.unit];
	int64			  moved = units->weights[move.unit];

	for (int32 unit = search->nodes[move.to].first;
		 unit != NO_UNIT && search->steps-- > 0; unit = search->next[unit])
	{
		const NodeIndex *list = ListOf(units, unit);
		uint32			 length = ListLength(units, unit);
		int64			 cost =
			move.cost + AddedCost(search, move.to, weight[move.to] + moved,
								  -units->weights[unit]);

		/* Wherever it goes, it can save at most its toll. */
		if (cost + LeastToll(search, unit) >= best->cost)
			continue;

		search->steps -= length - 1;
		for (uint32 i = 0; i < length; i++)
		{
			NodeIndex to = list[i];
			int64	  total =
				cost + Toll(search, unit, to) +
				AddedCost(search, to, weight[to] - (to == from ? moved : 0),
						  units->weights[unit]);

			if (total < best->cost && to != move.to)
				*best = (Change){total, move.unit, unit, move.to, to};
		}
	}
}

/* A change that takes a unit off a node.  It helps if its cost is negative. */
static Change
FindChange(Search *search, NodeIndex from)
{
	const DenseUnits *units = search->units;
	const int64		 *weight = search->weight;
	int64 ideal = Min(search->toll - Cost(search, from, weight[from]), -1);
	int64 pairs_end =
		search->usual ? search->steps - TOLL_PAIR_STEPS : PG_INT64_MIN;
	Change best = {0};

	for (int32 unit = search->nodes[from].first;
		 unit != NO_UNIT && best.cost > ideal && search->steps > 0;
		 unit = search->next[unit])
	{
		const NodeIndex *list = ListOf(units, unit);
		uint32			 length = ListLength(units, unit);
		int64			 moved = units->weights[unit];
		int64			 relief = AddedCost(search, from, weight[from], -moved);

		search->steps -= length;
		for (uint32 i = 0; i < length; i++)
		{
			NodeIndex to = list[i];
			int64	  added = AddedCost(search, to, weight[to], moved);
			Change	  move = {relief + added + Toll(search, unit, to), unit,
							  NO_UNIT, to};

			if (to == from)
				continue;
			if (move.cost < best.cost)
				best = move;
			if (added > 0 && search->steps > pairs_end)
				FindDisplacement(search, move, &best);
		}
	}
	return best;
}

static inline void
QueueIfOver(Search *search, NodeIndex node)
{
	NodeSearch *state = &search->nodes[node];
	int			tail = search->head + search->queued;

	if (state->queued || search->weight[node] <= state->limit)
		return;
	search->queue[tail < search->nnodes ? tail : tail - search->nnodes] = node;
	search->queued++;
	state->queued = true;
}

static void
RaisePenalty(Search *search, NodeIndex node)
{
	NodeSearch *nodes = search->nodes;

	nodes[node].penalty += nodes[node].penalty / 2;
	if (nodes[node].penalty <= MAX_PENALTY)
		return;
	for (int other = 0; other < search->nnodes; other++)
		nodes[other].penalty = Max(nodes[other].penalty / 256, MIN_PENALTY);
	search->steps -= search->nnodes;
}

/* Work until every node is within its limit, or "reserve" steps are left. */
static bool
MeetLimits(Search *search, int64 reserve)
{
	search->head = search->queued = 0;
	for (int node = 0; node < search->nnodes; node++)
	{
		search->nodes[node].penalty = MIN_PENALTY;
		search->nodes[node].queued = false;
		QueueIfOver(search, node);
	}

	while (search->queued > 0)
	{
		NodeIndex node = search->queue[search->head];
		Change	  change;

		CHECK_FOR_INTERRUPTS();
		if (++search->head == search->nnodes)
			search->head = 0;
		search->queued--;
		search->nodes[node].queued = false;
		if (search->weight[node] <= search->nodes[node].limit)
			continue;
		if (search->steps-- <= reserve)
			return false;

		change = FindChange(search, node);
		if (change.cost == 0)
			RaisePenalty(search, node);
		else
		{
			MoveUnit(search, change.unit, change.to);
			if (change.displaced != NO_UNIT)
			{
				MoveUnit(search, change.displaced, change.displaced_to);
				QueueIfOver(search, change.displaced_to);
			}
			QueueIfOver(search, change.to);
		}
		QueueIfOver(search, node);
	}
	return true;
}

/* Aim half way between two loads, and in any case below the higher. */
static void
SetLimits(Search *search, const NodeLoads *before, Load low, Load high)
{
	for (int node = 0; node < search->nnodes; node++)
	{
		int32 capacity = before->capacity[node];
		int64 least = WeightAtLoad(low, capacity);
		int64 most = WeightBelowLoad(high, capacity);

		search->nodes[node].limit =
			Max(Min(least + (most - least) / 2, most), before->weight[node]);
	}
	search->steps -= search->nnodes;
}

/*
 * After the limits have been missed, the next target must be higher than they
 * were.  Returns the least load that exceeds one of them.
 */
static Load
MissedTarget(const Search *search, const NodeLoads *before, Load high)
{
	Load target = high;

	for (int node = 0; node < search->nnodes; node++)
	{
		int64 limit = Min(search->nodes[node].limit, PG_INT64_MAX - 1);
		Load  over = {limit + 1, before->capacity[node]};

		if (CompareLoads(over, target) < 0)
			target = over;
	}
	return target;
}

/*
 * The load at which improving an assignment stops: a small part of a unit above
 * the bound, or for many units a two-thousandth.
 */
Load
GoodEnoughLoad(const DenseUnits *units, Load bound)
{
	Load close = {bound.weight + units->total / units->count / 256,
				  bound.capacity};

	if (units->count < MANY_UNITS)
		return close;
	return RaiseLoad(bound, MILLION / 2000);
}

bool
IsWithin(const Assignment *assignment, Load load)
{
	return CompareLoads(HighestLoad(assignment->loads, assignment->before),
						load) <= 0;
}

/* Search until the highest load is at most "goal", or the steps run out. */
void
LowerHighestLoad(Assignment *assignment, Load goal)
{
	const NodeLoads *before = assignment->before;
	uint32			 count = assignment->units->count;
	Load			 high = HighestLoad(assignment->loads, before);
	Load			 low = goal;
	NodeIndex		*best;
	Search			 search;
	int64			 patience;

	if (CompareLoads(high, goal) <= 0 || IsEnough(assignment, high) ||
		SolveExactly(assignment, goal))
		return;

	high = HighestLoad(assignment->loads, before);
	StartSearch(&search, assignment);
	patience = search.steps / PATIENCE;
	best = AllocArray(NodeIndex, count);
	memcpy(best, search.choice, sizeof(NodeIndex) * count);

	while (search.steps > 0 && CompareLoads(high, goal) > 0 &&
		   !IsEnough(assignment, high))
	{
		Load reached;

		SetLimits(&search, before, low, high);
		if (!MeetLimits(&search, Max(search.steps - patience, 0)))
			low = MissedTarget(&search, before, high);

		reached = HighestLoad(assignment->loads, before);
		if (CompareLoads(reached, high) < 0)
		{
			high = reached;
			memcpy(best, search.choice, sizeof(NodeIndex) * count);
			search.steps -= count / 16;
		}
	}

	for (uint32 unit = 0; unit < count; unit++)
		if (search.choice[unit] != best[unit])
			MoveUnit(&search, unit, best[unit]);
	pfree(best);
	EndSearch(&search);
}

/* Aim straight for a goal, under a toll, for "effort" times the usual steps. */
static void
SearchWithToll(Assignment *assignment, Load goal, int effort)
{
	const DenseUnits *units = assignment->units;
	const NodeLoads	 *before = assignment->before;
	Search			  search;

	StartSearch(&search, assignment);
	search.steps = Min(search.steps * effort, MAX_TOLL_STEPS);
	search.usual = assignment->usual;

	/* At first, a move must take half a mean unit off the overflow. */
	search.toll =
		MIN_PENALTY / 2 * Max(units->total / units->count >> search.shift, 1);
	for (int node = 0; node < search.nnodes; node++)
		search.nodes[node].limit = Max(
			WeightAtLoad(goal, before->capacity[node]), before->weight[node]);
	MeetLimits(&search, 0);
	EndSearch(&search);
}

/* A short search, for a goal that may be out of reach.  It may do harm. */
void
TryFewMoves(Assignment *assignment, Load goal)
{
	SearchWithToll(assignment, goal, 1);
}

/* As LowerHighestLoad(), but moves many units only if few will not do. */
void
LowerWithFewMoves(Assignment *assignment, Load goal)
{
	SearchWithToll(assignment, goal, TOLL_EFFORT);
	LowerHighestLoad(assignment, goal);
}

/* Return units to their usual nodes, up to "goal" or the highest load. */
void
UndoNeedlessMoves(Assignment *assignment, Load goal)
{
	NodeLoads *loads = assignment->loads;
	Load	   limit = HigherLoad(HighestLoad(loads, assignment->before), goal);

	for (uint32 unit = 0; unit < assignment->units->count; unit++)
	{
		int64	  weight = assignment->units->weights[unit];
		NodeIndex usual = assignment->usual[unit];

		if (usual == NO_NODE ||
			CompareLoads(LoadWith(loads, usual, weight), limit) > 0)
			continue;
		loads->weight[assignment->choice[unit]] -= weight;
		loads->weight[usual] += weight;
		assignment->choice[unit] = usual;
	}
}

/* Move or swap a unit, if that lowers the higher of two nodes' loads. */
static bool
EvenOutPair(Search *search, const NodeLoads *loads, int32 unit, NodeIndex to)
{
	const int64 *weights = search->units->weights;
	NodeIndex	 from = search->choice[unit];
	Load		 higher = LoadWith(loads, from, 0);

	if (CompareLoads(LoadWith(loads, to, 1), higher) >= 0)
		return false;
	if (CompareLoads(LoadWith(loads, to, weights[unit]), higher) < 0)
	{
		MoveUnit(search, unit, to);
		return true;
	}

	for (int32 other = search->nodes[to].first;
		 other != NO_UNIT && search->steps-- > 0; other = search->next[other])
	{
		int64 difference = weights[unit] - weights[other];

		if (difference <= 0 ||
			CompareLoads(LoadWith(loads, to, difference), higher) >= 0)
			continue;
		search->steps -= ListLength(search->units, other);
		if (Lists(search->units, other, from))
		{
			MoveUnit(search, unit, to);
			MoveUnit(search, other, from);
			return true;
		}
	}
	return false;
}

/* Level the nodes pair by pair.  No node ends above the highest load. */
void
EvenOutLoads(Assignment *assignment)
{
	const DenseUnits *units = assignment->units;
	bool			  changed = true;
	Search			  search;

	StartSearch(&search, assignment);
	search.steps /= 8;
	for (int sweep = 0; changed && sweep < MAX_SWEEPS; sweep++)
	{
		changed = false;
		for (uint32 unit = 0; unit < units->count; unit++)
		{
			CHECK_FOR_INTERRUPTS_AT(unit);
			for (uint32 i = 0; i < ListLength(units, unit); i++)
				changed |= EvenOutPair(&search, assignment->loads, unit,
									   ListOf(units, unit)[i]);
		}
	}
	EndSearch(&search);
}
