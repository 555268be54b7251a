/*
 * tables.c
 *	  Matching the catalog's record of a table with its partitions.
 *
 * The answers are kept until any of what they rest on is invalidated.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "catalog/catalog.h"
#include "catalog/tables.h"
#include "planner/algebra/equality.h"
#include "planner/tables.h"
#include "remote/names.h"

/* A foreign partition, and what the topmost hashed level above says of it. */
typedef struct Leaf
{
	Oid			relid;
	const char *path;
	const char *server;
	int			modulus; /* 0 if no level is hashed */
	int			remainder;
	List	   *key; /* as in ShardedTable */
} Leaf;

static MemoryContext memory;
static bool			 current; /* is what follows still true? */
static Oid			 sentinel;
static List			*known; /* ShardedTables; without "relation" if it is not */
static uint64		 invalidations; /* of any relation, so far */

static void
ForgetTables(Datum arg, int cache, uint32 hash)
{
	current = false;
}

static void
ForgetRelation(Datum arg, Oid relid)
{
	invalidations++;
	if (!OidIsValid(relid) || !OidIsValid(sentinel) || relid == sentinel)
		current = false;
	foreach_ptr(ShardedTable, table, current ? known : NIL)
	{
		if (table->relid == relid || list_member_oid(table->leaves, relid) ||
			list_member_oid(table->branches, relid))
			current = false;
	}
}

Oid
CatalogSentinel(void)
{
	if (current)
		return sentinel;
	if (memory == NULL)
	{
		CacheRegisterRelcacheCallback(ForgetRelation, 0);
		CacheRegisterSyscacheCallback(FOREIGNSERVEROID, ForgetTables, 0);
		CacheRegisterSyscacheCallback(FOREIGNTABLEREL, ForgetTables, 0);
		CacheRegisterSyscacheCallback(NAMESPACEOID, ForgetTables, 0);
	}
	else if (memory->parent == CacheMemoryContext)
	{
		/* A planner further up the stack may still be reading it. */
		MemoryContextSetParent(memory, TopTransactionContext);
	}
	known = NIL;
	memory = AllocSetContextCreate(CacheMemoryContext, "scheduler tables",
								   ALLOCSET_SMALL_SIZES);

	sentinel = InvalidOid;
	if (OidIsValid(get_extension_oid("scheduler", true)))
		sentinel = get_relname_relid("relations",
									 get_namespace_oid("scheduler", true));
	if (get_attnum(sentinel, "source_table") == InvalidAttrNumber)
		sentinel = InvalidOid;
	current = true;
	return sentinel;
}

/* The key's columns in the top table, unless it hashes in a way of its own. */
static List *
UsableKey(Relation level, Oid top)
{
	PartitionKey key = RelationGetPartitionKey(level);
	List		*columns = NIL;

	for (int i = 0; i < key->partnatts; i++)
	{
		if (key->partattrs[i] == 0 ||
			key->partopfamily[i] != HashFamily(key->parttypid[i]) ||
			!IsDeterministic(key->partcollation[i]))
			return NIL;
		columns = lappend_int(
			columns, get_attnum(top, get_attname(RelationGetRelid(level),
												 key->partattrs[i], false)));
	}
	return columns;
}

static void
ReadHashBound(Leaf *leaf, PartitionBoundInfo bounds, int partition)
{
	for (int i = 0; i < bounds->ndatums; i++)
	{
		int remainder = DatumGetInt32(bounds->datums[i][1]);

		if (bounds->indexes[remainder] == partition)
		{
			leaf->modulus = DatumGetInt32(bounds->datums[i][0]);
			leaf->remainder = remainder;
		}
	}
}

static Leaf *
DescribeLeaf(Leaf place)
{
	Leaf		 *leaf = palloc(sizeof(Leaf));
	ForeignTable *foreign = GetForeignTable(place.relid);

	*leaf = place;
	leaf->server = GetForeignServer(foreign->serverid)->servername;
	leaf->path = RemotePath(place.relid, foreign->options);
	return leaf;
}

