/*
 * options.h
 *	  The options of one call.  docs/options.md says what each does.
 */
#ifndef SCHEDULER_MODEL_OPTIONS_H
#define SCHEDULER_MODEL_OPTIONS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "common/json_reader.h"
#include "common/json_writer.h"

typedef enum PolicyKind
{
	POLICY_BALANCED,
	POLICY_STARROCKS,
	POLICY_PRESTO
} PolicyKind;

typedef enum ExecutionPolicy
{
	EXECUTION_ALL_AT_ONCE,
	EXECUTION_PHASED,
	EXECUTION_LAZY, /* Trino's later form of phased, which needs the runtime */
	EXECUTION_AUTO	/* FinishOptions() resolves it */
} ExecutionPolicy;

typedef enum BalancingPolicy
{
	BALANCE_BY_STAGE,
	BALANCE_BY_NODE
} BalancingPolicy;

typedef enum SelectorKind
{
	SELECTOR_UNIFORM,
	SELECTOR_TOPOLOGY
} SelectorKind;

typedef enum Affinity
{
	AFFINITY_NONE,
	AFFINITY_SOFT,
	AFFINITY_HARD
} Affinity;

typedef enum AffinityHash
{
	AFFINITY_MODULAR,
	AFFINITY_CONSISTENT
} AffinityHash;

typedef enum Fairness
{
	FAIR_TO_INSTANCES,
	FAIR_TO_QUERIES,
	FAIRNESS_AUTO /* FinishOptions() resolves it */
} Fairness;

typedef enum RetryPolicy
{
	RETRY_NONE,
	RETRY_TASK
} RetryPolicy;

typedef enum OnFailure
{
	ON_FAILURE_FAIL,
	ON_FAILURE_CONTINUE
} OnFailure;

/* Enums are held as int, for the settings machinery.  Times are in ms. */
typedef struct Options
{
	int		  policy; /* PolicyKind */
	bool	  has_query_id;
	pg_uuid_t query_id;
	bool	  has_seed;
	int64	  seed;
	bool	  assume_relations;

	/* Which nodes may be used.  Lists hold C strings. */
	List *exclude;
	List *exclude_locations;
	List *labels;
	char *prefer_location; /* empty if none */
	int	  max_lag;		   /* -1 if none */
	bool  include_coordinator;

	/* Start order */
	int	 execution_policy; /* ExecutionPolicy */
	bool enable_phased_scheduler;
	int	 phased_scheduler_max_concurrency;

	/* balanced, and rebalance_plan() */
	double max_imbalance;
	double rebalance_threshold;

	/* starrocks */
	bool enable_pipeline_engine;
	int	 pipeline_dop;
	int	 max_pipeline_dop;
	int	 parallel_fragment_exec_instance_num;
	int	 parallel_exchange_instance_num;
	bool enable_tablet_internal_parallel;
	bool prefer_compute_node;
	int	 use_compute_nodes;
	int	 max_buckets_per_be_to_use_balancer_assignment;
	bool enable_schedule_insert_query_by_row_count;
	bool enable_query_tablet_affinity;
	bool force_schedule_local;
	int	 consistent_hash_virtual_number;

	/* presto */
	int	   hash_partition_count;
	int	   min_candidates;
	int	   max_splits_per_node;
	int	   max_pending_splits_per_task;
	int	   max_adjusted_pending_splits_per_task;
	int	   max_unacknowledged_splits_per_task;
	bool   optimized_local_scheduling;
	int	   splits_balancing_policy;		 /* BalancingPolicy */
	int	   node_scheduler_policy;		 /* SelectorKind */
	int	   node_selection_strategy;		 /* Affinity */
	int	   node_selection_hash_strategy; /* AffinityHash */
	bool   size_based_split_weights_enabled;
	double minimum_assigned_split_weight;
	int	   max_split_size;
	int	   max_initial_split_size;
	int	   max_initial_splits;

	/* Running queries */
	int schedule_split_batch_size;
	int min_schedule_split_batch_size;
	int max_outstanding_splits;
	int split_loader_concurrency;
	int max_buffer_size;
	int max_broadcast_buffer_size;
	int writer_min_size;

	/* How each node shares its time */
	int	   max_worker_threads; /* 0: twice the cores */
	int	   min_drivers;		   /* 0: twice the threads */
	int	   min_drivers_per_task;
	int	   max_drivers_per_task;
	int	   initial_splits_per_node; /* 0: the threads */
	double level_time_multiplier;
	int	   fairness; /* Fairness */

	/* Surviving lost, slow and new nodes */
	int	   retry_policy; /* RetryPolicy */
	int	   max_task_bytes;
	int	   max_task_splits;
	bool   outputs_survive;
	int	   retry_backoff;
	int	   on_failure;		/* OnFailure */
	int	   locality_wait;	/* -1: never steal */
	double speculate_after; /* 0: never */
	int	   node_silence;	/* 0: never lost */
	char  *resource_group;	/* empty: the role's name */

	/* Live queries, and PostgreSQL servers as nodes */
	bool stream_inputs;
	int	 lease_timeout;
	int	 retry_after;
	int	 max_attempts;
	int	 connect_timeout;
	int	 node_timeout;		   /* 0: none */
	int	 connections_per_node; /* 0: the node's cores */
	bool caller_settings;
	bool trust_copies;
} Options;

