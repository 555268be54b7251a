/*
 * copy.h
 *	  Copying shards to another node, or back to the coordinator.
 */
#ifndef SCHEDULER_SHARDS_COPY_H
#define SCHEDULER_SHARDS_COPY_H

#include "remote/loan.h"

/*
 * Copies a table to its namesake on another node, which must have created it in
 * its present transaction.  "table" is SQL, and may have a list of columns.
 */
extern void CopyBetweenNodes(Loan *source, Loan *target, const char *table);

/*
 * Runs a COPY TO STDOUT command on each Loan, and stores the rows in a table.
 * Progress is reported for "source".
 */
extern void CopyFromNodes(List *loans, List *commands, Oid table, Oid source);

#endif
