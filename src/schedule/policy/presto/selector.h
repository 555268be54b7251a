/*
 * selector.h
 *	  What the ways of choosing a split's node have in common.
 *
 * A node's "load" here is the queue weight of its unfinished splits, of all
 * queries, and "queued" that of the fragment's splits that it has not started.
 */
#ifndef SCHEDULER_SCHEDULE_POLICY_PRESTO_SELECTOR_H
#define SCHEDULER_SCHEDULE_POLICY_PRESTO_SELECTOR_H

#include "schedule/policy/presto/presto.h"

typedef struct Batch
{
	Schedule	   *schedule;
	const Options  *options;
	Backlog		   *backlog;
	const SplitSet *splits;
	NodeIndex	   *placed;	 /* by split; NO_NODE while it waits */
	int64		   *weights; /* by split: its queue weight */

	/* The splits to place now */
	int	 npending;
	int *pending;

	const NodeSet *nodes;		/* where a remote split may go */
	NodeIndex	  *shuffled;	/* the same, in no order */
	int			   ncandidates; /* how many of them to draw for a split */
	int64		   max_load;
	int64		   max_queued;
} Batch;

/* Each places what it can of the pending splits. */
extern void SelectUniformly(Batch *batch);
extern void SelectByTopology(Batch *batch);
extern void SelectByAffinity(Batch *batch);

extern void BeginTopology(Schedule *schedule);
extern void BeginAffinity(Schedule *schedule);

/* Put a split on a node, or with a "sign" of -1 take it off. */
static inline void
BookSplit(Batch *batch, int split, NodeIndex node, int sign)
{
	batch->placed[split] = sign > 0 ? node : NO_NODE;
	batch->backlog->unfinished[node] += sign * batch->weights[split];
	batch->backlog->queued[node] += sign * batch->weights[split];
	batch->backlog->unacknowledged[node] += sign;
}

/* Has the node confirmed enough of its splits to be sent another? */
static inline bool
IsKeepingUp(const Batch *batch, NodeIndex node)
{
	return batch->backlog->unacknowledged[node] <
		   batch->options->max_unacknowledged_splits_per_task;
}

/* An empty queue takes any split, so that no limit can stop a query. */
static inline bool
WeightFits(int64 current, int64 weight, int64 limit)
{
	return current + weight <= limit || current == 0;
}

/* Distinct random nodes, batch->ncandidates of them; valid until next time. */
static inline const NodeIndex *
DrawCandidates(Batch *batch)
{
	for (int i = 0; i < batch->ncandidates; i++)
		DrawNode(batch->schedule, batch->shuffled, batch->nodes->count, i);
	return batch->shuffled;
}

#endif
