/*
 * shippable.c
 *	  Rule: send only what means the same on the node.  The default is no.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/shippable.h"
#include "planner/session.h"

static bool
NodesHave(Algebra *algebra, Oid catalog, Oid object)
{
	const ShardedTable *table;

	if (object < FirstGenbkiObjectId)
		return true;
	table = linitial(algebra->tables);
	return table->extensions != NIL &&
		   list_member_oid(table->extensions,
						   getExtensionOfObject(catalog, object));
}

/*
 * Not records, whose shape is local, nor names of objects, such as regclass,
 * nor what cannot be read back, such as pg_node_tree.
 */
static bool
IsPortableType(Algebra *algebra, Oid type)
{
	Oid	 element = get_element_type(type);
	Oid	 input;
	Oid	 parameter;
	char kind;

	if (OidIsValid(element))
		type = element;
	kind = get_typtype(type);
	if (!NodesHave(algebra, TypeRelationId, type) || kind == TYPTYPE_PSEUDO ||
		kind == TYPTYPE_COMPOSITE || type == ACLITEMOID ||
		(TypeCategory(type) == TYPCATEGORY_INTERNAL && type != CHAROID))
		return false;
	getTypeInputInfo(type, &input, &parameter);
	return get_typlen(type) != sizeof(Oid) ||
		   func_volatile(input) == PROVOLATILE_IMMUTABLE || type == DATEOID;
}

bool
IsPortableCollation(Oid collation)
{
	char *name;

	if (!OidIsValid(collation) || collation == DEFAULT_COLLATION_OID ||
		collation >= FirstGenbkiObjectId)
		return false;
	name = get_collation_name(collation);
	return strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0;
}

/* Do the nodes order text, and know its letters, as the collation does here? */
static bool
CollatesAlike(Algebra *algebra, Oid collation)
{
	if (collation != DEFAULT_COLLATION_OID)
		return !OidIsValid(collation) || IsPortableCollation(collation);
	if (!algebra->asked_collation)
		algebra->nodes_collate_alike = NodesShareCollation(algebra->user);
	algebra->asked_collation = true;
	return algebra->nodes_collate_alike;
}

/* These give one result under all deterministic collations. */
static bool
IgnoresCollation(Oid function)
{
	static const Oid functions[] = {F_TEXTEQ,
									F_TEXTNE,
									F_BPCHAREQ,
									F_BPCHARNE,
									F_TEXTLIKE,
									F_TEXTNLIKE,
									F_BPCHARLIKE,
									F_BPCHARNLIKE,
									F_TEXTCAT,
									F_TEXT_BPCHAR,
									F_LENGTH_TEXT,
									F_SUBSTR_TEXT_INT4_INT4,
									F_COUNT_ANY,
									F_TEXTEQNAME,
									F_ARRAY_AGG_ANYNONARRAY,
									F_SUBSTRING_TEXT_INT4_INT4};

	for (int i = 0; i < lengthof(functions); i++)
	{
		if (functions[i] == function)
			return true;
	}
	return false;
}

/* Is its text a matter only of the settings that nodes are sent? */
static bool
PrintsAlike(Oid type)
{
	return type == BOOLOID || type == INT2OID || type == INT4OID ||
		   type == INT8OID || type == NUMERICOID || type == TEXTOID ||
		   type == VARCHAROID || type == BPCHAROID || type == UUIDOID ||
		   type == DATEOID || type == JSONBOID;
}

/* Stable functions that depend on nothing but the time zone or DateStyle. */
static bool
DependsOnSentSettings(Oid function, List *args)
{
	Oid *types;
	int	 count;
	bool zoned = get_func_signature(function, &types, &count) == TIMESTAMPTZOID;

	if (function == F_CONCAT || function == F_CONCAT_WS ||
		function == F_TEXTANYCAT || function == F_ANYTEXTCAT)
	{
		foreach_ptr(Node, arg, args)
		{
			if (!PrintsAlike(exprType(arg)))
				return false;
		}
		return true;
	}

	/* Of formats, only TM reads the locale. */
	if (function == F_TO_CHAR_TIMESTAMPTZ_TEXT ||
		function == F_TO_CHAR_TIMESTAMP_TEXT)
	{
		Const *format = lsecond(args);

		return IsA(format, Const) && !format->constisnull &&
			   !strcasestr(TextDatumGetCString(format->constvalue), "TM");
	}
	if (function >= FirstGenbkiObjectId || count == 0 ||
		function == F_AGE_TIMESTAMPTZ || function == F_TO_TIMESTAMP_TEXT_TEXT ||
		strncmp(get_func_name(function), "pg_", 3) == 0)
		return false;
	for (int i = 0; i < count; i++)
		zoned |= types[i] == TIMESTAMPTZOID;
	return zoned;
}

