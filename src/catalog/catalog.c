/*
 * catalog.c
 *	  Putting a topology together, from the caches or from the tables.
 *
 * Versions and rows are read under one snapshot, so what is cached under a
 * version is what any snapshot with that version would read.  Shard maps are
 * shared.  The node list is small and full of pointers, so each backend keeps
 * its own.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/cache.h"
#include "catalog/catalog.h"
#include "catalog/load.h"
#include "catalog/stamps.h"
#include "catalog/tables.h"
#include "common/hash.h"

#if PG_VERSION_NUM >= 160000
#define AllocSettingExtra(size) guc_malloc(LOG, size)
#else
#define AllocSettingExtra(size) malloc(size)
#endif

/* Sets our advisory locks apart from those of SQL, which use 1 and 2. */
#define LOAD_LOCK_CLASS 0x5343

/* One reading of the catalog. */
typedef struct Reading
{
	Snapshot		snapshot;
	uint64			era;
	bool			sees_own_changes;
	Relation		tables[TABLE_REPLICAS + 1];
	const Topology *topology; /* once the nodes have been read */
} Reading;

/* A version, and the era of snapshots for which it is known to hold. */
typedef struct KnownVersion
{
	uint64 era;
	uint64 version;
} KnownVersion;

typedef struct KnownRelation
{
	KnownVersion known;
	int64		 id;
	char		 name[2 * NAMEDATALEN]; /* as asked for */
} KnownRelation;

/* Freed when no topology uses it and it is no longer the cached one. */
typedef struct NodeList
{
	MemoryContext context;
	int			  users;
	uint64		  version;
	int			  nnodes;
	ClusterNode	 *nodes;
} NodeList;

static NodeList *cached_nodes;

/* Only a check hook is told where a value comes from. */
static bool
CheckCacheSize(int *value, void **extra, GucSource source)
{
	*extra = AllocSettingExtra(sizeof(GucSource));
	if (*extra == NULL)
		return false;
	*(GucSource *) *extra = source;
	return true;
}

static void
AssignCacheSize(int value, void *extra)
{
	CacheSizeIsServerWide = *(GucSource *) extra <= PGC_S_ARGV;
}

void
InitCatalog(void)
{
	DefineCustomIntVariable(
		"scheduler.cache_size",
		"Sets the shared memory that cached shard maps may use.",
		"0 turns the cache off.", &CacheSize, CacheSize, 0, MAX_KILOBYTES,
		PGC_SUSET, GUC_UNIT_KB, CheckCacheSize, AssignCacheSize, NULL);
}

static uint64
TablesVersion(const Reading *reading, TableId first, TableId last)
{
	uint64 result = 0;

	for (TableId id = first; id <= last; id++)
	{
		Relation table = reading->tables[id];
		uint64	 version;

		/* Our own changes may be ahead of the trigger that stamps them. */
		if (reading->sees_own_changes &&
			CheckRelationLockedByMe(table, RowExclusiveLock, true))
			return NO_VERSION;
		version = TableVersion(table, reading->snapshot);
		if (version == NO_VERSION)
			return NO_VERSION;
		result = MixPair(result, version);
	}
	return result;
}

static uint64
NodeListVersion(const Reading *reading)
{
	static KnownVersion known;

	if (known.era != reading->era)
	{
		known.version = StampedVersion(
			NODE_LIST_ID, TablesVersion(reading, TABLE_NODES, TABLE_NODES),
			reading->snapshot);
		known.era = reading->era;
	}
	return known.version;
}

/* A map includes what standbys hold, and so depends on who they are. */
static uint64
MixStandbys(uint64 version, const Topology *topology)
{
	for (int n = 0; version != NO_VERSION && n < topology->nnodes; n++)
	{
		const ClusterNode *node = &topology->nodes[n];

		if (node->is_standby)
			version = MixPair(MixPair(version, node->id),
							  topology->nodes[node->primary].id);
	}
	return version;
}

