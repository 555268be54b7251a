/*
 * lease.h
 *	  Work that a worker holds for a limited time.
 */
#ifndef SCHEDULER_SERVICE_WORKER_LEASE_H
#define SCHEDULER_SERVICE_WORKER_LEASE_H

#include "service/worker/database.h"

/* What the service keeps in Work.owner, unless the query is private. */
typedef struct Lease
{
	int64			 id; /* the hash key */
	Work			*work;
	Oid				 holder;
	TimestampTz		 charged_at; /* when it was taken or last renewed */
	TimestampTz		 expires_at;
	pairingheap_node link;
} Lease;

extern void InitLeases(void);

/*
 * Leases the node's next work and writes its row of take().  Returns the
 * lease's id, or 0 if there is no work.
 */
extern int64 TakeLease(Database *database, RunNode *node, Oid holder,
					   StringInfo reply);

/* False if the lease is not, or no longer, the caller's. */
extern bool ReportLease(Database *database, const RequestHeader *caller,
						int64 id, const LeaseReport *report, const char *error);

/* Undoes a take whose reply was never read, if the lease still stands. */
extern void ReturnLease(int64 id);

/* The runtime's hook. */
extern void RevokeLease(Work *work);

extern void		   ExpireLeases(void);
extern TimestampTz NextLeaseDeadline(void);

#endif
