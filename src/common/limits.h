/*
 * limits.h
 *	  The sizes past which a call is refused.  docs/limits.md lists them.
 */
#ifndef SCHEDULER_COMMON_LIMITS_H
#define SCHEDULER_COMMON_LIMITS_H

#define MAX_NODES 10000
#define MAX_BUCKETS 1000000
#define MAX_REPLICAS 100000000 /* of a relation */
#define MAX_FRAGMENTS 10000
#define MAX_OPERATOR_DEPTH 1000
#define MAX_OPERATORS 1000000
#define MAX_DOP 1024

/* These hold for a call as a whole, since they bound its memory. */
#define MAX_SPLITS 20000000
#define MAX_HOSTS 200000000 /* the splits' replicas */
#define MAX_INSTANCES 2000000
#define MAX_DESTINATIONS 20000000
#define MAX_DOCUMENT_ENTRIES 500000
#define MAX_EXPLAIN_ENTRIES 5000000
#define MAX_TOTAL_WEIGHT (INT64CONST(1) << 62)

extern void CheckSplitCount(int64 count);
extern void CheckHostCount(int64 count);

/* Takes a double, so that the caller's sum cannot wrap. */
extern void CheckTotalWeight(double weight);

#endif
