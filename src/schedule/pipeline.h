/*
 * pipeline.h
 *	  From a problem to its schedule.
 */
#ifndef SCHEDULER_SCHEDULE_PIPELINE_H
#define SCHEDULER_SCHEDULE_PIPELINE_H

#include "schedule/schedule.h"

/*
 * Places splits and forms instances, which is all that loads depend on.
 *
 * The runtime passes the backlog of its running queries.  Then, under
 * PLACE_SPLITS, open scans are deferred, and so are the others if the policy
 * places in batches.  Without one, an open scan has no more splits.
 */
extern Schedule *PlaceQuery(const Problem *problem, Backlog *backlog);

/* PlaceQuery(), then drivers and the start order. */
extern Schedule *ScheduleQuery(const Problem *problem, Backlog *backlog);

/*
 * The node for a lone read of one bucket.  The problem has one fragment, with
 * one instance and one scan, which is of that bucket and has a split.
 */
extern NodeIndex RouteBucket(const Problem *problem, int32 bucket);

#endif
