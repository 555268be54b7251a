/*
 * tables.h
 *	  Which partitioned tables are sharded, and how.
 */
#ifndef SCHEDULER_PLANNER_TABLES_H
#define SCHEDULER_PLANNER_TABLES_H

#include "catalog/pg_class.h"
#include "nodes/pathnodes.h"

#include "planner/compat.h"

typedef struct ShardedTable
{
	Oid			relid;
	const char *relation; /* its name in the catalog */
	const char *obstacle; /* why it must be left to postgres_fdw, or NULL */

	const char *bucket_map; /* equal for colocated tables; NULL: no buckets */
	int			pieces;		/* its buckets, or else its shards */
	List	   *key;		/* the hash key's attribute numbers, if usable */
	double		rows;		/* by the catalog; 0 if it does not say */

	List *branches;		/* the OIDs of its other partitions */
	List *leaves;		/* the foreign tables' OIDs */
	List *shard_ids;	/* an int64 * for each */
	List *column_names; /* on the nodes, by attribute number less one */
	List *extensions;	/* the OIDs of those that all nodes have */
} ShardedTable;

static inline bool
MayBeSharded(const RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && rte->inh &&
		   rte->relkind == RELKIND_PARTITIONED_TABLE;
}

/* NULL unless the catalog records the table, which the caller has locked. */
extern const ShardedTable *FindShardedTable(Oid relid);

/*
 * A table that is invalidated whenever the catalog changes in a way that
 * matters to plans.  InvalidOid unless the extension is there and up to date.
 */
extern Oid CatalogSentinel(void);

/* Planner state for a scan of one relation, which has index 1 in it. */
extern PlannerInfo *PlannerForTable(Query *scan, ParamListInfo params);

/* The ids of the shards that can hold rows for which "quals" are true. */
extern int PruneShards(const ShardedTable *table, List *quals, int64 **ids);

#endif
