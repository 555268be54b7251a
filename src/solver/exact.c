/*
 * exact.c
 *	  The optimal assignment of a few units of unequal weight.
 *
 * With few units, a local search can miss an optimum that any other method
 * would hit by luck, and it cannot tell when to stop.  Branch and bound is both
 * surer and faster there.
 */
#include "postgres.h"

#include "solver/exact.h"
#include "solver/greedy.h"

#define MAX_EXACT_STEPS 8000

typedef struct Branching
{
	Assignment	 *best;
	Load		  goal;
	const uint32 *order;
	NodeLoads	  loads; /* with the units chosen so far */
	NodeIndex	  choice[MAX_EXACT_UNITS];
	Load		  highest; /* of the best assignment */
	int64		 *limit;   /* by node: the most weight that would beat it */
	int64		  steps;
} Branching;

static void
AimBelowBest(Branching *branching)
{
	const Assignment *best = branching->best;

	branching->highest = HighestLoad(best->loads, best->before);
	for (int node = 0; node < best->loads->nnodes; node++)
		branching->limit[node] =
			WeightBelowLoad(branching->highest, best->loads->capacity[node]);
	branching->steps -= best->loads->nnodes;
}

/* Adopt a complete assignment.  Returns the same as Branch(). */
static int
KeepChoices(Branching *branching)
{
	Assignment *best = branching->best;
	int			depth = best->units->count - 1;
	int			resume = depth;

	memcpy(best->choice, branching->choice,
		   sizeof(NodeIndex) * best->units->count);
	memcpy(best->loads->weight, branching->loads.weight,
		   sizeof(int64) * best->loads->nnodes);
	AimBelowBest(branching);
	if (CompareLoads(branching->highest, branching->goal) <= 0)
		return -1;

	/* Undo the choices in turn, to find the first that breaks a new limit. */
	for (; depth >= 0; depth--)
	{
		uint32	  unit = branching->order[depth];
		NodeIndex node = branching->choice[unit];

		if (branching->loads.weight[node] > branching->limit[node])
			resume = depth;
		branching->loads.weight[node] -= best->units->weights[unit];
	}
	memcpy(branching->loads.weight, best->loads->weight,
		   sizeof(int64) * best->loads->nnodes);
	return resume;
}

/*
 * Try every node for the unit at a depth, and for those after it.  Returns the
 * depth whose choice must change next: a better assignment lowers the limits,
 * and so rules out earlier choices.  Returns -1 to stop.
 */
static int
Branch(Branching *branching, int depth)
{
	const DenseUnits *units = branching->best->units;
	int64			 *weight = branching->loads.weight;
	uint32			  unit = branching->order[depth];
	int				  resume = depth;

	for (uint32 i = 0; i < ListLength(units, unit) && resume >= depth; i++)
	{
		NodeIndex node = ListOf(units, unit)[i];

		if (--branching->steps < 0)
			return -1;
		if (weight[node] + units->weights[unit] > branching->limit[node])
			continue;

		branching->choice[unit] = node;
		weight[node] += units->weights[unit];
		if (depth + 1 < units->count)
			resume = Branch(branching, depth + 1);
		else
			resume = KeepChoices(branching);
		weight[node] -= units->weights[unit];
	}
	return Min(resume, depth - 1);
}

/*
 * Improve an assignment.  Returns true if it is now optimal or within "goal",
 * and false if there are too many units or the steps ran out.
 */
bool
SolveExactly(Assignment *assignment, Load goal)
{
	Branching branching = {
		.best = assignment, .goal = goal, .steps = MAX_EXACT_STEPS};

	if (assignment->units->count > MAX_EXACT_UNITS)
		return false;

	branching.order = OrderBySize(assignment->units);
	branching.loads = CopyLoads(assignment->before);
	branching.limit = AllocArray(int64, assignment->loads->nnodes);
	AimBelowBest(&branching);
	Branch(&branching, 0);
	return branching.steps >= 0;
}
