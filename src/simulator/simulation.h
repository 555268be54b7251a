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

typedef struct Simulation
{
	const Workload *workload;
	Observer	   *observer;
	MemoryContext	context;
	Clock			clock;
	Runtime		   *runtime;
	ClusterNode	   *nodes;	 /* in their current states */
	struct Worker  *workers; /* by NodeIndex */
	bool			nodes_changed;
	double			least_quanta; /* of the queries that have arrived */
	int64			size;		  /* the sum of those of the running queries */
	int64			run_time;	  /* of all quanta so far */

	dlist_head revoked; /* of Runner */
	dlist_head changed; /* of FragmentNote */
	dlist_head resumed; /* of Lister */
	dlist_head ended;	/* of SimulatedQuery */
} Simulation;

/* The owner of a RunQuery. */
typedef struct SimulatedQuery
{
	Event				 event; /* its arrival, and then its timeout */
	Simulation			*simulation;
	const WorkloadQuery *given;
	QueryRecord			 record;
	RunQuery			*run;  /* while it runs */
	int64				 size; /* its bytes of memory, on arrival */
	int followers; /* repeats after it at the same moment; 0 for the first */
	struct FragmentNote *notes; /* by fragment index */
	dlist_node			 link;
} SimulatedQuery;

static inline SimulatedQuery *
SimulatedQueryOf(const RunFragment *fragment)
{
	return fragment->query->owner;
}

/* What one quantum reads and writes. */
typedef struct Transfer
{
	RunExchange *source; /* NULL unless it reads an exchange */
	int64		 read;
	int64		 written;
	int64		 duration;
	bool		 is_last; /* the work ends with it */
} Transfer;

/* flow.c */
extern void	   OpenChannels(RunQuery *query);
extern void	   ReviewChannels(RunFragment *fragment);
extern Outcome BeginTransfer(Work *work, Transfer *transfer);
extern void	   EndTransfer(RunInstance *instance, const Transfer *transfer,
						   bool completed);
extern bool	   OutputIsFull(const RunFragment *fragment);
extern double  LeastQuanta(const RunQuery *query);

/* listing.c */
extern void StartListings(RunQuery *query);
extern void StopListings(RunQuery *query);
extern void NoteFetch(RunScan *scan);
extern void ResumeListing(dlist_node *link);

/* worker.c */
extern void MakeWorkers(Simulation *simulation);
extern void FillRunners(RunNode *node);
extern void NoteRevoked(Work *work);
extern void RecordRevoked(dlist_node *link);

/* prefetch.c */
extern void PrefetchWork(const Work *work);
extern void PrefetchInstance(const RunInstance *instance);
extern void PrefetchSuccessors(const Work *work);
extern void PrefetchNextWork(RunNode *node);
extern void PrefetchNextInstances(RunNode *node);

/* stall.c */
extern void CheckForStall(Simulation *simulation);

#endif
