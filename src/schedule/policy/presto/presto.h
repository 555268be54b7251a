/*
 * presto.h
 *	  The steps of the policy that schedules as Presto and Trino do.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_PRESTO_PRESTO_H
#define SCHEDULER_SCHEDULE_POLICY_PRESTO_PRESTO_H

#include "schedule/locations.h"
#include "schedule/policy/ring.h"
#include "schedule/schedule.h"

typedef struct PrestoState
{
	/*
	 * By Partitioning: all nodes in a random order, drawn on first use.  The
	 * fragments of one partitioning all take their nodes from its front.
	 */
	NodeIndex *partition_maps[PARTITIONING_UNSTATED];

	/* What follows is for this many nodes, and is made again if more join. */
	int			  nnodes;
	MemoryContext memory;

	/* For topology-aware selection */
	LocationTree *locations;
	int **shuffled_members; /* by depth: locations->members, reordered */

	/* For consistent affinity */
	Ring *ring;
} PrestoState;

/* Uniform below "bound", near enough, and quicker than an exact draw. */
static inline int
RandomBelow(Schedule *schedule, int bound)
{
	return (int) (((uint64) pg_prng_uint32(&schedule->random) * bound) >> 32);
}

/* One step of a shuffle: bring a random one of nodes[i .. count) to i. */
static inline NodeIndex
DrawNode(Schedule *schedule, NodeIndex *nodes, int count, int i)
{
	int		  j = i + RandomBelow(schedule, count - i);
	NodeIndex node = nodes[j];

	nodes[j] = nodes[i];
	return nodes[i] = node;
}

/* selector.c */
extern void SelectNodes(Schedule *schedule, FragmentSchedule *fragment,
						ScanSchedule *scan, const SplitSet *splits,
						NodeIndex *placed);

#endif
