/*
 * schedule.h
 *	  The result of scheduling: instances on nodes, and what each reads.
 */
#ifndef SCHEDULER_SCHEDULE_SCHEDULE_H
#define SCHEDULER_SCHEDULE_SCHEDULE_H

#include "common/pg_prng.h"

#include "schedule/bind/problem.h"

#define NO_INSTANCE (-1)
#define NO_DRIVER (-1)

/*
 * What the nodes have to do already, by NodeIndex.  Placement reads it and adds
 * to it.  A static schedule starts from zero; the runtime fills it in from the
 * running queries before each call.
 */
typedef struct Backlog
{
	/* A split may be left waiting, rather than go to a node that is full. */
	bool may_wait;

	/* UnitWeight()s, and QueueWeight()s, of all queries' unfinished splits */
	int64 *weight;
	int64 *unfinished;

	/* Of the fragment being placed */
	int64 *queued;		   /* QueueWeight()s of the splits not started */
	int64 *queue_limit;	   /* the most that may be queued on a full node */
	int32 *unacknowledged; /* the splits that the node has yet to confirm */
} Backlog;

/* What a split of the usual size counts for in a queue. */
#define STANDARD_QUEUE_WEIGHT 100

typedef struct Instance
{
	NodeIndex node;
	bool	  per_driver; /* each driver has its own list of splits */
	int32	  dop;
	int32	  split_count;
	int64	  bytes;  /* of the splits whose size is known */
	int64	  weight; /* the sum of their UnitWeight()s */
} Instance;

/* Arrays by split.  A replicated or deferred scan has none. */
typedef struct ScanSchedule
{
	const ScanInput *input;
	bool	   deferred; /* the runtime places its splits, with PlaceUnits() */
	NodeIndex *nodes;	 /* under PLACE_SPLITS */
	int32	  *instances;
	int16	  *drivers; /* NULL, or NO_DRIVER, where drivers share one list */
	int32 *order; /* the order in which splits are read; NULL: as they come */
} ScanSchedule;

typedef enum BufferKind
{
	BUFFER_PARTITIONED,
	BUFFER_BROADCAST,
	BUFFER_ARBITRARY
} BufferKind;

extern const char *const BufferKindNames[];

typedef struct FragmentSchedule
{
	const FragmentInput *input;
	ScanSchedule		*scans;	 /* a slice of Schedule.scans */
	const char			*method; /* the rule that placed it, as a short name */

	int		  ninstances;
	Instance *instances;
	int		  allocated_instances;
	int		  first_job; /* the instances of the fragments before it */
	int32	  dop;

	/* It has a deferred scan, so the runtime adds instances as splits come. */
	bool growing;

	/* By bucket, if it is bucketed.  One with no instance is pruned. */
	NodeIndex *bucket_nodes; /* under PLACE_BUCKETS */
	int32	  *bucket_instances;
	int16	  *bucket_drivers; /* NULL, or NO_DRIVER, unless per driver */

	int32 wave;
	int32 phase;
} FragmentSchedule;

typedef struct Schedule
{
	const Problem		*problem;
	const struct Policy *policy;
	void				*policy_state;
	pg_prng_state random; /* seeded by the options; the only randomness */
	Backlog		 *backlog;

	/* These parallel the plan's arrays. */
	FragmentSchedule *fragments;
	ScanSchedule	 *scans;

	int ninstances;
	int node_room; /* in the arrays that AdmitNode() has made */

	/* Set by a policy that works it out anyway; see ScheduleBound(). */
	struct LoadBound *bound;
} Schedule;

/* Appends an instance on the node and returns its number. */
extern int AddInstance(Schedule *schedule, FragmentSchedule *fragment,
					   NodeIndex node);

/* Adds an instance on each node that was given a split or bucket, ascending. */
extern void AddInstancesWhereNeeded(Schedule		 *schedule,
									FragmentSchedule *fragment);

/* The query id, with job + 1 added to its low half. */
extern pg_uuid_t InstanceId(const pg_uuid_t *query_id, int64 job);

static inline pg_uuid_t
IdOfInstance(const Schedule *schedule, const FragmentSchedule *fragment,
			 int instance)
{
	return InstanceId(&schedule->problem->options->query_id,
					  fragment->first_job + instance);
}

static inline const ClusterNode *
NodeOfInstance(const Schedule *schedule, const FragmentSchedule *fragment,
			   int instance)
{
	return &schedule->problem->topology
				->nodes[fragment->instances[instance].node];
}

/* A backlog of nothing, with queue limits from the options. */
extern Backlog *MakeBacklog(const Problem *problem);

/* What one of a scan's splits counts for in a queue: less if a small file. */
extern int64 QueueWeight(const Options *options, const ScanInput *scan,
						 const SplitSet *splits, int i);

/* One node's share of a schedule. */
typedef struct NodeLoad
{
	int32 instance_count;
	int64 split_count;
	int64 bytes;
	int64 weight;
} NodeLoad;

/* By NodeIndex. */
extern NodeLoad *SumNodeLoads(const Schedule *schedule);

/* Weight over capacity.  For display: decisions compare integers. */
static inline double
LoadOf(int64 weight, int64 capacity)
{
	return (double) weight * CAPACITY_SCALE / (double) capacity;
}

#endif
