/*
 * rows.h
 *	  Returning a set of rows, one column after another.
 */
#ifndef SCHEDULER_API_ROWS_H
#define SCHEDULER_API_ROWS_H

#include "funcapi.h"
#include "utils/uuid.h"

#define MAX_ROW_COLUMNS 24

typedef struct RowWriter
{
	ReturnSetInfo *result;
	MemoryContext  row_context; /* for the current row's values */
	int			   ncolumns;	/* put so far */
	Datum		   values[MAX_ROW_COLUMNS];
	bool		   nulls[MAX_ROW_COLUMNS];
} RowWriter;

/* Sets the function up to return a materialized set. */
extern void BeginRows(RowWriter *rows, FunctionCallInfo fcinfo);

/* Emits the columns put so far, and checks for interrupts. */
extern void EndRow(RowWriter *rows);

static inline void
PutNullable(RowWriter *rows, Datum value, bool isnull)
{
	Assert(rows->ncolumns < MAX_ROW_COLUMNS);
	rows->values[rows->ncolumns] = value;
	rows->nulls[rows->ncolumns++] = isnull;
}

#define PutDatum(rows, value) PutNullable(rows, value, false)
#define PutNull(rows) PutNullable(rows, (Datum) 0, true)
#define PutBool(rows, value) PutDatum(rows, BoolGetDatum(value))
#define PutInt32(rows, value) PutDatum(rows, Int32GetDatum(value))
#define PutInt64(rows, value) PutDatum(rows, Int64GetDatum(value))
#define PutFloat8(rows, value) PutDatum(rows, Float8GetDatum(value))

/* These put NULL for a negative value, such as UNKNOWN. */
static inline void
PutKnownInt32(RowWriter *rows, int32 value)
{
	PutNullable(rows, Int32GetDatum(value), value < 0);
}

static inline void
PutKnownInt64(RowWriter *rows, int64 value)
{
	PutNullable(rows, Int64GetDatum(value), value < 0);
}

/* These copy their argument; the first two put NULL for a NULL pointer. */
extern void PutText(RowWriter *rows, const char *value);
extern void PutUuid(RowWriter *rows, const pg_uuid_t *value);
extern void PutInt32Array(RowWriter *rows, const int32 *values, int count);
extern void PutInt64Array(RowWriter *rows, const int64 *values, int count);

#endif
