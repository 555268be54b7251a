/*
 * simulate.h
 *	  What the simulator's SQL entry points share.
 */
#ifndef SCHEDULER_API_SIMULATE_H
#define SCHEDULER_API_SIMULATE_H

#include "fmgr.h"

#include "simulator/simulator.h"

/* For a function that takes (workload jsonb, options jsonb). */
extern Workload *CallWorkload(FunctionCallInfo fcinfo);

#endif
