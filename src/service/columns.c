/*
 * columns.c
 *	  Rows in a reply, one column after another.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "service/columns.h"

/* The value follows it.  No value reaches 1 GB. */
typedef struct ColumnHeader
{
	Oid	   type;
	uint32 size : 30;
	uint32 mark : 2;
} ColumnHeader;

Column
GetColumn(StringInfo reply)
{
	const ColumnHeader *header = GetStruct(reply, ColumnHeader);
	const void		   *data = GetBytes(reply, header->size);
	Column column = {header->mark, header->type, PointerGetDatum(data)};

	if (column.type == INT4OID || column.type == OIDOID)
		column.value = Int32GetDatum((int32) * (const int64 *) data);
	else if (column.type == INT8OID || column.type == TIMESTAMPTZOID)
		column.value = Int64GetDatum(*(const int64 *) data);
	return column;
}

static inline void
SendColumn(StringInfo reply, ColumnMark mark, Oid type, const void *data,
		   Size size)
{
	ColumnHeader header = {data ? type : InvalidOid, data ? size : 0, mark};

	PutStruct(reply, &header);
	if (data)
		PutBytes(reply, data, size);
}

void
SendEndOfRow(StringInfo reply)
{
	SendColumn(reply, COLUMN_END_OF_ROW, InvalidOid, NULL, 0);
}

void
SendNull(StringInfo reply)
{
	SendColumn(reply, COLUMN_PLAIN, InvalidOid, NULL, 0);
}

void
SendMarkedJsonb(StringInfo reply, ColumnMark mark, const Jsonb *value)
{
	SendColumn(reply, mark, JSONBOID, value,
			   value && mark != COLUMN_AS_KEPT ? VARSIZE(value) : 0);
}

void
SendDuration(StringInfo reply, int64 nanoseconds)
{
	Interval value = {.time = nanoseconds / 1000};

	SendColumn(reply, COLUMN_PLAIN, INTERVALOID, &value, sizeof(value));
}

void
SendInteger(StringInfo reply, Oid type, int64 value)
{
	SendColumn(reply, COLUMN_PLAIN, type, &value, sizeof(value));
}

void
SendCount(StringInfo reply, Oid type, int64 value)
{
	SendColumn(reply, COLUMN_PLAIN, type, value < 0 ? NULL : &value,
			   sizeof(value));
}

void
SendTimestamp(StringInfo reply, TimestampTz value)
{
	SendColumn(reply, COLUMN_PLAIN, TIMESTAMPTZOID,
			   value == DT_NOEND ? NULL : &value, sizeof(value));
}

void
SendText(StringInfo reply, const char *value)
{
	text *copy = value ? cstring_to_text(value) : NULL;

	SendColumn(reply, COLUMN_PLAIN, TEXTOID, copy, copy ? VARSIZE(copy) : 0);
}

void
SendJsonb(StringInfo reply, const Jsonb *value)
{
	SendMarkedJsonb(reply, COLUMN_PLAIN, value);
}

void
SendUuid(StringInfo reply, const pg_uuid_t *value)
{
	SendColumn(reply, COLUMN_PLAIN, UUIDOID, value, UUID_LEN);
}