typedef enum OptionType
{
	OPTION_BOOLEAN,
	OPTION_INTEGER,
	OPTION_BYTES,
	OPTION_TIME,
	OPTION_REAL,
	OPTION_CHOICE,
	OPTION_STRING,
	OPTION_NAMES,
	OPTION_SEED,
	OPTION_QUERY_ID
} OptionType;

/* The kinds of call that take options. */
typedef enum CallKind
{
	CALL_SCHEDULE, /* any function that schedules a plan */
	CALL_ASSIGN,   /* also assign_colocated, assign_items and route */
	CALL_BUCKET_HOSTS,
	CALL_REBALANCE,
	CALL_SIMULATE,
	CALL_SUBMIT,
	CALL_RUN,		  /* also run_plan, plan_query and distributed queries */
	CALL_CHECK_NODES, /* any other call that connects to nodes */
	CALL_KINDS
} CallKind;

/* The calls that read an option: a bit for each kind, under each policy. */
typedef uint32 OptionScope;

#define SCOPE_UNDER(policy, calls) \
	((OptionScope) (calls) << (CALL_KINDS * (policy)))
#define SCOPE_OF_CALLS(calls) \
	(SCOPE_UNDER(POLICY_BALANCED, calls) | \
	 SCOPE_UNDER(POLICY_STARROCKS, calls) | SCOPE_UNDER(POLICY_PRESTO, calls))

typedef struct OptionDefinition
{
	const char		  *name;
	OptionScope		   scope;
	size_t			   offset; /* in Options */
	OptionType		   type;
	const char		  *description;
	double			   initial;
	double			   min;
	double			   max;
	const char *const *choices;
} OptionDefinition;

/* Defines each option, as a setting and as a member.  Ends with a NULL name. */
extern const OptionDefinition OptionTable[];
extern const int			  OptionCount;

extern const char *const PolicyNames[];

/* Overrides "options" with the members of an object. */
extern void ApplyOptions(Options *options, const JsonItem *object);

/* The sentence that says which calls read an option. */
extern char *DescribeScope(OptionScope scope);

/* Warns of each member of the object that the call does not read. */
extern void WarnOfUnreadOptions(const JsonItem *object, CallKind call,
								PolicyKind policy);

/* The default query id of a plan, which may be NULL. */
extern pg_uuid_t HashPlan(Jsonb *plan);

/*
 * Settles what depends on other options.  Without a query id, one is derived
 * from "plan", which may be NULL; without a seed, one from the query id.
 */
extern void FinishOptions(Options *options, Jsonb *plan);

/* Every option, in the form that ApplyOptions() reads. */
extern void WriteOptionsAsJson(JsonWriter *json, const char *key,
							   const Options *options);

/* A flat image, for another process.  Reading advances the buffer's cursor. */
extern void		WriteOptions(StringInfo buffer, const Options *options);
extern Options *ReadOptions(StringInfo buffer);

#endif
