/*
 * distribute.c
 *	  Handing each operator to its rule, from the leaves up.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/algebra/shippable.h"
#include "planner/rewrite/rewrite.h"
#include "planner/rules/rules.h"

/* The column of a leaf that reads an attribute, as a set; it may be empty. */
static Bitmapset *
ColumnOfAttribute(const Rel *leaf, int attnum)
{
	foreach_int(column, ColumnList(leaf->columns))
	{
		if (GetColumn(leaf->algebra, column)->attnum == attnum)
			return bms_make_singleton(column);
	}
	return NULL;
}

static Rel *
PlaceShardedTable(const Rel *leaf)
{
	const ShardedTable *table = leaf->source->table;
	Spread				spread = {table->key ? SPREAD_HASHED : SPREAD_SCATTERED,
					 table->bucket_map, table->pieces};

	foreach_int(attnum, table->key)
		spread.key = lappend(spread.key, ColumnOfAttribute(leaf, attnum));
	return Place(leaf, NULL, NULL, spread, NULL);
}

/* A WITH query is computed once, and each reader gathers its rows. */
static Rel *
PlaceReader(const Rel *reader)
{
	LeafSource *source = reader->source;

	if (!source->placed)
		source->shared = DistributeQuery(source->shared, source->outputs);
	source->placed = true;
	NoteRewrite(reader->algebra, "WITH query computed once");
	return Place(reader, NULL, NULL, OnCoordinator, NULL);
}

/* For an operator that looks at one row at a time. */
static Rel *
PlaceWithRows(const Rel *rel, Rel *input)
{
	if (IsSingle(input) || !CanShipOperator(rel))
		return PlaceOnCoordinator(rel, input, NULL);
	return Place(rel, input, NULL, input->spread, NULL);
}

static Rel *
Distribute(Rel *rel)
{
	check_stack_depth();
	if (IsPlaced(rel))
		return rel;
	switch (rel->kind)
	{
		case REL_SHARDED:
			return PlaceShardedTable(rel);
		case REL_LOCAL:
		case REL_ROW:
			return Place(rel, NULL, NULL, OnCoordinator, NULL);
		case REL_SHARED:
			return PlaceReader(rel);
		case REL_PROJECT:
		case REL_FENCE:
			return PlaceWithRows(rel, Distribute(rel->left));
		case REL_JOIN:
			if (rel->join_type == JOIN_FULL)
				return PlaceJoin(rel, Distribute(rel->left),
								 Distribute(rel->right));
			return OrderJoins(rel, Distribute);
		case REL_FILTER:
		case REL_SUBQUERY:
			return OrderJoins(rel, Distribute);
		case REL_GROUP:
			return PlaceGrouping(rel, Distribute(rel->left));
		case REL_WINDOW:
			return PlaceWindow(rel, Distribute(rel->left));
		case REL_SORT:
			return PlaceSort(rel, Distribute(rel->left));
		case REL_SETOP:
			return PlaceSetOperation(rel, Distribute(rel->left),
									 Distribute(rel->right));
		case REL_UNNEST:
		case REL_EXCHANGE:
			break;
	}
	elog(ERROR, "unexpected operator %d", rel->kind);
}

Rel *
DistributeQuery(Rel *rel, List *outputs)
{
	rel = ReduceInputs(PushFilters(rel));
	return Distribute(DropUnread(rel, ColumnSet(outputs)));
}
