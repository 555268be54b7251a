/*
 * floor.h
 *	  Scanning a sharded table in parallel, whatever the query around it.
 */
#ifndef SCHEDULER_PLANNER_FLOOR_H
#define SCHEDULER_PLANNER_FLOOR_H

#include "nodes/pathnodes.h"

/* For any relation that the planner has just looked up. */
extern void MuteReplacedPartition(PlannerInfo *root, RelOptInfo *rel);

/* For any relation that the planner has just found paths for. */
extern void ScanIfSharded(PlannerInfo *root, RelOptInfo *rel);

#endif
