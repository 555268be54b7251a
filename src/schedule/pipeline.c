/*
 * pipeline.c
 *	  The one way from a problem to its schedule, whatever the policy.
 *
 * Fragments are placed producers first, so that a fragment can go where its
 * input is.  The policy chooses nodes; what follows from its choices is worked
 * out here, and so is the same under all of them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/hash.h"
#include "schedule/pipeline.h"
#include "schedule/policy/policy.h"
#include "schedule/order/start_order.h"

static const Policy *
GetPolicy(const Options *options)
{
	static const Policy *const Policies[] = {
		[POLICY_BALANCED] = &BalancedPolicy,
		[POLICY_STARROCKS] = &StarRocksPolicy,
		[POLICY_PRESTO] = &PrestoPolicy,
	};

	return Policies[options->policy];
}

/* Every byte of NO_NODE and of NO_INSTANCE is 0xFF. */
#define AllocUnset(type, count) \
	((type *) memset(AllocArray(type, count), 0xFF, sizeof(type) * (count)))

static Schedule *
MakeSchedule(const Problem *problem, Backlog *backlog)
{
	const QueryPlan *plan = problem->plan;
	Schedule		*schedule = palloc0(sizeof(Schedule));

	schedule->problem = problem;
	schedule->policy = GetPolicy(problem->options);
	schedule->backlog = backlog ? backlog : MakeBacklog(problem);
	pg_prng_seed(&schedule->random, problem->options->seed);

	schedule->scans = AllocZeroArray(ScanSchedule, plan->nscans);
	schedule->fragments = AllocZeroArray(FragmentSchedule, plan->nfragments);
	for (int f = 0; f < plan->nfragments; f++)
	{
		FragmentSchedule	*fragment = &schedule->fragments[f];
		const FragmentInput *input = &problem->fragments[f];
		bool can_defer = backlog != NULL && input->placement == PLACE_SPLITS;

		fragment->input = input;
		fragment->scans = schedule->scans + (input->scans - problem->scans);
		fragment->dop = 1;
		for (int s = 0; s < input->plan->nscans; s++)
		{
			ScanSchedule *scan = &fragment->scans[s];

			scan->input = &input->scans[s];
			scan->deferred =
				can_defer && !scan->input->replicated &&
				(scan->input->plan->open ||
				 (schedule->policy->places_in_batches &&
				  !IsMulticastProducer(input->plan) && !input->lone_join));
			fragment->growing |= scan->deferred;
		}
	}
	return schedule;
}

static void
PlaceScans(Schedule *schedule, FragmentSchedule *fragment)
{
	for (int s = 0; s < fragment->input->plan->nscans; s++)
	{
		ScanSchedule *scan = &fragment->scans[s];

		CHECK_FOR_INTERRUPTS();
		if (scan->input->replicated || scan->deferred)
			continue;
		scan->nodes = AllocArray(NodeIndex, scan->input->splits.units.count);
		if (scan->input->splits.units.count > 0)
			schedule->policy->place_splits(schedule, fragment, scan,
										   &scan->input->splits, scan->nodes);
	}
}

/*
 * A multicast producer cannot gain instances later, since its consumers have
 * one for each of its own.
 */
static void
FormOpenInstances(Schedule *schedule, FragmentSchedule *fragment)
{
	const NodeSet *nodes = fragment->input->permitted;

	if (IsMulticastProducer(fragment->input->plan))
	{
		for (int i = 0; i < nodes->count; i++)
			AddInstance(schedule, fragment, nodes->nodes[i]);
		fragment->growing = false;
	}
	else
		AddInstancesWhereNeeded(schedule, fragment);
	fragment->method = fragment->method ? fragment->method : "as splits arrive";
}

