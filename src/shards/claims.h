/*
 * claims.h
 *	  Keeps our work on shards apart from postgres_fdw's in one transaction.
 */
#ifndef SCHEDULER_SHARDS_CLAIMS_H
#define SCHEDULER_SHARDS_CLAIMS_H

/* Call this before locking the partitions of a table whose shards you copy. */
extern void CheckNotWritten(Oid parent);

/*
 * To change a table's shards in transactions that commit with the caller's,
 * lock it first.  Claim it before any other statement of the caller can run.
 */
extern void LockAsWriter(Oid parent);
extern void ClaimTable(Oid parent);
extern bool TableIsClaimed(Oid table);

#endif
