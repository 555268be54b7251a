/*
 * hash_sql.h
 *	  PostgreSQL's hash partitioning, as SQL that any node can run.
 */
#ifndef SCHEDULER_EXECUTE_HASH_SQL_H
#define SCHEDULER_EXECUTE_HASH_SQL_H

#include "execute/column.h"

/* Can a column of the type be in "hash_by"? */
extern bool CanHashBy(Oid type);

/* Does it hold an enum, and so hash otherwise than in a partitioned table? */
extern bool HashesByLabel(Oid type);

/*
 * Returns an expression for a row's partition.  "*rows" is a subquery with the
 * columns c1, c2, ..., and is replaced if the expression needs more of them.
 */
extern char *HashPartitionSql(const Columns *columns, const int *keys,
							  int nkeys, int npartitions, const char **rows);

#endif
