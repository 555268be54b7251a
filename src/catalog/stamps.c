/*
 * stamps.c
 *	  Telling which version of the catalog a snapshot sees.
 *
 * A transaction that changes a relation's rows inserts a random stamp for it,
 * and deletes those of transactions that have already committed.  Whoever sees
 * the new stamp also sees the writers of the deleted ones, so the set of
 * visible stamps identifies the set of visible writers.  No single stamp does,
 * as transactions commit in any order.
 *
 * Stamps are never updated and never waited for.  So they make no writer
 * block, deadlock or fail to serialize.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_trigger.h"
#include "lib/stringinfo.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/stamps.h"
#include "catalog/tables.h"
#include "common/hash.h"

#if PG_VERSION_NUM >= 160000
#define TableFileNumber(table) ((table)->rd_locator.relNumber)
#else
#define TableFileNumber(table) ((table)->rd_node.relNode)
#endif

#define STAMP_TRIGGER_NAME "stamp"
#define STAMP_TRIGGER_TYPE \
	(TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | \
	 TRIGGER_TYPE_DELETE)

typedef struct StampRow
{
	int64 relation_id;
	int64 stamp;
} StampRow;

/*
 * An old snapshot keeps dead stamps around, and each scan must visit them all.
 * So we remember a stamp that was its relation's only one, committed or not.
 * Any later writer tries to delete it, which changes its page.  Until then, a
 * snapshot that sees this stamp sees no other.
 */
typedef struct SoleStamp
{
	StampRow		row;
	uint64			alterations;
	ItemPointerData tid;
	XLogRecPtr		page_lsn; /* invalid if this struct holds nothing */
} SoleStamp;

/* Deletes others' stamps where it can.  Is there one of our own? */
static bool
SweepStamps(Relation stamps, int64 relation_id)
{
	SysScanDesc scan = BeginKeyScan(TABLE_STAMPS, stamps, SnapshotSelf,
									Int64GetDatum(relation_id));
	HeapTuple	tuple;
	bool		stamped = false;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		TM_FailureData failure;

		if (TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetXmin(tuple->t_data)))
			stamped = true;
		else
			(void) table_tuple_delete(stamps, &tuple->t_self,
									  GetCurrentCommandId(true), SnapshotSelf,
									  InvalidSnapshot, false, &failure, false);
	}
	systable_endscan(scan);
	return stamped;
}

static void
InsertStamp(Relation stamps, int64 relation_id)
{
	Row	  row = MakeRow(stamps);
	int64 stamp;

	/* Backends' ordinary generators can be made to repeat. */
	if (!pg_strong_random(&stamp, sizeof(stamp)))
		elog(ERROR, "could not generate a random stamp");
	for (int i = 0; i < row.desc->natts; i++)
		row.nulls[i] = i >= 2;
	row.values[0] = Int64GetDatum(relation_id);
	row.values[1] = Int64GetDatum(stamp);
	CatalogTupleInsert(stamps,
					   heap_form_tuple(row.desc, row.values, row.nulls));
}

void
StampRelation(int64 relation_id)
{
	/* Spares all but the first row of a bulk change the trip to the table. */
	static struct
	{
		FullTransactionId xid;
		int64			  relation_id;
		uint64			  alterations;
	} recent[256];

	int				  slot = (uint64) relation_id % lengthof(recent);
	FullTransactionId xid = GetCurrentFullTransactionId();
	Relation		  stamps;

	if (FullTransactionIdEquals(recent[slot].xid, xid) &&
		recent[slot].relation_id == relation_id &&
		recent[slot].alterations == TableAlterations())
		return;

	stamps = OpenTable(TABLE_STAMPS, RowExclusiveLock);
	if (!SweepStamps(stamps, relation_id))
	{
		/* A stamp committed meanwhile must be hit too; see SoleStamp. */
		InsertStamp(stamps, relation_id);
		SweepStamps(stamps, relation_id);
	}
	table_close(stamps, NoLock);

	recent[slot].xid = xid;
	recent[slot].relation_id = relation_id;
	recent[slot].alterations = TableAlterations();
}

/* Who last altered the stamp trigger; invalid unless it fires on every row. */
static TransactionId
TriggerXmin(Relation table, Snapshot snapshot)
{
	Relation	  triggers = table_open(TriggerRelationId, AccessShareLock);
	TransactionId xmin = InvalidTransactionId;
	ScanKeyData	  keys[2];
	SysScanDesc	  scan;
	HeapTuple	  tuple;

	ScanKeyInit(&keys[0], Anum_pg_trigger_tgrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(RelationGetRelid(table)));
	ScanKeyInit(&keys[1], Anum_pg_trigger_tgname, BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum(STAMP_TRIGGER_NAME));
	scan = systable_beginscan(triggers, TriggerRelidNameIndexId, true, snapshot,
							  lengthof(keys), keys);
	tuple = systable_getnext(scan);
	if (tuple != NULL)
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

		/* 'A' is ENABLE ALWAYS.  Freezing leaves the raw xmin alone. */
		if (trigger->tgenabled == 'A' && trigger->tgtype == STAMP_TRIGGER_TYPE)
			xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	}
	systable_endscan(scan);
	table_close(triggers, AccessShareLock);
	return xmin;
}

