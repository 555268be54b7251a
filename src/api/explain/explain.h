/*
 * explain.h
 *	  The formats in which explain() describes a schedule.
 */
#ifndef SCHEDULER_API_EXPLAIN_EXPLAIN_H
#define SCHEDULER_API_EXPLAIN_EXPLAIN_H

#include "lib/stringinfo.h"

#include "schedule/schedule.h"

extern void ExplainAsText(StringInfo out, Schedule *schedule);
extern void ExplainAsStarRocks(StringInfo out, Schedule *schedule);
extern void ExplainAsDot(StringInfo out, Schedule *schedule);

/* The end of the text format: each node's load, and what sets the bound. */
extern void ExplainLoad(StringInfo out, Schedule *schedule);

/* "1 split" or "3 splits" */
extern char *Counted(int64 count, const char *noun);

/* A size as pg_size_pretty() gives it. */
extern char *PrettySize(int64 bytes);

/* "3 splits, 12 GB", leaving out a size of 0. */
extern char *CountedSplits(int64 splits, int64 bytes);

/* Appends names, separated by commas; after a few, just how many are left. */
extern void AppendNodeNames(StringInfo out, const Topology *topology,
							const NodeIndex *nodes, int count);

#endif
