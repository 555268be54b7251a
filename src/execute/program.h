/*
 * program.h
 *	  A plan that is checked, bound to the catalog, and ready to run.
 */
#ifndef SCHEDULER_EXECUTE_PROGRAM_H
#define SCHEDULER_EXECUTE_PROGRAM_H

#include "utils/tuplestore.h"

#include "execute/column.h"
#include "execute/source.h"
#include "execute/template.h"

/* All that this points to must last as long as the execution. */
typedef struct PlanCall
{
	QueryPlan	  *plan;	/* for this call alone, which changes it */
	const Options *options; /* finished */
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

/* The rows that an exchange carries, or the result's. */
typedef struct Channel
{
	const Columns *columns;
	bool  partitioned; /* else every reader gets all, from partition 0 */
	List *outputs;	   /* of the senders' finished attempts */
} Channel;

/* What a stage's statement returns. */
typedef enum OutputForm
{
	FORM_NONE,	   /* there is none: the caller reads the root's exchanges */
	FORM_VERBATIM, /* the rows of its own SQL, as text */
	FORM_ROWS,	   /* rows, for the calling backend */
	FORM_ARRAYS	   /* an array for each column, in chunks by partition */
} OutputForm;

/* A fragment, ready to run. */
typedef struct Stage
{
	const PlanFragment	*plan;
	const FragmentInput *input;
	bool				 local; /* it runs in the calling backend */
	OutputForm			 form;
	const Columns		*columns;
	List				*channels; /* that it writes to */

	/* Its tables are the fragment's scans, then its exchanges.  May be NULL. */
	Template *template;
} Stage;

typedef struct Program
{
	MemoryContext  context;
	PlanCall	   call;
	const Problem *problem;
	bool is_run; /* is it run()'s, whose buckets are each on their own? */

	/* These parallel the plan's arrays. */
	Stage	*stages;
	Source	*sources;
	Channel *channels;

	Channel *result; /* NULL if the caller runs the root */
} Program;

/* Binds the call's plan, in the current memory context.  No stage is ready. */
extern Program *BindProgram(const PlanCall *call, Topology *topology);

/* Has the root send its rows as text, to be read as the call's columns. */
extern void ReturnVerbatim(Program *program);

/* Does the plan come to at most one request, unless that fails? */
extern bool IsOneRequest(const Program *program);

/* In PG_CATCH: throws the error again, naming the fragment. */
extern void RethrowInFragment(const PlanFragment *fragment,
							  MemoryContext context) __attribute__((noreturn));

static inline bool
IsLocal(const PlanFragment *fragment)
{
	return fragment->partitioning == PARTITIONING_COORDINATOR;
}

/* Does the fragment run just once?  A multicast's reader does. */
static inline bool
IsLoneInstance(const FragmentInput *input)
{
	return input->placement == PLACE_SINGLE || input->placement == PLACE_COPY;
}

/*
 * Do the one fragment's settings go with the statement's?  That is quicker, but
 * a session may keep those, so they must not be of a user's choosing.
 */
static inline bool
SharesSettings(const Program *program)
{
	return program->call.authorized && program->call.plan->nfragments == 1;
}

static inline Channel *
InputChannel(const Program *program, const Stage *stage, int exchange)
{
	return &program->channels[stage->plan->exchanges[exchange]->index];
}

#endif
