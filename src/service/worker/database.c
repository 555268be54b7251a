/*
 * database.c
 *	  The databases that the service keeps state for.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "service/worker/clock.h"
#include "service/worker/database.h"
#include "service/worker/group.h"
#include "service/worker/lease.h"
#include "service/worker/node.h"
#include "service/worker/private.h"
#include "service/worker/query.h"
#include "service/worker/sleep.h"

static List			 *databases;
static const Options *node_settings;

void
InitDatabases(const Options *settings)
{
	node_settings = settings;
}

static bool
IsPrivate(const Attempt *attempt)
{
	const LiveQuery *query = QueryOwner(GetAttemptStatus(attempt).query);

	return query->open != NULL;
}

static void
AttemptRevoked(Attempt *attempt)
{
	if (IsPrivate(attempt))
		RevokePrivateLease(attempt);
	else
		RevokeLease(attempt);
}

static Database *
FindDatabase(Oid oid)
{
	ListCell *cell;

	foreach(cell, databases)
	{
		if (((Database *) lfirst(cell))->oid == oid)
			return lfirst(cell);
	}
	return NULL;
}

Database *
GetDatabase(Oid oid)
{
	static const RuntimeHooks hooks = {.attempt_revoked = AttemptRevoked,
									   .output_dropped = AttemptRevoked,
									   .query_ended = QueryEnded};
	Database				 *database = FindDatabase(oid);
	MemoryContext			  context;
	MemoryContext			  caller;

	if (database)
		return database;

	/* An error leaves the context to go with the caller's. */
	context = AllocSetContextCreate(CurrentMemoryContext, "scheduler database",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	database = palloc0(sizeof(Database));
	database->oid = oid;
	database->context = context;
	database->runtime = RuntimeCreate(node_settings, &hooks, false);
	InitQueries(database);
	InitGroups(database);

	MemoryContextSwitchTo(TopMemoryContext);
	databases = lappend(databases, database);
	MemoryContextSetParent(context, TopMemoryContext);
	MemoryContextSwitchTo(caller);
	return database;
}

static void
ForgetDatabase(Database *database)
{
	if (database == NULL || database->sessions > 0)
		return;
	ForgetAllQueries(database);
	databases = list_delete_ptr(databases, database);
	MemoryContextDelete(database->context);
}

/* The first sleeper to be resumed fetches them. */
void
OutdateNodes(void)
{
	ListCell *cell;

	foreach(cell, databases)
	{
		Database *database = lfirst(cell);

		database->node_stamp = 0;
		database->version.announced++;
	}
	WakeEveryone();
}

/* The backend also says which of our databases have been dropped. */
void
AskForNodes(Database *database, StringInfo reply)
{
	Oid		 *oids = palloc(sizeof(Oid) * list_length(databases));
	ListCell *cell;

	foreach(cell, databases)
		oids[foreach_current_index(cell)] = ((Database *) lfirst(cell))->oid;
	PutStruct(reply, &database->version);
	PutBlock(reply, oids, sizeof(Oid) * list_length(databases));
	PutGroups(database, reply);
}

void
SetNodes(Database *database, StringInfo command, StringInfo reply)
{
	NodesCommand *nodes = GetStruct(command, NodesCommand);
	int			  ndropped;
	Oid			 *dropped = GetArray(command, Oid, &ndropped);
	int			  ngroups;
	GroupLimits	 *groups = GetArray(command, GroupLimits, &ngroups);
	bool accepted = nodes->version.accepted == database->version.accepted;

	PutStruct(reply, &accepted);
	for (int i = 0; i < ndropped; i++)
		ForgetDatabase(FindDatabase(dropped[i]));
	if (!accepted)
		return;

	/* If the extension was created again, the old ids mean other nodes. */
	if (OidIsValid(database->nodes_table) &&
		nodes->table != database->nodes_table)
	{
		ForgetAllQueries(database);
		RemoveAllNodes(database);
	}
	for (int i = 0; i < ngroups; i++)
		SetGroup(database, &groups[i]);
	ReplaceNodes(database, command,
				 nodes->version.announced != database->heeded);
	database->heeded = nodes->version.announced;
	database->nodes_table = nodes->table;
	database->version.accepted++;
	database->node_stamp =
		nodes->version.announced == database->version.announced ? nodes->stamp
																: 0;
}

void
AdvanceDatabases(void)
{
	ListCell *cell;

	foreach(cell, databases)
	{
		Database *database = lfirst(cell);
		int64	  now = RuntimeNow();

		if (RuntimeNextDeadline(database->runtime) <= now)
			RuntimeAdvance(database->runtime, now);
		AdmitQueries(database);
		WakeReadyNodes(database);
	}
}

TimestampTz
NextDatabaseDeadline(void)
{
	int64	  deadline = NEVER;
	ListCell *cell;

	foreach(cell, databases)
	{
		int64 next = RuntimeNextDeadline(((Database *) lfirst(cell))->runtime);

		deadline = Min(deadline, next);
	}
	return WallClock(deadline);
}

void
TrimHistories(void)
{
	ListCell *cell;

	foreach(cell, databases)
		TrimHistory(lfirst(cell));
}
