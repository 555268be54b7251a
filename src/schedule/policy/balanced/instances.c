/*
 * instances.c
 *	  Where the balanced policy puts work that no split pins down.
 */
#include "postgres.h"

#include "lib/binaryheap.h"

#include "schedule/policy/balanced/balanced.h"
#include "solver/level.h"

/* What a node sends to a fragment, from least to most. */
typedef enum Input
{
	INPUT_NONE,
	INPUT_CONSTANT, /* rows that come from neither a split nor an exchange */
	INPUT_DATA
} Input;

typedef struct Candidate
{
	Input	  input;
	Load	  load;
	uint64	  rank;
	NodeIndex node;
} Candidate;

/* Nodes with input first, then the least loaded, then as the seed has it. */
static int
CompareCandidates(const Candidate *a, const Candidate *b)
{
	int order = (int) b->input - (int) a->input;

	if (order == 0)
		order = CompareLoads(a->load, b->load);
	return order != 0 ? order : COMPARE(a->rank, b->rank);
}

/* By node: what it sends to the fragment, or might. */
static Input *
InputNodes(const Schedule *schedule, const PlanFragment *plan)
{
	Input *sends = AllocZeroArray(Input, schedule->problem->topology->nnodes);

	for (int e = 0; e < plan->nexchanges; e++)
	{
		for (int f = 0; f < plan->exchanges[e]->nfrom; f++)
		{
			const FragmentSchedule *sender =
				&schedule->fragments[plan->exchanges[e]->from[f]];
			const PlanFragment *from = sender->input->plan;
			Input input = from->nscans + from->nexchanges > 0 ? INPUT_DATA
															  : INPUT_CONSTANT;

			CHECK_FOR_INTERRUPTS();
			for (int i = 0; i < sender->ninstances; i++)
				sends[sender->instances[i].node] =
					Max(sends[sender->instances[i].node], input);
			for (int i = 0; sender->growing && i < sender->input->nodes->count;
				 i++)
				sends[sender->input->nodes->nodes[i]] = INPUT_DATA;
		}
	}
	return sends;
}

/* One for each of the fragment's nodes, in their order. */
static Candidate *
ListCandidates(const Schedule *schedule, const FragmentInput *input)
{
	const BalancedState *state = schedule->policy_state;
	Input				*sends = InputNodes(schedule, input->plan);
	Candidate *candidates = AllocArray(Candidate, input->nodes->count);

	for (int i = 0; i < input->nodes->count; i++)
	{
		NodeIndex node = input->nodes->nodes[i];

		/* The extra weight makes the faster of two idle nodes the better. */
		candidates[i] = (Candidate){
			sends[node], LoadWith(&state->loads, node, 1),
			MixPair(TieRank(&state->loads, node), input->plan->index), node};
	}
	pfree(sends);
	return candidates;
}

/* The best node for a fragment's only instance. */
NodeIndex
NodeNearInput(Schedule *schedule, FragmentSchedule *fragment)
{
	Candidate *candidates = ListCandidates(schedule, fragment->input);
	Candidate  best = candidates[0];

	for (int i = 1; i < fragment->input->nodes->count; i++)
		if (CompareCandidates(&candidates[i], &best) < 0)
			best = candidates[i];
	pfree(candidates);
	fragment->method = best.input != INPUT_NONE ? "near input" : "least load";
	return best.node;
}

/*
 * Even out the nodes' numbers of buckets with the buckets that have no split.
 * They get no instance of their own, unless splits may yet come for them.
 */
