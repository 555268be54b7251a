/*
 * equality.c
 *	  Recognizing and making equalities of a hash operator family.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/rel.h"

Oid
HashFamily(Oid type)
{
	TypeCacheEntry *entry;

	/* Enums hash by OID, also inside arrays, and OIDs differ among servers. */
	type = getBaseType(type);
	if (type >= FirstGenbkiObjectId || get_typtype(type) != TYPTYPE_BASE ||
		type_is_array(type))
		return InvalidOid;
	entry = lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC);
	return OidIsValid(entry->hash_extended_proc) ? entry->hash_opf : InvalidOid;
}

bool
IsDeterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

Node *
StripRelabel(Node *expr)
{
	while (IsA(expr, RelabelType))
	{
		Node *arg = (Node *) ((RelabelType *) expr)->arg;

		if (HashFamily(exprType(arg)) != HashFamily(exprType(expr)))
			break;
		expr = arg;
	}
	return expr;
}

/* Grouping by an operand goes by its own collation, so that counts too. */
static bool
HashesUnder(Oid opno, Node *operand)
{
	Oid family = HashFamily(exprType(operand));

	return OidIsValid(family) && op_in_opfamily(opno, family) &&
		   IsDeterministic(exprCollation(operand));
}

Equality *
AsEquality(Node *qual)
{
	OpExpr	 *op = (OpExpr *) qual;
	Equality *equality;

	if (!IsA(qual, OpExpr) || list_length(op->args) != 2 ||
		!IsDeterministic(op->inputcollid) ||
		!HashesUnder(op->opno, linitial(op->args)) ||
		!HashesUnder(op->opno, lsecond(op->args)))
		return NULL;
	equality = palloc(sizeof(Equality));
	*equality = (Equality){op, StripRelabel(linitial(op->args)),
						   StripRelabel(lsecond(op->args))};
	return equality;
}

static bool
ReadsOnly(Node *expr, const Bitmapset *columns)
{
	Bitmapset *read = ColumnsIn(expr);

	return !bms_is_empty(read) && bms_is_subset(read, columns);
}

List *
EqualitiesBetween(List *quals, const Bitmapset *left, const Bitmapset *right)
{
	List *equalities = NIL;

	foreach_ptr(Node, qual, quals)
	{
		Equality *equality = AsEquality(qual);

		if (equality == NULL)
			continue;
		if (!ReadsOnly(equality->left, left))
			*equality =
				(Equality){equality->qual, equality->right, equality->left};
		if (ReadsOnly(equality->left, left) &&
			ReadsOnly(equality->right, right))
			equalities = lappend(equalities, equality);
	}
	return equalities;
}

/* An operand as the type that its operator class takes, as text for varchar. */
static Expr *
AsOperand(Node *expr)
{
	Oid type =
		lookup_type_cache(getBaseType(exprType(expr)), TYPECACHE_HASH_OPFAMILY)
			->hash_opintype;

	if (type == exprType(expr))
		return (Expr *) expr;
	return (Expr *) makeRelabelType((Expr *) expr, type, -1,
									exprCollation(expr), COERCE_IMPLICIT_CAST);
}

Node *
MakeEquality(Node *a, Node *b, Oid collation)
{
	Expr *left = AsOperand(a);
	Expr *right = AsOperand(b);
	Oid	  opno =
		get_opfamily_member(HashFamily(exprType(a)), exprType((Node *) left),
							exprType((Node *) right), HTEqualStrategyNumber);

	if (!OidIsValid(opno))
		return NULL;
	return (Node *) make_opclause(opno, BOOLOID, false, left, right, InvalidOid,
								  collation);
}

SortGroupClause *
GroupKey(int column, Oid type)
{
	SortGroupClause *key = makeNode(SortGroupClause);

	key->tleSortGroupRef = column;
	get_sort_group_operators(type, false, false, false, &key->sortop,
							 &key->eqop, NULL, &key->hashable);
	return key;
}
