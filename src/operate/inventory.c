/*
 * inventory.c
 *	  Lists every shard that the nodes store, of all relations.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "common/array.h"
#include "common/hash.h"
#include "common/limits.h"
#include "operate/inventory.h"

/* Shards with equal keys must stay together. */
typedef struct BucketKey
{
	Hash128 group;		 /* of the colocation group's name, or zeros */
	uint64	nodes;		 /* see TabletNodes() */
	int64	relation_id; /* 0 in a group */
	int32	bucket_count;
	int32	bucket;
} BucketKey;

typedef struct BucketUnit
{
	BucketKey key;
	int		  unit;
} BucketUnit;

static BucketKey
FamilyKey(const ShardMap *map)
{
	BucketKey	key = {0};
	const char *group = map->colocation_group;

	if (group != NULL)
		key.group = Murmur3(group, strlen(group));
	else
		key.relation_id = map->id;
	return key;
}

static int
FindUnit(Inventory *inventory, HTAB *buckets, const BucketKey *key)
{
	BucketUnit *entry;
	bool		found;

	if (key->bucket == UNKNOWN)
		return inventory->nunits++;
	entry = hash_search(buckets, key, HASH_ENTER, &found);
	if (!found)
		entry->unit = inventory->nunits++;
	return entry->unit;
}

/* The map's replicas, as positions in the topology */
static NodeIndex *
ResolveReplicas(const Topology *topology, const ShardMap *map)
{
	uint32	   count = map->replica_start[map->nshards];
	NodeIndex *replicas = AllocArray(NodeIndex, count);
	NodeIndex *slots = AllocArray(NodeIndex, map->nnodes);

	for (int slot = 0; slot < map->nnodes; slot++)
	{
		slots[slot] = FindNodeById(topology, map->node_ids[slot]);
		if (slots[slot] == NO_NODE)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg(
					"relation \"%s\" has a replica on node %lld, which does not exist",
					map->name, (long long) map->node_ids[slot]));
	}
	for (uint32 r = 0; r < count; r++)
		replicas[r] = slots[ReplicaSlot(map->replicas[r])];
	pfree(slots);
	return replicas;
}

/*
 * Outside a colocation group, an engine lays out each partition's tablets on
 * their own.  So those of one bucket are kept together only if they lie
 * together now.  Returns a hash of such a shard's nodes, and 0 for any other.
 */
static uint64
TabletNodes(const StoredShard *shard)
{
	if (shard->map->colocation_group ||
		SplitPath(&shard->map->shards, shard->position))
		return 0;
	return Murmur3((const char *) shard->replicas,
				   sizeof(NodeIndex) * shard->nreplicas)
		.first;
}

static void
AddRelation(Inventory *inventory, HTAB *buckets, const Topology *topology,
			const ShardMap *map)
{
	const NodeIndex *replicas = ResolveReplicas(topology, map);
	BucketKey		 key = FamilyKey(map);

	for (int p = 0; p < map->npartitions; p++)
	{
		const ShardPartition *partition = &map->partitions[p];

		key.bucket_count = partition->bucket_count;
		for (int i = partition->first; i < partition->first + partition->count;
			 i++)
		{
			StoredShard *shard = &inventory->shards[inventory->nshards++];

			CHECK_FOR_INTERRUPTS();
			*shard =
				(StoredShard){.map = map,
							  .replicas = replicas + map->replica_start[i],
							  .weight = SplitBytes(&map->shards, i),
							  .position = i,
							  .nreplicas = (int) (map->replica_start[i + 1] -
												  map->replica_start[i])};
			key.bucket = SplitBucket(&map->shards, i);
			key.nodes = key.bucket == UNKNOWN ? 0 : TabletNodes(shard);
			shard->unit = FindUnit(inventory, buckets, &key);
		}
	}
}

static void
AddWeight(int64 *total, int64 weight, int copies)
{
	if (copies > 0 && weight > (MAX_TOTAL_WEIGHT - *total) / copies)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("total size of all replicas exceeds %lld bytes",
					   (long long) MAX_TOTAL_WEIGHT));
	*total += weight * copies;
}

/* Turn sizes into weights, as scheduling does. */
static void
WeighShards(Inventory *inventory)
{
	int64 known = 0;
	int64 nknown = 0;
	int64 total = 0;

	for (int s = 0; s < inventory->nshards; s++)
	{
		if (inventory->shards[s].weight == UNKNOWN)
			continue;
		AddWeight(&known, inventory->shards[s].weight, 1);
		nknown++;
	}
	for (int s = 0; s < inventory->nshards; s++)
	{
		StoredShard *shard = &inventory->shards[s];

		if (shard->weight == UNKNOWN && nknown > 0)
			shard->weight = known / nknown;
		shard->weight = Max(shard->weight, 1);
		AddWeight(&total, shard->weight, shard->nreplicas);
	}
}

void
CheckInventorySize(int64 nshards)
{
	if (nshards > MAX_SPLITS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the catalog has more than %d shards", MAX_SPLITS));
}

Inventory *
TakeInventory(const Topology *topology)
{
	Inventory *inventory = palloc0(sizeof(Inventory));
	int64	   nshards = 0;
	HASHCTL	   control = {.keysize = sizeof(BucketKey),
						  .entrysize = sizeof(BucketUnit),
						  .hcxt = CurrentMemoryContext};
	HTAB	  *buckets = hash_create("buckets", 256, &control,
									 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	for (int m = 0; m < topology->nmaps; m++)
		nshards += topology->maps[m]->nshards;
	CheckInventorySize(nshards);

	inventory->shards = AllocArray(StoredShard, nshards);
	for (int m = 0; m < topology->nmaps; m++)
		AddRelation(inventory, buckets, topology, topology->maps[m]);
	hash_destroy(buckets);
	WeighShards(inventory);
	return inventory;
}
