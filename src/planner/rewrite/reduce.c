/*
 * reduce.c
 *	  Rule: a small side filters the large side before that is grouped.
 *
 * In "part JOIN (SELECT part, avg(x) FROM sales GROUP BY part)", only the
 *groups of parts that pass their filter can match.  A semi join to that
 *filtered table, below the grouping, spares computing and moving the others.
 *The table is read twice, which under one snapshot gives the same rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/estimate.h"
#include "planner/rewrite/rewrite.h"

/* It must leave at most this share of the groups. */
#define MAX_SHARE_LEFT 0.1

/* A filtered table, whose column has every value that some other column has. */
typedef struct Reducer
{
	Rel	  *rel;
	int	   column;
	double rows;
} Reducer;

static bool
IsFilteredTable(const Rel *rel)
{
	RangeTblEntry *rte;

	if (rel->kind != REL_FILTER || !bms_is_empty(rel->outer) ||
		(rel->left->kind != REL_SHARDED && rel->left->kind != REL_LOCAL))
		return false;
	rte = linitial(rel->left->source->scan->rtable);
	return rel->left->kind == REL_SHARDED || rte->relkind == RELKIND_RELATION;
}

/* Finds the smallest reducer for a column, also by way of equal columns. */
static void
FindReducer(Rel *rel, int column, Reducer *best)
{
	check_stack_depth();
	if (rel == NULL || !bms_is_member(column, rel->columns))
		return;
	if (IsFilteredTable(rel))
	{
		double rows = FilteredRows(rel->left, rel->quals);

		if (rows < best->rows)
			*best = (Reducer){rel, column, rows};
	}
	else if (rel->kind == REL_FILTER || rel->kind == REL_PROJECT ||
			 rel->kind == REL_SUBQUERY)
		FindReducer(rel->left, column, best);
	else if (rel->kind == REL_JOIN)
	{
		bool on_left = bms_is_member(column, rel->left->columns);
		Rel *other = on_left ? rel->right : rel->left;

		FindReducer(on_left ? rel->left : rel->right, column, best);
		if (rel->join_type != JOIN_INNER && rel->join_type != JOIN_SEMI)
			return;
		foreach_ptr(Equality, equality,
					EqualitiesBetween(rel->quals, bms_make_singleton(column),
									  other->columns))
		{
			if (AsColumn(equality->left) == column)
				FindReducer(other, AsColumn(equality->right), best);
		}
	}
}

/* Reduces "rel" if it is a grouping whose key the quals equate to "other". */
static Rel *
Reduce(Rel *rel, Rel *other, List *quals)
{
	check_stack_depth();
	if (rel->kind == REL_FILTER || rel->kind == REL_PROJECT)
		return WithInputs(rel, Reduce(rel->left, other, quals), NULL);
	if (rel->kind != REL_GROUP || rel->sets != NIL)
		return rel;

	foreach_ptr(Equality, equality,
				EqualitiesBetween(quals, other->columns, KeyColumns(rel->keys)))
	{
		int		key = AsColumn(equality->right);
		Reducer best = {0};
		Node   *qual;

		if (key == 0)
			continue;
		best.rows = DistinctValues(rel->algebra, key) * MAX_SHARE_LEFT;
		FindReducer(other, AsColumn(equality->left), &best);
		if (best.rel == NULL)
			continue;
		qual =
			MakeEquality(equality->right, ColumnVar(rel->algebra, best.column),
						 equality->qual->inputcollid);
		if (qual == NULL ||
			exprCollation(ColumnVar(rel->algebra, best.column)) !=
				exprCollation(equality->left))
			continue;
		NoteRewrite(rel->algebra, "small side filters grouping");
		return WithInputs(
			rel, MakeJoin(JOIN_SEMI, rel->left, best.rel, list_make1(qual)),
			NULL);
	}
	return rel;
}

Rel *
ReduceGroupings(Rel *rel)
{
	Rel *left;
	Rel *right;

	check_stack_depth();
	if (rel == NULL || rel->left == NULL)
		return rel;
	left = ReduceGroupings(rel->left);
	right = ReduceGroupings(rel->right);

	/* Only a side whose unmatched rows are dropped may be reduced. */
	if (rel->kind == REL_JOIN && rel->join_type != JOIN_FULL && !IsLateral(rel))
	{
		right = Reduce(right, rel->left, rel->quals);
		if (rel->join_type == JOIN_INNER)
			left = Reduce(left, rel->right, rel->quals);
	}
	return WithInputs(rel, left, right);
}