static void
CopyProducer(Schedule *schedule, FragmentSchedule *fragment)
{
	const PlanFragment	   *plan = fragment->input->plan;
	PlanExchange		  **exchange = plan->exchanges;
	const FragmentSchedule *producer;

	while ((*exchange)->kind != EXCHANGE_MULTICAST)
		exchange++;
	producer = &schedule->fragments[(*exchange)->from[0]];

	for (int i = 0; i < producer->ninstances; i++)
	{
		NodeIndex node = producer->instances[i].node;

		if (plan->nscans > 0 && !fragment->input->permitted->member[node])
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"node \"%s\" cannot read the replicated scans of fragment %d",
					schedule->problem->topology->nodes[node].name, plan->id),
				errdetail(
					"The fragment must run wherever its multicast producer, fragment %d, does.",
					producer->input->plan->id));
		AddInstance(schedule, fragment, node);
	}
	fragment->method = "multicast";
}

static void
FormInstances(Schedule *schedule, FragmentSchedule *fragment)
{
	const Policy		*policy = schedule->policy;
	const FragmentInput *input = fragment->input;

	switch (input->placement)
	{
		case PLACE_COPY:
			CopyProducer(schedule, fragment);
			return;
		case PLACE_SINGLE:
			AddInstance(schedule, fragment,
						policy->place_single(schedule, fragment));
			return;
		case PLACE_BUCKETS:
			fragment->bucket_nodes = AllocUnset(NodeIndex, input->bucket_count);
			policy->place_buckets(schedule, fragment);
			break;
		case PLACE_SPLITS:
			PlaceScans(schedule, fragment);
			break;
		case PLACE_INSTANCES:
			break;
	}

	if (fragment->growing)
		FormOpenInstances(schedule, fragment);
	else
		policy->form_instances(schedule, fragment);
}

/* "on_node" gives an instance of the fragment for each node that has one. */
static void
AssignBuckets(FragmentSchedule *fragment, const int32 *on_node)
{
	const FragmentInput *input = fragment->input;
	int32				*instances = AllocUnset(int32, input->bucket_count);

	for (int b = 0; b < input->bucket_count; b++)
	{
		if (fragment->bucket_nodes && fragment->bucket_nodes[b] != NO_NODE)
			instances[b] = on_node[fragment->bucket_nodes[b]];
		else if (input->placement == PLACE_SINGLE && input->needs_all_buckets)
			instances[b] = 0;
		Assert(instances[b] != NO_INSTANCE || !input->needs_all_buckets);
	}

	for (int s = 0; input->placement == PLACE_SINGLE && s < input->plan->nscans;
		 s++)
	{
		const SplitSet *splits = &input->scans[s].splits;

		for (int i = 0; !input->scans[s].replicated && i < splits->units.count;
			 i++)
			instances[splits->columns.buckets[i]] = 0;
	}
	fragment->bucket_instances = instances;
}

static void
AssignSplits(const FragmentSchedule *fragment, ScanSchedule *scan,
			 const int32 *on_node)
{
	const SplitSet *splits = &scan->input->splits;
	int				count = splits->units.count;
	int32		   *instances = AllocArray(int32, count);

	if (fragment->input->placement == PLACE_SINGLE)
		memset(instances, 0, sizeof(int32) * count);
	else if (fragment->input->placement == PLACE_BUCKETS)
	{
		for (int i = 0; i < count; i++)
			instances[i] =
				fragment->bucket_instances[splits->columns.buckets[i]];
	}
	else
	{
		for (int i = 0; i < count; i++)
			instances[i] = on_node[scan->nodes[i]];
	}
	scan->instances = instances;
}

/* Adds the splits to their instances' totals, or with NULL to the first's. */
static void
TallySplits(Instance *instances, const int32 *instance_of, const Units *splits)
{
	const Units units = *splits;

	for (int i = 0; i < units.count; i++)
	{
		Instance *instance = &instances[instance_of ? instance_of[i] : 0];

		instance->split_count++;
		instance->weight += UnitWeight(&units, i);
		if (units.bytes)
			instance->bytes += Max(units.bytes[i], 0);
	}
}

/*
 * A running total, checked against the limit: each instance reads all of a
 * replicated scan, so this can far exceed the plan's splits.
 */
typedef struct Totals
{
	int64  splits;
	double weight;
} Totals;

