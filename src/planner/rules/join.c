/*
 * join.c
 *	  Rule: a join runs on the nodes if matching rows are sure to meet there.
 *
 *						hashed alike	broadcast		shuffle
 *	inner				yes				either side		either side, or both
 *	left, semi, anti	yes				not the kept	either side, or both
 *	full				yes				no				either side, or both
 *
 * A kept row that was broadcast would be returned by every instance.  Of the
 * ways that are allowed, the one that moves least is taken.
 */
#include "postgres.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/shippable.h"
#include "planner/rules/rules.h"

/* After an inner join, a column equal to part of the key is that part too. */
static Spread
WithEqualColumns(Spread spread, List *equalities)
{
	List *key = NIL;

	foreach_ptr(Bitmapset, part, spread.key)
	{
		Bitmapset *wider = bms_copy(part);

		foreach_ptr(Equality, equality, equalities)
		{
			int a = AsColumn(equality->left);
			int b = AsColumn(equality->right);

			if (a && b && (bms_is_member(a, part) || bms_is_member(b, part)))
				wider = bms_add_member(bms_add_member(wider, a), b);
		}
		key = lappend(key, wider);
	}
	spread.key = key;
	return spread;
}

/* The side that an outer join fills with NULLs is no longer hashed. */
static Rel *
JoinOnNodes(const Rel *join, Rel *left, Rel *right, List *equalities,
			const char *rule)
{
	Spread spread =
		left->spread.kind == SPREAD_REPLICATED ? right->spread : left->spread;

	if (join->join_type == JOIN_FULL)
		spread = Scattered(spread);
	else if (join->join_type == JOIN_INNER)
		spread = WithEqualColumns(spread, equalities);
	return Place(join, left, right, spread, rule);
}

static Rel *
CheapestShuffle(const Rel *join, Rel *left, Rel *right, List *equalities)
{
	List *to_left = CanSendRows(right) ? MatchKey(left, equalities) : NIL;
	List *to_right = CanSendRows(left) ? MatchKey(right, equalities) : NIL;
	List *keys[2] = {NIL, NIL};
	Rel	 *best = NULL;

	if (to_left != NIL)
		best = JoinOnNodes(join, left, ShuffleRows(right, to_left, left),
						   equalities, "shuffle join");
	if (to_right != NIL)
		best =
			Cheaper(best, JoinOnNodes(join, ShuffleRows(left, to_right, right),
									  right, equalities, "shuffle join"));
	if (best != NULL || equalities == NIL || !CanSendRows(left) ||
		!CanSendRows(right))
		return best;

	foreach_ptr(Equality, equality, equalities)
	{
		keys[0] = lappend(keys[0], equality->left);
		keys[1] = lappend(keys[1], equality->right);
	}
	return JoinOnNodes(join, ShuffleRows(left, keys[0], NULL),
					   ShuffleRows(right, keys[1], NULL), equalities,
					   "join of both sides hashed");
}

static Rel *
CheapestBroadcast(const Rel *join, Rel *left, Rel *right, List *equalities)
{
	Rel *best = NULL;

	if (join->join_type != JOIN_FULL && !IsSingle(left) && CanSendRows(right))
		best = JoinOnNodes(join, left, BroadcastRows(right, left), equalities,
						   "broadcast join");
	if (join->join_type == JOIN_INNER && !IsSingle(right) && CanSendRows(left))
		best = Cheaper(best, JoinOnNodes(join, BroadcastRows(left, right),
										 right, equalities, "broadcast join"));
	return best;
}

Rel *
PlaceJoin(const Rel *join, Rel *left, Rel *right)
{
	List *equalities;
	Rel	 *best;

	if ((IsSingle(left) && IsSingle(right)) || !CanShipOperator(join))
		return PlaceOnCoordinator(join, left, right);

	equalities = EqualitiesBetween(join->quals, left->columns, right->columns);
	if (HashedAlike(left, right, equalities))
		return JoinOnNodes(join, left, right, equalities, "colocated join");

	best = Cheaper(CheapestBroadcast(join, left, right, equalities),
				   CheapestShuffle(join, left, right, equalities));
	return Cheaper(best, PlaceOnCoordinator(join, left, right));
}
