/*
 * plan.h
 *	  A distributed query plan, parsed and checked.
 *
 * An "id" is the plan's own number for a thing.  An "index" is its position in
 * one of QueryPlan's arrays, and is what the other layers go by.
 */
#ifndef SCHEDULER_MODEL_PLAN_H
#define SCHEDULER_MODEL_PLAN_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

#include "common/json_reader.h"

typedef enum OpKind
{
	OP_SCAN,
	OP_EXCHANGE,
	OP_JOIN,
	OP_UNION,
	OP_AGGREGATE,
	OP_VALUES,
	OP_OTHER
} OpKind;

typedef enum ExchangeKind
{
	EXCHANGE_GATHER,
	EXCHANGE_BROADCAST,
	EXCHANGE_HASH,
	EXCHANGE_BUCKET_SHUFFLE,
	EXCHANGE_ROUND_ROBIN,
	EXCHANGE_MULTICAST
} ExchangeKind;

typedef enum JoinKind
{
	JOIN_KIND_INNER,
	JOIN_KIND_LEFT,
	JOIN_KIND_RIGHT,
	JOIN_KIND_FULL,
	JOIN_KIND_CROSS,
	JOIN_KIND_LEFT_SEMI,
	JOIN_KIND_LEFT_ANTI,
	JOIN_KIND_RIGHT_SEMI,
	JOIN_KIND_RIGHT_ANTI
} JoinKind;

/* The plan's word for this is "distribution", which a relation has too. */
typedef enum JoinMode
{
	JOIN_MODE_BROADCAST,
	JOIN_MODE_PARTITIONED,
	JOIN_MODE_BUCKET_SHUFFLE,
	JOIN_MODE_COLOCATE,
	JOIN_MODE_REPLICATED,
	JOIN_MODE_UNSTATED
} JoinMode;

typedef enum Partitioning
{
	PARTITIONING_SINGLE,
	PARTITIONING_COORDINATOR,
	PARTITIONING_SOURCE,
	PARTITIONING_BUCKETED,
	PARTITIONING_HASH,
	PARTITIONING_ROUND_ROBIN,
	PARTITIONING_SCALED,
	PARTITIONING_UNSTATED /* FragmentInput has the inferred one */
} Partitioning;

typedef enum SinkKind
{
	SINK_RESULT,
	SINK_TABLE,
	SINK_SPLIT, /* each row goes to one of several exchanges */
	SINK_UNSTATED
} SinkKind;

/* The enums' names in a plan; each list ends with NULL. */
extern const char *const OpKindNames[];
extern const char *const ExchangeKindNames[];
extern const char *const JoinKindNames[];
extern const char *const JoinModeNames[];
extern const char *const PartitioningNames[];
extern const char *const SinkKindNames[];

/* A split that the plan spells out, or that is added while a query runs. */
typedef struct InlineSplit
{
	const char	*path;	/* or NULL */
	int64		 bytes; /* to read, or UNKNOWN */
	int64		 offset;
	int32		 bucket; /* or UNKNOWN */
	bool		 remote; /* any node can read it; hosts are preferences */
	int			 nhosts;
	const char **hosts; /* each a node's name, host:port or host */
} InlineSplit;

/* A column of a fragment's output or of a scan.  Types are named as in SQL. */
typedef struct PlanColumn
{
	const char *name;
	const char *type;
	const char *collation; /* or NULL */
	const char *source;	   /* its name in a scan's shards */
} PlanColumn;

typedef struct PlanSetting
{
	const char *name;
	const char *value;
} PlanSetting;

typedef struct PlanScan
{
	int			index;
	int32		id;
	int			fragment; /* index */
	const char *name;	  /* the engine's name for the operator, or NULL */

	const char *relation;		/* NULL unless it reads one */
	int			relation_index; /* in QueryPlan.relations and Topology.maps */
	int32		bucket_count;	/* as the plan shows it; 0 if unknown */

	/* What narrows the relation.  A count is -1 where the member is absent. */
	int			 npartitions;
	const char **partitions;
	int			 nbuckets;
	int32		*buckets;
	int			 nshards;
	int64		*shards;

	/* Without a relation.  "nodes" becomes a pinned split on each. */
	int			 nsplits;
	InlineSplit *splits;
	bool		 on_all_nodes;

	bool open;		 /* more splits arrive while the query runs */
	bool splittable; /* a policy may cut its files into slices */

	bool external; /* it reads files, whatever tablets have the same name */

	int			ncolumns; /* -1 if absent */
	PlanColumn *columns;

	bool implicit; /* in an implicit fragment */
} PlanScan;

