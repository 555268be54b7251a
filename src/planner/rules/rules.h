/*
 * rules.h
 *	  Deciding where each operator runs.
 *
 * Each rule takes an operator and its inputs, already distributed, and returns
 * it with a spread, above whatever exchanges it needs.  Work moves to the nodes
 * only where a condition proves the result the same; otherwise rows are
 * gathered.  Rows are replicated only as the input of a join or a subquery, so
 * whatever might pick differently each time, such as LIMIT, runs just once.
 */
#ifndef SCHEDULER_PLANNER_RULES_RULES_H
#define SCHEDULER_PLANNER_RULES_RULES_H

#include "planner/rules/spread.h"

/* Rewrites and distributes a lifted query, for the given columns. */
extern Rel *DistributeQuery(Rel *rel, List *outputs);

/* Distributes an operator that reads no outer column, and all below it. */
typedef Rel *(*Distributor)(Rel *rel);

extern Rel *OrderJoins(Rel *rel, Distributor distribute);
extern Rel *PlaceJoin(const Rel *join, Rel *left, Rel *right);

/* For a subquery or a lateral join.  It distributes the right input itself. */
extern Rel *PlaceSubquery(const Rel *rel, Rel *left, Distributor distribute);

/* The outer rows of a subquery that is being placed. */
typedef struct Host
{
	Rel *rel;
	bool stays;	  /* on the coordinator, since the subquery must run there */
	bool guarded; /* it runs for only some of the rows */
	Distributor distribute;
} Host;

/* For a correlated filter of a placed input.  It may replace host->rel. */
extern Rel *MeetMatches(Rel *filter, Host *host);

extern Rel *PlaceGrouping(const Rel *group, Rel *input);
extern Rel *PlaceWindow(const Rel *window, Rel *input);
extern Rel *PlaceSetOperation(const Rel *setop, Rel *left, Rel *right);
extern Rel *PlaceSort(const Rel *sort, Rel *input);

/* A grouping in two steps, and the expressions that finish its aggregates. */
typedef struct TwoSteps
{
	Rel	 *partial;
	Rel	 *final;
	List *results; /* TargetEntries for the grouping's own columns */
} TwoSteps;

/* A call of a built-in aggregate; "filter" may be NULL. */
extern Aggref *MakeAggregate(const char *name, Node *arg, Expr *filter);

/* Returns false if an aggregate cannot be split. */
extern bool SplitGrouping(const Rel *group, Rel *input, TwoSteps *steps);

#endif
