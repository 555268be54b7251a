/*
 * plan_scan.c
 *	  Reading a plan's scans.
 */
#include "postgres.h"

#include "common/limits.h"
#include "model/plan_parser.h"
#include "model/topology.h"

static const char *const SplitMembers[] = {
	"path", "bytes", "offset", "length", "bucket", "hosts", "remote", NULL};

int32
ReadBucketCount(const JsonItem *object)
{
	int64 count = JsonIntegerMember(object, "bucket_count", 0, PG_INT64_MAX, 0);

	if (count > MAX_BUCKETS)
		ereport(ERROR, errjson(object, "more than %d buckets", MAX_BUCKETS),
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED));
	return (int32) count;
}

static const char **
ReadStrings(const JsonItem *array, int *count)
{
	const char **strings;

	*count = JsonArrayLength(array);
	strings = palloc(sizeof(char *) * *count);
	for (int i = 0; i < *count; i++)
	{
		JsonItem element;

		JsonElement(array, i, &element);
		strings[i] = JsonString(&element);
	}
	return strings;
}

/* The members that select some of a relation's shards. */
static void
ReadNarrowing(const JsonItem *item, PlanScan *scan)
{
	JsonItem member;
	JsonItem element;

	if (JsonMember(item, "partitions", &member))
		scan->partitions = ReadStrings(&member, &scan->npartitions);

	if (JsonMember(item, "buckets", &member))
	{
		scan->nbuckets = JsonArrayLength(&member);
		scan->buckets = palloc(sizeof(int32) * scan->nbuckets);
		for (int i = 0; i < scan->nbuckets; i++)
		{
			JsonElement(&member, i, &element);
			scan->buckets[i] =
				(int32) JsonInteger(&element, 0, MAX_BUCKETS - 1);
		}
	}

	if (JsonMember(item, "shards", &member))
	{
		scan->nshards = JsonArrayLength(&member);
		scan->shards = palloc(sizeof(int64) * scan->nshards);
		for (int i = 0; i < scan->nshards; i++)
		{
			JsonElement(&member, i, &element);
			scan->shards[i] = JsonInteger(&element, PG_INT64_MIN, PG_INT64_MAX);
		}
	}

	if (scan->relation == NULL &&
		(scan->npartitions >= 0 || scan->nbuckets >= 0 || scan->nshards >= 0))
		ereport(
			ERROR,
			errjson(
				item,
				"\"partitions\", \"buckets\" and \"shards\" need a \"relation\""));
}

static void
ReadSplit(const JsonItem *item, InlineSplit *split)
{
	JsonItem hosts;

	JsonCheckMembers(item, SplitMembers);
	split->path = JsonStringMember(item, "path");
	split->offset = JsonIntegerMember(item, "offset", 0, PG_INT64_MAX / 2, 0);
	split->bucket =
		(int32) JsonIntegerMember(item, "bucket", 0, MAX_BUCKETS - 1, UNKNOWN);

	/* Given both, "bytes" is the file's size and "length" the part to read. */
	split->bytes = JsonIntegerMember(item, "bytes", 0, PG_INT64_MAX, UNKNOWN);
	split->bytes =
		JsonIntegerMember(item, "length", 0, PG_INT64_MAX, split->bytes);

	if (JsonMember(item, "hosts", &hosts))
		split->hosts = ReadStrings(&hosts, &split->nhosts);
	split->remote = JsonBooleanMember(item, "remote", split->nhosts == 0);
	if (!split->remote && split->nhosts == 0)
		ereport(ERROR,
				errjson(item, "a split that is not remote needs \"hosts\""));
}

static void
AllocateSplits(const JsonItem *array, PlanScan *scan, int count)
{
	if (count > MAX_SPLITS)
		ereport(ERROR, errjson(array, "more than %d splits", MAX_SPLITS),
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED));
	scan->nsplits = count;
	scan->splits = palloc0(sizeof(InlineSplit) * count);
}

static void
ReadSplits(const JsonItem *array, PlanScan *scan)
{
	AllocateSplits(array, scan, JsonArrayLength(array));
	for (int i = 0; i < scan->nsplits; i++)
	{
		JsonItem element;

		JsonElement(array, i, &element);
		ReadSplit(&element, &scan->splits[i]);
	}
}

static void
ReadNodes(const JsonItem *item, PlanScan *scan)
{
	static const char *const All[] = {"all", NULL};
	const char			   **names;
	int						 count;

	if (item->value.type == jbvString)
	{
		(void) JsonChoice(item, All);
		scan->on_all_nodes = true;
		return;
	}

	names = ReadStrings(item, &count);
	AllocateSplits(item, scan, count);
	for (int i = 0; i < count; i++)
		scan->splits[i] = (InlineSplit){.bytes = UNKNOWN,
										.bucket = UNKNOWN,
										.nhosts = 1,
										.hosts = &names[i]};
}

PlanScan *
ReadScan(const JsonItem *item)
{
	PlanScan *scan = MakeScan(JsonStringMember(item, "relation"));
	JsonItem  splits;
	JsonItem  nodes;
	bool	  has_splits = JsonMember(item, "splits", &splits);
	bool	  has_nodes = JsonMember(item, "nodes", &nodes);
	int		  sources = (scan->relation != NULL) + has_splits + has_nodes;

	scan->open = JsonBooleanMember(item, "open", false);
	if (sources > 1 || (sources == 0 && !scan->open))
		ereport(
			ERROR,
			errjson(
				item,
				"a scan needs just one of \"relation\", \"splits\" and \"nodes\", unless it is \"open\""));

	/* Inline splits are taken to be cut already. */
	scan->splittable =
		JsonBooleanMember(item, "splittable", scan->relation != NULL);
	scan->bucket_count = ReadBucketCount(item);
	scan->external = JsonBooleanMember(item, "external", false);
	ReadNarrowing(item, scan);
	ReadScanColumns(item, scan);
	if (has_splits)
		ReadSplits(&splits, scan);
	if (has_nodes)
		ReadNodes(&nodes, scan);
	return scan;
}
