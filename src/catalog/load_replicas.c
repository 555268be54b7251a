/*
 * load_replicas.c
 *	  Reading which nodes hold a relation's shards.
 *
 * Rows come in any order.  Each is reduced to six bytes, its shard's position
 * and a number for its node, and then moved straight to its shard's run.
 * SortByKey() would take another four bytes a row for their order.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"

#include "catalog/load.h"
#include "catalog/tables.h"
#include "common/hash.h"
#include "common/limits.h"

typedef struct ReplicaRow
{
	int64 relation_id;
	int64 shard_id;
	int64 node_id;
	bool  healthy;
} ReplicaRow;

/* Narrows a binary search to the ids that share their high bits. */
typedef struct ShardFinder
{
	ShardsById shards;
	uint64	   span; /* of the ids */
	int		   shift;
	int32 *first; /* by (id - lowest id) >> shift; NULL if ids have no gap */
} ShardFinder;

typedef struct NodeNumber
{
	int64  id;
	uint16 number;	 /* in order of appearance */
	List  *standbys; /* of ClusterNode */
	char   status;
} NodeNumber;

#define SH_PREFIX NodeNumbers
#define SH_ELEMENT_TYPE NodeNumber
#define SH_KEY_TYPE int64
#define SH_KEY id
#define SH_HASH_KEY(table, key) ((uint32) Mix64(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define ST_SORT SortReplicas
#define ST_ELEMENT_TYPE uint16
#define ST_COMPARE(a, b) (ReplicaSlot(*(a)) - ReplicaSlot(*(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct ReplicaReader
{
	ShardMap		 *map;
	const Topology	 *topology;
	List			**standbys; /* of each of the topology's nodes */
	NodeNumbers_hash *nodes;
	int				  count;
	int				  room;
	int32			 *shards;	/* each row's position in the map */
	uint16			 *replicas; /* each row's node number and health */
} ReplicaReader;

static ShardFinder
MakeShardFinder(ShardsById shards, int n)
{
	uint64		lowest = shards.ids[0];
	ShardFinder finder = {shards, (uint64) shards.ids[n - 1] - lowest};
	int			i = 0;

	if (finder.span == (uint64) n - 1)
		return finder;

	while (finder.span >> finder.shift > (uint64) n)
		finder.shift++;
	finder.first = palloc(((finder.span >> finder.shift) + 2) * sizeof(int32));
	for (uint64 high = 0; high <= (finder.span >> finder.shift) + 1; high++)
	{
		while (i < n && (shards.ids[i] - lowest) >> finder.shift < high)
			i++;
		finder.first[high] = i;
	}
	return finder;
}

/* A shard's position in the map, or UNKNOWN. */
static inline int32
FindShard(const ShardFinder *finder, int64 id)
{
	const int64 *ids = finder->shards.ids;
	uint64		 offset = (uint64) id - (uint64) ids[0];
	int32		 low = (int32) offset;

	if (offset > finder->span)
		return UNKNOWN;
	if (finder->first != NULL)
	{
		int32 high = finder->first[(offset >> finder->shift) + 1];

		low = finder->first[offset >> finder->shift];
		while (low < high)
		{
			int32 middle = (low + high) / 2;

			if (ids[middle] < id)
				low = middle + 1;
			else
				high = middle;
		}
		if (ids[low] != id)
			return UNKNOWN;
	}
	return finder->shards.positions ? finder->shards.positions[low] : low;
}

/* The result is good until the next node is numbered. */
static inline const NodeNumber *
NumberNode(ReplicaReader *reader, int64 id)
{
	NodeNumber *node = NodeNumbers_lookup(reader->nodes, id);
	NodeIndex	index;
	bool		found;

	if (likely(node != NULL))
		return node;
	if (reader->nodes->members == MAX_NODES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("relation \"%s\" is on more than %d nodes",
					   reader->map->name, MAX_NODES));

	/* A sparse table spares most look-ups a mispredicted second probe. */
	if (reader->nodes->size < 8 * (uint64) reader->nodes->members)
		NodeNumbers_grow(reader->nodes, 2 * reader->nodes->size);

	index = FindNodeById(reader->topology, id);
	node = NodeNumbers_insert(reader->nodes, id, &found);
	node->number = reader->nodes->members - 1;
	node->standbys = index == NO_NODE ? NIL : reader->standbys[index];
	return node;
}

