/*
 * place.h
 *	  Placing work once a query runs: retries, stealing, late splits, new nodes.
 *
 * Binding says which nodes may take a unit, and the policy which should, just
 * as for the first placement.  The nodes' states are the caller's to know: one
 * that was down at binding is as good as any other here.
 */
#ifndef SCHEDULER_SCHEDULE_PLACE_H
#define SCHEDULER_SCHEDULE_PLACE_H

#include "schedule/schedule.h"

/*
 * Some units of one fragment.  With "splits" they are splits, by position.
 * Without, they are buckets under PLACE_BUCKETS, and otherwise whole instances.
 */
typedef struct UnitList
{
	FragmentSchedule *fragment;
	ScanSchedule	 *scan;	 /* of the splits */
	const SplitSet *splits;	 /* the scan's, BindSplits()'s, or part of either */
	const int32	   *numbers; /* positions or buckets; NULL: 0, 1, ... */
	int				count;
} UnitList;

/* The nodes on offer.  Both arrays are by NodeIndex. */
typedef struct Offer
{
	const bool *usable; /* it can be given work now */
	const bool *avoid;	/* use it only if no other will do; may be NULL */
} Offer;

/*
 * Would the node, if it were up, be allowed to run the list's i-th unit, and
 * could it read all of it?  It allocates nothing in the current context.
 */
extern bool MayTake(const Schedule *schedule, const UnitList *list, int i,
					NodeIndex node);

/*
 * Is the node only to be used for want of a better: outside prefer_location, or
 * a coordinator that the options leave out?  Then it should not steal.
 */
extern bool IsFallback(const Schedule		  *schedule,
					   const FragmentSchedule *fragment, NodeIndex node);

/*
 * Has the policy choose a node for each unit, against schedule->backlog, to
 * which it adds.  Preferences (not to be avoided, then prefer_location) narrow
 * each unit's choice, unless that would leave it none.
 *
 * A unit gets NO_NODE if no usable node may take it, and the result counts
 * those.  With backlog->may_wait, so does a split whose nodes are full, which
 * is not counted.  The schedule's instances and buckets are left as they are,
 * and garbage is left in the current memory context.
 */
extern int PlaceUnits(Schedule *schedule, const UnitList *list,
					  const Offer *offer, NodeIndex *placed);

/*
 * Adds a copy of a node that was absent at binding, and returns its index,
 * which is the old topology->nnodes.  It may take what any node can read, and
 * if it is a standby, what its primary holds; node->primary must be an index of
 * this schedule's topology.  schedule->problem->topology and
 * the backlog's arrays are replaced by longer ones; nothing else moves.
 */
extern NodeIndex AdmitNode(Schedule *schedule, const ClusterNode *node);

#endif
