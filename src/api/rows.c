/*
 * rows.c
 *	  Returning a set of rows, one column after another.
 */
#include "postgres.h"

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

	rows->ndeclared = rows->result->setDesc->natts;
	if (rows->ndeclared > MAX_ROW_COLUMNS)
		RefuseDeclaration(rows);
	for (int i = 0; i < rows->ndeclared; i++)
		rows->declared_types[i] =
			TupleDescAttr(rows->result->setDesc, i)->atttypid;
}

void
EndRow(RowWriter *rows)
{
	if (rows->ncolumns < rows->ndeclared)
		RefuseDeclaration(rows);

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
