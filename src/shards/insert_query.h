/*
 * insert_query.h
 *	  The rows that INSERT would store, without storing them.
 */
#ifndef SCHEDULER_SHARDS_INSERT_QUERY_H
#define SCHEDULER_SHARDS_INSERT_QUERY_H

#include "nodes/plannodes.h"
#include "utils/relcache.h"

/*
 * Plans "sql", a query, so that it gives whole rows of the table.  Dropped and
 * generated columns are null.  The caller checks the privilege to insert.
 */
extern PlannedStmt *PlanRowsToInsert(Relation table, const char *sql);

#endif
