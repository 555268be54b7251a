/*
 * start_order.c
 *	  Waves, phases and turns: the order in which fragments start.
 *
 * Only operators are walked by recursion.  A chain of fragments may be far
 * longer than the stack is deep.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/order/start_order.h"
#include "schedule/order/graph.h"

/* A fragment's scans and producers, in the order in which they are wanted */
typedef struct Inputs
{
	List *scans;	 /* indexes */
	List *producers; /* indexes */
} Inputs;

/* A fragment whose consumers have all been taken */
typedef struct Ready
{
	int	 fragment;
	bool with_next; /* it is taken together with the one after it */
} Ready;

/* The state of the walk that divides a plan into turns */
typedef struct TurnWalk
{
	const QueryPlan *plan;
	bool			*releases_turn;
	bool			*multicast; /* it, or one under it, has several readers */
	int				*readers_taken;
	int				 nwaiting; /* producers not taken, though a reader is */
	Ready			*found;	   /* made ready by the group being taken */
	int				 nfound;
} TurnWalk;

/*
 * Build sides come first.  A union's inputs come from the left, except in
 * turns, which take them from the right unless their order matters.
 */
static void
ListInputs(const PlanOp *op, bool for_turns, Inputs *inputs)
{
	bool from_right =
		op->kind == OP_JOIN ? BuildsFirst(op) : for_turns && !op->ordered;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (op->kind == OP_SCAN)
		inputs->scans = lappend_int(inputs->scans, op->scan->index);
	else if (op->kind == OP_EXCHANGE)
	{
		int count = op->exchange->nfrom;

		for (int i = 0; i < count; i++)
			inputs->producers =
				lappend_int(inputs->producers,
							op->exchange->from[from_right ? count - 1 - i : i]);
	}
	for (int i = 0; i < op->ninputs; i++)
		ListInputs(op->inputs[from_right ? op->ninputs - 1 - i : i], for_turns,
				   inputs);
}

static List *
ProducersOf(const PlanFragment *fragment, bool for_turns)
{
	Inputs inputs = {NIL, NIL};

	ListInputs(fragment->root, for_turns, &inputs);
	list_free(inputs.scans);
	return inputs.producers;
}

int32 *
ScanVisitOrder(const PlanFragment *fragment)
{
	int32 *order = palloc(sizeof(int32) * fragment->nscans);
	Inputs inputs = {NIL, NIL};

	ListInputs(fragment->root, false, &inputs);
	for (int i = 0; i < fragment->nscans; i++)
		order[i] = list_nth_int(inputs.scans, i) - fragment->scans[0]->index;
	return order;
}

int32 *
FragmentVisitOrder(const QueryPlan *plan)
{
	int32 *order = palloc(sizeof(int32) * plan->nfragments);
	bool  *entered = palloc0(sizeof(bool) * plan->nfragments);
	int	   count = 0;
	List  *stack = list_make1_int(0); /* ~f: f's producers are done */

	while (stack != NIL)
	{
		int	  f = llast_int(stack);
		List *producers;

		stack = list_delete_last(stack);
		if (f < 0)
			order[count++] = ~f;
		if (f < 0 || entered[f])
			continue;
		entered[f] = true;
		stack = lappend_int(stack, ~f);
		producers = ProducersOf(&plan->fragments[f], false);
		for (int i = list_length(producers) - 1; i >= 0; i--)
			stack = lappend_int(stack, list_nth_int(producers, i));
		list_free(producers);
	}
	return order;
}

/* Note that a reader of the producer is taken; was it the last? */
static bool
TakeReader(TurnWalk *walk, int producer)
{
	int readers = walk->plan->fragments[producer].noutputs;

	if (walk->readers_taken[producer]++ == 0 && readers > 1)
		walk->nwaiting++;
	return walk->readers_taken[producer] == readers;
}

/*
 * Take a fragment, and add the producers that this makes ready to walk->found.
 * Those over a multicast go together, at the place of the first.
 */
static void
TakeFragment(TurnWalk *walk, const PlanFragment *fragment)
{
	List *producers = ProducersOf(fragment, true);
	int	  count = list_length(producers);
	bool  grouped = false;

	if (fragment->noutputs > 1)
		walk->nwaiting--;
	for (int i = 0; i < count; i++)
	{
		int producer = list_nth_int(producers, i);
		int group_start = walk->nfound;

		walk->releases_turn[producer] |= i < count - 1;
		if (!walk->multicast[producer])
			walk->found[walk->nfound++] = (Ready){producer, false};
		if (!walk->multicast[producer] || grouped)
			continue;
		for (int j = i; j < count; j++)
		{
			producer = list_nth_int(producers, j);
			if (walk->multicast[producer] && TakeReader(walk, producer))
				walk->found[walk->nfound++] = (Ready){producer, true};
		}
		if (walk->nfound > group_start)
			walk->found[walk->nfound - 1].with_next = false;
		grouped = true;
	}
	list_free(producers);
}

