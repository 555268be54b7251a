/*
 * predicted.c
 *	  Finds the skew in the schedules of a plan, and its cause.
 *
 * The engines shuffle replicas for each query, so a plan is scheduled under
 * many seeds, and judged by the median one.
 *
 * The busiest node's load is the mean load times four factors, each with its
 * cause: what the sizes of the units force on any placement; what their
 * replicas add to that; what the policy adds to the best that they allow; and
 * how slow the node is.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "import/skew/finding.h"
#include "schedule/pipeline.h"

#define SEEDS 31

/* The largest factor always gets a finding, and others from this size on. */
#define NOTABLE_FACTOR 1.4

/* A fragment's busiest node under one seed */
typedef struct Outcome
{
	NodeIndex node;
	double	  load;
	double	  weight;
	double	  total; /* of all nodes' weights */
	bits32	  roles; /* of the nodes that got any */
} Outcome;

/* The units that a fragment's nodes share out */
typedef struct Work
{
	double			 total;
	int64			 count;
	double			 smallest;
	double			 largest;
	char			*largest_name;
	bool			 pinned; /* replicas decide where some of them go */
	bool			 sized;
	const ScanInput *scan; /* the heaviest */
} Work;

/* A cause's part in a fragment's skew */
typedef struct Share
{
	double		factor;
	const char *evidence;
} Share;

static bool
DividesSplits(const FragmentInput *fragment)
{
	return fragment->placement == PLACE_SPLITS ||
		   fragment->placement == PLACE_BUCKETS;
}

/* "weights" is scratch space by node, which comes and is left all zeros. */
static Outcome
FindBusiest(const Topology *topology, const FragmentSchedule *fragment,
			int64 *weights)
{
	Outcome outcome = {NO_NODE};

	for (int i = 0; i < fragment->ninstances; i++)
		weights[fragment->instances[i].node] += fragment->instances[i].weight;
	for (int i = 0; i < fragment->ninstances; i++)
	{
		NodeIndex node = fragment->instances[i].node;
		double	  load = LoadOf(weights[node], topology->nodes[node].capacity);

		if (load > outcome.load)
		{
			outcome.node = node;
			outcome.load = load;
			outcome.weight = (double) weights[node];
		}
		outcome.total += (double) weights[node];
		outcome.roles |= 1 << topology->nodes[node].role;
		weights[node] = 0;
	}
	return outcome;
}

/* Sets every "stride"th of the outcomes, one for each fragment. */
static void
TrySchedule(const Problem *problem, Outcome *outcomes, int stride)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler trial", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Schedule	 *schedule = PlaceQuery(problem, NULL);
	int64		 *weights = palloc0(problem->topology->nnodes * sizeof(int64));

	for (int f = 0; f < problem->plan->nfragments; f++)
		outcomes[(Size) f * stride] =
			FindBusiest(problem->topology, &schedule->fragments[f], weights);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static int
CompareOutcomes(const void *a, const void *b)
{
	const Outcome *x = a;
	const Outcome *y = b;

	return x->load != y->load ? COMPARE(x->load, y->load)
							  : COMPARE(x->node, y->node);
}

/* Returns "seeds" outcomes for each fragment, from the best to the worst. */
static Outcome *
TrySeeds(const Problem *problem, int seeds)
{
	int		 nfragments = problem->plan->nfragments;
	Outcome *outcomes = AllocArray(Outcome, (Size) nfragments * seeds);
	Options	 options = *problem->options;
	Problem	 reseeded = *problem;

	reseeded.options = &options;
	for (int s = 0; s < seeds; s++)
	{
		options.seed = (int64) ((uint64) problem->options->seed + s);
		TrySchedule(&reseeded, outcomes + s, seeds);
	}
	for (int f = 0; f < nfragments; f++)
		qsort(outcomes + (Size) f * seeds, seeds, sizeof(Outcome),
			  CompareOutcomes);
	return outcomes;
}

/* The busiest node's weight if the balanced policy had this fragment alone. */
static double
BestWeight(const Problem *problem, const FragmentInput *fragment)
{
	PlanScan **scans = palloc(fragment->plan->nscans * sizeof(PlanScan *));
	const ShardMap **maps = palloc(fragment->plan->nscans * sizeof(ShardMap *));
	Topology		 topology = *problem->topology;
	Options			 options = *problem->options;
	QueryPlan		*plan;
	Outcome			 best;
	int				 count = 0;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		if (fragment->scans[s].replicated)
			continue;
		maps[count] = fragment->scans[s].map;
		scans[count++] = memcpy(palloc(sizeof(PlanScan)),
								fragment->scans[s].plan, sizeof(PlanScan));
	}
	plan = MakeScanPlan(scans, count,
						fragment->bucketed ? PARTITIONING_BUCKETED
										   : PARTITIONING_SOURCE);
	topology.nmaps = plan->nrelations;
	topology.maps = palloc0(plan->nrelations * sizeof(ShardMap *));
	for (int s = 0; s < count; s++)
	{
		if (maps[s])
			topology.maps[scans[s]->relation_index] = maps[s];
	}
	options.policy = POLICY_BALANCED;
	TrySchedule(BindPlan(plan, &topology, &options), &best, 1);
	return best.weight;
}

