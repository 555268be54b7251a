/*
 * executor.h
 *	  How one node shares its runners: admission, then the multilevel queue.
 *
 * A task is an instance as its node sees it, and a driver is one piece of a
 * task's work.  Leaf drivers read splits.  They wait their turn for admission,
 * which bounds how many are open at once.  Other drivers are fed by exchanges
 * and are admitted on arrival, since holding them back would stall senders.
 *
 * The caller owns all the structs, and nothing here allocates or fails.
 */
#ifndef SCHEDULER_RUNTIME_EXECUTOR_H
#define SCHEDULER_RUNTIME_EXECUTOR_H

#include "runtime/level_queue.h"

/* An output buffer this full neither raises nor lowers a task's target. */
#define STEADY_UTILIZATION 0.5

typedef struct ExecutorConfig
{
	int	   min_drivers;			/* admit leaves until this many are open */
	int	   guaranteed_per_task; /* leaves a task may open regardless */
	int	   max_per_task;		/* bounds admission beyond the guarantee */
	double multiplier;			/* a level's time over the next one's */

	/*
	 * Admit past every limit rather than leave a runner idle, and rank a leaf
	 * as of its admission.  For nodes whose runners are not ours to count.
	 */
	bool on_demand;
} ExecutorConfig;

typedef struct Executor
{
	ExecutorConfig config;
	LevelQueue	   queue;
	pairingheap	   candidates; /* tasks able to admit, next in turn on top */
	dlist_head	   backlogged; /* tasks with leaves waiting */
	uint64		   turns;
	int			   admitted; /* open leaves of all tasks */
} Executor;

typedef struct Task
{
	Executor		*executor;
	Account			*account;
	dlist_head		 waiting;  /* leaves not yet admitted, oldest first */
	int				 admitted; /* leaves open: ready, running or blocked */
	int				 target;   /* how many it should have open */
	int64			 time_at_target; /* run time since that last changed */
	uint64			 turn;			 /* its place among the candidates */
	bool			 is_candidate;
	pairingheap_node candidate_link;
	dlist_node		 backlog_link;
} Task;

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
	QueueEntry	entry; /* while waiting, links it into its task's list */
	Task	   *task;
	int64		run_time;
	DriverState state;
	bool		is_leaf;
} Driver;

extern void	   ExecutorInit(Executor *executor, const ExecutorConfig *config);
extern void	   TaskInit(Task *task, Executor *executor, Account *account,
						int target);
extern void	   AddDriver(Task *task, Driver *driver, bool is_leaf);
extern Driver *TakeDriver(Executor *executor);

/* Would TakeDriver() return a driver? */
static inline bool
ExecutorHasWork(Executor *executor)
{
	return executor->queue.length > 0 ||
		   (executor->config.on_demand &&
			!dlist_is_empty(&executor->backlogged));
}

/* After a quantum: charge it, then yield, block or finish. */
extern void ChargeDriver(Driver *driver, int64 used, double utilization);
extern void YieldDriver(Driver *driver);
extern void BlockDriver(Driver *driver);
extern void FinishDriver(Driver *driver, double utilization);

extern void UnblockDriver(Driver *driver);
extern void RemoveDriver(Driver *driver);

#endif /* SCHEDULER_EXECUTOR_H */