void
PlaceEmptyBuckets(Schedule *schedule, FragmentSchedule *fragment)
{
	const BalancedState *state = schedule->policy_state;
	const FragmentInput *input = fragment->input;
	NodeLoads			 counts = state->loads;
	NodeIndex			*nodes = AllocArray(NodeIndex, input->nodes->count);
	int64				*quota = AllocArray(int64, counts.nnodes);
	Pour pour = {nodes, 0, NULL, input->bucket_count - input->units.count, 1};
	int	 turn = 0;

	counts.weight = AllocZeroArray(int64, counts.nnodes);
	for (int i = 0; i < input->units.count; i++)
		counts.weight[fragment->bucket_nodes[input->unit_buckets[i]]]++;
	for (int i = 0; !input->open && i < input->nodes->count; i++)
		if (counts.weight[input->nodes->nodes[i]] > 0)
			nodes[pour.nnodes++] = input->nodes->nodes[i];
	if (pour.nnodes == 0)
	{
		pour.nodes = input->nodes->nodes;
		pour.nnodes = input->nodes->count;
	}
	PourEvenly(&pour, &counts, quota);

	for (int bucket = 0; bucket < input->bucket_count; bucket++)
	{
		if (fragment->bucket_nodes[bucket] != NO_NODE)
			continue;
		while (quota[pour.nodes[turn]] == 0)
			turn++;
		quota[pour.nodes[turn]]--;
		fragment->bucket_nodes[bucket] = pour.nodes[turn];
	}
	pfree(counts.weight);
	pfree(quota);
	pfree(nodes);
}

/* Is any input divided among the instances, rather than copied or gathered? */
static bool
IsShuffled(const PlanFragment *plan)
{
	for (int e = 0; e < plan->nexchanges; e++)
	{
		ExchangeKind kind = plan->exchanges[e]->kind;

		if (kind == EXCHANGE_HASH || kind == EXCHANGE_ROUND_ROBIN ||
			kind == EXCHANGE_BUCKET_SHUFFLE)
			return true;
	}
	return false;
}

static int
ShuffleWidth(const Options *options, const FragmentInput *input)
{
	int limits[] = {input->plan->partition_count, input->bucket_count,
					options->hash_partition_count,
					options->parallel_exchange_instance_num};
	int width = input->nodes->count;

	if (!IsShuffled(input->plan) || input->partitioning == PARTITIONING_SCALED)
		return 1;
	for (int i = 0; i < lengthof(limits); i++)
		if (limits[i] > 0)
			width = Min(width, limits[i]);
	return width;
}

static int
CompareInHeap(Datum a, Datum b, void *arg)
{
	return CompareCandidates((Candidate *) DatumGetPointer(a),
							 (Candidate *) DatumGetPointer(b));
}

/* By node: is it among the best few?  The heap has the worst of them on top. */
static bool *
ChooseNodes(const Schedule *schedule, const FragmentInput *input, int count)
{
	Candidate  *candidates = ListCandidates(schedule, input);
	binaryheap *best = binaryheap_allocate(count, CompareInHeap, NULL);
	bool	   *chosen = palloc0(schedule->problem->topology->nnodes);

	for (int i = 0; i < input->nodes->count; i++)
	{
		Datum candidate = PointerGetDatum(&candidates[i]);

		if (i < count)
			binaryheap_add(best, candidate);
		else if (CompareInHeap(candidate, binaryheap_first(best), NULL) < 0)
			binaryheap_replace_first(best, candidate);
	}
	for (int i = 0; i < count; i++)
		chosen[((Candidate *) DatumGetPointer(best->bh_nodes[i]))->node] = true;
	binaryheap_free(best);
	pfree(candidates);
	return chosen;
}

/* A shuffle uses every node, however few its input comes from. */
static void
FormShuffleInstances(Schedule *schedule, FragmentSchedule *fragment, int width)
{
	const NodeSet *nodes = fragment->input->nodes;
	bool		  *chosen = NULL;

	if (width < nodes->count)
		chosen = ChooseNodes(schedule, fragment->input, width);
	for (int i = 0; i < nodes->count; i++)
		if (chosen == NULL || chosen[nodes->nodes[i]])
			AddInstance(schedule, fragment, nodes->nodes[i]);
	if (chosen)
		pfree(chosen);
	fragment->method = "shuffle";
}

void
FormBalancedInstances(Schedule *schedule, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	int width = ShuffleWidth(schedule->problem->options, input);

	if (input->placement != PLACE_INSTANCES)
		AddInstancesWhereNeeded(schedule, fragment);
	else if (width > 1)
		FormShuffleInstances(schedule, fragment, width);

	if (fragment->ninstances == 0)
		AddInstance(schedule, fragment, NodeNearInput(schedule, fragment));
}
