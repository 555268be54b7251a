/*
 * filters.c
 *	  Moving conditions down, so that rows are dropped before they are moved.
 *
 * A condition also leaves behind what it implies about one input of a join.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/rewrite/rewrite.h"

static Rel *Push(Rel *rel, List *quals);

/* Takes the quals that read none of "columns" out of *quals. */
static List *
TakeUnless(List **quals, const Bitmapset *columns)
{
	List *taken = NIL;
	List *rest = NIL;

	foreach_ptr(Node, qual, *quals)
	{
		if (bms_overlap(ColumnsIn(qual), columns))
			rest = lappend(rest, qual);
		else
			taken = lappend(taken, qual);
	}
	*quals = rest;
	return taken;
}

static bool
ReadsOnly(Node *qual, const Rel *rel)
{
	return bms_is_subset(ColumnsIn(qual), rel->columns);
}

/* What an OR says about one input, if each of its arms says something. */
static List *
ImpliedByOr(List *quals, const Rel *input)
{
	List *implied = NIL;

	foreach_ptr(Node, qual, quals)
	{
		List *arms = NIL;

		if (!is_orclause(qual) || ReadsOnly(qual, input))
			continue;
		foreach_ptr(Expr, arm, ((BoolExpr *) qual)->args)
		{
			List *own = NIL;

			foreach_ptr(Node, part, make_ands_implicit(arm))
				own = ReadsOnly(part, input) ? lappend(own, part) : own;
			if (own != NIL)
				arms = lappend(arms, make_ands_explicit(own));
		}
		if (list_length(arms) == list_length(((BoolExpr *) qual)->args))
			implied = lappend(implied, make_orclause(arms));
	}
	return implied;
}

/* The conditions that every row of an operator is known to meet. */
static List *
KnownQuals(const Rel *rel)
{
	check_stack_depth();
	if (rel->kind == REL_FILTER)
		return list_concat_copy(rel->quals, KnownQuals(rel->left));
	if (rel->kind == REL_JOIN && rel->join_type == JOIN_INNER)
		return list_concat(KnownQuals(rel->left), KnownQuals(rel->right));
	if (rel->left == NULL || rel->kind == REL_SETOP ||
		(rel->kind == REL_JOIN && rel->join_type == JOIN_FULL))
		return NIL;
	return KnownQuals(rel->left);
}

/* If "qual" equates "from" to a constant or a list, the same for "to". */
static Node *
TransferConstant(Node *qual, Node *from, Node *to)
{
	Equality		  *equality = AsEquality(qual);
	ScalarArrayOpExpr *list = (ScalarArrayOpExpr *) qual;

	if (equality != NULL)
	{
		bool  first = equal(equality->left, from);
		Node *constant = first ? equality->right : equality->left;

		if ((first || equal(equality->right, from)) &&
			bms_is_empty(ColumnsIn(constant)) &&
			exprCollation(from) == exprCollation(to))
			return MakeEquality(to, constant, equality->qual->inputcollid);
	}
	else if (IsA(qual, ScalarArrayOpExpr) && list->useOr &&
			 equal(linitial(list->args), from) &&
			 exprType(from) == exprType(to) &&
			 exprCollation(from) == exprCollation(to) &&
			 IsDeterministic(list->inputcollid) &&
			 op_in_opfamily(list->opno, HashFamily(exprType(to))) &&
			 bms_is_empty(ColumnsIn(lsecond(list->args))))
	{
		list = copyObject(list);
		linitial(list->args) = to;
		return (Node *) list;
	}
	return NULL;
}

/* From a = b among "quals" and a = 1 among "known" follows b = 1. */
static List *
ImpliedByEquality(List *quals, List *known, const Rel *from, const Rel *to)
{
	List *implied = NIL;

	foreach_ptr(Equality, equality,
				EqualitiesBetween(quals, from->columns, to->columns))
	{
		foreach_ptr(Node, qual, known)
		{
			Node *copy =
				TransferConstant(qual, equality->left, equality->right);

			if (copy != NULL)
				implied = list_append_unique(implied, copy);
		}
	}
	return implied;
}

/* An outer join is pointless if what follows drops the rows that it adds. */
static Rel *
SimplifyOuterJoin(Rel *join, List *quals)
{
	Bitmapset *strict = find_nonnullable_rels((Node *) quals);
	bool	   left = bms_overlap(strict, join->left->columns);
	bool	   right = bms_overlap(strict, join->right->columns);

	if (join->join_type != JOIN_LEFT && join->join_type != JOIN_FULL)
		return join;
	if (right && (join->join_type == JOIN_LEFT || left))
		return MakeJoin(JOIN_INNER, join->left, join->right, join->quals);
	if (join->join_type == JOIN_FULL && left)
		return MakeJoin(JOIN_LEFT, join->left, join->right, join->quals);
	if (join->join_type == JOIN_FULL && right)
		return MakeJoin(JOIN_LEFT, join->right, join->left, join->quals);
	return join;
}

