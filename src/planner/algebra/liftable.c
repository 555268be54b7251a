/*
 * liftable.c
 *	  The queries that operators can express.  The others get the floor.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "planner/algebra/lift.h"

typedef struct Check
{
	int			depth; /* of the query being looked at, from 1 */
	const char *reason;
} Check;

static const char *
WhyNotQuery(const Query *query)
{
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE)
		return "it changes a table";
	if (query->rowMarks != NIL)
		return "it locks rows";
	if (query->hasRecursive)
		return "it is recursive";
	if (query->hasTargetSRFs)
		return "a select list has a set-returning function";
	if (query->groupDistinct)
		return "it has GROUP BY DISTINCT";
	if (checkExprHasSubLink((Node *) list_make3(
			query->limitCount, query->limitOffset, query->windowClause)))
		return "a limit or a window frame has a subquery";
	return NULL;
}

/* A function or VALUES runs on the coordinator, so it must stand alone. */
static bool
DependsOnQuery(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, SubLink) ||
		   expression_tree_walker(node, DependsOnQuery, context);
}

static const char *
WhyNotRangeEntry(const RangeTblEntry *rte, int depth)
{
	if (rte->tablesample != NULL)
		return "it samples a table";
	if (rte->rtekind == RTE_CTE && rte->ctelevelsup >= depth)
		return "it reads a WITH query from outside";
	if (DependsOnQuery((Node *) list_make3(rte->functions, rte->tablefunc,
										   rte->values_lists),
					   NULL))
		return "a function or VALUES in FROM depends on other rows";
	return NULL;
}

static const char *
WhyNotNode(Node *node, int depth)
{
	switch (nodeTag(node))
	{
		case T_Query:
			return WhyNotQuery((Query *) node);
		case T_RangeTblEntry:
			return WhyNotRangeEntry((RangeTblEntry *) node, depth);
		case T_Var:
			if (((Var *) node)->varlevelsup >= depth)
				return "it reads a column from outside";
			if (((Var *) node)->varattno <= 0)
				return "it reads a whole row or a system column";
			return NULL;
		case T_Aggref:
			if (((Aggref *) node)->agglevelsup > 0)
				return "a subquery has an aggregate of the query around it";
			return NULL;
		case T_GroupingFunc:
			if (((GroupingFunc *) node)->agglevelsup > 0)
				return "a subquery has GROUPING of the query around it";
			return NULL;
		case T_SubLink:
			if (((SubLink *) node)->subLinkType == MULTIEXPR_SUBLINK)
				return "it assigns to several columns";
			return NULL;
		case T_JoinExpr:
			if (((JoinExpr *) node)->jointype == JOIN_FULL &&
				checkExprHasSubLink(((JoinExpr *) node)->quals))
				return "the condition of a full join has a subquery";
			return NULL;
		default:
			return NULL;
	}
}

static bool
FindObstacle(Node *node, Check *check)
{
	bool found;

	if (node == NULL)
		return false;
	check->reason = WhyNotNode(node, check->depth);
	if (check->reason != NULL || IsA(node, RangeTblEntry))
		return check->reason != NULL;
	if (!IsA(node, Query))
		return expression_tree_walker(node, FindObstacle, check);

	check->depth++;
	found = query_tree_walker((Query *) node, FindObstacle, check,
							  QTW_EXAMINE_RTES_BEFORE);
	check->depth--;
	return found;
}

/*
 * Rules change how often an expression is evaluated.  Only the last steps of
 * the outermost select list are sure to run as often as they would have.
 */
static bool
HasMisplacedVolatile(Query *query)
{
	Query rest = *query;

	if (query->limitOffset == NULL &&
		!checkExprHasSubLink((Node *) query->targetList))
		rest.targetList = list_concat(
			get_sortgrouplist_exprs(query->groupClause, query->targetList),
			pull_var_clause((Node *) query->targetList,
							PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS));
	return contain_volatile_functions((Node *) &rest);
}

const char *
WhyNotLiftable(Query *query)
{
	Check check = {0};

	if (FindObstacle((Node *) query, &check))
		return check.reason;
	if (HasMisplacedVolatile(query))
		return "it calls a volatile function";
	return NULL;
}
