/*
 * run.c
 *	  A query to run once for each bucket, as a plan of one fragment.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "common/limits.h"
#include "execute/run.h"

/* Loads each relation that is named once, and numbers the placeholders. */
static Topology *
LoadRelations(List *placeholders)
{
	const char **names = palloc(sizeof(char *) * list_length(placeholders));
	int			 count = 0;
	ListCell	*cell;

	foreach(cell, placeholders)
	{
		Placeholder *placeholder = lfirst(cell);
		int			 i = 0;

		while (i < count && strcmp(names[i], placeholder->name) != 0)
			i++;
		if (i == count)
			names[count++] = placeholder->name;
		placeholder->table = i;
	}
	return LoadTopology(names, count);
}

/* Like LoadRelations(), but an unquoted name may also be in the wrong case. */
static Topology *
ResolvePlaceholders(List *placeholders)
{
	Topology *topology = LoadRelations(placeholders);
	bool	  folded = false;
	ListCell *cell;

	foreach(cell, placeholders)
	{
		Placeholder *placeholder = lfirst(cell);

		if (topology->maps[placeholder->table] == NULL && !placeholder->quoted)
		{
			placeholder->name = downcase_identifier(
				placeholder->name, strlen(placeholder->name), false, false);
			folded = true;
		}
	}
	if (folded)
		topology = LoadRelations(placeholders);

	foreach(cell, placeholders)
	{
		Placeholder *placeholder = lfirst(cell);

		if (topology->maps[placeholder->table] == NULL)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("unknown placeholder {%s}", placeholder->name),
				errdetail("Relation \"%s\" is not in the scheduler's catalog.",
						  placeholder->name));
	}
	return topology;
}

static bool
AreColocated(const ShardMap *a, const ShardMap *b)
{
	if (a->distribution != DISTRIBUTION_HASH ||
		b->distribution != DISTRIBUTION_HASH)
		return false;
	return a->id == b->id ||
		   (a->colocation_group != NULL && b->colocation_group != NULL &&
			strcmp(a->colocation_group, b->colocation_group) == 0);
}

static void
CheckColocation(const Topology *topology, List *placeholders)
{
	const ShardMap *first = NULL;
	ListCell	   *cell;

	foreach(cell, placeholders)
	{
		const Placeholder *placeholder = lfirst(cell);
		const ShardMap	  *map = topology->maps[placeholder->table];

		if (map->distribution == DISTRIBUTION_REPLICATED ||
			placeholder->use == PLACEHOLDER_QUALIFIER)
			continue;
		if (first == NULL)
			first = map;
		else if (!AreColocated(first, map))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("relations \"%s\" and \"%s\" are not colocated",
					   first->name, map->name),
				errdetail(
					"Apart from replicated relations, a query reads hash relations of one colocation group, or else one relation once."));
	}
}

/* A random relation is read a shard at a time: make each one a bucket. */
static const ShardMap *
BucketPerShard(const ShardMap *map)
{
	ShardMap	   *copy = palloc(sizeof(ShardMap));
	ShardPartition *partition = palloc0(sizeof(ShardPartition));
	int32		   *buckets;

	if (map->nshards > MAX_BUCKETS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("relation \"%s\" has more than %d shards and no buckets",
					   map->name, MAX_BUCKETS));
	buckets = palloc(sizeof(int32) * map->nshards);
	for (int i = 0; i < map->nshards; i++)
		buckets[i] = i;

	*copy = *map;
	copy->distribution = DISTRIBUTION_HASH;
	copy->bucket_count = partition->bucket_count = Max(map->nshards, 1);
	copy->shards.buckets = buckets;
	copy->shards.partitions = NULL;
	copy->partitions = partition;
	copy->npartitions = Min(map->nshards, 1);
	partition->count = map->nshards;
	return copy;
}

/* Scan i reads map i.  Then the maps are put in the order of the plan's. */
static QueryPlan *
MakeRunPlan(Topology *topology, const int32 *buckets, int nbuckets)
{
	const ShardMap **maps = topology->maps;
	PlanScan	   **scans = palloc(sizeof(PlanScan *) * topology->nmaps);
	Partitioning	 partitioning = PARTITIONING_SINGLE;
	QueryPlan		*plan;

	for (int m = 0; m < topology->nmaps; m++)
	{
		scans[m] = MakeScan(maps[m]->name);
		if (maps[m]->distribution == DISTRIBUTION_REPLICATED)
			continue;
		if (maps[m]->distribution == DISTRIBUTION_RANDOM)
			maps[m] = BucketPerShard(maps[m]);
		scans[m]->buckets = unconstify(int32 *, buckets);
		scans[m]->nbuckets = nbuckets;
		partitioning = PARTITIONING_BUCKETED;
	}
	if (nbuckets >= 0 && partitioning == PARTITIONING_SINGLE)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"option \"buckets\" needs a relation that is not replicated"));

	plan = MakeScanPlan(scans, topology->nmaps, partitioning);
	topology->maps = palloc(sizeof(ShardMap *) * plan->nrelations);
	for (int s = 0; s < plan->nscans; s++)
		topology->maps[scans[s]->relation_index] = maps[s];
	topology->nmaps = plan->nrelations;
	return plan;
}

Program *
PrepareRun(const char *query, const int32 *buckets, int nbuckets, PlanCall call)
{
	MemoryContext outer = MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "scheduler execution", ALLOCSET_DEFAULT_SIZES));
	Template *template = ReadTemplate(query);
	Topology *topology;
	Program	 *program;

	if (template->placeholders == NIL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("query has no placeholder"),
			errhint(
				"Write a relation's name in braces, as in SELECT * FROM {orders}."));
	topology = ResolvePlaceholders(template->placeholders);
	CheckColocation(topology, template->placeholders);
	call.plan = MakeRunPlan(topology, buckets, nbuckets);

	/* No snapshot is shared, so no output is ever voided: read each at once. */
	call.lazy = true;
	program = BindProgram(&call, topology);
	program->is_run = true;
	program->stages[0].template = template;
	ReturnVerbatim(program);
	MemoryContextSwitchTo(outer);
	return program;
}
