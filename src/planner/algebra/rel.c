/*
 * rel.c
 *	  Building operators, and keeping track of their columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "planner/algebra/rel.h"

/* Leaves room in an identifier for the column's number. */
#define MAX_NAME_BYTES 40

int
NewColumn(Algebra *algebra, const char *name, Oid type, int32 typmod,
		  Oid collation)
{
	RelColumn *column = palloc0(sizeof(RelColumn));
	int		   number = list_length(algebra->columns) + 1;
	int		   length = pg_mbcliplen(name, (int) strlen(name), MAX_NAME_BYTES);

	column->name = psprintf("%.*s_%d", length, name, number);
	column->var = makeVar(number, 1, type, typmod, collation, 0);
	algebra->columns = lappend(algebra->columns, column);
	return number;
}

int
NewColumnLike(Algebra *algebra, const char *name, const Node *expr)
{
	return NewColumn(algebra, name, exprType(expr), exprTypmod(expr),
					 exprCollation(expr));
}

TargetEntry *
Define(int column, void *expr)
{
	TargetEntry *target = makeTargetEntry(expr, 0, NULL, false);

	target->ressortgroupref = column;
	return target;
}

int
AsColumn(const void *expr)
{
	return IsA(expr, Var) ? (int) ((const Var *) expr)->varno : 0;
}

static bool
CollectColumns(Node *node, Bitmapset **columns)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		*columns = bms_add_member(*columns, AsColumn(node));
	return expression_tree_walker(node, CollectColumns, columns);
}

Bitmapset *
ColumnsIn(const void *expr)
{
	Bitmapset *columns = NULL;

	CollectColumns((Node *) expr, &columns);
	return columns;
}

Bitmapset *
ColumnsDefined(List *targets)
{
	Bitmapset *columns = NULL;

	foreach_node(TargetEntry, target, targets)
		columns = bms_add_member(columns, (int) target->ressortgroupref);
	return columns;
}

Bitmapset *
KeyColumns(List *clauses)
{
	Bitmapset *columns = NULL;

	foreach_node(SortGroupClause, clause, clauses)
		columns = bms_add_member(columns, (int) clause->tleSortGroupRef);
	return columns;
}

List *
ColumnList(const Bitmapset *columns)
{
	List *list = NIL;

	for (int column = 0; (column = bms_next_member(columns, column)) >= 0;)
		list = lappend_int(list, column);
	return list;
}

Bitmapset *
ColumnSet(List *columns)
{
	Bitmapset *set = NULL;

	foreach_int(column, columns)
		set = bms_add_member(set, column);
	return set;
}

static Node *
SubstituteIn(Node *node, List *targets)
{
	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, SubstituteIn, targets);
	foreach_node(TargetEntry, target, targets)
	{
		if (target->ressortgroupref == AsColumn(node))
			return (Node *) target->expr;
	}
	return node;
}

void *
Substitute(void *expr, List *targets)
{
	return SubstituteIn(expr, targets);
}

Node *
BigintConst(int64 value)
{
	return (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
							  Int64GetDatum(value), false, FLOAT8PASSBYVAL);
}

Node *
OrZero(Node *expr)
{
	CoalesceExpr *coalesce = makeNode(CoalesceExpr);

	coalesce->coalescetype = INT8OID;
	coalesce->args = list_make2(expr, BigintConst(0));
	return (Node *) coalesce;
}

List *
ExpressionsOf(const Rel *rel)
{
	return list_make5(rel->quals, rel->targets, rel->windows, rel->limit,
					  rel->offset);
}

Bitmapset *
ColumnsRead(const Rel *rel)
{
	Bitmapset *read = ColumnsIn(ExpressionsOf(rel));

	read = bms_join(read, ColumnSet(rel->results));
	read = bms_join(read, KeyColumns(rel->keys));
	read = bms_join(read, KeyColumns(rel->order));
	foreach_node(WindowClause, window, rel->windows)
	{
		read = bms_join(read, KeyColumns(window->partitionClause));
		read = bms_join(read, KeyColumns(window->orderClause));
	}
	return read;
}

Oid
SubqueryType(const Rel *subquery)
{
	int column = bms_singleton_member(ColumnsDefined(subquery->targets));

	return exprType(ColumnVar(subquery->algebra, column));
}

Bitmapset *
CommonPartitionColumns(const Rel *window)
{
	Bitmapset *common = ColumnsRead(window);

	foreach_node(WindowClause, clause, window->windows)
		common = bms_int_members(common, KeyColumns(clause->partitionClause));
	return common;
}

List *
OrderOf(const Rel *rel)
{
	while (rel->kind == REL_PROJECT || rel->kind == REL_FILTER ||
		   rel->kind == REL_FENCE || rel->kind == REL_SUBQUERY ||
		   rel->kind == REL_SHARED || (rel->kind == REL_SORT && !rel->order))
		rel = rel->left ? rel->left : rel->source->shared;
	return rel->order;
}

static Bitmapset *
ColumnsReturned(const Rel *rel)
{
	Bitmapset *defined = ColumnsDefined(rel->targets);

	if (rel->kind == REL_SETOP || rel->sets != NIL)
		return defined;
	if (rel->kind == REL_GROUP)
		return bms_join(defined, KeyColumns(rel->keys));
	if (rel->kind == REL_JOIN && rel->join_type != JOIN_SEMI &&
		rel->join_type != JOIN_ANTI)
		return bms_union(rel->left->columns, rel->right->columns);
	return bms_add_members(defined, rel->left->columns);
}

Rel *
MakeRel(Rel pattern)
{
	Rel *rel = palloc(sizeof(Rel));

	CHECK_FOR_INTERRUPTS();
	*rel = pattern;
	if (rel->left == NULL)
		return rel;

	rel->algebra = rel->left->algebra;
	rel->columns = ColumnsReturned(rel);
	rel->outer = ColumnsRead(rel);
	if (rel->right != NULL)
	{
		rel->outer = bms_del_members(rel->outer, rel->right->columns);
		rel->outer = bms_add_members(rel->outer, rel->right->outer);
	}
	rel->outer = bms_del_members(rel->outer, rel->left->columns);
	rel->outer = bms_add_members(rel->outer, rel->left->outer);
	return rel;
}

Rel *
WithInputs(const Rel *rel, Rel *left, Rel *right)
{
	Rel pattern = *rel;

	pattern.left = left;
	pattern.right = right;
	return MakeRel(pattern);
}

Rel *
MakeFilter(Rel *input, List *quals)
{
	if (quals == NIL)
		return input;
	return MakeRel((Rel){REL_FILTER, .left = input, .quals = quals});
}

Rel *
MakeProject(Rel *input, List *targets)
{
	if (targets == NIL)
		return input;
	return MakeRel((Rel){REL_PROJECT, .left = input, .targets = targets});
}

Rel *
MakeJoin(JoinType type, Rel *left, Rel *right, List *quals)
{
	return MakeRel((Rel){REL_JOIN, .join_type = type, .left = left,
						 .right = right, .quals = quals});
}

Rel *
Narrow(const Rel *rel, const Bitmapset *wanted)
{
	Rel *narrow = palloc(sizeof(Rel));

	*narrow = *rel;
	narrow->columns = bms_intersect(rel->columns, wanted);
	return narrow;
}

int
Compute(Rel **rel, Node *expr)
{
	int column = AsColumn(expr);

	if (!bms_is_member(column, (*rel)->columns))
	{
		column = NewColumnLike((*rel)->algebra, "expr", expr);
		*rel = MakeProject(*rel, list_make1(Define(column, expr)));
	}
	return column;
}
