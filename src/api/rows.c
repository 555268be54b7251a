/*
 * rows.c
 *	  Returning a set of rows, one column after another.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "api/rows.h"

void
RefuseDeclaration(const RowWriter *rows)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"the declaration of function \"%s\" does not match the scheduler library",
			get_func_name(rows->function)),
		errhint(
			"Update the extension with ALTER EXTENSION scheduler UPDATE, and reconnect."));
}

void
BeginRows(RowWriter *rows, FunctionCallInfo fcinfo)
{
	/* The executor has the descriptor; building another is a cost per call. */
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	rows->result = (ReturnSetInfo *) fcinfo->resultinfo;
	rows->function = fcinfo->flinfo->fn_oid;
	rows->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler row", ALLOCSET_DEFAULT_SIZES);
	rows->ncolumns = 0;
	rows->plain = true;

	rows->ndeclared = rows->result->setDesc->natts;
	if (rows->ndeclared > MAX_ROW_COLUMNS)
		RefuseDeclaration(rows);
	for (int i = 0; i < rows->ndeclared; i++)
		rows->declared_types[i] =
			TupleDescAttr(rows->result->setDesc, i)->atttypid;
}

/* Pads with zeroes from "end" up to "field". */
static inline char *
Pad(char *end, uintptr_t field)
{
	while ((uintptr_t) end < field)
		*end++ = 0;
	return end;
}

/* Returns the new end of the tuple, or NULL if the value is not plain. */
static inline char *
AppendPlain(char *end, Oid type, Datum value)
{
	Pointer text = DatumGetPointer(value);

	switch (type)
	{
		case INT4OID:
			end = Pad(end, INTALIGN(end));
			*(int32 *) end = DatumGetInt32(value);
			return end + sizeof(int32);
		case INT8OID:
		case FLOAT8OID:
			end = Pad(end, DOUBLEALIGN(end));
			*(int64 *) end = DatumGetInt64(value); /* a float's bits too */
			return end + sizeof(int64);
		case TEXTOID:
			if (!VARATT_CAN_MAKE_SHORT(text))
				return NULL;
			SET_VARSIZE_SHORT(end, VARATT_CONVERTED_SHORT_SIZE(text));
			memcpy(VARDATA_SHORT(end), VARDATA(text), VARSIZE(text) - VARHDRSZ);
			return end + VARSIZE_SHORT(end);
		default:
			return NULL;
	}
}

/*
 * Stores a row of numbers and short text, or else returns false.  Results of
 * millions of rows are like that, and would spend much of their time in the two
 * passes of heap_form_tuple().  This makes the same tuple in one.
 */
static bool
StorePlainRow(const RowWriter *rows)
{
	union
	{
		double force_align;
		char   data[(MAX_ROW_COLUMNS + 1) * (VARATT_SHORT_MAX + 1)];
	} buffer;
	HeapTupleHeader header = (HeapTupleHeader) buffer.data;
	int				count = rows->ncolumns;
	bool			has_null = memchr(rows->nulls, true, count) != NULL;
	Size			start =
		MAXALIGN(SizeofHeapTupleHeader + (has_null ? BITMAPLEN(count) : 0));
	char  *end = buffer.data + start;
	uint32 present = 0;
	bool   has_text = false;

	StaticAssertStmt(MAX_ROW_COLUMNS <= 32, "the bitmap is too small");
	for (int i = 0; i < count; i++)
	{
		if (rows->nulls[i])
			continue;
		end = AppendPlain(end, rows->declared_types[i], rows->values[i]);
		if (end == NULL)
			return false;
		present |= (uint32) 1 << i;
		has_text |= rows->declared_types[i] == TEXTOID;
	}

	memset(header, 0, start);
	HeapTupleHeaderSetNatts(header, count);
	header->t_infomask =
		(has_null ? HEAP_HASNULL : 0) | (has_text ? HEAP_HASVARWIDTH : 0);
	header->t_hoff = start;
	for (int i = 0; has_null && i < BITMAPLEN(count); i++)
		header->t_bits[i] = (uint8) (present >> i * BITS_PER_BYTE);
	tuplestore_puttuple(
		rows->result->setResult,
		&(HeapTupleData){.t_len = end - buffer.data, .t_data = header});
	return true;
}

void
EndRow(RowWriter *rows)
{
	if (rows->ncolumns < rows->ndeclared)
		RefuseDeclaration(rows);

	rows->plain = rows->plain && StorePlainRow(rows);
	if (!rows->plain)
		tuplestore_putvalues(rows->result->setResult, rows->result->setDesc,
							 rows->values, rows->nulls);
	MemoryContextReset(rows->row_context);
	rows->ncolumns = 0;
	CHECK_FOR_INTERRUPTS();
}

void
PutText(RowWriter *rows, const char *value)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->row_context);

	PutValue(rows, TEXTOID, value ? CStringGetTextDatum(value) : (Datum) 0,
			 value == NULL);
	MemoryContextSwitchTo(caller);
}

void
PutUuid(RowWriter *rows, const pg_uuid_t *value)
{
	pg_uuid_t *copy = MemoryContextAlloc(rows->row_context, sizeof(pg_uuid_t));

	if (value)
		*copy = *value;
	PutValue(rows, UUIDOID, UUIDPGetDatum(copy), value == NULL);
}

/* Fixed-width elements are laid out as in C, so no Datums are needed. */
static void
PutArray(RowWriter *rows, Oid type, Oid array_type, const void *values,
		 size_t width, int count)
{
	int		   ndim = count > 0 ? 1 : 0;
	size_t	   size = ARR_OVERHEAD_NONULLS(ndim) + width * count;
	ArrayType *array = MemoryContextAllocZero(rows->row_context, size);

	SET_VARSIZE(array, size);
	array->ndim = ndim;
	array->elemtype = type;
	if (count > 0)
	{
		ARR_DIMS(array)[0] = count;
		ARR_LBOUND(array)[0] = 1;
		memcpy(ARR_DATA_PTR(array), values, width * count);
	}
	PutValue(rows, array_type, PointerGetDatum(array), false);
}

void
PutInt32Array(RowWriter *rows, const int32 *values, int count)
{
	PutArray(rows, INT4OID, INT4ARRAYOID, values, sizeof(int32), count);
}

void
PutInt64Array(RowWriter *rows, const int64 *values, int count)
{
	PutArray(rows, INT8OID, INT8ARRAYOID, values, sizeof(int64), count);
}
