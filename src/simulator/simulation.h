/*
 * simulation.h
 *	  What the parts of the simulator share.
 *
 * The runtime's hooks may only take note, so they put things in the lists of a
 * Simulation, which the main loop works off before the clock moves on.
 */
#ifndef SCHEDULER_SIMULATOR_SIMULATION_H
#define SCHEDULER_SIMULATOR_SIMULATION_H

#include "simulator/events.h"
#include "simulator/simulator.h"

/* The queries of a resource group. */
typedef struct SimulatedGroup
{
	int		   running;
	int		   queued;
	dlist_head queue; /* of SimulatedQuery, oldest first */
} SimulatedGroup;

typedef struct Simulation
{
	const Workload *workload;
	Observer	   *observer;
	MemoryContext	context;
	Clock			clock;
	Event			alarm; /* for the runtime's next deadline */
	Runtime		   *runtime;
	ClusterNode	   *nodes;	 /* in their current states */
	struct Worker  *workers; /* by NodeIndex */
	SimulatedGroup *groups;	 /* parallel to the workload's */
	bool			nodes_changed;
	double			least_quanta; /* of the queries that have arrived */
	int64			size;		  /* the sum of those of the running queries */
	int64			run_time;	  /* of all quanta so far */

	dlist_head revoked; /* of Runner */
	dlist_head changed; /* of SimulatedFragment */
	dlist_head resumed; /* of Lister */
	dlist_head ended;	/* of SimulatedQuery */
} Simulation;

typedef struct SimulatedFragment
{
	struct SimulatedQuery *query;
	const PlanFragment	  *plan;
	const FragmentCost	  *cost;

	/* As of the runtime's latest word */
	int	 ninstances;
	bool growing;

	RunState   observed; /* the state that the observer last saw */
	bool	   changed;	 /* it is in Simulation.changed */
	dlist_node link;

	int	  counted; /* instances that its channels know of */
	List *readers; /* for each instance, NULL or its Readers */
	int64 spooled; /* under "task": the bytes of its accepted outputs */
} SimulatedFragment;

/* The owner of a RunQuery. */
typedef struct SimulatedQuery
{
	Event				 event; /* its arrival, and then its timeout */
	Simulation			*simulation;
	const WorkloadQuery *given;
	QueryRecord			 record;
	int64				 size; /* its bytes of memory, on arrival */
	int	 followers; /* repeats after it at the same moment; 0 for the first */
	bool queued;
	dlist_node queue_link;
	dlist_node link;

	/* While it runs.  The arrays parallel the plan's. */
	RunQuery		  *run;
	MemoryContext	   context;
	const Problem	  *problem;
	SimulatedFragment *fragments;
	struct Channel	  *channels; /* NULL under "task" */
	struct Lister	  *listers;
} SimulatedQuery;

/* The owner of an attempt, which lasts as long: how far it has got. */
typedef struct Progress
{
	struct Runner	  *runner;	 /* that of its latest quantum */
	SimulatedFragment *fragment; /* NULL until it is first taken */
	int64			   read; /* of its split, or under "task" of an exchange */
	int				   instance;

	/* Under "task".  It reads each exchange, and then each split. */
	int	  step;
	Task *task;
	int64 written;
} Progress;

/* What one quantum reads and writes. */
typedef struct Transfer
{
	const PlanExchange *source; /* NULL unless it reads from a channel */
	int64				read;
	int64				written;
	bool				is_last; /* the attempt ends with it */
} Transfer;

/* costs.c */
extern double Speed(const SimulatedFragment *fragment, int32 capacity);
extern int64  BytesPerQuantum(const SimulatedFragment *fragment, double speed);
extern int64  BytesOfSplit(const SimulatedFragment *fragment,
						   const Split			   *split);
extern int64  BytesWritten(const SimulatedFragment *fragment, int64 read);
extern double LeastQuanta(const SimulatedQuery *query);

/* flow.c */
extern void	   OpenChannels(SimulatedQuery *query);
extern void	   ReviewChannels(SimulatedFragment *fragment);
extern Outcome BeginTransfer(const Attempt *attempt, const Split *split,
							 int64 most, Transfer *transfer);
extern void	   EndTransfer(const Progress *progress, const Transfer *transfer,
						   bool completed);
extern bool	   OutputIsFull(const SimulatedFragment *fragment);

/* spool.c */
extern Outcome BeginTaskTransfer(const Attempt *attempt, Split *split,
								 int64 most, Transfer *transfer);
extern void	   NoteDropped(Attempt *attempt);

/* listing.c */
extern void StartListings(SimulatedQuery *query);
extern void StopListings(SimulatedQuery *query);
extern void NoteFetch(RunQuery *run, int scan);
extern void ResumeListing(dlist_node *link);

/* worker.c */
extern void MakeWorkers(Simulation *simulation);
extern void ChangeWorkers(Simulation *simulation, const NodeChange *change);
extern void FillRunners(RunNode *node);
extern void NoteRevoked(Attempt *attempt);
extern void RecordRevoked(dlist_node *link);

/* stall.c */
extern void CheckForStall(Simulation *simulation);

#endif
