/*
 * status.h
 *	  Snapshots of the runtime's state.
 *
 * Reading changes nothing.  What a snapshot points to lasts until the next
 * event.  A time that has not come is NEVER.
 */
#ifndef SCHEDULER_RUNTIME_STATUS_H
#define SCHEDULER_RUNTIME_STATUS_H

#include "runtime/runtime.h"

/* States only move forward, and may be skipped. */
typedef enum QueryState
{
	QUERY_QUEUED,
	QUERY_STARTING,
	QUERY_RUNNING,	 /* some instance is */
	QUERY_FINISHING, /* the root has finished */
	QUERY_FINISHED,
	QUERY_FAILED /* or was canceled */
} QueryState;

/*
 * Of a fragment; also of an instance, which skips the three "schedul" ones.
 * Under "task", a fragment goes back when an output has to be made again.
 */
typedef enum RunState
{
	RUN_PLANNED,
	RUN_SCHEDULING,
	RUN_SCHEDULING_SPLITS, /* it has all its instances */
	RUN_SCHEDULED,		   /* every split has reached its node */
	RUN_RUNNING,
	RUN_FLUSHING, /* only its output is left, unread */
	RUN_FINISHED,
	RUN_CANCELED, /* its rows are no longer needed */
	RUN_ABORTED,  /* its query failed elsewhere, or its work went elsewhere */
	RUN_FAILED
} RunState;

/* Of what attempts are made at.  It goes to and fro among the first four. */
typedef enum WorkState
{
	WORK_WAITING, /* for a node, for room there, for its inputs or to retry */
	WORK_QUEUED,
	WORK_RUNNING,
	WORK_BLOCKED,
	WORK_FINISHED,
	WORK_FAILED,
	WORK_CANCELED
} WorkState;

#define WORK_STATES (WORK_CANCELED + 1)

typedef enum AttemptState
{
	ATTEMPT_RUNNING, /* or has yielded */
	ATTEMPT_ACCEPTED,
	ATTEMPT_FAILED,
	ATTEMPT_LOST,		/* with its node or an input, or its output was */
	ATTEMPT_SUPERSEDED, /* another won, or its input was remade */
	ATTEMPT_CANCELED
} AttemptState;

/* Why an attempt was started. */
typedef enum AttemptReason
{
	REASON_FIRST,
	REASON_RETRY,
	REASON_NODE_LOST,
	REASON_OUTPUT_LOST,
	REASON_INPUT_LOST, /* or made again */
	REASON_STOLEN,
	REASON_DRAINED,
	REASON_SPECULATIVE
} AttemptReason;

/* The enums' names in SQL; each list ends with NULL. */
extern const char *const QueryStateNames[];
extern const char *const RunStateNames[];
extern const char *const WorkStateNames[];
extern const char *const AttemptStateNames[];
extern const char *const AttemptReasonNames[];

typedef struct NodeStatus
{
	int64	  id;
	NodeState state;
	void	 *owner;
	bool	  silent;  /* some query has given up on it for not calling */
	int		  workers; /* how many the options give it */
	int64	  work[WORK_STATES]; /* placed here; the last three only grow */
	int64	  run_time;
} NodeStatus;

extern NodeStatus GetNodeStatus(const RunNode *node);
extern void		 *NodeOwner(const RunNode *node);

/* New lists: of RunNode, and of the RunQuery that have not ended. */
extern List *RuntimeNodes(Runtime *runtime);
extern List *RuntimeQueries(Runtime *runtime);

typedef struct Totals
{
	int64 splits;
	int64 finished_splits;
	int64 run_time;
} Totals;

typedef struct Split
{
	const ScanInput	   *scan; /* NULL stands for no split */
	const SplitColumns *columns;
	int32				position; /* in the columns */
	int64				number;	  /* among all of its scan's */
} Split;

typedef struct QueryStatus
{
	/* Its topology gains the nodes that join; a NodeIndex stays valid. */
	const Problem  *problem;
	const Schedule *schedule; /* under "none", for wiring.h */
	MemoryContext	context;
	QueryState		state;
	int64			submitted_at;
	int64			ended_at;
	int64			splits_held; /* in memory now */
	int64			most_splits_held;
	int64			unfinished; /* its work that has not finished */

	/* If it failed */
	int			error_code;
	const char *error;

	/* If that was because some work had no node or no attempt left */
	int	  failed_fragment; /* else UNKNOWN */
	int32 failed_bucket;   /* or UNKNOWN */
	Split failed_split;
} QueryStatus;

