/*
 * private.h
 *	  The service's side of the private queries that client.h describes.
 */
#ifndef SCHEDULER_SERVICE_WORKER_PRIVATE_H
#define SCHEDULER_SERVICE_WORKER_PRIVATE_H

#include "service/worker/state.h"

/* "list" has the private queries of one session. */
extern LiveQuery *OpenPrivate(dlist_head *list, Database *database,
							  const CommandHeader *header, StringInfo command);
extern LiveQuery *AdvancePrivate(dlist_head *list, StringInfo command);
extern void		  ClosePrivate(dlist_head *list, StringInfo command);
extern void		  CloseAllPrivate(dlist_head *list);

/* Fills the free slots, and writes the reply to either of the first two. */
extern void SendProgress(LiveQuery *query, StringInfo reply);

/* The runtime's hook, for an attempt that was running or accepted. */
extern void RevokePrivateLease(Attempt *attempt);

#endif
