/*
 * lease.h
 *	  Attempts that workers hold for a limited time.
 */
#ifndef SCHEDULER_SERVICE_WORKER_LEASE_H
#define SCHEDULER_SERVICE_WORKER_LEASE_H

#include "lib/pairingheap.h"

#include "service/worker/state.h"

/* The owner of an Attempt that a worker has, unless the query is private. */
typedef struct Lease
{
	int64			 id; /* the hash key */
	Attempt			*attempt;
	LiveQuery		*query;
	Oid				 holder;
	TimestampTz		 charged_at; /* when it was taken or last renewed */
	TimestampTz		 expires_at; /* at the earliest */
	int64			 due;		 /* the same, less all stalls up to then */
	pairingheap_node link;
} Lease;

extern void InitLeases(void);

/* Leases the node's next attempt.  NULL if there is none. */
extern Lease *TakeLease(Database *database, RunNode *node, Oid holder);

/* NULL if the lease is not, or no longer, the caller's. */
extern Lease *FindOwnLease(Database *database, const CommandHeader *caller,
						   int64 id);

/* The error and the output may be NULL.  False if the query failed instead. */
extern bool ReportLease(Lease *lease, const LeaseReport *report,
						const char *error, const struct varlena *output);

/* False, and nothing changes, unless the sender is among its inputs. */
extern bool ReportLostInput(Lease *lease, const pg_uuid_t *sender);

/* Undoes a take whose reply was never read, if the lease still stands. */
extern void ReturnLease(int64 id);

/* The runtime's hook. */
extern void RevokeLease(Attempt *attempt);

/* Call this once the reports that were sent before "time" have been read. */
extern void		   ExpireLeases(TimestampTz time);
extern TimestampTz NextLeaseDeadline(void);

/* Nobody could renew a lease for so many microseconds, so they do not count. */
extern void ExtendLeases(int64 stall);

#endif
