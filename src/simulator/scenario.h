/*
 * scenario.h
 *	  One node's dispatcher, run through a script.
 */
#ifndef SCHEDULER_SIMULATOR_SCENARIO_H
#define SCHEDULER_SIMULATOR_SCENARIO_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "runtime/level_queue.h"

typedef struct ScriptedQuantum
{
	const char *split;
	int64		start;
	int64		end;
	Rank		taken; /* the split's, when it was taken */
	Rank		after; /* its task's, once it was charged */
	int64		level_times[LEVEL_COUNT];
} ScriptedQuantum;

/* Returns ScriptedQuantums, in the order in which they were taken. */
extern List *RunScenario(Jsonb *scenario);

#endif
