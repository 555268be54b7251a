/*
 * rows.h
 *	  Returning a set of rows, one column after another.
 */
#ifndef SCHEDULER_API_ROWS_H
#define SCHEDULER_API_ROWS_H

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/uuid.h"

#define MAX_ROW_COLUMNS 32

typedef struct RowWriter
{
	ReturnSetInfo *result;
	Oid			   function;
	MemoryContext  row_context; /* for the current row's values */
	int			   ndeclared;
	int			   ncolumns; /* put so far */
	bool		   plain;	 /* StorePlainRow() has taken every row */
	Oid			   declared_types[MAX_ROW_COLUMNS];
	Datum		   values[MAX_ROW_COLUMNS];
	bool		   nulls[MAX_ROW_COLUMNS];
} RowWriter;

/* Sets the function up to return a materialized set. */
extern void BeginRows(RowWriter *rows, FunctionCallInfo fcinfo);

/* Emits the columns put so far, and checks for interrupts. */
extern void EndRow(RowWriter *rows);

/* Raises the error that says to update the extension. */
extern void RefuseDeclaration(const RowWriter *rows);

/*
 * An older script may declare only the first few columns, and gets those.  Any
 * other difference from the declaration is an error.  Only a NULL needs no
 * type.
 */
static inline void
PutValue(RowWriter *rows, Oid type, Datum value, bool isnull)
{
	if (rows->ncolumns == rows->ndeclared)
		return;
	if (unlikely(type != rows->declared_types[rows->ncolumns]) &&
		OidIsValid(type))
		RefuseDeclaration(rows);
	rows->values[rows->ncolumns] = value;
	rows->nulls[rows->ncolumns++] = isnull;
}

#define PutNull(rows) PutValue(rows, InvalidOid, (Datum) 0, true)
#define PutBool(rows, value) PutValue(rows, BOOLOID, BoolGetDatum(value), false)
#define PutInt32(rows, value) \
	PutValue(rows, INT4OID, Int32GetDatum(value), false)
#define PutInt64(rows, value) \
	PutValue(rows, INT8OID, Int64GetDatum(value), false)
#define PutFloat8(rows, value) \
	PutValue(rows, FLOAT8OID, Float8GetDatum(value), false)

/* These put NULL for a negative value, such as UNKNOWN. */
static inline void
PutKnownInt32(RowWriter *rows, int32 value)
{
	PutValue(rows, INT4OID, Int32GetDatum(value), value < 0);
}

static inline void
PutKnownInt64(RowWriter *rows, int64 value)
{
	PutValue(rows, INT8OID, Int64GetDatum(value), value < 0);
}

/* These copy their argument; the first two put NULL for a NULL pointer. */
extern void PutText(RowWriter *rows, const char *value);
extern void PutUuid(RowWriter *rows, const pg_uuid_t *value);
extern void PutInt32Array(RowWriter *rows, const int32 *values, int count);
extern void PutInt64Array(RowWriter *rows, const int64 *values, int count);

#endif