static bool
CanShipCall(Algebra *algebra, Oid function, List *args, Oid collation)
{
	char volatility = func_volatile(function);

	if (!NodesHave(algebra, ProcedureRelationId, function) ||
		volatility == PROVOLATILE_VOLATILE ||
		(volatility == PROVOLATILE_STABLE &&
		 !DependsOnSentSettings(function, args)))
		return false;
	if (IgnoresCollation(function))
		return IsDeterministic(collation);
	if (function == F_JSONB_LT || function == F_JSONB_LE ||
		function == F_JSONB_GT || function == F_JSONB_GE)
		return CollatesAlike(algebra, DEFAULT_COLLATION_OID);
	return CollatesAlike(algebra, collation);
}

static bool
CanShipOp(Algebra *algebra, Oid opno, List *args, Oid collation)
{
	return NodesHave(algebra, OperatorRelationId, opno) &&
		   CanShipCall(algebra, get_opcode(opno), args, collation);
}

/* Can a node compare values of the expression's type with the operator? */
static bool
CanCompare(Algebra *algebra, Node *expr, Oid opno)
{
	return IsPortableType(algebra, getBaseType(exprType(expr))) &&
		   CanShipOp(algebra, opno, NIL, exprCollation(expr));
}

static bool
CanShipAggregate(Algebra *algebra, Aggref *call)
{
	foreach_node(SortGroupClause, key, call->aggorder)
	{
		if (!CanCompare(algebra, get_sortgroupclause_expr(key, call->args),
						key->sortop))
			return false;
	}

	/* DISTINCT sorts, and for all but count() the order may show. */
	foreach_node(SortGroupClause, key, call->aggdistinct)
	{
		if (!CanCompare(algebra, get_sortgroupclause_expr(key, call->args),
						call->aggfnoid == F_COUNT_ANY ? key->eqop
													  : key->sortop))
			return false;
	}

	/* Aggregates all claim to be immutable, but those for JSON print values. */
	return call->aggtype != JSONOID && call->aggtype != JSONBOID &&
		   CanShipCall(algebra, call->aggfnoid, NIL, call->inputcollid);
}

/*
 * Some syntax has no place for an operator's schema, and a node looks only in
 * pg_catalog.  There, citext would be compared as text.
 */
static bool
IsBuiltinOperator(const void *expr)
{
	return ((const OpExpr *) expr)->opno < FirstGenbkiObjectId;
}

/* A comparison of rows names one operator for all their columns. */
static bool
CanWriteTest(const SubLink *link)
{
	foreach_node(OpExpr, pair,
				 link->testexpr && IsA(link->testexpr, BoolExpr)
					 ? ((BoolExpr *) link->testexpr)->args
					 : NIL)
	{
		if (!IsBuiltinOperator(pair))
			return false;
	}
	return true;
}

/* The planner may have simplified CASE x WHEN into what SQL cannot say. */
static bool
CanWriteCase(const CaseExpr *expr)
{
	foreach_node(CaseWhen, when, expr->arg ? expr->args : NIL)
	{
		if (!IsA(when->expr, OpExpr) || !IsBuiltinOperator(when->expr) ||
			!IsA(strip_implicit_coercions(get_leftop(when->expr)),
				 CaseTestExpr))
			return false;
	}
	return true;
}

