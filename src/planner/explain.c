/*
 * explain.c
 *	  Fragments, exchanges, nodes and instances, in any format of EXPLAIN.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "planner/explain.h"

typedef struct Listing
{
	ExplainState   *es;
	const Recipe   *recipe;
	const Topology *topology;
	List		   *attempts;
} Listing;

static bool
ReadsShard(const PlanScan *scan, int64 id)
{
	for (int i = 0; i < scan->nshards; i++)
	{
		if (scan->shards[i] == id)
			return true;
	}
	return scan->nshards < 0;
}

/* Adds the nodes that hold a shard which the scan reads. */
static Bitmapset *
AddHosts(Bitmapset *hosts, const Topology *topology, const PlanScan *scan)
{
	const ShardMap *map = topology->maps[scan->relation_index];

	for (int shard = 0; map != NULL && shard < map->nshards; shard++)
	{
		if (scan->nshards < map->nshards &&
			!ReadsShard(scan, map->shards.shard_ids[shard]))
			continue;
		for (uint32 i = map->replica_start[shard];
			 i < map->replica_start[shard + 1]; i++)
			hosts = bms_add_member(
				hosts,
				FindNodeById(topology,
							 map->node_ids[ReplicaSlot(map->replicas[i])]));
	}
	return hosts;
}

/* Those that it may run on; which do is decided when it runs. */
static List *
NodeNames(const Topology *topology, const PlanFragment *fragment)
{
	Bitmapset *hosts = NULL;
	List	  *names = NIL;

	for (int i = 0; i < fragment->nscans; i++)
		hosts = AddHosts(hosts, topology, fragment->scans[i]);
	for (int i = 0; i < topology->nnodes; i++)
	{
		const ClusterNode *node = &topology->nodes[i];

		if (node->state == NODE_ACTIVE && node->server != NULL &&
			(fragment->nscans == 0 || bms_is_member(i, hosts)))
			names = lappend(names, (char *) node->name);
	}
	return names;
}

static List *
ScanNames(const Topology *topology, const PlanFragment *fragment)
{
	List *names = NIL;

	for (int i = 0; i < fragment->nscans; i++)
	{
		const PlanScan *scan = fragment->scans[i];
		const ShardMap *map = topology->maps[scan->relation_index];
		int				all = map ? map->nshards : 0;

		names = lappend(names,
						psprintf("#%d %s (%d of %d shards)", scan->id,
								 scan->relation,
								 scan->nshards < 0 ? all : scan->nshards, all));
	}
	return names;
}

static List *
ExchangeNames(const QueryPlan *plan, const PlanFragment *fragment)
{
	List *names = NIL;

	for (int i = 0; i < fragment->nexchanges; i++)
	{
		const PlanExchange *exchange = fragment->exchanges[i];

		names = lappend(names, psprintf("#%d %s from fragment %d", exchange->id,
										ExchangeKindNames[exchange->kind],
										plan->fragments[exchange->from[0]].id));
	}
	return names;
}

static void
ExplainAttempt(const AttemptFigures *attempt, ExplainState *es)
{
	const char *node = attempt->node ? attempt->node : "coordinator";

	if (es->format == EXPLAIN_FORMAT_TEXT)
	{
		StringInfo line = makeStringInfo();

		appendStringInfo(line, "node=%s attempt=%d rows=%lld bytes=%lld", node,
						 attempt->attempt, (long long) attempt->rows,
						 (long long) attempt->bytes);
		if (es->timing)
			appendStringInfo(line, " time=%.3f", attempt->milliseconds);
		if (attempt->error != NULL)
			appendStringInfo(line, " failed: %s", attempt->error);
		ExplainPropertyText(psprintf("Instance %d", attempt->instance),
							line->data, es);
		return;
	}
	ExplainOpenGroup("Instance", NULL, true, es);
	ExplainPropertyInteger("Instance", NULL, attempt->instance, es);
	ExplainPropertyText("Node", node, es);
	ExplainPropertyInteger("Attempt", NULL, attempt->attempt, es);
	ExplainPropertyInteger("Rows", NULL, attempt->rows, es);
	ExplainPropertyInteger("Bytes", NULL, attempt->bytes, es);
	if (es->timing)
		ExplainPropertyFloat("Time", "ms", attempt->milliseconds, 3, es);
	ExplainPropertyBool("Accepted", attempt->accepted, es);
	if (attempt->error != NULL)
		ExplainPropertyText("Error", attempt->error, es);
	ExplainCloseGroup("Instance", NULL, true, es);
}

