/*
 * fanout.h
 *	  One statement's requests, many in flight at once on many nodes.
 */
#ifndef SCHEDULER_REMOTE_FANOUT_H
#define SCHEDULER_REMOTE_FANOUT_H

#include "model/options.h"
#include "remote/connection.h"
#include "remote/request.h"

typedef struct Fanout Fanout;

/*
 * "settings" hold for every request.  A fanout lives in the current memory
 * context, where its callbacks run.  It must be closed, after an error too: in
 * PG_FINALLY, or a reset callback of that context.  Closing stops what still
 * runs, looks at no request, and never throws.
 */
extern Fanout *CreateFanout(const Options *options, List *settings);
extern void	   CloseFanout(Fanout *fanout);

/*
 * Waits for a connection to each of these Logins, and takes a snapshot there.
 * From then on, all requests to a node see one snapshot.  A node that is not
 * listed joins at its first request, ahead of those who wait for it.
 *
 * Call it once, before any request.  Without it, each request is a transaction
 * of its own, which is quicker for a statement of one request.
 */
extern void ReserveNodes(Fanout *fanout, List *logins);

/* The same for loan.c, which takes each connection over in mid-transaction. */
extern void		   ReserveForLoans(Fanout *fanout, List *logins);
extern Connection *TakeReservedConnection(Fanout *fanout, const Login *login);

/* Why the node is lost for this fanout, or NULL.  Its requests fail at once. */
extern const Failure *NodeFailure(const Fanout *fanout, const Login *login);

/*
 * Each request in flight gets a connection of its own if the node can spare
 * one, and otherwise waits for another request to end.
 */
extern void StartRequest(Fanout *fanout, Request *request);

/* Forgets a request that was started and not yet returned.  It may be freed. */
extern void CancelRequest(Fanout *fanout, Request *request);

/*
 * Waits for some requests to end, and returns them.  Returns NIL if none is in
 * flight, or at "deadline", which may be DT_NOEND.  Callbacks run only in here,
 * and in SendRequests(), which sends what it can without waiting.
 */
extern List *AwaitRequests(Fanout *fanout, TimestampTz deadline);
extern void	 SendRequests(Fanout *fanout);

#endif
