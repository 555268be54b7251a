/*
 * spool.h
 *	  The rows of all attempts, of which only the successful ones' are kept.
 */
#ifndef SCHEDULER_EXECUTE_SPOOL_H
#define SCHEDULER_EXECUTE_SPOOL_H

#include "access/tupdesc.h"
#include "libpq-fe.h"
#include "utils/tuplestore.h"

typedef struct Spool Spool;

extern Spool *CreateSpool(Tuplestorestate *store, TupleDesc columns);
extern void	  SpoolRows(Spool *spool, int attempt, const char *node_name,
						const PGresult *rows);
extern void	  KeepAttempt(Spool *spool, int attempt);
extern void	  FinishSpool(Spool *spool);

#endif
