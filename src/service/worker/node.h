/*
 * node.h
 *	  A database's committed nodes, and the workers that sleep on them.
 */
#ifndef SCHEDULER_SERVICE_WORKER_NODE_H
#define SCHEDULER_SERVICE_WORKER_NODE_H

#include "service/worker/state.h"

/*
 * Reads a topology, and passes its nodes on to the runtime.
 *
 * A node that was never passed on came with a query whose submitter had not
 * committed it.  It is given up only if "announced" says that a transaction
 * which changed nodes has ended since.
 */
extern void ReplaceNodes(Database *database, StringInfo command,
						 bool announced);
extern void RemoveAllNodes(Database *database);

/* Raises an error if there is none.  Its owner is a LiveNode. */
extern RunNode *GetNode(Database *database, const char *name);

/* Wakes a worker on each node that may have work.  That one wakes the next. */
extern void WakeReadyNodes(Database *database);

#endif
