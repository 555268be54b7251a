/*
 * dispatcher.h
 *	  How one node shares its runners: admission, then the multilevel queue.
 *
 * A driver is a piece of work as its node sees it, and belongs to a set, such
 * as its instance's.  Leaf drivers read splits.  They wait their turn for
 * admission, which bounds how many are open at once.  Other drivers are fed by
 * exchanges and are admitted on arrival, since holding them back would stall
 * senders.
 *
 * The caller owns all the structs, and nothing here fails.
 */
#ifndef SCHEDULER_RUNTIME_DISPATCHER_H
#define SCHEDULER_RUNTIME_DISPATCHER_H

#include "runtime/level_queue.h"

/* An output buffer this full neither raises nor lowers a set's target. */
#define STEADY_UTILIZATION 0.5

typedef struct DispatcherConfig
{
	int	   min_drivers;		   /* admit leaves until this many are open */
	int	   guaranteed_per_set; /* leaves a set may open regardless */
	int	   max_per_set;		   /* bounds admission beyond the guarantee */
	double multiplier;		   /* a level's time over the next one's */

	/*
	 * Admit past every limit rather than leave a runner idle, and rank a leaf
	 * as of its admission.  For nodes whose runners are not ours to count.
	 */
	bool on_demand;
} DispatcherConfig;

typedef struct Dispatcher
{
	DispatcherConfig config;
	LevelQueue		 queue;
	pairingheap		 candidates; /* sets able to admit, next in turn on top */
	dlist_head		 backlogged; /* sets with leaves waiting */
	uint64			 turns;
	int				 admitted; /* open leaves of all sets */
} Dispatcher;

typedef struct DriverSet
{
	Dispatcher		*dispatcher;
	Account			*account;
	dlist_head		 waiting;  /* leaves not yet admitted, oldest first */
	int				 admitted; /* leaves open: ready, running or blocked */
	int				 target;   /* how many it should have open */
	int64			 time_at_target; /* run time since that last changed */
	uint64			 turn;			 /* its place among the candidates */
	bool			 is_candidate;
	pairingheap_node candidate_link;
	dlist_node		 backlog_link;
} DriverSet;

typedef enum DriverState
{
	DRIVER_OUTSIDE, /* not added yet, finished or removed */
	DRIVER_WAITING,
	DRIVER_READY,
	DRIVER_RUNNING,
	DRIVER_BLOCKED
} DriverState;

typedef struct Driver
{
	QueueEntry	entry; /* while waiting, links it into its set's list */
	DriverSet  *set;
	int64		run_time;
	DriverState state;
	bool		is_leaf;
} Driver;

extern void	   DispatcherInit(Dispatcher			 *dispatcher,
							  const DispatcherConfig *config,
							  MemoryContext			  context);
extern void	   DispatcherFree(Dispatcher *dispatcher);
extern void	   DriverSetInit(DriverSet *set, Dispatcher *dispatcher,
							 Account *account, int target);
extern void	   AddDriver(DriverSet *set, Driver *driver, bool is_leaf);
extern Driver *TakeDriver(Dispatcher *dispatcher);

/* Would TakeDriver() return a driver? */
static inline bool
DispatcherHasWork(Dispatcher *dispatcher)
{
	return dispatcher->queue.length > 0 ||
		   (dispatcher->config.on_demand &&
			!dlist_is_empty(&dispatcher->backlogged));
}

/* After a quantum: charge it, then yield, block or finish. */
extern void ChargeDriver(Driver *driver, int64 used, double utilization);
extern void YieldDriver(Driver *driver);
extern void BlockDriver(Driver *driver);
extern void FinishDriver(Driver *driver, double utilization);

extern void UnblockDriver(Driver *driver);
extern void RemoveDriver(Driver *driver);

#endif /* SCHEDULER_RUNTIME_DISPATCHER_H */
