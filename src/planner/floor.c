/*
 * floor.c
 *	  The floor: each shard is scanned with the filters, and the rows gathered.
 *
 * It is a path for the table itself, so the table keeps its statistics,
 * privileges and row security, and it is right for every query.
 */
#include "postgres.h"

#include "foreign/fdwapi.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "planner/algebra/lift.h"
#include "planner/algebra/shippable.h"
#include "planner/floor.h"
#include "planner/recipe.h"
#include "planner/rules/rules.h"
#include "planner/scan.h"
#include "planner/session.h"

#define UNKNOWN_SHARD_ROWS 10000

/* The range entry of the table that the query names, for one of its parts. */
static Index
NamedTable(const PlannerInfo *root, Index index)
{
	while (root->append_rel_array != NULL &&
		   root->append_rel_array[index] != NULL &&
		   OidIsValid(root->append_rel_array[index]->parent_reloid))
		index = root->append_rel_array[index]->parent_relid;
	return index;
}

/* Writes go through postgres_fdw, whatever the setting. */
static const ShardedTable *
TableToRead(const PlannerInfo *root, Index index)
{
	RangeTblEntry *rte = planner_rt_fetch(index, root);

	if (!MayBeSharded(rte) || index == root->parse->resultRelation)
		return NULL;
	return FindShardedTable(rte->relid);
}

static const char *
WhyLeaveTable(PlannerInfo *root, Index index, const ShardedTable *table)
{
	RangeTblEntry *rte = planner_rt_fetch(index, root);
	Bitmapset *read = bms_copy(PermissionOf(root->parse, rte)->selectedCols);
	int		   first;

	if (CurrentPlanning->forbidden != NULL)
		return CurrentPlanning->forbidden;
	if (table->obstacle != NULL)
		return table->obstacle;
	if (root->rowMarks != NIL)
		return "the query locks or changes rows";
	pull_varattnos((Node *) rte->securityQuals, index, &read);
	first = bms_next_member(read, -1);
	if (first >= 0 && first + FirstLowInvalidHeapAttributeNumber < 0)
		return "the query reads a system column";
	return NULL;
}

static void
EstimateLocally(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	if (rel->tuples < 0)
		rel->tuples = UNKNOWN_SHARD_ROWS;
	set_baserel_size_estimates(root, rel);
}

static void
AddUnusedPath(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	add_path(rel, create_seqscan_path(root, rel, rel->lateral_relids, 0));
}

/* With use_remote_estimate, postgres_fdw would ask a node that may be dead. */
void
MuteReplacedPartition(PlannerInfo *root, RelOptInfo *rel)
{
	static FdwRoutine	mute = {T_FdwRoutine, EstimateLocally, AddUnusedPath};
	Index				named = NamedTable(root, rel->relid);
	const ShardedTable *table =
		rel->fdwroutine ? TableToRead(root, named) : NULL;

	if (table != NULL && WhyLeaveTable(root, named, table) == NULL)
		rel->fdwroutine = &mute;
}

static void
LeaveTable(const ShardedTable *table, const char *reason)
{
	char *name = get_rel_name(table->relid);

	if (DistributeSetting == DISTRIBUTE_STRICT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot distribute the scan of table \"%s\": %s", name,
					   reason),
				errhint("With scheduler.distribute set to \"on\", postgres_fdw "
						"reads it."));
	CurrentPlanning->reasons = list_append_unique(
		CurrentPlanning->reasons,
		makeString(
			psprintf("postgres_fdw reads \"%s\", since %s", name, reason)));
}

typedef struct Translation
{
	Index index;
	List *vars; /* by attribute number less one */
	bool  failed;
} Translation;

static Node *
ToColumns(Node *node, Translation *translation)
{
	Var *var = (Var *) node;

	if (node == NULL || !(IsA(node, Var) || IsA(node, PlaceHolderVar)))
		return expression_tree_mutator(node, ToColumns, translation);
	if (IsA(node, Var) && var->varno == translation->index && var->varattno > 0)
		return list_nth(translation->vars, var->varattno - 1);
	translation->failed = true;
	return node;
}

/* A node may apply its conditions in any order, so none may leak too early. */
static List *
ShipFilters(Algebra *algebra, RelOptInfo *rel, List *vars, List **shipped)
{
	List *quals = NIL;

	foreach_node(RestrictInfo, filter, rel->baserestrictinfo)
	{
		Translation translation = {rel->relid, vars};
		Node	   *qual = ToColumns((Node *) filter->clause, &translation);

		if (!translation.failed && !filter->pseudoconstant &&
			restriction_is_securely_promotable(filter, rel) &&
			CanShipExpr(algebra, qual))
		{
			quals = lappend(quals, qual);
			*shipped = lappend(*shipped, filter);
		}
	}
	return quals;
}

static List *
AttributesNeeded(RelOptInfo *rel, List *vars, List *shipped)
{
	Bitmapset *read = NULL;
	List	  *attnums = NIL;
	bool	   whole_row;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &read);
	foreach_node(RestrictInfo, filter,
				 list_difference_ptr(rel->baserestrictinfo, shipped))
		pull_varattnos((Node *) filter->clause, rel->relid, &read);
	whole_row = bms_is_member(-FirstLowInvalidHeapAttributeNumber, read);
	for (int attnum = 1; attnum <= list_length(vars); attnum++)
	{
		if (list_nth(vars, attnum - 1) != NULL &&
			(whole_row ||
			 bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, read)))
			attnums = lappend_int(attnums, attnum);
	}
	return attnums;
}

static void
ScanShards(PlannerInfo *root, RelOptInfo *rel)
{
	Algebra	   *algebra = NewAlgebra(root->glob->boundParams);
	ScanRequest request = {palloc(sizeof(Gathering)),
						   .remark = CurrentPlanning->refusal};
	List	   *vars;
	List	   *outputs = NIL;
	Fragments  *fragments;
	Rel		   *scan = LiftLeaf(algebra, root->parse,
								planner_rt_fetch(rel->relid, root), &vars);

	scan = MakeFilter(scan, ShipFilters(algebra, rel, vars, &request.shipped));
	request.attnums = AttributesNeeded(rel, vars, request.shipped);
	foreach_int(attnum, request.attnums)
		outputs = lappend_int(outputs, AsColumn(list_nth(vars, attnum - 1)));
	fragments = CutFragments(DistributeQuery(scan, outputs), outputs);
	*request.gathering =
		(Gathering){PackRecipe(fragments), fragments->params, -1};
	ScanGatheredRows(root, rel, request);

	/* Otherwise the planner would build an Append of the partitions again. */
	rel->nparts = 0;
	root->glob->parallelModeOK = false;
}

void
ScanIfSharded(PlannerInfo *root, RelOptInfo *rel)
{
	const ShardedTable *table;
	const char		   *reason;

	if (NamedTable(root, rel->relid) != rel->relid || IS_DUMMY_REL(rel))
		return;
	table = TableToRead(root, rel->relid);
	if (table == NULL)
		return;
	CurrentPlanning->met_sharded_table = true;
	reason = WhyLeaveTable(root, rel->relid, table);
	if (reason != NULL)
		LeaveTable(table, reason);
	else
		ScanShards(root, rel);
}
