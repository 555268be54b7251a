/*
 * starrocks.h
 *	  What the files of the starrocks policy share.
 *
 * The policy does what StarRocks' coordinator does; docs/starrocks.md has the
 * rules in prose.  The engine's counters run on from query to query, and its
 * shuffles are random.  Here all of them start from the seed.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_STARROCKS_STARROCKS_H
#define SCHEDULER_SCHEDULE_POLICY_STARROCKS_STARROCKS_H

#include "schedule/policy/policy.h"

/* Nodes in a meaningful order, which a NodeSet does not keep. */
typedef struct NodeList
{
	int		   count;
	NodeIndex *nodes;
} NodeList;

typedef struct StarRocksState
{
	bool *in_pool;		/* by node: the compute nodes to use; NULL: all */
	bool  compute_mode; /* fragments without scans go to the pool */
	bool  by_rows;		/* a load job, balanced by row counts */

	uint64 rotation; /* counts the nodes handed out in turn */
	uint64 swaps;	 /* counts the swaps of all shuffles */

	struct FileRing *ring; /* the last one built */
} StarRocksState;

static inline StarRocksState *
StateOf(const Schedule *schedule)
{
	return schedule->policy_state;
}

/* What a tablet counts for in a load job. */
static inline int64
RowWeight(const SplitColumns *columns, int i)
{
	/* The cap keeps a sum over MAX_SPLITS within 64 bits. */
	return columns->row_counts
			   ? Min(Max(columns->row_counts[i], 1), INT64CONST(1) << 38)
			   : 1;
}

/* nodes.c */
extern void		 StarRocksBegin(Schedule *schedule);
extern NodeList	 WorkersFor(const Schedule		   *schedule,
							const FragmentSchedule *fragment, bool want_pool);
extern NodeIndex NextNode(Schedule *schedule, NodeList workers);
extern void		 ShuffleNodes(Schedule *schedule, NodeList list);
extern NodeIndex LeastLoadedHost(const Schedule *schedule, const Units *units,
								 int i, const int64 *loads);

/* tablets.c */
extern void PlaceTablets(Schedule *schedule, ScanSchedule *scan,
						 const SplitSet *splits, NodeIndex *placed);

/* files.c */
extern void PlaceFiles(Schedule *schedule, FragmentSchedule *fragment,
					   const ScanInput *scan, const SplitSet *splits,
					   NodeIndex *placed);

/* buckets.c */
extern void StarRocksPlaceBuckets(Schedule		   *schedule,
								  FragmentSchedule *fragment);

/* instances.c */
extern void StarRocksFormInstances(Schedule			*schedule,
								   FragmentSchedule *fragment);

/* drivers.c */
extern void StarRocksDealDrivers(Schedule		  *schedule,
								 FragmentSchedule *fragment);

#endif
