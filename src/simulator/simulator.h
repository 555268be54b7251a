/*
 * simulator.h
 *	  The runtime, driven by a virtual clock and virtual workers.
 */
#ifndef SCHEDULER_SIMULATOR_SIMULATOR_H
#define SCHEDULER_SIMULATOR_SIMULATOR_H

#include "runtime/status.h"
#include "simulator/workload.h"

/* One arrival of a workload's query.  Times are in nanoseconds. */
typedef struct QueryRecord
{
	int			number; /* counting repeats, in the workload's order */
	const char *name;	/* or NULL */
	QueryState	state;
	const char *error; /* if it failed */
	int64		arrival;
	int64		start; /* of its first quantum, or NEVER */
	int64		end;
	int64		run_time;
	int64		quanta;
	int64		most_splits_held;
} QueryRecord;

typedef enum QuantumEnd
{
	QUANTUM_YIELDED,
	QUANTUM_FINISHED,
	QUANTUM_FAILED,
	QUANTUM_LOST /* its attempt was revoked */
} QuantumEnd;

extern const char *const QuantumEndNames[];

typedef struct Quantum
{
	QueryRecord *query;
	int32		 fragment_id;
	int32		 instance;
	NodeIndex	 node;
	int32		 runner;

	/* UNKNOWN or NULL unless it read a split */
	int32		scan_id;
	int64		split_number;
	int64		shard_id;
	const char *path;

	int32	   attempt;
	int32	   level;
	int64	   queued; /* when the work reached the node */
	int64	   start;
	int64	   end;
	int64	   bytes;
	QuantumEnd outcome;
} Quantum;

/* Told of things as they happen.  Embed it; any member may be NULL. */
typedef struct Observer
{
	void (*quantum_ended)(struct Observer *self, const Quantum *quantum);
	void (*fragment_moved)(struct Observer *self, const QueryRecord *query,
						   int32 fragment_id, RunState state, int64 now);
	void (*query_ended)(struct Observer *self, const QueryRecord *query);
} Observer;

extern void Simulate(const Workload *workload, Observer *observer);

#endif
