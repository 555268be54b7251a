/*
 * import.c
 *	  SQL entry points that read the engines' own output.
 *
 * Listings are only parsed here; SQL functions put them in the catalog.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "api/rows.h"
#include "import/plan.h"
#include "import/topology.h"

/* The columns of _read_tablets, of which 0.1.0 declares those to LAST_LINE */
enum
{
	SHARD_IDS,
	SHARD_BYTES,
	SHARD_ROW_COUNTS,
	REPLICA_SHARD_IDS,
	REPLICA_NODE_IDS,
	REPLICA_HEALTH,
	REPLICA_LINES,
	LAST_LINE,
	SHARD_PARTITION_IDS,
	ALL_CACHED,
	TABLET_COLUMNS
};

static const Oid tablet_types[TABLET_COLUMNS] = {
	INT8ARRAYOID, INT8ARRAYOID, INT8ARRAYOID, INT8ARRAYOID, INT8ARRAYOID,
	BOOLARRAYOID, INT8ARRAYOID, INT4OID,	  INT8ARRAYOID, BOOLOID};

PG_FUNCTION_INFO_V1(scheduler_import_plan);
PG_FUNCTION_INFO_V1(scheduler_read_nodes);
PG_FUNCTION_INFO_V1(scheduler_read_tablets);

Datum
scheduler_import_plan(PG_FUNCTION_ARGS)
{
	PG_RETURN_JSONB_P(ImportPlan(PG_GETARG_TEXT_PP(0)));
}

Datum
scheduler_read_nodes(PG_FUNCTION_ARGS)
{
	List	 *nodes = ReadNodeListing(PG_GETARG_TEXT_PP(0));
	RowWriter rows;
	ListCell *cell;

	BeginRows(&rows, fcinfo);
	foreach(cell, nodes)
	{
		const ListedNode *node = lfirst(cell);

		PutInt32(&rows, node->line);
		PutKnownInt64(&rows, node->id);
		PutText(&rows, node->name);
		PutText(&rows, node->host);
		PutKnownInt32(&rows, node->port);
		PutKnownInt32(&rows, node->exchange_port);
		PutText(&rows, node->role);
		PutText(&rows, node->state);
		PutKnownInt32(&rows, node->cores);
		PutText(&rows, node->location);
		PutText(&rows, node->label);
		PutBool(&rows, node->shows_blacklisting);
		EndRow(&rows);
	}
	return (Datum) 0;
}

/* A negative number stands for NULL. */
static void
AppendNumber(ArrayBuildState *array, int64 number)
{
	accumArrayResult(array, Int64GetDatum(number), number < 0, INT8OID, NULL);
}

/* Appends a shard, given its replicas. */
static void
AppendShard(ArrayBuildState **arrays, const ListedReplica *replicas, int count)
{
	int64 bytes = -1;
	int64 row_count = -1;
	int64 partition_id = -1;

	for (int i = 0; i < count; i++)
	{
		bytes = Max(bytes, replicas[i].bytes);
		row_count = Max(row_count, replicas[i].row_count);
		partition_id = Max(partition_id, replicas[i].partition_id);
		if (replicas[i].node_id < 0)
			continue;
		AppendNumber(arrays[REPLICA_SHARD_IDS], replicas[i].shard_id);
		AppendNumber(arrays[REPLICA_NODE_IDS], replicas[i].node_id);
		AppendNumber(arrays[REPLICA_LINES], replicas[i].line);
		accumArrayResult(arrays[REPLICA_HEALTH],
						 BoolGetDatum(replicas[i].healthy), false, BOOLOID,
						 NULL);
	}
	AppendNumber(arrays[SHARD_IDS], replicas->shard_id);
	AppendNumber(arrays[SHARD_BYTES], bytes);
	AppendNumber(arrays[SHARD_ROW_COUNTS], row_count);
	AppendNumber(arrays[SHARD_PARTITION_IDS], partition_id);
}

static TupleDesc
DescribeTabletColumns(FunctionCallInfo fcinfo)
{
	TupleDesc descriptor;
	bool	  fits =
		get_call_result_type(fcinfo, NULL, &descriptor) == TYPEFUNC_COMPOSITE &&
		descriptor->natts <= TABLET_COLUMNS;

	for (int i = 0; fits && i < descriptor->natts; i++)
		fits = TupleDescAttr(descriptor, i)->atttypid == tablet_types[i];
	if (!fits)
		RefuseDeclaration(&(RowWriter){.function = fcinfo->flinfo->fn_oid});
	return BlessTupleDesc(descriptor);
}

/* Arrays let several statements use one reading of the text. */
Datum
scheduler_read_tablets(PG_FUNCTION_ARGS)
{
	int			   count;
	ListedReplica *replicas = ReadReplicaListing(PG_GETARG_TEXT_PP(0), &count);
	ArrayBuildState *arrays[TABLET_COLUMNS] = {NULL};
	Datum			 values[TABLET_COLUMNS];
	bool			 nulls[TABLET_COLUMNS] = {false};
	bool			 all_cached = true;

	for (int i = 0; i < TABLET_COLUMNS; i++)
	{
		if (type_is_array(tablet_types[i]))
			arrays[i] = initArrayResult(get_element_type(tablet_types[i]),
										CurrentMemoryContext, true);
	}
	for (int i = 0, copies; i < count; i += copies)
	{
		CHECK_FOR_INTERRUPTS();
		copies = CountTabletReplicas(replicas + i, count - i);
		AppendShard(arrays, replicas + i, copies);
		all_cached &= replicas[i].cached;
		values[LAST_LINE] = Int32GetDatum(replicas[i].line);
	}
	for (int i = 0; i < TABLET_COLUMNS; i++)
	{
		if (arrays[i])
			values[i] = makeArrayResult(arrays[i], CurrentMemoryContext);
	}
	values[ALL_CACHED] = BoolGetDatum(all_cached);
	PG_RETURN_DATUM(HeapTupleGetDatum(
		heap_form_tuple(DescribeTabletColumns(fcinfo), values, nulls)));
}
