/*
 * scans.c
 *	  Decides which shards a scan in a StarRocks plan reads.
 *
 * The text gives how many partitions and tablets are read, and the ids of the
 * first ten tablets.  A scan reads the same buckets of each of its partitions,
 * so with the catalog those ten often settle the rest.  Where they do not, the
 * scan is taken to read everything that it might, with a warning.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "import/query.h"
#include "import/starrocks/starrocks.h"
#include "common/hash.h"

typedef struct Ratio
{
	int read;
	int total;
} Ratio;

static bool
InCatalog(const char *relation, bool in_group)
{
	Oid	  types[] = {TEXTOID, BOOLOID};
	Datum values[] = {CStringGetTextDatum(relation), BoolGetDatum(in_group)};

	return DatumGetBool(QueryRow("SELECT scheduler._has_relation($1, $2)",
								 lengthof(types), types, values)[0]
							.value);
}

bool
IsInColocationGroup(const char *relation)
{
	return InCatalog(relation, true);
}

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

static List *
ArrayToList(NullableDatum array)
{
	List		 *list = NIL;
	ArrayType	 *elements;
	ArrayIterator iterator;
	Datum		  value;
	bool		  isnull;

	if (array.isnull)
		return NIL;
	elements = DatumGetArrayTypeP(array.value);
	iterator = array_create_iterator(elements, 0, NULL);
	while (array_iterate(iterator, &value, &isnull))
	{
		if (ARR_ELEMTYPE(elements) == INT4OID)
			list = lappend_int(list, DatumGetInt32(value));
		else
			list = lappend(list, TextDatumGetCString(value));
	}
	return list;
}

/*
 * Replaces an incomplete list of shards by the partitions and buckets that it
 * settles.  Returns whether those hold just as many shards as the scan reads.
 */
static bool
SettleFromCatalog(DraftOperator *scan, Ratio partitions, Ratio tablets)
{
	Oid			   types[] = {TEXTOID, INT8ARRAYOID, INT4OID, INT4OID};
	Datum		   values[lengthof(types)];
	Datum		  *listed = palloc(scan->shard_count * sizeof(Datum));
	NullableDatum *row;

	for (int i = 0; i < scan->shard_count; i++)
		listed[i] = Int64GetDatum(scan->shards[i]);
	values[0] = CStringGetTextDatum(scan->relation);
	values[1] = PointerGetDatum(
		construct_array(listed, scan->shard_count, INT8OID, sizeof(int64),
						FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
	values[2] = Int32GetDatum(partitions.read);
	values[3] = Int32GetDatum(tablets.read);
	row = QueryRow("SELECT * FROM scheduler._settle_scan($1, $2, $3, $4)",
				   lengthof(types), types, values);

	scan->shards = NULL;
	scan->partitions = ArrayToList(row[0]);
	scan->buckets = ArrayToList(row[1]);
	return DatumGetBool(row[2].value);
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

/* A scan of everything lists no shards that could show a stale catalog. */
static void
CheckShardCount(const DraftOperator *scan, int tablets, HTAB *checked)
{
	Oid			  type = TEXTOID;
	Datum		  name = CStringGetTextDatum(scan->relation);
	Hash128		  key = Murmur3(scan->relation, strlen(scan->relation));
	NullableDatum shards;
	bool		  found;

	hash_search(checked, &key, HASH_ENTER, &found);
	if (found)
		return;
	shards = *QueryRow("SELECT scheduler._shard_count($1)", 1, &type, &name);
	if (!shards.isnull && DatumGetInt64(shards.value) != tablets)
		ereport(
			WARNING,
			errmsg(
				"scan %d reads all %d tablets of relation \"%s\", but the catalog has %lld",
				scan->id, tablets, scan->relation,
				(long long) DatumGetInt64(shards.value)),
			errhint(
				"It is taken to read the catalog's. Bring them up to date with import_shards."));
}

static void
NarrowToTablets(const ExplainedOperator *explained, Ratio partitions,
				HTAB *checked)
{
	DraftOperator *scan = explained->op;
	const char	  *list = explained->tablet_list;
	Ratio		   tablets = ParseRatio(explained->tablet_ratio, scan);
	bool		   abridged = list && strchr(list, '.');
	int			   listed;

	if (partitions.read > 0 && tablets.total % partitions.read == 0)
		scan->bucket_count = tablets.total / partitions.read;
	if (tablets.read > 0 && tablets.read >= tablets.total &&
		partitions.read >= partitions.total)
	{
		CheckShardCount(scan, tablets.read, checked);
		return;
	}

	/* StarRocks prints more after the list, whose last id may lack digits. */
	if (explained->ends_text && explained->ends_in_list && !abridged)
		PlanCutOff(scan->line, "it ends in the tablet list of scan %d",
				   scan->id);

	ParseTabletList(list, scan);
	listed = scan->shard_count;
	if (listed == tablets.read && !abridged)
		return;
	if (!SettleFromCatalog(scan, partitions, tablets))
		WarnOfUnknownShards(
			scan, psprintf("It reads %d tablets, of which the plan lists %d.",
						   tablets.read, listed));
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
InterpretStarRocksScan(ExplainedOperator *explained, HTAB *checked)
{
	DraftOperator *scan = explained->op;
	Ratio		   partitions;

	CheckScanIsWhole(explained);
	if (!HasSplits(explained))
		return;

	/* A rollup has tablets of its own, if the catalog cares to know them. */
	scan->relation = explained->table;
	if (explained->rollup && strcmp(explained->rollup, explained->table) != 0 &&
		InCatalog(explained->rollup, false))
		scan->relation = explained->rollup;

	partitions = ParseRatio(explained->partition_ratio, scan);
	if (explained->tablet_ratio)
		NarrowToTablets(explained, partitions, checked);
	else if (partitions.read == 0 && partitions.total > 0)
		ParseTabletList(NULL, scan);
	else if (partitions.read < partitions.total)
		WarnOfUnknownShards(
			scan,
			psprintf(
				"It reads %d of %d partitions, which the plan does not name.",
				partitions.read, partitions.total));
}
