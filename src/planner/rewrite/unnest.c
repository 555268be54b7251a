/*
 * unnest.c
 *	  Rule: make a subquery a join, so that it need not run for each row.
 *
 *	EXISTS, IN as a conjunct			a semi join
 *	NOT EXISTS as a conjunct			an anti join
 *	EXISTS elsewhere, by equalities		a left join to the distinct keys
 *	an aggregate, by equalities			GROUP BY, and a left join
 *
 * Each needs the subquery's correlation to lie in conjuncts that can be lifted
 * out of it.  Any other subquery stays one; see rules/subquery.c.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "planner/algebra/equality.h"
#include "planner/rewrite/rewrite.h"

/* Moves the quals that read other columns than "own" to *lifted. */
static List *
KeepOwnQuals(List *quals, const Bitmapset *own, List **lifted)
{
	List *kept = NIL;

	foreach_ptr(Node, qual, quals)
	{
		if (bms_is_subset(ColumnsIn(qual), own))
			kept = lappend(kept, qual);
		else
			*lifted = lappend(*lifted, qual);
	}
	return kept;
}

/*
 * Lifts correlated conjuncts out, through operators that treat each row by
 * itself.  The result is still correlated if some lie elsewhere.
 */
static Rel *
LiftCorrelation(Rel *rel, List **lifted)
{
	Rel *right = rel->right;

	check_stack_depth();
	if (bms_is_empty(rel->outer))
		return rel;
	if (rel->kind == REL_FILTER)
		return MakeFilter(LiftCorrelation(rel->left, lifted),
						  KeepOwnQuals(rel->quals, rel->columns, lifted));
	if (rel->kind == REL_JOIN && rel->join_type == JOIN_FULL)
		return rel;
	if (rel->kind == REL_JOIN && rel->join_type == JOIN_INNER)
		right = LiftCorrelation(right, lifted);
	if (rel->kind == REL_JOIN || rel->kind == REL_PROJECT ||
		rel->kind == REL_SUBQUERY)
		return WithInputs(rel, LiftCorrelation(rel->left, lifted), right);
	return rel;
}

/* Neither order nor a positive limit decides whether there is a row. */
static Rel *
SkipNeedlessSort(Rel *rel)
{
	Node *limit = rel->limit ? eval_const_expressions(NULL, rel->limit) : NULL;

	if (rel->kind != REL_SORT || rel->offset != NULL)
		return rel;
	if (limit == NULL || (IsA(limit, Const) &&
						  (((Const *) limit)->constisnull ||
						   DatumGetInt64(((Const *) limit)->constvalue) > 0)))
		return rel->left;
	return rel;
}

/* Puts the subquery's select list into the test of an IN. */
static Node *
FillTest(Node *node, List *exprs)
{
	if (node != NULL && IsA(node, Param) &&
		((Param *) node)->paramkind == PARAM_SUBLINK)
		return list_nth(exprs, ((Param *) node)->paramid - 1);
	return expression_tree_mutator(node, FillTest, exprs);
}

List *
AttachCondition(Rel **rel, Subquery subquery, bool negated)
{
	SubLinkType kind = subquery.link->subLinkType;
	List	   *quals = NIL;
	Rel		   *input = NULL;
	Expr	   *value;

	/* NOT IN is no anti join: one NULL in the subquery decides it. */
	if (kind == EXISTS_SUBLINK && !bms_is_empty(subquery.rel->outer))
		input = LiftCorrelation(SkipNeedlessSort(subquery.rel), &quals);
	else if (kind == ANY_SUBLINK && !negated)
	{
		quals = make_ands_implicit(
			(Expr *) FillTest(subquery.link->testexpr, subquery.exprs));
		input = LiftCorrelation(subquery.rel, &quals);
	}
	if (input != NULL && bms_is_empty(input->outer))
	{
		NoteRewrite(input->algebra, "subquery as semi or anti join");
		*rel = MakeJoin(negated ? JOIN_ANTI : JOIN_SEMI, *rel, input, quals);
		return NIL;
	}

	value = (Expr *) AttachValue(rel, subquery);
	return list_make1(negated ? make_notclause(value) : value);
}

/* "like" has the value's type; a SubLink without its query has none. */
static Node *
NullUnless(List *quals, Node *value, const Node *like)
{
	CaseExpr *expr = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = make_ands_explicit(quals);
	when->result = (Expr *) value;
	expr->casetype = exprType(like);
	expr->casecollid = exprCollation(like);
	expr->args = list_make1(when);
	expr->defresult = (Expr *) makeNullConst(expr->casetype, exprTypmod(like),
											 expr->casecollid);
	return (Node *) expr;
}

