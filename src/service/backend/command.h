/*
 * command.h
 *	  Giving the service a command, from a backend.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_COMMAND_H
#define SCHEDULER_SERVICE_BACKEND_COMMAND_H

#include "model/options.h"
#include "model/topology.h"
#include "service/protocol.h"

extern void NewCommand(StringInfo command, CommandKind kind);

/* Adds what every kind of submission starts with. */
extern void PutSubmission(StringInfo command, const Options *options,
						  const Topology *topology);

/*
 * Sends the command, supplies what the service asks for, and raises its error
 * if it has one.  The reply is left at the part after its status.
 */
extern void CallService(StringInfo command, StringInfo reply);

/* May the current user see the queries of this role? */
extern bool MaySeeQueriesOf(Oid owner);

#endif