typedef struct PlanExchange
{
	int			 index;
	int32		 id;
	int			 fragment; /* the receiver's index */
	ExchangeKind kind;
	int			 nfrom;
	int			*from; /* the senders' indexes */
} PlanExchange;

typedef struct PlanOp
{
	OpKind			kind;
	int				ninputs;
	struct PlanOp **inputs; /* a join's are probe, then build */

	PlanScan	 *scan;		/* OP_SCAN */
	PlanExchange *exchange; /* OP_EXCHANGE */

	JoinKind join_kind; /* OP_JOIN */
	JoinMode join_mode;
	bool	 index_join; /* the probe side starts first */

	bool colocated; /* OP_AGGREGATE, OP_UNION: needs a bucket's rows together */
	bool final;		/* OP_AGGREGATE: emits nothing until its input ends */
	bool ordered;	/* OP_UNION: reads its inputs leftmost first */
} PlanOp;

typedef struct PlanFragment
{
	int			 index;
	int32		 id;
	const char	*label; /* the engine's name for it or its partitioning */
	Partitioning partitioning;
	SinkKind	 sink;
	int32		 partition_count; /* 0 if absent, like bucket_count */
	int32		 bucket_count;
	int32		 dop; /* 0 unless it overrides the options */
	bool		 per_driver;
	Jsonb		*payload; /* or NULL */
	PlanOp		*root;
	bool		 deterministic; /* a second attempt writes what the first did */

	/* Its tasks' input, as an engine measured it; 0 if absent. */
	double task_rows_mean;
	double task_rows_stddev;

	/* For running it on PostgreSQL. */
	const char	*sql;	   /* or NULL */
	int			 ncolumns; /* -1 if absent */
	PlanColumn	*columns;
	int			 nhash_by;
	int			*hash_by; /* positions in "columns" */
	int			 nsettings;
	PlanSetting *settings;

	/* Its leaves from left to right, as slices of QueryPlan's arrays. */
	int			   nscans;
	PlanScan	 **scans;
	int			   nexchanges;
	PlanExchange **exchanges;

	/* The exchanges that read it, by id; several under multicast or a split
	 * sink. */
	int			   noutputs;
	PlanExchange **outputs;

	bool implicit; /* made by MakeScanPlan(): its id means nothing to users */
} PlanFragment;

typedef struct QueryPlan
{
	/* The root first, consumers before producers, and otherwise by id. */
	int			  nfragments;
	PlanFragment *fragments;

	int			   nscans;
	PlanScan	 **scans;
	int			   nexchanges;
	PlanExchange **exchanges;

	int			 nrelations;
	const char **relations; /* the distinct names that scans use */
} QueryPlan;

/* The result is in the current memory context, and outlives "jsonb". */
extern QueryPlan *ParsePlan(Jsonb *jsonb);

/* The same for a plan inside another document. */
extern QueryPlan *ParsePlanItem(const JsonItem *item);

/*
 * A plan of one fragment, for callers that have none.  It reads the scans
 * side by side; with PARTITIONING_BUCKETED they count as joined by bucket.
 */
extern QueryPlan *MakeScanPlan(PlanScan **scans, int nscans,
							   Partitioning partitioning);

/* A scan of the whole relation; with NULL, one whose splits the caller sets. */
extern PlanScan *MakeScan(const char *relation);

/*
 * A flat image for another process, without payloads and SQL.  Reading advances
 * the buffer's cursor, and copies everything into the current memory context.
 */
extern void		  WritePlan(StringInfo buffer, const QueryPlan *plan);
extern QueryPlan *ReadPlan(StringInfo buffer);

static inline bool
IsMulticastProducer(const PlanFragment *fragment)
{
	return fragment->noutputs > 0 &&
		   fragment->outputs[0]->kind == EXCHANGE_MULTICAST;
}

/*
 * Must each build row of the join be seen by one instance alone?  That is so
 * when it is emitted for matching nothing, or once however often it matches.
 */
static inline bool
KeepsBuildRows(JoinKind kind)
{
	return kind == JOIN_KIND_RIGHT || kind == JOIN_KIND_FULL ||
		   kind == JOIN_KIND_RIGHT_SEMI || kind == JOIN_KIND_RIGHT_ANTI;
}

static inline bool
KeepsProbeRows(JoinKind kind)
{
	return kind == JOIN_KIND_LEFT || kind == JOIN_KIND_FULL ||
		   kind == JOIN_KIND_LEFT_SEMI || kind == JOIN_KIND_LEFT_ANTI;
}

#endif
