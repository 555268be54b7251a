/*
 * state.h
 *	  The structs of the state machine, which only its own files may see.
 *
 * Attempts are made at Work.  Under "none" that is a split, or what an instance
 * does besides reading splits.  A split goes through these hands:
 *
 *	 its scan's list	listed, and fetched from there a batch at a time
 *	 an instance		placed, but held until the node's queue has room
 *	 the node			queued; taken and reported, a quantum at a time
 *
 * Under "task" each instance has one Work, held until its inputs are complete.
 */
#ifndef SCHEDULER_RUNTIME_STATE_H
#define SCHEDULER_RUNTIME_STATE_H

#include "nodes/bitmapset.h"
#include "utils/hsearch.h"

#include "runtime/dispatcher.h"
#include "runtime/status.h"

typedef struct RunFragment RunFragment;
typedef struct RunInstance RunInstance;
typedef struct RunScan	   RunScan;
typedef struct Work		   Work;
typedef struct WorkBatch   WorkBatch;

/* Things of one kind, packed so that going through them takes few pages. */
typedef struct Pool
{
	char *next;
	Size  left;
	Size  used;
} Pool;

/* When its time comes, "fire" is called with the argument, under guard. */
typedef struct Timer
{
	pairingheap_node link;
	int64			 at;	/* NEVER while it is not set */
	uint64			 order; /* among timers set for the same time */
	RunQuery		*query;
	void (*fire)(void *argument);
	void *argument;
} Timer;

/* A node, as all queries share it. */
struct RunNode
{
	int64	  id; /* the hash key */
	Runtime	 *runtime;
	NodeState state;
	void	 *owner;
	bool	  announced; /* running queries have been told of it */
	bool	  removed;
	int		  queries; /* running ones that know it */
	int		  workers; /* how many quanta it is expected to run at once */

	int64 work[WORK_STATES]; /* placed here; the last three only grow */
	int64 run_time;
	int64 weight;	  /* of its unfinished work */
	int64 unfinished; /* QueueWeight()s of the splits that have reached it */

	dlist_head shares;
	double	   pass; /* that of the share last taken from */

	int64		heard_at;  /* its last take or report */
	bool		silent;	   /* a query has given up on it since */
	uint64		looked_at; /* Runtime.offers when it last found nothing; or 0 */
	dlist_head *list;	   /* Runtime.idle_nodes, ready_nodes, or NULL */
	dlist_node	link;
};

/* A group's share of one node, and the queue of its work there. */
typedef struct Share
{
	Dispatcher dispatcher;
	double	   weight;
	double	   pass;	/* its run time over its weight; the least goes next */
	int64	   quantum; /* what a take is charged, until it is reported */
	int		   queries;
	dlist_node link; /* in its node's shares, unless it has own workers */
	char	   group[FLEXIBLE_ARRAY_MEMBER];
} Share;

/* What one query has on one node. */
typedef struct Site
{
	RunQuery  *query;
	RunNode	  *node;
	NodeIndex  index;
	Share	  *share;
	int64	   offered;	  /* work that a worker has or could take */
	Account	  *account;	  /* of all its instances, if they pool their time */
	DriverSet  tasks;	  /* under "task", the work of all its instances */
	dlist_head instances; /* those in RUN_RUNNING */
	int64	   offered_since;
	int64	   keeps_until; /* it has just stolen, and is not to be robbed */
	Bitmapset *useless_to;	/* nodes known to find nothing here to steal */
} Site;

/* A node, as one query sees it. */
typedef struct QueryNode
{
	RunNode *node;
	Site	*site; /* NULL until it has an instance */
	int		 own_workers;
	bool	 silent;
	bool	 newcomer; /* it came, or came back, after the query */
} QueryNode;

/* What has gone wrong with some work so far. */
typedef struct Failures
{
	int			count;
	const char *error;	/* the latest */
	Bitmapset  *avoid;	/* nodes to use only if no other will do */
	Bitmapset  *barred; /* nodes never to use */
} Failures;

