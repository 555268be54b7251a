/*
 * local.c
 *	  Running a coordinator fragment in the calling backend.
 *
 * The statement is the one that a node would get, except that its inputs are
 * tuplestores, which spill to disk.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "execute/local.h"
#include "execute/output_sql.h"
#include "execute/reader.h"

/* Takes the statement's rows to the spool. */
typedef struct Receiver
{
	DestReceiver  receiver; /* first, so that one pointer serves for both */
	const Stage	 *stage;
	Output		 *output;
	FmgrInfo	 *encoders; /* by column: its send or its output function */
	MemoryContext row_context;
} Receiver;

static void
StartReceiving(DestReceiver *self, int operation, TupleDesc fields)
{
	const Stage *stage = ((Receiver *) self)->stage;
	int			 first = stage->form == FORM_ARRAYS ? FIRST_ARRAY_FIELD : 0;

	for (int i = 0; i < stage->columns->count; i++)
		CheckOutputType(stage, i, TupleDescAttr(fields, first + i)->atttypid);
}

static void
StopReceiving(DestReceiver *self)
{
	FlushRows(((Receiver *) self)->output, 0);
}

static void
Encode(Receiver *receiver, int column, Datum value, bool isnull)
{
	FmgrInfo *encoder = &receiver->encoders[column];

	if (isnull)
		AddValue(receiver->output, column, NULL, -1);
	else if (receiver->stage->columns->items[column].binary)
	{
		bytea *bytes = SendFunctionCall(encoder, value);

		AddValue(receiver->output, column, VARDATA(bytes),
				 (int) (VARSIZE(bytes) - VARHDRSZ));
		pfree(bytes);
	}
	else
	{
		char *text = OutputFunctionCall(encoder, value);

		AddValue(receiver->output, column, text, (int) strlen(text));
	}
}

static void
ReceiveArrays(Receiver *receiver, const Datum *fields)
{
	Output *output = receiver->output;
	int		partition =
		(int) (DatumGetUInt64(fields[CHUNK_KEY_FIELD]) % output->npartitions);

	for (int i = 0; i < output->ncolumns; i++)
	{
		ArrayIterator elements = array_create_iterator(
			DatumGetArrayTypeP(fields[FIRST_ARRAY_FIELD + i]), 0, NULL);
		Datum value;
		bool  isnull;

		while (array_iterate(elements, &value, &isnull))
			Encode(receiver, i, value, isnull);
	}
	EndRows(output, partition, (int) DatumGetInt64(fields[CHUNK_ROWS_FIELD]));
	FlushRows(output, partition);
}

static bool
ReceiveSlot(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver	 *receiver = (Receiver *) self;
	MemoryContext outer = MemoryContextSwitchTo(receiver->row_context);

	slot_getallattrs(slot);
	if (receiver->stage->form == FORM_ARRAYS)
		ReceiveArrays(receiver, slot->tts_values);
	else
	{
		for (int i = 0; i < receiver->output->ncolumns; i++)
			Encode(receiver, i, slot->tts_values[i], slot->tts_isnull[i]);
		EndRows(receiver->output, 0, 1);
	}
	MemoryContextSwitchTo(outer);
	MemoryContextReset(receiver->row_context);
	return true;
}

static DestReceiver *
CreateReceiver(const Stage *stage, Output *output)
{
	Receiver *receiver = palloc(sizeof(Receiver));

	receiver->receiver = (DestReceiver){.receiveSlot = ReceiveSlot,
										.rStartup = StartReceiving,
										.rShutdown = StopReceiving,
										.mydest = DestTuplestore};
	receiver->stage = stage;
	receiver->output = output;
	receiver->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler local row", ALLOCSET_DEFAULT_SIZES);
	receiver->encoders = palloc(sizeof(FmgrInfo) * output->ncolumns);
	for (int i = 0; i < output->ncolumns; i++)
	{
		const Column *column = &stage->columns->items[i];
		Oid			  function;
		bool		  is_varlena;

		if (column->binary)
			getTypeBinaryOutputInfo(column->wire_type, &function, &is_varlena);
		else
			getTypeOutputInfo(column->wire_type, &function, &is_varlena);
		fmgr_info(function, &receiver->encoders[i]);
	}
	return &receiver->receiver;
}

