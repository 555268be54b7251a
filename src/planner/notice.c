/*
 * notice.c
 *	  A plan node that tells EXPLAIN why a table is left to postgres_fdw.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"

#include "planner/explain.h"

#define NOTICE_NAME "Not Distributed"

static void
BeginNotice(CustomScanState *node, EState *estate, int eflags)
{
	outerPlanState(node) =
		ExecInitNode(outerPlan(node->ss.ps.plan), estate, eflags);
}

static TupleTableSlot *
PassRow(CustomScanState *node)
{
	return ExecProcNode(outerPlanState(node));
}

static void
EndNotice(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void
ExplainNotice(CustomScanState *node, List *ancestors, ExplainState *es)
{
	List *private = castNode(CustomScan, node->ss.ps.plan)->custom_private;

	ExplainPropertyText("Reason", strVal(linitial(private)), es);
}

static Node *
CreateNotice(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = NOTICE_NAME,
											  .BeginCustomScan = BeginNotice,
											  .ExecCustomScan = PassRow,
											  .EndCustomScan = EndNotice,
											  .ExplainCustomScan =
												  ExplainNotice};
	CustomScanState				  *state = makeNode(CustomScanState);

	state->methods = &methods;
	return (Node *) state;
}

PlannedStmt *
ShowReasons(const PlannedStmt *statement, List *reasons)
{
	static const CustomScanMethods methods = {NOTICE_NAME, CreateNotice};
	PlannedStmt					  *shown = palloc(sizeof(PlannedStmt));
	CustomScan					  *notice = makeNode(CustomScan);
	Plan						  *top = &notice->scan.plan;
	Plan						  *child = statement->planTree;
	StringInfo					   text = makeStringInfo();

	foreach_node(String, reason, reasons)
		appendStringInfo(text, "%s%s", text->len ? "; " : "", strVal(reason));
	foreach_node(TargetEntry, target, child->targetlist)
	{
		TargetEntry *copy = flatCopyTargetEntry(target);

		copy->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, target);
		top->targetlist = lappend(top->targetlist, copy);
	}
	top->startup_cost = child->startup_cost;
	top->total_cost = child->total_cost;
	top->plan_rows = child->plan_rows;
	top->plan_width = child->plan_width;
	outerPlan(top) = child;
	notice->custom_private = list_make1(makeString(text->data));
	notice->methods = &methods;
	*shown = *statement;
	shown->planTree = top;
	return shown;
}
