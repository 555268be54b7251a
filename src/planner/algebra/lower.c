/*
 * lower.c
 *	  Building Query trees, for PostgreSQL to write as SQL or to plan.
 *
 * Joins, filters and projections make one FROM clause.  Any other operator gets
 * a query level of its own, which a planner flattens where that is right.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "planner/algebra/lower.h"
#include "planner/algebra/shippable.h"

/* A query level that is being built. */
typedef struct Level
{
	Lowering	 *lowering;
	Algebra		 *algebra;
	struct Level *parent;
	Query		 *query;
	List		 *columns; /* TargetEntries: the expression for each, here */
	List		 *where;
} Level;

static Query *LowerLevel(Level *parent, const Rel *rel, List *outputs);
static Query *LowerSetOperation(Level *parent, const Rel *rel);
static Query *LowerUnnest(Level *parent, const Rel *rel);
static Node	 *LowerFrom(Level *level, const Rel *rel);

int
InputId(const char *name)
{
	return strncmp(name, "{#", 2) == 0 ? (int) strtol(name + 2, NULL, 10) : -1;
}

static bool
CollectInputs(Node *node, List **inputs)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, CollectInputs, inputs,
								 QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, CollectInputs, inputs);
	if (((RangeTblEntry *) node)->rtekind == RTE_CTE)
		*inputs = lappend(*inputs, node);
	return false;
}

List *
ListInputs(Query *query)
{
	List *inputs = NIL;

	CollectInputs((Node *) query, &inputs);
	return inputs;
}

List *
InputColumns(const Rel *rel)
{
	if (rel->kind == REL_SHARED)
		return rel->results;
	return ColumnList(rel->kind == REL_EXCHANGE ? rel->left->columns
												: rel->columns);
}

static void
Bind(Level *level, int column, void *expr)
{
	level->columns = lcons(Define(column, expr), level->columns);
}

static Node *
Resolve(Level *level, int column)
{
	int up = 0;

	for (Level *owner = level; owner != NULL; owner = owner->parent, up++)
	{
		foreach_node(TargetEntry, bound, owner->columns)
		{
			Node *expr;

			if (bound->ressortgroupref != column)
				continue;
			expr = copyObject((Node *) bound->expr);
			if (up > 0)
				IncrementVarSublevelsUp(expr, up, 0);
			level->query->hasSubLinks |= checkExprHasSubLink(expr);
			return expr;
		}
	}
	elog(ERROR, "column \"%s\" is out of reach",
		 GetColumn(level->algebra, column)->name);
}

static Node *
ResolveAll(Node *node, Level *level)
{
	if (node != NULL && IsA(node, Var))
		return Resolve(level, AsColumn(node));
	return expression_tree_mutator(node, ResolveAll, level);
}

static void *
LowerExpr(Level *level, void *expr)
{
	if (level->lowering->params != NULL)
		expr = Parameterize(level->algebra, expr, level->lowering->params);
	return ResolveAll(expr, level);
}

static Node *
AllOf(List *quals)
{
	return quals ? (Node *) make_ands_explicit(quals) : NULL;
}

static void
BindAttribute(Level *level, int column, int attnum)
{
	Var *like = GetColumn(level->algebra, column)->var;

	Bind(level, column,
		 makeVar(list_length(level->query->rtable), (AttrNumber) attnum,
				 like->vartype, like->vartypmod, like->varcollid, 0));
}

static Node *
ReferToLast(Level *level)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = list_length(level->query->rtable);
	return (Node *) reference;
}

/* Adds a range entry that returns the columns, in order. */
static RangeTblEntry *
AddEntry(Level *level, RTEKind kind, const char *alias, List *columns)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = kind;
	rte->inFromCl = true;
	rte->alias = makeAlias(alias, NIL);
	rte->eref = makeAlias(alias, NIL);
	level->query->rtable = lappend(level->query->rtable, rte);
	foreach_int(column, columns)
	{
		char *name = pstrdup(GetColumn(level->algebra, column)->name);

		rte->eref->colnames = lappend(rte->eref->colnames, makeString(name));
		BindAttribute(level, column, list_length(rte->eref->colnames));
	}
	return rte;
}

static Node *
LowerInput(Level *level, const Rel *rel, List *quals)
{
	int			   id = level->lowering->input(level->lowering, rel, quals);
	List		  *columns = InputColumns(rel);
	RangeTblEntry *rte = AddEntry(level, RTE_CTE, psprintf("t%d", id), columns);

	rte->ctename = psprintf("{#%d}", id);
	rte->enrtuples = rel->rows;

	/* The readers of a WITH query each have their own names for its columns. */
	if (rel->kind == REL_SHARED)
		rte->alias->colnames = rte->eref->colnames;
	foreach_int(column, columns)
	{
		Var *var = GetColumn(level->algebra, column)->var;

		rte->coltypes = lappend_oid(rte->coltypes, var->vartype);
		rte->coltypmods = lappend_int(rte->coltypmods, var->vartypmod);
		rte->colcollations = lappend_oid(rte->colcollations, var->varcollid);
	}
	return ReferToLast(level);
}