/* Returns the largest unit if it is the largest so far, or else -1. */
static int
AddUnits(Work *work, const Units *units)
{
	int largest = -1;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < units->count; i++)
	{
		double weight = (double) UnitWeight(units, i);

		work->total += weight;
		work->smallest = work->count++ ? Min(work->smallest, weight) : weight;
		work->pinned |= !UnitIsRemote(units, i);
		if (weight > work->largest)
		{
			work->largest = weight;
			largest = i;
		}
	}
	return largest;
}

static Work
WeighFragment(const FragmentInput *fragment)
{
	Work  work = {0};
	int64 heaviest = -1;
	int	  unit;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		const ScanInput *scan = &fragment->scans[s];
		int64			 weight = AddWeights(0, &scan->splits.units);

		if (scan->replicated)
			continue;
		if (weight > heaviest)
		{
			heaviest = weight;
			work.scan = scan;
		}
		work.sized |= scan->splits.units.bytes != NULL;
		if (fragment->placement == PLACE_SPLITS &&
			(unit = AddUnits(&work, &scan->splits.units)) >= 0)
			work.largest_name = DescribeSplit(scan, &scan->splits, unit);
	}
	if (fragment->placement == PLACE_BUCKETS &&
		(unit = AddUnits(&work, &fragment->units)) >= 0)
		work.largest_name = psprintf("bucket %d", fragment->unit_buckets[unit]);
	return work;
}

/* With no size known, every split weighs 1. */
static char *
DescribeWeight(const Work *work, double weight)
{
	if (!work->sized)
		return psprintf("%.0f split%s", weight, weight == 1 ? "" : "s");
	return TextDatumGetCString(
		DirectFunctionCall1(pg_size_pretty, Int64GetDatum((int64) weight)));
}

/* The nodes that could share the work: those in the roles that got some. */
static int
CountPeers(const Problem *problem, const FragmentInput *fragment, bits32 roles,
		   double *capacity)
{
	int count = 0;

	*capacity = 0;
	for (int i = 0; i < fragment->nodes->count; i++)
	{
		const ClusterNode *node =
			&problem->topology->nodes[fragment->nodes->nodes[i]];

		if (roles & (1 << node->role))
		{
			count++;
			*capacity += (double) node->capacity / CAPACITY_SCALE;
		}
	}
	return count;
}

/* Would all be well if the largest unit were like the others? */
static bool
IsDownToLargest(const Work *work, const Outcome *median, int peers)
{
	double excess = work->largest - (work->total - work->largest) /
										(double) Max(work->count - 1, 1);

	return StandsOut(work->largest, work->total, (double) work->count) &&
		   excess >= 0.75 * (median->weight - median->total / peers) &&
		   IsSkewedNode(median->weight, median->total, peers) &&
		   !IsSkewedNode(median->weight - excess, median->total - excess,
						 peers);
}

/* Divides the busiest node's excess weight among the causes. */
static void
Apportion(const Problem *problem, const FragmentInput *fragment,
		  const Work *work, const Outcome *median, int peers, Share *shares)
{
	double fair = median->total / peers;
	double least = Max(Max(work->largest, fair),
					   ceil((double) work->count / peers) * work->smallest);
	bool   huge = work->largest >= least &&
				StandsOut(work->largest, work->total, (double) work->count);
	double best = Min(least, median->weight);

	if (IsDownToLargest(work, median, peers))
	{
		huge = true;
		least = best = median->weight;
	}
	else if (work->pinned)
		best = Min(BestWeight(problem, fragment), median->weight);
	else if (IsCached(work->scan->map))
		best = median->weight;

	/* A scan that is pruned to a few buckets is meant to use few nodes. */
	if (huge)
		shares[CAUSE_HUGE_TABLET] = (Share){
			least / fair,
			psprintf("The largest part, %s, has %s.", work->largest_name,
					 DescribeWeight(work, work->largest))};
	else if (work->count >= work->scan->plan->bucket_count)
		shares[CAUSE_FEW_BUCKETS] =
			(Share){least / fair, psprintf("Parts to share out: %lld.",
										   (long long) work->count)};
	shares[CAUSE_PILED_REPLICAS] = (Share){
		best / least, psprintf("With these replicas, the best found is %s.",
							   DescribeWeight(work, best))};
	shares[CAUSE_REPLICA_CHOICE] =
		(Share){median->weight / best,
				psprintf("Another choice would leave no node over %s.",
						 DescribeWeight(work, best))};
}

