/*
 * join_order.c
 *	  Ordering joins by the bytes that they move.
 *
 * A run of joins and filters is taken apart into inputs, conditions, and steps
 * that hang on the others' rows: left, semi and anti joins, and subqueries.
 * Such a step treats each row by itself, so it may come as soon as the columns
 * that it reads are there, and so may a condition.  From each input in turn we
 * take the cheapest next step until none is left, and keep the best outcome.
 * The nodes' own planners reorder the joins within a fragment.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "planner/algebra/estimate.h"
#include "planner/algebra/shippable.h"
#include "planner/rules/rules.h"

/* Of more inputs than this, only the first are tried as a start. */
#define MAX_STARTS 12

typedef struct Step
{
	Rel		  *hanging; /* the operator, or NULL for an inner join to "input" */
	Rel		  *input;	/* distributed; NULL for a subquery or lateral join */
	Bitmapset *needs;	/* columns of the rows so far */
} Step;

typedef struct Condition
{
	Node	  *qual;
	Bitmapset *needs;
	bool	   shippable;
} Condition;

/* What has been joined so far, and what remains. */
typedef struct Progress
{
	Rel				*rel;
	List			*steps;
	List			*conditions;
	const Bitmapset *wanted; /* of the whole run */
} Progress;

static void
AddConditions(Progress *start, const Rel *rel)
{
	foreach_ptr(Node, qual, rel->quals)
	{
		Condition *condition = palloc(sizeof(Condition));

		*condition =
			(Condition){qual, ColumnsIn(qual), CanShipExpr(rel->algebra, qual)};
		start->conditions = lappend(start->conditions, condition);
	}
}

static void
TakeApart(Rel *rel, Progress *start, Distributor distribute)
{
	bool  is_join = rel->kind == REL_JOIN && rel->join_type != JOIN_FULL;
	Step *step = palloc0(sizeof(Step));

	check_stack_depth();
	if (!is_join && rel->kind != REL_FILTER && rel->kind != REL_SUBQUERY)
	{
		step->input = distribute(rel);
		start->steps = lappend(start->steps, step);
		return;
	}

	TakeApart(rel->left, start, distribute);
	if (rel->kind == REL_FILTER)
		AddConditions(start, rel);
	else if (is_join && rel->join_type == JOIN_INNER && !IsLateral(rel))
	{
		TakeApart(rel->right, start, distribute);
		AddConditions(start, rel);
	}
	else
	{
		step->hanging = rel;
		step->needs = bms_add_members(ColumnsRead(rel), rel->right->outer);
		step->needs = bms_int_members(step->needs, rel->left->columns);
		if (is_join && !IsLateral(rel))
			step->input = distribute(rel->right);
		start->steps = lappend(start->steps, step);
	}
}

/* Takes the conditions on "columns"; unshippable ones only if "any" is set. */
static List *
TakeConditions(Progress *progress, const Bitmapset *columns, bool any)
{
	List *quals = NIL;
	List *rest = NIL;

	foreach_ptr(Condition, condition, progress->conditions)
	{
		if ((any || condition->shippable) &&
			bms_is_subset(condition->needs, columns))
			quals = lappend(quals, condition->qual);
		else
			rest = lappend(rest, condition);
	}
	progress->conditions = rest;
	return quals;
}

static void
ApplyQuals(Progress *progress, Rel *input, List *quals)
{
	progress->rel = quals == NIL ? input
								 : Place(MakeFilter(input, quals), input, NULL,
										 input->spread, NULL);
}

/* Applies the conditions that need no move, and drops spent columns. */
static void
Settle(Progress *progress, Rel *rel)
{
	Bitmapset *needed = bms_copy(progress->wanted);

	ApplyQuals(progress, rel,
			   TakeConditions(progress, rel->columns, IsSingle(rel)));
	foreach_ptr(Condition, condition, progress->conditions)
		needed = bms_add_members(needed, condition->needs);
	foreach_ptr(Step, step, progress->steps)
		needed = bms_add_members(needed, step->needs);
	progress->rel = Narrow(progress->rel, needed);
}

/* Applies those that only the coordinator can evaluate, too. */
static void
SettleAll(Progress *progress)
{
	List *quals = TakeConditions(progress, progress->rel->columns, true);

	if (quals != NIL)
		ApplyQuals(progress, GatherRows(progress->rel), quals);
	Settle(progress, progress->rel);
}

