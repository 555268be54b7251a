/*
 * estimate.c
 *	  Row counts, from the coordinator's statistics or the catalog's sizes.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/estimate.h"
#include "planner/algebra/shippable.h"

#define UNKNOWN_SHARD_ROWS 100000
#define UNKNOWN_LOCAL_ROWS 1000
#define UNKNOWN_SELECTIVITY 0.3

static double
AnalyzedRows(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	double	  rows = ((Form_pg_class) GETSTRUCT(tuple))->reltuples;

	ReleaseSysCache(tuple);
	return rows;
}

/* PostgreSQL's view of a leaf's table, or NULL if it reads none. */
static RelOptInfo *
TableOf(const Algebra *algebra, LeafSource *source)
{
	RangeTblEntry *rte = source->scan ? linitial(source->scan->rtable) : NULL;
	RelOptInfo	  *table;

	if (rte == NULL || rte->rtekind != RTE_RELATION)
		return NULL;
	if (source->root == NULL)
	{
		Query *scan = copyObject(source->scan);

		/* Without this, the statistics of a parent table would be sought. */
		linitial_node(RangeTblEntry, scan->rtable)->inh =
			rte->relkind == RELKIND_PARTITIONED_TABLE;
		source->root = PlannerForTable(scan, algebra->params);
	}
	table = source->root->simple_rel_array[1];
	if (table->tuples <= 0)
		table->tuples = AnalyzedRows(rte->relid);
	if (table->tuples <= 0 && source->table != NULL)
		table->tuples = source->table->rows > 0 ? source->table->rows
												: (double) UNKNOWN_SHARD_ROWS *
													  source->table->pieces;
	if (table->tuples <= 0)
		table->tuples = UNKNOWN_LOCAL_ROWS;
	return table;
}

static Node *
ToAttributes(Node *node, Algebra *algebra)
{
	Var *var;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, ToAttributes, algebra);
	var = copyObject((Var *) node);
	var->varnosyn = var->varno = 1;
	var->varattnosyn = var->varattno =
		GetColumn(algebra, AsColumn(node))->attnum;
	return (Node *) var;
}

void *
InTableTerms(Algebra *algebra, void *expr)
{
	return ToAttributes(expr, algebra);
}

static double
LeafRows(const Rel *leaf)
{
	RelOptInfo *table;

	if (leaf->kind == REL_ROW)
		return 1;
	if (leaf->kind == REL_SHARED)
		return leaf->source->shared->rows;
	table = TableOf(leaf->algebra, leaf->source);
	return table ? table->tuples : UNKNOWN_LOCAL_ROWS;
}

double
DistinctValues(Algebra *algebra, int number)
{
	RelColumn		*column = GetColumn(algebra, number);
	LeafSource		*source = column->source;
	VariableStatData statistics;
	bool			 guessed;

	if (column->distinct > 0)
		return column->distinct;
	if (source != NULL && source->shared != NULL)
		return DistinctValues(
			algebra, list_nth_int(source->outputs, column->attnum - 1));
	if (source == NULL || TableOf(algebra, source) == NULL)
		return DEFAULT_NUM_DISTINCT;

	examine_variable(source->root, InTableTerms(algebra, column->var), 0,
					 &statistics);
	column->distinct = get_variable_numdistinct(&statistics, &guessed);
	ReleaseVariableStats(statistics);

	/* A table is hashed by a column that has many values. */
	if (guessed && source->table != NULL &&
		list_member_int(source->table->key, column->attnum))
		column->distinct = TableOf(algebra, source)->tuples;
	return column->distinct;
}

/* Columns of one table have no more combinations than it has rows. */
static double
Combinations(Algebra *algebra, const Bitmapset *columns)
{
	List  *sources = NIL;
	double total = 1;

	foreach_int(column, ColumnList(columns))
		sources =
			list_append_unique_ptr(sources, GetColumn(algebra, column)->source);
	foreach_ptr(LeafSource, source, sources)
	{
		RelOptInfo *table = source ? TableOf(algebra, source) : NULL;
		double		product = 1;

		foreach_int(column, ColumnList(columns))
		{
			if (GetColumn(algebra, column)->source == source)
				product *= DistinctValues(algebra, column);
		}
		total *= table ? Min(product, table->tuples) : product;
	}
	return clamp_row_est(total);
}

static double
CountGroups(const Rel *input, const Bitmapset *keys)
{
	return Min(Combinations(input->algebra, keys), input->rows);
}

static double
GuessSelectivity(Algebra *algebra, List *quals)
{
	double selectivity = 1;

	foreach_ptr(Node, qual, quals)
	{
		Equality *equality = AsEquality(qual);

		if (equality != NULL)
			selectivity /=
				Max(Combinations(algebra, ColumnsIn(equality->left)),
					Combinations(algebra, ColumnsIn(equality->right)));
		else
			selectivity *= UNKNOWN_SELECTIVITY;
	}
	return selectivity;
}

