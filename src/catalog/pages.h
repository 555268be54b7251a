/*
 * pages.h
 *	  Reading a heap a page at a time.
 */
#ifndef SCHEDULER_CATALOG_PAGES_H
#define SCHEDULER_CATALOG_PAGES_H

#include "access/htup_details.h"
#include "storage/buf.h"
#include "utils/rel.h"
#include "utils/snapshot.h"

typedef struct PageScan
{
	Relation			 table;
	Snapshot			 snapshot;
	BufferAccessStrategy strategy;
	int64				 npages;
	int64				 next_page;
	int64				 stride;

	/* The current page, which is pinned, and its visible rows */
	Buffer			buffer;
	int				nrows;
	int				next_row;
	HeapTupleHeader rows[MaxHeapTuplesPerPage];
	HeapTupleData	tuple;
} PageScan;

/* Reads every stride'th page.  Returns NULL if the table is not a heap. */
extern PageScan *BeginPageScan(Relation table, Snapshot snapshot, int64 stride);
extern bool		 ReadNextPage(PageScan *scan);
extern void		 EndPageScan(PageScan *scan);

/* Only t_data is set, which is all that reading the columns needs. */
static inline HeapTuple
NextPageRow(PageScan *scan)
{
	while (scan->next_row == scan->nrows)
		if (!ReadNextPage(scan))
			return NULL;
	scan->tuple.t_data = scan->rows[scan->next_row++];
	return &scan->tuple;
}

#endif
