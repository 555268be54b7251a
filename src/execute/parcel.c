/*
 * parcel.c
 *	  Spooled rows on their way to a node, and the SQL by which it reads them.
 *
 * They go as parameters: a binary array for each column, joined from spooled
 * pieces.  What is too large for one statement is stashed on the node in parts.
 * A standby can create no table for that, but it can hold text in settings
 * until the transaction ends.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/lsyscache.h"

#include "execute/output_sql.h"
#include "execute/parcel.h"

static Batch
BatchOfChannel(const Channel *channel, Batch batch)
{
	static const int32 only = 0;

	return channel->partitioned ? batch : (Batch){&only, 1};
}

void
MeasureChannel(const Channel *channel, Batch batch, Partition *total)
{
	ListCell *cell;

	batch = BatchOfChannel(channel, batch);
	foreach(cell, channel->outputs)
	{
		const Output *output = lfirst(cell);

		if (output->dropped || output->partitions == NULL)
			continue;
		for (int i = 0; i < batch.count; i++)
		{
			total->bytes += output->partitions[batch.partitions[i]].bytes;
			total->rows += output->partitions[batch.partitions[i]].rows;
		}
	}
}

static void
AddToParcel(Parcel *parcel, Piece *piece)
{
	parcel->pieces = lappend(parcel->pieces, piece);
	parcel->bytes += piece->size;
	parcel->rows += piece->nrows;
}

static Parcel *
CreateParcel(const Columns *columns)
{
	Parcel *parcel = palloc0(sizeof(Parcel));

	parcel->columns = columns;
	return parcel;
}

Parcel *
ParcelOfChannel(const Channel *channel, Batch batch)
{
	Parcel	 *parcel = CreateParcel(channel->columns);
	ListCell *cell;

	batch = BatchOfChannel(channel, batch);
	foreach(cell, channel->outputs)
	{
		for (int i = 0; i < batch.count; i++)
			parcel->pieces =
				AppendPieces(parcel->pieces, lfirst(cell), batch.partitions[i]);
	}
	foreach(cell, parcel->pieces)
	{
		parcel->bytes += ((Piece *) lfirst(cell))->size;
		parcel->rows += ((Piece *) lfirst(cell))->nrows;
	}
	return parcel;
}

/* The parts are of about equal size. */
List *
SplitParcel(const Parcel *parcel)
{
	int64	  size = parcel->bytes / (parcel->bytes / MessageLimit() + 1);
	int64	  sent = 0;
	List	 *parts = NIL;
	Parcel	 *part = CreateParcel(parcel->columns);
	ListCell *cell;

	foreach(cell, parcel->pieces)
	{
		AddToParcel(part, lfirst(cell));
		if (sent + part->bytes <= size * (list_length(parts) + 1) &&
			sent + part->bytes < parcel->bytes)
			continue;
		parts = lappend(parts, part);
		sent += part->bytes;
		part = CreateParcel(parcel->columns);
	}
	return parts;
}

/* Joins the pieces' values under new headers, into an array for each column. */
void
PackParcel(Spool *spool, const Parcel *parcel, StringInfo arrays, Oid *types)
{
	int			   ncolumns = parcel->columns->count;
	Values		  *values = palloc(sizeof(Values) * ncolumns);
	StringInfoData piece;
	ListCell	  *cell;

	for (int i = 0; i < ncolumns; i++)
	{
		Oid element = parcel->columns->items[i].wire_type;

		types[i] = get_array_type(element);
		initStringInfo(&arrays[i]);
		pq_sendint32(&arrays[i], 1);
		pq_sendint32(&arrays[i], 0);
		pq_sendint32(&arrays[i], element);
		pq_sendint32(&arrays[i], parcel->rows);
		pq_sendint32(&arrays[i], 1);
	}
	initStringInfo(&piece);
	foreach(cell, parcel->pieces)
	{
		ReadPiece(spool, lfirst(cell), &piece, ncolumns, values);
		for (int i = 0; i < ncolumns; i++)
			appendBinaryStringInfoNT(&arrays[i], values[i].data,
									 values[i].size);
	}
	pfree(piece.data);
}

static void
AppendReceived(StringInfo sql, const Columns *columns, int column,
			   const char *sent)
{
	appendStringInfo(sql, "%s %s AS ", column > 0 ? "," : "",
					 ReceivedSql(&columns->items[column], sent));
	AppendName(sql, columns->items[column].name);
}

/* In a target list unnest() streams, where in FROM it would be stored first. */
char *
ParameterRowsSql(const Parcel *parcel, int first)
{
	StringInfoData sql;

	if (parcel->columns->count == 0)
		return psprintf("(SELECT FROM pg_catalog.generate_series(1, %lld))",
						(long long) parcel->rows);
	initStringInfo(&sql);
	appendStringInfoString(&sql, "(SELECT");
	for (int i = 0; i < parcel->columns->count; i++)
		AppendReceived(&sql, parcel->columns, i,
					   psprintf("pg_catalog.unnest($%d)", first + i));
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

/* The name of a setting, but for the number of the part. */
static char *
StashName(int table, int column)
{
	return psprintf("scheduler_input.t%d_c%d_", table, column);
}

char *
StashSql(const Columns *columns, int table, int part)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < columns->count; i++)
		appendStringInfo(&sql,
						 "%s pg_catalog.set_config('%s%d', %s, true) IS NULL",
						 i > 0 ? "," : "SELECT", StashName(table, i), part,
						 ExactTextSql(psprintf("$%d", i + 1)));
	return sql.data;
}

static int64
FewestRows(const List *parts)
{
	int64	  fewest = PG_INT32_MAX;
	ListCell *cell;

	foreach(cell, parts)
		fewest = Min(fewest, ((const Parcel *) lfirst(cell))->rows);
	return parts == NIL ? 0 : fewest;
}

/*
 * The series in the target list is no longer than any part, so it adds no row.
 * It tells the planner how many there are.
 */
char *
StashedRowsSql(const Columns *columns, int table, const List *parts)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "(SELECT");
	for (int i = 0; i < columns->count; i++)
		AppendReceived(&sql, columns, i, psprintf("c%d", i));
	appendStringInfo(&sql, " FROM (SELECT pg_catalog.generate_series(1, %lld)",
					 (long long) FewestRows(parts));
	for (int i = 0; i < columns->count; i++)
		appendStringInfo(
			&sql,
			", pg_catalog.unnest(pg_catalog.current_setting('%s' || part)::%s[]) AS c%d",
			StashName(table, i), TypeSql(columns->items[i].wire_type), i);
	appendStringInfo(&sql,
					 " FROM pg_catalog.generate_series(1, %d) part) parts)",
					 list_length(parts));
	return sql.data;
}
