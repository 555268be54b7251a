/*
 * columns.h
 *	  Rows in a reply, one column after another.  They come last in it.
 */
#ifndef SCHEDULER_SERVICE_COLUMNS_H
#define SCHEDULER_SERVICE_COLUMNS_H

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "service/message.h"

/*
 * Many leases have the same long list of inputs.  So the backend keeps one
 * value for as long as its channel lasts, and the service may refer to it.
 */
typedef enum ColumnMark
{
	COLUMN_PLAIN,
	COLUMN_TO_KEEP,
	COLUMN_AS_KEPT, /* it has no value of its own */
	COLUMN_END_OF_ROW
} ColumnMark;

typedef struct Column
{
	ColumnMark mark;
	Oid		   type; /* InvalidOid for NULL */
	Datum	   value;
} Column;

/* Points into the reply. */
extern Column GetColumn(StringInfo reply);

extern void SendEndOfRow(StringInfo reply);
extern void SendNull(StringInfo reply);
extern void SendMarkedJsonb(StringInfo reply, ColumnMark mark,
							const Jsonb *value);
extern void SendDuration(StringInfo reply, int64 nanoseconds);

/* The type is integer, bigint, oid or timestamptz. */
extern void SendInteger(StringInfo reply, Oid type, int64 value);

/* These send NULL for a negative count, DT_NOEND or a NULL pointer. */
extern void SendCount(StringInfo reply, Oid type, int64 value);
extern void SendTimestamp(StringInfo reply, TimestampTz value);
extern void SendText(StringInfo reply, const char *value);
extern void SendJsonb(StringInfo reply, const Jsonb *value);
extern void SendUuid(StringInfo reply, const pg_uuid_t *value);

#endif