/* A rewrite ignores MVCC: older snapshots find rows missing. */
static bool
AlteredSince(Relation table, Snapshot snapshot)
{
	HeapTuple tuple =
		SearchSysCache1(RELOID, ObjectIdGetDatum(RelationGetRelid(table)));
	TransactionId xmin;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u",
			 RelationGetRelid(table));
	xmin = HeapTupleHeaderGetXmin(tuple->t_data);
	ReleaseSysCache(tuple);
	return XidInMVCCSnapshot(xmin, snapshot);
}

uint64
TableVersion(Relation table, Snapshot snapshot)
{
	TransactionId xmin = TriggerXmin(table, snapshot);

	if (!TransactionIdIsValid(xmin) || AlteredSince(table, snapshot))
		return NO_VERSION;
	return (uint64) TableFileNumber(table) << 32 | xmin;
}

/* The LSN of a stamp's page, if the stamp is visible and was never deleted. */
static XLogRecPtr
UntouchedAsOf(Relation stamps, ItemPointerData tid, Snapshot snapshot)
{
	HeapTupleData tuple = {.t_self = tid};
	XLogRecPtr	  lsn = InvalidXLogRecPtr;
	Buffer		  buffer;

	if (!RelationNeedsWAL(stamps) ||
		ItemPointerGetBlockNumber(&tid) >= RelationGetNumberOfBlocks(stamps) ||
		!heap_fetch(stamps, snapshot, &tuple, &buffer, false))
		return lsn;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (!TransactionIdIsValid(HeapTupleHeaderGetRawXmax(tuple.t_data)) &&
		!TransactionIdIsCurrentTransactionId(
			HeapTupleHeaderGetXmin(tuple.t_data)))
		lsn = BufferGetLSNAtomic(buffer);
	UnlockReleaseBuffer(buffer);
	return lsn;
}

typedef struct StampSum
{
	uint64			sum;
	int				count;
	ItemPointerData last;
} StampSum;

static StampSum
SumStamps(Relation stamps, int64 relation_id, Snapshot snapshot)
{
	SysScanDesc scan = BeginKeyScan(TABLE_STAMPS, stamps, snapshot,
									Int64GetDatum(relation_id));
	StampSum	seen = {0};
	HeapTuple	tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		seen.sum += ((StampRow *) GETSTRUCT(tuple))->stamp;
		seen.count++;
		seen.last = tuple->t_self;
	}
	systable_endscan(scan);
	return seen;
}

/* The sum of the visible stamps, as a rule without a scan. */
static uint64
RecallStamps(Relation stamps, int64 relation_id, Snapshot snapshot)
{
	static SoleStamp recent[64];

	SoleStamp	*known = &recent[Mix64(relation_id) % lengthof(recent)];
	uint64		 alterations = TableAlterations();
	SnapshotData dirty;
	StampSum	 seen;
	XLogRecPtr	 lsn;

	/* A serializable transaction has to scan; see SnapshotEra(). */
	if (!XLogRecPtrIsInvalid(known->page_lsn) && !IsolationIsSerializable() &&
		known->row.relation_id == relation_id &&
		known->alterations == alterations &&
		known->page_lsn == UntouchedAsOf(stamps, known->tid, snapshot))
		return known->row.stamp;

	seen = SumStamps(stamps, relation_id, snapshot);
	if (seen.count != 1)
		return seen.sum;

	InitDirtySnapshot(dirty);
	lsn = UntouchedAsOf(stamps, seen.last, snapshot);
	if (!XLogRecPtrIsInvalid(lsn) &&
		SumStamps(stamps, relation_id, &dirty).count == 1)
		*known = (SoleStamp){
			{relation_id, (int64) seen.sum}, alterations, seen.last, lsn};
	return seen.sum;
}

uint64
StampedVersion(int64 relation_id, uint64 table_version, Snapshot snapshot)
{
	Relation stamps;
	uint64	 sum;

	if (table_version == NO_VERSION)
		return NO_VERSION;

	stamps = OpenTable(TABLE_STAMPS, AccessShareLock);
	sum = RecallStamps(stamps, relation_id, snapshot);
	table_close(stamps, AccessShareLock);

	return sum == 0 ? NO_VERSION : MixPair(sum, table_version);
}

/* Makes "copy" equal to the data.  Was it already? */
static bool
Unchanged(StringInfo copy, const void *data, int size)
{
	if (copy->data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		initStringInfo(copy);
		MemoryContextSwitchTo(caller);
	}
	if (copy->len == size && (size == 0 || memcmp(copy->data, data, size) == 0))
		return true;
	resetStringInfo(copy);
	if (size > 0)
		appendBinaryStringInfo(copy, data, size);
	return false;
}

uint64
SnapshotEra(Snapshot snapshot)
{
	static uint64		  era;
	static bool			  reusable;
	static StringInfoData bounds, running, subtransactions;

	uint64 now[] = {snapshot->xmin, snapshot->xmax, TableAlterations()};
	bool   same = reusable;

	reusable = false;
	era++;

	/*
	 * A snapshot does not list our own transaction.  And a serializable one
	 * has to read the stamps, which stand in for the rows in its conflicts.
	 */
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		IsolationIsSerializable())
		return era;

	same &= Unchanged(&bounds, now, sizeof(now));
	same &= Unchanged(&running, snapshot->xip,
					  snapshot->xcnt * sizeof(TransactionId));
	if (snapshot->takenDuringRecovery)
		same &= Unchanged(&subtransactions, snapshot->subxip,
						  snapshot->subxcnt * sizeof(TransactionId));
	reusable = true;
	if (same)
		era--;
	return era;
}
