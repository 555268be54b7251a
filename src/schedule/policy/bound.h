/*
 * bound.h
 *	  A load that no assignment can stay under, and what sets it.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_BOUND_H
#define SCHEDULER_SCHEDULE_POLICY_BOUND_H

#include "schedule/policy/plan_units.h"

typedef enum BoundCause
{
	BOUND_NO_SPLITS,
	BOUND_EVEN_SHARE, /* all the work, spread over all eligible nodes */
	BOUND_LARGE_UNIT, /* one unit that cannot be divided */
	BOUND_FEW_NODES	  /* work that only some of the nodes can do */
} BoundCause;

typedef struct LoadBound
{
	/* The bound is LoadOf(weight, capacity). */
	int64	   weight;
	int64	   capacity;
	BoundCause cause;

	/* BOUND_LARGE_UNIT: a split of "scan", or if NULL a unit of "fragment" */
	const FragmentInput *fragment;
	const ScanInput		*scan;
	int					 unit;

	/* BOUND_FEW_NODES */
	const NodeSet *nodes;
} LoadBound;

/* For a static schedule.  It depends on the problem alone. */
extern const LoadBound *ScheduleBound(Schedule *schedule);

/*
 * Spares ScheduleBound() its work, if a solver that began with idle nodes has
 * found the bound already.
 */
extern void RememberBound(Schedule *schedule, const PlanUnits *all,
						  Bound bound);

#endif
