/*
 * load.c
 *	  Sending a query's rows to the shards of a table.
 *
 * Each row is routed as PostgreSQL would route it, and printed in COPY's text
 * format, which any version of a node reads as the same value.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "executor/tstoreReceiver.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "remote/names.h"
#include "shards/claims.h"
#include "shards/insert_query.h"
#include "shards/load.h"
#include "shards/outbox.h"
#include "shards/progress.h"
#include "shards/statistics.h"
#include "shards/transactions.h"

#if PG_VERSION_NUM < 180000
#define ExecutorRun(query, direction, count) \
	ExecutorRun(query, direction, count, false)
#endif

/* Rows that are printed under one change of settings */
#define BATCH_ROWS 1000

typedef struct Loader
{
	Relation		table;
	PartitionKey	key;
	PartitionDesc	partitions;
	List		   *columns; /* positions of those that are sent */
	FmgrInfo	   *outputs; /* by position */
	List		   *paths;	 /* of the shards, in the partitions' order */
	List		   *loans;	 /* likewise */
	Outbox		   *outbox;
	TupleTableSlot *row;
	MemoryContext	row_context;
	StringInfoData	line;
} Loader;

static void
RefuseLoad(Relation table, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot load table \"%s\"", RelationGetRelationName(table)),
			errdetail_internal("%s", reason), errhint("Use INSERT or COPY."));
}

/* Rows go straight to the nodes, so nothing here may need to see them. */
static void
CheckUnwatched(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	if (triggers != NULL &&
		(triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
		 triggers->trig_insert_before_statement ||
		 triggers->trig_insert_after_statement))
		RefuseLoad(table, "It has a trigger on INSERT.");
	if (table->rd_rules != NULL)
		RefuseLoad(table, "It has a rule.");
}

static void
CheckLoadable(Relation table)
{
	PartitionKey key = RelationGetPartitionKey(table);

	if (key == NULL || key->strategy != PARTITION_STRATEGY_HASH ||
		key->partexprs != NIL)
		RefuseLoad(table, "It is not partitioned by the hash of columns.");
	if (table->rd_rel->relispartition)
		RefuseLoad(table, "It is a partition of another table.");
	if (check_enable_rls(RelationGetRelid(table), InvalidOid, false) ==
		RLS_ENABLED)
		RefuseLoad(table, "Row security applies to it.");
	CheckUnwatched(table);
}

static void
CheckPartition(Relation table, Relation partition)
{
	IsForeignRelUpdatable_function updatable;

	if (partition->rd_rel->relkind != RELKIND_FOREIGN_TABLE)
		RefuseLoad(table, "A partition is not a foreign table.");
	updatable =
		GetFdwRoutineForRelation(partition, false)->IsForeignRelUpdatable;
	if (updatable == NULL || (updatable(partition) & (1 << CMD_INSERT)) == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("foreign table \"%s\" does not allow inserts",
					   RelationGetRelationName(partition)));
	CheckUnwatched(partition);
}

/* The COPY command for a partition's shard, under the names on its node */
static char *
CopyCommand(const Loader *loader, Relation partition, const char *options)
{
	Oid			   id = RelationGetRelid(partition);
	StringInfoData sql;
	ListCell	  *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "COPY %s (",
					 RemotePath(id, GetForeignTable(id)->options));
	foreach(cell, loader->columns)
	{
		char *name = NameStr(
			TupleDescAttr(RelationGetDescr(loader->table), lfirst_int(cell))
				->attname);

		appendStringInfo(&sql, "%s%s", foreach_current_index(cell) ? ", " : "",
						 quote_identifier(RemoteColumnName(id, name)));
	}
	appendStringInfo(&sql, ") FROM STDIN %s", options);
	return sql.data;
}

static void
OpenOutbox(Loader *loader, CommitTime when, const char *copy_options,
		   const Options *options)
{
	List *servers = NIL;
	List *commands = NIL;

	for (int p = 0; p < loader->partitions->nparts; p++)
	{
		Oid		 id = loader->partitions->oids[p];
		Relation partition = table_open(id, AccessShareLock);

		CheckPartition(loader->table, partition);
		loader->paths = lappend(loader->paths,
								RemotePath(id, GetForeignTable(id)->options));
		servers = lappend(
			servers,
			GetForeignServer(GetForeignTable(id)->serverid)->servername);
		commands =
			lappend(commands, CopyCommand(loader, partition, copy_options));
		table_close(partition, NoLock);
	}
	loader->loans = JoinNodes(servers, when, options);
	loader->outbox = CreateOutbox(loader->loans, commands);
}

static void
InitLoader(Loader *loader, Relation table, PartitionDirectory directory)
{
	TupleDesc desc = RelationGetDescr(table);

	*loader = (Loader){.table = table,
					   .key = RelationGetPartitionKey(table),
					   .partitions = PartitionDirectoryLookup(directory, table),
					   .outputs = palloc(sizeof(FmgrInfo) * desc->natts)};
	loader->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "row to load", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&loader->line);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		Oid				  function;
		bool			  is_varlena;

		if (attribute->attisdropped || attribute->attgenerated)
			continue;
		getTypeOutputInfo(attribute->atttypid, &function, &is_varlena);
		fmgr_info(function, &loader->outputs[i]);
		loader->columns = lappend_int(loader->columns, i);
	}
}

