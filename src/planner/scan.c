/*
 * scan.c
 *	  The custom scan: its path, its plan and its execution.
 *
 * All the scans that read one recipe share a run of it, which they find in an
 * executor parameter, as the scans of a WITH query do.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"

#include "planner/explain.h"
#include "planner/run.h"
#include "planner/scan.h"

#define SCAN_NAME "Distributed"
#define STARTUP_COST 100

/* The members of custom_private */
enum
{
	PRIVATE_RECIPE,
	PRIVATE_SLOT,
	PRIVATE_INPUT,
	PRIVATE_ATTNUMS,
	PRIVATE_LAZY,
	PRIVATE_REMARK
};

typedef struct ScanPath
{
	CustomPath	path;
	ScanRequest request;
} ScanPath;

typedef struct GatherScan
{
	CustomScanState state;
	List *private;
	List		   *params; /* ExprStates */
	RecipeRun	   *run;	/* NULL if it is that of a coordinator fragment */
	RowReader	   *reader;
	TupleTableSlot *row; /* in the input's columns */
	bool			params_changed;
} GatherScan;

static int
PrivateInt(const GatherScan *scan, int member)
{
	return intVal(list_nth(scan->private, member));
}

static ParamExecData *
MeetingPlace(const GatherScan *scan)
{
	EState *estate = scan->state.ss.ps.state;

	return &estate->es_param_exec_vals[PrivateInt(scan, PRIVATE_SLOT)];
}

static RecipeRun *
RunOf(const GatherScan *scan)
{
	return scan->run ? scan->run
					 : (RecipeRun *) DatumGetPointer(MeetingPlace(scan)->value);
}

static void
BeginScan(CustomScanState *node, EState *estate, int eflags)
{
	GatherScan *scan = (GatherScan *) node;
	List	   *recipe = list_nth(scan->private, PRIVATE_RECIPE);
	List	   *attnums = list_nth(scan->private, PRIVATE_ATTNUMS);
	TupleDesc	all = node->ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	TupleDesc	columns = CreateTemplateTupleDesc(list_length(attnums));
	AttrNumber	position = 0;

	foreach_int(attnum, attnums)
		TupleDescCopyEntry(columns, ++position, all, (AttrNumber) attnum);
	scan->row = ExecInitExtraTupleSlot(estate, columns, &TTSOpsVirtual);
	scan->params = ExecInitExprList(
		castNode(CustomScan, node->ss.ps.plan)->custom_exprs, &node->ss.ps);
	if (recipe == NIL)
		return;

	/* The recheck of an updated row starts with its statement's parameters. */
	if (RunOf(scan) == NULL || RunOf(scan)->estate != estate)
		MeetingPlace(scan)->value = PointerGetDatum(
			NewRun(recipe, estate, PrivateInt(scan, PRIVATE_LAZY)));
	scan->run = RunOf(scan);
}

/* The parameters' present values, as constants. */
static List *
ParamValues(const GatherScan *scan)
{
	ExprContext *context = scan->state.ss.ps.ps_ExprContext;
	List		*values = NIL;

	foreach_ptr(ExprState, param, scan->params)
	{
		Node  *expr = (Node *) param->expr;
		Const *value = makeNullConst(exprType(expr), -1, exprCollation(expr));

		value->constvalue = ExecEvalExpr(param, context, &value->constisnull);
		if (!value->constisnull && value->constlen == -1)
			value->constvalue =
				PointerGetDatum(PG_DETOAST_DATUM(value->constvalue));
		values = lappend(values, value);
	}
	return values;
}

static void
OpenInput(GatherScan *scan)
{
	RecipeRun	 *run = RunOf(scan);
	MemoryContext caller = MemoryContextSwitchTo(
		scan->state.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);

	if (run->execution == NULL ||
		(scan->params_changed && !equal(ParamValues(scan), run->values)))
	{
		StartRun(run, ParamValues(scan), scan->row->tts_tupleDescriptor);
		scan->reader = NULL;
	}
	MemoryContextSwitchTo(caller);
	scan->params_changed = false;
	if (scan->reader == NULL)
		scan->reader = ReadInput(run, PrivateInt(scan, PRIVATE_INPUT));
}

