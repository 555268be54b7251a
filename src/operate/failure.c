/*
 * failure.c
 *	  What the failure of each node and location would cost.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "operate/failure.h"
#include "operate/locations.h"
#include "operate/survivors.h"

typedef struct Assessment
{
	const Topology	   *topology;
	const LocationTree *tree;
	FailureImpact	   *impacts; /* the nodes', then the locations' */
} Assessment;

/* The root has no impact of its own, so locations count from 1. */
static FailureImpact *
LocationImpact(const Assessment *assessment, int location)
{
	return &assessment->impacts[assessment->topology->nnodes + location - 1];
}

/* The narrowest location that holds all the nodes */
static int
CommonLocation(const LocationTree *tree, const NodeIndex *nodes, int count)
{
	int common = tree->location_of[nodes[0]];

	for (int i = 1; i < count; i++)
	{
		while (LocationAtDepth(tree, nodes[i], tree->locations[common].depth) !=
			   common)
			common = tree->locations[common].parent;
	}
	return common;
}

static void
AddLosses(FailureImpact *impact, const FailureImpact *losses)
{
	impact->lost_shards += losses->lost_shards;
	impact->lost_bytes += losses->lost_bytes;
	impact->unreadable_shards += losses->unreadable_shards;
}

/* Add the losses to each failure that would take all of these nodes. */
static void
ChargeFailures(Assessment *assessment, const NodeIndex *nodes, int count,
			   FailureImpact losses)
{
	const LocationTree *tree = assessment->tree;

	if (count == 0)
		return;
	if (count == 1)
		AddLosses(&assessment->impacts[nodes[0]], &losses);
	for (int l = CommonLocation(tree, nodes, count); l != ROOT_LOCATION;
		 l = tree->locations[l].parent)
		AddLosses(LocationImpact(assessment, l), &losses);
}

static void
CountLosses(Assessment *assessment, const Inventory *inventory)
{
	const Topology *topology = assessment->topology;
	NodeIndex	   *nodes = palloc(sizeof(NodeIndex) * topology->nnodes);

	for (int s = 0; s < inventory->nshards; s++)
	{
		const StoredShard *shard = &inventory->shards[s];
		int64 bytes = SplitBytes(&shard->map->shards, shard->position);
		int	  count = 0;

		CHECK_FOR_INTERRUPTS();
		for (int r = 0; r < shard->nreplicas; r++)
		{
			if (ReplicaIsHealthy(shard, r) &&
				topology->nodes[shard->replicas[r]].state != NODE_DOWN)
				nodes[count++] = shard->replicas[r];
		}
		ChargeFailures(
			assessment, nodes, count,
			(FailureImpact){.lost_shards = 1, .lost_bytes = Max(bytes, 0)});

		count = ListReaders(topology, shard, nodes);
		ChargeFailures(assessment, nodes, count,
					   (FailureImpact){.unreadable_shards = 1});
	}
}

FailureImpact *
AssessFailures(const Topology *topology, int *count)
{
	const Inventory	   *inventory = TakeInventory(topology);
	const LocationTree *tree = BuildLocationTree(topology);
	Survivors		   *survivors = BeginSurvivors(topology, inventory);
	Assessment			assessment = {topology, tree, NULL};

	*count = topology->nnodes + tree->nlocations - 1;
	assessment.impacts = palloc0(sizeof(FailureImpact) * *count);
	CountLosses(&assessment, inventory);

	for (int n = 0; n < topology->nnodes; n++)
	{
		FailureImpact *impact = &assessment.impacts[n];

		impact->target = topology->nodes[n].name;
		impact->busiest =
			BusiestSurvivor(survivors, &n, 1, &impact->busiest_weight);
	}
	for (int l = 1; l < tree->nlocations; l++)
	{
		const Location *location = &tree->locations[l];
		FailureImpact  *impact = LocationImpact(&assessment, l);

		impact->target = location->path;
		impact->is_location = true;
		impact->busiest =
			BusiestSurvivor(survivors, tree->members + location->first,
							location->count, &impact->busiest_weight);
	}
	return assessment.impacts;
}
