/*
 * workload.h
 *	  What a simulation is given: queries, failures and what work costs.
 *
 * docs/simulate.md describes the JSON form.  Times here are in nanoseconds.
 */
#ifndef SCHEDULER_SIMULATOR_WORKLOAD_H
#define SCHEDULER_SIMULATOR_WORKLOAD_H

#include "model/options.h"
#include "model/plan.h"
#include "model/topology.h"

typedef struct FragmentCost
{
	double slowdown;	 /* how much longer a byte takes here */
	double output_ratio; /* bytes produced for each byte read */
} FragmentCost;

/* How the splits of one scan come to be known while its query runs. */
typedef struct ScanListing
{
	double splits_per_second; /* 0 if the scan has no listing */
	int64  count;			  /* splits to make up, after the plan's own */
	int64  bytes;			  /* of each of those, or UNKNOWN */
} ScanListing;

/* A resource group.  A limit that it does not have is PG_INT32_MAX. */
typedef struct WorkloadGroup
{
	double weight;
	int32  max_running;
	int32  max_queued;
} WorkloadGroup;

typedef struct WorkloadQuery
{
	const char	   *name; /* or NULL */
	const char	   *path; /* in the workload */
	QueryPlan	   *plan;
	Options			options;
	bool			own_seed; /* its own options give a seed or a query id */
	const Topology *topology;
	int				group;	  /* a position in Workload.groups */
	FragmentCost   *costs;	  /* by fragment index */
	ScanListing	   *listings; /* by scan index */

	int64 arrival;
	int64 timeout;	/* it is canceled this long after arriving; 0: never */
	int	  repeat;	/* it arrives this many times, */
	int64 interval; /* this far apart */
} WorkloadQuery;

/* What a node's workers do, which the runtime can tell only by watching. */
typedef enum Conduct
{
	CONDUCT_NORMAL,
	CONDUCT_ABSENT, /* they take nothing */
	CONDUCT_FAILING /* they fail whatever reads a split or is a task */
} Conduct;

/* What is UNKNOWN, or for the slowdown 0, stays as it is. */
typedef struct NodeChange
{
	int64	  time;
	NodeIndex node;
	int		  state;   /* NodeState */
	int		  conduct; /* Conduct */
	double	  slowdown;
} NodeChange;

typedef struct Workload
{
	const Options  *options; /* of the call */
	const Topology *cluster;

	double bytes_per_second; /* of one runner, on a node of capacity 1 */
	int64  split_bytes;		 /* of a split whose size is unknown */
	int64  quantum;

	int			   nqueries;
	WorkloadQuery *queries;
	int			   narrivals; /* the sum of their repeats */
	int			   ngroups;
	WorkloadGroup *groups;
	int			   nchanges;
	NodeChange	  *changes;
} Workload;

/* Gives the same nodes at every call, with maps of the relations named. */
typedef Topology *(*TopologyLoader)(const char *const *relations, int count);

typedef WorkloadGroup (*GroupLoader)(const char *name);

/* "options" are not finished; each query has a finished copy of its own. */
extern Workload *ParseWorkload(Jsonb *jsonb, const Options *options,
							   TopologyLoader load, GroupLoader load_group);

#endif
