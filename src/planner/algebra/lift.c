/*
 * lift.c
 *	  Turning a query's clauses into operators, in the order that SQL gives.
 *
 * A subquery in FROM leaves no operator of its own: its select list is
 * substituted where it is read, so that its joins merge with those around it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/lift.h"
#include "planner/rewrite/rewrite.h"

/* One level of the query, while it is being lifted. */
typedef struct Scope
{
	Algebra		 *algebra;
	struct Scope *parent;
	Query		 *query;
	Rel			 *rel;		/* the operators so far, which subqueries add to */
	List		**entries;	/* for each range entry, its columns' expressions */
	List		 *computed; /* the query's expressions that are columns now */
	List		 *keys;		/* select-list entries that are; as TargetEntries */
	List		 *guards; /* the conditions for reaching what is being lifted */
	LeafSource	**shared; /* for each WITH query with several readers */
} Scope;

static Rel	*LiftLevel(Algebra *algebra, Scope *parent, Query *query,
					   List **exprs);
static Node *LiftExpr(Node *node, Scope *scope);

Algebra *
NewAlgebra(ParamListInfo params)
{
	Algebra *algebra = palloc0(sizeof(Algebra));

	algebra->checks = EmptySelect();
	algebra->params = params;
	return algebra;
}

static Scope *
ScopeAbove(Scope *scope, Index levels)
{
	while (levels-- > 0)
		scope = scope->parent;
	return scope;
}

/* The column that holds an expression of the query by now, or NULL. */
static Node *
FindComputed(Scope *scope, Node *node)
{
	foreach_node(TargetEntry, target, scope->computed)
	{
		Var *a = (Var *) node;
		Var *b = (Var *) target->expr;

		if (IsA(a, Var) && IsA(b, Var)
				? b->varlevelsup == 0 && a->varno == b->varno &&
					  a->varattno == b->varattno
				: equal(a, b))
			return ColumnVar(scope->algebra, (int) target->ressortgroupref);
	}
	return NULL;
}

/* What a column of a join, or in 18 of a grouping, stands for; else NULL. */
static Node *
AliasedExpr(const Query *query, const Var *var)
{
	RangeTblEntry *rte = rt_fetch(var->varno, query->rtable);

#if PG_VERSION_NUM >= 180000
	if (rte->rtekind == RTE_GROUP)
		return list_nth(rte->groupexprs, var->varattno - 1);
#endif
	if (rte->rtekind == RTE_JOIN)
		return list_nth(rte->joinaliasvars, var->varattno - 1);
	return NULL;
}

static Node *
LiftVar(Var *var, Scope *scope)
{
	Scope *owner = ScopeAbove(scope, var->varlevelsup);
	Node  *expr = FindComputed(owner, (Node *) var);

	if (expr != NULL)
		return expr;
	expr = AliasedExpr(owner->query, var);
	if (expr != NULL)
		return LiftExpr(expr, owner);
	return list_nth(owner->entries[var->varno], var->varattno - 1);
}

static Subquery
LiftSubquery(SubLink *link, Scope *scope)
{
	Subquery subquery = {.link = makeNode(SubLink)};

	subquery.type = (Node *) link;
	subquery.link->subLinkType = link->subLinkType;
	subquery.link->operName = link->operName;
	subquery.link->testexpr = LiftExpr(link->testexpr, scope);
	subquery.guards = (List *) LiftExpr((Node *) scope->guards, scope);
	subquery.rel = LiftLevel(scope->algebra, scope, (Query *) link->subselect,
							 &subquery.exprs);
	return subquery;
}

/* A guard with a subquery of its own would double the work at each step. */
static void *
LiftGuarded(void *expr, void *guard, Scope *scope)
{
	List *outer = scope->guards;

	if (!checkExprHasSubLink(guard))
		scope->guards = lcons(guard, list_copy(outer));
	expr = LiftExpr(expr, scope);
	scope->guards = outer;
	return expr;
}

