/*
 * tables.c
 *	  Direct access to the extension's tables.
 *
 * SQL would cost more than the rest of a small call, and twice a heap scan on
 * a large one.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "catalog/tables.h"

/*
 * A page holds about 150 rows, and a row costs several times more through the
 * index.  A relation with this many rows per page is read by a heap scan.
 */
#define HEAP_SCAN_DENSITY 16

/* The pages from which the rows of a large relation are estimated */
#define SAMPLE_PAGES 256

typedef struct Table
{
	const char *name;
	const char *index_name;
	Oid			types[14]; /* of the columns, then InvalidOid */
	int			nrequired; /* leading columns that are NOT NULL */

	Oid	 oid;
	Oid	 index;
	bool checked; /* the OIDs and the columns are known to be right */
} Table;

static Table tables[] = {
	[TABLE_NODES] = {"nodes",
					 "nodes_pkey",
					 {INT8OID, TEXTOID, TEXTOID, INT4OID, INT4OID, TEXTOID,
					  TEXTOID, INT4OID, FLOAT8OID, TEXTOID, TEXTARRAYOID,
					  INTERVALOID, TEXTOID},
					 2},
	[TABLE_RELATIONS] = {"relations",
						 "relations_name_key",
						 {INT8OID, TEXTOID, TEXTOID, BOOLOID, INT4OID, TEXTOID},
						 4},
	[TABLE_SHARDS] = {"shards",
					  "shards_pkey",
					  {INT8OID, INT8OID, TEXTOID, INT4OID, INT4OID, INT8OID,
					   INT8OID, TEXTOID},
					  2},
	[TABLE_REPLICAS] = {"replicas",
						"replicas_pkey",
						{INT8OID, INT8OID, INT8OID, BOOLOID},
						4},
	[TABLE_STAMPS] = {"_stamps", "_stamps_pkey", {INT8OID, INT8OID}, 2}};

static uint64 alterations;

static void
ForgetTable(Datum arg, Oid oid)
{
	for (int i = 0; i < (int) lengthof(tables); i++)
	{
		if (oid == InvalidOid || oid == tables[i].oid)
		{
			tables[i].checked = false;
			alterations++;
		}
	}
}

uint64
TableAlterations(void)
{
	return alterations;
}

static bool
HasExpectedColumns(const Table *table, TupleDesc desc)
{
	for (int i = 0; OidIsValid(table->types[i]); i++)
	{
		if (i >= desc->natts ||
			TupleDescAttr(desc, i)->atttypid != table->types[i] ||
			(i < table->nrequired && !TupleDescAttr(desc, i)->attnotnull))
			return false;
	}
	return true;
}

/* Opens a table by name, and remembers it until it is next altered. */
static Relation
FindTable(Table *table, LOCKMODE mode)
{
	static bool listening;
	Oid			schema = get_namespace_oid("scheduler", false);
	Relation	relation;

	if (!listening)
		CacheRegisterRelcacheCallback(ForgetTable, (Datum) 0);
	listening = true;

	table->oid = get_relname_relid(table->name, schema);
	relation = OidIsValid(table->oid) ? try_table_open(table->oid, mode) : NULL;
	if (relation == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table \"scheduler.%s\" does not exist", table->name));

	table->index = get_relname_relid(table->index_name, schema);
	if (relation->rd_rel->relkind != RELKIND_RELATION ||
		!OidIsValid(table->index) ||
		!HasExpectedColumns(table, RelationGetDescr(relation)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"scheduler.%s\" has been altered", table->name),
				errdetail("The extension needs its columns and index \"%s\" "
						  "as it created them.",
						  table->index_name));
	table->checked = true;
	return relation;
}

Relation
OpenTable(TableId id, LOCKMODE mode)
{
	Table *table = &tables[id];

	if (table->checked)
	{
		/* Taking the lock brings in the news of any change. */
		Relation relation = try_table_open(table->oid, mode);

		if (relation != NULL && table->checked)
			return relation;
		if (relation != NULL)
			table_close(relation, mode);
	}
	return FindTable(table, mode);
}

void
CheckTableReadable(Relation table)
{
	Oid		  oid = RelationGetRelid(table);
	AclResult result = pg_class_aclcheck(oid, GetUserId(), ACL_SELECT);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_TABLE, RelationGetRelationName(table));
	if (table->rd_rel->relrowsecurity &&
		check_enable_rls(oid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot schedule under row-level security for table "
					   "\"%s\"",
					   RelationGetRelationName(table)),
				errdetail("A schedule needs every row of the catalog."));
}

