/*
 * tables.h
 *	  Direct access to the extension's tables.
 */
#ifndef SCHEDULER_CATALOG_TABLES_H
#define SCHEDULER_CATALOG_TABLES_H

#include "access/genam.h"
#include "access/htup_details.h"
#include "utils/rel.h"

#include "catalog/pages.h"

/* In the order in which they are locked. */
typedef enum TableId
{
	TABLE_NODES,
	TABLE_RELATIONS,
	TABLE_SHARDS,
	TABLE_REPLICAS,
	TABLE_STAMPS
} TableId;

/* Opens a table, and makes sure that it has the columns we expect. */
extern Relation OpenTable(TableId id, LOCKMODE mode);

/* Advances whenever one of the tables may have been altered or rewritten. */
extern uint64 TableAlterations(void);

/* Direct scans enforce neither privileges nor row security; this does. */
extern void CheckTableReadable(Relation table);

/* An index scan for a relation id; for TABLE_RELATIONS, for a text name. */
extern SysScanDesc BeginKeyScan(TableId id, Relation table, Snapshot snapshot,
								Datum key);

/* The rows of one relation in "shards" or "replicas", in no special order. */
typedef struct RelationScan
{
	int64		relation_id;
	PageScan   *pages;
	SysScanDesc scan; /* if that is NULL */
} RelationScan;

/* The second reads the whole table, however little of it the relation has. */
extern RelationScan BeginRelationScan(TableId id, Relation table,
									  Snapshot snapshot, int64 relation_id);
extern RelationScan BeginWholeScan(Relation table, Snapshot snapshot,
								   int64 relation_id);
extern void			EndRelationScan(RelationScan *scan);

static inline int64
RelationIdOf(HeapTuple tuple)
{
	return *(int64 *) GETSTRUCT(tuple);
}

/* In a whole scan, the next row of any relation.  Checks for interrupts. */
static inline HeapTuple
NextRow(RelationScan *scan)
{
	return scan->pages ? NextPageRow(scan->pages)
					   : systable_getnext(scan->scan);
}

static inline HeapTuple
NextRelationRow(RelationScan *scan)
{
	HeapTuple tuple;

	do
		tuple = NextRow(scan);
	while (tuple != NULL && RelationIdOf(tuple) != scan->relation_id);
	return tuple;
}

/*
 * Quick guesses at whether rows are worth counting against a limit.  The second
 * is true only for a table that BeginPageScan() can read.
 */
extern bool TableMayExceed(Relation table, int64 limit);
extern bool RelationMayExceed(TableId id, Relation table, Snapshot snapshot,
							  int64 relation_id, int64 limit);

/* Room for the columns of a row, which may be more than ours. */
typedef struct Row
{
	TupleDesc desc;
	Datum	 *values;
	bool	 *nulls;
} Row;

extern Row MakeRow(Relation table);

static inline void
DeformRow(Row *row, HeapTuple tuple)
{
	heap_deform_tuple(tuple, row->desc, row->values, row->nulls);
}

/*
 * The position of a column that 0.1.0 lacked, or -1.  It is not fixed, since
 * users may have added columns of their own before they updated.
 */
extern int FindAddedColumn(const Row *row, const char *name, Oid type);

/* A copy of a text column, or NULL. */
extern char *RowString(const Row *row, int column);

/* The position of a text column's value in a NULL-terminated list. */
extern int RowChoice(const Row *row, int column, const char *const *names);

/* An integer column that is never negative, or UNKNOWN. */
static inline int32
RowInt32(const Row *row, int column)
{
	return row->nulls[column] ? -1 : DatumGetInt32(row->values[column]);
}

static inline int64
RowInt64(const Row *row, int column)
{
	return row->nulls[column] ? -1 : DatumGetInt64(row->values[column]);
}

#endif
