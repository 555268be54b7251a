/*
 * scans.c
 *	  Decides which shards a scan in a StarRocks plan reads.
 *
 * The text gives how many partitions and tablets are read, and the ids of the
 * first ten tablets.  With the catalog, those ten often settle the rest.  Where
 * they do not, the scan is taken to read all that it might, with a warning.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/starrocks/starrocks.h"

/* A ratio that is absent reads as everything, of an unknown total. */
static Ratio
ParseRatio(const char *s, const DraftOperator *scan)
{
	Ratio ratio = {-1, -1};

	if (s && !ScanInt(After(ScanInt(s, &ratio.read), "/"), &ratio.total))
		PlanInvalid(scan->line, "scan %d has the malformed ratio \"%s\"",
					scan->id, s);
	return ratio;
}

/* Sets the scan's shards to the tablets listed. */
static void
ParseTabletList(const char *list, DraftOperator *scan)
{
	const char *s = list ? list : "";

	scan->shards = palloc((strlen(s) / 2 + 1) * sizeof(int64));
	while (*s && *s != '.')
	{
		s = SkipBlanks(ScanInt64(s, &scan->shards[scan->shard_count++]));
		if (s == NULL)
			PlanInvalid(scan->line, "scan %d has a malformed tablet list",
						scan->id);
		if (*s == ',')
			s = SkipBlanks(s + 1);
	}
}

static void
WarnOfUnknownShards(const DraftOperator *scan, const char *detail)
{
	ereport(
		WARNING,
		errmsg("cannot tell which shards of relation \"%s\" scan %d reads",
			   scan->relation, scan->id),
		errdetail_internal("%s", detail),
		errhint(
			"It is taken to read all that it might. Narrow it with \"partitions\", \"buckets\" or \"shards\"."));
}

static void
WarnOfStaleCatalog(const ExplainedOperator *explained, const char *message)
{
	if (!explained->known->warned)
		ereport(
			WARNING, errmsg_internal("%s", message),
			explained->rollup &&
					strcmp(explained->rollup, explained->known->name) != 0
				? errdetail("The scan reads rollup \"%s\".", explained->rollup)
				: 0,
			errhint(
				"Bring the catalog up to date with import_shards, or the schedule will be wrong or refused."));
	explained->known->warned = true;
}

/* Finds the listed tablets in the catalog; warns and fails if it lacks one. */
static bool
RankTablets(const ExplainedOperator *explained, List **ranks)
{
	const DraftOperator *scan = explained->op;

	for (int i = 0; explained->known->map && i < scan->shard_count; i++)
	{
		int rank = RankOfTablet(explained->known, scan->shards[i]);

		CHECK_FOR_INTERRUPTS();
		if (rank < 0)
		{
			WarnOfStaleCatalog(
				explained,
				psprintf(
					"scan %d reads tablet %lld of relation \"%s\", which the catalog lacks",
					scan->id, (long long) scan->shards[i], scan->relation));
			return false;
		}
		*ranks = lappend_int(*ranks, rank);
	}
	return true;
}

/*
 * A listing of several partitions is dealt into buckets as if all had the same
 * number.  The plan shows where that went wrong.
 */
static const char *
FindBucketFault(const ExplainedOperator *explained, int first_rank)
{
	const ShardMap *map = explained->known->map;
	int				shard = explained->known->by_id[first_rank];
	int32 count = map->partitions[PartitionOfShard(map, shard)].bucket_count;
	int32 bucket = SplitBucket(&map->shards, shard);
	int	  shown = explained->op->bucket_count;

	if (count > 0 && shown > 0 && count != shown)
		return psprintf("The plan has %d buckets, and the catalog %d.", shown,
						count);
	if (bucket > 0 && explained->tablets.read == explained->tablets.total)
		return psprintf(
			"The plan has tablet %lld in bucket 0, and the catalog in bucket %d.",
			(long long) map->shards.shard_ids[shard], bucket);
	return NULL;
}

static bool
ReadsWholeTable(const ExplainedOperator *explained)
{
	return explained->tablets.read > 0 &&
		   explained->tablets.read >= explained->tablets.total &&
		   explained->partitions.read >= explained->partitions.total;
}

