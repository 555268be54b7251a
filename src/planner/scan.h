/*
 * scan.h
 *	  The plan node that returns rows gathered from the nodes.
 */
#ifndef SCHEDULER_PLANNER_SCAN_H
#define SCHEDULER_PLANNER_SCAN_H

#include "planner/planning.h"

typedef struct ScanRequest
{
	Gathering  *gathering;
	int			input;	 /* the exchange that it reads */
	List	   *attnums; /* of the relation, for each of the input's columns */
	List	   *shipped; /* the RestrictInfos that the nodes apply */
	const char *remark;	 /* for EXPLAIN, or NULL */
} ScanRequest;

/* Makes the scan the relation's only path. */
extern void ScanGatheredRows(PlannerInfo *root, RelOptInfo *rel,
							 ScanRequest request);

extern void RegisterScan(void);

#endif
