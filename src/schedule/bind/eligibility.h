/*
 * eligibility.h
 *	  Which nodes get new work, and why the others do not.
 */
#ifndef SCHEDULER_SCHEDULE_BIND_ELIGIBILITY_H
#define SCHEDULER_SCHEDULE_BIND_ELIGIBILITY_H

#include "model/options.h"
#include "solver/units.h"

/* Raises an error if the options name a node that does not exist. */
extern void CheckNodeNames(const Topology *topology, const Options *options);

/*
 * Why the node gets no new work, to follow its name in a sentence: "is down".
 * NULL if it is eligible.
 */
extern const char *WhyNodeIsOut(const ClusterNode *node,
								const Options	  *options);

/* The same, going by its labels alone. */
extern const char *WhyLabelsDiffer(const ClusterNode *node,
								   const Options	 *options);

/* Is it anything but a coordinator that the options leave out? */
static inline bool
IsWorker(const ClusterNode *node, const Options *options)
{
	return node->role != ROLE_COORDINATOR || options->include_coordinator;
}

/* Could it run a coordinator fragment, or read a split pinned to it? */
extern bool IsUsableCoordinator(const ClusterNode *node,
								const Options	  *options);

/* Is it in prefer_location?  Without that option, every node is. */
extern bool IsPreferredNode(const ClusterNode *node, const Options *options);

/* Calls CheckNodeNames() too.  The result may be empty. */
extern NodeSet *EligibleNodes(const Topology *topology, const Options *options);

extern bool HasCoordinator(const Topology *topology);

/* Appends a sentence such as: Node "a" is down. */
extern void AppendNodeSentence(StringInfo detail, const char *name,
							   const char *predicate);

/* Appends a sentence on each replica of the shard that cannot be read. */
extern void AppendWhyReplicasAreOut(StringInfo detail, const Topology *topology,
									const Options *options, const ShardMap *map,
									int shard);

/* Appends a sentence on each node that is not eligible, up to a few. */
extern void AppendWhyNodesAreOut(StringInfo detail, const Topology *topology,
								 const Options *options);

#endif
