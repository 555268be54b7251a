/*
 * compat.c
 *	  Range entries, whose privileges moved to a list of their own in 16.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"

#include "planner/compat.h"

Permission *
PermissionOf(const Query *query, RangeTblEntry *rte)
{
#if PG_VERSION_NUM < 160000
	return rte->rtekind == RTE_RELATION ? rte : NULL;
#else
	if (rte->perminfoindex == 0)
		return NULL;
	return getRTEPermissionInfo(query->rteperminfos, rte);
#endif
}

Index
CopyRangeEntry(Query *to, const Query *from, RangeTblEntry *rte)
{
	RangeTblEntry *copy = palloc(sizeof(RangeTblEntry));

	*copy = *rte;
	copy->securityQuals = NIL;
#if PG_VERSION_NUM >= 160000
	if (rte->perminfoindex != 0)
	{
		/* What remains of a view is the check of its privileges. */
		copy->rtekind = RTE_RELATION;
		copy->subquery = NULL;
		to->rteperminfos =
			lappend(to->rteperminfos, copyObject(PermissionOf(from, rte)));
		copy->perminfoindex = list_length(to->rteperminfos);
	}
#endif
	to->rtable = lappend(to->rtable, copyObject(copy));
	return list_length(to->rtable);
}

void
CheckPermissions(const Query *query)
{
#if PG_VERSION_NUM < 160000
	ExecCheckRTPerms(query->rtable, true);
#else
	ExecCheckPermissions(query->rtable, query->rteperminfos, true);
#endif
}

Query *
EmptySelect(void)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	return query;
}
