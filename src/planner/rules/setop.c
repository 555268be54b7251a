/*
 * setop.c
 *	  Rule: a set operation runs where equal rows are sure to meet.
 *
 * UNION ALL compares nothing, so it only needs inputs in the same buckets.
 * INTERSECT and EXCEPT need them hashed alike, by the same positions.
 */
#include "postgres.h"

#include "planner/algebra/shippable.h"
#include "planner/rules/rules.h"

/* The result is hashed by the positions that hold the key in both inputs. */
static Spread
CommonSpread(const Rel *setop, const Rel *left, const Rel *right)
{
	Spread	  spread = Scattered(left->spread);
	ListCell *a;
	ListCell *b;

	if (left->spread.kind != SPREAD_HASHED ||
		list_length(left->spread.key) != list_length(right->spread.key))
		return spread;
	forboth(a, left->spread.key, b, right->spread.key)
	{
		Bitmapset *part = NULL;

		foreach_node(TargetEntry, target, setop->targets)
		{
			if (bms_is_member(AsColumn(SetOperand(target, 0)), lfirst(a)) &&
				bms_is_member(AsColumn(SetOperand(target, 1)), lfirst(b)))
				part = bms_add_member(part, (int) target->ressortgroupref);
		}
		if (part == NULL)
			return Scattered(spread);
		spread.key = lappend(spread.key, part);
	}
	spread.kind = SPREAD_HASHED;
	return spread;
}

/* NULL if it is not possible, or not worth it. */
static Rel *
HashBoth(const Rel *setop, Rel *left, Rel *right)
{
	Bitmapset *hashable =
		ColumnsIn(HashableColumns(setop, ColumnsDefined(setop->targets)));
	List *keys[2] = {NIL, NIL};

	if (hashable == NULL || left->rows + right->rows < FEW_ROWS ||
		!CanSendRows(left) || !CanSendRows(right))
		return NULL;
	foreach_node(TargetEntry, target, setop->targets)
	{
		if (!bms_is_member((int) target->ressortgroupref, hashable))
			continue;
		keys[0] = lappend(keys[0], SetOperand(target, 0));
		keys[1] = lappend(keys[1], SetOperand(target, 1));
	}
	left = ShuffleRows(left, keys[0], NULL);
	right = ShuffleRows(right, keys[1], NULL);
	return Place(setop, left, right, CommonSpread(setop, left, right),
				 "set operation of both sides hashed");
}

Rel *
PlaceSetOperation(const Rel *setop, Rel *left, Rel *right)
{
	Rel *hashed = NULL;

	if ((IsSingle(left) && IsSingle(right)) || !CanShipOperator(setop))
		return PlaceOnCoordinator(setop, left, right);
	if (SameBuckets(left, right))
	{
		Spread spread = CommonSpread(setop, left, right);

		if (IsUnionAll(setop))
			return Place(setop, left, right, spread, "colocated UNION ALL");
		if (spread.kind == SPREAD_HASHED)
			return Place(setop, left, right, spread, "colocated set operation");
	}
	if (!IsUnionAll(setop))
		hashed = HashBoth(setop, left, right);
	return hashed ? hashed : PlaceOnCoordinator(setop, left, right);
}