static EphemeralNamedRelation
CreateInput(char *name, const Columns *columns)
{
	EphemeralNamedRelation input = palloc0(sizeof(EphemeralNamedRelationData));

	input->md.name = name;
	input->md.tupdesc = TuplesOfColumns(columns);
	input->md.enrtype = ENR_NAMED_TUPLESTORE;
	input->reldata = tuplestore_begin_heap(false, false, work_mem);
	return input;
}

static EphemeralNamedRelation
ReadChannel(char *name, const Channel *channel)
{
	EphemeralNamedRelation input = CreateInput(name, channel->columns);
	Reader				  *reader = CreateReader(channel, input->md.tupdesc);
	TupleTableSlot		  *slot =
		MakeSingleTupleTableSlot(input->md.tupdesc, &TTSOpsVirtual);

	while (ReadRow(reader, slot))
		tuplestore_puttupleslot(input->reldata, slot);
	return input;
}

/* Returns the fragment's SQL, and lists the named tuplestores that it reads. */
static char *
ReadInputs(const Program *program, const Stage *stage, List **inputs)
{
	const PlanFragment *fragment = stage->plan;
	char			  **tables = palloc(sizeof(char *) * fragment->nexchanges);

	if (stage->template == NULL)
	{
		EphemeralNamedRelation rows = CreateInput("supplied", stage->columns);

		program->call.supply(program->call.supply_arg, fragment, rows->reldata);
		*inputs = list_make1(rows);
		return "TABLE supplied";
	}

	for (int e = 0; e < fragment->nexchanges; e++)
	{
		char *name = psprintf("#%d", fragment->exchanges[e]->id);

		*inputs = lappend(*inputs,
						  ReadChannel(name, InputChannel(program, stage, e)));
		tables[e] = psprintf("\"%s\"", name);
	}
	return FillTemplate(stage->template, tables);
}

/* Its literals must end where they did for ReadTemplate(). */
static SPIPlanPtr
PrepareStatement(const char *sql)
{
	int		   level = NewGUCNestLevel();
	SPIPlanPtr statement;

	set_config_option("standard_conforming_strings", "on", PGC_USERSET,
					  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	statement = SPI_prepare(sql, 0, NULL);
	AtEOXact_GUC(true, level);
	return statement;
}

static void
RunStatement(const Stage *stage, const char *sql, List *inputs, Output *output)
{
	SPIExecuteOptions options = {.read_only = true,
								 .dest = CreateReceiver(stage, output)};
	ListCell		 *cell;

	SPI_connect();
	foreach(cell, inputs)
	{
		EphemeralNamedRelation input = lfirst(cell);

		input->md.enrtuples = (double) tuplestore_tuple_count(input->reldata);
		SPI_register_relation(input);
	}

	SPI_execute_plan_extended(PrepareStatement(sql), &options);
	SPI_finish();
}

void
RunLocally(const Program *program, const Stage *stage,
		   const PrivateLease *lease, Output *output)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "scheduler local fragment",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	List		 *inputs = NIL;
	const char	 *sql =
		OutputSql(stage, lease, ReadInputs(program, stage, &inputs));
	ListCell *cell;

	PG_TRY();
	{
		RunStatement(stage, sql, inputs, output);
	}
	PG_CATCH();
	{
		RethrowInFragment(stage->plan, outer);
	}
	PG_END_TRY();

	foreach(cell, inputs)
		tuplestore_end(((EphemeralNamedRelation) lfirst(cell))->reldata);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
}
