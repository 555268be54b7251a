/*
 * plan.h
 *	  Turns an engine's account of a plan into the plan format.
 */
#ifndef IMPORT_PLAN_H
#define IMPORT_PLAN_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#define WHAT_TO_MEASURE \
	"Give StarRocks' query profile, or the EXPLAIN ANALYZE or query JSON of Trino or Presto."

/* What a text tells of a query: what was measured, or planned, or both */
typedef struct Account
{
	const char *engine;		  /* or NULL */
	List	   *measurements; /* Measurements */
	Jsonb	   *plan;		  /* never NULL unless there are measurements */
} Account;

extern Jsonb *ImportPlan(const text *source);

/* Takes a profile, what ImportPlan() takes, or a plan in our own format. */
extern Account ReadAccount(const text *source);

#endif
