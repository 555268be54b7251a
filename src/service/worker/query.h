/*
 * query.h
 *	  Queries in the service: admitting, feeding and forgetting them.
 */
#ifndef SCHEDULER_SERVICE_WORKER_QUERY_H
#define SCHEDULER_SERVICE_WORKER_QUERY_H

#include "service/worker/database.h"

/* For each database.  docs/limits.md lists these. */
#define MAX_LIVE_QUERIES 10000
#define MAX_LIVE_SPLITS 2000000
#define MAX_LIVE_BYTES (INT64CONST(1024) * 1024 * 1024)
#define MAX_HISTORY_QUERIES 1000
#define MAX_PRIVATE_HISTORY_QUERIES 100
#define MAX_HISTORY_BYTES (INT64CONST(256) * 1024 * 1024)

/* What the service keeps in RunQuery.owner. */
typedef struct LiveQuery
{
	pg_uuid_t  id; /* the hash key */
	Oid		   owner;
	Database  *database;
	RunQuery  *run;
	QueryList *list;
	dlist_node link;
	int64	   splits; /* as its list counts them, like bytes */
	int64	   bytes;
	uint64	   changes; /* to its fragments; outdates their addresses */
	bool	   pinned;	/* it is private and open, so not yet history */
} LiveQuery;

extern void InitQueries(Database *database);

/* Raises an error past the limit.  A backend asks too, to save sending them. */
extern void CheckLiveSplits(int64 count);

/* Counts more memory for a query, or less.  False if there is no room. */
extern bool ChargeQuery(LiveQuery *query, int64 bytes);

/* Reads a request of any of the kinds that submit. */
extern LiveQuery *SubmitQuery(Database *database, const RequestHeader *header,
							  StringInfo request);

/* The first returns NULL for an unknown query, the second raises an error. */
extern LiveQuery *FindQuery(Database *database, const pg_uuid_t *id);
extern LiveQuery *GetQuery(Database *database, const pg_uuid_t *id);

/* Returns how many of the paths were new. */
extern int	AddSplits(LiveQuery *query, int32 scan_id, InlineSplit *splits,
					  int count);
extern void CloseScan(LiveQuery *query, int32 scan_id);

/* False if it had ended already. */
extern bool CancelQuery(LiveQuery *query);

/* Lets a private query, which must have ended, become history. */
extern void UnpinQuery(LiveQuery *query);
extern void TrimHistories(void);
extern void ForgetHistory(Database *database);

/* The runtime's hooks. */
extern void QueryEnded(RunQuery *run);
extern void FragmentChanged(RunFragment *fragment);

extern char *UuidToString(const pg_uuid_t *id);

#endif
