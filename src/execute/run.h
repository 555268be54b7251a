/*
 * run.h
 *	  Running a query on PostgreSQL nodes, once for each bucket.
 */
#ifndef SCHEDULER_EXECUTE_RUN_H
#define SCHEDULER_EXECUTE_RUN_H

#include "model/options.h"
#include "execute/spool.h"

#define MAX_CONNECTIONS_PER_NODE 64

/* Spools every bucket's rows exactly once, or raises an error. */
extern void RunOnNodes(const char *query, const char *const *params,
					   int nparams, const Options *options, Spool *spool);

#endif