/* Is this arm of the CASE the one that is taken?  NULL stands for ELSE. */
static CaseExpr *
TakesArm(const CaseExpr *expr, const CaseWhen *arm)
{
	CaseExpr *test = makeNode(CaseExpr);

	test->casetype = BOOLOID;
	test->arg = expr->arg;
	test->defresult = (Expr *) makeBoolConst(arm == NULL, false);
	foreach_node(CaseWhen, when, expr->args)
	{
		CaseWhen *copy = makeNode(CaseWhen);

		copy->expr = when->expr;
		copy->result = (Expr *) makeBoolConst(when == arm, false);
		test->args = lappend(test->args, copy);
		if (when == arm)
			break;
	}
	return test;
}

/* A subquery in an arm that is not taken must not run, since it might fail. */
static Node *
LiftCase(CaseExpr *expr, Scope *scope)
{
	CaseExpr *lifted = copyObject(expr);

	lifted->arg = (Expr *) LiftExpr((Node *) expr->arg, scope);
	for (int i = 0; i < list_length(expr->args); i++)
	{
		CaseWhen *when = list_nth(lifted->args, i);

		when->expr = (Expr *) LiftExpr((Node *) when->expr, scope);
		when->result = LiftGuarded(
			when->result, TakesArm(expr, list_nth(expr->args, i)), scope);
	}
	lifted->defresult =
		LiftGuarded(expr->defresult, TakesArm(expr, NULL), scope);
	return (Node *) lifted;
}

static Node *
LiftCoalesce(CoalesceExpr *expr, Scope *scope)
{
	CoalesceExpr *lifted = copyObject(expr);

	linitial(lifted->args) = LiftExpr(linitial(expr->args), scope);
	for (int i = 1; i < list_length(expr->args); i++)
	{
		CoalesceExpr *before = copyObject(expr);
		NullTest	 *test = makeNode(NullTest);

		before->args = list_truncate(before->args, i);
		test->arg = (Expr *) before;
		test->nulltesttype = IS_NULL;
		lfirst(list_nth_cell(lifted->args, i)) =
			LiftGuarded(list_nth(expr->args, i), test, scope);
	}
	return (Node *) lifted;
}

static Node *
LiftExpr(Node *node, Scope *scope)
{
	Node *computed;

	if (node == NULL || IsA(node, Const))
		return node;
	if (IsA(node, Var))
		return LiftVar((Var *) node, scope);
	computed = FindComputed(scope, node);
	if (computed != NULL)
		return computed;
	if (IsA(node, SubLink))
	{
		Subquery subquery = LiftSubquery((SubLink *) node, scope);

		return AttachValue(&scope->rel, subquery);
	}
	if (IsA(node, CaseExpr) && checkExprHasSubLink(node))
		return LiftCase((CaseExpr *) node, scope);
	if (IsA(node, CoalesceExpr) && checkExprHasSubLink(node))
		return LiftCoalesce((CoalesceExpr *) node, scope);
	return expression_tree_mutator(node, LiftExpr, scope);
}

/* Also takes out of an OR what all its arms have, which is often a join. */
static List *
Conjuncts(Node *condition)
{
	List *conjuncts = NIL;

	check_stack_depth();
	if (is_orclause(condition))
		condition =
			(Node *) canonicalize_qual(copyObject((Expr *) condition), false);
	if (!is_andclause(condition))
		return condition ? list_make1(condition) : NIL;
	foreach_ptr(Node, arg, ((BoolExpr *) condition)->args)
		conjuncts = list_concat(conjuncts, Conjuncts(arg));
	return conjuncts;
}

static void
LiftCondition(Scope *scope, Node *condition)
{
	List *quals = NIL;

	foreach_ptr(Node, qual, Conjuncts(condition))
	{
		bool  negated = is_notclause(qual);
		Node *test = negated ? (Node *) get_notclausearg(qual) : qual;

		if (IsA(test, SubLink) && FindComputed(scope, test) == NULL)
		{
			Subquery subquery = LiftSubquery((SubLink *) test, scope);

			quals = list_concat(
				quals, AttachCondition(&scope->rel, subquery, negated));
		}
		else
			quals = lappend(quals, LiftExpr(qual, scope));
	}
	scope->rel = MakeFilter(scope->rel, quals);
}

static Rel *
MakeFence(Rel *input)
{
	return MakeRel((Rel){REL_FENCE, .left = input});
}

