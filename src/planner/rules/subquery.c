/*
 * subquery.c
 *	  Rule: a subquery that is no join runs where its outer row is.
 *
 * What is not correlated is computed once, and broadcast: NOT IN and ALL need
 * every row, since one NULL anywhere decides.  The exception is a part that is
 * hashed like the outer rows, directly below a correlated equality on its key.
 * All the rows that pass are in the outer row's instance already.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/shippable.h"
#include "planner/rules/rules.h"

typedef struct Bringing
{
	const Rel  *host; /* the outer rows */
	Distributor distribute;
	const char *rule;
} Bringing;

static bool
IsSorted(const Rel *rel)
{
	while (rel->kind == REL_PROJECT || rel->kind == REL_FILTER ||
		   rel->kind == REL_FENCE || rel->kind == REL_SUBQUERY ||
		   rel->kind == REL_SHARED || (rel->kind == REL_SORT && !rel->order))
		rel = rel->left ? rel->left : rel->source->shared;
	return rel->order != NIL;
}

/* An exchange keeps no order, which ARRAY, an aggregate or a LIMIT may show. */
static bool
CanRunOnNodes(const Rel *rel, bool shows_order)
{
	check_stack_depth();
	if (rel == NULL)
		return true;
	if (bms_is_empty(rel->outer))
		return CanSendRows(rel) && !(shows_order && IsSorted(rel));
	return CanShipOperator(rel) && CanRunOnNodes(rel->left, true) &&
		   CanRunOnNodes(rel->right, true);
}

static bool
ReturnsArray(const Rel *rel)
{
	return rel->kind == REL_SUBQUERY &&
		   type_is_array(exprType(
			   ColumnVar(rel->algebra,
						 bms_singleton_member(ColumnsDefined(rel->targets)))));
}

/* Local tables have their indexes on the coordinator, and none elsewhere. */
static bool
ReadsOnlyLocalTables(const Rel *rel)
{
	check_stack_depth();
	return rel == NULL ||
		   (rel->kind != REL_SHARDED && rel->kind != REL_SHARED &&
			ReadsOnlyLocalTables(rel->left) &&
			ReadsOnlyLocalTables(rel->right));
}

/* Brings a subquery's input to the outer rows; "quals" are applied next. */
static Rel *
Bring(Rel *rel, List *quals, Bringing *bringing)
{
	const Rel *host = bringing->host;
	Rel		  *left;

	check_stack_depth();
	if (rel == NULL)
		return NULL;
	if (!bms_is_empty(rel->outer))
	{
		left = Bring(rel->left, rel->kind == REL_FILTER ? rel->quals : NIL,
					 bringing);
		return Place(rel, left, Bring(rel->right, NIL, bringing), host->spread,
					 NULL);
	}

	rel = bringing->distribute(rel);
	if (IsSingle(host))
		return GatherRows(rel);
	if (!HashedAlike(host, rel,
					 EqualitiesBetween(quals, host->columns, rel->columns)))
		return BroadcastRows(rel, host);
	bringing->rule = "colocated subquery";
	return rel;
}

Rel *
PlaceSubquery(const Rel *rel, Rel *left, Distributor distribute)
{
	Bringing bringing = {left, distribute, "broadcast subquery"};
	Rel		*right;

	if (IsSingle(left) || !CanShipOperator(rel) ||
		!CanRunOnNodes(rel->right, ReturnsArray(rel)) ||
		(IsLateral(rel) && ReadsOnlyLocalTables(rel->right)))
		bringing.host = left = GatherRows(left);
	right = Bring(rel->right, NIL, &bringing);
	return Place(rel, left, right, left->spread,
				 IsSingle(left) ? NULL : bringing.rule);
}
