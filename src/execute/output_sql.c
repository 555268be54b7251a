/*
 * output_sql.c
 *	  Wrapping a fragment's SQL so that it returns its rows ready to spool.
 *
 * Rows for other nodes are gathered into an array for each column, so that the
 * coordinator can pass them on without looking at a value.  To keep the arrays
 * small, a running total of bytes cuts the rows into chunks, and each chunk is
 * grouped by partition.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "execute/hash_sql.h"
#include "execute/output_sql.h"

#define MEGABYTE (1024 * 1024)

/* Below this much for each partition, a chunk's overhead begins to tell. */
#define GOOD_PIECE_SIZE 16384

/* Such a column counts as full, since counting rows is cheaper than summing. */
#define NARROW_WIDTH 128

/* More at once is no faster, since libpq keeps moving what is unsent. */
int64
MessageLimit(void)
{
	return Min(Max((int64) work_mem * 1024, MEGABYTE), 8 * MEGABYTE);
}

int
OutputPartitions(const Stage *stage, const PrivateLease *lease)
{
	const Channel *channel = linitial(stage->channels);

	return channel->partitioned ? lease->output_partitions : 1;
}

/*
 * The fragment's rows, as c1, c2 and so on.  The union refuses the wrong number
 * of columns, and widens a type where no cast need be written.  A type that is
 * not built in may have another name on the node, so it is left open.
 */
static char *
TypedRowsSql(const Columns *columns, const char *rows)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "(SELECT");
	for (int i = 0; i < columns->count; i++)
	{
		Oid type = columns->items[i].type;

		appendStringInfoString(&sql, i > 0 ? ", NULL" : " NULL");
		if (type < FirstGenbkiObjectId)
			appendStringInfo(&sql, "::%s", TypeSql(type));
		appendStringInfo(&sql, " AS c%d", i + 1);
	}
	appendStringInfo(&sql, " WHERE false UNION ALL (\n%s\n))", rows);
	return sql.data;
}

/* The columns in the form that they travel in, each with a comma before it. */
static char *
SentColumnsSql(const Columns *columns)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < columns->count; i++)
		appendStringInfo(&sql, ", %s AS c%d",
						 SentSql(&columns->items[i], psprintf("c%d", i + 1)),
						 i + 1);
	return sql.data;
}

/* The bytes that the rows up to this one take in arrays. */
static char *
BytesSoFarSql(const Columns *columns)
{
	int			   fixed = 1;
	StringInfoData varying;

	initStringInfo(&varying);
	for (int i = 0; i < columns->count; i++)
	{
		Oid type = columns->items[i].wire_type;
		int width = columns->items[i].width;

		fixed += 4;
		if (width >= 0 && width <= NARROW_WIDTH)
			fixed += width;
		else
			appendStringInfo(
				&varying, " + COALESCE(pg_catalog.%s(c%d), 0)",
				type == NUMERICOID ? "pg_column_size" : "octet_length", i + 1);
	}
	if (varying.len == 0)
		return psprintf("pg_catalog.row_number() OVER so_far * %d", fixed);
	return psprintf("pg_catalog.sum(%d%s) OVER so_far", fixed, varying.data);
}

static bool
CastsAnyColumn(const Columns *columns)
{
	for (int i = 0; i < columns->count; i++)
	{
		if (columns->items[i].wire_type != columns->items[i].type)
			return true;
	}
	return false;
}

/*
 * The rows with a key for their chunk and partition.  It is one number, since a
 * planner that sees two expects so many groups that it sorts.
 */
static char *
KeyedRowsSql(const Stage *stage, const PrivateLease *lease, const char *rows)
{
	const PlanFragment *fragment = stage->plan;
	int					count = OutputPartitions(stage, lease);
	int64				chunk = Min(MessageLimit(),
									Max(MessageLimit() / 4, (int64) count * GOOD_PIECE_SIZE));
	const char		   *hashed = "0";
	const char		   *partition = "hashed";

	if (count > 1 && fragment->outputs[0]->kind == EXCHANGE_ROUND_ROBIN)
		partition = psprintf("(pg_catalog.row_number() OVER so_far + %d) %% %d",
							 lease->instance_no, count);
	else if (count > 1)
		hashed = HashPartitionSql(stage->columns, fragment->hash_by,
								  fragment->nhash_by, count, &rows);

	/* OFFSET keeps a cast from being made once more to measure its result. */
	return psprintf("(SELECT %s / %lld * %d + %s AS chunk, * "
					"FROM (SELECT %s AS hashed%s FROM %s fragment%s) sent "
					"WINDOW so_far AS (ROWS UNBOUNDED PRECEDING))",
					BytesSoFarSql(stage->columns), (long long) chunk, count,
					partition, hashed, SentColumnsSql(stage->columns), rows,
					CastsAnyColumn(stage->columns) ? " OFFSET 0" : "");
}

static char *
ArraysSql(const Stage *stage, const PrivateLease *lease, const char *rows)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT chunk, pg_catalog.count(*)");
	for (int i = 0; i < stage->columns->count; i++)
		appendStringInfo(&sql, ", pg_catalog.array_agg(c%d)", i + 1);
	appendStringInfo(&sql, " FROM %s keyed GROUP BY chunk",
					 KeyedRowsSql(stage, lease, rows));
	return sql.data;
}

const char *
OutputSql(const Stage *stage, const PrivateLease *lease, const char *sql)
{
	const Columns *columns = stage->columns;

	if (stage->form == FORM_VERBATIM)
		return sql;
	if (stage->form == FORM_ARRAYS)
		return ArraysSql(stage, lease, TypedRowsSql(columns, sql));
	return psprintf("SELECT%s FROM %s fragment",
					columns->count > 0 ? SentColumnsSql(columns) + 1 : "",
					TypedRowsSql(columns, sql));
}

void
CheckOutputType(const Stage *stage, int column, Oid field_type)
{
	const Column *expected = &stage->columns->items[column];
	Oid			  type =
		  stage->form == FORM_ARRAYS ? get_element_type(field_type) : field_type;

	if (type != expected->wire_type)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("\"sql\" of fragment %d does not match its columns",
					   stage->plan->id),
				errdetail(
					"Column \"%s\" should have type %s, but has %s.",
					expected->name, format_type_be(expected->type),
					format_type_extended(type, -1, FORMAT_TYPE_ALLOW_INVALID)));
}
