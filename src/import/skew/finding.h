/*
 * finding.h
 *	  Where a query is skewed, by how much and why.
 */
#ifndef IMPORT_SKEW_FINDING_H
#define IMPORT_SKEW_FINDING_H

#include "nodes/pg_list.h"

#include "schedule/bind/problem.h"

/* Below so many rows, no part is worth a finding. */
#define MIN_SKEWED_ROWS 100000

/* Nor is one with less than this share of the query's largest part. */
#define MIN_SKEWED_SHARE 0.1

typedef enum Cause
{
	CAUSE_UNKNOWN,
	CAUSE_HUGE_TABLET,
	CAUSE_FEW_BUCKETS,
	CAUSE_PILED_REPLICAS,
	CAUSE_REPLICA_CHOICE,
	CAUSE_HOT_JOIN_KEY,
	CAUSE_HOT_KEY,
	CAUSE_SLOW_NODE
} Cause;

extern const char *const CauseNames[];

/* What is not known is UNKNOWN, or NULL. */
typedef struct Finding
{
	int			fragment_id;
	int			operator_id;
	const char *relation;
	const char *node;
	int64		node_id;
	bool		measured;
	Cause		cause;

	/* The largest part over the mean one, and the range that this lies in */
	double skew;
	double min_skew;
	double max_skew;

	const char *detail;
	double		factor;	  /* of the skew, where it has several causes */
	int64		buckets;  /* to suggest */
	bool		external; /* the relation has no tablets */
} Finding;

/* Both return Findings, in no order. */
extern List *DiagnoseMeasurements(List *measurements);
extern List *DiagnoseProblem(const Problem *problem);

/* Puts the worst first. */
extern void SortFindings(List *findings);

/* What to do, in the terms of the engine, which may be NULL. */
extern char *Advise(const Finding *finding, const char *engine);

/* The engine is as a plan names it, or NULL. */
static inline bool
IsStarRocks(const char *engine)
{
	return engine && strcmp(engine, "starrocks") == 0;
}

static inline bool
IsPresto(const char *engine)
{
	return engine &&
		   (strcmp(engine, "trino") == 0 || strcmp(engine, "presto") == 0);
}

/* With four to each of the parts, one more or less matters little. */
static inline int64
SuggestBuckets(int64 parts)
{
	return 4 * parts;
}

/* Is the largest part at least twice the mean of the others? */
static inline bool
StandsOut(double largest, double total, double parts)
{
	return parts > 1 && largest > 0 &&
		   largest * (parts - 1) >= 2 * (total - largest);
}

/* Nodes are large parts, so half again the mean is enough among many. */
static inline bool
IsSkewedNode(double largest, double total, double nodes)
{
	return StandsOut(largest, total, nodes) ||
		   (total > 0 && largest * nodes >= 1.5 * total);
}

#endif
