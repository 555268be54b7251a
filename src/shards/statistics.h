/*
 * statistics.h
 *	  Statistics for shards that have been filled, and for their table.
 */
#ifndef SCHEDULER_SHARDS_STATISTICS_H
#define SCHEDULER_SHARDS_STATISTICS_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/*
 * If the new rows matter, has the nodes analyze the shards at "paths", and
 * records the table's size.  "loans" parallels "paths".
 */
extern void AnalyzeShards(Relation table, List *loans, List *paths,
						  int64 new_rows);

/* Gives a partitioned table the statistics of a table's columns, by name. */
extern void InheritStatistics(Oid parent, Oid source);

#endif
