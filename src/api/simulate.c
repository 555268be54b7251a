/*
 * simulate.c
 *	  SQL entry points of the simulator that return rows.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/call.h"
#include "api/rows.h"
#include "api/simulate.h"
#include "catalog/catalog.h"
#include "service/backend/groups.h"
#include "simulator/scenario.h"

PG_FUNCTION_INFO_V1(scheduler_simulate);
PG_FUNCTION_INFO_V1(scheduler_simulate_queries);
PG_FUNCTION_INFO_V1(scheduler_simulate_worker);

typedef struct RowObserver
{
	Observer		observer;
	RowWriter		rows;
	const Topology *cluster;

	/* Text that most rows repeat */
	Datum *node_names;
	Datum  outcomes[QUANTUM_LOST + 1];
} RowObserver;

static WorkloadGroup
LoadGroup(const char *name)
{
	GroupLimits limits = ReadGroupLimits(name);

	return (WorkloadGroup){limits.weight, limits.max_running,
						   limits.max_queued};
}

Workload *
CallWorkload(FunctionCallInfo fcinfo)
{
	return ParseWorkload(PG_GETARG_JSONB_P(0),
						 OptionsForCall(CALL_SIMULATE, PG_GETARG_JSONB_P(1)),
						 LoadTopology, LoadGroup);
}

static void
PutMilliseconds(RowWriter *rows, int64 time)
{
	PutValue(rows, FLOAT8OID, Float8GetDatum((double) time / NS_PER_MS),
			 time == NEVER);
}

static void
PutQuantum(Observer *observer, const Quantum *quantum)
{
	RowObserver *self = (RowObserver *) observer;
	RowWriter	*rows = &self->rows;

	PutInt32(rows, quantum->query->number);
	PutText(rows, quantum->query->name);
	PutInt32(rows, quantum->fragment_id);
	PutInt32(rows, quantum->instance);
	PutInt64(rows, self->cluster->nodes[quantum->node].id);
	PutValue(rows, TEXTOID, self->node_names[quantum->node], false);
	PutInt32(rows, quantum->runner);
	PutKnownInt32(rows, quantum->scan_id);
	PutKnownInt64(rows, quantum->split_number);
	PutKnownInt64(rows, quantum->shard_id);
	PutText(rows, quantum->path);
	PutInt32(rows, quantum->attempt);
	PutInt32(rows, quantum->level);
	PutMilliseconds(rows, quantum->query->arrival);
	PutMilliseconds(rows, quantum->queued);
	PutMilliseconds(rows, quantum->start);
	PutMilliseconds(rows, quantum->end);
	PutInt64(rows, quantum->bytes);
	PutValue(rows, TEXTOID, self->outcomes[quantum->outcome], false);
	EndRow(rows);
}

/* Quanta alone would make a query that failed look like a fast one. */
static void
WarnOfFailure(Observer *observer, const QueryRecord *query)
{
	if (query->state == QUERY_FAILED)
		ereport(WARNING, errmsg("simulated query %d failed: %s", query->number,
								query->error));
}

Datum
scheduler_simulate(PG_FUNCTION_ARGS)
{
	Workload   *workload = CallWorkload(fcinfo);
	RowObserver self = {
		.observer = {.quantum_ended = PutQuantum, .query_ended = WarnOfFailure},
		.cluster = workload->cluster};

	self.node_names = palloc(sizeof(Datum) * self.cluster->nnodes);
	for (int n = 0; n < self.cluster->nnodes; n++)
		self.node_names[n] = CStringGetTextDatum(self.cluster->nodes[n].name);
	for (int i = 0; i <= QUANTUM_LOST; i++)
		self.outcomes[i] = CStringGetTextDatum(QuantumEndNames[i]);

	BeginRows(&self.rows, fcinfo);
	Simulate(workload, &self.observer);
	return (Datum) 0;
}

static void
PutQuery(Observer *observer, const QueryRecord *query)
{
	RowWriter *rows = &((RowObserver *) observer)->rows;

	PutInt32(rows, query->number);
	PutText(rows, query->name);
	PutText(rows, QueryStateNames[query->state]);
	PutMilliseconds(rows, query->arrival);
	PutMilliseconds(rows, query->start);
	PutMilliseconds(rows, query->end);
	PutMilliseconds(rows, query->end - query->arrival);
	PutMilliseconds(rows, query->run_time);
	PutInt64(rows, query->quanta);
	PutInt64(rows, query->most_splits_held);
	PutText(rows, query->error);
	EndRow(rows);
}

Datum
scheduler_simulate_queries(PG_FUNCTION_ARGS)
{
	Workload   *workload = CallWorkload(fcinfo);
	RowObserver self = {.observer.query_ended = PutQuery};

	BeginRows(&self.rows, fcinfo);
	Simulate(workload, &self.observer);
	return (Datum) 0;
}

Datum
scheduler_simulate_worker(PG_FUNCTION_ARGS)
{
	List	 *quanta = RunScenario(PG_GETARG_JSONB_P(0));
	RowWriter rows;
	ListCell *cell;

	BeginRows(&rows, fcinfo);
	foreach(cell, quanta)
	{
		const ScriptedQuantum *quantum = lfirst(cell);

		PutText(&rows, quantum->split);
		PutInt64(&rows, quantum->start / NS_PER_MS);
		PutInt64(&rows, quantum->end / NS_PER_MS);
		PutInt32(&rows, quantum->taken.level);
		PutInt64(&rows, quantum->taken.priority);
		PutInt32(&rows, quantum->after.level);
		PutInt64(&rows, quantum->after.priority);
		PutInt64Array(&rows, quantum->level_times, LEVEL_COUNT);
		EndRow(&rows);
	}
	return (Datum) 0;
}
