/*
 * hosts.h
 *	  Which nodes may take a unit, and which of them are preferred.
 *
 * The first placement and every later one go by these rules.  Preferences only
 * rank the nodes, so a unit that loses its best hosts still has the others.
 */
#ifndef SCHEDULER_SCHEDULE_BIND_HOSTS_H
#define SCHEDULER_SCHEDULE_BIND_HOSTS_H

#include "schedule/bind/problem.h"

/* A node's rank is RANK_OUT, or a sum of the others.  Higher is better. */
#define RANK_OUT 0
#define RANK_PERMITTED 1
#define RANK_NEAR 2	  /* it is in prefer_location */
#define RANK_WANTED 4 /* it is not to be avoided */
#define RANK_WORKER 8 /* it is not a coordinator that the options leave out */

/* The rank of a node that is permitted. */
extern uint8 RankOf(const ClusterNode *node, const Options *options,
					bool avoid);

/* All arrays are by node.  "avoid" may be NULL. */
extern uint8 *RankNodes(const Problem *problem, const bool *permitted,
						const bool *avoid);

/* The nodes with the highest rank, unless that is RANK_OUT. */
extern NodeSet *BestNodes(const Problem *problem, const uint8 *ranks);

/*
 * Keeps the hosts whose rank is at least "enough".  A pinned unit that has none
 * keeps its best instead.  Returns the lowest rank that any had to settle for,
 * which is RANK_OUT if one is left with no host.
 */
extern uint8 NarrowHosts(Units *units, const uint8 *ranks, uint8 enough);

/* The same, starting from the splits' holders, which it keeps. */
extern uint8 NarrowSplits(SplitSet *splits, const uint8 *ranks, uint8 enough);

/* The first pinned unit that has no host.  There must be one. */
extern int FirstStranded(const Units *units);

/*
 * The node to look for among the holders of the fragment's splits.  That is the
 * node itself, but for a standby that joined after binding, its primary.
 */
extern NodeIndex ListedAs(const Problem *problem, const FragmentInput *fragment,
						  NodeIndex node);

/* Those of "nodes" that hold every split that each instance reads. */
extern const NodeSet *NodesThatReadWhole(const Problem		 *problem,
										 const FragmentInput *fragment,
										 const NodeSet		 *nodes);

/*
 * The nodes that are "in reach": those that could run an instance if they were
 * up.  That includes the coordinators, which may hold units.
 */
extern const NodeSet *NodesInReach(const Problem	   *problem,
								   const FragmentInput *fragment);

/* Must be called when the problem's topology has changed. */
extern void ForgetReach(Problem *problem);

#endif
