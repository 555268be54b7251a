/*
 * listing.h
 *	  The rows of take() and of the views.
 */
#ifndef SCHEDULER_SERVICE_WORKER_LISTING_H
#define SCHEDULER_SERVICE_WORKER_LISTING_H

#include "service/worker/lease.h"

/*
 * Writes the lease's row, or else fails its query and returns false.
 * "kept_inputs" is the serial of the Addresses whose inputs the backend keeps.
 */
extern bool SendLease(StringInfo reply, const Lease *lease,
					  uint64 *kept_inputs);

/* Writes a page.  "query" is the one that the command names, or NULL. */
extern void SendListing(Database *database, const LiveQuery *query,
						const ListCommand *command, StringInfo reply);

#endif
