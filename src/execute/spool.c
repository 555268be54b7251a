/*
 * spool.c
 *	  The outputs of a plan's attempts, in memory and then in a temporary file.
 *
 * All outputs share one run of bytes, to which pieces are appended as they
 * arrive.  A piece is stored as
 *
 *	 the Piece before it in its partition
 *	 for each column, the size of its values and the values
 *
 * so what stays in memory does not grow with the number of pieces.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "execute/spool.h"

/* Of the pieces that are made from single values. */
#define PIECE_SIZE (64 * 1024)

struct Spool
{
	MemoryContext context;
	ResourceOwner owner;

	/* The piece at position -1 - i is held[i]; the rest are in the file. */
	List	*held;
	int64	 held_bytes;
	BufFile *file;
	int64	 file_bytes;
};

Spool *
CreateSpool(void)
{
	Spool *spool = palloc0(sizeof(Spool));

	spool->context = CurrentMemoryContext;
	spool->owner = CurrentResourceOwner;
	return spool;
}

void
CloseSpool(Spool *spool)
{
	if (spool->file != NULL)
		BufFileClose(spool->file);
	spool->file = NULL;
}

Output *
CreateOutput(Spool *spool, const char *node_name, int ncolumns, int npartitions)
{
	Output *output = MemoryContextAlloc(spool->context, sizeof(Output));

	*output = (Output){.spool = spool,
					   .node_name = node_name,
					   .ncolumns = ncolumns,
					   .npartitions = npartitions};
	return output;
}

