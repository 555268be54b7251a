/*
 * load_shards.c
 *	  Reading a relation's shards.
 *
 * Rows are read into one array a column, and sorted afterwards.  A column gets
 * its array when the first value turns up.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/relscan.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "catalog/load.h"
#include "catalog/tables.h"
#include "common/hash.h"
#include "common/limits.h"
#include "common/sort.h"

#define MAX_SHARDS_OF_ONE_HOME 8

/* Once so many bytes of paths are loaded, the rest are measured first. */
#define MANY_PATH_BYTES (NO_PATH / 32)

enum
{
	SHARD_ID = 1,
	SHARD_PARTITION_NAME,
	SHARD_BUCKET,
	SHARD_BUCKET_COUNT,
	SHARD_BYTES,
	SHARD_ROW_COUNT,
	SHARD_PATH
};

typedef struct NameKey
{
	const char *text; /* not terminated; NULL for no name */
	int			length;
} NameKey;

typedef struct Partition
{
	NameKey		   name;   /* the hash key */
	int32		   number; /* in order of appearance */
	ShardPartition shards;
} Partition;

typedef struct ShardReader
{
	ShardMap *map;
	int		  count;
	int		  room; /* of each column */

	int64  *ids;
	int32  *partitions;
	int32  *buckets;
	int64  *bytes;
	int64  *row_counts;
	uint32 *paths;
	int32	highest_bucket;

	char *path_text;
	Size  path_size;
	Size  path_room;

	HTAB	  *partitions_by_name;
	List	  *partition_list;
	Partition *last_partition;
} ShardReader;

typedef struct NumberedId
{
	int64 id;
	int32 row;
} NumberedId;

#define ST_SORT SortNumberedIds
#define ST_ELEMENT_TYPE NumberedId
#define ST_COMPARE(a, b) COMPARE((a)->id, (b)->id)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline void
CheckShardTotals(const ShardMap *map, int64 count, uint64 path_size)
{
	if (count > MAX_SPLITS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("relation \"%s\" has more than %d shards", map->name,
					   MAX_SPLITS));
	if (path_size > NO_PATH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the paths of relation \"%s\" exceed 4 GB", map->name));
}

/* Takes the length of each path from its header, and so unpacks none. */
static void
MeasureShards(const ShardMap *map, Relation table, RelationScan scan)
{
	int64	  count = 0;
	uint64	  path_size = 0;
	HeapTuple tuple;

	while ((tuple = NextRelationRow(&scan)) != NULL)
	{
		bool  isnull;
		Datum path = heap_getattr(tuple, SHARD_PATH + 1,
								  RelationGetDescr(table), &isnull);

		if (!isnull)
			path_size += toast_raw_datum_size(path) - VARHDRSZ + 1;
		CheckShardTotals(map, ++count, path_size);
	}
	EndRelationScan(&scan);
}

/* The relation's lowest shard id or, going backward, its highest. */
static uint64
FirstShardId(const ShardMap *map, Relation table, Snapshot snapshot,
			 ScanDirection direction)
{
	SysScanDesc scan =
		BeginKeyScan(TABLE_SHARDS, table, snapshot, Int64GetDatum(map->id));
	HeapTuple tuple =
		scan->irel ? systable_getnext_ordered(scan, direction) : NULL;
	uint64 id = tuple ? ((int64 *) GETSTRUCT(tuple))[SHARD_ID] : 0;

	systable_endscan(scan);
	return id;
}

void
CheckShardsFit(const ShardMap *map, Relation table, Snapshot snapshot)
{
	uint64 span;

	if (!RelationMayExceed(TABLE_SHARDS, table, snapshot, map->id, MAX_SPLITS))
		return;

	/* The span of the ids bounds their number, and costs no scan. */
	span = FirstShardId(map, table, snapshot, BackwardScanDirection) -
		   FirstShardId(map, table, snapshot, ForwardScanDirection);
	if (span >= MAX_SPLITS)
		MeasureShards(map, table, BeginWholeScan(table, snapshot, map->id));
}

static uint32
HashName(const void *key, Size size)
{
	const NameKey *name = key;

	return hash_bytes((const unsigned char *) name->text, name->length);
}

/* Zero if they are equal. */
static int
MatchNames(const void *a, const void *b, Size size)
{
	const NameKey *x = a;
	const NameKey *y = b;

	if (x->text == NULL || y->text == NULL)
		return x->text != y->text;
	return x->length != y->length || memcmp(x->text, y->text, x->length) != 0;
}

