/*
 * plan_parser.h
 *	  What the files that build a QueryPlan share.
 */
#ifndef SCHEDULER_MODEL_PLAN_PARSER_H
#define SCHEDULER_MODEL_PLAN_PARSER_H

#include "nodes/pg_list.h"

#include "model/plan.h"

#define NO_ID (-1)

/* A fragment as it was read, before it is linked to the others. */
typedef struct ParsedFragment
{
	JsonItem	 item;
	PlanFragment fragment;
	List		*scans;
	List		*exchanges;
} ParsedFragment;

extern PlanScan *ReadScan(const JsonItem *item);

/* The members that say how to run a fragment or a scan on PostgreSQL. */
extern void ReadFragmentSql(const JsonItem *item, PlanFragment *fragment);
extern void ReadScanColumns(const JsonItem *item, PlanScan *scan);

/* The object's "bucket_count", or 0. */
extern int32 ReadBucketCount(const JsonItem *object);

/* Checks that the fragments form a graph with one root, and orders them. */
extern QueryPlan *LinkFragments(ParsedFragment *parsed, int nfragments);

#endif