static Node *
AddLeafColumn(Rel *leaf, const char *name, Node *like, int attnum)
{
	int		   number = NewColumnLike(leaf->algebra, name, like);
	RelColumn *column = GetColumn(leaf->algebra, number);

	column->source = leaf->source;
	column->attnum = (AttrNumber) attnum;
	leaf->columns = bms_add_member(leaf->columns, number);
	return (Node *) column->var;
}

/* One execution logs in as one user, so all sharded tables must agree on it. */
static void
NoteShardedTable(Algebra *algebra, const ShardedTable *table, Oid user)
{
	if (table->obstacle != NULL)
		algebra->refusal = "one of its tables is left to postgres_fdw";
	else if (algebra->tables != NIL && algebra->user != user)
		algebra->refusal = "its tables are read as different users";
	algebra->user = user;
	algebra->tables = list_append_unique_ptr(algebra->tables, (void *) table);
}

Rel *
LiftLeaf(Algebra *algebra, Query *query, RangeTblEntry *rte, List **vars)
{
	LeafSource *source = palloc0(sizeof(LeafSource));
	Rel		   *leaf = MakeRel((Rel){REL_LOCAL, algebra, .source = source});
	List	   *names;
	List	   *attributes;

	source->scan = EmptySelect();
	CopyRangeEntry(source->scan, query, rte);
	if (MayBeSharded(rte))
		source->table = FindShardedTable(rte->relid);
	if (source->table != NULL)
	{
		leaf->kind = REL_SHARDED;
		NoteShardedTable(algebra, source->table,
						 PermissionOf(query, rte)->checkAsUser);
	}

#if PG_VERSION_NUM >= 180000
	expandRTE(rte, 1, 0, VAR_RETURNING_DEFAULT, -1, true, &names, &attributes);
#else
	expandRTE(rte, 1, 0, -1, true, &names, &attributes);
#endif
	*vars = NIL;
	foreach_ptr(Node, attribute, attributes)
	{
		int	  i = list_length(*vars);
		char *name = strVal(list_nth(names, i));

#if PG_VERSION_NUM >= 180000
		if (source->table != NULL &&
			get_attgenerated(rte->relid, (AttrNumber) (i + 1)) ==
				ATTRIBUTE_GENERATED_VIRTUAL)
			algebra->refusal = "a table has a virtual column";
#endif

		/* A dropped column comes as a constant. */
		*vars = lappend(*vars, IsA(attribute, Var)
								   ? AddLeafColumn(leaf, name, attribute, i + 1)
								   : NULL);
	}
	return leaf;
}

static List *
ComputeAll(Rel **rel, List *exprs)
{
	List *columns = NIL;

	foreach_ptr(Node, expr, exprs)
		columns = lappend_int(columns, Compute(rel, expr));
	return columns;
}

/* A WITH query that is read more than once is computed once, for all. */
static Rel *
LiftWithQuery(Scope *scope, RangeTblEntry *rte, List **exprs)
{
	Scope			*owner = ScopeAbove(scope, rte->ctelevelsup);
	CommonTableExpr *cte;
	LeafSource		*source;
	Rel				*rel;
	int				 i = 0;

	while (cte = list_nth(owner->query->cteList, i),
		   strcmp(cte->ctename, rte->ctename) != 0)
		i++;
	if (cte->ctematerialized == CTEMaterializeNever ||
		(cte->ctematerialized == CTEMaterializeDefault &&
		 cte->cterefcount == 1))
		return LiftLevel(scope->algebra, owner, (Query *) cte->ctequery, exprs);

	source = owner->shared[i];
	if (source == NULL)
	{
		source = owner->shared[i] = palloc0(sizeof(LeafSource));
		source->shared =
			LiftLevel(scope->algebra, owner, (Query *) cte->ctequery, exprs);
		source->outputs = ComputeAll(&source->shared, *exprs);
		if (!bms_is_empty(source->shared->outer))
			scope->algebra->refusal = "a WITH query depends on other rows";
	}

	rel = MakeRel((Rel){REL_SHARED, scope->algebra, .source = source});
	*exprs = NIL;
	foreach_int(column, source->outputs)
	{
		if (get_typtype(exprType(ColumnVar(rel->algebra, column))) ==
			TYPTYPE_PSEUDO)
			scope->algebra->refusal = "a WITH query returns a record";
		i = list_length(*exprs);
		*exprs = lappend(
			*exprs, AddLeafColumn(rel, strVal(list_nth(rte->eref->colnames, i)),
								  ColumnVar(scope->algebra, column), i + 1));
	}
	rel->results = ColumnList(rel->columns);
	return rel;
}

