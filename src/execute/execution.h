/*
 * execution.h
 *	  Running a plan on PostgreSQL nodes, and reading its rows.
 */
#ifndef SCHEDULER_EXECUTE_EXECUTION_H
#define SCHEDULER_EXECUTE_EXECUTION_H

#include "executor/tuptable.h"
#include "utils/tuplestore.h"

#include "model/options.h"
#include "model/plan.h"

typedef struct Execution Execution;
typedef struct RowReader RowReader;

/* All that this points to must last as long as the execution. */
typedef struct PlanCall
{
	const QueryPlan *plan;
	const Options	*options; /* finished */
	TupleDesc columns; /* of the result; NULL if the caller runs the root */
	Oid		  user;	   /* whose user mappings to use */

	/*
	 * The caller has checked its user's right to the tables, so no grant on the
	 * catalog or the servers is needed.  Nodes without a mapping are not used.
	 */
	bool authorized;

	/* $1, $2, ... as SQL expressions: see ParameterLiteral(). */
	int				   nparams;
	const char *const *params;

	/*
	 * Return an instance's rows as soon as it has finished, and start further
	 * instances only when more rows are asked for.  Otherwise the first row
	 * comes when all have finished.
	 */
	bool lazy;

	/*
	 * Runs a coordinator fragment that is not the root and has no "sql", giving
	 * rows in the types of its "columns".  It is called again if a node's loss
	 * has changed the fragment's inputs.
	 */
	void (*supply)(void *arg, const PlanFragment *fragment,
				   Tuplestorestate *rows);
	void *supply_arg;
} PlanCall;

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

/* A value as a constant of its type, which means the same on any node. */
extern char *ParameterLiteral(Oid type, Datum value, bool isnull);

/* Can a column of the type be in "hash_by"? */
extern bool CanHashBy(Oid type);

/* A foreign table that this transaction may have written, or InvalidOid. */
extern Oid WrittenForeignTable(void);

#endif
