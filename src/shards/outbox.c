/*
 * outbox.c
 *	  Rows that wait to be sent to their shards.
 *
 * A connection copies into one table at a time, but rows come for all shards in
 * any order.  Many short COPY commands would each leave empty pages behind.  So
 * rows collect in a temporary file for each shard, and are sent in rounds, to
 * all nodes at once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/buffile.h"

#include "shards/outbox.h"

/* The size of a round, and so the most that the files hold */
#define ROUND_BYTES ((int64) 128 * 1024 * 1024)

/* What one node is sent before the next has its turn */
#define TURN_BYTES 65536

typedef struct ShardFile
{
	const char *command;
	BufFile	   *file; /* NULL while there are no rows */
} ShardFile;

/* The shards that one connection serves */
typedef struct Route
{
	Loan	  *loan;
	List	  *shards;
	ShardFile *current; /* whose COPY is under way, or NULL */
} Route;

struct Outbox
{
	MemoryContext context;
	ShardFile	 *shards;
	List		 *routes;
	int64		  bytes; /* in the files */
};

static Route *
FindRoute(Outbox *outbox, Loan *loan)
{
	Route	 *route;
	ListCell *cell;

	foreach(cell, outbox->routes)
	{
		route = lfirst(cell);
		if (route->loan == loan)
			return route;
	}
	route = palloc0(sizeof(Route));
	route->loan = loan;
	outbox->routes = lappend(outbox->routes, route);
	return route;
}

Outbox *
CreateOutbox(List *loans, List *commands)
{
	Outbox *outbox = palloc0(sizeof(Outbox));

	outbox->context = CurrentMemoryContext;
	outbox->shards = palloc0(sizeof(ShardFile) * list_length(loans));
	for (int i = 0; i < list_length(loans); i++)
	{
		Route *route = FindRoute(outbox, list_nth(loans, i));

		outbox->shards[i].command = list_nth(commands, i);
		route->shards = lappend(route->shards, &outbox->shards[i]);
	}
	return outbox;
}

void
PostRow(Outbox *outbox, int shard, const StringInfoData *line)
{
	ShardFile *target = &outbox->shards[shard];

	if (target->file == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(outbox->context);

		target->file = BufFileCreateTemp(false);
		MemoryContextSwitchTo(caller);
	}
	BufFileWrite(target->file, line->data, line->len);
	outbox->bytes += line->len;
	if (outbox->bytes >= ROUND_BYTES)
		EmptyOutbox(outbox);
}

/* Start the COPY of one of the route's shards, if any has rows. */
static bool
StartCopy(Route *route)
{
	ListCell *cell;

	foreach(cell, route->shards)
	{
		ShardFile *shard = lfirst(cell);

		if (shard->file == NULL)
			continue;
		if (BufFileSeek(shard->file, 0, 0, SEEK_SET) != 0)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not rewind a temporary file of rows"));
		RunCommand(route->loan, shard->command);
		route->current = shard;
		return true;
	}
	return false;
}

/* Send the route a little.  Returns false if it has had everything. */
static bool
TakeTurn(Route *route, char *buffer)
{
	size_t length;

	if (route->current == NULL && !StartCopy(route))
		return false;
	length = BufFileRead(route->current->file, buffer, TURN_BYTES);
	if (length > 0)
	{
		PutCopyData(route->loan, buffer, (int) length);
		return true;
	}
	EndCopyData(route->loan);
	AwaitCommand(route->loan);
	BufFileClose(route->current->file);
	route->current->file = NULL;
	route->current = NULL;
	return true;
}

void
EmptyOutbox(Outbox *outbox)
{
	char *buffer = palloc(TURN_BYTES);
	bool  busy;

	do
	{
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		busy = false;
		foreach(cell, outbox->routes)
			busy |= TakeTurn(lfirst(cell), buffer);
	} while (busy);
	outbox->bytes = 0;
	pfree(buffer);
}
