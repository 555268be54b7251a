/*
 * runtime.h
 *	  Queries over time: one deterministic state machine.
 *
 * Events come in as calls, each with the time in nanoseconds, which may start
 * anywhere but never goes back.  Decisions come out as attempts for workers to
 * make, and through a few hooks.  The clock and the workers are the caller's:
 * virtual ones, holders of leases, or a backend's connections.  A worker asks
 * for an attempt when it is free, so the caller bounds how many run on a node.
 *
 * What an attempt covers depends on the query's retry_policy.
 *
 * Under "none" it is one split, or else what an instance does besides reading
 * splits.  The latter comes last, once the senders and the instance's own
 * splits have finished.  With stream_inputs it comes first instead; finishing
 * it then says that the instance needs no more rows.
 *
 * Under "task" it is a whole instance, all of whose inputs are complete.
 *
 * Only RuntimeSubmit() and RuntimeAddSplits() raise errors of their own, and
 * then they change nothing.  Any later error fails the query that it concerns
 * and no other.  An interrupt, such as a cancel, is passed on.
 *
 * Fragments, scans and exchanges go by their indexes in the plan.  status.h has
 * all that can be read.
 */
#ifndef SCHEDULER_RUNTIME_RUNTIME_H
#define SCHEDULER_RUNTIME_RUNTIME_H

#include "runtime/nanoseconds.h"
#include "schedule/schedule.h"

typedef struct Runtime	Runtime;
typedef struct RunNode	RunNode;
typedef struct RunQuery RunQuery;
typedef struct Attempt	Attempt;

/*
 * Each hook may be NULL.  They are called in the midst of a change, so they
 * should only take note: they must not fail or send an event.
 */
typedef struct RuntimeHooks
{
	/* A worker has it, and must not report it. */
	void (*attempt_revoked)(Attempt *attempt);

	/* It had been accepted, but its output no longer counts. */
	void (*output_dropped)(Attempt *attempt);

	/* After its attempts were revoked. */
	void (*query_ended)(RunQuery *query);

	void (*fragment_changed)(RunQuery *query, int fragment);
	void (*splits_fetched)(RunQuery *query, int scan);
} RuntimeHooks;

/*
 * A runtime in a new child of the current memory context.  Of the options it
 * reads those that say how a node shares its time.  With "counts_workers", a
 * node has the workers that those options give it, and their limits on open
 * splits hold.  Otherwise a worker that asks is never left idle for a limit.
 */
extern Runtime *RuntimeCreate(const Options *options, const RuntimeHooks *hooks,
							  bool counts_workers);

/* Does what has fallen due.  Call it by RuntimeNextDeadline(), if not NEVER. */
extern void	 RuntimeAdvance(Runtime *runtime, int64 now);
extern int64 RuntimeNextDeadline(Runtime *runtime);

/* Nodes */

/*
 * Tells of nodes that are new or may have changed state; others stay as they
 * are.  Work leaves those that are not active, and the active ones join running
 * queries.  Pass all that changed together, so that work moves only once.
 *
 * A standby's "primary" is a position in the same array.
 *
 * A submitted topology's states count only for nodes that are new to the
 * runtime, so pass on changes before submitting.
 */
extern void RuntimeUpdateNodes(Runtime *runtime, const ClusterNode *nodes,
							   int count, int64 now);

/*
 * The nodes, a list of RunNode, are gone for good, and so down.  Each is freed
 * once no running query knows it.  Their owners are cleared.
 */
extern void RuntimeRemoveNodes(Runtime *runtime, List *nodes, int64 now);

/* NULL if no query and no call has mentioned it, or it was removed. */
extern RunNode *RuntimeFindNode(Runtime *runtime, int64 node_id);
extern void		RuntimeSetNodeOwner(RunNode *node, void *owner);

/* Pops a node whose idle workers should ask again, or returns NULL. */
extern RunNode *RuntimeNextReadyNode(Runtime *runtime);

/* Queries */

/*
 * Under "task", a coordinator with this id in a query's topology stands for the
 * submitter.  It runs the "coordinator" fragments, and nothing else.
 */
#define CALLER_NODE_ID PG_INT64_MAX

typedef struct Submission
{
	const Problem *problem;
	MemoryContext  context; /* its own; the problem must last as long */
	void		  *owner;

	/* Under "balanced", groups share a node's time by weight.  May be NULL. */
	const char *group;
	double		group_weight; /* 0 means 1 */

	/* Nothing of it starts until RuntimeAdmit(). */
	bool queued;

	/*
	 * NULL, or by NodeIndex, the workers that the submitter brings and calls
	 * RuntimeTakeOwn() for.  Nodes with none are not used, and no node joins.
	 * They steal under every policy.  The query still counts as load.  The
	 * submitter sees for itself when a node goes down.
	 */
	const int *own_workers;

	/* NULL, or by fragment, how many partitions it reads; 0 leaves it open. */
	const int *partitions;

	/*
	 * Under "none", it forgets the finished ones of its added splits beyond
	 * these.  With 0 it also forgets each attempt that finishes a split.
	 */
	int64 splits_remembered;

	/* The plan's own splits of an open scan wait for RuntimeListSplits(). */
	bool lists_lazily;

	/* If not 0, each attempt begins with so many zeroed bytes as its owner. */
	Size attempt_owner_size;

	bool reports_buffers; /* see buffers.h */
} Submission;