static Node *
LowerLocal(Level *level, const Rel *rel)
{
	Query *scan = rel->source->scan;
	Index  index = CopyRangeEntry(level->query, scan, linitial(scan->rtable));

	rt_fetch(index, level->query->rtable)->inFromCl = true;
	foreach_int(column, ColumnList(rel->columns))
		BindAttribute(level, column, GetColumn(level->algebra, column)->attnum);
	return ReferToLast(level);
}

static Node *
AddSubquery(Level *level, Query *subquery, List *columns)
{
	RangeTblEntry *rte = AddEntry(level, RTE_SUBQUERY, "s", columns);

	rte->subquery = subquery;
	rte->lateral = contain_vars_of_level((Node *) subquery, 1);

	/* In SQL, a set operation's columns would have its first input's names. */
	if (subquery->setOperations != NULL)
		rte->alias->colnames = rte->eref->colnames;
	return ReferToLast(level);
}

static Node *
LowerAsSubquery(Level *level, const Rel *rel)
{
	List *columns = ColumnList(rel->columns);

	if (rel->kind == REL_SETOP || rel->kind == REL_UNNEST)
		return AddSubquery(level,
						   rel->kind == REL_SETOP
							   ? LowerSetOperation(level, rel)
							   : LowerUnnest(level, rel),
						   ColumnList(ColumnsDefined(rel->targets)));
	return AddSubquery(level, LowerLevel(level, rel, columns), columns);
}

/* One range entry, whose columns are plain Vars and need no WHERE. */
static Node *
LowerAsEntry(Level *level, const Rel *rel)
{
	if (rel->source != NULL || rel->kind == REL_EXCHANGE)
		return LowerFrom(level, rel);
	return LowerAsSubquery(level, rel);
}

static int
IndexOf(const Node *item)
{
	return IsA(item, JoinExpr) ? ((const JoinExpr *) item)->rtindex
							   : ((const RangeTblRef *) item)->rtindex;
}

/* A join's entry must list its inputs' columns, though nothing reads it. */
static List *
ListJoinColumns(RangeTblEntry *join, const Query *query, const Node *input)
{
	List *names = rt_fetch(IndexOf(input), query->rtable)->eref->colnames;
	List *numbers = NIL;

	for (int i = 0; i < list_length(names); i++)
	{
		/* A dropped column has an empty name. */
		if (strVal(list_nth(names, i))[0] == '\0')
			continue;
		numbers = lappend_int(numbers, i + 1);
		join->eref->colnames =
			lappend(join->eref->colnames, list_nth(names, i));
		join->joinaliasvars = lappend(join->joinaliasvars,
									  makeNullConst(TEXTOID, -1, InvalidOid));
	}
	return numbers;
}

/* From 16 on, a Var says which outer joins may have made it NULL. */
static void
MarkNullable(Level *level, const Rel *input, int join)
{
#if PG_VERSION_NUM >= 160000
	foreach_int(column, ColumnList(input->columns))
	{
		Var *var = castNode(Var, Resolve(level, column));

		var->varnullingrels = bms_make_singleton(join);
		Bind(level, column, var);
	}
#endif
}

static Node *
LowerJoin(Level *level, const Rel *rel)
{
	JoinExpr	  *join = makeNode(JoinExpr);
	RangeTblEntry *rte;

	join->jointype = rel->join_type;
	join->larg = rel->join_type == JOIN_FULL ? LowerAsEntry(level, rel->left)
											 : LowerFrom(level, rel->left);
	join->rarg = rel->join_type != JOIN_INNER || IsLateral(rel)
					 ? LowerAsEntry(level, rel->right)
					 : LowerFrom(level, rel->right);
	join->quals = (Node *) make_ands_explicit(LowerExpr(level, rel->quals));

	rte = AddEntry(level, RTE_JOIN, "unnamed_join", NIL);
	rte->alias = NULL;
	rte->jointype = join->jointype;
	rte->joinleftcols = ListJoinColumns(rte, level->query, join->larg);
	rte->joinrightcols = ListJoinColumns(rte, level->query, join->rarg);
	join->rtindex = list_length(level->query->rtable);
	if (rel->join_type == JOIN_FULL)
		MarkNullable(level, rel->left, join->rtindex);
	if (rel->join_type != JOIN_INNER)
		MarkNullable(level, rel->right, join->rtindex);
	return (Node *) join;
}

