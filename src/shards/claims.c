/*
 * claims.c
 *	  Keeps our work on shards apart from postgres_fdw's in one transaction.
 *
 * postgres_fdw has its own connections, so a local transaction that used both
 * would be two transactions on a node.  Neither would see the other's rows, and
 * one could wait for the other's locks forever.  So a table is changed by one
 * or the other.  The local locks tell what postgres_fdw has done; a list of
 * claimed tables tells what we have.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "shards/claims.h"
#include "shards/transactions.h"

#if PG_VERSION_NUM >= 170000
#define LockHeldByMe(tag, mode) LockHeldByMe(tag, mode, false)
#endif

typedef struct Claim
{
	List			*tables; /* the OIDs of a parent and its partitions */
	SubTransactionId made_in;
} Claim;

static List *claims = NIL; /* in TopTransactionContext, oldest first */

static ExecutorCheckPerms_hook_type next_check_hook;
static object_access_hook_type		next_access_hook;

bool
TableIsClaimed(Oid table)
{
	ListCell *cell;

	foreach(cell, claims)
	{
		if (list_member_oid(((Claim *) lfirst(cell))->tables, table))
			return true;
	}
	return false;
}

static void
CheckNotClaimed(Oid table)
{
	if (TableIsClaimed(table))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot use table \"%s\" until this transaction commits",
				   get_rel_name(table)),
			errdetail(
				"Other statements cannot see what load_shards or run_on_shards has done to its shards."));
}

#if PG_VERSION_NUM >= 160000
typedef RTEPermissionInfo TableUse;

static bool
CheckStatement(List *range_table, List *uses, bool report)
#else
typedef RangeTblEntry TableUse;

static bool
CheckStatement(List *uses, bool report)
#endif
{
	ListCell *cell;

	foreach(cell, uses)
	{
		const TableUse *use = lfirst(cell);

		if (use->requiredPerms != 0)
			CheckNotClaimed(use->relid);
	}
#if PG_VERSION_NUM >= 160000
	return !next_check_hook || next_check_hook(range_table, uses, report);
#else
	return !next_check_hook || next_check_hook(uses, report);
#endif
}

static void
CheckTruncation(ObjectAccessType access, Oid catalog, Oid object, int column,
				void *arg)
{
	if (access == OAT_TRUNCATE)
		CheckNotClaimed(object);
	if (next_access_hook)
		next_access_hook(access, catalog, object, column, arg);
}

static void
ForgetClaims(XactEvent event, void *arg)
{
	claims = NIL;
}

static void
ForgetAbortedClaims(SubXactEvent event, SubTransactionId ended,
					SubTransactionId parent, void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && claims != NIL &&
		   ((Claim *) llast(claims))->made_in >= ended)
		claims = list_delete_last(claims);
}

/* Only a session that claims a table pays for the hooks. */
static void
InstallHooks(void)
{
	static bool installed = false;

	if (installed)
		return;
	RegisterXactCallback(ForgetClaims, NULL);
	RegisterSubXactCallback(ForgetAbortedClaims, NULL);
	next_check_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = CheckStatement;
	next_access_hook = object_access_hook;
	object_access_hook = CheckTruncation;
	installed = true;
}

static bool
HoldsLock(Oid table, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	return LockHeldByMe(&tag, mode);
}

static void
CheckPartitionNotWritten(Oid table)
{
	if (get_rel_relkind(table) != RELKIND_FOREIGN_TABLE)
		return;
	if (HoldsLock(table, RowExclusiveLock) || HoldsLock(table, RowShareLock))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("this transaction has written to foreign table \"%s\"",
				   get_rel_name(table)),
			errdetail(
				"Its rows on the node cannot be seen until it has committed."),
			errhint("Commit first."));

	/* A read or TRUNCATE holds locks on the node; EXPLAIN or ALTER does not. */
	if (HoldsLock(table, AccessShareLock) ||
		HoldsLock(table, AccessExclusiveLock))
		LimitLockWaits();
}

void
CheckNotWritten(Oid parent)
{
	List	 *tables = find_all_inheritors(parent, NoLock, NULL);
	ListCell *cell;

	foreach(cell, tables)
		CheckPartitionNotWritten(lfirst_oid(cell));
}

void
LockAsWriter(Oid parent)
{
	if (TableIsClaimed(parent))
		return;
	CheckNotWritten(parent);
	LockRelationOid(parent, RowExclusiveLock);
	find_all_inheritors(parent, RowExclusiveLock, NULL);
}

void
ClaimTable(Oid parent)
{
	MemoryContext caller;
	Claim		 *claim;

	if (TableIsClaimed(parent))
		return;
	InstallHooks();
	caller = MemoryContextSwitchTo(TopTransactionContext);
	claim = palloc(sizeof(Claim));
	claim->tables = find_all_inheritors(parent, NoLock, NULL);
	claim->made_in = GetCurrentSubTransactionId();
	claims = lappend(claims, claim);
	MemoryContextSwitchTo(caller);
}
