/*
 * source.c
 *	  The shards that a scan reads, as tables on the nodes.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "execute/column.h"
#include "execute/source.h"
#include "execute/template.h"

static char *
TableOfShard(const ShardMap *map, int shard)
{
	const char *path = SplitPath(&map->shards, shard);
	long long	id = map->shards.shard_ids[shard];
	char	   *table;

	if (path == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("shard %lld of relation \"%s\" has no path", id, map->name),
			errhint(
				"Set its \"path\" in scheduler.shards to the name of its table on the nodes."));
	table = QuotePath(path);
	if (table == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME),
			errmsg(
				"path of shard %lld of relation \"%s\" is not the name of a table",
				id, map->name),
			errdetail("The path is \"%s\".", path));
	return table;
}

static int
CompareShardIds(const void *a, const void *b)
{
	return COMPARE(((const ShardTable *) a)->shard_id,
				   ((const ShardTable *) b)->shard_id);
}

static char *
StatedColumnsSql(const PlanScan *scan)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < scan->ncolumns; i++)
	{
		appendStringInfoString(&sql, i > 0 ? ", " : "");
		AppendName(&sql, scan->columns[i].source);
		appendStringInfoString(&sql, " AS ");
		AppendName(&sql, scan->columns[i].name);
	}
	return sql.data;
}

void
InitSource(Source *source, const ScanInput *scan)
{
	source->scan = scan;
	source->ntables = scan->splits.units.count;
	source->tables = palloc(sizeof(ShardTable) * source->ntables);
	for (int i = 0; i < source->ntables; i++)
	{
		int shard = ShardOfSplit(scan, i);

		CHECK_FOR_INTERRUPTS();
		source->tables[i] = (ShardTable){scan->map->shards.shard_ids[shard], i,
										 TableOfShard(scan->map, shard)};
	}
	qsort(source->tables, source->ntables, sizeof(ShardTable), CompareShardIds);
	if (scan->plan->ncolumns >= 0)
		source->select_list = StatedColumnsSql(scan->plan);
}

const ShardTable *
FindShardTable(const Source *source, int64 shard_id)
{
	ShardTable		  key = {.shard_id = shard_id};
	const ShardTable *table = bsearch(&key, source->tables, source->ntables,
									  sizeof(ShardTable), CompareShardIds);

	if (table == NULL)
		elog(ERROR, "the scan has no shard %lld", (long long) shard_id);
	return table;
}

bool
NodeCanReadShard(const ClusterNode *node, const ShardMap *map, int shard)
{
	for (uint32 i = map->replica_start[shard];
		 i < map->replica_start[shard + 1]; i++)
	{
		if (!(map->replicas[i] & REPLICA_UNHEALTHY) &&
			map->node_ids[map->replicas[i]] == node->id)
			return true;
	}
	return map->external;
}

static const char *
SelectList(const Source *source)
{
	return source->select_list ? source->select_list : "*";
}

/* No rows, but the relation's columns: the plan's, or else some shard's. */
static char *
EmptyTableSql(const Source *source, const ClusterNode *node)
{
	const PlanScan *scan = source->scan->plan;
	const ShardMap *map = source->scan->map;

	if (scan->ncolumns >= 0)
		return EmptyRowsSql(ResolveColumns(scan->columns, scan->ncolumns));
	for (int shard = 0; shard < map->nshards; shard++)
	{
		if (NodeCanReadShard(node, map, shard))
			return psprintf("(SELECT %s FROM %s WHERE false)",
							SelectList(source), TableOfShard(map, shard));
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("relation \"%s\" has no shard on node \"%s\"", map->name,
				   node->name),
			scan->implicit
				? 0
				: errhint("Give scan %d its \"columns\".", scan->id));
}

/* A planner flattens a UNION ALL like this one, and pushes filters into it. */
char *
SourceSql(const Source *source, const PrivateLease *lease,
		  const ClusterNode *node)
{
	const char	  *table = NULL;
	int			   count = 0;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < lease->nsplits; i++)
	{
		if (lease->splits[i].scan != source->scan->plan->index)
			continue;
		table = FindShardTable(source, lease->splits[i].shard_id)->name;
		appendStringInfo(&sql, "%sSELECT %s FROM %s",
						 count++ > 0 ? " UNION ALL " : "(", SelectList(source),
						 table);
	}
	if (count == 0)
		return EmptyTableSql(source, node);
	if (count == 1 && source->select_list == NULL)
		return pstrdup(table);
	appendStringInfoChar(&sql, ')');
	return sql.data;
}
