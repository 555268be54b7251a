/*
 * balanced.c
 *	  The balanced policy: the least load on the busiest node.
 *
 * All the splits and buckets of a query are assigned together, before the
 * pipeline asks about the first fragment; the steps then hand out that answer.
 * Only splits that arrive while a query runs are solved a batch at a time.
 */
#include "postgres.h"

#include <math.h>

#include "schedule/bind/hosts.h"
#include "schedule/policy/balanced/balanced.h"
#include "schedule/policy/bound.h"
#include "solver/solve.h"

/* Nodes go by name, so one that is removed and added again keeps its keys. */
static Spread
MakeSpread(const Problem *problem, const NodeSet *nodes)
{
	double	imbalance = problem->options->max_imbalance;
	uint64 *identities = AllocArray(uint64, problem->topology->nnodes);

	for (int node = 0; node < problem->topology->nnodes; node++)
	{
		const char *name = problem->topology->nodes[node].name;

		identities[node] = Murmur3(name, strlen(name)).first;
	}
	return (Spread){nodes, identities,
					imbalance < 0 ? AUTOMATIC_IMBALANCE
								  : (int32) rint(imbalance * MILLION)};
}

/* The backlog, scaled down if the query's weight could make it overflow. */
static int64 *
StartingWeights(const Schedule *schedule, bool *idle)
{
	int	   nnodes = schedule->problem->topology->nnodes;
	int64 *weight = AllocArray(int64, nnodes);
	int64  most = 0;
	int	   shift = 0;

	for (int node = 0; node < nnodes; node++)
		most = Max(most, schedule->backlog->weight[node]);
	while (most >> shift > MAX_BACKLOG_WEIGHT / nnodes)
		shift++;
	for (int node = 0; node < nnodes; node++)
		weight[node] = Max(schedule->backlog->weight[node], 0) >> shift;
	*idle = most == 0;
	return weight;
}

static void
BalancePlan(Schedule *schedule)
{
	const Problem *problem = schedule->problem;
	BalancedState *state = palloc(sizeof(BalancedState));
	PlanUnits	   all = GatherUnits(schedule);
	NodeIndex	  *choice;
	Spread		   spread;
	bool		   idle;

	state->loads = MakeNodeLoads(problem, StartingWeights(schedule, &idle));
	state->fragment_choices =
		AllocZeroArray(const NodeIndex *, problem->plan->nfragments);
	state->scan_choices =
		AllocZeroArray(const NodeIndex *, problem->plan->nscans);
	schedule->policy_state = state;
	if (all.nparts == 0)
		return;

	choice = AllocArray(NodeIndex, all.units.count);
	spread = MakeSpread(problem, all.nodes);
	spread.lone = all.nparts == 1;
	if (all.units.count < MANY_UNITS)
		KeyAllUnits(&all);
	if (all.has_replicated_scans)
		SolveWithReplicatedScans(&all, idle ? UsualUnits(problem, &all) : NULL,
								 &spread, &state->loads, choice);
	else if (!idle)
		SolveUnits(&all.units, &spread, &state->loads, choice);
	else
	{
		Bound bound = SolveStably(&all.units, UsualUnits(problem, &all),
								  &spread, &state->loads, choice);

		if (bound.load.weight > 0)
			RememberBound(schedule, &all, bound);
	}

	for (int p = 0; p < all.nparts; p++)
	{
		const UnitsPart *part = &all.parts[p];

		if (part->scan)
			state->scan_choices[part->scan->plan->index] = &choice[part->first];
		else
			state->fragment_choices[part->fragment->plan->index] =
				&choice[part->first];
	}
}

static NodeIndex
PlaceSingle(Schedule *schedule, FragmentSchedule *fragment)
{
	const BalancedState *state = schedule->policy_state;
	const NodeIndex		*choice =
		state->fragment_choices[fragment->input->plan->index];

	if (choice == NULL)
		return NodeNearInput(schedule, fragment);
	fragment->method = "least load";
	return choice[0];
}

static void
PlaceBuckets(Schedule *schedule, FragmentSchedule *fragment)
{
	const BalancedState *state = schedule->policy_state;
	const FragmentInput *input = fragment->input;
	const NodeIndex		*choice = state->fragment_choices[input->plan->index];

	fragment->method = "balanced buckets";
	for (int i = 0; i < input->units.count; i++)
		fragment->bucket_nodes[input->unit_buckets[i]] = choice[i];
	if (input->needs_all_buckets && input->units.count < input->bucket_count)
		PlaceEmptyBuckets(schedule, fragment);
}

static void
PlaceBatch(Schedule *schedule, const FragmentInput *fragment,
		   const Units *units, NodeIndex *placed)
{
	bool	  idle;
	NodeLoads loads =
		MakeNodeLoads(schedule->problem, StartingWeights(schedule, &idle));
	Spread spread = MakeSpread(schedule->problem, fragment->nodes);

	SolveUnits(units, &spread, &loads, placed);
	for (int i = 0; i < units->count; i++)
		schedule->backlog->weight[placed[i]] += UnitWeight(units, i);
}

static void
PlaceScan(Schedule *schedule, FragmentSchedule *fragment, ScanSchedule *scan,
		  const SplitSet *splits, NodeIndex *placed)
{
	const BalancedState *state = schedule->policy_state;
	const Units			*units = &splits->units;

	fragment->method =
		scan->input->external ? "stable hash" : "balanced replicas";
	if (scan->deferred)
		PlaceBatch(schedule, fragment->input, units, placed);
	else
		memcpy(placed, state->scan_choices[scan->input->plan->index],
			   sizeof(NodeIndex) * units->count);
}

/*
 * Where route() sends a bucket.  Picking the least load would send every read
 * to the fastest node.  The bucket's home is where assign() puts it too, unless
 * balance requires another node.
 */
static NodeIndex
HomeOfBucket(const Problem *problem, int32 bucket)
{
	const Units *splits = &problem->scans[0].splits.units;
	Spread		 spread = MakeSpread(problem, problem->fragments[0].nodes);
	NodeLoads	 loads = MakeNodeLoads(problem, NULL);
	Units		 unit = problem->fragments[0].units;
	uint32		 key = ShardKey(bucket);

	/*
	 * Any node can read an external bucket, but prefer the hosts of its first
	 * split that has any.
	 */
	if (unit.all_remote)
	{
		unit = *splits;
		NarrowHosts(&unit, problem->ranks,
					problem->ranks[spread.nodes->nodes[0]]);
		for (; unit.count > 1 && UnitHostCount(&unit, 0) == 0; unit.count--)
			unit.host_start++;
	}
	unit.keys = &key;
	return HomeOfUnit(&unit, 0, &spread, &loads);
}

const Policy BalancedPolicy = {
	.begin = BalancePlan,
	.home_of_bucket = HomeOfBucket,
	.place_single = PlaceSingle,
	.place_buckets = PlaceBuckets,
	.place_splits = PlaceScan,
	.form_instances = FormBalancedInstances,
	.deal_drivers = DealDriversBySize,
};
