/*
 * balanced.h
 *	  What the steps of the balanced policy share.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_BALANCED_BALANCED_H
#define SCHEDULER_SCHEDULE_POLICY_BALANCED_BALANCED_H

#include "schedule/policy/policy.h"
#include "solver/spread.h"
#include "schedule/policy/plan_units.h"

typedef struct BalancedState
{
	/* The backlog that the query met, and all of its own units. */
	NodeLoads loads;

	/* The nodes chosen for units, by index; NULL where there are none. */
	const NodeIndex **fragment_choices;
	const NodeIndex **scan_choices;
} BalancedState;

/* instances.c */
extern NodeIndex NodeNearInput(Schedule *schedule, FragmentSchedule *fragment);
extern void PlaceEmptyBuckets(Schedule *schedule, FragmentSchedule *fragment);
extern void FormBalancedInstances(Schedule		   *schedule,
								  FragmentSchedule *fragment);

/* replicated.c */
extern void SolveWithReplicatedScans(const PlanUnits *all, const Usual *usual,
									 const Spread *spread, NodeLoads *loads,
									 NodeIndex *choice);

/* drivers.c */
extern void DealDriversBySize(Schedule *schedule, FragmentSchedule *fragment);

#endif
