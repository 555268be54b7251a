/*
 * binder.h
 *	  What the files that build a Problem share.
 */
#ifndef SCHEDULER_SCHEDULE_BIND_BINDER_H
#define SCHEDULER_SCHEDULE_BIND_BINDER_H

#include "schedule/bind/problem.h"

/* An error stops listing nodes and splits at about this length. */
#define MAX_DETAIL_LENGTH 2000

typedef struct Binder
{
	const Problem *problem;

	/* For the fragment at hand: the nodes that its splits may be read on. */
	const NodeSet *usable;
	bool needs_coordinator; /* a split is pinned to one that is not eligible */

	struct AddressBook *addresses; /* made on first use */
	int64				nsplits;   /* so far, towards the limits */
	int64				nhosts;
	int64				nbuckets;
} Binder;

/* shape.c: sets each fragment's placement, and finds the replicated scans. */
extern void ShapeFragments(Problem *problem);

/* scan_splits.c */
extern void CountSplits(Binder *binder, int64 count);
extern void BindRelation(Binder *binder, ScanInput *scan);
extern void BindAssumedRelation(Binder *binder, ScanInput *scan,
								const FragmentInput *fragment);

/* inline_splits.c */
extern void BindInlineSplits(Binder *binder, ScanInput *scan);

/* buckets.c */
extern int32 SettleBucketCount(const Problem	   *problem,
							   const FragmentInput *fragment);
extern void	 CheckSplitBuckets(const ScanInput *scan, const SplitSet *splits,
							   int32 bucket_count);
extern void	 MakeBucketUnits(const Problem *problem, FragmentInput *fragment);

/* candidates.c */
extern void ChooseCandidates(const Problem *problem, FragmentInput *fragment);

/*
 * Drops the hosts that the fragment cannot use, or would rather not.  Returns
 * -1, or the first pinned unit that is left with none.
 */
extern int NarrowHosts(const Problem *problem, const FragmentInput *fragment,
					   Units *units);

/* unplaceable.c: these raise an error. */
extern void ReportNoNodes(const Problem		  *problem,
						  const FragmentInput *fragment);
extern void ReportUnreadableShard(const Problem *problem, const ScanInput *scan,
								  int shard);
extern void ReportNoCommonNode(const Problem	   *problem,
							   const FragmentInput *fragment, int32 bucket);
extern void ReportStrandedSplit(const Problem *problem, const ScanInput *scan,
								const SplitSet *splits, int i);

#endif
