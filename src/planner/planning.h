/*
 * planning.h
 *	  One call of PostgreSQL's planner, and what our hooks must know during it.
 */
#ifndef SCHEDULER_PLANNER_PLANNING_H
#define SCHEDULER_PLANNER_PLANNING_H

#include "optimizer/planner.h"
#include "parser/parsetree.h"

#include "planner/compat.h"

/* A recipe whose rows the query reads. */
typedef struct Gathering
{
	List *recipe; /* packed; NIL if it is running already */
	List *params;
	int	  slot; /* the executor parameter where its scans meet; -1 at first */
} Gathering;

typedef struct Planning
{
	const char *forbidden;	/* why nothing may be distributed, or NULL */
	const char *refusal;	/* why the rules were not used, or NULL */
	List	   *gatherings; /* see ReadInputsFrom() */
	bool		avoids_loops;

	/* Filled in on the way. */
	bool  met_sharded_table;
	List *reasons; /* Strings: which tables postgres_fdw reads, and why */
} Planning;

/* NULL while a query is planned that is none of our business. */
extern Planning *CurrentPlanning;

extern planner_hook_type NextPlanner;

extern PlannedStmt *PlanWith(Planning *planning, Query *query, const char *text,
							 int cursor_options, ParamListInfo params);

/* Turns a lowered query's inputs into range entries that can be planned. */
extern Gathering *ReadInputsFrom(Planning *planning, Query *query, List *recipe,
								 List *params);

/* What such an entry reads, and in *input its id; NULL for any other entry. */
extern Gathering *GatheringOf(const RangeTblEntry *rte, int *input);

#endif
