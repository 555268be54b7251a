/*
 * series.c
 *	  The statements by which a node makes one attempt.
 *
 * A fragment's inputs are parameters of its statement, and libpq needs a whole
 * statement in memory.  Hash partitions are independent, so the lease's are run
 * in batches, with a statement each.  An input that is still too large, such as
 * a broadcast or a bucket, is first stashed on the node.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"

#include "execute/output_sql.h"
#include "execute/parcel.h"
#include "execute/series.h"
#include "remote/settings.h"

/* The node holds a statement's input in memory. */
#define MAX_INPUT_BYTES (INT64CONST(1) << 30)

/* Up to this many input rows may drive a nested loop, as into an index. */
#define FEW_ROWS 1000

typedef struct Statement
{
	const char *sql;
	List	   *parcels;
	int			nparams;
	bool		is_stash;
} Statement;

/* Returns the number of the parameter that the parcel's first column gets. */
static int
AttachParcel(Statement *statement, Parcel *parcel)
{
	int first = statement->nparams + 1;

	statement->parcels = lappend(statement->parcels, parcel);
	statement->nparams += parcel->columns->count;
	return first;
}

/* Queues the statements that send the parcel.  Returns a subquery for it. */
static char *
Stash(Series *series, int table, const Parcel *parcel)
{
	List	 *parts = SplitParcel(parcel);
	ListCell *cell;

	if (parcel->bytes > MAX_INPUT_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg(
				"an instance of fragment %d would read more than 1 GB of one exchange",
				series->stage->plan->id),
			errhint("Use a hash exchange, on a key with many values."));

	foreach(cell, parts)
	{
		Statement *statement = palloc0(sizeof(Statement));

		statement->sql =
			StashSql(parcel->columns, table, foreach_current_index(cell) + 1);
		statement->is_stash = true;
		AttachParcel(statement, lfirst(cell));
		series->waiting = lappend(series->waiting, statement);
	}
	return StashedRowsSql(parcel->columns, table, parts);
}

/* Adds the size of what the batch reads of the partitioned inputs. */
static void
MeasurePartitioned(const Series *series, Batch batch, Partition *total)
{
	for (int e = 0; e < series->stage->plan->nexchanges; e++)
	{
		const Channel *channel =
			InputChannel(series->program, series->stage, e);

		if (channel->partitioned)
			MeasureChannel(channel, batch, total);
	}
}

/* A lease's own shards must be read once, so then it is one batch. */
static Batch
NextBatch(Series *series)
{
	const PrivateLease *lease = &series->lease;
	Batch				batch = {lease->partitions + series->next_partition, 0};
	int					left = lease->npartitions - series->next_partition;
	Partition			total = {0};

	if (series->stage->input->placement != PLACE_INSTANCES)
		batch.count = left;
	for (; batch.count < left; batch.count++)
	{
		MeasurePartitioned(series, (Batch){batch.partitions + batch.count, 1},
						   &total);
		if (total.bytes > MessageLimit() && batch.count > 0)
			break;
	}
	series->next_partition += batch.count;
	return batch;
}

/* Returns the subquery by which the statement reads one of its exchanges. */
static char *
SendExchange(Series *series, Statement *statement, int exchange, Batch batch)
{
	const Channel *channel =
		InputChannel(series->program, series->stage, exchange);
	int		table = series->stage->plan->nscans + exchange;
	Parcel *parcel;
	char   *sql;

	if (series->tables[table] != NULL)
		return series->tables[table];
	parcel = ParcelOfChannel(channel, batch);
	if (channel->columns->count == 0 ||
		(parcel->bytes <= 2 * MessageLimit() &&
		 statement->nparams + channel->columns->count <=
			 PQ_QUERY_PARAM_MAX_LIMIT))
		return ParameterRowsSql(parcel, AttachParcel(statement, parcel));

	sql = Stash(series, table, parcel);
	if (!channel->partitioned)
		series->tables[table] = MemoryContextStrdup(series->context, sql);
	return sql;
}

static void
QueueBatch(Series *series, Batch batch)
{
	const Stage		   *stage = series->stage;
	const PlanFragment *fragment = stage->plan;
	Statement		   *statement = palloc0(sizeof(Statement));
	char			  **tables =
		palloc(sizeof(char *) * (fragment->nscans + fragment->nexchanges));

	for (int s = 0; s < fragment->nscans; s++)
		tables[s] = series->tables[s];
	for (int e = 0; e < fragment->nexchanges; e++)
		tables[fragment->nscans + e] =
			SendExchange(series, statement, e, batch);
	statement->sql =
		OutputSql(stage, &series->lease, FillTemplate(stage->template, tables));
	series->waiting = lappend(series->waiting, statement);
}