static uint64
MapVersion(const Reading *reading, int64 relation_id)
{
	static KnownVersion tables;

	if (tables.era != reading->era)
	{
		tables.version =
			MixStandbys(TablesVersion(reading, TABLE_RELATIONS, TABLE_REPLICAS),
						reading->topology);
		tables.era = reading->era;
	}
	return StampedVersion(relation_id, tables.version, reading->snapshot);
}

static void
ReleaseNodeList(void *arg)
{
	NodeList *list = arg;

	if (--list->users == 0)
		MemoryContextDelete(list->context);
}

static void
CacheNodeList(const Reading *reading, uint64 version)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler nodes", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	NodeList	 *list = palloc(sizeof(NodeList));

	*list = (NodeList){.context = context, .users = 1, .version = version};
	list->nodes = LoadNodes(reading->tables[TABLE_NODES], reading->snapshot,
							&list->nnodes);
	MemoryContextSwitchTo(caller);

	MemoryContextSetParent(context, TopMemoryContext);
	if (cached_nodes != NULL)
		ReleaseNodeList(cached_nodes);
	cached_nodes = list;
}

/* A topology with no maps yet. */
static Topology *
GetNodes(const Reading *reading, uint64 version)
{
	Topology			  *topology = palloc0(sizeof(Topology));
	MemoryContextCallback *release;

	if (version == NO_VERSION)
	{
		topology->nodes = LoadNodes(reading->tables[TABLE_NODES],
									reading->snapshot, &topology->nnodes);
		return topology;
	}

	if (cached_nodes == NULL || cached_nodes->version != version)
		CacheNodeList(reading, version);
	release = palloc(sizeof(MemoryContextCallback));
	release->func = ReleaseNodeList;
	release->arg = cached_nodes;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, release);
	cached_nodes->users++;

	topology->nnodes = cached_nodes->nnodes;
	topology->nodes = cached_nodes->nodes;
	return topology;
}

/* Tries catalog:schema:table, schema.table and table. */
static ShardMap *
ResolveRelation(const Reading *reading, const char *name)
{
	Relation	table = reading->tables[TABLE_RELATIONS];
	ShardMap   *map = LoadRelation(table, reading->snapshot, name);
	const char *first = strchr(name, ':');
	const char *second = first ? strchr(first + 1, ':') : NULL;
	char	   *qualified;

	if (map != NULL || second == NULL)
		return map;
	qualified = pstrdup(first + 1);
	qualified[second - first - 1] = '.';
	map = LoadRelation(table, reading->snapshot, qualified);
	return map ? map : LoadRelation(table, reading->snapshot, second + 1);
}

/* Reads a relation's shards and replicas, and offers them to the cache. */
static const ShardMap *
LoadMap(const Reading *reading, ShardMap *map, uint64 version)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler map", ALLOCSET_START_SMALL_SIZES);
	MemoryContext	caller = MemoryContextSwitchTo(context);
	Relation		shards = reading->tables[TABLE_SHARDS];
	Relation		replicas = reading->tables[TABLE_REPLICAS];
	const ShardMap *shared;

	CheckShardsFit(map, shards, reading->snapshot);
	CheckReplicasFit(map, replicas, reading->snapshot, reading->topology);
	LoadReplicas(map, LoadShards(map, shards, reading->snapshot), replicas,
				 reading->snapshot, reading->topology);
	MemoryContextSwitchTo(caller);

	shared = OfferMap(map, version, reading->snapshot->xmax);
	if (shared == NULL)
		return map;
	MemoryContextDelete(context);
	return shared;
}

/*
 * Backends that miss together let one of them load the map.  If it is not in
 * the cache then, it does not fit, and the others load it side by side.
 */
static const ShardMap *
LoadMapOnce(const Reading *reading, ShardMap *map, uint64 version)
{
	const ShardMap *result;
	LOCKTAG			tag;
	bool			first;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, version >> 32, (uint32) version,
						 LOAD_LOCK_CLASS);
	first =
		LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
	if (!first)
	{
		LockAcquire(&tag, ShareLock, false, false);
		LockRelease(&tag, ShareLock, false);
	}
	result = FindCachedMap(map->id, version);
	if (result == NULL)
		result = LoadMap(reading, map, version);
	if (first)
		LockRelease(&tag, ExclusiveLock, false);
	return result;
}

