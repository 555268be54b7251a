/*
 * nodes.c
 *	  The starrocks policy's pools of nodes, and its ways of picking from them.
 */
#include "postgres.h"

#include "common/hash.h"
#include "schedule/policy/starrocks/starrocks.h"

/* Sets the pool, and returns whether it has an eligible node. */
static bool
FillPool(const Problem *problem, StarRocksState *state)
{
	NodeIndex *compute = palloc(sizeof(NodeIndex) * problem->eligible->count);
	int		   wanted = problem->options->use_compute_nodes;
	int		   count = 0;

	for (int i = 0; i < problem->eligible->count; i++)
	{
		if (problem->topology->nodes[problem->eligible->nodes[i]].role ==
			ROLE_COMPUTE)
			compute[count++] = problem->eligible->nodes[i];
	}
	if (wanted > 0 && wanted <= count)
	{
		state->in_pool = palloc0(MAX_NODES); /* with room for those that join */
		for (int i = 0; i < wanted; i++)
			state->in_pool[compute[((uint64) problem->options->seed % count +
									i) %
								   count]] = true;
	}
	pfree(compute);
	return count > 0;
}

static bool
IsInPool(const Schedule *schedule, NodeIndex node)
{
	const bool *in_pool = StateOf(schedule)->in_pool;

	return in_pool
			   ? in_pool[node]
			   : schedule->problem->topology->nodes[node].role == ROLE_COMPUTE;
}

void
StarRocksBegin(Schedule *schedule)
{
	const Problem  *problem = schedule->problem;
	const Options  *options = problem->options;
	StarRocksState *state = palloc0(sizeof(StarRocksState));

	state->compute_mode =
		FillPool(problem, state) && options->prefer_compute_node;
	state->rotation = options->seed;
	state->swaps = options->seed;
	for (int f = 0; f < problem->plan->nfragments; f++)
		state->by_rows |= problem->plan->fragments[f].sink == SINK_TABLE &&
						  options->enable_schedule_insert_query_by_row_count;
	schedule->policy_state = state;
}

/*
 * Of the fragment's nodes, ascending: the pool's if they are wanted, else the
 * storage nodes.  Where the engine would fail for want of those, any will do.
 */
NodeList
WorkersFor(const Schedule *schedule, const FragmentSchedule *fragment,
		   bool want_pool)
{
	const NodeSet *nodes = fragment->input->nodes;
	NodeList	   workers = {0, palloc(sizeof(NodeIndex) * nodes->count)};

	for (int i = 0; want_pool && i < nodes->count; i++)
	{
		if (IsInPool(schedule, nodes->nodes[i]))
			workers.nodes[workers.count++] = nodes->nodes[i];
	}
	if (workers.count > 0)
		return workers;

	for (int i = 0; i < nodes->count; i++)
	{
		if (schedule->problem->topology->nodes[nodes->nodes[i]].role ==
			ROLE_STORAGE)
			workers.nodes[workers.count++] = nodes->nodes[i];
	}
	if (workers.count > 0)
		return workers;

	memcpy(workers.nodes, nodes->nodes, sizeof(NodeIndex) * nodes->count);
	workers.count = nodes->count;
	return workers;
}

NodeIndex
NextNode(Schedule *schedule, NodeList workers)
{
	return workers.nodes[StateOf(schedule)->rotation++ % workers.count];
}

/* As in the engine's own tests, a counter stands in for the random source. */
void
ShuffleNodes(Schedule *schedule, NodeList list)
{
	for (int i = list.count; i > 1; i--)
	{
		int		  other = (int) (StateOf(schedule)->swaps++ % i);
		NodeIndex last = list.nodes[i - 1];

		list.nodes[i - 1] = list.nodes[other];
		list.nodes[other] = last;
	}
}

/*
 * Ties go to the first replica listed, after a shuffle unless tablet affinity
 * is on.  Ranking replicas by a hash has the effect of that shuffle.  With no
 * "loads", all are tied.
 */
NodeIndex
LeastLoadedHost(const Schedule *schedule, const Units *units, int i,
				const int64 *loads)
{
	const Options	*options = schedule->problem->options;
	const NodeIndex *hosts = UnitHosts(units, i);
	int				 count = UnitHostCount(units, i);
	uint64			 salt = options->enable_query_tablet_affinity
								? 0
								: MixPair(options->seed, i) | 1;
	NodeIndex		 best = hosts[0];
	int64			 best_load = PG_INT64_MAX;
	uint64			 best_rank = 0;
	uint64			 rank = salt;

	for (int h = 0; h < count; h++)
	{
		int64 load = loads ? loads[hosts[h]] : 0;
		bool  better;

		/* A step of a multiplicative generator, which leaves 0 as it is. */
		rank *= UINT64CONST(0xd1342543de82ef95);
		better =
			(load < best_load) | ((load == best_load) & (rank < best_rank));
		best = better ? hosts[h] : best;
		best_load = better ? load : best_load;
		best_rank = better ? rank : best_rank;
	}
	return best;
}
