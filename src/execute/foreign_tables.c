/*
 * foreign_tables.c
 *	  Where writes through postgres_fdw leave the nodes' shards behind.
 *
 * postgres_fdw writes on connections of its own, so ours see nothing of that
 * before the commit.  And it writes to one server, so a copy of a shard on
 * another goes stale, unless that one is a standby.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_inherits.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "execute/foreign_tables.h"
#include "remote/names.h"

/* What a foreign table writes to. */
typedef struct Target
{
	const char *path;
	const char *server;
} Target;

typedef struct Targets
{
	int		count;
	Target *items; /* sorted */
} Targets;

/*
 * A write uses up a command id, except for TRUNCATE.  Its lock leaves a flag,
 * but only where locks are logged for standbys.
 */
static bool
MayHaveWritten(void)
{
	return GetCurrentCommandId(false) != FirstCommandId ||
		   (MyXactFlags & XACT_FLAGS_ACQUIREDACCESSEXCLUSIVELOCK) != 0 ||
		   !XLogStandbyInfoActive();
}

Oid
WrittenForeignTable(void)
{
	LockData *locks;

	/* Listing the locks is slow. */
	if (!MayHaveWritten())
		return InvalidOid;

	locks = GetLockStatusData();
	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (lock->pid == MyProcPid &&
			lock->locktag.locktag_type == LOCKTAG_RELATION &&
			(lock->holdMask & (LOCKBIT_ON(RowExclusiveLock) |
							   LOCKBIT_ON(AccessExclusiveLock))) &&
			get_rel_relkind(lock->locktag.locktag_field2) ==
				RELKIND_FOREIGN_TABLE)
			return lock->locktag.locktag_field2;
	}
	return InvalidOid;
}

void
WarnOfUnseenWrites(void)
{
	Oid written = WrittenForeignTable();

	if (OidIsValid(written))
		ereport(
			WARNING,
			errmsg(
				"this transaction's changes to foreign table \"%s\" are not visible on the nodes",
				get_rel_name(written)),
			errdetail("They are in an open transaction of postgres_fdw's own."),
			errhint("Commit first."));
}

/* NULL if the catalog lacks it. */
static const ClusterNode *
NodeOfReplica(const Topology *topology, const ShardMap *map, uint32 replica)
{
	NodeIndex node = FindNodeById(
		topology, map->node_ids[ReplicaSlot(map->replicas[replica])]);

	return node == NO_NODE ? NULL : &topology->nodes[node];
}

bool
HasCopies(const Topology *topology, const ShardMap *map)
{
	for (int shard = 0; shard < map->nshards; shard++)
	{
		int primaries = 0;

		for (uint32 i = map->replica_start[shard];
			 i < map->replica_start[shard + 1]; i++)
		{
			const ClusterNode *node = NodeOfReplica(topology, map, i);

			if (node != NULL && !node->is_standby && ++primaries > 1)
				return true;
		}
	}
	return false;
}

/* A NULL server is equal to any. */
static int
CompareTargets(const void *a, const void *b)
{
	const Target *x = a;
	const Target *y = b;
	int			  order = strcmp(x->path, y->path);

	return order != 0 || !x->server || !y->server
			   ? order
			   : strcmp(x->server, y->server);
}

static Target
TargetOfRow(Relation catalog, HeapTuple tuple)
{
	Form_pg_foreign_table row = (Form_pg_foreign_table) GETSTRUCT(tuple);
	bool				  isnull;
	Datum options = heap_getattr(tuple, Anum_pg_foreign_table_ftoptions,
								 RelationGetDescr(catalog), &isnull);

	return (Target){
		RemotePath(row->ftrelid, isnull ? NIL : untransformRelOptions(options)),
		GetForeignServer(row->ftserver)->servername};
}

/*
 * A bucket's move changes its foreign table and its replica at once, so read
 * the former as of the snapshot that gave us the latter.
 */
static Targets
ListTargets(Oid parent)
{
	List	 *tables = find_all_inheritors(parent, NoLock, NULL);
	Targets	  targets = {0, palloc(sizeof(Target) * list_length(tables))};
	Relation  catalog = table_open(ForeignTableRelationId, AccessShareLock);
	ListCell *cell;

	foreach(cell, tables)
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple	tuple;

		ScanKeyInit(&key, Anum_pg_foreign_table_ftrelid, BTEqualStrategyNumber,
					F_OIDEQ, ObjectIdGetDatum(lfirst_oid(cell)));
		scan = systable_beginscan(catalog, ForeignTableRelidIndexId, true,
								  GetActiveSnapshot(), 1, &key);
		if ((tuple = systable_getnext(scan)) != NULL)
			targets.items[targets.count++] = TargetOfRow(catalog, tuple);
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	qsort(targets.items, targets.count, sizeof(Target), CompareTargets);
	return targets;
}

static const Target *
FindTarget(const Targets *targets, const char *path, const char *server)
{
	Target key = {path, server};

	return bsearch(&key, targets->items, targets->count, sizeof(Target),
				   CompareTargets);
}

/* If not, a node may reach the same database through another server. */
static bool
IsSomeNodesServer(const Topology *topology, const char *server)
{
	for (int n = 0; n < topology->nnodes; n++)
	{
		if (topology->nodes[n].server != NULL &&
			strcmp(topology->nodes[n].server, server) == 0)
			return true;
	}
	return false;
}

static void
MarkCopies(const Topology *topology, const ShardMap *map, int shard,
		   const Targets *targets, uint16 *replicas)
{
	const char	 *path = SplitPath(&map->shards, shard);
	const Target *written = path ? FindTarget(targets, path, NULL) : NULL;
	bool		  found = false;

	if (written == NULL)
		return;
	for (uint32 i = map->replica_start[shard];
		 i < map->replica_start[shard + 1]; i++)
	{
		const ClusterNode *node = NodeOfReplica(topology, map, i);

		if (node != NULL && node->is_standby)
			node = &topology->nodes[node->primary];
		if (node == NULL || node->server == NULL ||
			FindTarget(targets, path, node->server) != NULL)
			found = true;
		else
			replicas[i] |= REPLICA_UNHEALTHY;
	}
	if (!found && IsSomeNodesServer(topology, written->server))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"shard %lld of relation \"%s\" has no replica that gets its writes",
				(long long) map->shards.shard_ids[shard], map->name),
			errdetail("Its foreign table writes to server \"%s\".",
					  written->server),
			errhint(
				"Import the table again, and move buckets with move_bucket(); or set trust_copies."));
}

const ShardMap *
WithoutCopies(const Topology *topology, const ShardMap *map)
{
	Size	  size = sizeof(uint16) * map->replica_start[map->nshards];
	ShardMap *copy;
	uint16	 *replicas;
	Targets	  targets;

	if (!OidIsValid(map->source_table) || size == 0)
		return map;
	targets = ListTargets(map->source_table);
	replicas = memcpy(palloc(size), map->replicas, size);
	for (int shard = 0; shard < map->nshards; shard++)
	{
		CHECK_FOR_INTERRUPTS();
		MarkCopies(topology, map, shard, &targets, replicas);
	}
	if (memcmp(replicas, map->replicas, size) == 0)
		return map;

	copy = palloc(sizeof(ShardMap));
	*copy = *map;
	copy->replicas = replicas;
	copy->all_healthy = false;
	return copy;
}
