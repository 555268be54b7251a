/*
 * subquery.c
 *	  Rule: a subquery that is no join runs where its outer row is.
 *
 * What is not correlated is computed once, and broadcast: NOT IN and ALL need
 * every row, since one NULL anywhere decides.  The exception is a part that is
 * hashed like the outer rows, directly below a correlated equality on its key.
 * All the rows that pass are in the outer row's instance already.  For other
 * correlated equalities, see matches.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/shippable.h"
#include "planner/rules/rules.h"

/* An exchange keeps no order, which ARRAY, an aggregate or a LIMIT may show. */
static bool
CanRunOnNodes(const Rel *rel, bool shows_order)
{
	check_stack_depth();
	if (rel == NULL)
		return true;
	if (bms_is_empty(rel->outer))
		return CanSendRows(rel) && !(shows_order && OrderOf(rel) != NIL);
	return CanShipOperator(rel) && CanRunOnNodes(rel->left, true) &&
		   CanRunOnNodes(rel->right, true);
}

static bool
ReturnsArray(const Rel *rel)
{
	return rel->kind == REL_SUBQUERY && type_is_array(SubqueryType(rel));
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

/* Distributes the parts of a subquery that are computed once. */
static Rel *
PlaceParts(Rel *rel, Host *host)
{
	Rel *left;

	check_stack_depth();
	if (rel == NULL)
		return NULL;
	if (bms_is_empty(rel->outer))
		return host->distribute(rel);

	left = PlaceParts(rel->left, host);
	rel = Narrow(WithInputs(rel, left, PlaceParts(rel->right, host)),
				 rel->columns);
	if (rel->kind != REL_FILTER || !bms_is_empty(left->outer) ||
		(IsSingle(host->rel) && ReadsOnlyLocalTables(left)))
		return rel;
	return MeetMatches(rel, host);
}

/* Brings those parts to the outer rows; "quals" are applied next. */
static Rel *
Bring(Rel *rel, List *quals, const Rel *outer, const char **rule)
{
	Rel *left;

	check_stack_depth();
	if (rel == NULL || rel->kind == REL_UNNEST)
		return rel;
	if (!bms_is_empty(rel->outer))
	{
		left = Bring(rel->left, rel->kind == REL_FILTER ? rel->quals : NIL,
					 outer, rule);
		return Place(rel, left, Bring(rel->right, NIL, outer, rule),
					 outer->spread, NULL);
	}

	if (IsSingle(outer))
		return GatherRows(rel);
	if (HashedAlike(outer, rel,
					EqualitiesBetween(quals, outer->columns, rel->columns)))
	{
		*rule = "colocated subquery";
		return rel;
	}
	*rule = *rule ? *rule : "broadcast subquery";
	return BroadcastRows(rel, outer);
}

Rel *
PlaceSubquery(const Rel *rel, Rel *left, Distributor distribute)
{
	Host		host = {.distribute = distribute};
	const char *rule = NULL;
	Rel		   *right;

	host.stays = !CanShipOperator(rel) ||
				 !CanRunOnNodes(rel->right, ReturnsArray(rel)) ||
				 (IsLateral(rel) && ReadsOnlyLocalTables(rel->right));
	host.guarded =
		rel->kind == REL_SUBQUERY &&
		!IsA(linitial_node(TargetEntry, rel->targets)->expr, SubLink);
	host.rel = host.stays ? GatherRows(left) : left;

	right = PlaceParts(rel->right, &host);
	right = Bring(right, NIL, host.rel, &rule);
	return Place(rel, host.rel, right, host.rel->spread, rule);
}