/* Sets the scan's shards to those listed; says if it reads no others. */
static bool
ReadTabletList(const ExplainedOperator *explained)
{
	DraftOperator *scan = explained->op;
	const char	  *list = explained->tablet_list;
	bool		   abridged = list && strchr(list, '.');

	/* StarRocks prints more after the list, whose last id may lack digits. */
	if (explained->ends_text && explained->ends_in_list && !abridged)
	{
		if (!ReadsWholeTable(explained))
			PlanCutOff(scan->line, "it ends in the tablet list of scan %d",
					   scan->id);
		list = NULL;
	}
	ParseTabletList(list, scan);
	return scan->shard_count == explained->tablets.read && !abridged;
}

static void
NarrowToTablets(ExplainedOperator *explained)
{
	DraftOperator  *scan = explained->op;
	const ShardMap *map = explained->known->map;
	int				count = explained->tablets.read;
	bool			complete = ReadTabletList(explained);
	List		   *ranks = NIL;
	bool			stale = !RankTablets(explained, &ranks);
	bool			needs_no_list = ReadsWholeTable(explained) &&
						 (map == NULL || map->nshards == count || stale);

	if (ranks != NIL)
		explained->bucket_fault =
			FindBucketFault(explained, linitial_int(ranks));
	if (complete && !needs_no_list)
		return;
	scan->shards = NULL;
	if (needs_no_list || stale ||
		(ranks != NIL && SettleTablets(explained, ranks)))
		return;

	if (ReadsWholeTable(explained))
		WarnOfStaleCatalog(
			explained,
			psprintf(
				"scan %d reads all %d tablets of relation \"%s\", but the catalog has %d",
				scan->id, count, scan->relation, map->nshards));
	else
		WarnOfUnknownShards(
			scan, psprintf("It reads %d tablets, of which the plan lists %d.",
						   count, scan->shard_count));
}

/* Any other scan reads another system's table, whatever that is called. */
bool
ReadsTablets(const ExplainedOperator *explained)
{
	const char *name = explained->op->name;

	return explained->table &&
		   (explained->tablet_ratio || AfterAnyCase(name, "Olap") ||
			AfterAnyCase(name, "MetaScan") || AfterAnyCase(name, "Binlog"));
}

/* Scans of system tables and of other databases run once, with no splits. */
static bool
HasSplits(const ExplainedOperator *explained)
{
	const char *name = explained->op->name;

	return explained->table && !AfterAnyCase(name, "SCAN SCHEMA") &&
		   !AfterAnyCase(name, "SCAN MYSQL") &&
		   !AfterAnyCase(name, "SCAN JDBC");
}

/* No exchange betrays a text that stops within its last scan. */
static void
CheckScanIsWhole(const ExplainedOperator *explained)
{
	const DraftOperator *scan = explained->op;
	bool is_olap = AfterAnyCase(scan->name, "OlapScanNode") != NULL;

	if (is_olap && !explained->table)
		PlanCutOff(scan->line, "scan %d names no table", scan->id);
	if (!explained->ends_text || pg_strcasecmp(scan->name, "SCAN SCHEMA") == 0)
		return;
	if (explained->detail_count < 2 || explained->may_be_cut ||
		(is_olap && !explained->tablet_ratio))
		PlanCutOff(scan->line, "the details of scan %d are incomplete",
				   scan->id);
}

void
InterpretStarRocksScan(ExplainedOperator *explained)
{
	DraftOperator *scan = explained->op;
	Ratio		   partitions;

	CheckScanIsWhole(explained);
	if (!HasSplits(explained))
		return;
	scan->external = explained->known == NULL;
	scan->relation = scan->external ? explained->table : explained->known->name;
	scan->in_colocation_group = explained->known && explained->known->map &&
								explained->known->map->colocation_group;

	partitions = ParseRatio(explained->partition_ratio, scan);
	explained->partitions = partitions;
	explained->tablets = ParseRatio(explained->tablet_ratio, scan);
	if (explained->known && explained->tablet_ratio)
	{
		if (partitions.read > 0 &&
			explained->tablets.total % partitions.read == 0)
			scan->bucket_count = explained->tablets.total / partitions.read;
		NarrowToTablets(explained);
	}
	else if (partitions.read == 0 && partitions.total > 0)
		ParseTabletList(NULL, scan);
	else if (partitions.read < partitions.total)
		WarnOfUnknownShards(
			scan,
			psprintf(
				"It reads %d of %d partitions, which the plan does not name.",
				partitions.read, partitions.total));
}
