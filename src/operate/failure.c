/*
 * failure.c
 *	  What the failure of each node and location would cost.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "operate/failure.h"
#include "operate/survivors.h"
#include "schedule/locations.h"

typedef struct Assessment
{
	const Topology	   *topology;
	const LocationTree *tree;
	FailureImpact	   *impacts; /* the nodes', then the locations' */
	int *copies; /* by location, for ChargeMajority(); all 0 between calls */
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

	for (int i = 1; i < count && common != ROOT_LOCATION; i++)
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

/*
 * Counts the shard as unwritable for each failure that would leave it without a
 * majority.  "intact" lists the nodes that have a healthy replica and are not
 * down.  A standby has no vote.
 */
static void
ChargeMajority(Assessment *assessment, const StoredShard *shard,
			   const NodeIndex *intact, int nintact)
{
	const ClusterNode  *nodes = assessment->topology->nodes;
	const LocationTree *tree = assessment->tree;
	int					voters = 0;
	int					spare = 0;

	for (int r = 0; r < shard->nreplicas; r++)
		voters += !nodes[shard->replicas[r]].is_standby;
	for (int i = 0; i < nintact; i++)
		spare += !nodes[intact[i]].is_standby;
	spare -= voters / 2 + 1;

	for (int i = 0; spare >= 0 && i < nintact; i++)
	{
		if (nodes[intact[i]].is_standby)
			continue;
		assessment->impacts[intact[i]].unwritable_shards += spare == 0;
		for (int l = tree->location_of[intact[i]]; l != ROOT_LOCATION;
			 l = tree->locations[l].parent)
			LocationImpact(assessment, l)->unwritable_shards +=
				assessment->copies[l]++ == spare;
	}
	for (int i = 0; i < nintact; i++)
	{
		for (int l = tree->location_of[intact[i]]; l != ROOT_LOCATION;
			 l = tree->locations[l].parent)
			assessment->copies[l] = 0;
	}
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
		ChargeMajority(assessment, shard, nodes, count);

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
	Assessment			assessment = {topology, tree, NULL,
									  palloc0(sizeof(int) * tree->nlocations)};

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
