/*
 * task.h
 *	  An execution's attempt at one lease, and what the user is told of it.
 */
#ifndef SCHEDULER_EXECUTE_TASK_H
#define SCHEDULER_EXECUTE_TASK_H

#include "execute/execution.h"
#include "execute/series.h"

typedef enum TaskState
{
	TASK_LEASED,
	TASK_RUNNING,
	TASK_FINISHED, /* and accepted, unless its output is dropped */
	TASK_FAILED	   /* or revoked before it finished */
} TaskState;

typedef struct Task
{
	Series	  series; /* first, so that one pointer serves for both */
	TaskState state;
} Task;

extern Task *CreateTask(const Program *program, const PrivateLease *lease,
						const Login *login, Spool *spool);

/* UNKNOWN unless its fragment runs by bucket. */
extern int32 BucketOfTask(const Task *task);

extern AttemptFigures *FiguresOfTask(const Task *task);

extern void RaiseTaskFailure(const Task *task) __attribute__((noreturn));

/* For tasks that met an error of their replica, and were done elsewhere. */
extern void WarnOfFaults(const List *tasks);

/* Returns whether it has read a copy that writes do not reach. */
extern bool WarnOfCopy(const Task *task);

#endif