SysScanDesc
BeginKeyScan(TableId id, Relation table, Snapshot snapshot, Datum key)
{
	ScanKeyData scan_key;

	if (id == TABLE_RELATIONS)
		ScanKeyEntryInitialize(&scan_key, 0, 2, BTEqualStrategyNumber,
							   InvalidOid, DEFAULT_COLLATION_OID, F_TEXTEQ,
							   key);
	else
		ScanKeyInit(&scan_key, 1, BTEqualStrategyNumber, F_INT8EQ, key);
	return systable_beginscan(table, tables[id].index, true, snapshot, 1,
							  &scan_key);
}

/*
 * Statistics may be missing or stale, so ask the index, which is cheap while
 * no row is fetched.
 */
static bool
IndexHasEntries(TableId id, Relation table, Snapshot snapshot,
				int64 relation_id, int64 count)
{
	SysScanDesc scan =
		BeginKeyScan(id, table, snapshot, Int64GetDatum(relation_id));

	while (count > 0 && scan->iscan != NULL &&
		   index_getnext_tid(scan->iscan, ForwardScanDirection) != NULL)
		count--;
	systable_endscan(scan);
	return count == 0;
}

RelationScan
BeginRelationScan(TableId id, Relation table, Snapshot snapshot,
				  int64 relation_id)
{
	int64 npages = RelationGetNumberOfBlocks(table);

	if (IndexHasEntries(id, table, snapshot, relation_id,
						npages * HEAP_SCAN_DENSITY))
		return BeginWholeScan(table, snapshot, relation_id);
	return (RelationScan){
		relation_id,
		.scan = BeginKeyScan(id, table, snapshot, Int64GetDatum(relation_id))};
}

RelationScan
BeginWholeScan(Relation table, Snapshot snapshot, int64 relation_id)
{
	RelationScan scan = {relation_id, BeginPageScan(table, snapshot, 1)};

	if (scan.pages == NULL)
		scan.scan =
			systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
	return scan;
}

void
EndRelationScan(RelationScan *scan)
{
	if (scan->pages != NULL)
		EndPageScan(scan->pages);
	else
		systable_endscan(scan->scan);
}

bool
TableMayExceed(Relation table, int64 limit)
{
	return RelationGetNumberOfBlocks(table) > limit / MaxHeapTuplesPerPage;
}

bool
RelationMayExceed(TableId id, Relation table, Snapshot snapshot,
				  int64 relation_id, int64 limit)
{
	int64		 stride;
	int64		 estimate = 0;
	RelationScan sample = {relation_id};

	/* Neither a small table nor a small relation pays for a sample. */
	if (!TableMayExceed(table, limit) ||
		!IndexHasEntries(id, table, snapshot, relation_id, limit / 1000))
		return false;

	stride = RelationGetNumberOfBlocks(table) / SAMPLE_PAGES + 1;
	sample.pages = BeginPageScan(table, snapshot, stride);
	if (sample.pages == NULL)
		return false;
	while (NextRelationRow(&sample) != NULL)
		estimate += stride;
	EndRelationScan(&sample);
	return estimate > limit / 4 * 3;
}

Row
MakeRow(Relation table)
{
	TupleDesc desc = RelationGetDescr(table);

	return (Row){desc, palloc(desc->natts * sizeof(Datum)),
				 palloc(desc->natts * sizeof(bool))};
}

int
FindAddedColumn(const Row *row, const char *name, Oid type)
{
	int number = SPI_fnumber(row->desc, name);

	return number > 0 && SPI_gettypeid(row->desc, number) == type ? number - 1
																  : -1;
}

char *
RowString(const Row *row, int column)
{
	return row->nulls[column] ? NULL : TextDatumGetCString(row->values[column]);
}

int
RowChoice(const Row *row, int column, const char *const *names)
{
	char *value = RowString(row, column);
	int	  i = 0;

	while (names[i] != NULL && (value == NULL || strcmp(names[i], value) != 0))
		i++;
	if (names[i] == NULL)
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
				errmsg("invalid %s \"%s\" in the scheduler's catalog",
					   NameStr(TupleDescAttr(row->desc, column)->attname),
					   value ? value : ""));
	pfree(value);
	return i;
}