/* Under an outer join, an expression must be computed before it is nulled. */
static Rel *
LiftRangeEntry(Scope *scope, Index index, bool nullable)
{
	RangeTblEntry *rte = rt_fetch(index, scope->query->rtable);
	List		 **exprs = &scope->entries[index];
	ListCell	  *cell;

	if (rte->rtekind == RTE_SUBQUERY)
		scope->rel = LiftLevel(scope->algebra, scope, rte->subquery, exprs);
	else if (rte->rtekind == RTE_CTE)
		scope->rel = LiftWithQuery(scope, rte, exprs);
	else
		scope->rel = LiftLeaf(scope->algebra, scope->query, rte, exprs);

	if (rte->security_barrier)
		scope->rel = MakeFence(scope->rel);
	foreach_ptr(Node, policy, rte->securityQuals)
	{
		LiftCondition(scope, policy);
		scope->rel = MakeFence(scope->rel);
	}

	foreach(cell, nullable ? *exprs : NIL)
	{
		if (lfirst(cell) != NULL)
			lfirst(cell) =
				ColumnVar(scope->algebra, Compute(&scope->rel, lfirst(cell)));
	}
	return scope->rel;
}

/* Subqueries in the condition are attached to an input that can take them. */
static Rel *
LiftOuterJoin(Scope *scope, JoinType type, Rel *kept, Rel *other, Node *on)
{
	List *quals;

	scope->rel = kept;
	quals = (List *) LiftExpr((Node *) Conjuncts(on), scope);

	/* PostgreSQL can run it only after reducing it to another join. */
	if (type == JOIN_FULL &&
		EqualitiesBetween(quals, kept->columns, other->columns) == NIL)
		scope->algebra->refusal = "a full join has no equality to hash by";
	if (!bms_overlap(scope->rel->outer, other->columns))
		return MakeJoin(type, scope->rel, other, quals);

	scope->rel = other;
	quals = (List *) LiftExpr((Node *) Conjuncts(on), scope);
	return MakeJoin(type, kept, scope->rel, quals);
}

static Rel *
LiftFromItem(Scope *scope, Node *item, bool nullable)
{
	JoinExpr *join = (JoinExpr *) item;
	JoinType  type;
	Rel		 *left;
	Rel		 *right;

	check_stack_depth();
	if (IsA(item, RangeTblRef))
		return LiftRangeEntry(scope, ((RangeTblRef *) item)->rtindex, nullable);

	type = join->jointype;
	left = LiftFromItem(scope, join->larg,
						nullable || type == JOIN_RIGHT || type == JOIN_FULL);
	right = LiftFromItem(scope, join->rarg,
						 nullable || type == JOIN_LEFT || type == JOIN_FULL);
	if (type == JOIN_RIGHT)
		return LiftOuterJoin(scope, JOIN_LEFT, right, left, join->quals);
	if (type != JOIN_INNER)
		return LiftOuterJoin(scope, type, left, right, join->quals);
	scope->rel = MakeJoin(JOIN_INNER, left, right, NIL);
	LiftCondition(scope, join->quals);
	return scope->rel;
}

static void
LiftFrom(Scope *scope)
{
	Rel *rel = NULL;

	foreach_ptr(Node, item, scope->query->jointree->fromlist)
	{
		Rel *next = LiftFromItem(scope, item, false);

		rel = rel ? MakeJoin(JOIN_INNER, rel, next, NIL) : next;
	}
	scope->rel = rel ? rel : MakeRel((Rel){REL_ROW, scope->algebra});
	LiftCondition(scope, scope->query->jointree->quals);
}