/*
 * Statistics are tried only on built-in conditions: estimating calls the
 * condition's function on stored values, before any privilege is checked.
 */
double
FilteredRows(const Rel *leaf, List *quals)
{
	RelOptInfo *table = TableOf(leaf->algebra, leaf->source);
	double		rows = LeafRows(leaf);
	List	   *plain = NIL;

	foreach_ptr(Node, qual, quals)
	{
		if (table && bms_is_subset(ColumnsIn(qual), leaf->columns) &&
			CallsOnlyBuiltins(qual))
			plain = lappend(plain, estimate_expression_value(
									   leaf->source->root,
									   InTableTerms(leaf->algebra, qual)));
		else
			rows *= GuessSelectivity(leaf->algebra, list_make1(qual));
	}
	if (plain != NIL)
		rows *= clauselist_selectivity(leaf->source->root, plain, 0, JOIN_INNER,
									   NULL);
	return clamp_row_est(rows);
}

/*
 * Both sides' keys are taken to come from one domain.  It is as large as the
 * smaller of the unfiltered sides, or as what is left of either.
 */
static double
JoinRows(const Rel *join)
{
	const Rel *left = join->left;
	const Rel *right = join->right;
	List	  *equalities =
		EqualitiesBetween(join->quals, left->columns, right->columns);
	Bitmapset *keys[2] = {NULL, NULL};
	double	   share = pow(UNKNOWN_SELECTIVITY,
						   list_length(join->quals) - list_length(equalities));
	double	   domain;

	foreach_ptr(Equality, equality, equalities)
	{
		keys[0] = bms_join(keys[0], ColumnsIn(equality->left));
		keys[1] = bms_join(keys[1], ColumnsIn(equality->right));
	}
	domain = Min(Combinations(join->algebra, keys[0]),
				 Combinations(join->algebra, keys[1]));
	domain = Max(domain, CountGroups(left, keys[0]));
	domain = Max(domain, CountGroups(right, keys[1]));

	if (join->join_type == JOIN_SEMI)
		return left->rows * share * CountGroups(right, keys[1]) / domain;
	if (join->join_type == JOIN_ANTI)
		return left->rows * (1 - UNKNOWN_SELECTIVITY);
	share *= right->rows / domain;
	if (join->join_type == JOIN_INNER)
		return left->rows * share;
	return left->rows * Max(share, 1) +
		   (join->join_type == JOIN_FULL ? right->rows / 2 : 0);
}

static double
SortRows(const Rel *sort)
{
	double rows = sort->left->rows;
	Node  *limit = eval_const_expressions(NULL, sort->limit);

	if (sort->keys != NIL)
		rows = CountGroups(sort->left, KeyColumns(sort->keys));
	if (limit != NULL && IsA(limit, Const) && !((Const *) limit)->constisnull)
		rows = Min(rows, (double) DatumGetInt64(((Const *) limit)->constvalue) *
							 sort->spread.instances);
	return rows;
}

/* A computed column is taken to have as many values as those it reads. */
static void
EstimateTargets(const Rel *rel)
{
	foreach_node(TargetEntry, target, rel->targets)
	{
		Node *from = rel->kind == REL_SETOP ? SetOperand(target, 0)
											: (Node *) target->expr;

		GetColumn(rel->algebra, (int) target->ressortgroupref)->distinct =
			Combinations(rel->algebra, ColumnsIn(from));
	}
}

static double
UnclampedRows(const Rel *rel)
{
	switch (rel->kind)
	{
		case REL_FILTER:
			if (rel->left->source != NULL)
				return FilteredRows(rel->left, rel->quals);
			return rel->left->rows * GuessSelectivity(rel->algebra, rel->quals);
		case REL_JOIN:
			return JoinRows(rel);
		case REL_GROUP:
			return CountGroups(rel->left, KeyColumns(rel->keys));
		case REL_SORT:
			return SortRows(rel);
		case REL_SETOP:
			EstimateTargets(rel);
			return rel->left->rows + (IsUnionAll(rel) ? rel->right->rows : 0);
		case REL_PROJECT:
			EstimateTargets(rel);
			return rel->left->rows;
		default:
			return rel->left ? rel->left->rows : LeafRows(rel);
	}
}

double
EstimateRows(const Rel *rel)
{
	return clamp_row_est(UnclampedRows(rel));
}

double
RowBytes(const Rel *rel)
{
	double bytes = 0;

	/* In transit, a value has a length word. */
	foreach_int(column, ColumnList(rel->columns))
	{
		Var *var = GetColumn(rel->algebra, column)->var;

		bytes += 4 + get_typavgwidth(var->vartype, var->vartypmod);
	}
	return bytes;
}
