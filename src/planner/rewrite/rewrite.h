/*
 * rewrite.h
 *	  Rewrites that hold wherever the rows are, and prepare for the rules.
 */
#ifndef SCHEDULER_PLANNER_REWRITE_REWRITE_H
#define SCHEDULER_PLANNER_REWRITE_REWRITE_H

#include "planner/algebra/rel.h"

/* A subquery in an expression. */
typedef struct Subquery
{
	SubLink *link; /* without its subselect */
	Node	*type; /* an expression of the type that it returns */
	Rel		*rel;
	List	*exprs;	 /* its select list */
	List	*guards; /* it may run only where these hold; the innermost first */
} Subquery;

/* Extends *rel so that the returned expression is the subquery's value. */
extern Node *AttachValue(Rel **rel, Subquery subquery);

/* The same for a conjunct.  Returns what remains to be tested, if anything. */
extern List *AttachCondition(Rel **rel, Subquery subquery, bool negated);

/*
 * Groups "input" by what its correlation compares, and joins *rel to the
 * groups; a row then has at most one match.  Returns a test of whether it has
 * one, or NULL, with nothing done, unless the correlation is all equalities.
 */
extern Expr *JoinToGroups(Rel **rel, Rel *input, List *aggregates,
						  List *guards);

/* Moves every condition as far down as it may go. */
extern Rel *PushFilters(Rel *rel);

/* Filters large inputs by the small tables that their rows must match. */
extern Rel *ReduceInputs(Rel *rel);

/* Drops the columns and computations that "wanted" do not need. */
extern Rel *DropUnread(Rel *rel, const Bitmapset *wanted);

static inline void
NoteRewrite(Algebra *algebra, const char *name)
{
	algebra->rules = lappend(algebra->rules, (void *) name);
}

#endif