/* Removes duplicates; "keys" compare the columns, in order. */
static Rel *
MakeDistinct(Rel *input, List *columns, List *keys)
{
	ListCell *column;
	ListCell *key;

	keys = copyObject(keys);
	forboth(column, columns, key, keys)
		lfirst_node(SortGroupClause, key)->tleSortGroupRef = lfirst_int(column);
	if (keys == NIL)
		input->algebra->refusal = "it has a UNION of no columns";
	return MakeRel((Rel){REL_GROUP, .left = input, .keys = keys});
}

/* UNION becomes UNION ALL, and then a grouping. */
static Rel *
LiftSetOperation(Scope *scope, Node *node, List **exprs)
{
	SetOperationStmt *setop = (SetOperationStmt *) node;
	Rel				 *inputs[2];
	List			 *operands[2];
	List			 *targets = NIL;
	List			 *columns = NIL;
	Rel				 *rel;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return LiftLevel(
			scope->algebra, scope,
			rt_fetch(((RangeTblRef *) node)->rtindex, scope->query->rtable)
				->subquery,
			exprs);

	inputs[0] = LiftSetOperation(scope, setop->larg, &operands[0]);
	inputs[1] = LiftSetOperation(scope, setop->rarg, &operands[1]);
	*exprs = NIL;
	for (int i = 0; i < list_length(setop->colTypes); i++)
	{
		Oid	  type = list_nth_oid(setop->colTypes, i);
		int	  column = NewColumn(scope->algebra, "column", type,
								 list_nth_int(setop->colTypmods, i),
								 list_nth_oid(setop->colCollations, i));
		List *pair = NIL;

		for (int side = 0; side < 2; side++)
		{
			Node *own = list_nth(operands[side], i);
			Node *operand = coerce_to_common_type(NULL, own, type, "UNION");

			if (operand != own && type_is_collatable(type))
				exprSetCollation(operand, OidIsValid(exprCollation(own))
											  ? exprCollation(own)
											  : get_typcollation(type));
			pair = lappend(pair, ColumnVar(scope->algebra,
										   Compute(&inputs[side], operand)));
		}
		targets = lappend(targets, Define(column, pair));
		columns = lappend_int(columns, column);
		*exprs = lappend(*exprs, ColumnVar(scope->algebra, column));
	}
	rel = MakeRel((Rel){REL_SETOP, .left = inputs[0], .right = inputs[1],
						.targets = targets, .setop = setop});
	if (setop->op == SETOP_UNION && !setop->all)
		rel = MakeDistinct(rel, columns, setop->groupClauses);
	return rel;
}

/* The entry's column if a clause has made it one, or else its expression. */
static Node *
LiftEntry(Scope *scope, TargetEntry *entry)
{
	foreach_node(TargetEntry, key, scope->keys)
	{
		if ((Node *) key->expr == (Node *) entry)
			return ColumnVar(scope->algebra, (int) key->ressortgroupref);
	}
	return LiftExpr((Node *) entry->expr, scope);
}

/* Makes columns of the entries that the clauses refer to. */
static List *
LiftKeys(Scope *scope, List *clauses)
{
	clauses = copyObject(clauses);
	foreach_node(SortGroupClause, clause, clauses)
	{
		TargetEntry *entry =
			get_sortgroupclause_tle(clause, scope->query->targetList);
		Node *expr = LiftEntry(scope, entry);
		int	  column = Compute(&scope->rel, expr);

		scope->keys = lcons(Define(column, entry), scope->keys);
		clause->tleSortGroupRef = column;
	}
	return clauses;
}

typedef struct Search
{
	NodeTag tag;
	List   *found;
} Search;

static bool
SearchLevel(Node *node, Search *search)
{
	if (node == NULL)
		return false;
	if (nodeTag(node) == search->tag)
		search->found = list_append_unique(search->found, node);
	else if (!IsA(node, Aggref))
		expression_tree_walker(node, SearchLevel, search);
	return false;
}

/* The distinct nodes of a kind in the select list and HAVING, not within
 * aggregates. */
static List *
FindInOutput(const Query *query, NodeTag tag)
{
	Search search = {tag};

	SearchLevel((Node *) list_make2(query->targetList, query->havingQual),
				&search);
	return search.found;
}

