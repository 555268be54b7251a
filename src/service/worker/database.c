/*
 * database.c
 *	  The service's state for one database: its runtime and its nodes.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/catalog.h"
#include "service/worker/database.h"
#include "service/worker/lease.h"
#include "service/worker/private.h"
#include "service/worker/query.h"

dlist_head databases = DLIST_STATIC_INIT(databases);

static const Options *executor_settings;
static TimestampTz	  started_at;

void
InitDatabases(const Options *settings)
{
	executor_settings = settings;
	started_at = GetCurrentTimestamp();
}

int64
RuntimeClock(TimestampTz now)
{
	static int64 latest = 0;

	latest = Max(latest, (now - started_at) * 1000);
	return latest;
}

/* Rounds up, so that a deadline has passed when its time comes. */
TimestampTz
WallClock(int64 time)
{
	return time == NEVER ? DT_NOEND
						 : started_at + time / 1000 + (time % 1000 != 0);
}

static void
WorkRevoked(Work *work)
{
	if (work->batch->fragment->query->is_private)
		RevokeBucket(work);
	else
		RevokeLease(work);
}

static Database *
FindDatabase(Oid oid)
{
	dlist_iter iter;

	dlist_foreach(iter, &databases)
	{
		Database *database = dlist_container(Database, link, iter.cur);

		if (database->oid == oid)
			return database;
	}
	return NULL;
}

Database *
GetDatabase(Oid oid)
{
	static const RuntimeHooks hooks = {.work_revoked = WorkRevoked,
									   .query_ended = QueryEnded,
									   .fragment_changed = FragmentChanged};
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
	database->runtime = RuntimeCreate(executor_settings, &hooks, false);
	database->topology = palloc0(sizeof(Topology));
	InitQueries(database);
	MemoryContextSwitchTo(caller);

	MemoryContextSetParent(context, TopMemoryContext);
	dlist_push_tail(&databases, &database->link);
	return database;
}

void
AdvanceDatabases(bool nodes_changed)
{
	int64	   now = RuntimeNow();
	dlist_iter iter;

	dlist_foreach(iter, &databases)
	{
		Database *database = dlist_container(Database, link, iter.cur);

		if (nodes_changed)
		{
			database->node_stamp = 0;
			database->version.announced++;
		}
		if (RuntimeNextDeadline(database->runtime) <= now)
			RuntimeAdvance(database->runtime, now);
	}
}

TimestampTz
NextDatabaseDeadline(void)
{
	int64	   deadline = NEVER;
	dlist_iter iter;

	dlist_foreach(iter, &databases)
	{
		Database *database = dlist_container(Database, link, iter.cur);
		int64	  next = RuntimeNextDeadline(database->runtime);

		deadline = Min(deadline, next);
	}
	return WallClock(deadline);
}

/* The backend also says which of our databases have been dropped. */
void
AskForNodes(Database *database, StringInfo reply)
{
	dlist_iter iter;

	PutStruct(reply, &database->version);
	dlist_foreach(iter, &databases)
		PutStruct(reply, &dlist_container(Database, link, iter.cur)->oid);
}

static void
FailLiveQueries(Database *database)
{
	while (!dlist_is_empty(&database->runtime->queries))
		RuntimeFailQuery(
			dlist_head_element(RunQuery, link, &database->runtime->queries),
			ERRCODE_UNDEFINED_OBJECT, "extension \"scheduler\" was dropped",
			RuntimeNow());
}

/* The extension was created again, so the old node ids mean other nodes. */
static void
StartAfresh(Database *database)
{
	HASH_SEQ_STATUS scan;
	RunNode		   *node;

	FailLiveQueries(database);
	ForgetHistory(database);
	hash_seq_init(&scan, database->runtime->nodes);
	while ((node = hash_seq_search(&scan)) != NULL)
	{
		node->work[WORK_FINISHED] = node->work[WORK_FAILED] = 0;
		node->run_time = 0;
		if (node->owner)
			((NodeWorkers *) node->owner)->last_take = DT_NOEND;
	}
}

