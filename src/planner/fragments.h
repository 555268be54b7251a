/*
 * fragments.h
 *	  Cutting distributed operators at their exchanges, into a plan.
 */
#ifndef SCHEDULER_PLANNER_FRAGMENTS_H
#define SCHEDULER_PLANNER_FRAGMENTS_H

#include "utils/jsonb.h"

#include "planner/algebra/rel.h"

/* A scan of a sharded table, or an exchange. */
typedef struct FragmentLeaf
{
	int			id;
	const Rel  *rel;
	List	   *quals;	/* of a scan: its filter, for pruning */
	const char *type;	/* of an exchange */
	int			sender; /* ... and the fragment that feeds it */
} FragmentLeaf;

typedef struct Fragment
{
	int		   id;
	const Rel *rel;
	List	  *outputs;
	List	  *hash_by; /* columns */
	List	  *leaves;
	Query	  *query;
} Fragment;

typedef struct Fragments
{
	Algebra *algebra;
	List	*fragments; /* by id; the first is the root, on the coordinator */
	List	*params;	/* expressions for $1, $2, ... in the nodes' queries */
	int		 nleaves;
} Fragments;

extern Fragments *CutFragments(Rel *root, List *outputs);

/*
 * The plan that we run ourselves.  Coordinator fragments have no SQL in it, and
 * a root that gathers the only other fragment is left out.
 */
extern Jsonb *PlanForScan(const Fragments *fragments);

/* The plan for run_plan(), with the parameters' present values in place. */
extern Jsonb *PlanForCaller(Fragments *fragments);

/* The query as SQL that reads the same under any settings of a node. */
extern char *FragmentSql(Query *query);

/* Puts constants, a list by number, in place of parameters; NIL leaves them. */
extern void *BindParams(void *expr, List *values);

#endif