struct Attempt
{
	Work				 *work;
	RunInstance			 *instance; /* the work's, at the time */
	Attempt				 *previous; /* at the same Work */
	void				 *owner;
	const char			 *error;
	const struct varlena *output;
	int64				  started_at;
	int64				  ended_at;
	int64				  run_time;
	int64				  prepaid; /* what its share was charged at the take */
	int64				  rows;
	int64				  bytes;
	int32				  number;
	uint8				  state;	/* AttemptState */
	uint8				  reason;	/* AttemptReason */
	bool				  reported; /* its worker has said how it ended */
	bool				  resumed;	/* the latest take was not its first */
};

struct Work
{
	Driver		 driver;
	WorkBatch	*batch;
	RunInstance *instance; /* NULL until it is placed */
	Attempt		*attempt;  /* the latest, or NULL */
	Failures	*failures; /* or NULL; under "task" the units have them */

	/* The same work on another node.  The first to end points at the other. */
	Work *twin;

	dlist_node link;   /* while it is unfetched, held or blocked */
	dlist_node member; /* in its instance's unstarted or started work */
	int64	   placed_at;
	int64	   queued_at; /* when it reached its node */
	int64	   retry_at;  /* when it stops being blocked, or may be retried */
	int64	   weight;
	int32	   position; /* in batch->splits */
	int32	   attempts; /* begun so far */
	int32	   queue_weight;
	uint8	   state;	/* WorkState */
	uint8	   reason;	/* AttemptReason, for its next attempt */
	bool	   started; /* it has been taken since it was placed */
	bool	   offered; /* it counts in Site.offered */
	bool	   asleep;	/* it is in Runtime.sleepers */
	bool	   stale;	/* an input was lost since its attempt began */
};

/* Splits that were listed together, or an instance's work that is no split. */
struct WorkBatch
{
	dlist_node	 link; /* in its fragment's batches */
	RunFragment *fragment;
	RunScan		*scan;	 /* NULL for work that is no split */
	SplitSet	 splits; /* if it has a scan */
	int64 first_number;	 /* its scan's number for the split at position 0 */
	int64 serial;		 /* among its query's batches */

