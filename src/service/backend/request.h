/*
 * request.h
 *	  Making a request of the service, from a backend.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_REQUEST_H
#define SCHEDULER_SERVICE_BACKEND_REQUEST_H

#include "model/options.h"
#include "model/topology.h"
#include "service/protocol.h"

extern void BeginServiceRequest(StringInfo request, RequestKind kind);

/* Adds what every kind of submission starts with. */
extern void PutSubmission(StringInfo request, const Options *options,
						  const Topology *topology);

/*
 * Sends the request, supplies what the service asks for, and raises its error
 * if it has one.  The reply is left at the part after its status.
 */
extern void FinishServiceRequest(StringInfo request, StringInfo reply);

/* May the current user see the queries of this role? */
extern bool MaySeeQueriesOf(Oid owner);

/* Counts the private queries that are open, which need the connection kept. */
extern void CountPrivateQueries(int change);
extern void TrimIdleConnection(void);

#endif
