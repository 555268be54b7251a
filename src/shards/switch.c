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

#include "shards/switch.h"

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

static void
AwaitTransactions(const VirtualTransactionId *transactions, int count)
{
	for (int i = 0; i < count; i++)
		VirtualXactLock(transactions[i], true);
}

/*
 * A snapshot from before the switch finds the old server in our catalog.  A
 * transaction that has locked the foreign table may not have heard of the
 * switch, whatever its snapshot.
 */
void
AwaitOldReaders(Oid table)
{
	TransactionId switched =
		HeapTupleHeaderGetXmin(CopyForeignTableRow(table)->t_data);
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
	AwaitTransactions(readers, count);

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	readers = GetLockConflicts(&tag, AccessExclusiveLock, &count);
	AwaitTransactions(readers, count);
}

void
FlushCommits(void)
{
	char nothing = 0;

	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	XLogFlush(XLogInsert(RM_XLOG_ID, XLOG_NOOP));
}