static void
LoadArguments(Series *series, const Statement *statement)
{
	int				count = statement->nparams;
	StringInfoData *arrays = palloc(sizeof(StringInfoData) * count);
	Oid			   *types = palloc(sizeof(Oid) * count);
	const char	  **params = palloc(sizeof(char *) * count);
	int			   *lengths = palloc(sizeof(int) * count);
	int			   *formats = palloc(sizeof(int) * count);
	Request		   *request = &series->request;
	int				first = 0;
	ListCell	   *cell;

	foreach(cell, statement->parcels)
	{
		const Parcel *parcel = lfirst(cell);

		PackParcel(series->output->spool, parcel, arrays + first,
				   types + first);
		first += parcel->columns->count;
	}
	for (int i = 0; i < count; i++)
	{
		params[i] = arrays[i].data;
		lengths[i] = arrays[i].len;
		formats[i] = 1;
	}
	request->nparams = count;
	request->params = params;
	request->param_types = types;
	request->param_lengths = lengths;
	request->param_formats = formats;
}

static char **
ScanTables(const Series *series)
{
	const Program	   *program = series->program;
	const PlanFragment *fragment = series->stage->plan;
	const ClusterNode  *node =
		&program->problem->topology->nodes[series->lease.node];
	char **tables =
		palloc0(sizeof(char *) * (fragment->nscans + fragment->nexchanges));

	for (int s = 0; s < fragment->nscans; s++)
		tables[s] = SourceSql(&program->sources[fragment->scans[s]->index],
							  &series->lease, node);
	return tables;
}

static void
FreeStatements(Series *series)
{
	if (series->context != NULL)
		MemoryContextDelete(series->context);
	series->context = NULL;
	series->waiting = NIL;
}

/* Text is hashed by its bytes, which only SQL_ASCII leaves unconverted. */
static void
CheckEncoding(const Series *series)
{
	const Stage *stage = series->stage;
	int			 encoding;

	if (stage->plan->nhash_by == 0 || series->output->npartitions == 1)
		return;
	encoding = pg_char_to_encoding(series->request.encoding);
	if (encoding == GetDatabaseEncoding() || encoding <= PG_SQL_ASCII ||
		GetDatabaseEncoding() == PG_SQL_ASCII)
		return;
	for (int k = 0; k < stage->plan->nhash_by; k++)
	{
		const Column *column = &stage->columns->items[stage->plan->hash_by[k]];

		if (!column->binary)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("fragment %d cannot hash column \"%s\" on node \"%s\"",
					   stage->plan->id, column->name,
					   series->output->node_name),
				errdetail(
					"The node's encoding is %s, but this database's is %s.",
					series->request.encoding, GetDatabaseEncodingName()));
	}
}

static void
BeginStatements(Series *series)
{
	CheckEncoding(series);
	FreeStatements(series);
	series->context = AllocSetContextCreate(
		series->program->context, "scheduler series", ALLOCSET_SMALL_SIZES);
	series->batch = AllocSetContextCreate(series->context, "scheduler batch",
										  ALLOCSET_DEFAULT_SIZES);
	series->arguments = AllocSetContextCreate(
		series->context, "scheduler arguments", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(series->context);
	series->next_partition = 0;
	series->tables = ScanTables(series);
}

static bool
LoadStatement(Request *request, int number)
{
	Series		 *series = (Series *) request;
	MemoryContext outer = CurrentMemoryContext;
	Statement	 *statement;

	if (number == 0)
		BeginStatements(series);
	else if (series->waiting == NIL &&
			 series->next_partition == series->lease.npartitions)
	{
		FreeStatements(series);
		return false;
	}

	if (series->waiting == NIL)
	{
		MemoryContextReset(series->batch);
		MemoryContextSwitchTo(series->batch);
		QueueBatch(series, NextBatch(series));
	}
	statement = linitial(series->waiting);
	series->waiting = list_delete_first(series->waiting);

	MemoryContextReset(series->arguments);
	MemoryContextSwitchTo(series->arguments);
	request->sql = statement->sql;
	if (!series->program->is_run)
		LoadArguments(series, statement);

	MemoryContextSwitchTo(series->program->context);
	if (statement->is_stash)
		series->stashes = bms_add_member(series->stashes, number);
	MemoryContextSwitchTo(outer);
	return true;
}

static void
CheckFields(const Series *series, const PGresult *rows)
{
	const Stage *stage = series->stage;
	int			 first = stage->form == FORM_ARRAYS ? FIRST_ARRAY_FIELD : 0;
	int			 count = PQnfields(rows) - first;

	if (count != stage->columns->count)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column list does not fit the rows from node \"%s\"",
					   series->output->node_name),
				errdetail_plural(
					"The query returns %d column, but the list has %d.",
					"The query returns %d columns, but the list has %d.", count,
					count, stage->columns->count));
	for (int i = 0; i < count && stage->form != FORM_VERBATIM; i++)
		CheckOutputType(stage, i, PQftype(rows, first + i));
}

