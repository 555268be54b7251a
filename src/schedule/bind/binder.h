/*
 * binder.h
 *	  What the files that build a Problem share.
 *
 * bind.c calls the others, and each calls only those listed after it here.
 */
#ifndef SCHEDULER_SCHEDULE_BIND_BINDER_H
#define SCHEDULER_SCHEDULE_BIND_BINDER_H

#include "schedule/bind/hosts.h"

/* An error stops listing nodes and splits at about this length. */
#define MAX_DETAIL_LENGTH 2000

typedef struct Binder
{
	const Problem *problem;

	/* For the fragment at hand */
	const NodeSet *usable; /* the nodes that its splits may be read on */
	const uint8 *ranks; /* of those, and of the coordinators to fall back on */
	bool		 on_coordinator;
	bool needs_coordinator; /* a split is pinned to one that is not usable */

	struct AddressBook *addresses; /* made on first use */
	int64				nsplits;   /* so far, towards the limits */
	int64				nhosts;
	int64				nbuckets;
} Binder;

/* shape.c: sets each fragment's placement, and finds the replicated scans. */
extern void ShapeFragments(Problem *problem);

/* slices.c: cuts the files of splittable scans, into at most MAX_SPLITS. */
extern void CutLargeFiles(Problem *problem);

/* inline_splits.c */
extern void		BindInlineSplits(Binder *binder, ScanInput *scan);
extern SplitSet MakeSplitSet(Binder *binder, const ScanInput *scan,
							 const InlineSplit *splits, int count);

/* scan_splits.c */
extern void CountSplits(Binder *binder, int64 count);
extern int	KeepUsableHosts(Binder *binder, SplitSet *splits);
extern void BindRelation(Binder *binder, ScanInput *scan);
extern void BindAssumedRelation(Binder *binder, ScanInput *scan,
								const FragmentInput *fragment);

/* candidates.c */
extern void ChooseCandidates(const Problem *problem, FragmentInput *fragment);

/* buckets.c */
extern int32 SettleBucketCount(const Problem	   *problem,
							   const FragmentInput *fragment);
extern void	 CheckSplitBuckets(const ScanInput *scan, const SplitSet *splits,
							   int32 bucket_count);
extern void	 MakeBucketUnits(const Problem *problem, FragmentInput *fragment);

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
