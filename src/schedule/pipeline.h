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
 * Places a batch of a deferred scan against schedule->backlog, on the nodes of
 * fragment->input.  "placed" gets NO_NODE for each split that has to wait.
 */
extern void PlaceSplits(Schedule *schedule, FragmentSchedule *fragment,
						ScanSchedule *scan, const SplitSet *splits,
						NodeIndex *placed);

#endif