static TupleTableSlot *
NextRow(ScanState *node)
{
	GatherScan	   *scan = (GatherScan *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
	int				position = 0;

	if (scan->reader == NULL || scan->params_changed)
		OpenInput(scan);
	if (!FetchRow(scan->reader, scan->row))
		return slot;

	slot_getallattrs(scan->row);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	foreach_int(attnum, list_nth(scan->private, PRIVATE_ATTNUMS))
	{
		slot->tts_values[attnum - 1] = scan->row->tts_values[position];
		slot->tts_isnull[attnum - 1] = scan->row->tts_isnull[position++];
	}
	return ExecStoreVirtualTuple(slot);
}

/*
 * Our rows are never locked.  But while another table's row is rechecked, older
 * releases call this instead of NextRow() for any scan that has no table.
 */
static bool
Recheck(ScanState *node, TupleTableSlot *slot)
{
	return !TTS_EMPTY(NextRow(node));
}

static TupleTableSlot *
RunScan(CustomScanState *node)
{
	return ExecScan(&node->ss, NextRow, Recheck);
}

/* Only a table's own scan can have parameters that change within a query. */
static void
Rescan(CustomScanState *node)
{
	GatherScan *scan = (GatherScan *) node;

	if (node->ss.ss_currentRelation != NULL && node->ss.ps.chgParam != NULL)
		scan->params_changed = true;
	if (scan->reader != NULL)
		RewindRows(scan->reader);
	ExecScanReScan(&node->ss);
}

static void
EndScan(CustomScanState *node)
{
	GatherScan *scan = (GatherScan *) node;

	if (scan->run != NULL)
		StopRun(scan->run);
}

static bool
LacksValue(Node *node, EState *estate)
{
	if (node != NULL && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC ||
			   estate->es_param_list_info == NULL;
	return expression_tree_walker(node, LacksValue, estate);
}

static void
ExplainScan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	GatherScan *scan = (GatherScan *) node;
	List	   *params = castNode(CustomScan, node->ss.ps.plan)->custom_exprs;
	String	   *remark = list_nth(scan->private, PRIVATE_REMARK);

	if (remark != NULL)
		ExplainPropertyText("Only Scanned", strVal(remark), es);
	ExplainRun(RunOf(scan), PrivateInt(scan, PRIVATE_INPUT),
			   LacksValue((Node *) params, node->ss.ps.state)
				   ? NIL
				   : ParamValues(scan),
			   es);
}

static Node *
CreateScan(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = SCAN_NAME,
											  .BeginCustomScan = BeginScan,
											  .ExecCustomScan = RunScan,
											  .ReScanCustomScan = Rescan,
											  .EndCustomScan = EndScan,
											  .ExplainCustomScan = ExplainScan};
	GatherScan					  *scan = palloc0(sizeof(GatherScan));

	NodeSetTag(scan, T_CustomScanState);
	scan->state.methods = &methods;
	scan->private = plan->custom_private;
	return (Node *) scan;
}

static const CustomScanMethods ScanMethods = {SCAN_NAME, CreateScan};

void
RegisterScan(void)
{
	RegisterCustomScanMethods(&ScanMethods);
}

/* Under a LIMIT that nothing stands between, a few instances may be enough. */
static bool
MayStopEarly(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->tuple_fraction >= 1 && !query->sortClause &&
		   !query->groupClause && !query->distinctClause && !query->hasAggs &&
		   !query->hasWindowFuncs &&
		   bms_membership(root->all_baserels) == BMS_SINGLETON;
}

static List *
GatheredColumns(const RangeTblEntry *rte, Index index)
{
	List *columns = NIL;

	for (int i = 0; i < list_length(rte->coltypes); i++)
	{
		AttrNumber attnum = (AttrNumber) (i + 1);
		Var *var = makeVar((int) index, attnum, list_nth_oid(rte->coltypes, i),
						   list_nth_int(rte->coltypmods, i),
						   list_nth_oid(rte->colcollations, i), 0);

		columns = lappend(columns,
						  makeTargetEntry((Expr *) var, attnum, NULL, false));
	}
	return columns;
}

static Plan *
PlanPath(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
		 List *clauses, List *children)
{
	ScanRequest *request = &((ScanPath *) path)->request;
	Gathering	*gathering = request->gathering;
	CustomScan	*plan = makeNode(CustomScan);

	if (gathering->slot < 0)
		gathering->slot = assign_special_exec_param(root);
	if (rel->rtekind == RTE_RELATION)
		plan->scan.scanrelid = rel->relid;
	else
		plan->custom_scan_tlist =
			GatheredColumns(planner_rt_fetch(rel->relid, root), rel->relid);
	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(
		list_difference_ptr(clauses, request->shipped), false);
	plan->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	plan->methods = &ScanMethods;
	plan->custom_exprs =
		(List *) eval_const_expressions(root, (Node *) gathering->params);
	plan->custom_private =
		lappend(list_make5(gathering->recipe, makeInteger(gathering->slot),
						   makeInteger(request->input), request->attnums,
						   makeInteger(MayStopEarly(root))),
				request->remark ? makeString(pstrdup(request->remark)) : NULL);
	return (Plan *) plan;
}

void
ScanGatheredRows(PlannerInfo *root, RelOptInfo *rel, ScanRequest request)
{
	static const CustomPathMethods methods = {SCAN_NAME, PlanPath};
	ScanPath					  *gather = palloc0(sizeof(ScanPath));
	Path						  *path = &gather->path.path;

	NodeSetTag(path, T_CustomPath);
	gather->request = request;
	gather->path.methods = &methods;
	gather->path.flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->param_info =
		get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->rows = path->param_info ? path->param_info->ppi_rows : rel->rows;
	path->startup_cost = STARTUP_COST;
	path->total_cost =
		STARTUP_COST + cpu_tuple_cost * Max(rel->rows, rel->tuples);

	rel->pathlist = rel->partial_pathlist = NIL;
	rel->consider_parallel = false;
	add_path(rel, path);
}
