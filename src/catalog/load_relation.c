/*
 * load_relation.c
 *	  Reading a relation's own row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "catalog/load.h"
#include "catalog/tables.h"

enum
{
	RELATION_ID,
	RELATION_NAME,
	RELATION_DISTRIBUTION,
	RELATION_EXTERNAL,
	RELATION_BUCKET_COUNT,
	RELATION_COLOCATION_GROUP
};

ShardMap *
LoadRelation(Relation table, Snapshot snapshot, const char *name)
{
	SysScanDesc scan = BeginKeyScan(TABLE_RELATIONS, table, snapshot,
									CStringGetTextDatum(name));
	HeapTuple	tuple = systable_getnext(scan);
	ShardMap   *map = NULL;

	if (tuple != NULL)
	{
		Row row = MakeRow(table);
		int source = FindAddedColumn(&row, "source_table", REGCLASSOID);

		DeformRow(&row, tuple);
		map = palloc0(sizeof(ShardMap));
		map->id = RowInt64(&row, RELATION_ID);
		map->name = RowString(&row, RELATION_NAME);
		map->distribution =
			RowChoice(&row, RELATION_DISTRIBUTION, DistributionNames);
		map->external = DatumGetBool(row.values[RELATION_EXTERNAL]);
		map->bucket_count = Max(RowInt32(&row, RELATION_BUCKET_COUNT), 0);
		map->colocation_group = RowString(&row, RELATION_COLOCATION_GROUP);
		if (source != UNKNOWN && !row.nulls[source])
			map->source_table = DatumGetObjectId(row.values[source]);
	}
	systable_endscan(scan);
	return map;
}
