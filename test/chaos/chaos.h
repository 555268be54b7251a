/*
 * chaos.h
 *	  A seeded test of the runtime, in the manner of FoundationDB's simulation.
 *
 * The real state machine runs random queries on a random cluster under a
 * virtual clock, while faults are injected.  The workers carry numbered rows
 * from splits through exchanges to the result, so that a row that is lost or
 * repeated shows.  With client_min_messages = debug1, a run prints its plans
 * and its takes.
 */
#ifndef SCHEDULER_TEST_CHAOS_H
#define SCHEDULER_TEST_CHAOS_H

#include "runtime/status.h"
#include "simulator/events.h"

#define MOST_NODES 6
#define MOST_WORKERS 3 /* of a node */
#define MOST_FRAGMENTS 32
#define MOST_SPLITS 160
#define ROWS_PER_SPLIT 2
#define MOST_ROWS (MOST_SPLITS * ROWS_PER_SPLIT)

/* A split, whose path is its position in TestQuery.splits. */
typedef struct TestSplit
{
	InlineSplit		split;
	const PlanScan *scan; /* once the plan is parsed */
	int				scan_id;
	uint32			hosts; /* a bit for each node that can read it */
	bool			late;  /* it is added while the query runs */
	bool			added;
	int				failures;
	int64			not_before; /* a retry_after that was asked for */

	/* Under "none" */
	int finishes;
	int instance; /* that finished it */
} TestSplit;

/* The owner of an attempt under "task": what it has computed. */
typedef struct Output
{
	uint8  count[MOST_ROWS];
	uint16 partition[MOST_ROWS];

	/*
	 * By fragment, a digest of the outputs that this one derives from, or 0.
	 * Its own fragment's is its part of that fragment's digest.
	 */
	uint64 digests[MOST_FRAGMENTS];

	int		  node;
	pg_uuid_t id;		 /* of its instance */
	bool	  destroyed; /* it cannot be read */
	List	 *inputs;	 /* of Output */
} Output;

typedef struct TestQuery
{
	Event		   event; /* its arrival, and then each step of its submitter */
	Options		   options;
	QueryPlan	  *plan;
	const Problem *problem;
	const char	  *text;
	int			   nsplits;
	TestSplit	   splits[MOST_SPLITS];
	int			   failures[MOST_FRAGMENTS]; /* reported, by fragment */
	int	   senders_told[MOST_FRAGMENTS]; /* under "none", to a receiver; or 0 */
	uint32 barred; /* the nodes reported as bad replicas */
	bool   has_own_workers;
	int	   own_workers[MOST_NODES];
	bool   met_loss; /* some node was out while it ran */
	bool   checked;
	List  *outputs;
	RunQuery	 *run; /* NULL until it is submitted */
	MemoryContext context;
} TestQuery;

typedef struct World
{
	pg_prng_state random;
	Clock		  clock;
	Runtime		 *runtime;
	int			  nnodes; /* that have been added so far */
	ClusterNode	  nodes[MOST_NODES];
	int64		  called_at[MOST_NODES];
	List		 *queries;
	List		 *seen; /* the names of things that happened, for coverage */
} World;

extern World world;

/* From 0 to count - 1. */
static inline int
Draw(int count)
{
	return (int) pg_prng_uint64_range(&world.random, 0, count - 1);
}

static inline bool
Chance(int percent)
{
	return Draw(100) < percent;
}

#define Check(condition, ...) \
	((condition) ? (void) 0 : Violation(psprintf(__VA_ARGS__)))

/* generate.c */
extern void		  DrawNodes(void);
extern Options	  DrawOptions(void);
extern TestQuery *DrawQuery(void);

/* check.c */
extern void	 Violation(const char *what);
extern void	 Saw(const char *what);
extern int	 NodeOfAttempt(const AttemptStatus *attempt);
extern List *SplitsOfAttempt(Attempt *attempt);
extern void	 CheckTake(Attempt *attempt);
extern void	 CheckFinish(Attempt *attempt);
extern void	 CheckEnd(TestQuery *query);

#endif
