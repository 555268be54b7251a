/*
 * starter.c
 *	  When each fragment of a query starts, under "none".
 *
 * Fragments are started in the order of their phases, and within a phase
 * producers first and build sides before probe sides.  What releases the next
 * phase depends on the options.  In that order nothing waits for what comes
 * after it, so the balanced policy can also cap the leaves that run at once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/bitmapset.h"

#include "common/sort.h"
#include "runtime/internal.h"
#include "schedule/order/start_order.h"
#include "schedule/order/graph.h"

typedef enum StartRule
{
	START_FREELY,	/* every phase is released */
	START_BY_PHASE, /* the next when no released fragment has splits to place */
	START_BY_TURN,	/* the next when certain fragments end */
	START_LAZILY	/* each fragment when those that it awaits are scheduled */
} StartRule;

typedef struct Starter
{
	StartRule	rule;
	StartOrder *order;
	int32	   *sequence;  /* fragment indexes, in starting order */
	int			next;	   /* those before it have started */
	int			scheduled; /* those before it have no splits to place */
	int			turn;	   /* the last released */
	int			leaves;	   /* running now */
	int			max_leaves;

	/* START_LAZILY: sets of fragment indexes */
	Bitmapset **awaited; /* by fragment */
	Bitmapset  *all_scheduled;
} Starter;

/* The fragments that feed an operator, at any depth. */
typedef struct Upstream
{
	Bitmapset *all;
	Bitmapset *lazy;	/* those that a join above may hold back */
	bool	   is_lazy; /* the operator's own fragment may be held back */
} Upstream;

/*
 * Trino's lazy order.  What feeds a join's probe side awaits what feeds its
 * build side, and so does a fragment whose joins are all broadcast.  A fragment
 * that can take in rows without passing any on, in a final aggregate or a
 * partitioned join, starts at once; a final aggregate frees what feeds it as
 * well.
 */
static Upstream
FindAwaited(Starter *starter, int index, const PlanOp *op, Upstream *fragments)
{
	Upstream result = {.is_lazy = true};
	Upstream input = {0};

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	for (int i = 0; op->kind == OP_EXCHANGE && i < op->exchange->nfrom; i++)
	{
		const Upstream *sender = &fragments[op->exchange->from[i]];

		result.all = bms_add_members(result.all, sender->all);
		result.lazy = bms_add_members(result.lazy, sender->lazy);
	}
	for (int i = 0; i < op->ninputs; i++)
	{
		input = FindAwaited(starter, index, op->inputs[i], fragments);
		result.all = bms_add_members(result.all, input.all);
		result.is_lazy &= input.is_lazy;
		if (!BuildsFirst(op) || i == 0)
			result.lazy = bms_join(result.lazy, input.lazy);
	}

	if (op->kind == OP_AGGREGATE && op->final)
		return (Upstream){.all = result.all};
	if (BuildsFirst(op))
	{
		for (int f = -1; (f = bms_next_member(result.lazy, f)) >= 0;)
			starter->awaited[f] =
				bms_add_members(starter->awaited[f], input.all);
		result.is_lazy &= op->join_mode == JOIN_MODE_BROADCAST;
		if (result.is_lazy)
			starter->awaited[index] =
				bms_add_members(starter->awaited[index], input.all);
	}
	return result;
}

static void
PlanLazyStart(Starter *starter, const QueryPlan *plan)
{
	Upstream *fragments = palloc0(sizeof(Upstream) * plan->nfragments);

	starter->awaited = palloc0(sizeof(Bitmapset *) * plan->nfragments);
	for (int f = plan->nfragments - 1; f >= 0; f--)
	{
		Upstream found =
			FindAwaited(starter, f, plan->fragments[f].root, fragments);

		found.all = bms_add_member(found.all, f);
		if (found.is_lazy)
			found.lazy = bms_add_member(found.lazy, f);
		else
			starter->awaited[f] = NULL;
		fragments[f] = found;
	}
}

static StartRule
ChooseRule(const QueryPlan *plan, const Options *options)
{
	if (options->enable_phased_scheduler)
		return options->policy == POLICY_BALANCED ? START_FREELY
												  : START_BY_TURN;
	if (options->execution_policy == EXECUTION_ALL_AT_ONCE)
		return START_FREELY;

	/* A fragment with two readers could be made to await itself. */
	for (int f = 0; f < plan->nfragments; f++)
	{
		if (plan->fragments[f].noutputs > 1)
			return START_BY_PHASE;
	}
	return options->execution_policy == EXECUTION_LAZY ? START_LAZILY
													   : START_BY_PHASE;
}