/* Gives each call a column, and returns their definitions. */
static List *
LiftCalls(Scope *scope, List *calls, const char *name)
{
	List *targets = NIL;

	foreach_ptr(Node, call, calls)
	{
		int column = NewColumnLike(scope->algebra, name, call);

		targets = lappend(targets, Define(column, LiftExpr(call, scope)));
		scope->computed = lappend(scope->computed, Define(column, call));
	}
	return targets;
}

/* Turns references to the select list into columns, in place. */
static void
RenumberKeys(List *list, const Query *query, List *keys)
{
	ListCell *cell;

	foreach(cell, list)
	{
		int i = 0;

		if (!IsA(list, IntList))
		{
			RenumberKeys(lfirst_node(GroupingSet, cell)->content, query, keys);
			continue;
		}
		while (list_nth_node(SortGroupClause, query->groupClause, i)
				   ->tleSortGroupRef != lfirst_int(cell))
			i++;
		lfirst_int(cell) =
			(int) list_nth_node(SortGroupClause, keys, i)->tleSortGroupRef;
	}
}

/*
 * A grouping set returns NULL for the keys that it lacks.  So each key gets a
 * column that nothing else uses, and comes out in yet another.
 */
static int
SeparateKey(Scope *scope, SortGroupClause *key, Rel *group)
{
	Node *value = ColumnVar(scope->algebra, (int) key->tleSortGroupRef);
	int	  input = NewColumnLike(scope->algebra, "key", value);
	int	  output = NewColumnLike(scope->algebra, "key", value);

	scope->rel = MakeProject(scope->rel, list_make1(Define(input, value)));
	key->tleSortGroupRef = input;
	group->targets = lappend(group->targets,
							 Define(output, ColumnVar(scope->algebra, input)));
	return output;
}

/* A primary key among the keys lets a query read its table's other columns. */
static void
AddDependentKeys(Scope *scope, Rel *group)
{
	foreach_ptr(Node, item, FindInOutput(scope->query, T_Var))
	{
		int column = AsColumn(LiftExpr(item, scope));

		if (bms_is_member(column, scope->rel->columns) &&
			!bms_is_member(column, KeyColumns(group->keys)) &&
			OidIsValid(HashFamily(exprType(item))))
			group->keys =
				lappend(group->keys, GroupKey(column, exprType(item)));
	}
}

static void
LiftGrouping(Scope *scope)
{
	Query	 *query = scope->query;
	Rel		  group = {REL_GROUP, .sets = copyObject(query->groupingSets)};
	ListCell *clause;
	ListCell *key;

	group.keys = LiftKeys(scope, query->groupClause);

	/* Whether PostgreSQL tells such keys apart depends on the query's shape. */
	if (group.sets != NIL &&
		bms_num_members(KeyColumns(group.keys)) < list_length(group.keys))
		scope->algebra->refusal =
			"its grouping sets have a key under two names";

	group.targets = LiftCalls(scope, FindInOutput(query, T_Aggref), "agg");
	forboth(clause, query->groupClause, key, group.keys)
	{
		TargetEntry *entry =
			get_sortgroupclause_tle(lfirst(clause), query->targetList);
		int column = (int) lfirst_node(SortGroupClause, key)->tleSortGroupRef;

		if (group.sets != NIL)
			column = SeparateKey(scope, lfirst(key), &group);
		scope->keys = lcons(Define(column, entry), scope->keys);
		scope->computed = lappend(scope->computed, Define(column, entry->expr));
	}
	RenumberKeys(group.sets, query, group.keys);

	foreach_node(GroupingFunc, call, FindInOutput(query, T_GroupingFunc))
	{
		GroupingFunc *lifted = makeNode(GroupingFunc);
		int column = NewColumnLike(scope->algebra, "grouping", (Node *) call);

		lifted->refs = list_copy(call->refs);
		RenumberKeys(lifted->refs, query, group.keys);
		foreach_int(ref, lifted->refs)
			lifted->args =
				lappend(lifted->args, ColumnVar(scope->algebra, ref));
		group.targets = lappend(group.targets, Define(column, lifted));
		scope->computed = lappend(scope->computed, Define(column, call));
	}
	if (query->constraintDeps != NIL && group.sets == NIL)
		AddDependentKeys(scope, &group);

	group.left = scope->rel;
	scope->rel = MakeRel(group);
	LiftCondition(scope, query->havingQual);
}

