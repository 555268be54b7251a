/*
 * option_table.c
 *	  The one definition of each option.
 *
 * An option that an engine also has goes by the engine's name, and starts at
 * the engine's default.
 */
#include "postgres.h"

#include "common/limits.h"
#include "model/options.h"

#define MB (1024 * 1024)
#define MANY PG_INT32_MAX

const char *const PolicyNames[] = {"balanced", "starrocks", "presto", NULL};

static const char *const ExecutionNames[] = {"all-at-once", "phased", "lazy",
											 "auto", NULL};
static const char *const BalancingNames[] = {"stage", "node", NULL};
static const char *const SelectorNames[] = {"uniform", "topology", NULL};
static const char *const AffinityNames[] = {"no_preference", "soft_affinity",
											"hard_affinity", NULL};
static const char *const AffinityHashNames[] = {"modular_hashing",
												"consistent_hashing", NULL};
static const char *const FairnessNames[] = {"instance", "query", "auto", NULL};
static const char *const RetryPolicyNames[] = {"none", "task", NULL};
static const char *const OnFailureNames[] = {"fail", "continue", NULL};

/* clang-format off */
#define OPTION(name, type, scope, ...) \
	{#name, scope, offsetof(Options, name), OPTION_##type, __VA_ARGS__}
#define CHOICE(name, scope, description, initial, names) \
	OPTION(name, CHOICE, scope, description, initial, 0, 0, names)

/* Scopes: the calls that read an option, under any policy. */
#define CALL(kind)	SCOPE_OF_CALLS(1 << CALL_##kind)
#define REBALANCE	CALL(REBALANCE)
#define SIMULATE	CALL(SIMULATE)
#define SUBMIT		CALL(SUBMIT)
#define RUN			CALL(RUN)
#define CHECK_NODES	CALL(CHECK_NODES)
#define RUNTIME		(SIMULATE | SUBMIT | RUN)
#define PLANS		(RUNTIME | CALL(SCHEDULE))
#define PLACING		(PLANS | CALL(ASSIGN))
#define ELIGIBILITY	(PLACING | CALL(BUCKET_HOSTS) | REBALANCE)

/* These narrow a scope to one policy. */
#define ONLY(policy, scope)	((scope) & SCOPE_UNDER(policy, (1 << CALL_KINDS) - 1))
#define BALANCED(scope)		ONLY(POLICY_BALANCED, scope)
#define STARROCKS(scope)	ONLY(POLICY_STARROCKS, scope)
#define PRESTO(scope)		ONLY(POLICY_PRESTO, scope)

const OptionDefinition OptionTable[] = {
	CHOICE(policy, PLACING,
		"The rules by which work is placed.",
		POLICY_BALANCED, PolicyNames),
	OPTION(query_id, QUERY_ID, PLACING,
		"The base of instance ids."),
	OPTION(seed, SEED, PLACING,
		"The only source of randomness; derived from the query id if empty."),
	OPTION(assume_relations, BOOLEAN, PLACING,
		"Treats a relation that the catalog lacks as external.", false),

	OPTION(exclude, NAMES, ELIGIBILITY,
		"Nodes that get no work."),
	OPTION(exclude_locations, NAMES, ELIGIBILITY,
		"Locations whose nodes get no work."),
	OPTION(labels, NAMES, ELIGIBILITY,
		"Labels that a node must all have to get work."),
	OPTION(prefer_location, STRING, PLACING,
		"The location whose nodes get any work that they can do."),
	OPTION(max_lag, TIME, ELIGIBILITY,
		"The most that a node may lag and still get work; -1 for no limit.",
		-1, -1, MANY),
	OPTION(include_coordinator, BOOLEAN, ELIGIBILITY,
		"Lets coordinators take ordinary work.", true),

	CHOICE(execution_policy, PLANS,
		"The order in which fragments start.",
		EXECUTION_AUTO, ExecutionNames),
	OPTION(enable_phased_scheduler, BOOLEAN, PLANS,
		"Starts fragments in turns, as StarRocks does.", false),
	OPTION(phased_scheduler_max_concurrency, INTEGER, PLANS,
		"The leaf fragments in one turn.", 2, 1, MANY),

	OPTION(max_imbalance, REAL, BALANCED(PLACING),
		"How far above the mean a node may go to keep its splits; -1 for auto.",
		-1, -1, 1000),
	OPTION(rebalance_threshold, REAL, REBALANCE,
		"The share of the mean load by which nodes may differ and be even.",
		0.1, 0, 1000),

	OPTION(enable_pipeline_engine, BOOLEAN, PLANS,
		"Runs several drivers in an instance, not several instances on a node.",
		true),
	OPTION(pipeline_dop, INTEGER, PLANS,
		"Drivers per instance; 0 derives them from the nodes' cores.",
		0, -1, MAX_DOP),
	OPTION(max_pipeline_dop, INTEGER, PLANS,
		"The most drivers derived from cores; 0 for no limit.",
		64, -1, MAX_DOP),
	OPTION(parallel_fragment_exec_instance_num, INTEGER, STARROCKS(PLANS),
		"Instances per node when the pipeline engine is off.", 1, 1, MAX_DOP),
	OPTION(parallel_exchange_instance_num, INTEGER,
		BALANCED(PLANS) | STARROCKS(PLANS),
		"The most instances of a shuffle fragment; -1 for no limit.",
		-1, -1, MANY),
	OPTION(enable_tablet_internal_parallel, BOOLEAN,
		BALANCED(PLANS) | STARROCKS(PLANS),
		"Lets drivers share a shard when there are too few to go round.", true),
	OPTION(prefer_compute_node, BOOLEAN, STARROCKS(PLACING),
		"Runs fragments without scans on compute nodes.", false),
	OPTION(use_compute_nodes, INTEGER, STARROCKS(PLACING),
		"The most compute nodes that a query uses; -1 for all.", -1, -1, MANY),
	OPTION(max_buckets_per_be_to_use_balancer_assignment, INTEGER,
		STARROCKS(PLACING),
		"Reorders buckets when nodes hold at most this many; 0 for never.",
		6, -1, 1024),
	OPTION(enable_schedule_insert_query_by_row_count, BOOLEAN,
		STARROCKS(PLANS),
		"Balances the scans of a load job by rows.", true),
	OPTION(enable_query_tablet_affinity, BOOLEAN, STARROCKS(PLACING),
		"Tries replicas in the order of node id, rather than shuffled.", false),
	OPTION(force_schedule_local, BOOLEAN, STARROCKS(PLACING),
		"Reads a file on a node that holds it, if there is one.", false),
	OPTION(consistent_hash_virtual_number, INTEGER,
		STARROCKS(PLACING) | PRESTO(PLACING),
		"Each node's points on the ring that places files.", 128, 1, 1024),

	OPTION(hash_partition_count, INTEGER, BALANCED(PLANS) | PRESTO(PLANS),
		"The most instances of a hash or round-robin fragment.", 100, 1, MANY),
	OPTION(min_candidates, INTEGER, PRESTO(PLACING),
		"The random nodes compared for a split that any node can read.",
		10, 1, MAX_NODES),
	OPTION(max_splits_per_node, INTEGER, RUNTIME | PRESTO(PLACING),
		"The unfinished splits at which a node is full.", 256, 1, MANY),
	OPTION(max_pending_splits_per_task, INTEGER, RUNTIME | PRESTO(PLACING),
		"The splits that an instance may queue on a full node.", 16, 1, MANY),
	OPTION(max_adjusted_pending_splits_per_task, INTEGER, RUNTIME,
		"How far that limit rises for an instance that keeps running dry.",
		2000, 1, MANY),
	OPTION(max_unacknowledged_splits_per_task, INTEGER, PRESTO(PLACING),
		"The splits sent to an instance before it must confirm them.",
		2000, 1, MANY),
	OPTION(optimized_local_scheduling, BOOLEAN, PRESTO(PLACING),
		"First tries a split on the nodes that hold it.", true),
	CHOICE(splits_balancing_policy, PRESTO(PLACING),
		"Whether nodes are ranked by the fragment's splits or by all splits.",
		BALANCE_BY_STAGE, BalancingNames),
	CHOICE(node_scheduler_policy, PRESTO(PLACING),
		"Whether the choice of a split's node looks at locations.",
		SELECTOR_UNIFORM, SelectorNames),
	CHOICE(node_selection_strategy, PRESTO(PLACING),
		"How strongly a split is drawn to the nodes likely to cache it.",
		AFFINITY_NONE, AffinityNames),
	CHOICE(node_selection_hash_strategy, PRESTO(PLACING),
		"How a path picks the nodes likely to cache it.",
		AFFINITY_MODULAR, AffinityHashNames),
	OPTION(size_based_split_weights_enabled, BOOLEAN,
		RUNTIME | PRESTO(PLACING),
		"Counts a small file as part of a split in queues.", true),
	OPTION(minimum_assigned_split_weight, REAL, RUNTIME | PRESTO(PLACING),
		"The least part of a split that a file counts as.", 0.05, 0.01, 1),
	OPTION(max_split_size, BYTES, RUNTIME | PRESTO(PLACING),
		"The size into which files are cut.", 64 * MB, 1, MANY),
	OPTION(max_initial_split_size, BYTES, PRESTO(PLACING),
		"The size of a scan's first splits.", 32 * MB, 1, MANY),
	OPTION(max_initial_splits, INTEGER, PRESTO(PLACING),
		"How many of a scan's splits have the initial size.", 200, 0, MANY),

	OPTION(schedule_split_batch_size, INTEGER, RUNTIME | PRESTO(PLACING),
		"The most splits placed in one step.", 1000, 1, 1000000),
	OPTION(min_schedule_split_batch_size, INTEGER, SIMULATE,
		"The listed splits that a step waits for.", 100, 1, 1000000),
	OPTION(max_outstanding_splits, INTEGER, SIMULATE,
		"The unplaced splits at which listing pauses.", 3000, 1, MAX_SPLITS),
	OPTION(split_loader_concurrency, INTEGER, SIMULATE,
		"The listings that a scan has open at once.", 64, 1, 1024),
	OPTION(max_buffer_size, BYTES, SIMULATE,
		"The size of an instance's output buffer.", 32 * MB, 1, MANY),
	OPTION(max_broadcast_buffer_size, BYTES, SIMULATE,
		"The size of an instance's broadcast buffer.", 200 * MB, 1, MANY),
	OPTION(writer_min_size, BYTES, SIMULATE,
		"What each writer of a scaled fragment writes before one is added.",
		32 * MB, 0, MANY),

	OPTION(max_worker_threads, INTEGER, SIMULATE,
		"The splits that a node runs at once; 0 for twice its cores.",
		0, 0, 65536),
	OPTION(min_drivers, INTEGER, SIMULATE,
		"The splits that a node admits; 0 for twice its threads.", 0, 0, MANY),
	OPTION(min_drivers_per_task, INTEGER, SIMULATE,
		"The splits that an instance is admitted on a full node.", 3, 1, MANY),
	OPTION(max_drivers_per_task, INTEGER, SIMULATE,
		"The most splits of one instance that a node admits.", MANY, 1, MANY),
	OPTION(initial_splits_per_node, INTEGER, RUNTIME,
		"An instance's first concurrency target; 0 for the node's threads.",
		0, 0, MANY),
	OPTION(level_time_multiplier, REAL, SIMULATE,
		"How much more time a queue level gets than the next.", 2, 1, 100),
	CHOICE(fairness, RUNTIME,
		"What a node shares its time between.",
		FAIRNESS_AUTO, FairnessNames),

	CHOICE(retry_policy, SIMULATE | SUBMIT,
		"Whether rows stream, or are spooled so that any instance can rerun.",
		RETRY_NONE, RetryPolicyNames),
	OPTION(max_task_bytes, BYTES, RUNTIME,
		"The most bytes that one instance reads under task retry.",
		512 * MB, 1, MANY),
	OPTION(max_task_splits, INTEGER, RUNTIME,
		"The most splits that one instance reads under task retry.",
		256, 1, MANY),
	OPTION(outputs_survive, BOOLEAN, SIMULATE | SUBMIT,
		"Says that spooled outputs outlive the node that wrote them.", false),
	OPTION(retry_backoff, TIME, RUNTIME,
		"How long a first retry waits; each later one waits twice as long.",
		0, 0, MANY),
	CHOICE(on_failure, SIMULATE | SUBMIT,
		"Whether the other jobs go on after one has failed for good.",
		ON_FAILURE_FAIL, OnFailureNames),
	OPTION(locality_wait, TIME, RUNTIME,
		"How long work waits before an idle node may take it; -1 for ever.",
		1000, -1, MANY),
	OPTION(speculate_after, REAL, RUNTIME,
		"Repeats an attempt that has run this many medians; 0 for never.",
		0, 0, 1000000),
	OPTION(node_silence, TIME, SIMULATE | SUBMIT,
		"How long a node with work may make no call; 0 for no limit.",
		0, 0, MANY),
	OPTION(resource_group, STRING, RUNTIME,
		"The group that a query belongs to; the role's name if empty."),

	OPTION(stream_inputs, BOOLEAN, SUBMIT,
		"Leases an instance's exchange work before its inputs have ended.",
		false),
	OPTION(lease_timeout, TIME, SUBMIT,
		"How long a lease lasts without a report.", 30000, 1, MANY),
	OPTION(retry_after, TIME, SIMULATE | SUBMIT,
		"How long blocked work waits to be offered again.", 1000, 0, MANY),
	OPTION(max_attempts, INTEGER, RUNTIME,
		"The attempts at a split before its query fails.", 3, 1, 1000),
	OPTION(connect_timeout, TIME, RUN | CHECK_NODES,
		"How long a PostgreSQL node has to accept a connection.",
		5000, 1, MANY),
	OPTION(node_timeout, TIME, RUN | CHECK_NODES,
		"How long a bucket may send nothing; 0 for no limit.",
		600000, 0, MANY),
	OPTION(connections_per_node, INTEGER, RUN | CHECK_NODES,
		"The connections to one PostgreSQL node; 0 for its cores.", 0, 0, 64),
	OPTION(caller_settings, BOOLEAN, RUN,
		"Makes run use the caller's time zone, date style and the like.", false),
	OPTION(trust_copies, BOOLEAN, RUN,
		"Lets distributed queries read hand-made copies of writable shards.",
		false),

	{NULL}
};
/* clang-format on */

const int OptionCount = lengthof(OptionTable) - 1;
