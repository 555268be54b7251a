/*
 * compat.h
 *	  What differs between the versions of PostgreSQL that the planner meets.
 */
#ifndef SCHEDULER_PLANNER_COMPAT_H
#define SCHEDULER_PLANNER_COMPAT_H

#include "nodes/parsenodes.h"

/* The loops that 17 introduced, which declare their own variable. */
#if PG_VERSION_NUM < 170000
#define foreach_as(type, var, list, nth) \
	for (const List *var##_list = (list); var##_list; var##_list = NIL) \
		for (int var##_at = 0, var##_on = 1; \
			 var##_on && var##_at < var##_list->length; var##_at++) \
			for (type var = (var##_on = 0, nth(var##_list, var##_at)); \
				 !var##_on; var##_on = 1)
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define foreach_ptr(type, var, list) foreach_as(type *, var, list, list_nth)
#define foreach_node(type, var, list) foreach_ptr(type, var, list)
#define foreach_int(var, list) foreach_as(int, var, list, list_nth_int)
#define foreach_oid(var, list) foreach_as(Oid, var, list, list_nth_oid)
#endif

/* What says which privileges a range entry needs, and whose. */
#if PG_VERSION_NUM < 160000
typedef RangeTblEntry Permission;
#else
typedef RTEPermissionInfo Permission;
#endif

/* NULL if the entry needs none. */
extern Permission *PermissionOf(const Query *query, RangeTblEntry *rte);

/* Adds a copy of an entry of "from", with its checks.  Returns its index. */
extern Index CopyRangeEntry(Query *to, const Query *from, RangeTblEntry *rte);

/* Raises an error unless the user has all that the range table needs. */
extern void CheckPermissions(const Query *query);

/* A SELECT of nothing from nothing. */
extern Query *EmptySelect(void);

#endif