static void
ForgetDatabase(Database *database)
{
	if (database == NULL || database->sessions > 0)
		return;
	FailLiveQueries(database);
	dlist_delete(&database->link);
	MemoryContextDelete(database->context);
}

static int
CompareNames(const void *a, const void *b)
{
	return strcmp(((const ClusterNode *) a)->name,
				  ((const ClusterNode *) b)->name);
}

/*
 * Nodes that are in use go first, so that work can move to them.
 *
 * A node that was never passed on came with a query whose submitter had not
 * committed it.  It is given up only if "announced" says that a transaction
 * which changed nodes has ended since.
 */
static void
PassOnStates(Database *database, const Topology *topology, bool announced)
{
	Runtime		   *runtime = database->runtime;
	int64			now = RuntimeNow();
	HASH_SEQ_STATUS scan;
	RunNode		   *node;
	List		   *lost = NIL;
	ListCell	   *cell;

	for (NodeState state = NODE_ACTIVE; state <= NODE_DOWN; state++)
	{
		for (int n = 0; n < topology->nnodes; n++)
		{
			if (topology->nodes[n].state == state)
				RuntimeSetNodeState(runtime, topology->nodes[n].id, state, now);
		}
	}

	hash_seq_init(&scan, runtime->nodes);
	while ((node = hash_seq_search(&scan)) != NULL)
	{
		if (FindNodeById(topology, node->id) == NO_NODE)
		{
			if (node->owner || announced)
				lost = lappend(lost, node);
		}
		else if (node->owner == NULL)
		{
			node->owner =
				MemoryContextAlloc(database->context, sizeof(NodeWorkers));
			*(NodeWorkers *) node->owner = (NodeWorkers){.last_take = DT_NOEND};
		}
	}
	foreach(cell, lost)
		RuntimeSetNodeState(runtime, ((RunNode *) lfirst(cell))->id, NODE_DOWN,
							now);
}

static void
ReplaceNodes(Database *database, StringInfo request, bool announced)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler nodes", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Topology	 *topology = ReadTopology(request);
	ClusterNode	 *by_name = palloc(sizeof(ClusterNode) * topology->nnodes);

	MemoryContextSwitchTo(caller);
	for (int n = 0; n < topology->nnodes; n++)
		by_name[n] = topology->nodes[n];
	qsort(by_name, topology->nnodes, sizeof(ClusterNode), CompareNames);
	PassOnStates(database, topology, announced);

	if (database->nodes_context)
		MemoryContextDelete(database->nodes_context);
	MemoryContextSetParent(context, database->context);
	database->nodes_context = context;
	database->topology = topology;
	database->nodes_by_name = by_name;
}

void
SetNodes(Database *database, StringInfo request, StringInfo reply)
{
	NodesRequest *nodes = GetStruct(request, NodesRequest);
	bool accepted = nodes->version.accepted == database->version.accepted;
	Oid	 dropped;

	PutStruct(reply, &accepted);
	while (OidIsValid(dropped = *GetStruct(request, Oid)))
		ForgetDatabase(FindDatabase(dropped));
	if (!accepted)
		return;

	if (OidIsValid(database->nodes_table) &&
		nodes->table != database->nodes_table)
		StartAfresh(database);
	ReplaceNodes(database, request,
				 nodes->version.announced != database->heeded);
	database->heeded = nodes->version.announced;
	database->nodes_table = nodes->table;
	database->version.accepted++;
	database->node_stamp =
		nodes->version.announced == database->version.announced ? nodes->stamp
																: 0;
}

RunNode *
GetNode(Database *database, const char *name)
{
	ClusterNode	 key = {.name = name};
	ClusterNode *node = NULL;

	if (database->topology->nnodes > 0)
		node =
			bsearch(&key, database->nodes_by_name, database->topology->nnodes,
					sizeof(ClusterNode), CompareNames);
	if (node == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("node \"%s\" does not exist", name),
				errhint("A new node takes work once it is committed."));
	return RuntimeFindNode(database->runtime, node->id);
}
