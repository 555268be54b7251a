/*
 * membership.c
 *	  Nodes that come, go, drain or fall silent while queries run.
 */
#include "postgres.h"

#include "runtime/internal.h"

typedef struct StateChange
{
	RunNode *node;
	int		 position; /* in the update's nodes */
	bool	 was_active;
} StateChange;

typedef struct Update
{
	RunQuery		  *query;
	const ClusterNode *nodes;
	List			  *changes;
} Update;

/* Has the query's fragments take account of its nodes as they are now. */
void
ReviewNodes(RunQuery *query)
{
	ListCell *cell;

	for (int f = 0; f < query->problem->plan->nfragments; f++)
	{
		query->fragments[f].nodes_changed = true;
		WakeFragment(&query->fragments[f]);
	}
	foreach(cell, query->sites)
		OfferToThieves(lfirst(cell));
}

/* It has missed the placement, so it may take its share without waiting. */
static void
Welcome(RunQuery *query, NodeIndex node)
{
	query->nodes[node].newcomer = query->has_newcomers = true;
}

static NodeIndex
Join(RunQuery *query, RunNode *node, const ClusterNode *nodes, int position)
{
	ClusterNode described = nodes[position];

	if (described.is_standby)
	{
		described.primary = IndexOfNode(query, nodes[described.primary].id);
		described.is_standby = described.primary != NO_NODE;
	}
	query->nodes =
		repalloc(query->nodes, sizeof(QueryNode) * (query->nnodes + 1));
	AdmitNode(query->schedule, &described);
	query->nodes[query->nnodes++] = (QueryNode){.node = node};
	node->queries++;
	for (int f = 0; f < query->problem->plan->nfragments; f++)
	{
		if (query->fragments[f].by_node)
			pfree(query->fragments[f].by_node);
		query->fragments[f].by_node = NULL;
	}
	return query->nnodes - 1;
}

static void
UpdateQuery(void *argument)
{
	const Update *update = argument;
	RunQuery	 *query = update->query;
	bool		  affected = false;
	ListCell	 *cell;

	foreach(cell, update->changes)
	{
		const StateChange *change = lfirst(cell);
		NodeIndex		   index = IndexOfNode(query, change->node->id);
		bool			   is_active = change->node->state == NODE_ACTIVE;

		if (index == NO_NODE && is_active && !query->has_own_workers &&
			query->nnodes < MAX_NODES)
			index = Join(query, change->node, update->nodes, change->position);
		else if (index == NO_NODE || (is_active && change->was_active))
			continue;
		if (is_active)
			Welcome(query, index);
		affected = true;
	}
	if (affected)
		ReviewNodes(query);
}

static List *
AppendChange(List *changes, RunNode *node, int position, NodeState state)
{
	StateChange *change = palloc(sizeof(StateChange));

	*change = (StateChange){node, position, node->state == NODE_ACTIVE};
	changes = lappend(changes, change);
	node->state = state;
	node->announced = true;
	return changes;
}

static void
UpdateQueries(Runtime *runtime, const ClusterNode *nodes, List *changes)
{
	dlist_mutable_iter iter;

	if (changes == NIL)
		return;
	dlist_foreach_modify(iter, &runtime->queries)
	{
		RunQuery *query = dlist_container(RunQuery, link, iter.cur);

		RunGuarded(query, NULL, UpdateQuery, &(Update){query, nodes, changes});
	}
	list_free_deep(changes);
	Settle(runtime);
}

void
RuntimeUpdateNodes(Runtime *runtime, const ClusterNode *nodes, int count,
				   int64 now)
{
	List *changes = NIL;

	SetClock(runtime, now);
	for (int n = 0; n < count; n++)
	{
		RunNode *node = EnterNode(runtime, &nodes[n]);

		node->removed = false;
		if (!node->announced || node->state != nodes[n].state)
			changes = AppendChange(changes, node, n, nodes[n].state);
	}
	UpdateQueries(runtime, nodes, changes);
}

void
RuntimeRemoveNodes(Runtime *runtime, List *nodes, int64 now)
{
	List	 *changes = NIL;
	ListCell *cell;

	SetClock(runtime, now);
	foreach(cell, nodes)
		changes = AppendChange(changes, lfirst(cell), UNKNOWN, NODE_DOWN);
	UpdateQueries(runtime, NULL, changes);
	foreach(cell, nodes)
	{
		RunNode *node = lfirst(cell);

		node->removed = true;
		node->owner = NULL;
		ListNode(node, NULL);
		ReleaseNode(node);
	}
}

void
RuntimeSetOwnWorkers(RunQuery *query, const int *workers, int64 now)
{
	if (query->state >= QUERY_FINISHED)
		return;
	SetClock(query->runtime, now);
	for (int n = 0; n < query->nnodes; n++)
		query->nodes[n].own_workers = workers[n];
	ReviewNodes(query);
	Settle(query->runtime);
}

RunNode *
RuntimeFindNode(Runtime *runtime, int64 node_id)
{
	RunNode *node = hash_search(runtime->nodes, &node_id, HASH_FIND, NULL);

	return node && !node->removed ? node : NULL;
}

void
RuntimeSetNodeOwner(RunNode *node, void *owner)
{
	node->owner = owner;
}

RunNode *
RuntimeNextReadyNode(Runtime *runtime)
{
	RunNode *node;

	if (dlist_is_empty(&runtime->ready_nodes))
		return NULL;
	node = dlist_head_element(RunNode, link, &runtime->ready_nodes);
	ListNode(node, NULL);
	return node;
}

/* The query's silence timer. */
void
CheckForSilence(void *argument)
{
	RunQuery *query = argument;
	bool	  found = false;
	ListCell *cell;

	foreach(cell, query->sites)
	{
		Site *site = lfirst(cell);
		int64 deadline = Max(site->node->heard_at, site->offered_since) +
						 query->options->node_silence * NS_PER_MS;

		if (site->offered == 0)
			continue;
		if (deadline > query->runtime->now)
			HastenTimer(&query->silence_timer, deadline);
		else
			found = query->nodes[site->index].silent = site->node->silent =
				true;
	}
	if (found)
		ReviewNodes(query);
}

/* A worker of the node has called. */
void
HearFrom(RunNode *node)
{
	dlist_iter iter;

	node->heard_at = node->runtime->now;
	if (!node->silent)
		return;
	node->silent = false;
	dlist_foreach(iter, &node->runtime->queries)
	{
		RunQuery *query = dlist_container(RunQuery, link, iter.cur);
		NodeIndex index = IndexOfNode(query, node->id);

		if (index == NO_NODE || !query->nodes[index].silent)
			continue;
		query->nodes[index].silent = false;
		Welcome(query, index);
		ReviewNodes(query);
	}
}