static Partition *
EnterPartition(ShardReader *reader, NameKey name, int32 bucket_count)
{
	Partition *partition;
	bool	   found;

	if (reader->partitions_by_name == NULL)
	{
		HASHCTL control = {.keysize = sizeof(NameKey),
						   .entrysize = sizeof(Partition),
						   .hash = HashName,
						   .match = MatchNames,
						   .hcxt = CurrentMemoryContext};

		reader->partitions_by_name = hash_create(
			"scheduler partitions", 16, &control,
			HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	}
	partition =
		hash_search(reader->partitions_by_name, &name, HASH_ENTER, &found);
	if (!found)
	{
		if (name.text != NULL)
			partition->name.text = pnstrdup(name.text, name.length);
		partition->number = list_length(reader->partition_list);
		partition->shards = (ShardPartition){.name = partition->name.text,
											 .bucket_count = bucket_count};
		reader->partition_list = lappend(reader->partition_list, partition);
	}
	return partition;
}

/* A column whose earlier rows are all UNKNOWN or NO_PATH, or else all 0. */
static void *
StartColumn(const ShardReader *reader, Size width, bool unknown)
{
	return memset(palloc(reader->room * width), unknown ? 0xff : 0,
				  reader->count * width);
}

/* Sets a column of the current row, where -1 stands for no value. */
#define SetColumn(reader, column, value) \
	do \
	{ \
		int64 value_ = (value); \
\
		if ((reader)->column == NULL && value_ >= 0) \
			(reader)->column = \
				StartColumn(reader, sizeof(*(reader)->column), true); \
		if ((reader)->column != NULL) \
			(reader)->column[(reader)->count] = value_; \
	} while (0)

static void *
GrowColumn(const ShardReader *reader, void *column, Size width)
{
	return column ? repalloc(column, reader->room * width) : NULL;
}

static void
GrowColumns(ShardReader *reader)
{
	CheckShardTotals(reader->map, reader->count + 1, 0);
	reader->room = Min(reader->room * 2, MAX_SPLITS);
	reader->ids = GrowColumn(reader, reader->ids, sizeof(int64));
	reader->partitions = GrowColumn(reader, reader->partitions, sizeof(int32));
	reader->buckets = GrowColumn(reader, reader->buckets, sizeof(int32));
	reader->bytes = GrowColumn(reader, reader->bytes, sizeof(int64));
	reader->row_counts = GrowColumn(reader, reader->row_counts, sizeof(int64));
	reader->paths = GrowColumn(reader, reader->paths, sizeof(uint32));
}

static void
ReadPartition(ShardReader *reader, const Row *row, int32 bucket_count)
{
	Datum	   datum = row->values[SHARD_PARTITION_NAME];
	text	  *value = NULL;
	NameKey	   name = {0};
	Partition *partition = reader->last_partition;

	if (!row->nulls[SHARD_PARTITION_NAME])
	{
		value = DatumGetTextPP(datum);
		name = (NameKey){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
	}
	if (partition == NULL || MatchNames(&partition->name, &name, 0) != 0)
		partition = EnterPartition(reader, name, bucket_count);
	if (value != NULL && PointerGetDatum(value) != datum)
		pfree(value);

	reader->last_partition = partition;
	partition->shards.count++;
	if (partition->shards.bucket_count != bucket_count)
		partition->shards.bucket_count = UNKNOWN;
	if (reader->partitions == NULL && partition->number > 0)
		reader->partitions = StartColumn(reader, sizeof(int32), false);
	if (reader->partitions != NULL)
		reader->partitions[reader->count] = partition->number;
}

/* Appends a path to the text of all paths, and returns where it starts. */
static int64
AppendPath(ShardReader *reader, Datum datum)
{
	text *path = DatumGetTextPP(datum);
	Size  length = VARSIZE_ANY_EXHDR(path);
	Size  start = reader->path_size;

	CheckShardTotals(reader->map, 0, (uint64) start + length + 1);
	reader->path_size += length + 1;
	if (start + length >= reader->path_room)
	{
		reader->path_room = Min(mul_size(reader->path_size, 2), NO_PATH);
		reader->path_text =
			reader->path_text
				? repalloc_huge(reader->path_text, reader->path_room)
				: palloc_extended(reader->path_room, MCXT_ALLOC_HUGE);
	}
	memcpy(reader->path_text + start, VARDATA_ANY(path), length);
	reader->path_text[start + length] = '\0';
	if (PointerGetDatum(path) != datum)
		pfree(path);
	return (int64) start;
}

static void
ReadShard(ShardReader *reader, const Row *row)
{
	const ShardMap *map = reader->map;
	int64			id = RowInt64(row, SHARD_ID);
	int32			bucket = RowInt32(row, SHARD_BUCKET);
	int32			bucket_count = map->bucket_count;

	if (map->distribution == DISTRIBUTION_HASH &&
		!row->nulls[SHARD_BUCKET_COUNT])
		bucket_count = RowInt32(row, SHARD_BUCKET_COUNT);
	if (bucket >= bucket_count || bucket < UNKNOWN)
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
				errmsg("invalid bucket for shard %lld of relation \"%s\"",
					   (long long) id, map->name),
				errdetail("It is in bucket %d of %d.", bucket, bucket_count));
	reader->highest_bucket = Max(reader->highest_bucket, bucket);

	if (reader->count == reader->room)
		GrowColumns(reader);
	reader->ids[reader->count] = id;
	ReadPartition(reader, row, bucket_count);
	SetColumn(reader, buckets, bucket);
	SetColumn(reader, bytes, RowInt64(row, SHARD_BYTES));
	SetColumn(reader, row_counts, RowInt64(row, SHARD_ROW_COUNT));
	SetColumn(reader, paths,
			  row->nulls[SHARD_PATH]
				  ? UNKNOWN
				  : AppendPath(reader, row->values[SHARD_PATH]));
	reader->count++;
}

static int
ComparePartitions(const ListCell *a, const ListCell *b)
{
	const char *x = ((Partition *) lfirst(a))->shards.name;
	const char *y = ((Partition *) lfirst(b))->shards.name;

	return x && y ? strcmp(x, y) : (x == NULL) - (y == NULL);
}

/* Gives the map its partitions, and numbers them by name. */
static void
SortPartitions(ShardReader *reader)
{
	int				n = list_length(reader->partition_list);
	ShardPartition *sorted = palloc(n * sizeof(ShardPartition));
	int32		   *ranks = palloc(n * sizeof(int32));
	int32			first = 0;

	list_sort(reader->partition_list, ComparePartitions);
	for (int i = 0; i < n; i++)
	{
		Partition *partition = list_nth(reader->partition_list, i);

		ranks[partition->number] = i;
		sorted[i] = partition->shards;
		sorted[i].first = first;
		first += sorted[i].count;
	}
	for (int i = 0; reader->partitions != NULL && i < reader->count; i++)
		reader->partitions[i] = ranks[reader->partitions[i]];
	pfree(ranks);
	reader->map->npartitions = n;
	reader->map->partitions = sorted;
}

/*
 * Below, an "order" lists the rows in their new sequence.  NULL stands for the
 * sequence that they are in, which is usually right already.
 */
#define RowAt(order, i) ((order) ? (order)[i] : (i))

static int32 *
OrderById(const int64 *ids, int n)
{
	NumberedId *sorted;
	int32	   *order;
	int			ascending = 1;

	while (ascending < n && ids[ascending - 1] < ids[ascending])
		ascending++;
	if (ascending >= n)
		return NULL;

	sorted = palloc(n * sizeof(NumberedId));
	for (int i = 0; i < n; i++)
		sorted[i] = (NumberedId){ids[i], i};
	SortNumberedIds(sorted, n);
	order = palloc(n * sizeof(int32));
	for (int i = 0; i < n; i++)
		order[i] = sorted[i].row;
	pfree(sorted);
	return order;
}

/* A stable sort by keys below nkeys, with UNKNOWN last. */
static int32 *
OrderByKey(int32 *order, int n, const int32 *keys, uint32 nkeys)
{
	int32 *known;
	int32 *sorted;
	int	   ascending = 1;

	if (keys == NULL)
		return order;
	while (ascending < n && (uint32) keys[RowAt(order, ascending - 1)] <=
								(uint32) keys[RowAt(order, ascending)])
		ascending++;
	if (ascending >= n)
		return order;

	known = palloc(n * sizeof(int32));
	for (int i = 0; i < n; i++)
		known[i] = (int32) Min((uint32) keys[i], nkeys);
	sorted = SortByKey(known, order, n, (int) nkeys + 1, NULL);
	pfree(known);
	if (order != NULL)
		pfree(order);
	return sorted;
}

/* Frees the column if it returns another. */
static pg_attribute_always_inline void *
Reorder(void *column, Size width, const int32 *order, int n)
{
	char *result;

	if (column == NULL || order == NULL)
		return column;
	CHECK_FOR_INTERRUPTS();
	result = palloc(n * width);
	for (int i = 0; i < n; i++)
		memcpy(result + i * width, (char *) column + order[i] * width, width);
	pfree(column);
	return result;
}

static void
ReorderColumns(ShardReader *reader, int32 *order)
{
	int n = reader->count;

	reader->partitions = Reorder(reader->partitions, sizeof(int32), order, n);
	reader->buckets = Reorder(reader->buckets, sizeof(int32), order, n);
	reader->bytes = Reorder(reader->bytes, sizeof(int64), order, n);
	reader->row_counts = Reorder(reader->row_counts, sizeof(int64), order, n);
	reader->paths = Reorder(reader->paths, sizeof(uint32), order, n);
}

/* Sorts by id, and then stably by bucket and by partition. */
static ShardsById
SortShards(ShardReader *reader)
{
	int		   n = reader->count;
	int32	  *order = OrderById(reader->ids, n);
	ShardsById by_id = {0};
	int32	  *positions;

	if (order != NULL)
	{
		ReorderColumns(reader, order);
		reader->ids = Reorder(reader->ids, sizeof(int64), order, n);
		pfree(order);
	}
	by_id.ids = reader->ids;

	order = OrderByKey(NULL, n, reader->buckets, reader->highest_bucket + 1);
	order = OrderByKey(order, n, reader->partitions, reader->map->npartitions);
	if (order == NULL)
		return by_id;

	ReorderColumns(reader, order);
	reader->ids = palloc(n * sizeof(int64));
	by_id.positions = positions = palloc(n * sizeof(int32));
	for (int i = 0; i < n; i++)
	{
		reader->ids[i] = by_id.ids[order[i]];
		positions[order[i]] = i;
	}
	pfree(order);
	return by_id;
}

/* A bucket has one home, unless its many shards are better spread out. */
static const uint32 *
MakeKeys(const ShardMap *map)
{
	const SplitColumns *shards = &map->shards;
	uint32			   *keys = palloc(map->nshards * sizeof(uint32));
	bool				by_bucket =
		map->nshards <= (int64) MAX_SHARDS_OF_ONE_HOME * map->bucket_count;

	for (int i = 0; i < map->nshards; i++)
	{
		const char *path = SplitPath(shards, i);

		CHECK_FOR_INTERRUPTS();
		if (by_bucket && SplitBucket(shards, i) != UNKNOWN)
			keys[i] = ShardKey(SplitBucket(shards, i));
		else if (path != NULL)
			keys[i] = PathKey(path, strlen(path));
		else
			keys[i] = ShardKey(shards->shard_ids[i]);
	}
	return keys;
}

ShardsById
LoadShards(ShardMap *map, Relation table, Snapshot snapshot)
{
	RelationScan scan =
		BeginRelationScan(TABLE_SHARDS, table, snapshot, map->id);
	ShardReader reader = {.map = map, .room = 64};
	Row			row = MakeRow(table);
	HeapTuple	tuple;
	ShardsById	by_id;

	reader.ids = palloc(reader.room * sizeof(int64));
	while ((tuple = NextRelationRow(&scan)) != NULL)
	{
		Size before = reader.path_size;

		DeformRow(&row, tuple);
		ReadShard(&reader, &row);

		/* Paths may be compressed, so the table's size says little of them. */
		if (reader.path_size >= MANY_PATH_BYTES && before < MANY_PATH_BYTES)
			MeasureShards(
				map, table,
				BeginRelationScan(TABLE_SHARDS, table, snapshot, map->id));
	}
	EndRelationScan(&scan);

	SortPartitions(&reader);
	by_id = SortShards(&reader);
	map->nshards = reader.count;
	map->shards = (SplitColumns){.shard_ids = reader.ids,
								 .partitions = reader.partitions,
								 .buckets = reader.buckets,
								 .bytes = reader.bytes,
								 .row_counts = reader.row_counts,
								 .paths = reader.paths,
								 .path_text = reader.path_text};
	if (map->external)
		map->shards.keys = MakeKeys(map);
	return by_id;
}
