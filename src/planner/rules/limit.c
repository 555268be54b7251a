/*
 * limit.c
 *	  Rule: each instance keeps only the rows that could be among the first.
 *
 * Those are its own first LIMIT plus OFFSET, and for DISTINCT ON, its own first
 * of each key.  The coordinator then sorts and picks again.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "planner/algebra/shippable.h"
#include "planner/rules/rules.h"

/* So that a sum of two cannot overflow.  It also makes no limit a large one. */
static Node *
Capped(Node *count)
{
	MinMaxExpr *least = makeNode(MinMaxExpr);

	least->minmaxtype = INT8OID;
	least->op = IS_LEAST;
	least->args = list_make2(count, BigintConst(PG_INT64_MAX / 2));
	return (Node *) least;
}

static Node *
RowsNeeded(const Rel *sort)
{
	Node *count = sort->limit;

	if (count != NULL && sort->offset != NULL)
		count = (Node *) makeFuncExpr(
			F_INT8PL, INT8OID,
			list_make2(Capped(count), Capped(OrZero(sort->offset))), InvalidOid,
			InvalidOid, COERCE_EXPLICIT_CALL);
	return eval_const_expressions(NULL, count);
}

Rel *
PlaceSort(const Rel *sort, Rel *input)
{
	Rel first = *sort;

	if (IsSingle(input) || (sort->limit == NULL && sort->keys == NIL) ||
		!CanShipOperator(sort))
		return PlaceOnCoordinator(sort, input, NULL);

	first.limit = RowsNeeded(sort);
	first.offset = NULL;
	first.columns = input->columns;
	input = Place(&first, input, NULL, input->spread, "limit in each instance");
	return PlaceOnCoordinator(sort, input, NULL);
}
