/*
 * switch.c
 *	  Pointing a foreign table at another server while it is being read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_control.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "shards/switch.h"

#define POLL_MS 10

static HeapTuple
CopyForeignTableRow(Oid table)
{
	HeapTuple tuple =
		SearchSysCacheCopy1(FOREIGNTABLEREL, ObjectIdGetDatum(table));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("relation %u is not a foreign table", table));
	return tuple;
}

/*
 * No command changes a foreign table's server, and replacing a partition would
 * lock its parent against readers.
 */
void
SwitchServer(Oid table, Oid server)
{
	Relation  catalog = table_open(ForeignTableRelationId, RowExclusiveLock);
	HeapTuple tuple = CopyForeignTableRow(table);
	Form_pg_foreign_table row = (Form_pg_foreign_table) GETSTRUCT(tuple);
	ListCell			 *cell;

	if (changeDependencyFor(RelationRelationId, table, ForeignServerRelationId,
							row->ftserver, server) != 1)
		elog(ERROR, "could not change the server of relation %u", table);
	row->ftserver = server;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);

	CacheInvalidateRelcacheByRelid(table);
	foreach(cell, get_partition_ancestors(table))
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
	InvokeObjectPostAlterHook(ForeignTableRelationId, table, 0);
	CommandCounterIncrement();

	/* Writers use the new server at once, so a crash must not undo this. */
	ForceSyncCommit();
}

static bool
AwaitTransactions(const VirtualTransactionId *transactions, int count,
				  TimestampTz deadline)
{
	for (int i = 0; i < count; i++)
	{
		while (!VirtualXactLock(transactions[i], false))
		{
			if (GetCurrentTimestamp() >= deadline)
				return false;
			WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					  POLL_MS, PG_WAIT_EXTENSION);
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
		}
	}
	return true;
}

/*
 * A snapshot from before the switch finds the old server in our catalog.  A
 * transaction that has locked the foreign table may not have heard of the
 * switch, whatever its snapshot.
 */
bool
AwaitOldReaders(Oid table, int timeout_ms)
{
	TransactionId switched =
		HeapTupleHeaderGetXmin(CopyForeignTableRow(table)->t_data);
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), (int64) timeout_ms);
	VirtualTransactionId *readers;
	int					  count;
	LOCKTAG				  tag;

	if (TransactionIdIsCurrentTransactionId(switched))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("this transaction has changed foreign table \"%s\"",
					   get_rel_name(table)),
				errdetail("Its old shard is needed until that has committed."));

	readers = GetCurrentVirtualXIDs(
		switched, true, false, PROC_IS_AUTOVACUUM | PROC_IN_VACUUM, &count);
	if (!AwaitTransactions(readers, count, deadline))
		return false;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	readers = GetLockConflicts(&tag, AccessExclusiveLock, &count);
	return AwaitTransactions(readers, count, deadline);
}

void
FlushCommits(void)
{
	char nothing = 0;

	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	XLogFlush(XLogInsert(RM_XLOG_ID, XLOG_NOOP));
}
