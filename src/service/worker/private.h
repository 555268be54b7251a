/*
 * private.h
 *	  The service's side of the private queries that client.h describes.
 */
#ifndef SCHEDULER_SERVICE_WORKER_PRIVATE_H
#define SCHEDULER_SERVICE_WORKER_PRIVATE_H

#include "service/worker/database.h"

/* "open" lists the queries of one session. */
extern void OpenPrivate(dlist_head *open, Database *database,
						const RequestHeader *header, StringInfo request,
						StringInfo reply);
extern void AdvancePrivate(dlist_head *open, StringInfo request,
						   StringInfo reply);
extern void ClosePrivate(dlist_head *open, StringInfo request);
extern void CloseAllPrivate(dlist_head *open);

/* The runtime's hook. */
extern void RevokeBucket(Work *work);

#endif