/* The query may end, and its hook be called, before this returns. */
extern RunQuery *RuntimeSubmit(Runtime *runtime, const Submission *submission,
							   int64 now);
extern void		 RuntimeSetQueryOwner(RunQuery *query, void *owner);
extern void		 RuntimeAdmit(RunQuery *query, int64 now);

/*
 * Fails the query with a copy of the message, unless it has ended.
 *
 * A query that has ended can be read for as long as its context lasts.  The
 * runtime no longer refers to it: to forget it, delete the context.
 */
extern void RuntimeFailQuery(RunQuery *query, int error_code,
							 const char *message, int64 now);

/* Replaces Submission.own_workers.  A node that is left with none is lost. */
extern void RuntimeSetOwnWorkers(RunQuery *query, const int *workers,
								 int64 now);

/*
 * Adds to a scan that is not closed, of a query that has not ended.  The splits
 * are copied.  Closing a scan twice does no harm.
 */
extern void RuntimeAddSplits(RunQuery *query, int scan,
							 const InlineSplit *splits, int nsplits, int64 now);
extern void RuntimeNoMoreSplits(RunQuery *query, int scan, int64 now);

/* Lists the next so many of the plan's own splits, by the next advance. */
extern void RuntimeListSplits(RunQuery *query, int scan, int count);

/* Attempts */

/*
 * What a free worker of the node should do, or NULL: a new attempt, or one that
 * had yielded.  With nothing of its own, the node may steal or speculate.
 *
 * An attempt lasts as long as its query, unless its split is forgotten.
 */
extern Attempt *RuntimeTake(RunNode *node, int64 now);
extern Attempt *RuntimeTakeOwn(RunQuery *query, NodeIndex node, int64 now);
extern void		RuntimeSetAttemptOwner(Attempt *attempt, void *owner);

/* Undoes a take that never reached a worker.  A new attempt is freed. */
extern void RuntimeReturn(Attempt *attempt, int64 now);

typedef enum Outcome
{
	OUTCOME_RUNNING, /* charges the time, and the worker keeps the attempt */
	OUTCOME_YIELDED,
	OUTCOME_BLOCKED,
	OUTCOME_FINISHED,
	OUTCOME_FAILED
} Outcome;

/* Its names in SQL, ending with NULL. */
extern const char *const OutcomeNames[];

typedef struct Report
{
	Outcome outcome;
	int64	used; /* run time since the take or the last report */

	/*
	 * If blocked: for how long at most, or NEVER.  If failed: how long the
	 * retry waits, or 0 to go by retry_backoff.
	 */
	int64 retry_after;

	/* If failed.  The message is copied. */
	const char *error;
	bool		bad_replica; /* its work must not be tried on this node again */
	bool		expired;	 /* the worker has said nothing */

	/* If finished.  It may be NULL, and is copied. */
	const struct varlena *output;

	/* Produced so far, or UNKNOWN; the runtime only keeps them. */
	int64 rows;
	int64 bytes;
} Report;

/*
 * Reports on an attempt that a worker has.  One that finishes is accepted,
 * since an attempt is revoked as soon as it could no longer be.
 */
extern void RuntimeReport(Attempt *attempt, const Report *report, int64 now);

/*
 * Hints, for speed alone, from a caller that knows the order of its reports.
 * It is about to report on "attempt", take from the same node, and report on
 * "next", which may be NULL.  The first is best given a little before the
 * second.
 */
extern void RuntimeExpectReport(const Attempt *attempt, Outcome outcome,
								const Attempt *next);
extern void RuntimeExpectTake(const Attempt *attempt, const Attempt *next);

/*
 * Under "task": the worker cannot read the output of that instance.  Its
 * attempt is revoked at no cost, and the output is made again.  Returns false,
 * having changed nothing, unless the instance was among the attempt's inputs.
 */
extern bool RuntimeReportLostInput(Attempt *attempt, const pg_uuid_t *sender,
								   int64 now);

/*
 * Under "task": an accepted attempt must be made again, with all that has read
 * its output, whether or not anyone still needs that.  It does nothing to any
 * other attempt.  To keep the work off a node, take its workers first.
 */
extern void RuntimeRetract(Attempt *attempt, int64 now);

#endif
