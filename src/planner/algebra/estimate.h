/*
 * estimate.h
 *	  How many rows an operator returns.  No answer depends on these guesses.
 */
#ifndef SCHEDULER_PLANNER_ALGEBRA_ESTIMATE_H
#define SCHEDULER_PLANNER_ALGEBRA_ESTIMATE_H

#include "planner/algebra/rel.h"

/* From the rows of its inputs, which must be set. */
extern double EstimateRows(const Rel *rel);

/* The rows of a table that pass the quals. */
extern double FilteredRows(const Rel *leaf, List *quals);

extern double DistinctValues(Algebra *algebra, int column);
extern double RowBytes(const Rel *rel);

/* An expression of a leaf's columns, with Vars of range entry 1 for them. */
extern void *InTableTerms(Algebra *algebra, void *expr);

#endif