static inline void
CheckReplicaCount(const ShardMap *map, int64 count)
{
	if (count > MAX_REPLICAS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("relation \"%s\" has more than %d replicas", map->name,
					   MAX_REPLICAS));
}

static void
GrowRows(ReplicaReader *reader)
{
	CheckReplicaCount(reader->map, reader->count + 1);
	reader->room = Min(reader->room * 2, MAX_REPLICAS);
	reader->shards = repalloc(reader->shards, reader->room * sizeof(int32));
	reader->replicas =
		repalloc(reader->replicas, reader->room * sizeof(uint16));
}

/* Returns the node's standbys. */
static inline List *
AddRow(ReplicaReader *reader, int32 shard, int64 node_id, bool healthy)
{
	const NodeNumber *node = NumberNode(reader, node_id);

	if (reader->count == reader->room)
		GrowRows(reader);
	reader->shards[reader->count] = shard;
	reader->replicas[reader->count++] =
		node->number | (healthy ? 0 : REPLICA_UNHEALTHY);
	reader->map->all_healthy &= healthy;
	return node->standbys;
}

static void
ReadRows(ReplicaReader *reader, ShardsById shards, Relation table,
		 Snapshot snapshot)
{
	ShardFinder	 finder = MakeShardFinder(shards, reader->map->nshards);
	RelationScan scan =
		BeginRelationScan(TABLE_REPLICAS, table, snapshot, reader->map->id);
	HeapTuple tuple;

	while ((tuple = NextRelationRow(&scan)) != NULL)
	{
		const ReplicaRow *row = (ReplicaRow *) GETSTRUCT(tuple);
		int32			  shard = FindShard(&finder, row->shard_id);
		List			 *standbys;
		ListCell		 *cell;

		/* With foreign keys off, a replica can outlive its shard. */
		if (shard == UNKNOWN)
			continue;
		standbys = AddRow(reader, shard, row->node_id, row->healthy);
		foreach(cell, standbys)
			AddRow(reader, shard, ((ClusterNode *) lfirst(cell))->id,
				   row->healthy);
	}
	EndRelationScan(&scan);
	if (finder.first != NULL)
		pfree(finder.first);
}

static int
CompareNodeIds(const void *a, const void *b)
{
	return COMPARE(((const NodeNumber *) a)->id, ((const NodeNumber *) b)->id);
}

/* Gives the map its nodes, and returns each node number's place among them. */
static uint16 *
SortNodes(ReplicaReader *reader)
{
	int					 n = reader->nodes->members;
	NodeNumber			*sorted = palloc(n * sizeof(NodeNumber));
	int64				*ids = palloc(n * sizeof(int64));
	uint16				*slots = palloc(n * sizeof(uint16));
	NodeNumbers_iterator iterator;

	NodeNumbers_start_iterate(reader->nodes, &iterator);
	for (int i = 0; i < n; i++)
		sorted[i] = *NodeNumbers_iterate(reader->nodes, &iterator);
	qsort(sorted, n, sizeof(NodeNumber), CompareNodeIds);
	for (int i = 0; i < n; i++)
	{
		ids[i] = sorted[i].id;
		slots[sorted[i].number] = i;
	}
	pfree(sorted);
	reader->map->nnodes = n;
	reader->map->node_ids = ids;
	return slots;
}

/*
 * Sorts each shard's replicas by node.  A standby that also has a row of its
 * own comes twice; it is kept once, as healthy only if both say so.
 */