static Node *
Guard(Node *value, List *guards, const Node *like)
{
	foreach_ptr(Node, guard, guards)
		value = NullUnless(list_make1(guard), value, like);
	return value;
}

Expr *
JoinToGroups(Rel **rel, Rel *input, List *aggregates, List *guards)
{
	Bitmapset *outer = input->outer;
	List	  *lifted = NIL;
	List	  *equalities;
	List	  *quals = NIL;
	Rel		   group = {REL_GROUP, .targets = aggregates};
	NullTest  *matched = makeNode(NullTest);

	group.left = LiftCorrelation(input, &lifted);
	equalities = EqualitiesBetween(lifted, outer, group.left->columns);
	if (equalities == NIL || list_length(equalities) != list_length(lifted) ||
		!bms_is_empty(group.left->outer) ||
		!bms_is_subset(ColumnsIn(aggregates), group.left->columns))
		return NULL;

	foreach_ptr(Equality, equality, equalities)
	{
		int	  column = Compute(&group.left, equality->right);
		Node *key = ColumnVar(input->algebra, column);
		Node *value = equality->left;
		Node *qual =
			MakeEquality(AsColumn(value) ? value : Guard(value, guards, value),
						 key, equality->qual->inputcollid);

		if (qual == NULL)
			return NULL;
		quals = lappend(quals, qual);
		group.keys =
			list_append_unique(group.keys, GroupKey(column, exprType(key)));
		matched->arg = (Expr *) key;
	}
	matched->nulltesttype = IS_NOT_NULL;
	*rel = MakeJoin(JOIN_LEFT, *rel, MakeRel(group), quals);
	return (Expr *) matched;
}

/*
 * A row with no match needs each aggregate's value over no rows.  That is the
 * NULL which the join supplies, except for the counts, which *counts mends.
 */
static bool
KnowsEmptyValues(const Rel *group, List **counts)
{
	foreach_node(TargetEntry, target, group->targets)
	{
		Aggref *call = (Aggref *) target->expr;
		int		column = (int) target->ressortgroupref;

		if (call->aggfnoid >= FirstGenbkiObjectId ||
			call->aggkind == AGGKIND_HYPOTHETICAL)
			return false;
		if (call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY ||
			call->aggfnoid == F_REGR_COUNT)
			*counts = lappend(
				*counts,
				Define(column, OrZero(ColumnVar(group->algebra, column))));
	}
	return true;
}

/* The value of a subquery that is one aggregate row, perhaps with HAVING. */
static Node *
UnnestAggregate(Rel **rel, Subquery subquery)
{
	Rel	 *group = subquery.rel;
	Node *value = linitial(subquery.exprs);
	List *counts = NIL;

	if (group->kind == REL_FILTER)
	{
		value = NullUnless(group->quals, value, value);
		group = group->left;
	}
	if (group->kind != REL_GROUP || group->keys != NIL || group->sets != NIL ||
		!KnowsEmptyValues(group, &counts) ||
		JoinToGroups(rel, group->left, group->targets, subquery.guards) == NULL)
		return NULL;
	NoteRewrite(group->algebra, "aggregate subquery as join");
	return Substitute(value, counts);
}

static Node *
KeepSubquery(Rel **rel, Subquery subquery)
{
	int column = NewColumnLike((*rel)->algebra, "subquery", subquery.type);
	Rel kept = {REL_SUBQUERY, .left = *rel, .right = subquery.rel};

	kept.targets = list_make1(Define(
		column, Guard((Node *) subquery.link, subquery.guards, subquery.type)));
	if (subquery.link->subLinkType == EXISTS_SUBLINK)
	{
		/* One row is proof enough, so no more need be moved. */
		if (bms_is_empty(kept.right->outer))
			kept.right = MakeRel((Rel){REL_SORT, .left = kept.right,
									   .limit = BigintConst(1),
									   .limit_option = LIMIT_OPTION_COUNT});
	}
	else
	{
		foreach_ptr(Node, expr, subquery.exprs)
			kept.results =
				lappend_int(kept.results, Compute(&kept.right, expr));
	}
	*rel = MakeRel(kept);
	return ColumnVar((*rel)->algebra, column);
}

Node *
AttachValue(Rel **rel, Subquery subquery)
{
	Node *value = NULL;

	if (subquery.link->subLinkType == EXPR_SUBLINK)
		value = UnnestAggregate(rel, subquery);
	else if (subquery.link->subLinkType == EXISTS_SUBLINK)
	{
		value = (Node *) JoinToGroups(rel, SkipNeedlessSort(subquery.rel), NIL,
									  subquery.guards);
		if (value != NULL)
			NoteRewrite((*rel)->algebra, "EXISTS as left join");
	}
	return value ? value : KeepSubquery(rel, subquery);
}