static const ShardMap *
GetMap(const Reading *reading, const char *name)
{
	static KnownRelation recent[128];

	size_t		   length = strlen(name);
	KnownRelation *relation =
		&recent[hash_bytes((const unsigned char *) name, (int) length) %
				lengthof(recent)];
	const ShardMap *cached = NULL;
	ShardMap	   *map;
	uint64			version = NO_VERSION;

	if (CacheSize > 0 && relation->known.era == reading->era &&
		strcmp(relation->name, name) == 0)
		cached = FindCachedMap(relation->id, relation->known.version);
	if (cached != NULL)
		return cached;

	map = ResolveRelation(reading, name);
	if (map == NULL)
		return NULL;
	if (CacheSize > 0)
		version = MapVersion(reading, map->id);
	if (length < sizeof(relation->name))
	{
		relation->known = (KnownVersion){reading->era, version};
		relation->id = map->id;
		memcpy(relation->name, name, length + 1);
	}

	if (version == NO_VERSION)
		return LoadMap(reading, map, version);
	cached = FindCachedMap(map->id, version);
	return cached ? cached : LoadMapOnce(reading, map, version);
}

static Topology *
ReadCatalog(const char *const *relations, int nrelations, bool check_privileges)
{
	TableId	  last = nrelations > 0 ? TABLE_REPLICAS : TABLE_NODES;
	Reading	  reading;
	Topology *topology;

	for (TableId id = TABLE_NODES; id <= last; id++)
	{
		reading.tables[id] = OpenTable(id, AccessShareLock);
		if (check_privileges)
			CheckTableReadable(reading.tables[id]);
	}
	reading.snapshot = GetActiveSnapshot();
	reading.era = SnapshotEra(reading.snapshot);
	reading.sees_own_changes = TransactionIdIsValid(GetTopTransactionIdIfAny());

	topology = GetNodes(&reading,
						CacheSize > 0 ? NodeListVersion(&reading) : NO_VERSION);
	reading.topology = topology;
	topology->nmaps = nrelations;
	topology->maps = palloc(nrelations * sizeof(ShardMap *));
	for (int i = 0; i < nrelations; i++)
		topology->maps[i] = GetMap(&reading, relations[i]);

	for (TableId id = TABLE_NODES; id <= last; id++)
		table_close(reading.tables[id], NoLock);
	return topology;
}

Topology *
LoadTopology(const char *const *relations, int nrelations)
{
	return ReadCatalog(relations, nrelations, true);
}

Topology *
LoadTopologyUnchecked(const char *const *relations, int nrelations)
{
	return ReadCatalog(relations, nrelations, false);
}

/* Returns the version of the committed nodes, and loads them if asked to. */
static uint64
ReadCommittedNodes(Topology **topology)
{
	Relation table = OpenTable(TABLE_NODES, AccessShareLock);
	Reading	 reading = {.tables[TABLE_NODES] = table};
	uint64	 version = NO_VERSION;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		!CheckRelationLockedByMe(table, AccessExclusiveLock, false))
	{
		/* As of our first command, none of our own changes had been made. */
		PushCopiedSnapshot(GetLatestSnapshot());
		reading.snapshot = GetActiveSnapshot();
		reading.snapshot->curcid = FirstCommandId;
		reading.era = SnapshotEra(reading.snapshot);

		version = NodeListVersion(&reading);
		if (topology != NULL)
			*topology = GetNodes(&reading, version);
		PopActiveSnapshot();
	}
	table_close(table, AccessShareLock);
	return version;
}

uint64
CommittedNodeStamp(void)
{
	return ReadCommittedNodes(NULL);
}

Topology *
LoadCommittedNodes(uint64 *stamp)
{
	Topology *topology = NULL;

	*stamp = ReadCommittedNodes(&topology);
	return topology;
}

Oid
NodesTableOid(void)
{
	Relation table = OpenTable(TABLE_NODES, AccessShareLock);
	Oid		 oid = RelationGetRelid(table);

	table_close(table, AccessShareLock);
	return oid;
}
