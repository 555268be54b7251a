/*
 * shape.c
 *	  What a fragment's operators require of its placement.
 *
 * Rows are "divided" when each instance sees a different part of them.  A join
 * is right if one of its sides is whole on every instance, or both are divided
 * alike.  Scans can be divided alike only by bucket, so a join of two scans
 * either makes one of them replicated or makes the fragment bucketed.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/bind/binder.h"

/* What operators ask of the way their rows are divided. */
typedef struct Demands
{
	bool		  bucketed;
	const PlanOp *lone_join;

	/* A join with divided scans on both sides, by whether buckets can help. */
	bool			 joins_by_bucket;
	const ScanInput *unjoinable[2];
} Demands;

/* What flows out of an operator. */
typedef struct Flow
{
	int	 first_scan; /* the scans below it are first_scan .. end_scan - 1 */
	int	 end_scan;
	int	 divided_scans;
	int	 copied_scans; /* those of them that read a replicated relation */
	bool divided_exchange;
	bool broadcast;

	Demands demands; /* its own and its inputs' */
} Flow;

typedef struct Shape
{
	FragmentInput *fragment;
	int			   next_scan;
	bool		   keeps_build_rows;
} Shape;

static Flow ShapeOp(Shape *shape, const PlanOp *op, bool droppable);

static bool
IsDivided(const Flow *flow)
{
	return flow->divided_scans > 0 || flow->divided_exchange;
}

static bool
ReadsOnlyCopies(const Flow *flow)
{
	return flow->divided_scans > 0 && flow->copied_scans == flow->divided_scans;
}

static Demands
MergeDemands(Demands left, Demands right)
{
	left.bucketed |= right.bucketed;
	left.joins_by_bucket |= right.joins_by_bucket;
	if (left.lone_join == NULL)
		left.lone_join = right.lone_join;
	if (left.unjoinable[0] == NULL)
		memcpy(left.unjoinable, right.unjoinable, sizeof(left.unjoinable));
	return left;
}

static Flow
Merge(Flow left, Flow right)
{
	left.end_scan = right.end_scan;
	left.divided_scans += right.divided_scans;
	left.copied_scans += right.copied_scans;
	left.divided_exchange |= right.divided_exchange;
	left.broadcast |= right.broadcast;
	left.demands = MergeDemands(left.demands, right.demands);
	return left;
}

static void
Replicate(Shape *shape, Flow *flow)
{
	for (int i = flow->first_scan; i < flow->end_scan; i++)
		shape->fragment->scans[i].replicated = true;
	flow->divided_scans = 0;
	flow->copied_scans = 0;
	flow->broadcast = true;

	/* Operators that see all their rows on every instance need nothing. */
	if (!flow->divided_exchange)
		flow->demands = (Demands){0};
}

static const ScanInput *
FirstDividedScan(const Shape *shape, const Flow *flow)
{
	const ScanInput *scan = &shape->fragment->scans[flow->first_scan];

	while (scan->replicated)
		scan++;
	return scan;
}

/* Makes one side whole if the plan or the catalog allows.  Says if it did. */
static bool
ReplicateSide(Shape *shape, const PlanOp *join, Flow *probe, Flow *build)
{
	bool by_plan =
		join->join_mode == JOIN_MODE_REPLICATED && build->divided_scans > 0;
	bool can_build = IsDivided(probe) && (by_plan || ReadsOnlyCopies(build));
	bool can_probe = IsDivided(build) && ReadsOnlyCopies(probe) && !by_plan &&
					 !KeepsProbeRows(join->join_kind);

	if (can_probe && (!can_build || KeepsBuildRows(join->join_kind)))
		Replicate(shape, probe);
	else if (can_build)
		Replicate(shape, build);
	return can_build || can_probe;
}

