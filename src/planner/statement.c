/*
 * statement.c
 *	  Replacing a query, or failing that its subqueries, by the coordinator's
 *	  part of it.  The tables that remain get the floor.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "planner/algebra/lift.h"
#include "planner/algebra/lower.h"
#include "planner/recipe.h"
#include "planner/rules/rules.h"
#include "planner/statement.h"

typedef struct Replacing
{
	Planning	 *planning;
	ParamListInfo params;
} Replacing;

static Query *ReplaceSubquery(Query *query, Replacing *replacing);

static void
SurveyEntry(const RangeTblEntry *rte, Survey *survey)
{
	if (MayBeSharded(rte))
	{
		survey->partitioned = true;
		survey->sharded |= FindShardedTable(rte->relid) != NULL;
	}
	foreach_node(RangeTblFunction, function, rte->functions)
	{
		FuncExpr *call = (FuncExpr *) function->funcexpr;

		survey->inlinable |=
			IsA(call, FuncExpr) && call->funcretset &&
			call->funcid >= FirstNormalObjectId &&
			func_volatile(call->funcid) != PROVOLATILE_VOLATILE;
	}
}

static bool
SurveyNode(Node *node, Survey *survey)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		SurveyEntry((RangeTblEntry *) node, survey);
		return survey->sharded;
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, SurveyNode, survey,
								 QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, SurveyNode, survey);
}

Survey
SurveyQuery(Query *query)
{
	Survey survey = {0};

	SurveyNode((Node *) query, &survey);
	return survey;
}

/* NULL, with *reason set, if the rules cannot take the whole query. */
static Fragments *
DistributeWhole(Query *query, ParamListInfo params, const char **reason)
{
	Algebra *algebra = NewAlgebra(params);
	List	*outputs;
	Rel		*rel;

	*reason = WhyNotLiftable(query);
	if (*reason != NULL)
		return NULL;
	rel = LiftQuery(algebra, query, &outputs);
	*reason = algebra->tables ? algebra->refusal : "it reads no sharded table";
	if (*reason != NULL)
		return NULL;
	return CutFragments(DistributeQuery(rel, outputs), outputs);
}

/* The result's columns must be described exactly as they would have been. */
static void
DescribeOutputs(Query *root, const Query *original)
{
	ListCell *ours;
	ListCell *theirs;

	forboth(ours, root->targetList, theirs, original->targetList)
	{
		TargetEntry *target = lfirst(ours);
		TargetEntry *model = lfirst(theirs);
		Node		*like = (Node *) model->expr;

		if (model->resjunk)
			break;
		target->resname = model->resname;
		target->resorigtbl = model->resorigtbl;
		target->resorigcol = model->resorigcol;
		if (exprTypmod((Node *) target->expr) != exprTypmod(like) ||
			exprCollation((Node *) target->expr) != exprCollation(like))
			target->expr = (Expr *) makeRelabelType(
				target->expr, exprType(like), exprTypmod(like),
				exprCollation(like), COERCE_IMPLICIT_CAST);
	}
}

static Query *
CoordinatorPart(Fragments *fragments, const Query *original, Planning *planning)
{
	Query *checks = fragments->algebra->checks;
	Query *root =
		copyObject(((Fragment *) linitial(fragments->fragments))->query);

	if (fragments->nleaves > 0)
		ReadInputsFrom(planning, root, PackRecipe(fragments),
					   fragments->params);
	DescribeOutputs(root, original);

	/* Unread entries still have their privileges checked, and are locked. */
	foreach_node(RangeTblEntry, rte, checks->rtable)
		CopyRangeEntry(root, checks, rte);
	root->queryId = original->queryId;
	root->canSetTag = original->canSetTag;
	root->stmt_location = original->stmt_location;
	root->stmt_len = original->stmt_len;
	planning->met_sharded_table = true;
	return root;
}

static Node *
ReplaceInExpr(Node *node, Replacing *replacing)
{
	if (node != NULL && IsA(node, Query))
		return (Node *) ReplaceSubquery((Query *) node, replacing);
	return expression_tree_mutator(node, ReplaceInExpr, replacing);
}

/*
 * The planner would merge this subquery into a query that has conditions.  The
 * floor then gets those, which is worth more than a rule without them.
 */
static bool
IsBetterMerged(const Query *subquery, const Query *around)
{
	return around->commandType != CMD_INSERT && around->setOperations == NULL &&
		   !subquery->hasAggs && !subquery->hasWindowFuncs &&
		   !subquery->groupClause && !subquery->distinctClause &&
		   !subquery->limitCount &&
		   (around->jointree->quals != NULL || list_length(around->rtable) > 1);
}

static void
ReplaceParts(Query *query, Replacing *replacing)
{
	check_stack_depth();
	query_tree_mutator(query, ReplaceInExpr, replacing,
					   QTW_DONT_COPY_QUERY | QTW_IGNORE_RT_SUBQUERIES);
	foreach_node(RangeTblEntry, rte, query->rtable)
	{
		if (rte->rtekind != RTE_SUBQUERY)
			continue;
		if (IsBetterMerged(rte->subquery, query))
			ReplaceParts(rte->subquery, replacing);
		else
			rte->subquery = ReplaceSubquery(rte->subquery, replacing);
	}
}

static Query *
Replace(Query *query, Replacing *replacing)
{
	Planning   *planning = replacing->planning;
	const char *reason;
	Fragments  *fragments;

	if (!SurveyQuery(query).sharded)
		return query;
	fragments = DistributeWhole(query, replacing->params, &reason);
	if (fragments != NULL)
		return CoordinatorPart(fragments, query, planning);
	if (planning->refusal == NULL)
		planning->refusal = reason;
	ReplaceParts(query, replacing);
	return query;
}

/* Our scan cannot return whole rows, as a query that locks rows would ask. */
static Query *
ReplaceSubquery(Query *query, Replacing *replacing)
{
	Query *replaced = Replace(query, replacing);

	if (replaced != query)
		Fence(replaced);
	return replaced;
}

Query *
DistributeStatement(Planning *planning, Query *query, ParamListInfo params)
{
	Replacing replacing = {planning, params};

	return Replace(query, &replacing);
}

Jsonb *
PlanAsDocument(Query *query)
{
	const char *reason;
	Fragments  *fragments = DistributeWhole(query, NULL, &reason);

	if (fragments == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot make a plan of the query: %s", reason));
	CheckPermissions(fragments->algebra->checks);
	return PlanForCaller(fragments);
}
