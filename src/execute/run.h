/*
 * run.h
 *	  A query to run once for each bucket, as a plan of one fragment.
 */
#ifndef SCHEDULER_EXECUTE_RUN_H
#define SCHEDULER_EXECUTE_RUN_H

#include "execute/program.h"

/*
 * The call has no plan, and its parameters are plain values.  With a count of
 * -1, every bucket is read.  The program is in a new memory context.
 */
extern Program *PrepareRun(const char *query, const int32 *buckets,
						   int nbuckets, PlanCall call);

#endif
