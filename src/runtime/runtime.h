/*
 * runtime.h
 *	  Queries over time: one deterministic state machine.
 *
 * Events come in as calls, each with the time in nanoseconds, which may start
 * anywhere but never goes back.  The clock and the workers are the caller's:
 * virtual ones in the simulator, real ones in the service.
 *
 * The unit that a worker takes is a Work: a split, or what an instance does
 * besides reading splits.  A split goes through these hands:
 *
 *	 its scan's list	listed, and fetched from there a batch at a time
 *	 an instance		placed, but waiting until the node's queue has room
 *	 the node			queued; taken and reported, a quantum at a time
 *
 * A split on the probe side of a join is held until the build side is in.
 *
 * Where buffers are not simulated, an instance with exchanges has one Work for
 * all of them.  It comes last, once the senders and the instance's own splits
 * have finished, so a worker can run whatever it takes from start to end.  With
 * stream_inputs it comes first instead; finishing it then says that the
 * instance needs no more rows, and senders that nobody needs are canceled.
 *
 * Only RuntimeSubmit() and RuntimeAddSplits() raise errors of their own, and
 * then they change nothing.  Any later error fails the query that it concerns
 * and no other.  An interrupt, such as a cancel, is passed on.
 *
 * Callers may read all the structs, and write the members named "owner".
 */
#ifndef SCHEDULER_RUNTIME_RUNTIME_H
#define SCHEDULER_RUNTIME_RUNTIME_H

#include "utils/hsearch.h"

#include "runtime/executor.h"
#include "schedule/schedule.h"

#define NEVER PG_INT64_MAX

/* States only move forward, and may be skipped. */
typedef enum QueryState
{
	QUERY_STARTING,
	QUERY_RUNNING,	 /* some instance is */
	QUERY_FINISHING, /* the root has finished */
	QUERY_FINISHED,
	QUERY_FAILED /* or was canceled */
} QueryState;

/* Of a fragment; also of an instance, which skips the three "schedul" ones. */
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
	RUN_ABORTED,  /* its query failed elsewhere, or its node was lost */
	RUN_FAILED
} RunState;

/* Work goes back and forth among the first four. */
typedef enum WorkState
{
	WORK_WAITING, /* for a node, for room there, or for its inputs */
	WORK_QUEUED,
	WORK_RUNNING,
	WORK_BLOCKED,
	WORK_FINISHED,
	WORK_FAILED,
	WORK_CANCELED
} WorkState;

#define WORK_STATES (WORK_CANCELED + 1)

typedef enum Outcome
{
	OUTCOME_RUNNING, /* charges the time, and leaves the work with its taker */
	OUTCOME_YIELDED,
	OUTCOME_BLOCKED,
	OUTCOME_FINISHED,
	OUTCOME_FAILED
} Outcome;

/* The enums' names in SQL; each list ends with NULL. */
extern const char *const QueryStateNames[];
extern const char *const RunStateNames[];
extern const char *const WorkStateNames[];
extern const char *const OutcomeNames[];

typedef struct RunFragment RunFragment;
typedef struct RunInstance RunInstance;
typedef struct RunQuery	   RunQuery;
typedef struct RunScan	   RunScan;
typedef struct Runtime	   Runtime;

/* A node, as all queries share it.  It lasts as long as the runtime. */
typedef struct RunNode
{
	int64	  id; /* the hash key */
	NodeState state;
	void	 *owner;

	int64 work[WORK_STATES]; /* placed here; the last three only grow */
	int64 run_time;
	int64 weight;	  /* UnitWeight()s of its unfinished splits */
	int64 unfinished; /* QueueWeight()s of those of them that have reached it */

	int		   runners; /* how many quanta it is expected to run at once */
	Executor   executor;
	bool	   is_ready; /* in Runtime.ready_nodes */
	dlist_node ready_link;
} RunNode;