static void
SortEachShard(ShardMap *map, uint32 *start, uint16 *replicas)
{
	uint32 kept = 0;

	for (int i = 0; i < map->nshards; i++)
	{
		uint32 first = start[i];

		CHECK_FOR_INTERRUPTS();
		SortReplicas(&replicas[first], start[i + 1] - first);
		start[i] = kept;
		for (uint32 r = first; r < start[i + 1]; r++)
		{
			if (r > first &&
				ReplicaSlot(replicas[r]) == ReplicaSlot(replicas[kept - 1]))
				replicas[kept - 1] |= replicas[r];
			else
				replicas[kept++] = replicas[r];
		}
		map->all_placed &= kept > start[i];
	}
	start[map->nshards] = kept;
}

static void
GroupByShard(ReplicaReader *reader, const uint16 *slots)
{
	ShardMap *map = reader->map;
	uint32	 *start = palloc0((map->nshards + 2) * sizeof(uint32));
	uint16	 *replicas = palloc(reader->count * sizeof(uint16));

	/* start[i + 1] runs through shard i's range, and so ends as the next. */
	for (int i = 0; i < reader->count; i++)
		start[reader->shards[i] + 2]++;
	for (int i = 0; i < map->nshards; i++)
		start[i + 2] += start[i + 1];
	for (int i = 0; i < reader->count; i++)
	{
		uint16 replica = reader->replicas[i];

		CHECK_FOR_INTERRUPTS();
		replicas[start[reader->shards[i] + 1]++] =
			slots[ReplicaSlot(replica)] | (replica & REPLICA_UNHEALTHY);
	}

	map->replica_start = start;
	map->replicas = replicas;
	SortEachShard(map, start, replicas);
}

static List **
ListStandbys(const Topology *topology)
{
	List **standbys = palloc0(topology->nnodes * sizeof(List *));

	for (int n = 0; n < topology->nnodes; n++)
	{
		ClusterNode *node = unconstify(ClusterNode *, &topology->nodes[n]);

		if (node->is_standby)
			standbys[node->primary] = lappend(standbys[node->primary], node);
	}
	return standbys;
}

void
CheckReplicasFit(ShardMap *map, Relation table, Snapshot snapshot,
				 const Topology *topology)
{
	ReplicaReader reader = {.map = map, .topology = topology};
	int			  most_standbys = 0;
	int64		  count = 0;
	PageScan	 *scan;

	reader.standbys = ListStandbys(topology);
	for (int n = 0; n < topology->nnodes; n++)
		most_standbys = Max(most_standbys, list_length(reader.standbys[n]));
	if (!RelationMayExceed(TABLE_REPLICAS, table, snapshot, map->id,
						   MAX_REPLICAS / (1 + most_standbys)))
		return;

	reader.nodes = NodeNumbers_create(CurrentMemoryContext, 32, NULL);
	scan = BeginPageScan(table, snapshot, 1);
	while (ReadNextPage(scan))
	{
		for (int i = 0; i < scan->nrows; i++)
		{
			HeapTupleData	  tuple = {.t_data = scan->rows[i]};
			const ReplicaRow *row = (ReplicaRow *) GETSTRUCT(&tuple);

			if (row->relation_id != map->id)
				continue;
			count++;
			if (most_standbys > 0)
				count +=
					list_length(NumberNode(&reader, row->node_id)->standbys);
		}
		CheckReplicaCount(map, count);
	}
	EndPageScan(scan);
	NodeNumbers_destroy(reader.nodes);
}

void
LoadReplicas(ShardMap *map, ShardsById shards, Relation table,
			 Snapshot snapshot, const Topology *topology)
{
	ReplicaReader reader = {.map = map, .topology = topology, .room = 64};

	reader.standbys = ListStandbys(topology);
	reader.nodes = NodeNumbers_create(CurrentMemoryContext, 32, NULL);
	reader.shards = palloc(reader.room * sizeof(int32));
	reader.replicas = palloc(reader.room * sizeof(uint16));
	map->all_healthy = map->all_placed = true;

	if (map->nshards > 0)
		ReadRows(&reader, shards, table, snapshot);
	if (shards.positions != NULL)
	{
		pfree(unconstify(int64 *, shards.ids));
		pfree(unconstify(int32 *, shards.positions));
	}
	GroupByShard(&reader, SortNodes(&reader));

	NodeNumbers_destroy(reader.nodes);
	pfree(reader.shards);
	pfree(reader.replicas);
}