static void
LiftWindows(Scope *scope)
{
	Rel rel = {REL_WINDOW, .windows = copyObject(scope->query->windowClause)};

	foreach_node(WindowClause, window, rel.windows)
	{
		window->name = window->refname = NULL;
		window->copiedOrder = false;
		window->partitionClause = LiftKeys(scope, window->partitionClause);
		window->orderClause = LiftKeys(scope, window->orderClause);
		window->startOffset = LiftExpr(window->startOffset, scope);
		window->endOffset = LiftExpr(window->endOffset, scope);
	}
	rel.targets =
		LiftCalls(scope, FindInOutput(scope->query, T_WindowFunc), "window");
	rel.left = scope->rel;
	scope->rel = MakeRel(rel);
}

/* DISTINCT, ORDER BY and LIMIT.  Returns the select list's expressions. */
static List *
LiftOutput(Scope *scope)
{
	Query *query = scope->query;
	List  *distinct = LiftKeys(scope, query->distinctClause);
	List  *exprs = NIL;
	Rel	  *input;
	Rel	   sort = {REL_SORT, .limit_option = query->limitOption};

	if (query->hasDistinctOn)
		sort.keys = distinct;
	else if (distinct != NIL)
		scope->rel =
			MakeRel((Rel){REL_GROUP, .left = scope->rel, .keys = distinct});

	sort.order = LiftKeys(scope, query->sortClause);
	sort.limit = LiftExpr(query->limitCount, scope);
	sort.offset = LiftExpr(query->limitOffset, scope);

	/* Their subqueries must be attached below the sort, to keep its order. */
	input = scope->rel;
	foreach_node(TargetEntry, entry, query->targetList)
	{
		if (!entry->resjunk)
			exprs = lappend(exprs, LiftEntry(scope, entry));
	}

	/* On one server they also keep the order of a subquery in FROM. */
	if (scope->rel != input && !sort.keys && !sort.order &&
		bms_is_subset(KeyColumns(OrderOf(input)), input->columns))
		sort.order = OrderOf(input);
	sort.left = scope->rel;
	if (sort.keys || sort.order || sort.limit || sort.offset)
		scope->rel = MakeRel(sort);
	return exprs;
}

static Rel *
LiftLevel(Algebra *algebra, Scope *parent, Query *query, List **exprs)
{
	Scope scope = {algebra, parent, query};

	check_stack_depth();
	scope.entries = palloc0(sizeof(List *) * (list_length(query->rtable) + 1));
	scope.shared = palloc0(sizeof(LeafSource *) * list_length(query->cteList));
	foreach_node(RangeTblEntry, rte, query->rtable)
	{
		if (PermissionOf(query, rte) != NULL)
			CopyRangeEntry(algebra->checks, query, rte);
	}

	if (query->setOperations == NULL)
		LiftFrom(&scope);
	else
	{
		/* The select list reads the result as if it were the leftmost input. */
		Node *leftmost = query->setOperations;

		while (IsA(leftmost, SetOperationStmt))
			leftmost = ((SetOperationStmt *) leftmost)->larg;
		scope.rel = LiftSetOperation(
			&scope, query->setOperations,
			&scope.entries[((RangeTblRef *) leftmost)->rtindex]);
	}

	if (query->hasAggs || query->groupClause || query->groupingSets ||
		query->havingQual)
		LiftGrouping(&scope);
	if (query->hasWindowFuncs)
		LiftWindows(&scope);
	*exprs = LiftOutput(&scope);
	return scope.rel;
}

Rel *
LiftQuery(Algebra *algebra, Query *query, List **outputs)
{
	List *exprs;
	Rel	 *rel = LiftLevel(algebra, NULL, query, &exprs);

	*outputs = ComputeAll(&rel, exprs);
	if (!bms_is_empty(rel->outer))
		algebra->refusal = "it reads a column that it does not group by";
	return rel;
}
