/*
 * search.h
 *	  Improving an assignment of units of unequal weight.
 */
#ifndef SCHEDULER_SOLVER_SEARCH_H
#define SCHEDULER_SOLVER_SEARCH_H

#include "solver/loads.h"

/* An assignment, and the loads without and with it. */
typedef struct Assignment
{
	const DenseUnits *units;
	const NodeLoads	 *before;
	NodeLoads		 *loads;
	NodeIndex		 *choice;

	/* If set, stop once every node that takes a unit is below this. */
	const Load *enough;

	/* If set, by unit: the node that it had better stay on, or NO_NODE. */
	const NodeIndex *usual;
} Assignment;

static inline bool
IsEnough(const Assignment *assignment, Load highest)
{
	return assignment->enough && CompareLoads(highest, *assignment->enough) < 0;
}

extern Load GoodEnoughLoad(const DenseUnits *units, Load bound);
extern bool IsWithin(const Assignment *assignment, Load load);
extern void LowerHighestLoad(Assignment *assignment, Load goal);
extern void TryFewMoves(Assignment *assignment, Load goal);
extern void LowerWithFewMoves(Assignment *assignment, Load goal);
extern void UndoNeedlessMoves(Assignment *assignment, Load goal);
extern void EvenOutLoads(Assignment *assignment);

#endif
