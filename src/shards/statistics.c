/*
 * statistics.c
 *	  Statistics for shards that have been filled, and for their table.
 *
 * ANALYZE on the table itself is of no use here.  It goes through postgres_fdw,
 * which cannot see the rows yet, and before PostgreSQL 16 fetches them all.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/multixact.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/pg_statistic.h"
#include "commands/vacuum.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "shards/statistics.h"
#include "shards/transactions.h"

/* As in autovacuum, this share of new rows makes statistics stale. */
#define STALE_SHARE 0.1

static void
RecordSize(Relation table, double rows)
{
	vac_update_relstats(table, InvalidBlockNumber, rows, 0,
#if PG_VERSION_NUM >= 180000
						0,
#endif
						table->rd_rel->relhasindex, InvalidTransactionId,
						InvalidMultiXactId, NULL, NULL, true);
}

/* Loads may run side by side, so none waits for another's turn to analyze. */
void
AnalyzeShards(Relation table, List *loans, List *paths, int64 new_rows)
{
	List	 *statements = NIL;
	List	 *answers;
	double	  rows = 0;
	ListCell *cell;

	if (new_rows == 0 ||
		(double) new_rows < STALE_SHARE * table->rd_rel->reltuples ||
		!ConditionalLockRelation(table, ShareUpdateExclusiveLock))
		return;
	foreach(cell, paths)
		statements = lappend(
			statements,
			psprintf("ANALYZE (SKIP_LOCKED) %s; "
					 "SELECT greatest(reltuples, 0) FROM pg_catalog.pg_class "
					 "WHERE oid OPERATOR(pg_catalog.=) %s::pg_catalog.regclass",
					 (char *) lfirst(cell), quote_literal_cstr(lfirst(cell))));
	answers = RunOnNodes(loans, statements);
	foreach(cell, answers)
		rows += lfirst(cell) ? strtod(lfirst(cell), NULL) : 0;

	/* A node skips a shard that is being vacuumed, or is not the user's. */
	RecordSize(table, Max(rows, (double) new_rows));
}

static void
InheritColumn(Relation catalog, Form_pg_attribute heir, Oid source)
{
	AttrNumber		  column = get_attnum(source, NameStr(heir->attname));
	HeapTuple		  tuple;
	Form_pg_statistic row;

	if (get_atttype(source, column) != heir->atttypid)
		return;
	tuple = SearchSysCacheCopy3(STATRELATTINH, ObjectIdGetDatum(source),
								Int16GetDatum(column), BoolGetDatum(false));
	if (!HeapTupleIsValid(tuple))
		return;
	row = (Form_pg_statistic) GETSTRUCT(tuple);
	row->starelid = heir->attrelid;
	row->staattnum = heir->attnum;
	row->stainherit = true;
	CatalogTupleInsert(catalog, tuple);
}

void
InheritStatistics(Oid parent, Oid source)
{
	Relation  table = table_open(parent, ShareUpdateExclusiveLock);
	Relation  catalog = table_open(StatisticRelationId, RowExclusiveLock);
	TupleDesc desc = RelationGetDescr(table);

	LockRelationOid(source, AccessShareLock);
	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped)
			InheritColumn(catalog, TupleDescAttr(desc, i), source);
	}
	table_close(catalog, RowExclusiveLock);
	table_close(table, NoLock);
}
