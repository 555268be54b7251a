/*
 * quota.h
 *	  What one role's queries may take up, while they live and afterwards.
 */
#ifndef SCHEDULER_SERVICE_WORKER_QUOTA_H
#define SCHEDULER_SERVICE_WORKER_QUOTA_H

#include "service/worker/state.h"

typedef struct QueryList
{
	dlist_head queries; /* of LiveQuery, oldest first */
	int		   count;
	int64	   splits;
	int64	   bytes;
} QueryList;

typedef struct Quota
{
	dlist_node link;
	Oid		   role;
	QueryList  live;
	QueryList  history;
	QueryList  private_history; /* apart, as it turns over much faster */
} Quota;

extern Quota *GetQuota(Database *database, Oid role);

/* The bytes that its live queries may still take, at least. */
extern int64 RoomLeft(const Quota *quota);

/* Raises an error if so much more would pass a limit.  Returns bytes left. */
extern int64 CheckRoom(Quota *quota, int64 splits, int64 bytes);

/* Counts more for a live query. */
extern void ChargeQuery(LiveQuery *query, int64 splits, int64 bytes);

/* Moves it to one of its quota's lists, or with NULL out of them. */
extern void MoveQuery(LiveQuery *query, QueryList *list);

/* An ended query that history has no room for, or NULL. */
extern LiveQuery *SurplusQuery(Database *database);

#endif