static Node *
LowerSemiJoin(Level *level, const Rel *rel)
{
	Node	*from = LowerFrom(level, rel->left);
	SubLink *exists = makeNode(SubLink);
	Rel		*matches =
		MakeRel((Rel){REL_FILTER, .left = rel->right, .quals = rel->quals});

	exists->subLinkType = EXISTS_SUBLINK;
	exists->subselect = (Node *) LowerLevel(level, matches, NIL);
	level->query->hasSubLinks = true;
	level->where = lappend(level->where, rel->join_type == JOIN_ANTI
											 ? make_notclause((Expr *) exists)
											 : (Expr *) exists);
	return from;
}

/* The SubLink, from within the CASEs that guard it. */
static SubLink *
GuardedLink(Node *expr)
{
	while (IsA(expr, CaseExpr))
		expr =
			(Node *) linitial_node(CaseWhen, ((CaseExpr *) expr)->args)->result;
	return castNode(SubLink, expr);
}

static void
BindTargets(Level *level, const Rel *rel)
{
	foreach_node(TargetEntry, target, rel->targets)
	{
		Node *expr = LowerExpr(level, target->expr);

		if (rel->kind == REL_SUBQUERY)
			GuardedLink(expr)->subselect =
				(Node *) LowerLevel(level, rel->right, rel->results);
		Bind(level, (int) target->ressortgroupref, expr);
	}
}

/* Returns an item for FROM, binds its columns, and may add to WHERE. */
static Node *
LowerFrom(Level *level, const Rel *rel)
{
	Node *from;

	check_stack_depth();
	switch (rel->kind)
	{
		case REL_SHARDED:
		case REL_SHARED:
		case REL_EXCHANGE:
			return LowerInput(level, rel, NIL);
		case REL_LOCAL:
			return LowerLocal(level, rel);
		case REL_FILTER:
			from = rel->left->kind == REL_SHARDED
					   ? LowerInput(level, rel->left, rel->quals)
					   : LowerFrom(level, rel->left);
			level->where =
				list_concat(level->where, LowerExpr(level, rel->quals));
			return from;
		case REL_PROJECT:
		case REL_SUBQUERY:
			from = LowerFrom(level, rel->left);
			BindTargets(level, rel);
			return from;
		case REL_JOIN:
			if (rel->join_type == JOIN_SEMI || rel->join_type == JOIN_ANTI)
				return LowerSemiJoin(level, rel);
			return LowerJoin(level, rel);
		default:
			return LowerAsSubquery(level, rel);
	}
}

static TargetEntry *
AddTarget(Level *level, int column, bool junk)
{
	Query		*query = level->query;
	TargetEntry *target =
		makeTargetEntry((Expr *) Resolve(level, column),
						(AttrNumber) (list_length(query->targetList) + 1),
						pstrdup(GetColumn(level->algebra, column)->name), junk);

	query->targetList = lappend(query->targetList, target);
	return target;
}

/* Gives each key an entry of the select list to refer to. */
static List *
LowerKeys(Level *level, List *keys, List *outputs)
{
	foreach_node(SortGroupClause, key, keys)
	{
		TargetEntry *found = NULL;

		foreach_node(TargetEntry, target, level->query->targetList)
		{
			if (target->resjunk
					? target->ressortgroupref == key->tleSortGroupRef
					: list_nth_int(outputs, target->resno - 1) ==
						  key->tleSortGroupRef)
				found = found ? found : target;
		}
		if (found == NULL)
			found = AddTarget(level, (int) key->tleSortGroupRef, true);
		found->ressortgroupref = key->tleSortGroupRef;
	}
	return keys;
}

void
Fence(Query *query)
{
	if (query->limitOffset != NULL || query->limitCount != NULL)
		return;
	query->limitOffset = BigintConst(0);
	query->limitOption = LIMIT_OPTION_COUNT;
}