typedef struct Work
{
	Driver			  driver;
	struct WorkBatch *batch;
	RunInstance		 *instance; /* NULL until it is placed */
	void			 *owner;
	char			 *error; /* of the last attempt that failed, or NULL */
	dlist_node		  link;	 /* in the one list that holds it, if any does */
	int64			  queued_at; /* when it reached its node */
	int64			  retry_at;	 /* while it is blocked */
	int64			  run_time;	 /* of all attempts */
	int64			  bytes;	 /* of its split, or UNKNOWN */
	int64 progress; /* the caller's to count; zeroed when the work moves */
	int32 position; /* in batch->splits */
	int32 attempts; /* begun so far */
	int32 queue_weight;
	uint8 state;	   /* WorkState */
	bool  started;	   /* it has been taken on this node */
	bool  in_attempt;  /* the next take continues an attempt */
	bool  new_attempt; /* the last take began one */
} Work;

/* Work that was listed together. */
typedef struct WorkBatch
{
	dlist_node	 link; /* in its fragment's batches */
	RunFragment *fragment;
	RunScan		*scan;	   /* NULL for work that is no split */
	SplitSet	 splits;   /* if it has a scan */
	bool		 added;	   /* its splits are not the plan's */
	int64 first_number;	   /* its scan's number for the split at position 0 */
	MemoryContext context; /* its own, or NULL */
	int			  unfinished;
	int			  count;
	Work		  work[FLEXIBLE_ARRAY_MEMBER];
} WorkBatch;

struct RunScan
{
	RunFragment	 *fragment;
	ScanSchedule *schedule;
	void		 *owner;
	int			  input;  /* its position among the fragment's inputs */
	bool		  closed; /* no more splits will be listed */
	bool		  placed; /* closed, and every split has an instance */
	int			  listed; /* how many of the plan's own splits have been */
	int64		  added;  /* how many others have */

	dlist_head		unfetched;
	int64			nunfetched;
	struct Fetched *fetched; /* between steps, those that the policy refused */
	int				nfetched;
	bool			retry_due; /* those are worth offering again */
	bool			missed;	   /* or will be, even if no queue drains */
	int64 nwaiting; /* its splits in WORK_WAITING, wherever they are */
};

typedef struct RunExchange
{
	const PlanExchange *plan;
	RunFragment		   *receiver;
	void			   *owner;
	int					input;	 /* its position among the receiver's inputs */
	int					sending; /* fragments that may yet produce rows */
	int					reading; /* instances that have not read it all */
	bool				read;	 /* by every instance that there will be */
	double				utilization; /* of its senders' buffers */
} RunExchange;

/* A scan or exchange of a fragment. */
typedef struct RunInput
{
	RunScan			  *scan; /* one of these two is NULL */
	RunExchange		  *exchange;
	const struct Gate *gate; /* the build sides that it waits for */
	bool builds; /* its rows end in a join, not in the fragment's output */
} RunInput;

/* What one instance has left of one input. */
typedef struct InputProgress
{
	int64	   unfinished; /* splits; for an exchange, 1 until all is read */
	dlist_head held;	   /* splits that its executor has yet to get */
} InputProgress;

struct RunInstance
{
	RunFragment *fragment;
	int			 number; /* its position here and in the FragmentSchedule */
	NodeIndex	 node_index;
	RunNode		*node;
	void		*owner;
	RunState	 state;

	/* Back-pressure, in QueueWeight()s */
	int64 queued; /* splits that have reached the node, and not started */
	int64 queue_limit;
	int64 limit_changed_at;
	bool  was_full;

	int64 unfinished; /* its work of any kind */
	int64 splits;	  /* placed here and not moved away */
	int64 finished_splits;
	int64 run_time;

	Task		  task;
	Account		  account;	  /* unless its query's instances pool theirs */
	WorkBatch	 *other_work; /* what is no split, or NULL */
	dlist_head	  blocked;
	bool		  is_due; /* in its fragment's list for review */
	dlist_node	  due_link;
	InputProgress inputs[FLEXIBLE_ARRAY_MEMBER];
};

struct RunFragment
{
	RunQuery		   *query;
	const PlanFragment *plan;
	FragmentSchedule   *schedule; /* gains the instances that are added here */
	RunState			state;
	void			   *owner;
	int64				started_at; /* or NEVER, like ended_at */
	int64				ended_at;	/* when it had produced its last row */

