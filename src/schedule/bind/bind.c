/*
 * bind.c
 *	  Binding a plan to a cluster, step by step.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/limits.h"
#include "schedule/bind/binder.h"
#include "schedule/bind/eligibility.h"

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

		/* Engines print a bare name, which a table of tablets may have too. */
		if (scan->plan->external && scan->map &&
			(!scan->map->external || IsCached(scan->map)))
		{
			if (!problem->options->assume_relations)
				ereport(
					ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg(
						"external table \"%s\" does not exist in the scheduler's catalog",
						scan->plan->relation),
					errdetail(
						"Scan %d reads files, but the relation of that name has tablets.",
						scan->plan->id),
					errhint(
						"Record it under another name, or turn on the option assume_relations."));
			scan->map = NULL;
		}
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
	bool		   *member;

	/* In a cluster with no such role, any node can stand in. */
	if (!HasCoordinator(topology))
		return problem->eligible;

	member = palloc(topology->nnodes);
	for (int node = 0; node < topology->nnodes; node++)
		member[node] =
			IsUsableCoordinator(&topology->nodes[node], problem->options) ||
			(others && problem->eligible->member[node]);
	return MakeNodeSet(member, topology->nnodes);
}

/* The nodes that one kind of fragment starts from. */
typedef struct Pool
{
	const NodeSet *usable;
	const NodeSet *with_coordinators;
	const uint8	  *ranks; /* of the latter */
} Pool;

static Pool
MakePool(const Problem *problem, bool on_coordinator)
{
	const NodeSet *all = Coordinators(problem, !on_coordinator);

	return (Pool){on_coordinator ? all : problem->eligible, all,
				  all == problem->eligible
					  ? problem->ranks
					  : RankNodes(problem, all->member, NULL)};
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

/* "pools" has one for most fragments, and one for those on a coordinator. */
static void
BindScans(Binder *binder, FragmentInput *fragment, Pool *pools)
{
	const Problem *problem = binder->problem;
	bool  on_coordinator = fragment->partitioning == PARTITIONING_COORDINATOR;
	Pool *pool = &pools[on_coordinator];

	if (pool->usable == NULL)
		*pool = MakePool(problem, on_coordinator);
	binder->usable = pool->usable;
	binder->ranks = pool->ranks;
	binder->on_coordinator = on_coordinator;
	binder->needs_coordinator = on_coordinator;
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
	fragment->needs_coordinator = binder->needs_coordinator;
	fragment->permitted =
		binder->needs_coordinator ? pool->with_coordinators : pool->usable;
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
	Problem *problem = palloc0(sizeof(Problem));
	Binder	 binder = {.problem = problem};
	Pool	 pools[2] = {0};
	int		 first_scan = 0;

	problem->plan = plan;
	problem->topology = topology;
	problem->options = options;
	problem->nbound = topology->nnodes;
	problem->eligible = EligibleNodes(topology, options);
	problem->ranks = RankNodes(problem, problem->eligible->member, NULL);
	problem->preferred = options->prefer_location[0]
							 ? BestNodes(problem, problem->ranks)
							 : problem->eligible;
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
		BindScans(&binder, &problem->fragments[i], pools);
	if (options->policy == POLICY_PRESTO)
		CutLargeFiles(problem);
	WeighSplits(problem);

	/*
	 * Go through producers first.  If several fragments cannot be placed, the
	 * error then names an unreadable shard, and not just a lack of nodes.
	 */
	for (int i = plan->nfragments - 1; i >= 0; i--)
		ChooseCandidates(problem, &problem->fragments[i]);
	return problem;
}

/* Hosts are kept whatever their state, which may have changed since binding. */
SplitSet
BindSplits(const Problem *problem, const ScanInput *scan,
		   const InlineSplit *splits, int nsplits)
{
	const FragmentInput *fragment = &problem->fragments[scan->plan->fragment];
	const NodeSet		*reach = NodesInReach(problem, fragment);
	Binder				 binder = {.problem = problem,
								   .ranks = RankNodes(problem, reach->member, NULL)};
	SplitSet			 set;

	CountSplits(&binder, nsplits);
	set = MakeSplitSet(&binder, scan, splits, nsplits);
	set.units.unknown_weight = problem->unknown_weight;
	(void) AddWeights(0, &set.units);

	if (fragment->bucketed && !scan->replicated)
		CheckSplitBuckets(scan, &set, fragment->bucket_count);
	return set;
}
