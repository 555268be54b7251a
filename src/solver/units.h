/*
 * units.h
 *	  What placement chooses nodes for, and the nodes that it chooses among.
 */
#ifndef SCHEDULER_SOLVER_UNITS_H
#define SCHEDULER_SOLVER_UNITS_H

#include "common/array.h"
#include "common/limits.h"
#include "model/topology.h"

typedef struct NodeSet
{
	int		   count;
	NodeIndex *nodes;  /* ascending */
	bool	  *member; /* by NodeIndex */
} NodeSet;

/*
 * Things that each go whole to one node: splits, buckets, or all the splits of
 * a fragment that has one instance.
 *
 * A pinned unit must go to one of its hosts, and has at least one.  A remote
 * unit may go to any of its fragment's nodes; its hosts, if it has any, are
 * those of them that have the data at hand.
 */
typedef struct Units
{
	int			  count;
	const int64	 *bytes;		  /* NULL if none is known; see UnitWeight() */
	int64		  unknown_weight; /* what a unit of UNKNOWN size weighs */
	const uint32 *keys; /* see hash.h; may be NULL if no unit is remote */

	/* Unit i has hosts[host_start[i] .. host_start[i + 1]), with no repeats. */
	const uint32	*host_start; /* never NULL; need not begin with 0 */
	const NodeIndex *hosts;

	const bool *remote; /* NULL if all_remote holds for every unit */
	bool		all_remote;
} Units;

static inline int64
UnitWeight(const Units *units, int i)
{
	if (units->bytes == NULL || units->bytes[i] == UNKNOWN)
		return units->unknown_weight;
	return Max(units->bytes[i], 1);
}

static inline bool
UnitIsRemote(const Units *units, int i)
{
	return units->remote ? units->remote[i] : units->all_remote;
}

static inline int
UnitHostCount(const Units *units, int i)
{
	return (int) (units->host_start[i + 1] - units->host_start[i]);
}

static inline const NodeIndex *
UnitHosts(const Units *units, int i)
{
	return units->hosts + units->host_start[i];
}

static inline bool
UnitHasHost(const Units *units, int i, NodeIndex node)
{
	for (uint32 h = units->host_start[i]; h < units->host_start[i + 1]; h++)
	{
		if (units->hosts[h] == node)
			return true;
	}
	return false;
}

/* The nodes flagged in "member", which has nnodes entries and is kept. */
extern NodeSet *MakeNodeSet(bool *member, int nnodes);

/* A copy of the given units, in the given order; a position may repeat. */
extern Units PickUnits(const Units *units, const int32 *positions, int count);

/* Does that in place, to the lists of hosts alone. */
extern void PickHosts(Units *units, const int32 *positions, int count);

/* By node: could it take any of the units from "first" to before "end"? */
extern bool *PossibleNodes(const Units *units, int first, int end,
						   const NodeSet *remote_nodes, int nnodes);

/* Adds the units' weights to a sum, which must stay below MAX_TOTAL_WEIGHT. */
extern int64 AddWeights(int64 sum, const Units *units);

#endif