	List	  *instances; /* of RunInstance, by number */
	dlist_head batches;	  /* of WorkBatch: all its work */
	int64	   work[WORK_STATES];

	int		  ninputs;
	RunInput *inputs;	   /* build sides before probe sides */
	bool	  growing;	   /* it may get more instances */
	int		  busy;		   /* instances that are not yet flushing or done */
	int		  unread;	   /* exchanges that have yet to read all its output */
	bool	  starved;	   /* an instance has run out of splits */
	int64	  written;	   /* bytes, if it is a scaled writer */
	bool	 *bucket_read; /* by bucket, if any: has a split finished? */

	RunInstance **by_node; /* the latest on each; NULL until it is needed */
	dlist_head	  due_instances;
	bool		  is_due; /* in Runtime.due_fragments */
	dlist_node	  due_link;
	int64		  retry_at; /* NEVER unless it is in Runtime.refused */
	dlist_node	  retry_link;
};

/* A node, as one query sees it. */
typedef struct QueryNode
{
	RunNode *node;
	Account	 account; /* of all its instances there, if they pool their time */
	bool	 lost;	  /* to this query alone */
} QueryNode;

struct RunQuery
{
	Runtime		  *runtime;
	const Problem *problem;
	Schedule	  *schedule; /* use it with wiring.h for inputs and outputs */
	MemoryContext  context;
	void		  *owner;
	bool		   is_private;

	QueryState state;
	int64	   submitted_at;
	int64	   ended_at; /* or NEVER */
	int64	   run_time;

	/* Set if it failed; the last is NULL unless one piece of work is why. */
	int			error_code;
	const char *error;
	const Work *failed_work;

	/* These parallel the plan's arrays, and the topology's. */
	RunFragment *fragments;
	RunScan		*scans;
	RunExchange *exchanges;
	QueryNode	*nodes;

	int64 splits_held; /* in memory now */
	int64 most_splits_held;

	struct Starter *starter;
	dlist_node		link; /* in Runtime.queries, until it ends */
};

/*
 * Each hook may be NULL.  They are called in the midst of a change, so they
 * should only take note: they must not fail or call the runtime.
 */
typedef struct RuntimeHooks
{
	void (*work_revoked)(Work *work);	  /* it was running; do not report it */
	void (*query_ended)(RunQuery *query); /* after its work was revoked */
	void (*fragment_changed)(RunFragment *fragment); /* in state or instances */
	void (*splits_fetched)(RunScan *scan);
} RuntimeHooks;

struct Runtime
{
	MemoryContext context;
	MemoryContext scratch;
	RuntimeHooks  hooks;
	Options		  options; /* only the numbers that size each executor */
	bool		  simulated;
	int64		  now;

	HTAB	  *nodes;	/* of RunNode */
	dlist_head queries; /* that have not ended */
	dlist_head ready_nodes;
	dlist_head due_fragments;
	dlist_head refused; /* fragments with missed splits, by retry_at */

	pairingheap sleepers; /* blocked work, by retry_at */
};

/*
 * A runtime in a new child of the current memory context.  A simulated one is
 * told buffer levels, keeps to its executors' limits on open splits, and frees
 * work that has finished.
 */
extern Runtime *RuntimeCreate(const Options *options, const RuntimeHooks *hooks,
							  bool simulated);

/* Does what has fallen due.  Call it by RuntimeNextDeadline(), if not NEVER. */
extern void	 RuntimeAdvance(Runtime *runtime, int64 now);
extern int64 RuntimeNextDeadline(Runtime *runtime);

/* Nodes */

/* NULL if no query and no call has mentioned it. */
extern RunNode *RuntimeFindNode(Runtime *runtime, int64 node_id);

/*
 * Work leaves a node that is down or blacklisted, or else its query fails.  A
 * topology's states count only for nodes that are new to the runtime, so pass
 * on changes before submitting.
 */