/* The operators that compute a key are found by the node's search_path. */
static uint64
BigintField(const PGresult *rows, int row, int field)
{
	uint64 value;

	if (PQgetlength(rows, row, field) != sizeof(value))
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("a node has sent a malformed chunk of rows"));
	memcpy(&value, PQgetvalue(rows, row, field), sizeof(value));
	return pg_ntoh64(value);
}

static void
SpoolChunk(Output *output, const PGresult *rows, int row)
{
	Values *columns = palloc(sizeof(Values) * output->ncolumns);

	for (int i = 0; i < output->ncolumns; i++)
		columns[i] = (Values){
			PQgetvalue(rows, row, FIRST_ARRAY_FIELD + i) + ARRAY_HEADER_SIZE,
			PQgetlength(rows, row, FIRST_ARRAY_FIELD + i) - ARRAY_HEADER_SIZE};
	AddPiece(
		output,
		(int) (BigintField(rows, row, CHUNK_KEY_FIELD) % output->npartitions),
		(int) BigintField(rows, row, CHUNK_ROWS_FIELD), columns);
	pfree(columns);
}

static void
SpoolRow(Output *output, const PGresult *rows, int row)
{
	for (int i = 0; i < output->ncolumns; i++)
	{
		int size = PQgetlength(rows, row, i);

		AddValue(output, i, PQgetvalue(rows, row, i),
				 size == 0 && PQgetisnull(rows, row, i) ? -1 : size);
	}
	EndRows(output, 0, 1);
}

static void
ReceiveRows(Request *request, const PGresult *rows)
{
	Series *series = (Series *) request;
	int		count = PQntuples(rows);

	if (series->stashes && bms_is_member(request->nanswered, series->stashes))
		return;
	if (!series->types_checked)
		CheckFields(series, rows);
	series->types_checked = true;

	for (int row = 0; row < count; row++)
	{
		if (series->stage->form == FORM_ARRAYS)
			SpoolChunk(series->output, rows, row);
		else
			SpoolRow(series->output, rows, row);
	}
}

/* Exchanged rows have no index, so a nested loop over many is ruinous. */
static List *
FragmentSettings(const Series *series)
{
	const PlanFragment *fragment = series->stage->plan;
	Batch	  all = {series->lease.partitions, series->lease.npartitions};
	Partition total = {0};
	List	 *settings = NIL;

	if (SharesSettings(series->program))
		return NIL;
	for (int e = 0; e < fragment->nexchanges; e++)
		MeasureChannel(InputChannel(series->program, series->stage, e), all,
					   &total);
	if (total.rows > FEW_ROWS)
		settings = AddSetting(settings, "enable_nestloop", "off");
	for (int i = 0; i < fragment->nsettings; i++)
		settings = AddSetting(settings, fragment->settings[i].name,
							  fragment->settings[i].value);
	return settings;
}

void
PrepareSeries(Series *series, const Login *login)
{
	Request *request = &series->request;

	request->login = login;
	request->load_query = LoadStatement;
	request->receive_rows = ReceiveRows;
	request->settings = FragmentSettings(series);
	request->binary_rows = series->stage->form != FORM_VERBATIM;
	request->may_write = !series->program->call.authorized;
	if (series->program->is_run)
	{
		request->nparams = series->program->call.nparams;
		request->params = series->program->call.params;
	}
}

void
EndSeries(Series *series)
{
	FreeStatements(series);
	FlushRows(series->output, 0);
}

const char *
DescribeSeries(const Series *series)
{
	const PlanFragment *fragment = series->stage->plan;
	char			  **tables = ScanTables(series);

	for (int e = 0; e < fragment->nexchanges; e++)
		tables[fragment->nscans + e] =
			psprintf("{#%d}", fragment->exchanges[e]->id);
	return FillTemplate(series->stage->template, tables);
}
