/*
 * exact.h
 *	  The optimal assignment of a few units of unequal weight.
 */
#ifndef SCHEDULER_SOLVER_EXACT_H
#define SCHEDULER_SOLVER_EXACT_H

#include "solver/search.h"

#define MAX_EXACT_UNITS 20

extern bool SolveExactly(Assignment *assignment, Load goal);

#endif
