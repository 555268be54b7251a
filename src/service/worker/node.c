/*
 * node.c
 *	  A database's committed nodes, and the workers that sleep on them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "service/worker/clock.h"
#include "service/worker/node.h"
#include "service/worker/sleep.h"

static int
CompareNames(const void *a, const void *b)
{
	return strcmp(((const ClusterNode *) a)->name,
				  ((const ClusterNode *) b)->name);
}

static void
AddLiveNodes(Database *database, const Topology *topology)
{
	for (int n = 0; n < topology->nnodes; n++)
	{
		RunNode *node =
			RuntimeFindNode(database->runtime, topology->nodes[n].id);
		LiveNode *live;

		if (NodeOwner(node) != NULL)
			continue;
		live = MemoryContextAlloc(database->context, sizeof(LiveNode));
		dlist_init(&live->sleepers);
		live->last_take = DT_NOEND;
		RuntimeSetNodeOwner(node, live);
	}
}

/* Those that the topology lacks.  See ReplaceNodes() for "announced". */
static void
RemoveOtherNodes(Database *database, const Topology *topology, bool announced)
{
	List	 *gone = NIL;
	ListCell *cell;

	foreach(cell, RuntimeNodes(database->runtime))
	{
		NodeStatus node = GetNodeStatus(lfirst(cell));

		if ((node.owner || announced) && node.id != CALLER_NODE_ID &&
			FindNodeById(topology, node.id) == NO_NODE)
			gone = lappend(gone, lfirst(cell));
	}
	foreach(cell, gone)
	{
		LiveNode *live = NodeOwner(lfirst(cell));

		if (live == NULL)
			continue;
		WakeAll(&live->sleepers);
		RuntimeSetNodeOwner(lfirst(cell), NULL);
		pfree(live);
	}
	RuntimeRemoveNodes(database->runtime, gone, RuntimeNow());
}

void
ReplaceNodes(Database *database, StringInfo command, bool announced)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler nodes", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Topology	 *topology = ReadTopology(command);
	ClusterNode	 *by_name = palloc(sizeof(ClusterNode) * topology->nnodes);

	MemoryContextSwitchTo(caller);
	for (int n = 0; n < topology->nnodes; n++)
		by_name[n] = topology->nodes[n];
	qsort(by_name, topology->nnodes, sizeof(ClusterNode), CompareNames);

	/* New nodes go first, so that the work of those that are gone can move. */
	RuntimeUpdateNodes(database->runtime, topology->nodes, topology->nnodes,
					   RuntimeNow());
	AddLiveNodes(database, topology);
	RemoveOtherNodes(database, topology, announced);

	if (database->nodes_context)
		MemoryContextDelete(database->nodes_context);
	MemoryContextSetParent(context, database->context);
	database->nodes_context = context;
	database->nnodes = topology->nnodes;
	database->nodes = by_name;
}

void
RemoveAllNodes(Database *database)
{
	RemoveOtherNodes(database, &(Topology){0}, true);
	database->nnodes = 0;
}

RunNode *
GetNode(Database *database, const char *name)
{
	ClusterNode	 key = {.name = name};
	ClusterNode *node = NULL;

	if (database->nnodes > 0)
		node = bsearch(&key, database->nodes, database->nnodes,
					   sizeof(ClusterNode), CompareNames);
	if (node == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("node \"%s\" does not exist", name),
				errhint("A new node takes work once it is committed."));
	return RuntimeFindNode(database->runtime, node->id);
}

void
WakeReadyNodes(Database *database)
{
	RunNode *node;

	while ((node = RuntimeNextReadyNode(database->runtime)) != NULL)
	{
		LiveNode *live = NodeOwner(node);

		if (live)
			WakeFirst(&live->sleepers);
	}
}
