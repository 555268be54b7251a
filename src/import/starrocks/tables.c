/*
 * tables.c
 *	  What the catalog knows of the tables in a StarRocks plan.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/catalog.h"
#include "import/starrocks/starrocks.h"

#define ST_SORT SortById
#define ST_ELEMENT_TYPE int32
#define ST_COMPARE_ARG_TYPE const int64
#define ST_COMPARE(a, b, ids) COMPARE((ids)[*(a)], (ids)[*(b)])
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct TableSet
{
	HTAB *by_name;
	List *tables; /* KnownTables */
} TableSet;

static KnownTable *
EnterTable(TableSet *set, const char *name)
{
	Hash128		key = Murmur3(name, strlen(name));
	bool		found;
	KnownTable *table = hash_search(set->by_name, &key, HASH_ENTER, &found);

	if (!found)
	{
		*table = (KnownTable){.key = key, .name = name};
		set->tables = lappend(set->tables, table);
	}
	return table;
}

static void
LoadTables(List *tables)
{
	const char	  **names = palloc(list_length(tables) * sizeof(char *));
	const Topology *topology;
	ListCell	   *cell;

	foreach(cell, tables)
		names[foreach_current_index(cell)] =
			((KnownTable *) lfirst(cell))->name;
	topology = LoadTopology(names, list_length(tables));
	foreach(cell, tables)
		((KnownTable *) lfirst(cell))->map =
			topology->maps[foreach_current_index(cell)];
}

/* Sets "known" in each of a list of ExplainedOperators that name a table. */
void
LookUpTables(List *scans)
{
	TableSet  set = {CreateLookupTable(sizeof(Hash128), sizeof(KnownTable))};
	ListCell *cell;

	foreach(cell, scans)
	{
		ExplainedOperator *scan = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		scan->known = EnterTable(&set, scan->table);
		if (scan->rollup)
			EnterTable(&set, scan->rollup);
	}
	if (scans != NIL)
		LoadTables(set.tables);

	/* A rollup has tablets of its own, if the catalog cares to know them. */
	foreach(cell, scans)
	{
		ExplainedOperator *scan = lfirst(cell);

		if (scan->rollup && EnterTable(&set, scan->rollup)->map)
			scan->known = EnterTable(&set, scan->rollup);
	}
}

/* The tablet's place in table->by_id, or -1 if the catalog lacks it. */
int
RankOfTablet(KnownTable *table, int64 id)
{
	const int64 *ids = table->map->shards.shard_ids;
	int			 first = 0;
	int			 end = table->map->nshards;

	if (table->by_id == NULL)
	{
		table->by_id = palloc(end * sizeof(int32));
		for (int i = 0; i < end; i++)
			table->by_id[i] = i;
		SortById(table->by_id, end, ids);
	}
	while (first < end)
	{
		int middle = first + (end - first) / 2;

		if (ids[table->by_id[middle]] == id)
			return middle;
		if (ids[table->by_id[middle]] < id)
			first = middle + 1;
		else
			end = middle;
	}
	return -1;
}
