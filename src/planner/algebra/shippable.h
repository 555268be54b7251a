/*
 * shippable.h
 *	  What means the same on a node as on the coordinator.
 */
#ifndef SCHEDULER_PLANNER_ALGEBRA_SHIPPABLE_H
#define SCHEDULER_PLANNER_ALGEBRA_SHIPPABLE_H

#include "planner/algebra/rel.h"

/* Can a node evaluate it, given the values that Parameterize() takes out? */
extern bool CanShipExpr(Algebra *algebra, void *expr);

/* The same for all that an operator does itself, sorting and grouping too. */
extern bool CanShipOperator(const Rel *rel);

/* Can a node take in the operator's rows? */
extern bool CanSendRows(const Rel *rel);

/*
 * Replaces what only the coordinator can work out, but needs no row for, by
 * parameters.  Their expressions are added to *params.
 */
extern void *Parameterize(Algebra *algebra, void *expr, List **params);

extern bool CallsOnlyBuiltins(Node *expr);

/* Is it "C" or "POSIX", which every node has, with the same meaning? */
extern bool IsPortableCollation(Oid collation);

#endif
