/*
 * ring.h
 *	  A consistent-hash ring, whose points the caller hashes as its engine does.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_RING_H
#define SCHEDULER_SCHEDULE_POLICY_RING_H

#include "model/topology.h"

typedef struct RingPoint
{
	int64	  hash;
	NodeIndex node;
} RingPoint;

typedef struct Ring
{
	int		   npoints;
	RingPoint *points;
} Ring;

/* Call this once the points are filled in. */
extern void SortRing(Ring *ring);

/*
 * Finds the first distinct nodes at or after the hash, wrapping round, and
 * returns how many.  "usable" is by NodeIndex; NULL allows all.
 */
extern int NodesOnRing(const Ring *ring, int64 hash, const bool *usable,
					   int wanted, NodeIndex *nodes);

#endif