extern QueryStatus GetQueryStatus(const RunQuery *query);
extern void		  *QueryOwner(const RunQuery *query);
extern bool		   QueryHasEnded(const RunQuery *query);

typedef struct FragmentStatus
{
	RunState state;
	int		 ninstances; /* numbered from 0; more may come, and none goes */
	bool	 growing;	 /* under "none": receivers may yet be added */
	int64	 started_at;
	int64	 ended_at; /* when it had produced its last row */
	Totals	 totals;

	/* It changes when the fragment's senders or receivers do. */
	uint64 wiring_version;

	/* Under "task": how many partitions it reads, and how many it writes. */
	int32 partitions;
	int32 output_partitions;
} FragmentStatus;

extern FragmentStatus GetFragmentStatus(const RunQuery *query, int fragment);

typedef struct InstanceStatus
{
	pg_uuid_t id;
	NodeIndex node;
	RunState  state;
	Totals	  totals;

	/* Its rows count, so it belongs among its receivers' inputs. */
	bool	 is_sender;
	Attempt *accepted; /* under "task", if it is a sender */
} InstanceStatus;

extern InstanceStatus GetInstanceStatus(const RunQuery *query, int fragment,
										int instance);

typedef struct ScanStatus
{
	bool  closed;
	bool  builds;	 /* its rows end in a join, not in the fragment's output */
	int64 added;	 /* splits, beyond the plan's own */
	int	  listed;	 /* of the plan's own */
	int64 unfetched; /* listed or added, and not yet looked at */
	int64 waiting;	 /* not yet at their nodes */
} ScanStatus;

extern ScanStatus GetScanStatus(const RunQuery *query, int scan);

/* Do its rows end in a join, not in its receiver's output? */
extern bool ExchangeBuilds(const RunQuery *query, int exchange);

typedef struct AttemptStatus
{
	RunQuery *query;
	void	 *owner;
	int		  fragment;
	int		  instance;
	NodeIndex node;
	Split	  split; /* under "none" */

	int32		  number; /* from 1, among the attempts at the same work */
	AttemptReason reason;
	AttemptState  state;
	int32		  level;	 /* in its node's queue, when last taken */
	int64		  queued_at; /* when its work reached the node */
	int64		  started_at;
	int64		  ended_at;
	int64		  run_time;

	/* As reported */
	const char			 *error;
	const struct varlena *output;
	int64				  rows;
	int64				  bytes;
} AttemptStatus;

extern AttemptStatus GetAttemptStatus(const Attempt *attempt);
extern void			*AttemptOwner(const Attempt *attempt);

/* What an attempt under "task" is to do. */
typedef struct Task
{
	int	   nsplits;
	Split *splits; /* those of replicated scans included */

	/*
	 * What it reads of each input that is not a gather or broadcast, ascending.
	 * In a bucketed fragment these are its buckets, whatever its inputs.
	 */
	int	   npartitions;
	int32 *partitions;
	int32  output_partitions;
} Task;

/* The arrays are new, in the current memory context. */
extern Task GetTask(const Attempt *attempt);

typedef struct SplitStatus
{
	Split		split;
	int			instance; /* NO_INSTANCE until it is placed */
	NodeIndex	node;	  /* NO_NODE until then */
	WorkState	state;
	int32		attempts;
	Attempt	   *running; /* the attempt that a worker has, or NULL */
	int64		run_time;
	const char *error; /* of the last attempt that failed, or NULL */
} SplitStatus;

/*
 * These show a fragment's splits or attempts from position "first" on, which is
 * 0 at the start.  Once the visitor has returned false they soon stop, and
 * return the position to go on from.  At the end they return -1.
 */
extern int VisitSplits(const RunQuery *query, int fragment, int first,
					   bool (*visit)(void *, const SplitStatus *), void *arg);
extern int VisitAttempts(const RunQuery *query, int fragment, int first,
						 bool (*visit)(void *, const AttemptStatus *),
						 void *arg);

#endif