static int
PartitionOfRow(const Loader *loader)
{
	PartitionKey	   key = loader->key;
	PartitionBoundInfo bounds = loader->partitions->boundinfo;
	Datum			   values[PARTITION_MAX_KEYS];
	bool			   nulls[PARTITION_MAX_KEYS];
	uint64			   hash;

	for (int k = 0; k < key->partnatts; k++)
		values[k] = slot_getattr(loader->row, key->partattrs[k], &nulls[k]);
	hash = compute_partition_hash_value(key->partnatts, key->partsupfunc,
										key->partcollation, values, nulls);
	if (bounds == NULL || bounds->indexes[hash % bounds->nindexes] < 0)
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
				errmsg("no partition of relation \"%s\" found for row",
					   RelationGetRelationName(loader->table)));
	return bounds->indexes[hash % bounds->nindexes];
}

static void
AppendEscaped(StringInfo line, const char *value)
{
	for (;;)
	{
		size_t plain = strcspn(value, "\\\t\n\r");

		appendBinaryStringInfo(line, value, (int) plain);
		value += plain;
		if (*value == '\0')
			return;
		appendStringInfoString(line, *value == '\t'	  ? "\\t"
									 : *value == '\n' ? "\\n"
									 : *value == '\r' ? "\\r"
													  : "\\\\");
		value++;
	}
}

static void
PrintRow(Loader *loader)
{
	StringInfo line = &loader->line;
	ListCell  *cell;

	resetStringInfo(line);
	slot_getallattrs(loader->row);
	foreach(cell, loader->columns)
	{
		int i = lfirst_int(cell);

		if (loader->row->tts_isnull[i])
			appendStringInfoString(line, "\\N");
		else
			AppendEscaped(line, OutputFunctionCall(&loader->outputs[i],
												   loader->row->tts_values[i]));
		appendStringInfoCharMacro(line, '\t');
	}
	line->data[line->len - 1] = '\n';
}

static void
SetForBatch(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

/* The query runs under the caller's settings, but values print under ours. */
static void
PostBatch(Loader *loader, Tuplestorestate *batch)
{
	int	  level = NewGUCNestLevel();
	int64 bytes = 0;

	SetForBatch("DateStyle", "ISO");
	SetForBatch("IntervalStyle", "postgres");
	SetForBatch("extra_float_digits", "3");
	SetForBatch("search_path", "pg_catalog");
	while (tuplestore_gettupleslot(batch, true, false, loader->row))
	{
		MemoryContext caller = MemoryContextSwitchTo(loader->row_context);

		PrintRow(loader);
		PostRow(loader->outbox, PartitionOfRow(loader), &loader->line);
		bytes += loader->line.len;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(loader->row_context);
	}
	AddProgress(tuplestore_tuple_count(batch), bytes);
	ExecClearTuple(loader->row);
	tuplestore_clear(batch);
	AtEOXact_GUC(true, level);
}

static int64
PostRows(Loader *loader, PlannedStmt *plan, const char *sql)
{
	Tuplestorestate *batch = tuplestore_begin_heap(false, false, work_mem);
	DestReceiver	*receiver = CreateDestReceiver(DestTuplestore);
	QueryDesc		*query;
	int64			 count = 0;

	SetTuplestoreDestReceiverParams(receiver, batch, CurrentMemoryContext,
									false, NULL, NULL);
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
							receiver, NULL, NULL, 0);
	ExecutorStart(query, 0);
	loader->row = MakeSingleTupleTableSlot(query->tupDesc, &TTSOpsMinimalTuple);
	do
	{
		ExecutorRun(query, ForwardScanDirection, BATCH_ROWS);
		count += (int64) query->estate->es_processed;
		PostBatch(loader, batch);
	} while (query->estate->es_processed == BATCH_ROWS);

	ExecDropSingleTupleTableSlot(loader->row);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	tuplestore_end(batch);
	return count;
}

static int64
Load(Oid id, const char *sql, CommitTime when, const char *copy_options,
	 const Options *options)
{
	Relation		   table = table_open(id, RowExclusiveLock);
	PartitionDirectory directory;
	PlannedStmt		  *plan;
	Loader			   loader;
	int64			   count;

	CheckLoadable(table);
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	plan = PlanRowsToInsert(table, sql);

	directory = CreatePartitionDirectory(CurrentMemoryContext, true);
	InitLoader(&loader, table, directory);
	OpenOutbox(&loader, when, copy_options, options);
	count = PostRows(&loader, plan, sql);
	EmptyOutbox(loader.outbox);
	AnalyzeShards(table, loader.loans, loader.paths, count);

	DestroyPartitionDirectory(directory);
	PopActiveSnapshot();
	table_close(table, NoLock);
	return count;
}

int64
AppendToShards(Oid table, const char *sql, const Options *options)
{
	int64 count;

	LockAsWriter(table);
	BeginProgress(table);
	count = Load(table, sql, COMMIT_WITH_CALLER, "", options);
	EndProgress();
	ClaimTable(table);
	return count;
}

int64
FillShards(Oid table, const char *sql, const Options *options)
{
	return Load(table, sql, COMMIT_ON_REQUEST, "(FREEZE)", options);
}