/* The leaves below "place".  One that is not foreign is an obstacle. */
static List *
ListLeaves(ShardedTable *table, Leaf place)
{
	char		  kind = get_rel_relkind(place.relid);
	Relation	  level;
	PartitionDesc partitions;
	List		 *leaves = NIL;

	check_stack_depth();
	if (kind == RELKIND_FOREIGN_TABLE)
		return list_make1(DescribeLeaf(place));
	table->branches = lappend_oid(table->branches, place.relid);
	if (kind != RELKIND_PARTITIONED_TABLE)
	{
		table->obstacle = "one of its partitions is not a foreign table";
		return NIL;
	}

	level = table_open(place.relid, AccessShareLock);
	partitions = RelationGetPartitionDesc(level, true);
	for (int i = 0; i < partitions->nparts; i++)
	{
		Leaf below = place;

		below.relid = partitions->oids[i];
		if (place.modulus == 0 &&
			partitions->boundinfo->strategy == PARTITION_STRATEGY_HASH)
		{
			ReadHashBound(&below, partitions->boundinfo, i);
			below.key = UsableKey(level, table->relid);
		}
		leaves = list_concat(leaves, ListLeaves(table, below));
	}
	table_close(level, NoLock);
	return leaves;
}

static bool
LeafIsShard(const Leaf *leaf, const Topology *topology, int shard)
{
	const ShardMap *map = topology->maps[0];
	const char	   *path = SplitPath(&map->shards, shard);

	if (path == NULL || strcmp(path, leaf->path) != 0)
		return false;
	if (map->distribution == DISTRIBUTION_HASH &&
		(leaf->modulus != map->bucket_count ||
		 leaf->remainder != SplitBucket(&map->shards, shard)))
		return false;
	for (uint32 i = map->replica_start[shard];
		 i < map->replica_start[shard + 1]; i++)
	{
		NodeIndex node = FindNodeById(
			topology, map->node_ids[ReplicaSlot(map->replicas[i])]);

		if (node != NO_NODE && topology->nodes[node].server != NULL &&
			strcmp(topology->nodes[node].server, leaf->server) == 0)
			return true;
	}
	return false;
}

/* Pairs each leaf with a shard of its own, or returns false. */
static bool
MatchShards(ShardedTable *table, List *leaves, const Topology *topology)
{
	const ShardMap *map = topology->maps[0];
	Bitmapset	   *taken = NULL;
	int				shard = 0;

	if (map->distribution == DISTRIBUTION_REPLICATED || map->external ||
		map->nshards != list_length(leaves))
		return false;
	foreach_ptr(Leaf, leaf, leaves)
	{
		int64 *id = palloc(sizeof(int64));

		/* Both are mostly in one order, so look on from the last match. */
		CHECK_FOR_INTERRUPTS();
		for (int tried = 0;
			 bms_is_member(shard, taken) || !LeafIsShard(leaf, topology, shard);
			 shard = (shard + 1) % map->nshards)
		{
			if (++tried == map->nshards)
				return false;
		}
		taken = bms_add_member(taken, shard);
		*id = map->shards.shard_ids[shard];
		table->shard_ids = lappend(table->shard_ids, id);
		if (map->shards.row_counts != NULL)
			table->rows += (double) Max(map->shards.row_counts[shard], 0);
	}
	return true;
}

static void
DescribeBuckets(ShardedTable *table, List *leaves, const ShardMap *map)
{
	table->pieces = map->nshards;
	if (map->distribution != DISTRIBUTION_HASH)
		return;
	table->pieces = map->bucket_count;
	table->bucket_map =
		map->colocation_group
			? psprintf("group %d %s", map->bucket_count, map->colocation_group)
			: psprintf("relation %s", map->name);
	table->key = ((Leaf *) linitial(leaves))->key;
	foreach_ptr(Leaf, leaf, leaves)
	{
		if (!equal(leaf->key, table->key))
			table->key = NIL;
	}
}

/* What the nodes call a column, or NULL if the leaves disagree. */
static char *
NodeColumnName(List *leaves, char *name)
{
	char *agreed = NULL;

	foreach_oid(leaf, leaves)
	{
		char *own = RemoteColumnName(leaf, name);

		if (agreed != NULL && strcmp(agreed, own) != 0)
			return NULL;
		agreed = own;
	}
	return agreed;
}

