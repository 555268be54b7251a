/*
 * output_sql.h
 *	  Wrapping a fragment's SQL so that it returns its rows ready to spool.
 */
#ifndef SCHEDULER_EXECUTE_OUTPUT_SQL_H
#define SCHEDULER_EXECUTE_OUTPUT_SQL_H

#include "execute/program.h"

/* Under FORM_ARRAYS, the fields of each row.  The first two are bigints. */
#define CHUNK_KEY_FIELD 0 /* its remainder is the partition */
#define CHUNK_ROWS_FIELD 1
#define FIRST_ARRAY_FIELD 2

/* The most that one message to or from a node should hold. */
extern int64 MessageLimit(void);

/* The partitions that an attempt at the stage writes. */
extern int OutputPartitions(const Stage *stage, const PrivateLease *lease);

/* The statement that gives the rows of "sql" in the stage's form. */
extern const char *OutputSql(const Stage *stage, const PrivateLease *lease,
							 const char *sql);

/* Raises an error unless the statement's field for the column has its type. */
extern void CheckOutputType(const Stage *stage, int column, Oid field_type);

#endif