/* The same for the joins in an input whose rows count only if they match. */
static Rel *
SimplifyInput(Rel *rel, List *quals)
{
	check_stack_depth();
	if (rel->kind == REL_FILTER)
		return WithInputs(rel, SimplifyInput(rel->left, quals), NULL);
	if (rel->kind != REL_JOIN)
		return rel;
	rel = SimplifyOuterJoin(rel, quals);
	if (rel->join_type == JOIN_FULL)
		return rel;
	return WithInputs(rel, SimplifyInput(rel->left, quals),
					  rel->join_type == JOIN_INNER
						  ? SimplifyInput(rel->right, quals)
						  : rel->right);
}

static Rel *
PushIntoJoin(Rel *join, List *above)
{
	List *on;
	List *to_left;
	List *to_right;
	Rel	 *left;

	join = SimplifyOuterJoin(join, above);
	on = join->quals;
	if (join->join_type == JOIN_FULL)
		return MakeFilter(
			WithInputs(join, Push(join->left, NIL), Push(join->right, NIL)),
			above);

	/* Later conditions may filter the kept side, and its own the other. */
	to_left = TakeUnless(&above, join->right->columns);
	if (join->join_type == JOIN_INNER)
	{
		on = list_concat_copy(on, above);
		above = NIL;
		to_left = list_concat(to_left, TakeUnless(&on, join->right->columns));
	}
	to_right = TakeUnless(&on, join->left->columns);
	to_right = list_concat_unique(to_right, ImpliedByOr(on, join->right));
	if (join->join_type == JOIN_INNER)
	{
		to_left = list_concat_unique(to_left, ImpliedByOr(on, join->left));
		to_left = list_concat_unique(
			to_left, ImpliedByEquality(on, to_right, join->right, join->left));
	}

	left = join->left;
	if (join->join_type == JOIN_INNER || join->join_type == JOIN_SEMI)
		left = SimplifyInput(left, on);
	left = Push(left, to_left);
	to_right = list_concat_unique(
		to_right, ImpliedByEquality(on, KnownQuals(left), left, join->right));
	return MakeFilter(MakeJoin(join->join_type, left,
							   Push(SimplifyInput(join->right, on), to_right),
							   on),
					  above);
}

static Rel *
PushIntoUnion(Rel *rel, List *quals)
{
	List *sides[2] = {NIL, NIL};

	foreach_node(TargetEntry, target, rel->targets)
	{
		for (int i = 0; i < 2; i++)
			sides[i] = lappend(sides[i], Define((int) target->ressortgroupref,
												SetOperand(target, i)));
	}
	return WithInputs(rel, Push(rel->left, Substitute(quals, sides[0])),
					  Push(rel->right, Substitute(quals, sides[1])));
}

/* Takes the quals that keep or drop whole groups of rows with equal keys. */
static List *
TakeOnKeys(const Rel *rel, List **quals, const Bitmapset *keys)
{
	Bitmapset *others = bms_difference(rel->columns, keys);

	foreach_int(key, ColumnList(keys))
	{
		if (!IsDeterministic(exprCollation(ColumnVar(rel->algebra, key))))
			others = bms_add_member(others, key);
	}
	return TakeUnless(quals, others);
}

/* Takes the quals that give the same result below the operator as above. */
static List *
TakePassing(const Rel *rel, List **quals)
{
	List *passing = NIL;

	switch (rel->kind)
	{
		case REL_PROJECT:
			return Substitute(TakeUnless(quals, NULL), rel->targets);
		case REL_SUBQUERY:
			return TakeUnless(quals, ColumnsDefined(rel->targets));
		case REL_GROUP:
			/* Without keys, there is a row even if the input has none. */
			if (rel->keys == NIL || rel->sets != NIL)
				return NIL;
			return TakeOnKeys(rel, quals, KeyColumns(rel->keys));
		case REL_WINDOW:
			return TakeOnKeys(rel, quals, CommonPartitionColumns(rel));
		case REL_SORT:
			if (rel->keys || rel->limit || rel->offset)
				return NIL;
			return TakeUnless(quals, NULL);
		case REL_FENCE:
			foreach_ptr(Node, qual, *quals)
				passing = contain_leaked_vars(qual) ? passing
													: lappend(passing, qual);
			*quals = list_difference_ptr(*quals, passing);
			return passing;
		default:
			return NIL;
	}
}

/* The operator with "quals" applied, and its own conditions moved down. */
static Rel *
Push(Rel *rel, List *quals)
{
	List *correlated = NIL;
	List *passing;

	check_stack_depth();
	if (rel->kind == REL_FILTER)
		return Push(rel->left, list_concat_copy(rel->quals, quals));

	/* What can be computed once must not come to depend on outer rows. */
	if (bms_is_empty(rel->outer))
	{
		correlated = quals;
		quals = TakeUnless(&correlated,
						   bms_difference(ColumnsIn(quals), rel->columns));
	}

	if (rel->kind == REL_JOIN)
		rel = PushIntoJoin(rel, quals);
	else if (IsUnionAll(rel))
		rel = PushIntoUnion(rel, quals);
	else if (rel->left == NULL)
		rel = MakeFilter(rel, quals);
	else
	{
		passing = TakePassing(rel, &quals);
		rel = MakeFilter(WithInputs(rel, Push(rel->left, passing),
									rel->right ? Push(rel->right, NIL) : NULL),
						 quals);
	}
	return MakeFilter(rel, correlated);
}

Rel *
PushFilters(Rel *rel)
{
	return Push(rel, NIL);
}
