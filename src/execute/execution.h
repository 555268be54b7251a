/*
 * execution.h
 *	  Running a plan on PostgreSQL nodes, and reading its rows.
 */
#ifndef SCHEDULER_EXECUTE_EXECUTION_H
#define SCHEDULER_EXECUTE_EXECUTION_H

#include "executor/tuptable.h"

#include "execute/foreign_tables.h"
#include "execute/hash_sql.h"
#include "execute/program.h"

typedef struct Execution Execution;
typedef struct RowReader RowReader;

/* One attempt at one instance, for EXPLAIN ANALYZE. */
typedef struct AttemptFigures
{
	int32		fragment_id;
	int32		instance; /* from 0 in its fragment */
	int32		attempt;  /* from 1 */
	int32		bucket;	  /* or UNKNOWN */
	const char *node;	  /* NULL for the calling backend */
	int64		rows;	  /* that it produced */
	int64		bytes;
	double		milliseconds;
	bool		accepted;
	const char *error; /* or NULL */
} AttemptFigures;

/*
 * The execution lives in a child of the current memory context.  Deleting that
 * context, as after an error, ends it too.
 */
extern Execution *BeginExecution(const PlanCall *call);

/* The same for a program, whose memory context it takes over. */
extern Execution *ExecuteProgram(Program *program);

/* Adds every row of the result to the store. */
extern void StoreResult(Execution *execution, Tuplestorestate *store);

/*
 * Reads an exchange of the root, or of the fragment being supplied.  NULL means
 * the plan's result.  An exchange may have several readers at once.
 */
extern RowReader *OpenRows(Execution *execution, const PlanExchange *exchange);

/* Stores the next row, valid until the next call, or returns false. */
extern bool FetchRow(RowReader *reader, TupleTableSlot *slot);
extern void RewindRows(RowReader *reader);

/* Runs whatever the exchange still waits for. */
extern int64 CountRows(RowReader *reader);

/* A list of AttemptFigures, in the current memory context. */
extern List *ListAttempts(const Execution *execution);

/* Stops whatever still runs, and frees everything. */
extern void EndExecution(Execution *execution);

#endif
