/*
 * failure.h
 *	  What the failure of each node and location would cost.
 */
#ifndef SCHEDULER_OPERATE_FAILURE_H
#define SCHEDULER_OPERATE_FAILURE_H

#include "model/topology.h"

typedef struct FailureImpact
{
	const char *target; /* a node's name, or a location */
	bool		is_location;

	/* Shards that have a healthy replica on a live node now, and would not */
	int64 lost_shards;
	int64 lost_bytes;

	/* The same for active nodes, which alone are read */
	int64 unreadable_shards;

	/* Shards with a majority of their replicas intact now, and not after */
	int64 unwritable_shards;

	/* When the survivors read every shard that they can, once */
	NodeIndex busiest; /* NO_NODE if there is no survivor */
	int64	  busiest_weight;
} FailureImpact;

/* One for each node, then one for each location; *count says how many. */
extern FailureImpact *AssessFailures(const Topology *topology, int *count);

#endif
