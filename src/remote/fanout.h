/*
 * fanout.h
 *	  Many requests in flight at once.
 */
#ifndef SCHEDULER_REMOTE_FANOUT_H
#define SCHEDULER_REMOTE_FANOUT_H

#include "nodes/pg_list.h"

#include "remote/request.h"

typedef struct Fanout Fanout;

/* Every fanout must be closed, after an error too: use PG_FINALLY. */
extern Fanout *CreateFanout(void);
extern void	   CloseFanout(Fanout *fanout);

extern void	 StartRequest(Fanout *fanout, Request *request);
extern List *AwaitRequests(Fanout *fanout);

#endif
