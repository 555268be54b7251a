/*
 * session.h
 *	  What in the session decides whether, and how, a query is distributed.
 */
#ifndef SCHEDULER_PLANNER_SESSION_H
#define SCHEDULER_PLANNER_SESSION_H

#include "model/options.h"

typedef enum DistributeMode
{
	DISTRIBUTE_OFF,
	DISTRIBUTE_ON,
	DISTRIBUTE_STRICT
} DistributeMode;

/* The setting scheduler.distribute. */
extern int DistributeSetting;

/* Returns finished options for one query; the layer above supplies it. */
extern Options *(*QueryOptions)(void);

/* Why only postgres_fdw can read in this transaction, or NULL. */
extern const char *WhyTransactionForbids(void);

/* Do the nodes that "user", or if 0 the caller, may use order text as we do? */
extern bool NodesShareCollation(Oid user);

#endif