static void
Seek(Spool *spool, int64 position)
{
	if (BufFileSeek(spool->file, 0, position, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not seek in a temporary file of spooled rows"));
}

/* Returns the position of the bytes, which it keeps or frees. */
static int64
Store(Spool *spool, char *bytes, int size)
{
	int64 position = spool->file_bytes;

	if (spool->held_bytes + size <= (int64) work_mem * 1024)
	{
		spool->held = lappend(spool->held, bytes);
		spool->held_bytes += GetMemoryChunkSpace(bytes);
		return -list_length(spool->held);
	}

	if (spool->file == NULL)
	{
		ResourceOwner owner = CurrentResourceOwner;

		CurrentResourceOwner = spool->owner;
		spool->file = BufFileCreateTemp(false);
		CurrentResourceOwner = owner;
	}
	Seek(spool, position);
	BufFileWrite(spool->file, bytes, size);
	spool->file_bytes += size;
	pfree(bytes);
	return position;
}

/* Reads the first so many bytes of a piece. */
static void
Load(Spool *spool, const Piece *piece, void *bytes, int size)
{
	if (piece->position < 0)
	{
		memcpy(bytes, list_nth(spool->held, (int) (-1 - piece->position)),
			   size);
		return;
	}
	Seek(spool, piece->position);
	if (BufFileRead(spool->file, bytes, size) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from a temporary file of spooled rows"));
}

static char *
Append(char *end, const void *data, Size size)
{
	return (char *) memcpy(end, data, size) + size;
}

void
AddPiece(Output *output, int partition, int nrows, const Values *columns)
{
	MemoryContext outer = MemoryContextSwitchTo(output->spool->context);
	Size		  size = sizeof(Piece);
	Partition	 *part;
	char		 *bytes;
	char		 *end;

	Assert(partition >= 0 && partition < output->npartitions);
	if (output->partitions == NULL)
		output->partitions = palloc0(sizeof(Partition) * output->npartitions);
	part = &output->partitions[partition];

	for (int i = 0; i < output->ncolumns; i++)
		size += sizeof(int) + columns[i].size;
	if (size >= MaxAllocSize)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a row of 1 GB or more cannot be spooled"));
	bytes = palloc(size);
	end = Append(bytes, &part->last, sizeof(Piece));
	for (int i = 0; i < output->ncolumns; i++)
	{
		end = Append(end, &columns[i].size, sizeof(int));
		end = Append(end, columns[i].data, columns[i].size);
	}

	part->last =
		(Piece){Store(output->spool, bytes, (int) size), (int32) size, nrows};
	part->bytes += (int64) size;
	part->rows += nrows;
	output->bytes += (int64) size;
	output->rows += nrows;
	MemoryContextSwitchTo(outer);
}

static pg_noinline void
BeginPending(Output *output)
{
	MemoryContext outer = MemoryContextSwitchTo(output->spool->context);

	output->pending = palloc(sizeof(StringInfoData) * output->ncolumns);
	for (int i = 0; i < output->ncolumns; i++)
		initStringInfo(&output->pending[i]);
	MemoryContextSwitchTo(outer);
}

/* This runs for every value, so it appends to the buffer by itself. */
void
AddValue(Output *output, int column, const char *data, int size)
{
	uint32	   length = pg_hton32(size);
	int		   needed = (int) sizeof(length) + Max(size, 0);
	StringInfo values;
	char	  *end;

	if (output->pending == NULL)
		BeginPending(output);
	values = &output->pending[column];
	if (needed >= values->maxlen - values->len)
		enlargeStringInfo(values, needed);
	end = Append(values->data + values->len, &length, sizeof(length));
	values->len += needed;
	output->pending_bytes += Max(size, 0);
	if (size > 0)
		memcpy(end, data, size);
}

/* Makes a piece of the pending rows, and keeps their buffers for the next. */
static void
StorePending(Output *output, int partition)
{
	Values *columns = palloc(sizeof(Values) * output->ncolumns);

	for (int i = 0; i < output->ncolumns; i++)
		columns[i] = (Values){output->pending[i].data, output->pending[i].len};
	AddPiece(output, partition, output->pending_rows, columns);
	pfree(columns);

	for (int i = 0; i < output->ncolumns; i++)
		resetStringInfo(&output->pending[i]);
	output->pending_rows = 0;
	output->pending_bytes = 0;
}

/* Each column has been given so many more values. */
void
EndRows(Output *output, int partition, int nrows)
{
	output->pending_rows += nrows;
	output->pending_bytes += (int64) nrows * 4 * Max(output->ncolumns, 1);
	if (output->pending_bytes >= PIECE_SIZE)
		StorePending(output, partition);
}

/* Must come before any row of another partition, and after the last row. */
void
FlushRows(Output *output, int partition)
{
	if (output->pending_rows > 0)
		StorePending(output, partition);
	if (output->pending == NULL)
		return;
	for (int i = 0; i < output->ncolumns; i++)
		pfree(output->pending[i].data);
	pfree(output->pending);
	output->pending = NULL;
}

List *
AppendPieces(List *pieces, const Output *output, int partition)
{
	int	  first = list_length(pieces);
	Piece piece;

	if (output->dropped || output->partitions == NULL)
		return pieces;
	piece = output->partitions[partition].last;
	while (piece.size > 0)
	{
		CHECK_FOR_INTERRUPTS();
		pieces = lappend(pieces,
						 memcpy(palloc(sizeof(Piece)), &piece, sizeof(Piece)));
		Load(output->spool, llast(pieces), &piece, sizeof(Piece));
	}

	for (int last = list_length(pieces) - 1; first < last; first++, last--)
	{
		ListCell cell = pieces->elements[first];

		pieces->elements[first] = pieces->elements[last];
		pieces->elements[last] = cell;
	}
	return pieces;
}

void
ReadPiece(Spool *spool, const Piece *piece, StringInfo buffer, int ncolumns,
		  Values *columns)
{
	char *next;

	CHECK_FOR_INTERRUPTS();
	resetStringInfo(buffer);
	enlargeStringInfo(buffer, piece->size);
	Load(spool, piece, buffer->data, piece->size);

	next = buffer->data + sizeof(Piece);
	for (int i = 0; i < ncolumns; i++)
	{
		memcpy(&columns[i].size, next, sizeof(int));
		columns[i].data = next + sizeof(int);
		next = columns[i].data + columns[i].size;
	}
}