static void
ShareOutWork(FragmentSchedule *fragment, int32 *on_node, Totals *totals)
{
	Instance whole = {0};

	for (int i = fragment->ninstances - 1; i >= 0; i--)
		on_node[fragment->instances[i].node] = i;
	if (fragment->input->bucketed && fragment->bucket_instances == NULL)
		AssignBuckets(fragment, on_node);

	for (int s = 0; s < fragment->input->plan->nscans; s++)
	{
		ScanSchedule *scan = &fragment->scans[s];

		CHECK_FOR_INTERRUPTS();
		if (scan->input->replicated)
			TallySplits(&whole, NULL, &scan->input->splits.units);
		else if (!scan->deferred)
		{
			if (scan->instances == NULL)
				AssignSplits(fragment, scan, on_node);
			TallySplits(fragment->instances, scan->instances,
						&scan->input->splits.units);
		}
	}

	for (int i = 0; i < fragment->ninstances; i++)
	{
		Instance *instance = &fragment->instances[i];

		instance->split_count += whole.split_count;
		instance->bytes += whole.bytes;
		instance->weight += whole.weight;
		totals->splits += instance->split_count;
		totals->weight += (double) instance->weight;
	}
	CheckSplitCount(totals->splits);
	CheckTotalWeight(totals->weight);
}

static void
CheckLoneJoin(const FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	bool can_grow = fragment->growing && input->permitted->count > 1;

	if (input->lone_join && (fragment->ninstances > 1 || can_grow))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"the %s join of fragment %d would give wrong rows on more than one instance",
				JoinKindNames[input->lone_join->join_kind], input->plan->id),
			errdetail(
				"A side whose unmatched rows it keeps is broadcast or replicated, so each instance would keep those that it alone did not match."),
			errhint(
				"Partition both sides of the join, or make the fragment single."));
}

Schedule *
PlaceQuery(const Problem *problem, Backlog *backlog)
{
	Schedule *schedule = MakeSchedule(problem, backlog);
	int		  nnodes = problem->topology->nnodes;
	int32	 *on_node = AllocArray(int32, nnodes);
	Totals	  totals = {0};
	int		  job = 0;

	if (schedule->policy->begin)
		schedule->policy->begin(schedule);

	for (int f = problem->plan->nfragments - 1; f >= 0; f--)
	{
		FragmentSchedule *fragment = &schedule->fragments[f];

		CHECK_FOR_INTERRUPTS();
		if (fragment->input->plan->nscans > 0)
		{
			memset(schedule->backlog->queued, 0, sizeof(int64) * nnodes);
			memset(schedule->backlog->unacknowledged, 0,
				   sizeof(int32) * nnodes);
		}
		FormInstances(schedule, fragment);
		CheckLoneJoin(fragment);
		ShareOutWork(fragment, on_node, &totals);
	}

	for (int f = 0; f < problem->plan->nfragments; f++)
	{
		schedule->fragments[f].first_job = job;
		job += schedule->fragments[f].ninstances;
	}
	pfree(on_node);
	return schedule;
}

NodeIndex
RouteBucket(const Problem *problem, int32 bucket)
{
	const Policy *policy = GetPolicy(problem->options);
	Options		  options;
	Problem		  seeded = *problem;

	if (policy->home_of_bucket)
		return policy->home_of_bucket(problem, bucket);

	/* Under one seed, different buckets should not all favour one node. */
	options = *problem->options;
	options.seed = (int64) MixPair(options.seed, bucket);
	seeded.options = &options;
	return PlaceQuery(&seeded, NULL)->fragments[0].instances[0].node;
}

Schedule *
ScheduleQuery(const Problem *problem, Backlog *backlog)
{
	Schedule *schedule = PlaceQuery(problem, backlog);

	for (int f = 0;
		 schedule->policy->deal_drivers && f < problem->plan->nfragments; f++)
	{
		CHECK_FOR_INTERRUPTS();
		schedule->policy->deal_drivers(schedule, &schedule->fragments[f]);
	}
	OrderStart(schedule);
	return schedule;
}