static bool *
FindMulticasts(const QueryPlan *plan)
{
	bool *multicast = palloc0(sizeof(bool) * plan->nfragments);

	for (int f = plan->nfragments - 1; f >= 0; f--)
	{
		const PlanFragment *fragment = &plan->fragments[f];

		multicast[f] |= fragment->noutputs > 1;
		for (int i = 0; i < fragment->noutputs; i++)
			multicast[fragment->outputs[i]->fragment] |= multicast[f];
	}
	return multicast;
}

/*
 * StarRocks' turns: walk depth first, and close a turn at every so many
 * leaves.  None counts while a multicast producer waits for a reader, since
 * the readers already taken cannot finish without it.
 */
static void
FindTurns(const QueryPlan *plan, int concurrency, StartOrder *order)
{
	int		 count = plan->nfragments;
	TurnWalk walk = {.plan = plan,
					 .releases_turn = palloc0(sizeof(bool) * count),
					 .multicast = FindMulticasts(plan),
					 .readers_taken = palloc0(sizeof(int) * count),
					 .found = palloc(sizeof(Ready) * count)};
	Ready	*stack = palloc(sizeof(Ready) * count);
	int		 depth = 0;
	int		 turn = 0;
	int		 leaves = 0;

	stack[depth++] = (Ready){0, false};
	while (depth > 0)
	{
		do
		{
			const PlanFragment *fragment =
				&plan->fragments[stack[--depth].fragment];

			TakeFragment(&walk, fragment);
			order->phases[fragment->index] = turn;
			if (fragment->nexchanges == 0 && walk.nwaiting == 0)
				leaves++;
		} while (stack[depth].with_next);

		while (walk.nfound > 0)
			stack[depth++] = walk.found[--walk.nfound];
		if (leaves >= concurrency && walk.nwaiting == 0)
		{
			turn++;
			leaves = 0;
		}
	}
	AdvanceTurns(plan, order->phases);
	order->releases_turn = walk.releases_turn;
}

/* Renumber the phases without gaps, and count them. */
static int
CloseGaps(int32 *phases, int count)
{
	int32  last = 0;
	int32 *ranks;
	int	   nphases = 0;

	for (int f = 0; f < count; f++)
		last = Max(last, phases[f]);
	ranks = palloc0(sizeof(int32) * (last + 1));
	for (int f = 0; f < count; f++)
		ranks[phases[f]] = 1;
	for (int phase = 0; phase <= last; phase++)
	{
		if (ranks[phase] != 0)
			ranks[phase] = nphases++;
	}
	for (int f = 0; f < count; f++)
		phases[f] = ranks[phases[f]];
	return nphases;
}

StartOrder *
PlanStartOrder(const QueryPlan *plan, const Options *options)
{
	StartOrder *order = palloc0(sizeof(StartOrder));

	order->waves = palloc0(sizeof(int32) * plan->nfragments);
	order->phases = palloc0(sizeof(int32) * plan->nfragments);
	order->nphases = 1;

	for (int f = 0; f < plan->nfragments; f++)
	{
		const PlanFragment *fragment = &plan->fragments[f];

		for (int i = 0; i < fragment->noutputs; i++)
			order->waves[f] =
				Max(order->waves[f],
					order->waves[fragment->outputs[i]->fragment] + 1);
	}

	if (options->enable_phased_scheduler)
		FindTurns(plan, options->phased_scheduler_max_concurrency, order);
	else if (options->execution_policy != EXECUTION_ALL_AT_ONCE)
		FindPhases(plan, order->phases);
	else
		return order;
	order->nphases = CloseGaps(order->phases, plan->nfragments);
	return order;
}

void
OrderStart(Schedule *schedule)
{
	const Problem	 *problem = schedule->problem;
	const StartOrder *order = PlanStartOrder(problem->plan, problem->options);

	for (int f = 0; f < problem->plan->nfragments; f++)
	{
		schedule->fragments[f].wave = order->waves[f];
		schedule->fragments[f].phase = order->phases[f];
	}
}
