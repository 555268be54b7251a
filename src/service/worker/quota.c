/*
 * quota.c
 *	  What one role's queries may take up, while they live and afterwards.
 *
 * A query is charged as it grows.  What it has finished with is given back only
 * when a limit is reached, which spares every report the bookkeeping.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "service/limits.h"
#include "service/worker/addresses.h"
#include "service/worker/quota.h"

/* docs/limits.md lists these. */
#define MAX_HISTORY_QUERIES 1000
#define MAX_PRIVATE_HISTORY_QUERIES 100
#define MAX_HISTORY_BYTES (INT64CONST(256) * 1024 * 1024)
#define MAX_DATABASE_HISTORY_BYTES (4 * MAX_HISTORY_BYTES)

/* What the runtime is expected to need for a split. */
#define SPLIT_BYTES 200

Quota *
GetQuota(Database *database, Oid role)
{
	dlist_iter iter;
	Quota	  *quota;

	dlist_foreach(iter, &database->quotas)
	{
		quota = dlist_container(Quota, link, iter.cur);
		if (quota->role == role)
			return quota;
	}
	quota = MemoryContextAllocZero(database->context, sizeof(Quota));
	quota->role = role;
	dlist_init(&quota->live.queries);
	dlist_init(&quota->history.queries);
	dlist_init(&quota->private_history.queries);
	dlist_push_tail(&database->quotas, &quota->link);
	return quota;
}

/* Adds the query to its list's totals, or with -1 takes it off them. */
static void
CountQuery(LiveQuery *query, int sign)
{
	query->list->count += sign;
	query->list->splits += sign * query->splits;
	query->list->bytes += sign * query->bytes;
	if (query->list != &query->quota->live)
	{
		query->database->history_bytes += sign * query->bytes;
		query->database->history_grew = true;
	}
}

void
ChargeQuery(LiveQuery *query, int64 splits, int64 bytes)
{
	CountQuery(query, -1);
	query->all_splits += splits;
	query->splits += splits;
	query->bytes += bytes + splits * SPLIT_BYTES;
	CountQuery(query, 1);
}

void
MoveQuery(LiveQuery *query, QueryList *list)
{
	if (query->list)
	{
		CountQuery(query, -1);
		dlist_delete(&query->link);
	}
	query->list = list;
	if (query->list)
	{
		query->bytes = MemoryContextMemAllocated(query->context, true);
		CountQuery(query, 1);
		dlist_push_tail(&list->queries, &query->link);
	}
}

static void
Recount(Quota *quota)
{
	dlist_iter iter;

	dlist_foreach(iter, &quota->live.queries)
	{
		LiveQuery *query = dlist_container(LiveQuery, link, iter.cur);
		int64	   splits = query->all_splits;

		for (int f = 0; f < query->plan->nfragments; f++)
			splits -= GetFragmentStatus(query->run, f).totals.finished_splits;
		CountQuery(query, -1);
		query->splits = Max(splits, 0);
		query->bytes = MemoryContextMemAllocated(query->context, true);
		CountQuery(query, 1);
	}
}

int64
RoomLeft(const Quota *quota)
{
	return MAX_LIVE_BYTES - quota->live.bytes;
}

int64
CheckRoom(Quota *quota, int64 splits, int64 bytes)
{
	QueryList *live = &quota->live;

	bytes += splits * SPLIT_BYTES;
	if (live->splits + splits > MAX_LIVE_SPLITS ||
		live->bytes + bytes > MAX_LIVE_BYTES)
		Recount(quota);
	CheckLiveSplits(live->splits + splits);
	CheckLiveBytes(live->bytes + bytes);
	LimitAddresses(RoomLeft(quota) - bytes);
	return RoomLeft(quota) - bytes;
}

/* The latest query stays, however large, for its submitter to look at. */
static bool
IsTooLong(const QueryList *history, int max_queries)
{
	return history->count > max_queries ||
		   (history->count > 1 && history->bytes > MAX_HISTORY_BYTES);
}

static LiveQuery *
Oldest(QueryList *history)
{
	return dlist_head_element(LiveQuery, link, &history->queries);
}

/* Roles come and go, so there is also a limit for all.  The largest pays. */
LiveQuery *
SurplusQuery(Database *database)
{
	QueryList *largest = NULL;
	dlist_iter iter;

	if (!database->history_grew)
		return NULL;
	dlist_foreach(iter, &database->quotas)
	{
		Quota *quota = dlist_container(Quota, link, iter.cur);

		if (IsTooLong(&quota->history, MAX_HISTORY_QUERIES))
			return Oldest(&quota->history);
		if (IsTooLong(&quota->private_history, MAX_PRIVATE_HISTORY_QUERIES))
			return Oldest(&quota->private_history);
		if (largest == NULL || quota->history.bytes > largest->bytes)
			largest = &quota->history;
		if (quota->private_history.bytes > largest->bytes)
			largest = &quota->private_history;
	}
	if (largest && database->history_bytes > MAX_DATABASE_HISTORY_BYTES)
		return Oldest(largest);
	database->history_grew = false;
	return NULL;
}