/* Is the node's own work shippable, whatever its arguments are? */
static bool
CanShipNode(Algebra *algebra, Node *node)
{
	switch (nodeTag(node))
	{
		case T_Const:
			/* Money is written in the locale's way. */
			return exprType(node) != MONEYOID &&
				   exprType(node) != MONEYARRAYOID &&
				   (exprCollation(node) == get_typcollation(exprType(node)) ||
					IsPortableCollation(exprCollation(node)));
		case T_Param:
			return ((Param *) node)->paramkind == PARAM_SUBLINK;
		case T_FuncExpr:
			return CanShipCall(algebra, ((FuncExpr *) node)->funcid,
							   ((FuncExpr *) node)->args,
							   exprInputCollation(node));
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return (IsA(node, OpExpr) || IsBuiltinOperator(node)) &&
				   CanShipOp(algebra, ((OpExpr *) node)->opno,
							 ((OpExpr *) node)->args, exprInputCollation(node));
		case T_ScalarArrayOpExpr:
			return CanShipOp(algebra, ((ScalarArrayOpExpr *) node)->opno,
							 ((ScalarArrayOpExpr *) node)->args,
							 exprInputCollation(node));
		case T_Aggref:
			return CanShipAggregate(algebra, (Aggref *) node);
		case T_WindowFunc:
			return exprType(node) != JSONOID && exprType(node) != JSONBOID &&
				   CanShipCall(algebra, ((WindowFunc *) node)->winfnoid, NIL,
							   exprInputCollation(node));
		case T_MinMaxExpr:
			return CollatesAlike(algebra, exprInputCollation(node));
		case T_CollateExpr:
			return IsPortableCollation(exprCollation(node));
		case T_RelabelType:
		{
			/* A change of collation would be lost in the SQL. */
			Oid from = exprCollation((Node *) ((RelabelType *) node)->arg);

			return !OidIsValid(from) || from == exprCollation(node);
		}
		case T_CoerceViaIO:
			/* As a date, "today" would be the node's. */
			return PrintsAlike(
					   exprType((Node *) ((CoerceViaIO *) node)->arg)) &&
				   PrintsAlike(exprType(node)) && exprType(node) != DATEOID;
		case T_CaseExpr:
			return CanWriteCase((CaseExpr *) node);
		case T_SubscriptingRef:
			return ((SubscriptingRef *) node)->refassgnexpr == NULL;
		case T_Var:
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_GroupingFunc:
		case T_NullTest:
			return true;
		default:
			return false;
	}
}

/* Nodes that only hold expressions together. */
static bool
IsStructure(const Node *node)
{
	return IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen) ||
		   IsA(node, SortGroupClause) || IsA(node, WindowClause) ||
		   IsA(node, SubLink) || IsA(node, NamedArgExpr);
}

/* Does the collation come from the expression's columns, constants or types? */
static bool
BringsCollation(Node *node, Oid *collation)
{
	if (node == NULL ||
		(!IsStructure(node) && exprCollation(node) != *collation))
		return false;
	if (IsA(node, Var) || IsA(node, Const) || IsA(node, Param) ||
		IsA(node, CollateExpr) || IsA(node, CaseTestExpr) ||
		(!IsStructure(node) && get_typcollation(exprType(node)) == *collation))
		return true;
	return expression_tree_walker(node, BringsCollation, collation);
}

/*
 * A node works out a call's collation from its arguments.  A condition that was
 * moved into one input of a UNION may have it from the other.
 */
static bool
KeepsCollation(Node *call)
{
	Oid collation = exprInputCollation(call);

	return !OidIsValid(collation) ||
		   expression_tree_walker(call, BringsCollation, &collation);
}

static bool
NeedsRow(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		   IsA(node, GroupingFunc) || IsA(node, CaseTestExpr) ||
		   IsA(node, SubLink) || IsA(node, SubPlan) ||
		   (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_SUBLINK) ||
		   expression_tree_walker(node, NeedsRow, context);
}

static bool
CanBeParameter(Algebra *algebra, Node *node)
{
	return !IsStructure(node) && !NeedsRow(node, NULL) &&
		   IsPortableType(algebra, exprType(node)) &&
		   exprCollation(node) == get_typcollation(exprType(node)) &&
		   !contain_volatile_functions(node);
}

typedef struct Shipping
{
	Algebra *algebra;
	List   **params; /* NULL if none may be made */
} Shipping;

/* Any column may be tested for NULL, and a domain read as its base type. */
static bool
IgnoresColumnType(Algebra *algebra, Node *node)
{
	if (IsA(node, NullTest))
		return IsA(((NullTest *) node)->arg, Var) &&
			   !((NullTest *) node)->argisrow;
	if (IsA(node, RelabelType))
		return IsA(((RelabelType *) node)->arg, Var) &&
			   IsPortableType(algebra, exprType(node)) &&
			   CanShipNode(algebra, node);
	return false;
}

static bool
FindUnshippable(Node *node, Shipping *shipping)
{
	Algebra *algebra = shipping->algebra;

	if (node == NULL || IgnoresColumnType(algebra, node))
		return false;
	if (IsA(node, SubLink) && !CanWriteTest((SubLink *) node))
		return true;
	if ((IsStructure(node) ||
		 (CanShipNode(algebra, node) && KeepsCollation(node) &&
		  IsPortableType(algebra, exprType(node)))) &&
		!expression_tree_walker(node, FindUnshippable, shipping))
		return false;
	return shipping->params == NULL || !CanBeParameter(algebra, node);
}

