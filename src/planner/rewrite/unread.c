/*
 * unread.c
 *	  Dropping the columns that nothing reads, so that they are not moved.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/rewrite/rewrite.h"

/* INTERSECT and EXCEPT compare all their columns, read or not. */
static List *
WantedTargets(const Rel *rel, const Bitmapset *wanted)
{
	List *targets = NIL;

	if (rel->kind == REL_SETOP && !IsUnionAll(rel))
		return rel->targets;
	foreach_node(TargetEntry, target, rel->targets)
	{
		if (bms_is_member((int) target->ressortgroupref, wanted))
			targets = lappend(targets, target);
	}
	return targets;
}

Rel *
DropUnread(Rel *rel, const Bitmapset *wanted)
{
	Rel		   slim = *rel;
	Bitmapset *below;

	check_stack_depth();
	if (rel->left == NULL)
		return Narrow(rel, wanted);

	slim.targets = WantedTargets(rel, wanted);
	if (slim.targets == NIL &&
		(rel->kind == REL_PROJECT || rel->kind == REL_SUBQUERY ||
		 rel->kind == REL_WINDOW))
		return DropUnread(rel->left, wanted);

	/* What is wanted of a grouping or set operation is not its input's. */
	below = ColumnsRead(&slim);
	if (rel->kind != REL_GROUP && rel->kind != REL_SETOP)
		below = bms_add_members(below, wanted);
	if (rel->right != NULL)
	{
		bool returned = rel->kind == REL_JOIN && rel->join_type != JOIN_SEMI &&
						rel->join_type != JOIN_ANTI;

		slim.right =
			DropUnread(rel->right, returned ? below : ColumnsRead(&slim));
		below = bms_add_members(below, slim.right->outer);
	}
	slim.left = DropUnread(rel->left, below);
	return Narrow(MakeRel(slim), wanted);
}