static Starter *
MakeStarter(RunQuery *query)
{
	const QueryPlan *plan = query->problem->plan;
	const Options	*options = query->problem->options;
	Starter			*starter = palloc0(sizeof(Starter));
	bool			 is_phased = options->enable_phased_scheduler ||
					 options->execution_policy == EXECUTION_PHASED;

	starter->rule = ChooseRule(plan, options);
	starter->order = PlanStartOrder(plan, options);
	starter->sequence =
		SortByKey(starter->order->phases, FragmentVisitOrder(plan),
				  plan->nfragments, starter->order->nphases, NULL);
	starter->max_leaves = options->policy == POLICY_BALANCED && is_phased
							  ? options->phased_scheduler_max_concurrency
							  : PG_INT32_MAX;
	if (starter->rule == START_LAZILY)
		PlanLazyStart(starter, plan);
	return starter;
}

void
StartFragment(RunFragment *fragment)
{
	ListCell *cell;

	fragment->started_at = RuntimeOf(fragment)->now;
	SetFragmentState(fragment, RUN_SCHEDULING);
	foreach(cell, fragment->instances)
	{
		if (((RunInstance *) lfirst(cell))->state == RUN_PLANNED)
			SetInstanceState(lfirst(cell), RUN_RUNNING);
	}
	WakeFragment(fragment);
}

static bool
IsLeaf(const RunFragment *fragment)
{
	return fragment->plan->nexchanges == 0;
}

/* Starts a fragment, and whatever reads from it and has not started. */
static void
StartWithReaders(RunFragment *first)
{
	List *stack = list_make1(first);

	while (stack != NIL)
	{
		RunFragment *fragment = llast(stack);

		stack = list_delete_last(stack);
		if (fragment->state != RUN_PLANNED)
			continue;
		StartFragment(fragment);
		for (int i = 0; i < fragment->plan->noutputs; i++)
			stack = lappend(stack, ReaderOf(fragment, i));
	}
}

/* The last phase that may start: the first that has splits to place. */
static int
ReleasedPhase(RunQuery *query)
{
	Starter *starter = query->starter;

	for (; starter->scheduled < query->problem->plan->nfragments;
		 starter->scheduled++)
	{
		int				   index = starter->sequence[starter->scheduled];
		const RunFragment *fragment = &query->fragments[index];

		if (fragment->plan->nscans > 0 && fragment->state < RUN_SCHEDULED)
			return starter->order->phases[index];
	}
	return starter->order->nphases;
}

static void
StartUnawaiting(RunQuery *query)
{
	Starter *starter = query->starter;

	for (int i = starter->next; i < query->problem->plan->nfragments; i++)
	{
		int			 index = starter->sequence[i];
		RunFragment *fragment = &query->fragments[index];

		if (fragment->state == RUN_PLANNED &&
			bms_is_subset(starter->awaited[index], starter->all_scheduled))
			StartFragment(fragment);
		if (fragment->state != RUN_PLANNED && i == starter->next)
			starter->next++;
	}
}

static void
StartDueFragments(RunQuery *query)
{
	Starter *starter = query->starter;
	int		 released;

	if (starter->rule == START_LAZILY)
	{
		StartUnawaiting(query);
		return;
	}
	released = starter->rule == START_BY_PHASE ? ReleasedPhase(query)
											   : starter->order->nphases;
	for (; starter->next < query->problem->plan->nfragments; starter->next++)
	{
		int			 index = starter->sequence[starter->next];
		int			 phase = starter->order->phases[index];
		RunFragment *fragment = &query->fragments[index];

		if (fragment->state != RUN_PLANNED)
			continue;
		if (phase > released ||
			(IsLeaf(fragment) && starter->leaves >= starter->max_leaves))
			break;
		if (starter->rule == START_BY_TURN && phase > starter->turn)
		{
			/* With no leaf running, nothing may be left to release a turn. */
			if (starter->leaves > 0)
				break;
			starter->turn = phase;
		}
		starter->leaves += IsLeaf(fragment);
		if (starter->max_leaves < PG_INT32_MAX)
			StartWithReaders(fragment);
		else
			StartFragment(fragment);
	}
}

void
StartFirstFragments(RunQuery *query)
{
	MemoryContext caller = MemoryContextSwitchTo(query->context);

	query->starter = MakeStarter(query);
	MemoryContextSwitchTo(caller);
	StartDueFragments(query);
}

/* The fragment has no more splits to place. */
void
NoteScheduled(RunFragment *fragment)
{
	Starter		 *starter = fragment->query->starter;
	MemoryContext caller = MemoryContextSwitchTo(fragment->query->context);

	if (starter->rule == START_LAZILY)
		starter->all_scheduled =
			bms_add_member(starter->all_scheduled, fragment->plan->index);
	MemoryContextSwitchTo(caller);
	StartDueFragments(fragment->query);
}

/* The fragment has produced its last row, or has been canceled. */
void
NoteEnded(RunFragment *fragment)
{
	Starter *starter = fragment->query->starter;

	if (IsLeaf(fragment) && fragment->started_at != NEVER)
		starter->leaves--;
	if (starter->rule == START_BY_TURN &&
		starter->order->releases_turn[fragment->plan->index])
		starter->turn++;
	NoteScheduled(fragment);
}
