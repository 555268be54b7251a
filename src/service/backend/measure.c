/*
 * measure.c
 *	  Refusing a live query whose relations are too large, before loading them.
 *
 * Loading the largest takes many seconds.  Counting stops at the limit, and
 * takes a path's length from its header.  What slips through, the service
 * refuses.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "utils/snapmgr.h"

#include "catalog/load.h"
#include "catalog/tables.h"
#include "service/backend/measure.h"
#include "service/limits.h"

/* A catalog that is smaller on disk is loaded fast enough. */
#define SMALL_CATALOG_BYTES ((uint64) 16 * 1024 * 1024)

#define SHARD_PATH_COLUMN 8

typedef struct ScanSizes
{
	int64 splits;
	int64 path_bytes;
} ScanSizes;

static bool
IsSmall(Relation shards)
{
	uint64 size = table_relation_size(shards, MAIN_FORKNUM);

	if (OidIsValid(shards->rd_rel->reltoastrelid))
	{
		Relation toast =
			table_open(shards->rd_rel->reltoastrelid, AccessShareLock);

		size += table_relation_size(toast, MAIN_FORKNUM);
		table_close(toast, AccessShareLock);
	}
	return size < SMALL_CATALOG_BYTES;
}

/* How many scans read all of the relation. */
static int
CountWholeScans(const QueryPlan *plan, int relation)
{
	int count = 0;

	for (int s = 0; s < plan->nscans; s++)
	{
		const PlanScan *scan = plan->scans[s];

		count += scan->relation && scan->relation_index == relation &&
				 scan->npartitions < 0 && scan->nbuckets < 0 &&
				 scan->nshards < 0;
	}
	return count;
}

static void
MeasureShards(ScanSizes *sizes, Relation shards, int64 relation_id, int scans)
{
	RelationScan rows = BeginRelationScan(TABLE_SHARDS, shards,
										  GetActiveSnapshot(), relation_id);
	HeapTuple	 tuple;

	while ((tuple = NextRelationRow(&rows)) != NULL)
	{
		bool  isnull;
		Datum path = heap_getattr(tuple, SHARD_PATH_COLUMN,
								  RelationGetDescr(shards), &isnull);

		sizes->splits += scans;
		sizes->path_bytes += isnull ? 0 : toast_raw_datum_size(path) - VARHDRSZ;
		CheckLiveSplits(sizes->splits);
		CheckLiveBytes(sizes->path_bytes);
	}
	EndRelationScan(&rows);
}

static void
MeasureRelations(const QueryPlan *plan, Relation relations, Relation shards)
{
	ScanSizes sizes = {0};

	CheckTableReadable(relations);
	CheckTableReadable(shards);
	for (int r = 0; r < plan->nrelations; r++)
	{
		const ShardMap *map =
			LoadRelation(relations, GetActiveSnapshot(), plan->relations[r]);

		if (map)
			MeasureShards(&sizes, shards, map->id, CountWholeScans(plan, r));
	}
}

void
CheckScansFit(const QueryPlan *plan)
{
	Relation relations;
	Relation shards;

	if (plan->nrelations == 0)
		return;
	relations = OpenTable(TABLE_RELATIONS, AccessShareLock);
	shards = OpenTable(TABLE_SHARDS, AccessShareLock);
	if (!IsSmall(shards))
		MeasureRelations(plan, relations, shards);
	table_close(shards, AccessShareLock);
	table_close(relations, AccessShareLock);
}
