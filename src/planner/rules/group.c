/*
 * group.c
 *	  Rule: GROUP BY, DISTINCT and windows run where each group is whole.
 *
 * That is where their input is, if their keys include its hash key.  Otherwise
 * each instance first groups its own rows, if that shrinks them, and the rows
 * are hashed by the keys or gathered.  Grouping sets are formed last, on the
 * coordinator, as is the one row of an aggregate without keys.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/shippable.h"
#include "planner/rules/rules.h"

/* A partial step must leave at most this share of the rows. */
#define MAX_SHARE_LEFT 0.7

/* The keys that are compared by the equality that hashing goes with. */
static Bitmapset *
HashedKeys(const Rel *rel, List *keys)
{
	Bitmapset *columns = NULL;

	foreach_node(SortGroupClause, key, keys)
	{
		int column = (int) key->tleSortGroupRef;
		Oid family = HashFamily(exprType(ColumnVar(rel->algebra, column)));

		if (op_in_opfamily(key->eqop, family))
			columns = bms_add_member(columns, column);
	}
	return columns;
}

static Rel *
GroupInOneStep(const Rel *group, Rel *input, const Bitmapset *keys)
{
	input =
		CanShipOperator(group) ? CollectRows(input, keys) : GatherRows(input);
	return Place(group, input, NULL, input->spread,
				 IsSingle(input) ? NULL : "grouping hashed by its keys");
}

/* NULL if the first step would not shrink the rows. */
static Rel *
GroupInTwoSteps(const Rel *group, Rel *input, const Bitmapset *keys)
{
	TwoSteps steps;
	Rel		*rel;

	if (!SplitGrouping(group, input, &steps))
		return NULL;
	if (steps.partial->left != input)
		input = Place(steps.partial->left, input, NULL, input->spread, NULL);
	rel = Place(steps.partial, input, NULL, Scattered(input->spread),
				group->sets ? "partial grouping sets" : "partial grouping");
	if (!KeyIsAmong(input, KeyColumns(rel->keys)))
		rel->rows = Min(rel->rows * input->spread.instances, input->rows);
	if (rel->keys != NIL && rel->rows > input->rows * MAX_SHARE_LEFT)
		return NULL;

	rel = GroupInOneStep(steps.final, rel, keys);
	if (steps.results != NIL)
		rel = Place(MakeProject(rel, steps.results), rel, NULL, rel->spread,
					NULL);
	return Narrow(rel, group->columns);
}

Rel *
PlaceGrouping(const Rel *group, Rel *input)
{
	Bitmapset *keys = group->sets ? NULL : HashedKeys(group, group->keys);
	Rel		  *placed;

	if (IsSingle(input) || !CanShipOperator(group))
		return PlaceOnCoordinator(group, input, NULL);
	if (KeyIsAmong(input, keys))
		return Place(group, input, NULL, input->spread, "colocated grouping");
	placed = GroupInTwoSteps(group, input, keys);
	return placed ? placed : GroupInOneStep(group, input, keys);
}

Rel *
PlaceWindow(const Rel *window, Rel *input)
{
	Bitmapset *keys = ColumnsRead(window);

	if (IsSingle(input) || !CanShipOperator(window))
		return PlaceOnCoordinator(window, input, NULL);
	foreach_node(WindowClause, clause, window->windows)
		keys =
			bms_int_members(keys, HashedKeys(window, clause->partitionClause));
	if (KeyIsAmong(input, keys))
		return Place(window, input, NULL, input->spread, "colocated window");
	input = CollectRows(input, keys);
	return Place(window, input, NULL, input->spread,
				 IsSingle(input) ? NULL : "window hashed by its keys");
}
