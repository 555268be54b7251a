/*
 * reader.c
 *	  Turning the spooled rows of a channel into tuples.
 */
#include "postgres.h"

#include "port/pg_bswap.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "execute/reader.h"
#include "execute/spool.h"

/* A type's receive function, or its input function. */
typedef struct Decoder
{
	FmgrInfo function;
	Oid		 parameter;
	int32	 typmod;
	bool	 binary;
} Decoder;

struct Reader
{
	MemoryContext  context;
	MemoryContext  row_context;
	const Channel *channel;
	TupleDesc	   tuples;
	Decoder		  *decoders;

	int			   next_output;
	const Output  *output;
	List		  *pieces; /* the output's */
	int			   next_piece;
	StringInfoData piece;
	Values		  *values; /* by column, what is left of the piece */
	int			   rows_left;
	int			   column; /* being decoded, for errors */
};

static void
InitDecoder(Decoder *decoder, Form_pg_attribute attribute, bool binary)
{
	Oid function;

	if (binary)
		getTypeBinaryInputInfo(attribute->atttypid, &function,
							   &decoder->parameter);
	else
		getTypeInputInfo(attribute->atttypid, &function, &decoder->parameter);
	fmgr_info(function, &decoder->function);
	decoder->typmod = attribute->atttypmod;
	decoder->binary = binary;
}

Reader *
CreateReader(const Channel *channel, TupleDesc tuples)
{
	Reader *reader = palloc0(sizeof(Reader));

	reader->context = CurrentMemoryContext;
	reader->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler row", ALLOCSET_DEFAULT_SIZES);
	reader->channel = channel;
	reader->tuples = tuples;
	reader->values = palloc(sizeof(Values) * tuples->natts);
	reader->decoders = palloc(sizeof(Decoder) * tuples->natts);
	for (int i = 0; i < tuples->natts; i++)
		InitDecoder(&reader->decoders[i], TupleDescAttr(tuples, i),
					channel->columns->items[i].binary);
	initStringInfo(&reader->piece);
	return reader;
}

void
RewindReader(Reader *reader)
{
	reader->next_output = 0;
	reader->next_piece = list_length(reader->pieces);
	reader->rows_left = 0;
}

static bool
NextPiece(Reader *reader)
{
	const Piece *piece;

	while (reader->next_piece == list_length(reader->pieces))
	{
		MemoryContext outer;

		if (reader->next_output == list_length(reader->channel->outputs))
			return false;
		reader->output =
			list_nth(reader->channel->outputs, reader->next_output++);
		list_free_deep(reader->pieces);
		outer = MemoryContextSwitchTo(reader->context);
		reader->pieces = AppendPieces(NIL, reader->output, 0);
		MemoryContextSwitchTo(outer);
		reader->next_piece = 0;
	}
	piece = list_nth(reader->pieces, reader->next_piece++);
	ReadPiece(reader->output->spool, piece, &reader->piece,
			  reader->tuples->natts, reader->values);
	reader->rows_left = piece->nrows;
	return true;
}

/* NULLs too go through the functions, for the sake of domains. */
static inline Datum
Decode(Decoder *decoder, char *data, int size)
{
	if (decoder->binary)
	{
		StringInfoData bytes = {.data = data, .len = size};

		return ReceiveFunctionCall(&decoder->function, data ? &bytes : NULL,
								   decoder->parameter, decoder->typmod);
	}
	return InputFunctionCall(&decoder->function, data, decoder->parameter,
							 decoder->typmod);
}

/* Both kinds of function want a terminator, so the next byte is borrowed. */
static Datum
NextValue(Decoder *decoder, Values *values, bool *isnull)
{
	char *data = values->data + sizeof(int32);
	int32 size;
	char  borrowed;
	Datum value;

	memcpy(&size, values->data, sizeof(int32));
	size = (int32) pg_ntoh32(size);
	values->data = data + Max(size, 0);
	*isnull = size < 0;
	if (*isnull)
		return Decode(decoder, NULL, 0);

	borrowed = data[size];
	data[size] = '\0';
	value = Decode(decoder, data, size);
	data[size] = borrowed;
	return value;
}

static void
NameColumnInError(void *arg)
{
	const Reader *reader = arg;
	const char	 *name =
		NameStr(TupleDescAttr(reader->tuples, reader->column)->attname);

	if (reader->output->node_name != NULL)
		errcontext("column \"%s\" of a row from node \"%s\"", name,
				   reader->output->node_name);
	else
		errcontext("column \"%s\" of a row from the coordinator", name);
}

static void
DecodeRow(Reader *reader, TupleTableSlot *slot)
{
	ErrorContextCallback callback = {.previous = error_context_stack,
									 .callback = NameColumnInError,
									 .arg = reader};
	MemoryContext		 outer;

	MemoryContextReset(reader->row_context);
	outer = MemoryContextSwitchTo(reader->row_context);
	error_context_stack = &callback;
	for (int i = 0; i < reader->tuples->natts; i++)
	{
		reader->column = i;
		slot->tts_values[i] = NextValue(
			&reader->decoders[i], &reader->values[i], &slot->tts_isnull[i]);
	}
	error_context_stack = callback.previous;
	MemoryContextSwitchTo(outer);
}

/*
 * Or an array's NULL would be read as a string.  The caller's own expressions
 * run between rows, and the settings machinery is too slow to use for each.
 */
static void
DecodeRowWithArrayNulls(Reader *reader, TupleTableSlot *slot)
{
	Array_nulls = true;
	PG_TRY();
	{
		DecodeRow(reader, slot);
	}
	PG_FINALLY();
	{
		Array_nulls = false;
	}
	PG_END_TRY();
}

bool
ReadRow(Reader *reader, TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	if (reader->rows_left == 0 && !NextPiece(reader))
		return false;
	reader->rows_left--;

	if (Array_nulls)
		DecodeRow(reader, slot);
	else
		DecodeRowWithArrayNulls(reader, slot);
	ExecStoreVirtualTuple(slot);
	return true;
}
