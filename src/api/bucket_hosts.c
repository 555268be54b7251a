/*
 * bucket_hosts.c
 *	  A relation's cached map as rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "api/call.h"
#include "api/rows.h"
#include "catalog/catalog.h"
#include "schedule/bind/eligibility.h"

PG_FUNCTION_INFO_V1(scheduler_bucket_hosts);

/* Working space for finding the nodes that hold every shard of a bucket. */
typedef struct Hosts
{
	const ShardMap *map;
	Datum		   *names; /* of the map's nodes; 0 for one not to be listed */
	int			   *held;  /* how many of the bucket's shards each has */
	int64		   *row_ids;
	Datum		   *row_names;
} Hosts;

/* The map is listed whatever a node's state and role. */
static bool
SuitsOptions(ClusterNode node, const Options *options)
{
	node.state = NODE_ACTIVE;
	node.role = ROLE_STORAGE;
	return WhyNodeIsOut(&node, options) == NULL;
}

static Hosts
MakeHosts(const Topology *topology, const ShardMap *map, const Options *options)
{
	int	  n = map->nnodes;
	Hosts hosts = {map, palloc0(n * sizeof(Datum)), palloc0(n * sizeof(int)),
				   palloc(n * sizeof(int64)), palloc(n * sizeof(Datum))};

	for (int slot = 0; slot < n; slot++)
	{
		NodeIndex node = FindNodeById(topology, map->node_ids[slot]);

		if (node != NO_NODE && SuitsOptions(topology->nodes[node], options))
			hosts.names[slot] = CStringGetTextDatum(topology->nodes[node].name);
	}
	return hosts;
}

static void
CountReplicas(Hosts *hosts, int shard, int step)
{
	const ShardMap *map = hosts->map;

	for (uint32 r = map->replica_start[shard];
		 r < map->replica_start[shard + 1]; r++)
		if (!(map->replicas[r] & REPLICA_UNHEALTHY))
			hosts->held[map->replicas[r]] += step;
}

/* The bucket's shards are "first", next[first] and so on. */
static void
PutHosts(RowWriter *rows, Hosts *hosts, int first, const int32 *next)
{
	const ShardMap *map = hosts->map;
	int				nshards = 0;
	int				n = 0;
	MemoryContext	caller;

	for (int shard = first; shard != UNKNOWN; shard = next[shard], nshards++)
		CountReplicas(hosts, shard, 1);
	for (uint32 r = map->replica_start[first];
		 r < map->replica_start[first + 1]; r++)
	{
		int slot = ReplicaSlot(map->replicas[r]);

		if (hosts->held[slot] == nshards && hosts->names[slot] != 0)
		{
			hosts->row_ids[n] = map->node_ids[slot];
			hosts->row_names[n++] = hosts->names[slot];
		}
	}
	for (int shard = first; shard != UNKNOWN; shard = next[shard])
		CountReplicas(hosts, shard, -1);

	PutInt64Array(rows, hosts->row_ids, n);
	caller = MemoryContextSwitchTo(rows->row_context);
	PutValue(rows, TEXTARRAYOID,
			 PointerGetDatum(construct_array(hosts->row_names, n, TEXTOID, -1,
											 false, TYPALIGN_INT)),
			 false);
	MemoryContextSwitchTo(caller);
}

static const ShardMap *
CheckBucketedMap(const ShardMap *map, const char *name)
{
	if (map == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("relation \"%s\" does not exist in the scheduler's catalog",
				   name));
	if (map->distribution != DISTRIBUTION_HASH)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("relation \"%s\" has no buckets", name),
				errdetail("Its distribution is %s.",
						  DistributionNames[map->distribution]));
	return map;
}

Datum
scheduler_bucket_hosts(PG_FUNCTION_ARGS)
{
	const char	  *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const Options *options =
		OptionsForCall(CALL_BUCKET_HOSTS, PG_GETARG_JSONB_P(1));
	const Topology *topology = LoadTopology(&name, 1);
	const ShardMap *map = CheckBucketedMap(topology->maps[0], name);
	Hosts			hosts = MakeHosts(topology, map, options);
	int32		   *next = palloc(map->nshards * sizeof(int32));
	int32		   *first;
	int				nbuckets = 0;
	RowWriter		rows;

	CheckNodeNames(topology, options);
	for (int shard = 0; shard < map->nshards; shard++)
		nbuckets = Max(nbuckets, SplitBucket(&map->shards, shard) + 1);
	first = memset(palloc(nbuckets * sizeof(int32)), UNKNOWN,
				   nbuckets * sizeof(int32));
	for (int shard = 0; shard < map->nshards; shard++)
	{
		int32 bucket = SplitBucket(&map->shards, shard);

		if (bucket == UNKNOWN)
			continue;
		next[shard] = first[bucket];
		first[bucket] = shard;
	}

	BeginRows(&rows, fcinfo);
	for (int bucket = 0; bucket < nbuckets; bucket++)
	{
		if (first[bucket] == UNKNOWN)
			continue;
		PutInt32(&rows, bucket);
		PutHosts(&rows, &hosts, first[bucket], next);
		EndRow(&rows);
	}
	return (Datum) 0;
}
