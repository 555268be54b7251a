/*
 * lower.h
 *	  From the operators of one fragment back to a query.
 */
#ifndef SCHEDULER_PLANNER_ALGEBRA_LOWER_H
#define SCHEDULER_PLANNER_ALGEBRA_LOWER_H

#include "planner/algebra/rel.h"

typedef struct Lowering
{
	/*
	 * Gives the id of the scan or exchange that stands for a sharded table, a
	 * WITH query's reader or an exchange.  "quals" are applied to it next.
	 */
	int (*input)(struct Lowering *lowering, const Rel *rel, List *quals);

	List **params; /* see Parameterize(); NULL for the coordinator */
} Lowering;

/*
 * A query that returns "outputs".  It reads input 7 as a WITH query that is not
 * there, named {#7}.  Parts of it may be shared, so copy it before planning.
 */
extern Query *LowerFragment(Lowering *lowering, const Rel *rel, List *outputs);

/* The range entries of such a query's inputs, at all levels. */
extern List *ListInputs(Query *query);

/* Keeps a planner from merging a query with the one around it. */
extern void Fence(Query *query);

/* The id in an input's name, or -1. */
extern int InputId(const char *name);

/* The columns of an input, in the order in which they travel. */
extern List *InputColumns(const Rel *rel);

#endif