bool
CanShipExpr(Algebra *algebra, void *expr)
{
	List	*params = NIL;
	Shipping shipping = {algebra, &params};

	return !FindUnshippable(expr, &shipping);
}

static Node *
MakeParameters(Node *node, Shipping *shipping)
{
	Shipping as_it_is = {shipping->algebra};
	Param	*param;

	if (node == NULL || !CanBeParameter(shipping->algebra, node))
		return expression_tree_mutator(node, MakeParameters, shipping);
	if (!FindUnshippable(node, &as_it_is))
		return node;

	/* Equal expressions must stay equal, for GROUP BY to match them. */
	*shipping->params = list_append_unique(*shipping->params, node);
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramtype = exprType(node);
	param->paramtypmod = -1;
	param->paramcollid = exprCollation(node);
	while (!equal(list_nth(*shipping->params, param->paramid++), node))
		;
	return (Node *) param;
}

void *
Parameterize(Algebra *algebra, void *expr, List **params)
{
	Shipping shipping = {algebra, params};

	return MakeParameters(expr, &shipping);
}

static bool
CanGroupBy(Algebra *algebra, List *keys)
{
	foreach_node(SortGroupClause, key, keys)
	{
		if (!CanCompare(algebra, ColumnVar(algebra, (int) key->tleSortGroupRef),
						key->eqop))
			return false;
	}
	return true;
}

static bool
CanSortBy(Algebra *algebra, List *keys)
{
	foreach_node(SortGroupClause, key, keys)
	{
		if (!CanCompare(algebra, ColumnVar(algebra, (int) key->tleSortGroupRef),
						key->sortop))
			return false;
	}
	return true;
}

/* In SQL, an aggregate of outer columns alone belongs to the outer query. */
static bool
HasOuterAggregate(const Rel *rel)
{
	foreach_node(TargetEntry, target,
				 rel->kind == REL_GROUP ? rel->targets : NIL)
	{
		Bitmapset *read = ColumnsIn(target);

		if (!bms_is_empty(read) && !bms_overlap(read, rel->left->columns))
			return true;
	}
	return false;
}

static bool
CanShipSetOperation(const Rel *rel)
{
	ListCell *target;
	ListCell *key;

	forboth(target, rel->targets, key,
			IsUnionAll(rel) ? NIL : rel->setop->groupClauses)
	{
		int column = (int) lfirst_node(TargetEntry, target)->ressortgroupref;

		if (!CanCompare(rel->algebra, ColumnVar(rel->algebra, column),
						lfirst_node(SortGroupClause, key)->eqop))
			return false;
	}
	return true;
}

bool
CanShipOperator(const Rel *rel)
{
	Algebra *algebra = rel->algebra;

	if (rel->kind == REL_SETOP)
		return CanShipSetOperation(rel);
	if (rel->kind == REL_SUBQUERY &&
		!IsPortableType(algebra, SubqueryType(rel)))
		return false;
	foreach_node(WindowClause, window, rel->windows)
	{
		if (!CanGroupBy(algebra, window->partitionClause) ||
			!CanSortBy(algebra, window->orderClause))
			return false;
	}

	/* Older releases write WITH TIES in a way that they cannot read back. */
	if (rel->kind == REL_SORT && rel->limit_option == LIMIT_OPTION_WITH_TIES)
		return false;
	return CanGroupBy(algebra, rel->keys) && CanSortBy(algebra, rel->order) &&
		   !HasOuterAggregate(rel) && CanShipExpr(algebra, ExpressionsOf(rel));
}

bool
CanSendRows(const Rel *rel)
{
	foreach_int(column, ColumnList(rel->columns))
	{
		Oid type = exprType(ColumnVar(rel->algebra, column));

		if (!IsPortableType(rel->algebra, getBaseType(type)))
			return false;
	}
	return true;
}

static bool
IsNotBuiltin(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

static bool
FindOtherCall(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return check_functions_in_node(node, IsNotBuiltin, NULL) ||
		   expression_tree_walker(node, FindOtherCall, context);
}

bool
CallsOnlyBuiltins(Node *expr)
{
	return !FindOtherCall(expr, NULL);
}
