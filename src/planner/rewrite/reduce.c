/*
 * reduce.c
 *	  Rule: a small side filters the large side before that is grouped or moved.
 *
 * In "part JOIN (SELECT part, avg(x) FROM sales GROUP BY part)", only groups
 * whose part passes its filter can match.  A semi join to that filtered table,
 * below the grouping, spares computing and moving the others.  It also serves
 * where the small side cannot be broadcast: as the kept side of a join, or as
 * the outer rows of a subquery.  The table is read twice, which under one
 * snapshot gives the same rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/estimate.h"
#include "planner/rewrite/rewrite.h"

/* It must leave at most this share of the values. */
#define MAX_SHARE_LEFT 0.1

#define MANY_VALUES 1000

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

/*
 * Are the rows matched by a column of a large sharded table, and not by its
 * hash key?  Otherwise they are cheap to move, or the other side goes to them.
 */
static bool
MustMove(const Rel *rel, const Rel *other, List *quals)
{
	bool large = false;

	foreach_ptr(Equality, equality,
				EqualitiesBetween(quals, other->columns, rel->columns))
	{
		int		   number = AsColumn(equality->right);
		RelColumn *column = number ? GetColumn(rel->algebra, number) : NULL;

		if (column == NULL || column->source == NULL ||
			column->source->table == NULL)
			continue;
		if (list_member_int(column->source->table->key, column->attnum))
			return false;
		large |= DistinctValues(rel->algebra, number) >= MANY_VALUES;
	}
	return large && OrderOf(rel) == NIL;
}

/* Drops rows of "rel" that the quals cannot match, by "keys", with "other". */
static Rel *
Reduce(Rel *rel, const Bitmapset *keys, Rel *other, List *quals)
{
	foreach_ptr(Equality, equality,
				EqualitiesBetween(quals, other->columns, keys))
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
		NoteRewrite(rel->algebra, "small side filters large");
		return MakeJoin(JOIN_SEMI, rel, best.rel, list_make1(qual));
	}
	return rel;
}

/* For one input of a join. */
static Rel *
ReduceSide(Rel *rel, Rel *other, const Rel *join)
{
	check_stack_depth();
	if ((rel->kind == REL_FILTER || rel->kind == REL_PROJECT) &&
		rel->left->left != NULL)
		return WithInputs(rel, ReduceSide(rel->left, other, join), NULL);
	if (rel->kind == REL_GROUP && rel->sets == NIL)
		return WithInputs(
			rel, Reduce(rel->left, KeyColumns(rel->keys), other, join->quals),
			NULL);
	if (join->join_type == JOIN_INNER || !MustMove(rel, other, join->quals))
		return rel;
	return Reduce(rel, rel->columns, other, join->quals);
}

/* For what a subquery's correlated filters read. */
static Rel *
ReduceSubquery(Rel *rel, Rel *outer)
{
	check_stack_depth();
	if (rel == NULL || bms_is_empty(rel->outer))
		return rel;
	if (rel->kind == REL_FILTER && bms_is_empty(rel->left->outer) &&
		MustMove(rel->left, outer, rel->quals))
		return WithInputs(
			rel, Reduce(rel->left, rel->left->columns, outer, rel->quals),
			NULL);
	return WithInputs(rel, ReduceSubquery(rel->left, outer),
					  ReduceSubquery(rel->right, outer));
}

Rel *
ReduceInputs(Rel *rel)
{
	Rel *left;
	Rel *right;

	check_stack_depth();
	if (rel == NULL || rel->left == NULL)
		return rel;
	left = ReduceInputs(rel->left);
	right = ReduceInputs(rel->right);

	if (right == NULL)
		return WithInputs(rel, left, NULL);
	if (IsLateral(rel))
		right = ReduceSubquery(right, rel->left);
	else if (rel->kind == REL_JOIN && rel->join_type != JOIN_FULL)
	{
		/* Only a side whose unmatched rows are dropped may be reduced. */
		right = ReduceSide(right, rel->left, rel);
		if (rel->join_type == JOIN_INNER)
			left = ReduceSide(left, rel->right, rel);
	}
	return WithInputs(rel, left, right);
}
