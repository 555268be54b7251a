/*
 * node.c
 *	  The nodes that queries share, and how groups divide a node's time.
 *
 * Each group has a queue of its own on a node.  The group that has had the
 * least time for its weight goes next, and one that had no work saves up no
 * credit: start-time fair queueing (Goyal, Vin and Cheng, 1996).
 */
#include "postgres.h"

#include "runtime/internal.h"

/* A group's quanta are taken to last this long, until it has reported some. */
#define FIRST_QUANTUM NS_PER_MS

/* Even a quantum that is reported as instant costs its group this much. */
#define LEAST_QUANTUM 1000

/* Moves a node to the idle or the ready ones, or with NULL to neither. */
void
ListNode(RunNode *node, dlist_head *list)
{
	if (node->list == list)
		return;
	if (node->list)
		dlist_delete(&node->link);
	node->list = list;
	if (list)
		dlist_push_tail(list, &node->link);
}

/* The shared node, sized by the latest description of it. */
RunNode *
EnterNode(Runtime *runtime, const ClusterNode *described)
{
	int		 threads = runtime->options.max_worker_threads;
	bool	 found;
	RunNode *node =
		hash_search(runtime->nodes, &described->id, HASH_ENTER, &found);

	if (!found)
	{
		*node = (RunNode){.id = described->id,
						  .runtime = runtime,
						  .state = described->state,
						  .heard_at = runtime->now};
		ListNode(node, &runtime->idle_nodes);
	}
	node->workers =
		threads > 0 ? threads : 2 * Min(described->cores, PG_INT32_MAX / 4);
	return node;
}

static void
FreeShare(Share *share)
{
	dlist_delete(&share->link);
	DispatcherFree(&share->dispatcher);
	pfree(share);
}

/* Frees a node if it was removed, and no running query knows it. */
void
ReleaseNode(RunNode *node)
{
	if (!node->removed || node->queries > 0)
		return;
	while (!dlist_is_empty(&node->shares))
		FreeShare(dlist_head_element(Share, link, &node->shares));
	ListNode(node, NULL);
	hash_search(node->runtime->nodes, &node->id, HASH_REMOVE, NULL);
}

static Share *
MakeShare(const RunNode *node, const char *group, MemoryContext context)
{
	const Options	*options = &node->runtime->options;
	DispatcherConfig config = {
		.min_drivers =
			options->min_drivers > 0 ? options->min_drivers : 2 * node->workers,
		.guaranteed_per_set = options->min_drivers_per_task,
		.max_per_set = options->max_drivers_per_task,
		.multiplier = options->level_time_multiplier,
		.on_demand = !node->runtime->counts_workers};
	size_t length = strlen(group);
	Share *share =
		MemoryContextAllocZero(context, offsetof(Share, group) + length + 1);

	DispatcherInit(&share->dispatcher, &config, context);
	share->quantum = FIRST_QUANTUM;
	memcpy(share->group, group, length + 1);
	return share;
}

static Share *
ShareOf(RunNode *node, const RunQuery *query)
{
	dlist_iter iter;
	Share	  *share;

	if (query->has_own_workers)
		return MakeShare(node, "", query->context);
	dlist_foreach(iter, &node->shares)
	{
		share = dlist_container(Share, link, iter.cur);
		if (strcmp(share->group, query->group) == 0)
			return share;
	}
	share = MakeShare(node, query->group, node->runtime->context);
	dlist_push_tail(&node->shares, &share->link);
	return share;
}

/* How many drivers a set of them starts out by opening. */
int
OpenDrivers(const Site *site)
{
	int given = site->query->options->initial_splits_per_node;

	return given > 0 ? given : site->node->workers;
}

Site *
SiteOn(RunQuery *query, NodeIndex index)
{
	QueryNode *node = &query->nodes[index];
	Site	  *site = node->site;

	if (site)
		return site;
	site = PoolAlloc(query, &query->site_pool, sizeof(Site));
	site->query = query;
	site->node = node->node;
	site->index = index;
	site->keeps_until = query->runtime->now;
	site->account = PoolAlloc(query, &query->account_pool, sizeof(Account));
	site->account->pooled = query->options->fairness == FAIR_TO_QUERIES;
	site->share = ShareOf(node->node, query);
	QueryAppend(query, &query->sites, site);
	site->share->weight = query->group_weight;
	site->share->queries++;
	DriverSetInit(&site->tasks, &site->share->dispatcher, site->account,
				  OpenDrivers(site));
	node->site = site;
	return site;
}

/* NO_NODE if the query does not know the node. */
NodeIndex
IndexOfNode(const RunQuery *query, int64 node_id)
{
	Topology  bound = *query->problem->topology;
	NodeIndex index;

	/* Those that joined later need not be in the order of their ids. */
	bound.nnodes = query->problem->nbound;
	index = FindNodeById(&bound, node_id);
	for (int n = bound.nnodes; n < query->nnodes && index == NO_NODE; n++)
		index = query->nodes[n].node->id == node_id ? n : NO_NODE;
	return index;
}

/* Lets go of the nodes of a query that has no work left on them. */
void
ReleaseNodes(RunQuery *query)
{
	for (int n = 0; n < query->nnodes; n++)
	{
		QueryNode *node = &query->nodes[n];
		Share	  *share = node->site ? node->site->share : NULL;

		if (share && --share->queries == 0 && share->group[0] != '\0' &&
			!query->has_own_workers)
			FreeShare(share);
		node->node->queries--;
		ReleaseNode(node->node);
	}
}

/* How long the query's work waits before an idle node may take it, or NEVER. */
int64
StealingDelay(const RunQuery *query, bool for_newcomer)
{
	const Options *options = query->options;

	if (for_newcomer)
		return 0;
	if (options->locality_wait < 0 ||
		(options->policy != POLICY_BALANCED && !query->has_own_workers))
		return NEVER;
	return options->locality_wait * NS_PER_MS;
}

/* The site has work that other nodes have not yet looked at. */
void
OfferToThieves(Site *site)
{
	RunQuery *query = site->query;

	if (site->useless_to)
		bms_free(site->useless_to);
	site->useless_to = NULL;
	HastenTimer(&query->offer_timer,
				TimeAfter(query->runtime->now,
						  StealingDelay(query, query->has_newcomers)));
}

/* The share whose work a free worker should take, or NULL if none has any. */
Share *
NeediestShare(RunNode *node)
{
	Share	  *best = NULL;
	dlist_iter iter;

	dlist_foreach(iter, &node->shares)
	{
		Share *share = dlist_container(Share, link, iter.cur);

		if (DispatcherHasWork(&share->dispatcher) &&
			(best == NULL || share->pass < best->pass))
			best = share;
	}
	return best;
}

/*
 * Charges a take as a usual quantum, so that workers who ask at the same moment
 * do not all serve one group.  Returns the charge.
 */
int64
PrepayShare(RunNode *node, Share *share)
{
	node->pass = share->pass = Max(share->pass, node->pass);
	share->pass += (double) share->quantum / share->weight;
	return share->quantum;
}

void
ChargeShare(Share *share, int64 used, int64 prepaid)
{
	used = Max(used, LEAST_QUANTUM);
	share->pass += (double) (used - prepaid) / share->weight;
	share->quantum += (used - share->quantum) / 4;
}