static Flow
ShapeJoin(Shape *shape, const PlanOp *join, bool droppable)
{
	FragmentInput *fragment = shape->fragment;
	JoinMode	   mode = join->join_mode;
	Flow		   probe = ShapeOp(shape, join->inputs[0], droppable);
	Flow		   build = ShapeOp(shape, join->inputs[1],
								   droppable || probe.divided_scans > probe.copied_scans);
	bool		   replicated = ReplicateSide(shape, join, &probe, &build);
	bool		   whole_build =
		mode == JOIN_MODE_BROADCAST || mode == JOIN_MODE_REPLICATED;
	Flow flow = Merge(probe, build);

	if (probe.divided_scans > 0 && build.divided_scans > 0)
	{
		if (whole_build || join->join_kind == JOIN_KIND_CROSS)
		{
			flow.demands.unjoinable[0] = FirstDividedScan(shape, &probe);
			flow.demands.unjoinable[1] = FirstDividedScan(shape, &build);
		}
		else
			flow.demands.joins_by_bucket = true;
	}

	if ((mode == JOIN_MODE_COLOCATE || mode == JOIN_MODE_BUCKET_SHUFFLE) &&
		probe.divided_scans > 0 && !replicated)
	{
		flow.demands.bucketed = true;
		fragment->bucket_shuffle |= mode == JOIN_MODE_BUCKET_SHUFFLE;
	}

	if (KeepsBuildRows(join->join_kind))
	{
		shape->keeps_build_rows = true;
		if (whole_build || (build.broadcast && !IsDivided(&build)))
			flow.demands.lone_join = join;
	}
	if (KeepsProbeRows(join->join_kind) && probe.broadcast &&
		!IsDivided(&probe) && IsDivided(&build))
		flow.demands.lone_join = join;
	return flow;
}

/*
 * "droppable" says that the operator's rows matter only where they meet a
 * scan's, so that a bucket without splits need not receive them.
 */
static Flow
ShapeOp(Shape *shape, const PlanOp *op, bool droppable)
{
	FragmentInput *fragment = shape->fragment;
	Flow flow = {.first_scan = shape->next_scan, .end_scan = shape->next_scan};

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	if (op->kind == OP_JOIN)
		return ShapeJoin(shape, op, droppable);

	if (op->kind == OP_SCAN)
	{
		const ShardMap *map = fragment->scans[shape->next_scan++].map;

		flow.end_scan++;
		flow.divided_scans = 1;
		flow.copied_scans = map && map->distribution == DISTRIBUTION_REPLICATED;
		fragment->open |= op->scan->open;
	}
	else if (op->kind == OP_EXCHANGE)
	{
		ExchangeKind kind = op->exchange->kind;

		/* Like a broadcast, a gather goes to every instance that there is. */
		flow.broadcast = kind == EXCHANGE_BROADCAST || kind == EXCHANGE_GATHER;
		flow.divided_exchange = !flow.broadcast;
		if (kind == EXCHANGE_BUCKET_SHUFFLE)
		{
			fragment->bucketed = true;
			fragment->bucket_shuffle = true;
			fragment->needs_all_buckets |= !droppable;
		}
	}

	for (int i = 0; i < op->ninputs; i++)
		flow = Merge(flow, ShapeOp(shape, op->inputs[i], droppable));
	if (op->colocated && flow.divided_scans > 0)
		flow.demands.bucketed = true;
	return flow;
}

static const PlanExchange *
FindExchange(const PlanFragment *plan, ExchangeKind kind)
{
	for (int i = 0; i < plan->nexchanges; i++)
	{
		if (plan->exchanges[i]->kind == kind)
			return plan->exchanges[i];
	}
	return NULL;
}

static Partitioning
InferPartitioning(const PlanFragment *plan, const Flow *flow)
{
	if (flow->divided_scans > 0)
		return PARTITIONING_SOURCE;
	if (FindExchange(plan, EXCHANGE_BUCKET_SHUFFLE))
		return PARTITIONING_BUCKETED;
	if (FindExchange(plan, EXCHANGE_MULTICAST))
		return PARTITIONING_ROUND_ROBIN;
	if (FindExchange(plan, EXCHANGE_GATHER))
		return PARTITIONING_SINGLE;
	if (FindExchange(plan, EXCHANGE_HASH))
		return PARTITIONING_HASH;
	if (FindExchange(plan, EXCHANGE_ROUND_ROBIN))
		return PARTITIONING_ROUND_ROBIN;
	return PARTITIONING_SINGLE;
}

