/*
 * listing.h
 *	  The rows of the views.
 */
#ifndef SCHEDULER_SERVICE_WORKER_LISTING_H
#define SCHEDULER_SERVICE_WORKER_LISTING_H

#include "service/worker/query.h"

/* Writes a page.  "query" is the one that the request names, or NULL. */
extern void SendListing(Database *database, const LiveQuery *query,
						const ListRequest *request, StringInfo reply);

#endif
