/*
 * copy.c
 *	  Copying shards to another node, or back to the coordinator.
 */
#include "postgres.h"

#include "access/table.h"
#include "commands/copy.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"

#include "shards/copy.h"
#include "shards/progress.h"

#define CHUNK_BYTES 65536

/* Shards that are read one after another, as the input of a local COPY */
typedef struct ShardReader
{
	List		  *loans; /* the first has a COPY under way */
	List		  *commands;
	StringInfoData chunk;
} ShardReader;

/* COPY's callback takes no argument. */
static ShardReader *reader;

/* Replace the chunk by the next rows.  Returns false with the last of them. */
static bool
ReadChunk(Loan *source, StringInfo chunk)
{
	const char *row;
	int			length = 0;
	int64		rows = 0;

	CHECK_FOR_INTERRUPTS();
	resetStringInfo(chunk);
	while (chunk->len < CHUNK_BYTES &&
		   (length = GetCopyData(source, &row)) >= 0)
	{
		appendBinaryStringInfo(chunk, row, length);
		rows++;
	}
	AddProgress(rows, chunk->len);
	if (length < 0)
		AwaitCommand(source);
	return length >= 0;
}

/*
 * FREEZE shows the rows to transactions that took their snapshot on the target
 * before the move.  They would otherwise find the bucket empty.
 */
void
CopyBetweenNodes(Loan *source, Loan *target, const char *table)
{
	StringInfoData chunk;
	bool		   more = true;

	initStringInfo(&chunk);
	RunCommand(target, psprintf("COPY %s FROM STDIN (FREEZE)", table));
	RunCommand(source, psprintf("COPY %s TO STDOUT", table));
	while (more)
	{
		more = ReadChunk(source, &chunk);
		PutCopyData(target, chunk.data, chunk.len);
	}
	EndCopyData(target);
	AwaitCommand(target);
}

static void
StartNextShard(void)
{
	if (reader->loans == NIL)
		return;
	RunCommand(linitial(reader->loans), linitial(reader->commands));
	reader->commands = list_delete_first(reader->commands);
}

static int
ReadShards(void *buffer, int least, int most)
{
	StringInfo chunk = &reader->chunk;
	int		   length;

	while (chunk->cursor == chunk->len && reader->loans != NIL)
	{
		if (ReadChunk(linitial(reader->loans), chunk))
			break;
		reader->loans = list_delete_first(reader->loans);
		StartNextShard();
	}
	length = Min(most, chunk->len - chunk->cursor);
	memcpy(buffer, chunk->data + chunk->cursor, length);
	chunk->cursor += length;
	return length;
}

void
CopyFromNodes(List *loans, List *commands, Oid id, Oid source)
{
	Relation	 table = table_open(id, RowExclusiveLock);
	ParseState	*parse = make_parsestate(NULL);
	ShardReader	 shards = {.loans = loans, .commands = commands};
	ShardReader *outer = reader;
	DefElem		*encoding = makeDefElem(
			"encoding", (Node *) makeString(pstrdup(GetDatabaseEncodingName())),
			-1);
	CopyFromState copy;

	initStringInfo(&shards.chunk);
	addRangeTableEntryForRelation(parse, table, RowExclusiveLock, NULL, false,
								  false);
	copy = BeginCopyFrom(parse, table, NULL, NULL, false, ReadShards, NIL,
						 list_make1(encoding));
	BeginProgress(source);

	/* A constraint's function could come here again. */
	reader = &shards;
	PG_TRY();
	{
		StartNextShard();
		CopyFrom(copy);
	}
	PG_FINALLY();
	{
		reader = outer;
	}
	PG_END_TRY();
	EndCopyFrom(copy);
	table_close(table, NoLock);
}