static void
AddClauses(Level *level, const Rel *rel, List *outputs)
{
	Query *query = level->query;

	if (rel->kind == REL_GROUP)
	{
		query->groupClause = LowerKeys(level, rel->keys, outputs);
		query->groupingSets = rel->sets;
		foreach_node(TargetEntry, target, rel->targets)
			query->hasAggs |= !IsA(target->expr, Var);

		/* With no aggregate to say so, this makes all the rows one group. */
		if (rel->keys == NIL && rel->sets == NIL && rel->targets == NIL)
			query->groupingSets =
				list_make1(makeGroupingSet(GROUPING_SET_EMPTY, NIL, -1));
	}
	else if (rel->kind == REL_WINDOW)
	{
		query->hasWindowFuncs = true;
		query->windowClause = LowerExpr(level, rel->windows);
		foreach_node(WindowClause, window, query->windowClause)
		{
			LowerKeys(level, window->partitionClause, outputs);
			LowerKeys(level, window->orderClause, outputs);
		}
	}
	else if (rel->kind == REL_SORT)
	{
		query->sortClause = LowerKeys(level, rel->order, outputs);
		query->distinctClause = LowerKeys(level, rel->keys, outputs);
		query->hasDistinctOn = rel->keys != NIL;
		query->limitCount = LowerExpr(level, rel->limit);
		query->limitOffset = LowerExpr(level, rel->offset);
		query->limitOption = rel->limit_option;
	}
	if (rel->kind == REL_FENCE || query->groupingSets != NIL)
		Fence(query);
}

static Query *
LowerSetOperation(Level *parent, const Rel *rel)
{
	Level level = {parent->lowering, rel->algebra, parent, EmptySelect()};
	SetOperationStmt *setop = makeNode(SetOperationStmt);
	List			 *operands[2] = {NIL, NIL};
	int				  position = 0;

	setop->op = rel->setop->op;
	setop->all = rel->setop->all || IsUnionAll(rel);
	setop->groupClauses = IsUnionAll(rel) ? NIL : rel->setop->groupClauses;
	foreach_node(TargetEntry, target, rel->targets)
	{
		for (int i = 0; i < 2; i++)
			operands[i] =
				lappend_int(operands[i], AsColumn(SetOperand(target, i)));
	}
	setop->larg = AddSubquery(
		&level, LowerLevel(&level, rel->left, operands[0]), operands[0]);
	setop->rarg = AddSubquery(
		&level, LowerLevel(&level, rel->right, operands[1]), operands[1]);

	foreach_node(TargetEntry, target, rel->targets)
	{
		int	 column = (int) target->ressortgroupref;
		Var *like = GetColumn(level.algebra, column)->var;

		setop->colTypes = lappend_oid(setop->colTypes, like->vartype);
		setop->colTypmods = lappend_int(setop->colTypmods, like->vartypmod);
		setop->colCollations =
			lappend_oid(setop->colCollations, like->varcollid);
		Bind(&level, column,
			 makeVar(1, (AttrNumber) ++position, like->vartype, like->vartypmod,
					 like->varcollid, 0));
		AddTarget(&level, column, false);
	}
	level.query->setOperations = (Node *) setop;
	return level.query;
}

/* It returns every target, read or not, since they make its rows. */
static Query *
LowerUnnest(Level *parent, const Rel *rel)
{
	Level level = {parent->lowering, rel->algebra, parent, EmptySelect()};

	BindTargets(&level, rel);
	foreach_node(TargetEntry, target, rel->targets)
		AddTarget(&level, (int) target->ressortgroupref, false);
	level.query->hasTargetSRFs = true;
	return level.query;
}

static Query *
LowerSelect(Level *level, const Rel *rel, List *outputs)
{
	bool has_clauses = rel->kind == REL_GROUP || rel->kind == REL_WINDOW ||
					   rel->kind == REL_SORT || rel->kind == REL_FENCE;
	const Rel *input = has_clauses ? rel->left : rel;
	FromExpr  *from = level->query->jointree;

	/* SQL has no DISTINCT ON with an empty select list. */
	if (outputs == NIL && rel->kind == REL_SORT && rel->keys != NIL)
	{
		List *keys = ColumnList(KeyColumns(rel->keys));

		from->fromlist =
			list_make1(AddSubquery(level, LowerLevel(level, rel, keys), keys));
		return level->query;
	}

	/* Grouping sets and correlated groupings need keys that are plain Vars. */
	if (rel->kind == REL_GROUP && (rel->sets || !bms_is_empty(rel->outer)))
		from->fromlist = list_make1(LowerAsSubquery(level, input));
	else if (input->kind != REL_ROW)
		from->fromlist = list_make1(LowerFrom(level, input));
	from->quals = AllOf(level->where);

	if (has_clauses)
		BindTargets(level, rel);
	foreach_int(column, outputs)
		AddTarget(level, column, false);
	AddClauses(level, rel, outputs);
	return level->query;
}

static Query *
LowerLevel(Level *parent, const Rel *rel, List *outputs)
{
	Level level = {parent->lowering, rel->algebra, parent, EmptySelect()};

	return LowerSelect(&level, rel, outputs);
}

Query *
LowerFragment(Lowering *lowering, const Rel *rel, List *outputs)
{
	Level level = {lowering, rel->algebra, NULL, EmptySelect()};

	return LowerSelect(&level, rel, outputs);
}