static Finding *
MakeFinding(const FragmentInput *fragment, const ScanInput *scan)
{
	Finding *finding = palloc(sizeof(Finding));

	*finding = (Finding){.fragment_id = fragment->plan->id,
						 .operator_id = scan->plan->id,
						 .relation = scan->plan->relation,
						 .node_id = UNKNOWN,
						 .skew = UNKNOWN,
						 .min_skew = UNKNOWN,
						 .max_skew = UNKNOWN};
	return finding;
}

static List *
DiagnoseFragment(const Problem *problem, const FragmentInput *fragment,
				 const Outcome *outcomes, int seeds)
{
	const Outcome *median = &outcomes[seeds / 2];
	double		   capacity;
	int	   peers = CountPeers(problem, fragment, median->roles, &capacity);
	double mean = median->total / Max(capacity, 1.0 / CAPACITY_SCALE);
	Share  shares[CAUSE_SLOW_NODE + 1] = {0};
	double largest = 0;
	List  *findings = NIL;
	Work   work;

	if (!IsSkewedNode(median->load, mean * peers, peers))
		return NIL;
	work = WeighFragment(fragment);
	if (work.count == 0)
		return NIL;
	Apportion(problem, fragment, &work, median, peers, shares);
	shares[CAUSE_SLOW_NODE] =
		(Share){median->load / median->weight * capacity / peers,
				"Its capacity is below the others'."};
	for (int cause = 0; cause < lengthof(shares); cause++)
		largest = Max(largest, shares[cause].factor);

	for (int cause = 0; cause < lengthof(shares); cause++)
	{
		const ClusterNode *node = &problem->topology->nodes[median->node];
		Finding			  *finding;

		if (shares[cause].factor < Min(largest, NOTABLE_FACTOR) ||
			largest < 1.05)
			continue;
		finding = MakeFinding(fragment, work.scan);
		finding->node = node->name;
		finding->node_id = node->id;
		finding->cause = cause;
		finding->factor = shares[cause].factor;
		finding->skew = median->load / mean;
		finding->min_skew = outcomes[0].load / mean;
		finding->max_skew = outcomes[seeds - 1].load / mean;
		finding->buckets = SuggestBuckets(Max(peers, work.count));
		finding->detail = psprintf("One of %d nodes reads %s of %s. %s", peers,
								   DescribeWeight(&work, median->weight),
								   DescribeWeight(&work, median->total),
								   shares[cause].evidence);
		findings = lappend(findings, finding);
	}
	return findings;
}

/* Made-up splits come out even, whatever the table holds. */
static List *
ReportAssumedScans(const FragmentInput *fragment)
{
	List *findings = NIL;

	for (int s = 0; s < fragment->plan->nscans; s++)
	{
		Finding *finding;

		if (!IsAssumed(&fragment->scans[s]))
			continue;
		finding = MakeFinding(fragment, &fragment->scans[s]);
		finding->external = fragment->scans[s].plan->external;
		finding->detail =
			"The catalog lacks the relation, and a plan does not show what it holds.";
		findings = lappend(findings, finding);
	}
	return findings;
}

List *
DiagnoseProblem(const Problem *problem)
{
	int		 seeds = problem->options->policy == POLICY_BALANCED ? 1 : SEEDS;
	Outcome *outcomes = TrySeeds(problem, seeds);
	List	*findings = NIL;
	double	 heaviest = 0;

	for (int f = 0; f < problem->plan->nfragments; f++)
	{
		if (ReportAssumedScans(&problem->fragments[f]) == NIL)
			heaviest = Max(heaviest, outcomes[f * seeds + seeds / 2].load);
	}
	for (int f = 0; f < problem->plan->nfragments; f++)
	{
		const FragmentInput *fragment = &problem->fragments[f];
		const Outcome		*own = outcomes + (Size) f * seeds;
		List				*found = ReportAssumedScans(fragment);

		CHECK_FOR_INTERRUPTS();
		if (found == NIL && DividesSplits(fragment) &&
			own[seeds / 2].load > MIN_SKEWED_SHARE * heaviest)
			found = DiagnoseFragment(problem, fragment, own, seeds);
		findings = list_concat(findings, found);
	}
	return findings;
}
