/*
 * pruning.c
 *	  Rule: read only the shards whose partition bounds admit the filter.
 *
 * PostgreSQL's own pruning decides, when the parameters' values are known.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parse_relation.h"
#include "partitioning/partdesc.h"
#include "partitioning/partprune.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "planner/tables.h"

/* The caller must destroy its partition directory, if it has one. */
static PlannerInfo *
OpenPlanner(Query *scan, ParamListInfo params)
{
	PlannerInfo *root = makeNode(PlannerInfo);

	root->parse = scan;
	root->glob = makeNode(PlannerGlobal);
	root->glob->boundParams = params;
	root->query_level = 1;
	root->planner_cxt = CurrentMemoryContext;
	setup_simple_rel_arrays(root);
	build_simple_rel(root, 1, NULL);
	return root;
}

PlannerInfo *
PlannerForTable(Query *scan, ParamListInfo params)
{
	PlannerInfo *root = OpenPlanner(scan, params);

	if (root->glob->partition_directory != NULL)
		DestroyPartitionDirectory(root->glob->partition_directory);
	return root;
}

/* The partitions one level down that may have matching rows. */
static List *
LivePartitions(Relation level, List *quals)
{
	ParseState	 *parser = make_parsestate(NULL);
	Query		 *scan = EmptySelect();
	PlannerInfo	 *root;
	PartitionDesc partitions;
	Bitmapset	 *live;
	List		 *oids = NIL;

	addRangeTableEntryForRelation(parser, level, AccessShareLock, NULL, true,
								  true);
	scan->rtable = parser->p_rtable;
#if PG_VERSION_NUM >= 160000
	scan->rteperminfos = parser->p_rteperminfos;
#endif
	root = OpenPlanner(scan, NULL);
	root->simple_rel_array[1]->baserestrictinfo = quals;
	live = prune_append_rel_partitions(root->simple_rel_array[1]);
	partitions =
		PartitionDirectoryLookup(root->glob->partition_directory, level);
	for (int i = -1; (i = bms_next_member(live, i)) >= 0;)
		oids = lappend_oid(oids, partitions->oids[i]);
	DestroyPartitionDirectory(root->glob->partition_directory);
	return oids;
}

static List *
LiveLeaves(Relation level, List *quals)
{
	List *leaves = NIL;

	check_stack_depth();
	foreach_oid(partition, LivePartitions(level, quals))
	{
		Relation below;

		if (get_rel_relkind(partition) != RELKIND_PARTITIONED_TABLE)
		{
			leaves = lappend_oid(leaves, partition);
			continue;
		}
		below = table_open(partition, AccessShareLock);
		leaves = list_concat(
			leaves,
			LiveLeaves(below, map_partition_varattnos(quals, 1, below, level)));
		table_close(below, NoLock);
	}
	return leaves;
}

int
PruneShards(const ShardedTable *table, List *quals, int64 **ids)
{
	Relation  parent = table_open(table->relid, NoLock);
	Node	 *filter = (Node *) make_ands_explicit(quals);
	List	 *live;
	ListCell *leaf;
	ListCell *id;
	int		  count = 0;

	filter = eval_const_expressions(NULL, filter);
	live = LiveLeaves(parent, make_ands_implicit((Expr *) filter));
	table_close(parent, NoLock);

	list_sort(live, list_oid_cmp);
	*ids = palloc(sizeof(int64) * list_length(live));
	forboth(leaf, table->leaves, id, table->shard_ids)
	{
		if (live != NIL && bsearch(leaf, live->elements, live->length,
								   sizeof(ListCell), oid_cmp))
			(*ids)[count++] = *(int64 *) lfirst(id);
	}
	return count;
}
