/*
 * eligibility.c
 *	  Which nodes get new work, and why the others do not.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/bind/eligibility.h"

/* The nodes that one error message describes. */
#define MAX_NODES_DESCRIBED 20

/* How the label begins that names a node's StarRocks warehouse. */
#define WAREHOUSE "warehouse:"

void
CheckNodeNames(const Topology *topology, const Options *options)
{
	ListCell *cell;

	foreach(cell, options->exclude)
	{
		const char *name = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (FindNodeByName(topology, name) == NO_NODE)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("node \"%s\" in option \"exclude\" does not exist",
						   name));
	}
}

static bool
HasLabel(const ClusterNode *node, const char *label)
{
	for (int i = 0; i < node->nlabels; i++)
	{
		if (strcmp(node->labels[i], label) == 0)
			return true;
	}
	return false;
}

/* The reasons that hold even for the work that only a coordinator can do. */
static const char *
WhyNodeIsBarred(const ClusterNode *node, const Options *options)
{
	static const char *const States[] = {
		[NODE_DRAINING] = "is draining",
		[NODE_BLACKLISTED] = "is blacklisted",
		[NODE_DOWN] = "is down",
	};
	ListCell *cell;

	if (node->state != NODE_ACTIVE)
		return States[node->state];
	foreach(cell, options->exclude)
	{
		if (strcmp(node->name, lfirst(cell)) == 0)
			return "is excluded";
	}
	foreach(cell, options->exclude_locations)
	{
		if (LocationIsWithin(node->location, lfirst(cell)))
			return "is in an excluded location";
	}
	return NULL;
}

static bool
AsksForLabel(const Options *options, const char *label)
{
	ListCell *cell;

	foreach(cell, options->labels)
	{
		if (strcmp(label, lfirst(cell)) == 0)
			return true;
	}
	return false;
}

const char *
WhyLabelsDiffer(const ClusterNode *node, const Options *options)
{
	ListCell *cell;

	foreach(cell, options->labels)
	{
		if (!HasLabel(node, lfirst(cell)))
			return psprintf("lacks label \"%s\"", (char *) lfirst(cell));
	}

	/* A query runs in StarRocks' default warehouse, unless it names another. */
	for (int i = 0; i < node->nlabels; i++)
	{
		const char *label = node->labels[i];

		if (strncmp(label, WAREHOUSE, strlen(WAREHOUSE)) == 0 &&
			strcmp(label, WAREHOUSE "default_warehouse") != 0 &&
			!AsksForLabel(options, label))
			return psprintf(
				"has label \"%s\", which option \"labels\" does not ask for",
				label);
	}
	return NULL;
}

const char *
WhyNodeIsOut(const ClusterNode *node, const Options *options)
{
	const char *reason = WhyNodeIsBarred(node, options);

	if (reason || (reason = WhyLabelsDiffer(node, options)))
		return reason;
	if (options->max_lag >= 0 && node->lag > (int64) options->max_lag * 1000)
		return "lags by more than max_lag";
	return IsWorker(node, options) ? NULL
								   : "is a coordinator that is not included";
}

bool
IsUsableCoordinator(const ClusterNode *node, const Options *options)
{
	return node->role == ROLE_COORDINATOR &&
		   WhyNodeIsBarred(node, options) == NULL;
}

bool
IsPreferredNode(const ClusterNode *node, const Options *options)
{
	return options->prefer_location[0] == '\0' ||
		   LocationIsWithin(node->location, options->prefer_location);
}

NodeSet *
EligibleNodes(const Topology *topology, const Options *options)
{
	bool *member = palloc(topology->nnodes);

	CheckNodeNames(topology, options);
	for (int node = 0; node < topology->nnodes; node++)
	{
		CHECK_FOR_INTERRUPTS();
		member[node] = WhyNodeIsOut(&topology->nodes[node], options) == NULL;
	}
	return MakeNodeSet(member, topology->nnodes);
}

bool
HasCoordinator(const Topology *topology)
{
	for (int node = 0; node < topology->nnodes; node++)
	{
		if (topology->nodes[node].role == ROLE_COORDINATOR)
			return true;
	}
	return false;
}

void
AppendNodeSentence(StringInfo detail, const char *name, const char *predicate)
{
	appendStringInfo(detail, "%sNode \"%s\" %s.", detail->len > 0 ? " " : "",
					 name, predicate);
}

void
AppendWhyReplicasAreOut(StringInfo detail, const Topology *topology,
						const Options *options, const ShardMap *map, int shard)
{
	if (map->replica_start[shard] == map->replica_start[shard + 1])
		appendStringInfo(detail, "%sThe shard has no replica.",
						 detail->len > 0 ? " " : "");

	for (uint32 r = map->replica_start[shard];
		 r < map->replica_start[shard + 1]; r++)
	{
		NodeIndex node = FindNodeById(
			topology, map->node_ids[ReplicaSlot(map->replicas[r])]);
		const char *reason;

		if (node == NO_NODE)
			continue;
		reason = WhyNodeIsOut(&topology->nodes[node], options);
		if (reason == NULL && (map->replicas[r] & REPLICA_UNHEALTHY))
			reason = "has an unhealthy replica";
		if (reason)
			AppendNodeSentence(detail, topology->nodes[node].name, reason);
	}
}

void
AppendWhyNodesAreOut(StringInfo detail, const Topology *topology,
					 const Options *options)
{
	int out = 0;

	if (topology->nnodes == 0)
		appendStringInfoString(detail, "The catalog has no nodes.");

	for (int node = 0; node < topology->nnodes; node++)
	{
		const char *reason = WhyNodeIsOut(&topology->nodes[node], options);

		if (reason && ++out <= MAX_NODES_DESCRIBED)
			AppendNodeSentence(detail, topology->nodes[node].name, reason);
	}
	if (out > MAX_NODES_DESCRIBED)
		appendStringInfo(detail, " %d more are out.",
						 out - MAX_NODES_DESCRIBED);
}