/* Returns the producer whose instances the fragment copies, or -1. */
static int
FindMulticastProducer(const FragmentInput *fragment, const Flow *flow)
{
	const PlanFragment *plan = fragment->plan;
	const PlanExchange *multicast = FindExchange(plan, EXCHANGE_MULTICAST);
	const char		   *conflict = NULL;

	/* The coordinator gathers the rows of every sender instead. */
	if (multicast == NULL || fragment->partitioning == PARTITIONING_COORDINATOR)
		return -1;

	for (int i = 0; i < plan->nexchanges; i++)
	{
		if (plan->exchanges[i]->kind == EXCHANGE_MULTICAST &&
			plan->exchanges[i]->from[0] != multicast->from[0])
			conflict = "reads another multicast producer too";
	}
	if (flow->divided_scans > 0)
		conflict = "has splits of its own";
	else if (fragment->bucketed)
		conflict = "is bucketed";

	if (conflict)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"fragment %d cannot copy the instances that feed its multicast exchange %d",
				plan->id, multicast->id),
			errdetail("The fragment %s.", conflict),
			errhint("Read the multicast exchange in a fragment of its own."));
	return multicast->from[0];
}

/* "single" flags, by fragment, those that a consumer needs one instance of. */
static void
ShapeFragment(FragmentInput *fragment, bool *single)
{
	const PlanFragment *plan = fragment->plan;
	Shape				shape = {.fragment = fragment};
	Flow				flow = ShapeOp(&shape, plan->root, false);
	Partitioning		stated = plan->partitioning != PARTITIONING_UNSTATED
									 ? plan->partitioning
									 : InferPartitioning(plan, &flow);
	bool				always_single = stated == PARTITIONING_SINGLE ||
						 stated == PARTITIONING_COORDINATOR ||
						 stated == PARTITIONING_SCALED;
	bool is_single =
		always_single || plan->sink == SINK_RESULT || single[plan->index];
	int producer;

	if (flow.demands.unjoinable[0] && !is_single)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"%s joins %s with %s, which are neither bucketed alike nor replicated",
				DescribeFragment(plan),
				DescribeScan(flow.demands.unjoinable[0]),
				DescribeScan(flow.demands.unjoinable[1])),
			errdetail(
				"The join needs all of its build side on every instance."),
			errhint(
				"Scan the build side in a fragment of its own, and broadcast it."));

	fragment->lone_join = flow.demands.lone_join;
	fragment->bucketed |= flow.demands.bucketed ||
						  stated == PARTITIONING_BUCKETED ||
						  (flow.demands.joins_by_bucket && !is_single);
	fragment->partitioning =
		fragment->bucketed && !always_single ? PARTITIONING_BUCKETED : stated;
	fragment->needs_all_buckets |=
		fragment->bucketed && (fragment->open || flow.divided_scans == 0);
	fragment->needs_all_buckets |=
		fragment->bucket_shuffle && shape.keeps_build_rows;

	producer = FindMulticastProducer(fragment, &flow);
	if (producer >= 0)
	{
		fragment->placement = PLACE_COPY;
		single[producer] |= is_single;
	}
	else if (is_single)
		fragment->placement = PLACE_SINGLE;
	else if (fragment->bucketed)
		fragment->placement = PLACE_BUCKETS;
	else
		fragment->placement =
			flow.divided_scans > 0 ? PLACE_SPLITS : PLACE_INSTANCES;
}

void
ShapeFragments(Problem *problem)
{
	bool *single = palloc0(problem->plan->nfragments);

	for (int i = 0; i < problem->plan->nfragments; i++)
		ShapeFragment(&problem->fragments[i], single);
	pfree(single);
}