static void
NameColumns(ShardedTable *table)
{
	Relation  parent = table_open(table->relid, NoLock);
	TupleDesc columns = RelationGetDescr(parent);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		char			 *name = pstrdup(NameStr(column->attname));

		if (!column->attisdropped)
			name = NodeColumnName(table->leaves, name);
		if (name == NULL)
			table->obstacle = "its partitions differ in \"column_name\"";
		table->column_names = lappend(table->column_names, name);
	}
	table_close(parent, NoLock);
}

/* The extensions that the server of every node declares. */
static List *
CommonExtensions(const Topology *topology)
{
	List *common = NIL;
	bool  first = true;

	for (int i = 0; i < topology->nnodes; i++)
	{
		const char	  *name = topology->nodes[i].server;
		ForeignServer *server =
			name ? GetForeignServerByName(name, true) : NULL;
		List *names = NIL;
		List *own = NIL;

		if (server == NULL)
			continue;
		SplitIdentifierString(
			pstrdup(OptionValue(server->options, "extensions", "")), ',',
			&names);
		foreach_ptr(char, extension, names)
		{
			Oid oid = get_extension_oid(extension, true);

			if (OidIsValid(oid) && (first || list_member_oid(common, oid)))
				own = lappend_oid(own, oid);
		}
		common = own;
		first = false;
	}
	return common;
}

/* The names of the catalog's relations that describe a table. */
static List *
RecordsOf(Oid relid)
{
	Relation	relations = OpenTable(TABLE_RELATIONS, AccessShareLock);
	int			source = get_attnum(sentinel, "source_table") - 1;
	int			name = get_attnum(sentinel, "name") - 1;
	Row			row = MakeRow(relations);
	List	   *names = NIL;
	HeapTuple	tuple;
	SysScanDesc scan = systable_beginscan(relations, InvalidOid, false,
										  GetActiveSnapshot(), 0, NULL);

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		DeformRow(&row, tuple);
		if (!row.nulls[source] && DatumGetObjectId(row.values[source]) == relid)
			names = lappend(names, RowString(&row, name));
	}
	systable_endscan(scan);
	table_close(relations, AccessShareLock);
	return names;
}

/* Tries one record of the table.  Only the result outlives the call. */
static void
DescribeTable(ShardedTable *table, const char *relation, MemoryContext scratch)
{
	MemoryContext lasting = MemoryContextSwitchTo(scratch);
	Topology	 *topology = LoadTopologyUnchecked(&relation, 1);
	List		 *leaves;

	MemoryContextSwitchTo(lasting);
	*table = (ShardedTable){.relid = table->relid, .relation = relation};
	leaves = ListLeaves(table, (Leaf){.relid = table->relid});
	foreach_ptr(Leaf, leaf, leaves)
		table->leaves = lappend_oid(table->leaves, leaf->relid);
	if (table->obstacle != NULL)
		return;
	if (leaves == NIL || topology->maps[0] == NULL ||
		!MatchShards(table, leaves, topology))
	{
		table->obstacle =
			"its partitions have changed since it was last imported";
		return;
	}
	DescribeBuckets(table, leaves, topology->maps[0]);
	NameColumns(table);
	table->extensions = CommonExtensions(topology);
}

const ShardedTable *
FindShardedTable(Oid relid)
{
	ShardedTable *table;
	MemoryContext caller;
	uint64		  before = invalidations;

	if (!OidIsValid(CatalogSentinel()))
		return NULL;
	foreach_ptr(ShardedTable, candidate, known)
	{
		if (candidate->relid == relid)
			return candidate->relation ? candidate : NULL;
	}

	/* An older snapshot could miss a change whose invalidation has come. */
	PushActiveSnapshot(GetLatestSnapshot());
	caller = MemoryContextSwitchTo(memory);
	table = palloc0(sizeof(ShardedTable));
	table->relid = relid;
	foreach_ptr(char, relation, RecordsOf(relid))
	{
		if (table->relation == NULL || table->obstacle != NULL)
			DescribeTable(table, relation, caller);
	}
	known = lappend(known, table);
	MemoryContextSwitchTo(caller);
	PopActiveSnapshot();

	/* One that came meanwhile may have been for this table. */
	if (invalidations != before)
		current = false;
	return table->relation ? table : NULL;
}
