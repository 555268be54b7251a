/*
 * plan_units.h
 *	  All the units of a plan as one problem, for balancing and for bounding.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_PLAN_UNITS_H
#define SCHEDULER_SCHEDULE_POLICY_PLAN_UNITS_H

#include "schedule/schedule.h"
#include "solver/stable.h"

/*
 * What the nodes may hold in all before a query's units are added.  Even with
 * units of the greatest weight, the sum fits in an int64.
 */
#define MAX_BACKLOG_WEIGHT (MAX_TOTAL_WEIGHT / 2)
#define MAX_REPLICATED_WEIGHT (MAX_TOTAL_WEIGHT / 4)

/* The splits of one scan, or the units of one fragment. */
typedef struct UnitsPart
{
	const FragmentInput *fragment;
	const ScanInput		*scan; /* NULL for the units of a fragment */
	const Units			*units;
	int					 first; /* where they start among the query's */
} UnitsPart;

/* Replicated and deferred scans are left out. */
typedef struct PlanUnits
{
	int			   nparts;
	UnitsPart	  *parts; /* none is empty */
	Units		   units;
	const NodeSet *nodes;				 /* where its remote units may go */
	bool		   has_replicated_scans; /* in the fragment of any part */
} PlanUnits;

extern PlanUnits GatherUnits(const Schedule *schedule);

/* Gives the pinned units keys too. */
extern void KeyAllUnits(PlanUnits *all);

/* The units as they would be if no node were out; NULL if none is. */
extern const Usual *UsualUnits(const Problem *problem, const PlanUnits *all);

/* The problem's nodes and seed, holding "weight", which is not copied. */
extern NodeLoads MakeNodeLoads(const Problem *problem, int64 *weight);

#endif
