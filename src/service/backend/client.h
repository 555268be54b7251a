/*
 * client.h
 *	  Private queries, whose work is done by the backend that submits them.
 *
 * A private query runs under task retry, and its outputs survive their nodes.
 * Its leases go to no other backend, need no grant and never expire.  No call
 * waits for work.  A backend may have several open at once.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_CLIENT_H
#define SCHEDULER_SERVICE_BACKEND_CLIENT_H

#include "lib/stringinfo.h"

#include "model/options.h"
#include "model/plan.h"
#include "service/private.h"

/* Zero it before use. */
typedef struct Client
{
	/* The last answer, in the memory context that was current for it. */
	Progress progress;

	/* The rest is for client.c alone. */
	int64		   handle; /* 0 unless it is open */
	int			   nnodes;
	StringInfoData pending; /* the next command */
} Client;

typedef struct PrivateSubmission
{
	const QueryPlan *plan;
	const Topology	*topology; /* its maps parallel the plan's relations */
	const Options	*options;  /* finished */

	/* By node, the most leases that it holds at once; 0 leaves it unused. */
	const int *slots;

	/* NULL, or by fragment, how many partitions it reads; 0 leaves it open. */
	const int *partitions;
} PrivateSubmission;

/*
 * Submits the query and takes its first leases, once its resource group lets it
 * start.  What cannot be placed raises an error.  The current memory context
 * must last until CloseClient().
 */
extern void OpenClient(Client *client, const PrivateSubmission *submission);

/* Keeps a copy of the event, for the next of the calls below to send. */
extern void NoteLeaseEvent(Client *client, const LeaseEvent *event);

/*
 * Sends the events and takes more leases, in one round trip.  "slots" replaces
 * the submission's unless it is NULL.  A node that is left with none is lost to
 * the query, which costs no attempt.
 */
extern void AdvanceClient(Client *client, const int *slots);

/*
 * Sends the events and ends the query, if it is open.  Unless they finish it,
 * it fails with "error", or with NULL as canceled.  This neither waits, throws
 * nor allocates.  A backend's exit cancels its queries too.
 */
extern void CloseClient(Client *client, const ErrorData *error);

#endif
