/*
 * shift.h
 *	  Evening out equal units with few moves.
 */
#ifndef SCHEDULER_SOLVER_SHIFT_H
#define SCHEDULER_SOLVER_SHIFT_H

#include "solver/loads.h"

/*
 * Moves units until the assignment is optimal, and returns true; or gives up,
 * leaving a valid one, if that takes long.  Units that have already left their
 * "usual" node move first.  "usual" may be NULL.  "even" is the highest load
 * that an even division would give.
 */
extern bool ShiftUnits(const DenseUnits *units, const NodeIndex *usual,
					   Load even, NodeLoads *loads, NodeIndex *choice);

#endif
