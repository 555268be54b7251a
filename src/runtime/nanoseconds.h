/*
 * nanoseconds.h
 *	  The runtime's measure of time.
 */
#ifndef SCHEDULER_RUNTIME_NANOSECONDS_H
#define SCHEDULER_RUNTIME_NANOSECONDS_H

#define NEVER PG_INT64_MAX
#define NS_PER_MS INT64CONST(1000000)
#define NS_PER_SECOND INT64CONST(1000000000)

#endif
