/*
 * pages.c
 *	  Reading a heap a page at a time.
 *
 * On narrow rows, PostgreSQL's scan spends most of its time testing each row's
 * visibility and putting it in a slot.  But most of the catalog's rows were
 * written together with the one before them, so one test serves a whole run.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"

#include "catalog/pages.h"

PageScan *
BeginPageScan(Relation table, Snapshot snapshot, int64 stride)
{
	PageScan *scan;

	if (table->rd_tableam != GetHeapamTableAmRoutine())
		return NULL;

	/* The lock comes first, to cover pages that are added from here on. */
	PredicateLockRelation(table, snapshot);
	pgstat_count_heap_scan(table);

	scan = palloc0(sizeof(PageScan));
	scan->table = table;
	scan->snapshot = snapshot;
	scan->npages = RelationGetNumberOfBlocks(table);
	scan->stride = stride;
	if (scan->npages > NBuffers / 4)
		scan->strategy = GetAccessStrategy(BAS_BULKREAD);
	return scan;
}

/* Any snapshot sees both of such rows, or neither. */
static inline bool
HaveSameWriters(HeapTupleHeader a, HeapTupleHeader b)
{
	return a->t_infomask == b->t_infomask &&
		   memcmp(&a->t_choice, &b->t_choice, sizeof(HeapTupleFields)) == 0;
}

static bool
IsVisible(const PageScan *scan, Page page, OffsetNumber offset)
{
	ItemId		  item = PageGetItemId(page, offset);
	HeapTupleData tuple = {.t_len = ItemIdGetLength(item),
						   .t_tableOid = RelationGetRelid(scan->table),
						   .t_data = (HeapTupleHeader) PageGetItem(page, item)};
	bool		  visible;

	ItemPointerSet(&tuple.t_self, scan->next_page, offset);
	visible =
		HeapTupleSatisfiesVisibility(&tuple, scan->snapshot, scan->buffer);
	HeapCheckForSerializableConflictOut(visible, scan->table, &tuple,
										scan->buffer, scan->snapshot);
	return visible;
}

static int
ListVisibleRows(PageScan *scan, Page page)
{
	OffsetNumber	last = PageGetMaxOffsetNumber(page);
	HeapTupleHeader tested = NULL;
	bool			visible = false;
	int				count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId			item = PageGetItemId(page, offset);
		HeapTupleHeader row;

		if (!ItemIdIsNormal(item))
			continue;
		row = (HeapTupleHeader) PageGetItem(page, item);
		if (tested == NULL || !HaveSameWriters(tested, row))
		{
			visible = IsVisible(scan, page, offset);
			tested = row;
		}
		if (visible)
			scan->rows[count++] = row;
	}
	return count;
}

/* False if there is none. */
bool
ReadNextPage(PageScan *scan)
{
	if (scan->next_page >= scan->npages)
		return false;
	CHECK_FOR_INTERRUPTS();
	if (BufferIsValid(scan->buffer))
		ReleaseBuffer(scan->buffer);
	scan->buffer = ReadBufferExtended(
		scan->table, MAIN_FORKNUM, scan->next_page, RBM_NORMAL, scan->strategy);

	/* After the lock is given up, the pin keeps the rows where they are. */
	LockBuffer(scan->buffer, BUFFER_LOCK_SHARE);
#if PG_VERSION_NUM < 170000
	TestForOldSnapshot(scan->snapshot, scan->table,
					   BufferGetPage(scan->buffer));
#endif
	scan->nrows = ListVisibleRows(scan, BufferGetPage(scan->buffer));
	LockBuffer(scan->buffer, BUFFER_LOCK_UNLOCK);

	scan->next_row = 0;
	scan->next_page += scan->stride;
	return true;
}

void
EndPageScan(PageScan *scan)
{
	if (BufferIsValid(scan->buffer))
		ReleaseBuffer(scan->buffer);
	FreeAccessStrategy(scan->strategy);
	pfree(scan);
}
