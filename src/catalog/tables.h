/*
 * tables.h
 *	  Direct access to the extension's tables.
 */
#ifndef SCHEDULER_CATALOG_TABLES_H
#define SCHEDULER_CATALOG_TABLES_H

#include "access/genam.h"
#include "access/htup_details.h"
#include "utils/rel.h"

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
	SysScanDesc scan;
	int64		relation_id;
} RelationScan;

extern RelationScan BeginRelationScan(TableId id, Relation table,
									  Snapshot snapshot, int64 relation_id);
extern HeapTuple	NextRelationRow(RelationScan *scan);

static inline void
EndRelationScan(RelationScan *scan)
{
	systable_endscan(scan->scan);
}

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