extern void RuntimeSetNodeState(Runtime *runtime, int64 node_id,
								NodeState state, int64 now);

/* Pops a node that has been offered work since it was last popped, or NULL. */
extern RunNode *RuntimeNextReadyNode(Runtime *runtime);

/* Queries */

typedef struct Submission
{
	const Problem *problem;
	MemoryContext  context; /* its own; the problem must last as long */
	void		  *owner;

	/*
	 * A private query has one fragment, and its work is taken only with
	 * RuntimeTakePrivate().  Each Work is a whole bucket, of all its scans.  If
	 * the fragment is not bucketed there is just one, whose bucket is UNKNOWN.
	 */
	bool is_private;

	/* The plan's own splits of an open scan wait for RuntimeListSplits(). */
	bool lists_lazily;
} Submission;

/* The query may end, and its hook be called, before this returns. */
extern RunQuery *RuntimeSubmit(Runtime *runtime, const Submission *submission,
							   int64 now);

/* Fails the query with a copy of the message, unless it has ended. */
extern void RuntimeFailQuery(RunQuery *query, int error_code,
							 const char *message, int64 now);

/*
 * A query that has ended can be read for as long as its context lasts.  The
 * runtime no longer refers to it: to forget it, delete the context.
 */
static inline bool
QueryHasEnded(const RunQuery *query)
{
	return query->state >= QUERY_FINISHED;
}

/* NULL if the plan has no scan with that id. */
extern RunScan *RuntimeFindScan(RunQuery *query, int32 scan_id);

/*
 * Adds to a scan that is not closed, of a query that has not ended.  The splits
 * are copied.  Closing a scan twice does no harm.
 */
extern void RuntimeAddSplits(RunScan *scan, const InlineSplit *splits,
							 int nsplits, int64 now);
extern void RuntimeNoMoreSplits(RunScan *scan, int64 now);

/* Work */

/* The node's next work, now running, or NULL. */
extern Work *RuntimeTake(Runtime *runtime, RunNode *node, int64 now);

/*
 * The same for a private query.  With "steal", a node that has none left takes
 * a bucket that it also holds from the node with the most still to start.
 */
extern Work *RuntimeTakePrivate(RunQuery *query, NodeIndex node, bool steal,
								int64 now);

typedef struct Report
{
	Outcome		outcome;
	int64		used;		 /* run time since the take or the last report */
	int64		retry_after; /* if blocked: how long at most, or NEVER */
	const char *error;		 /* if failed; it is copied */
} Report;

/*
 * Reports on running work.  What fails is offered again, up to max_attempts. In
 * a private query it moves to another node, as does all that has yet to start
 * on this one; what else is running there stays until it is reported.
 */
extern void RuntimeReport(Work *work, const Report *report, int64 now);

/* Undoes a take that never reached a worker.  It costs no attempt. */
extern void RuntimeReturn(Work *work, int64 now);

/* The columns that work->position indexes, or NULL if it is no split. */
static inline const SplitColumns *
WorkColumns(const Work *work)
{
	return work->batch->scan ? &work->batch->splits.columns : NULL;
}

static inline int32
WorkBucket(const Work *work)
{
	return work->batch->scan ? SplitBucket(WorkColumns(work), work->position)
							 : UNKNOWN;
}

/* What errors call it. */
extern char *DescribeWork(const Work *work);

/* For a simulated runtime alone.  These take effect at the next advance. */

/* Lists the next so many of the plan's own splits. */
extern void RuntimeListSplits(RunScan *scan, int count);

/* How full the buffers that feed an exchange are, from 0 to 1. */
extern void RuntimeReportBuffer(RunExchange *exchange, double utilization);
extern void RuntimeReportWritten(RunFragment *fragment, int64 bytes);

/* The instance has read all that the exchange will ever bring it. */
extern void RuntimeReportDrained(RunInstance *instance, RunExchange *exchange);

/* Offers the instance's blocked work again. */
extern void RuntimeUnblock(RunInstance *instance);

/* Has the instance read all the build sides that the input waits for? */
extern bool InputIsOpen(const RunInstance *instance, int input);

#endif
