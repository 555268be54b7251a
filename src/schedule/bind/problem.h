/*
 * problem.h
 *	  A plan bound to a cluster: what each scan reads, and where it may go.
 *
 * The rules that hold under every policy are settled here, by leaving a policy
 * only right choices.  A plan that has none is refused.
 */
#ifndef SCHEDULER_SCHEDULE_BIND_PROBLEM_H
#define SCHEDULER_SCHEDULE_BIND_PROBLEM_H

#include "model/options.h"
#include "model/plan.h"
#include "model/topology.h"
#include "schedule/splits.h"

/* What has to be chosen for a fragment. */
typedef enum Placement
{
	PLACE_SINGLE,	 /* the node of its one instance, which reads everything */
	PLACE_BUCKETS,	 /* a node for each bucket */
	PLACE_SPLITS,	 /* a node for each split */
	PLACE_INSTANCES, /* some nodes; its scans, if any, are replicated */
	PLACE_COPY		 /* nothing: it copies its multicast producer's instances */
} Placement;

typedef struct ScanInput
{
	const PlanScan *plan;
	const ShardMap *map; /* NULL for inline splits or an assumed relation */
	bool			external;	/* files, rather than shards that nodes store */
	bool			replicated; /* every instance reads every split */
	SplitSet		splits;		/* as units, only under PLACE_SPLITS */

	/* Until they are cut, each split's position in the map; NULL: its own. */
	const int32 *shards;
} ScanInput;

typedef struct FragmentInput
{
	const PlanFragment *plan;
	Partitioning		partitioning; /* never PARTITIONING_UNSTATED */
	Placement			placement;
	ScanInput *scans; /* plan->nscans of them, a slice of Problem.scans */

	/*
	 * Where an instance may run, and those of them to use for work that no
	 * split pins down: the ones in prefer_location, if any are.  Under
	 * PLACE_SINGLE, only nodes that can read every split.  Neither is empty.
	 */
	const NodeSet *permitted;
	const NodeSet *nodes;

	/*
	 * Under PLACE_BUCKETS, a unit for each bucket that has splits, ascending.
	 * Under PLACE_SINGLE, one unit if there are any splits.  Their bytes are
	 * weights, so all are known.  Replicated scans are in neither.
	 */
	Units		 units;
	const int32 *unit_buckets; /* under PLACE_BUCKETS, each unit's bucket */
	Units		 held_buckets; /* the same, with all their holders for hosts */

	/* It runs on a coordinator, or has a split that no other node holds. */
	bool needs_coordinator;

	bool  bucketed;
	int32 bucket_count;		 /* 0 unless it is bucketed */
	bool  needs_all_buckets; /* even a bucket with no split needs an instance */
	bool  bucket_shuffle;	 /* it has a bucket-shuffle exchange or join */
	bool  open;				 /* it has an open scan */

	/* A join that is right only on one instance, if there is one. */
	const PlanOp *lone_join;

	int64 replicated_weight; /* what each instance reads of replicated scans */
} FragmentInput;

typedef struct Problem
{
	const QueryPlan *plan;
	const Topology	*topology;
	const Options	*options;

	int nbound; /* the topology's nodes at binding; any others joined later */

	const NodeSet *eligible; /* never empty, unless coordinators do it all */

	const NodeSet *preferred; /* those in prefer_location, if any are */
	const uint8	  *ranks;	  /* RankNodes() of the eligible nodes */

	struct Reach *reach; /* NodesInReach()'s answers so far, or NULL */

	/* These parallel the plan's arrays. */
	FragmentInput *fragments;
	ScanInput	  *scans;

	int64 unknown_weight; /* the mean size of the splits that have one */
	int32 mean_cores;	  /* of the eligible nodes */
} Problem;

/*
 * topology->maps must parallel plan->relations, and the options be finished.
 * The result points into all three, and is in the current memory context.
 */
extern Problem *BindPlan(const QueryPlan *plan, const Topology *topology,
						 const Options *options);

/* Binds more splits of an open scan, with the checks that BindPlan() makes. */
extern SplitSet BindSplits(const Problem *problem, const ScanInput *scan,
						   const InlineSplit *splits, int nsplits);

/* Does the scan read a relation that the catalog lacks? */
static inline bool
IsAssumed(const ScanInput *scan)
{
	return scan->plan->relation != NULL && scan->map == NULL;
}

/*
 * Does each instance read just the sender of the same number?  A multicast
 * exchange is read so, unless by the coordinator, which gathers it.
 */
static inline bool
IsPaired(const Problem *problem, const PlanExchange *exchange)
{
	return exchange->kind == EXCHANGE_MULTICAST &&
		   problem->fragments[exchange->fragment].placement == PLACE_COPY;
}

/* Are these tablets in shared storage, which their replicas merely cache? */
static inline bool
IsCached(const ShardMap *map)
{
	return map && map->external && map->shards.paths == NULL && map->nnodes > 0;
}

/* The catalog's name for what the scan reads, or the plan's, or NULL. */
static inline const char *
RelationOf(const ScanInput *scan)
{
	return scan->map ? scan->map->name : scan->plan->relation;
}

/* What errors call a fragment: fragment 2, or without a plan, the query. */
extern char *DescribeFragment(const PlanFragment *fragment);

/* What errors call a scan: relation "orders", or scan 4. */
extern char *DescribeScan(const ScanInput *scan);

/* What errors call a split: shard 7 of relation "orders", and the like. */
extern char *DescribeSplit(const ScanInput *scan, const SplitSet *splits,
						   int i);

#endif