	/* Itself, unless it holds a speculative copy of another batch's work. */
	WorkBatch	 *origin;
	MemoryContext context; /* its own, if it may be forgotten; else NULL */
	dlist_node	  finished_link;
	int			  unfinished; /* copies included */
	int			  count;	  /* 0 for splits under "task" */
	Work		  work[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct SplitRef
{
	WorkBatch *batch;
	int32	   position;
} SplitRef;

typedef enum UnitKind
{
	UNIT_SPLIT,
	UNIT_BUCKET,
	UNIT_PARTITION,
	UNIT_WHOLE /* all that an instance does */
} UnitKind;

/* What goes to one node in one piece. */
typedef struct Unit
{
	UnitKind	 kind;
	int32		 number; /* of a bucket or partition */
	int			 nsplits;
	NodeIndex	 node; /* the one last chosen for it */
	SplitRef	*splits;
	Failures	*failures; /* or NULL */
	RunInstance *instance; /* the one that has it */

	/* Under "none": that of a split, or else all that has not finished */
	Work *work;
	List *works;

	/* Under "task" */
	int64 weight;
	int64 retry_at;
	int32 attempts; /* by its earlier instances */
} Unit;

/* A split on its way to a node.  Retries search these, so they are compact. */
typedef struct Fetched
{
	Work *work; /* NULL once it is placed */
	int32 position;
} Fetched;

struct RunScan
{
	RunFragment	 *fragment;
	ScanSchedule *schedule;
	int			  input;  /* its position among the fragment's inputs */
	bool		  closed; /* no more splits will be listed */
	bool		  placed; /* closed, and every split has an instance */
	int			  listed; /* how many of the plan's own splits have been */
	int64		  added;  /* how many others have */

	dlist_head unfetched;
	int64	   nunfetched;
	Fetched	  *fetched; /* between steps, those that the policy refused */
	int		   nfetched;
	bool	   retry_due; /* those are worth offering again now */
	bool	   missed;	  /* the policy overlooked a node with room for one */
	int64	   nwaiting;  /* its splits in WORK_WAITING, wherever they are */
};

typedef struct RunExchange
{
	const PlanExchange *plan;
	RunFragment		   *receiver;
	int					input;	 /* its position among the receiver's inputs */
	int					sending; /* fragments that may yet produce rows */
	int					reading; /* instances that have not read it all */
	bool				read;	 /* by every instance that there will be */
	double				utilization; /* of its senders' buffers */
} RunExchange;

/* A join's build side, as a range of its fragment's inputs. */
typedef struct Gate
{
	int				   first;
	int				   end;
	const struct Gate *next; /* the join that this one's rows go on to probe */
} Gate;

/* A scan or exchange of a fragment. */
typedef struct RunInput
{
	RunScan		*scan; /* one of these two is NULL */
	RunExchange *exchange;
	const Gate	*gate; /* the build sides that it waits for */
	bool builds; /* its rows end in a join, not in the fragment's output */
} RunInput;

/* What one instance has left of one input. */
typedef struct InputProgress
{
	int64	   unfinished; /* splits; for an exchange, 1 until all is read */
	dlist_head held;	   /* splits that its node has yet to get */
} InputProgress;

/* Every quantum touches the fields up to "account", so they lie together. */
struct RunInstance
{
	RunFragment *fragment;
	int			 number; /* under "none", also in the FragmentSchedule */

	/* Copies of its site's, so that a quantum need not visit that. */
	NodeIndex node_index;
	RunNode	 *node;
	Share	 *share;

	Totals	  totals;  /* splits that moved away do not count */
	DriverSet drivers; /* under "none" */
	Account	  account; /* likewise, unless its query's instances pool theirs */

	Site	  *site;
	int64	   unfinished; /* its work of any kind */
	dlist_head unstarted;
	dlist_head started;
	dlist_head held; /* work that is no split, until its node gets it */
	dlist_head blocked;
	WorkBatch *other_work; /* what is no split, or NULL */
	RunState   state;
	bool	   begun;  /* some of its work has been taken */
	bool	   is_due; /* in its fragment's list for review */
	dlist_node due_link;
	dlist_node site_link;

	/* Under "none".  Back-pressure is in QueueWeight()s. */
	int64 queued; /* splits that have reached the node, and not started */
	int64 queue_limit;
	int64 limit_changed_at;
	bool  was_full;
	bool  lingers; /* it stays to its fragment's end, in case work comes */

	/* Under "task".  The last three are values of RunQuery.acceptances. */
	int	   nunits;
	Unit **units;
	int64  began_as_of;
	int64  accepted_as;
	int64  dropped_as_of;

	InputProgress inputs[FLEXIBLE_ARRAY_MEMBER];
};

struct RunFragment
{
	RunQuery		   *query;
	const PlanFragment *plan;
	FragmentSchedule   *schedule;
	RunState			state;
	int64				started_at;
	int64				ended_at;
	uint64				wiring_version;

	int		   ninputs;
	RunInput  *inputs;	  /* build sides before probe sides */
	List	  *instances; /* of RunInstance, by number */
	int		   busy;	  /* those that are not yet flushing or done */
	bool	   begun;	  /* some of its work has been taken */
	dlist_head batches;	  /* of WorkBatch: all its work */
	int64	   work[WORK_STATES];
	Totals	   totals;

	dlist_head due_instances;
	bool	   nodes_changed; /* since it was last stepped */
	bool	   is_due;		  /* in Runtime.due_fragments */
	dlist_node due_link;

	struct Durations *durations; /* for speculation; NULL until one is known */

	/* Under "none" */
	bool   probes_copies;  /* its own splits are joined to replicated ones */
	bool   growing;		   /* it may get more instances */
	int	   unread;		   /* exchanges that have yet to read its output */
	bool   starved;		   /* an instance has run out of splits */
	int64  written;		   /* bytes, if it is a scaled writer */
	bool  *bucket_read;	   /* by bucket, if any: has a split finished? */
	List **bucket_work;	   /* by bucket; NULL until it is needed */
	RunInstance **by_node; /* the latest on each; likewise */
	Timer		  retry_timer; /* for splits that the policy refused */

	/* Under "task" */
	int32 partitions;
	int64 input_weight; /* of the scans that feed its partitions */
	List *units;
	List *listed;	/* of Listed: splits that have no units yet */
	List *lost;		/* instances whose outputs were lost, and not made again */
	bool  sealed;	/* it has all its units */
	bool  complete; /* every unit has an output that can be read */
	bool  ready;	/* all its senders are complete */
};

/* What differs between the retry policies.  They run under guard. */
typedef struct RetryRules
{
	/* Gives a new query's fragment the work that is known already. */
	void (*populate)(RunFragment *fragment);
	void (*start)(RunQuery *query);

	/* Takes in splits: those at "positions", or with NULL the first ones. */
	WorkBatch *(*list_splits)(RunScan *scan, const SplitSet *splits,
							  const int32 *positions, int count,
							  MemoryContext context);

	/* Does all that a fragment that was woken can do now. */
	void (*step)(RunFragment *fragment);

	/* Moves work off the nodes that are lost or draining. */
	void (*review_nodes)(RunFragment *fragment);

	/* These follow a report.  The second finds the work in its queue. */
	void (*finish)(Work *work);
	void (*retry)(Work *work, const Report *report);

	/*
	 * Could an idle node be given any of the fragment's work?  And then: could
	 * it take some of this work if it is unstarted, or else repeat it?
	 */
	bool (*may_join)(RunFragment *fragment, NodeIndex node);
	bool (*may_take)(Work *work, NodeIndex node);
	void (*steal)(Work *work, NodeIndex node);
	void (*repeat)(Work *work, NodeIndex node);
} RetryRules;

struct RunQuery
{
	Runtime			 *runtime;
	const Problem	 *problem;
	const Options	 *options;
	const RetryRules *rules;
	Schedule		 *schedule;
	MemoryContext	  context;
	void			 *owner;
	dlist_node		  link; /* in Runtime.queries, until it ends */

	/* From the submission */
	const char *group;
	double		group_weight;
	bool		has_own_workers;
	bool		reports_buffers;
	bool		lists_lazily;
	int64		splits_remembered;
	Size		attempt_owner_size;

	QueryState state;
	int64	   submitted_at;
	int64	   ended_at;

	int			error_code;
	const char *error;
	int			failed_fragment;
	int32		failed_bucket;
	Split		failed_split;
	int64		failed_jobs;	 /* under on_failure = "continue" */
	const char *first_job_error; /* of those */

	/* These parallel the plan's arrays, and the topology's. */
	RunFragment *fragments;
	RunScan		*scans;
	RunExchange *exchanges;
	QueryNode	*nodes;
	int			 nnodes;
	List		*sites;

	Pool	 instance_pool;
	Pool	 site_pool;
	Pool	 account_pool;
	Pool	 attempt_pool;
	Attempt *spare_attempts; /* forgotten ones of that pool, by "previous" */

	int64	   batches; /* made so far */
	int64	   splits_held;
	int64	   most_splits_held;
	dlist_head finished_batches; /* that may be forgotten, oldest first */
	int64	   finished_splits;	 /* in those */

	int64	   unfinished; /* its work */
	int64	   unstarted;  /* placed work that no worker has taken */
	bool	   has_newcomers;
	uint64	   offered_as; /* Runtime.offers, if it is in the lenders; or 0 */
	dlist_node lender_link;
	Timer	   offer_timer; /* idle nodes may then find work here */
	Timer	   silence_timer;

	struct Starter *starter;	 /* under "none" */
	int64			acceptances; /* under "task": outputs accepted or dropped */
};

struct Runtime
{
	MemoryContext context;
	MemoryContext scratch; /* reset after each guarded action */
	RuntimeHooks  hooks;
	Options		  options;
	bool		  counts_workers;
	int64		  now;

	HTAB	  *nodes;		/* of RunNode */
	dlist_head idle_nodes;	/* their last take found nothing */
	dlist_head ready_nodes; /* their next may find something */

	dlist_head queries; /* that have not ended */
	dlist_head lenders; /* those with work that idle nodes may take or repeat */
	uint64	   offers;	/* counts the times that a query joined their end */

	dlist_head	due_fragments;
	pairingheap timers;
	uint64		timers_set;
	pairingheap sleepers; /* work that is blocked or backing off, by retry_at */
};

#endif