static void
ExplainUnlessEmpty(const char *label, List *names, ExplainState *es)
{
	if (names != NIL)
		ExplainPropertyList(label, names, es);
}

static void
ExplainFragment(const Listing *listing, const QueryPlan *plan,
				const PlanFragment *fragment)
{
	ExplainState *es = listing->es;
	const char	 *partitioning = PartitioningNames[fragment->partitioning];
	Query		 *local = list_nth(listing->recipe->queries, fragment->id);
	int			  indent = es->format == EXPLAIN_FORMAT_TEXT;

	ExplainOpenGroup("Fragment", NULL, true, es);
	if (es->format == EXPLAIN_FORMAT_TEXT)
		ExplainPropertyText(psprintf("Fragment %d", fragment->id), partitioning,
							es);
	else
	{
		ExplainPropertyInteger("Id", NULL, fragment->id, es);
		ExplainPropertyText("Partitioning", partitioning, es);
	}

	es->indent += indent;
	ExplainUnlessEmpty("Scans", ScanNames(listing->topology, fragment), es);
	ExplainUnlessEmpty("Exchanges", ExchangeNames(plan, fragment), es);
	if (fragment->label != NULL)
		ExplainPropertyText("Rules", fragment->label, es);
	if (local == NULL)
		ExplainUnlessEmpty("Nodes", NodeNames(listing->topology, fragment), es);
	if (es->verbose)
		ExplainPropertyText("SQL", local ? FragmentSql(local) : fragment->sql,
							es);
	if (es->analyze)
	{
		ExplainOpenGroup("Instances", "Instances", false, es);
		foreach_ptr(AttemptFigures, attempt, listing->attempts)
		{
			if (attempt->fragment_id == fragment->id)
				ExplainAttempt(attempt, es);
		}
		ExplainCloseGroup("Instances", "Instances", false, es);
	}
	es->indent -= indent;
	ExplainCloseGroup("Fragment", NULL, true, es);
}

void
ExplainRun(RecipeRun *run, int input, List *values, ExplainState *es)
{
	const QueryPlan *plan =
		run->execution ? run->plan : InstantiatePlan(&run->recipe, values);
	const PlanExchange *exchange = FindInput(plan, input);
	Listing				listing = {es, &run->recipe};
	List			   *rewrites = NIL;

	ExplainPropertyInteger("Reads Fragment", NULL,
						   plan->fragments[exchange ? exchange->from[0] : 0].id,
						   es);
	if (run->explained)
		return;
	run->explained = true;

	foreach_node(String, name, run->recipe.rewrites)
		rewrites = lappend(rewrites, strVal(name));
	ExplainUnlessEmpty("Rewrites", rewrites, es);
	listing.topology = LoadTopologyUnchecked(plan->relations, plan->nrelations);
	if (run->execution != NULL)
		listing.attempts = ListAttempts(run->execution);

	/* The root, fragment 0, is the plan around this scan. */
	ExplainOpenGroup("Fragments", "Fragments", false, es);
	for (int i = 0; i < plan->nfragments; i++)
	{
		if (plan->fragments[i].id > 0)
			ExplainFragment(&listing, plan, &plan->fragments[i]);
	}
	ExplainCloseGroup("Fragments", "Fragments", false, es);
}
