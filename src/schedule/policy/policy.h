/*
 * policy.h
 *	  The steps in which policies differ.
 *
 * pipeline.c calls them for one fragment at a time, producers first.  A step
 * only chooses among the nodes that the Problem offers, and sets the
 * fragment's method.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_POLICY_H
#define SCHEDULER_SCHEDULE_POLICY_POLICY_H

#include "schedule/schedule.h"

typedef struct Policy
{
	/* Under the runtime, it places even listed splits a batch at a time. */
	bool places_in_batches;

	/* Optional.  Sets up policy_state, and may look at the whole query. */
	void (*begin)(Schedule *schedule);

	/* Optional.  Answers RouteBucket(), which otherwise asks place_single. */
	NodeIndex (*home_of_bucket)(const Problem *problem, int32 bucket);

	/* PLACE_SINGLE: returns one of fragment->input->nodes. */
	NodeIndex (*place_single)(Schedule *schedule, FragmentSchedule *fragment);

	/*
	 * PLACE_BUCKETS: fills in bucket_nodes, which starts as all NO_NODE.  A
	 * bucket without splits may stay so, unless needs_all_buckets.
	 */
	void (*place_buckets)(Schedule *schedule, FragmentSchedule *fragment);

	/*
	 * PLACE_SPLITS: puts a node for each split in "placed", and adds to the
	 * backlog whatever it reads there.  NO_NODE means that the split waits,
	 * and needs backlog->may_wait.  "splits" is &scan->input->splits itself,
	 * unless the scan is deferred: then it is any batch, and the current
	 * memory context may not outlast the call.  PlaceUnits() passes buckets
	 * and whole instances this way too, in a scan whose input has no plan.
	 */
	void (*place_splits)(Schedule *schedule, FragmentSchedule *fragment,
						 ScanSchedule *scan, const SplitSet *splits,
						 NodeIndex *placed);

	/*
	 * PLACE_BUCKETS, PLACE_SPLITS and PLACE_INSTANCES: adds the instances, at
	 * least one, and one on every node that was given a split or bucket.  Not
	 * called for a growing fragment, which its consumers should expect on any
	 * of its nodes.  A policy that puts several instances on a node sets
	 * bucket_instances, or else the scans' instances, itself.
	 */
	void (*form_instances)(Schedule *schedule, FragmentSchedule *fragment);

	/*
	 * Optional; for every fragment, once all have their instances.  Sets the
	 * dops, which start as 1, and may give drivers lists of their own.
	 */
	void (*deal_drivers)(Schedule *schedule, FragmentSchedule *fragment);
} Policy;

extern const Policy BalancedPolicy;
extern const Policy StarRocksPolicy;
extern const Policy PrestoPolicy;

/* Drivers per instance when no policy has a reason to lower it. */
extern int32 DefaultDop(const Problem *problem, const FragmentInput *fragment);

#endif
