/*
 * spool.c
 *	  Turning nodes' rows into tuples, and forgetting those of failed attempts.
 *
 * Attempts seldom fail, so all of them write straight into the result, and a
 * log records whose rows lie where.  Only after a failure is the result read
 * again and sieved.  Result and log both spill to disk.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "execute/spool.h"

#define LOG_MEMORY_KB 64

struct Spool
{
	Tuplestorestate *store;	 /* the result */
	AttInMetadata	*input;	 /* its columns and their input functions */
	Datum			*values; /* of the row being read */
	bool			*nulls;
	MemoryContext	 row_context;

	Tuplestorestate *log; /* (attempt, row count) of each stretch of rows */
	TupleDesc		 log_columns;
	int		   attempt; /* the last stretch, which is not in the log yet */
	int64	   row_count;
	Bitmapset *unwanted; /* attempts that have rows and were not kept */

	const char *node_name; /* what is being read, for errors */
	int			column;
};

Spool *
CreateSpool(Tuplestorestate *store, TupleDesc columns)
{
	Spool *spool = palloc0(sizeof(Spool));

	spool->store = store;
	spool->input = TupleDescGetAttInMetadata(columns);
	spool->values = palloc(sizeof(Datum) * columns->natts);
	spool->nulls = palloc(sizeof(bool) * columns->natts);
	spool->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler remote row", ALLOCSET_DEFAULT_SIZES);

	spool->log = tuplestore_begin_heap(false, false, LOG_MEMORY_KB);
	spool->log_columns = CreateTemplateTupleDesc(2);
	TupleDescInitBuiltinEntry(spool->log_columns, 1, "attempt", INT4OID, -1, 0);
	TupleDescInitBuiltinEntry(spool->log_columns, 2, "row_count", INT8OID, -1,
							  0);
	return spool;
}

static void
EndStretch(Spool *spool)
{
	Datum values[] = {Int32GetDatum(spool->attempt),
					  Int64GetDatum(spool->row_count)};
	bool  nulls[] = {false, false};

	if (spool->row_count > 0)
		tuplestore_putvalues(spool->log, spool->log_columns, values, nulls);
	spool->row_count = 0;
}

static void
NameColumnInError(void *arg)
{
	const Spool *spool = arg;

	errcontext(
		"column \"%s\" of a row from node \"%s\"",
		NameStr(TupleDescAttr(spool->input->tupdesc, spool->column)->attname),
		spool->node_name);
}

/* NULLs too go through the input functions, for the sake of domains. */
static void
ReadRow(Spool *spool, const PGresult *rows, int row)
{
	AttInMetadata		*input = spool->input;
	ErrorContextCallback callback = {.previous = error_context_stack,
									 .callback = NameColumnInError,
									 .arg = spool};

	error_context_stack = &callback;
	for (int i = 0; i < input->tupdesc->natts; i++)
	{
		char *text = PQgetvalue(rows, row, i);

		spool->column = i;
		spool->nulls[i] = text[0] == '\0' && PQgetisnull(rows, row, i);
		spool->values[i] = InputFunctionCall(
			&input->attinfuncs[i], spool->nulls[i] ? NULL : text,
			input->attioparams[i], input->atttypmods[i]);
	}
	error_context_stack = callback.previous;
}

/* Add an attempt's rows.  Attempts are numbered by the caller, from 0. */
void
SpoolRows(Spool *spool, int attempt, const char *node_name,
		  const PGresult *rows)
{
	TupleDesc	  columns = spool->input->tupdesc;
	int			  count = PQntuples(rows);
	MemoryContext outer;

	if (PQnfields(rows) != columns->natts)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column list does not fit the rows from node \"%s\"",
					   node_name),
				errdetail_plural(
					"The query returns %d column, but the list has %d.",
					"The query returns %d columns, but the list has %d.",
					PQnfields(rows), PQnfields(rows), columns->natts));

	if (count == 0)
		return;

	if (attempt != spool->attempt)
		EndStretch(spool);
	if (spool->row_count == 0)
		spool->unwanted = bms_add_member(spool->unwanted, attempt);
	spool->attempt = attempt;
	spool->row_count += count;
	spool->node_name = node_name;

	outer = MemoryContextSwitchTo(spool->row_context);
	for (int row = 0; row < count; row++)
	{
		ReadRow(spool, rows, row);
		tuplestore_putvalues(spool->store, columns, spool->values,
							 spool->nulls);
		MemoryContextReset(spool->row_context);
	}
	MemoryContextSwitchTo(outer);
}

/* Let the rows of an attempt that has ended stay in the result. */
void
KeepAttempt(Spool *spool, int attempt)
{
	spool->unwanted = bms_del_member(spool->unwanted, attempt);
}

/* Rewrite the result without the unwanted attempts' rows. */
static void
Sieve(Spool *spool)
{
	Tuplestorestate *kept = tuplestore_begin_heap(false, false, work_mem);
	TupleTableSlot	*stretch =
		MakeSingleTupleTableSlot(spool->log_columns, &TTSOpsMinimalTuple);
	TupleTableSlot *row =
		MakeSingleTupleTableSlot(spool->input->tupdesc, &TTSOpsMinimalTuple);

	EndStretch(spool);
	while (tuplestore_gettupleslot(spool->log, true, false, stretch))
	{
		bool keep;

		slot_getallattrs(stretch);
		keep = !bms_is_member(DatumGetInt32(stretch->tts_values[0]),
							  spool->unwanted);
		for (int64 n = DatumGetInt64(stretch->tts_values[1]); n > 0; n--)
		{
			CHECK_FOR_INTERRUPTS();
			tuplestore_gettupleslot(spool->store, true, false, row);
			if (keep)
				tuplestore_puttupleslot(kept, row);
		}
	}
	ExecDropSingleTupleTableSlot(stretch);
	ExecClearTuple(row);

	tuplestore_clear(spool->store);
	while (tuplestore_gettupleslot(kept, true, false, row))
	{
		CHECK_FOR_INTERRUPTS();
		tuplestore_puttupleslot(spool->store, row);
	}
	ExecDropSingleTupleTableSlot(row);
	tuplestore_end(kept);
}

/* Leave exactly the rows of the attempts that were kept in the store. */
void
FinishSpool(Spool *spool)
{
	if (!bms_is_empty(spool->unwanted))
		Sieve(spool);
	tuplestore_end(spool->log);
	MemoryContextDelete(spool->row_context);
}
