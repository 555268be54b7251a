/*
 * spread.c
 *	  Where rows are, and what it costs to move them.
 *
 * Costs are in bytes moved, with other work counted as so many bytes.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/estimate.h"
#include "planner/algebra/shippable.h"
#include "planner/rules/spread.h"

#define EXCHANGE_COST 20000 /* for its round trips */
#define MOVED_ROW_COST 30	/* besides the row's bytes */
#define NODE_ROW_COST 10	/* for an operator to return a row */
#define COORDINATOR_ROW_COST 30

const Spread OnCoordinator = {SPREAD_SINGLE, .instances = 1};

Spread
Scattered(Spread spread)
{
	return (Spread){SPREAD_SCATTERED, spread.bucket_map, spread.instances};
}

Rel *
Place(const Rel *rel, Rel *left, Rel *right, Spread spread, const char *rule)
{
	Rel *placed = WithInputs(rel, left, right);

	placed->columns = bms_intersect(placed->columns, rel->columns);
	placed->spread = spread;
	placed->rule = rule;
	placed->rows = EstimateRows(placed);
	placed->cost = (left ? left->cost : 0) + (right ? right->cost : 0);
	if (left != NULL)
		placed->cost += placed->rows * (IsSingle(placed) ? COORDINATOR_ROW_COST
														 : NODE_ROW_COST);
	return placed;
}

Rel *
PlaceOnCoordinator(const Rel *rel, Rel *left, Rel *right)
{
	return Place(rel, GatherRows(left), right ? GatherRows(right) : NULL,
				 OnCoordinator, NULL);
}

bool
KeyIsAmong(const Rel *rel, const Bitmapset *columns)
{
	foreach_ptr(Bitmapset, part, rel->spread.key)
	{
		if (!bms_overlap(part, columns))
			return false;
	}
	return rel->spread.kind == SPREAD_HASHED;
}

bool
SameBuckets(const Rel *a, const Rel *b)
{
	return a->spread.bucket_map != NULL && b->spread.bucket_map != NULL &&
		   strcmp(a->spread.bucket_map, b->spread.bucket_map) == 0;
}

static bool
Equates(List *equalities, const Bitmapset *left, const Bitmapset *right)
{
	foreach_ptr(Equality, equality, equalities)
	{
		if (bms_is_member(AsColumn(equality->left), left) &&
			bms_is_member(AsColumn(equality->right), right))
			return true;
	}
	return false;
}

bool
HashedAlike(const Rel *left, const Rel *right, List *equalities)
{
	ListCell *a;
	ListCell *b;

	if (left->spread.kind != SPREAD_HASHED || !SameBuckets(left, right) ||
		list_length(left->spread.key) != list_length(right->spread.key))
		return false;
	forboth(a, left->spread.key, b, right->spread.key)
	{
		if (!Equates(equalities, lfirst(a), lfirst(b)))
			return false;
	}
	return true;
}

List *
MatchKey(const Rel *stays, List *equalities)
{
	List *exprs = NIL;

	foreach_ptr(Bitmapset, part, stays->spread.key)
	{
		Node *match = NULL;

		foreach_ptr(Equality, equality, equalities)
		{
			if (bms_is_member(AsColumn(equality->left), part))
				match = equality->right;
			else if (bms_is_member(AsColumn(equality->right), part))
				match = equality->left;
		}
		if (match == NULL)
			return NIL;
		exprs = lappend(exprs, match);
	}
	return exprs;
}

/* Every row leaves once, and arrives "copies" times. */
static Rel *
Move(Rel *rel, Spread spread, double copies)
{
	Rel *exchange = MakeRel((Rel){REL_EXCHANGE, .left = rel, .spread = spread});

	exchange->rows = rel->rows;
	exchange->cost =
		rel->cost + EXCHANGE_COST +
		rel->rows * (MOVED_ROW_COST + RowBytes(rel)) * (1 + copies);
	return exchange;
}

Rel *
GatherRows(Rel *rel)
{
	return IsSingle(rel) ? rel : Move(rel, OnCoordinator, 1);
}

Rel *
BroadcastRows(Rel *rel, const Rel *to)
{
	int instances = to->spread.instances;

	return Move(rel, (Spread){SPREAD_REPLICATED, .instances = instances},
				instances);
}

Rel *
ShuffleRows(Rel *rel, List *exprs, const Rel *to)
{
	const ShardedTable *table = linitial(rel->algebra->tables);
	Spread spread = {SPREAD_HASHED, HASH_PARTITIONS, table->pieces};

	if (to != NULL)
	{
		spread.bucket_map = to->spread.bucket_map;
		spread.instances = to->spread.instances;
	}
	foreach_ptr(Node, expr, exprs)
	{
		Rel *keyed = rel;
		int	 column = Compute(&keyed, expr);

		if (keyed != rel)
			rel = Place(keyed, rel, NULL, rel->spread, NULL);
		spread.key = lappend(spread.key, bms_make_singleton(column));
	}
	return Move(rel, spread, 1);
}

List *
HashableColumns(const Rel *rel, const Bitmapset *columns)
{
	List *vars = NIL;

	foreach_int(column, ColumnList(columns))
	{
		Node *var = ColumnVar(rel->algebra, column);

		if (OidIsValid(HashFamily(exprType(var))) &&
			IsDeterministic(exprCollation(var)))
			vars = lappend(vars, var);
	}
	return vars;
}

Rel *
CollectRows(Rel *rel, const Bitmapset *columns)
{
	List *key = HashableColumns(rel, columns);

	if (IsSingle(rel) || rel->rows < FEW_ROWS || key == NIL ||
		!CanSendRows(rel))
		return GatherRows(rel);
	return ShuffleRows(rel, key, NULL);
}

Rel *
Cheaper(Rel *a, Rel *b)
{
	return a == NULL || (b != NULL && b->cost < a->cost) ? b : a;
}
