/*
 * plan.c
 *	  The words of a plan, and plans for callers that have none.
 */
#include "postgres.h"

#include "model/plan_parser.h"

const char *const OpKindNames[] = {"scan",		"exchange", "join",	 "union",
								   "aggregate", "values",	"other", NULL};
const char *const ExchangeKindNames[] = {
	"gather",	   "broadcast", "hash", "bucket_shuffle",
	"round_robin", "multicast", NULL};
const char *const JoinKindNames[] = {
	"inner",	 "left",	  "right",		"full",		  "cross",
	"left_semi", "left_anti", "right_semi", "right_anti", NULL};
const char *const JoinModeNames[] = {"broadcast",	   "partitioned",
									 "bucket_shuffle", "colocate",
									 "replicated",	   NULL};
const char *const PartitioningNames[] = {
	"single", "coordinator", "source", "bucketed",
	"hash",	  "round_robin", "scaled", NULL};
const char *const SinkKindNames[] = {"result", "table", "split", NULL};

PlanScan *
MakeScan(const char *relation)
{
	PlanScan *scan = palloc0(sizeof(PlanScan));

	scan->relation = relation;
	scan->npartitions = -1;
	scan->nbuckets = -1;
	scan->nshards = -1;
	scan->ncolumns = -1;
	return scan;
}

static PlanOp *
MakeOp(OpKind kind, int ninputs)
{
	PlanOp *op = palloc0(sizeof(PlanOp));

	op->kind = kind;
	op->ninputs = ninputs;
	op->inputs = palloc(sizeof(PlanOp *) * ninputs);
	return op;
}

/* A balanced tree, so that its depth is no concern. */
static PlanOp *
CombineScans(OpKind kind, PlanScan **scans, int nscans)
{
	PlanOp *op = MakeOp(nscans > 1 ? kind : OP_SCAN, nscans > 1 ? 2 : 0);

	if (nscans == 1)
	{
		op->scan = scans[0];
		return op;
	}
	op->join_kind = JOIN_KIND_INNER;
	op->join_mode = JOIN_MODE_UNSTATED;
	op->inputs[0] = CombineScans(kind, scans, nscans / 2);
	op->inputs[1] = CombineScans(kind, scans + nscans / 2, nscans - nscans / 2);
	return op;
}

QueryPlan *
MakeScanPlan(PlanScan **scans, int nscans, Partitioning partitioning)
{
	OpKind kind = partitioning == PARTITIONING_BUCKETED ? OP_JOIN : OP_UNION;
	ParsedFragment parsed = {0};

	parsed.fragment.root =
		nscans > 0 ? CombineScans(kind, scans, nscans) : MakeOp(OP_VALUES, 0);
	parsed.fragment.partitioning = partitioning;
	parsed.fragment.sink = SINK_UNSTATED;
	parsed.fragment.ncolumns = -1;
	parsed.fragment.implicit = true;
	for (int i = 0; i < nscans; i++)
	{
		scans[i]->id = i;
		scans[i]->implicit = true;
		parsed.scans = lappend(parsed.scans, scans[i]);
	}
	return LinkFragments(&parsed, 1);
}
