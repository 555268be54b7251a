/*
 * start_order.h
 *	  The order in which fragments are deployed and started.
 *
 * Under every order, no consumer is in a later phase than its producer, and no
 * fragment under a join's build side is in a later phase than one under its
 * probe side.  So whatever has started can finish without what has not.
 */
#ifndef SCHEDULER_SCHEDULE_ORDER_START_ORDER_H
#define SCHEDULER_SCHEDULE_ORDER_START_ORDER_H

#include "schedule/schedule.h"

/* Arrays are by fragment index, unless they say otherwise. */
typedef struct StartOrder
{
	int32 *waves;
	int32 *phases; /* every number below nphases is used */
	int	   nphases;

	/*
	 * NULL unless the phases are StarRocks' turns.  Then the next turn starts
	 * when a fragment flagged here finishes.  Under multicast all the flagged
	 * ones may have finished already, so also start a turn when no started
	 * fragment can go on.
	 */
	bool *releases_turn;
} StartOrder;

extern StartOrder *PlanStartOrder(const QueryPlan *plan,
								  const Options	  *options);

/* Sets each fragment's wave and phase. */
extern void OrderStart(Schedule *schedule);

/*
 * The fragments' indexes in the order in which a round visits them: producers
 * first, build sides before probe sides, other inputs from left to right.
 */
extern int32 *FragmentVisitOrder(const QueryPlan *plan);

/* The same for one fragment's scans, as positions in fragment->scans. */
extern int32 *ScanVisitOrder(const PlanFragment *fragment);

#endif
