/*
 * problem.c
 *	  Binding a plan to a cluster, step by step.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/limits.h"
#include "schedule/bind/binder.h"
#include "schedule/bind/eligibility.h"
#include "schedule/policy/policy.h"

static void
FindRelations(Problem *problem)
{
	const QueryPlan *plan = problem->plan;

	for (int i = 0; i < plan->nscans; i++)
	{
		ScanInput *scan = &problem->scans[i];

		scan->plan = plan->scans[i];
		if (scan->plan->relation == NULL)
			continue;
		scan->map = problem->topology->maps[scan->plan->relation_index];
		scan->external = scan->map == NULL || scan->map->external;
		if (scan->map == NULL && !problem->options->assume_relations)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg(
					"relation \"%s\" does not exist in the scheduler's catalog",
					scan->plan->relation),
				scan->plan->implicit
					? 0
					: errdetail("Scan %d of fragment %d reads it.",
								scan->plan->id,
								plan->fragments[scan->plan->fragment].id),
				errhint(
					"Record it with add_relation(), or turn on the option assume_relations."));
	}
}

/* The usable coordinators, and with "others" the eligible nodes too. */
static const NodeSet *
Coordinators(const Problem *problem, bool others)
{
	const Topology *topology = problem->topology;
	bool		   *member = palloc(topology->nnodes);
	bool			any = false;

	for (int node = 0; node < topology->nnodes; node++)
	{
		any |= topology->nodes[node].role == ROLE_COORDINATOR;
		member[node] =
			IsUsableCoordinator(&topology->nodes[node], problem->options) ||
			(others && problem->eligible->member[node]);
	}

	/* In a cluster with no such role, any node can stand in. */
	return any ? MakeNodeSet(member, topology->nnodes) : problem->eligible;
}

/* A small plan can ask for too many such splits, so count before making any. */
static void
CheckScansOfAllNodes(const Problem *problem)
{
	int64 count = 0;

	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const PlanScan *scan = problem->plan->scans[s];

		if (scan->on_all_nodes &&
			problem->fragments[scan->fragment].partitioning !=
				PARTITIONING_COORDINATOR)
			count += problem->eligible->count;
	}
	CheckSplitCount(count);
}

static void
BindScans(Binder *binder, FragmentInput *fragment)
{
	const Problem *problem = binder->problem;
	bool on_coordinator = fragment->partitioning == PARTITIONING_COORDINATOR;

	binder->usable =
		on_coordinator ? Coordinators(problem, false) : problem->eligible;
	binder->needs_coordinator = false;
	for (int i = 0; i < fragment->plan->nscans; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (fragment->scans[i].map)
			BindRelation(binder, &fragment->scans[i]);
		else if (!IsAssumed(&fragment->scans[i]))
			BindInlineSplits(binder, &fragment->scans[i]);
	}

	if (fragment->bucketed)
	{
		fragment->bucket_count = SettleBucketCount(problem, fragment);
		binder->nbuckets += fragment->bucket_count;
		if (binder->nbuckets > MAX_SPLITS)
			ereport(
				ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the plan's fragments have more than %d buckets in all",
					   MAX_SPLITS));
	}

	for (int i = 0; i < fragment->plan->nscans; i++)
	{
		ScanInput *scan = &fragment->scans[i];

		CHECK_FOR_INTERRUPTS();
		if (IsAssumed(scan))
			BindAssumedRelation(binder, scan, fragment);
		if (fragment->bucketed && !scan->replicated)
			CheckSplitBuckets(scan, &scan->splits, fragment->bucket_count);
	}
	fragment->permitted = binder->needs_coordinator && !on_coordinator
							  ? Coordinators(problem, true)
							  : binder->usable;
}

/* Settles what a split of unknown size weighs, and that all sums will fit. */
static void
WeighSplits(Problem *problem)
{
	uint64 bytes = 0;
	int64  known = 0;
	int64  count = 0;

	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const Units *units = &problem->scans[s].splits.units;

		count += units->count;
		for (int i = 0;
			 units->bytes && i < units->count && bytes <= MAX_TOTAL_WEIGHT; i++)
		{
			known += units->bytes[i] != UNKNOWN;
			bytes += Max(units->bytes[i], 0);
		}
	}
	CheckSplitCount(count);
	CheckTotalWeight((double) bytes + (double) known +
					 (double) (count - known) *
						 ((double) bytes / (double) Max(known, 1) + 1));

	problem->unknown_weight = Max((int64) bytes / Max(known, 1), 1);
	for (int s = 0; s < problem->plan->nscans; s++)
		problem->scans[s].splits.units.unknown_weight = problem->unknown_weight;
}

static int32
MeanCores(const Topology *topology, const NodeSet *nodes)
{
	int64 cores = 0;

	for (int i = 0; i < nodes->count; i++)
		cores += topology->nodes[nodes->nodes[i]].cores;
	return (int32) Max(cores / Max(nodes->count, 1), 1);
}

Problem *
BindPlan(const QueryPlan *plan, const Topology *topology,
		 const Options *options)
{
	const Policy *policy = GetPolicy(options);
	Problem		 *problem = palloc0(sizeof(Problem));
	Binder		  binder = {.problem = problem};
	int			  first_scan = 0;

	problem->plan = plan;
	problem->topology = topology;
	problem->options = options;
	problem->eligible = EligibleNodes(topology, options);
	problem->preferred = PreferredNodes(topology, options, problem->eligible);
	problem->mean_cores = MeanCores(topology, problem->eligible);
	problem->scans = AllocZeroArray(ScanInput, plan->nscans);
	problem->fragments = AllocZeroArray(FragmentInput, plan->nfragments);
	for (int i = 0; i < plan->nfragments; i++)
	{
		problem->fragments[i].plan = &plan->fragments[i];
		problem->fragments[i].scans = problem->scans + first_scan;
		first_scan += plan->fragments[i].nscans;
	}

	FindRelations(problem);
	ShapeFragments(problem);
	CheckScansOfAllNodes(problem);
	for (int i = 0; i < plan->nfragments; i++)
		BindScans(&binder, &problem->fragments[i]);
	if (policy->cut_splits)
		policy->cut_splits(problem);
	WeighSplits(problem);

	/* Producers first, since an error about data says more than one about
	 * nodes. */
	for (int i = plan->nfragments - 1; i >= 0; i--)
		ChooseCandidates(problem, &problem->fragments[i]);
	return problem;
}