static Progress
TakeStep(Progress progress, Step *step, Distributor distribute)
{
	Rel *left = progress.rel;
	Rel *join = step->hanging;

	progress.steps = list_delete_ptr(list_copy(progress.steps), step);
	if (join == NULL)
	{
		/* Unshippable conditions wait, unless they are all that joins these. */
		Bitmapset *both = bms_union(left->columns, step->input->columns);
		List	  *quals = TakeConditions(&progress, both, false);

		if (quals == NIL || (IsSingle(left) && IsSingle(step->input)))
			quals = list_concat(quals, TakeConditions(&progress, both, true));
		join = MakeJoin(JOIN_INNER, left, step->input, quals);
	}
	else
		join = WithInputs(join, left, join->right);

	Settle(&progress, step->input ? PlaceJoin(join, left, step->input)
								  : PlaceSubquery(join, left, distribute));
	return progress;
}

/* Does a condition link the step to the rows so far? */
static bool
IsLinked(const Progress *progress, const Step *step)
{
	Bitmapset *both;

	if (step->hanging != NULL)
		return step->input != NULL &&
			   bms_is_subset(step->needs, progress->rel->columns);
	both = bms_union(progress->rel->columns, step->input->columns);
	foreach_ptr(Condition, condition, progress->conditions)
	{
		if (bms_is_subset(condition->needs, both) &&
			bms_overlap(condition->needs, step->input->columns) &&
			bms_overlap(condition->needs, progress->rel->columns))
			return true;
	}
	return false;
}

/* The linked steps, or failing those, the inputs to cross with. */
static List *
NextSteps(const Progress *progress)
{
	List *linked = NIL;
	List *unlinked = NIL;

	foreach_ptr(Step, step, progress->steps)
	{
		if (IsLinked(progress, step))
			linked = lappend(linked, step);
		else if (step->hanging == NULL)
			unlinked = lappend(unlinked, step);
	}
	return linked ? linked : unlinked;
}

/* The result counts as well, since it will probably be moved in its turn. */
static double
Score(const Progress *progress)
{
	return progress->rel->cost + progress->rel->rows * RowBytes(progress->rel);
}

static void
KeepBetter(Progress *best, Progress other)
{
	if (best->rel == NULL || Score(&other) < Score(best))
		*best = other;
}

static Progress
JoinGreedily(Progress progress, Step *first)
{
	List *next;

	progress.rel = first->input;
	progress.steps = list_delete_ptr(list_copy(progress.steps), first);
	while ((next = NextSteps(&progress)) != NIL)
	{
		Progress best = {0};

		foreach_ptr(Step, step, next)
			KeepBetter(&best, TakeStep(progress, step, NULL));
		progress = best;
	}
	return progress;
}

/* Is it an uncorrelated subquery that a condition compares with this input? */
static bool
FiltersInput(const Progress *progress, const Step *step)
{
	const Bitmapset *own = progress->rel->columns;
	Bitmapset		*value;

	if (step->hanging == NULL || step->hanging->kind != REL_SUBQUERY ||
		!bms_is_empty(step->hanging->right->outer) ||
		!bms_is_subset(step->needs, own) || !CanShipOperator(step->hanging) ||
		!CanSendRows(step->hanging->right))
		return false;
	value = ColumnsDefined(step->hanging->targets);
	foreach_ptr(Condition, condition, progress->conditions)
	{
		if (condition->shippable && bms_overlap(condition->needs, value) &&
			bms_overlap(bms_union(condition->needs, step->needs), own) &&
			bms_is_subset(condition->needs, bms_union(own, value)))
			return true;
	}
	return false;
}

/* Applies to an input what needs no other. */
static void
FilterInput(Progress *start, Step *input, Distributor distribute)
{
	Settle(start, input->input);
	foreach_ptr(Step, step, start->steps)
	{
		if (FiltersInput(start, step))
			*start = TakeStep(*start, step, distribute);
	}
	input->input = start->rel;
}

Rel *
OrderJoins(Rel *rel, Distributor distribute)
{
	Progress start = {.wanted = rel->columns};
	Progress best = {0};
	List	*inputs = NIL;

	TakeApart(rel, &start, distribute);
	foreach_ptr(Step, step, start.steps)
	{
		if (step->hanging != NULL)
			continue;
		FilterInput(&start, step, distribute);
		if (list_length(inputs) < MAX_STARTS)
			inputs = lappend(inputs, step);
	}
	foreach_ptr(Step, first, inputs)
		KeepBetter(&best, JoinGreedily(start, first));
	Assert(best.rel != NULL);

	/* Other subqueries come last, to run and to fail least often. */
	SettleAll(&best);
	while (best.steps != NIL)
	{
		best = TakeStep(best, linitial(best.steps), distribute);
		SettleAll(&best);
	}
	return best.rel;
}
