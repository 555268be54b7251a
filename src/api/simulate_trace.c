/*
 * simulate_trace.c
 *	  A simulation as a document in the Trace Event format.
 *
 * Process 1 has a thread for each query, showing its life and its fragments'
 * states.  Each node is a process too, with a thread for each runner.
 * Viewers take an id of 0 for the idle task, so all ids start from 1.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/json.h"

#include "api/simulate.h"

/* Parsing as jsonb takes kilobytes an event, and cannot be canceled. */
#define MAX_TRACE_EVENTS 50000

#define QUERIES_PROCESS 1
#define FIRST_NODE_PROCESS 2

typedef struct Trace
{
	Observer	   observer;
	StringInfoData text;
	int			   nevents;
} Trace;

/* Leaves the event open.  "thread" is a query's or runner's number, from 0. */
static void
BeginEvent(Trace *trace, const char *phase, const char *name, int process,
		   int thread)
{
	if (++trace->nevents > MAX_TRACE_EVENTS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a trace cannot have more than %d events", MAX_TRACE_EVENTS),
			errhint("Use simulate() for a workload of this size."));
	appendStringInfo(&trace->text,
					 "%s{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d,\"name\":",
					 trace->nevents > 1 ? "," : "", phase, process, thread + 1);
	escape_json(&trace->text, name);
}

/* The format counts in microseconds. */
static void
AddTime(Trace *trace, const char *key, int64 time)
{
	appendStringInfo(&trace->text, ",\"%s\":%lld", key,
					 (long long) (time / 1000));
	if (time % 1000 != 0)
		appendStringInfo(&trace->text, ".%03d", (int) (time % 1000));
}

static void
AddText(Trace *trace, const char *key, const char *value)
{
	if (value == NULL)
		return;
	appendStringInfo(&trace->text, ",\"%s\":", key);
	escape_json(&trace->text, value);
}

static void
BeginArguments(Trace *trace, const char *category, const QueryRecord *query)
{
	AddText(trace, "cat", category);
	appendStringInfo(&trace->text, ",\"args\":{\"query_no\":%d", query->number);
}

static void
AddLabel(Trace *trace, const char *kind, int process, int thread,
		 const char *label)
{
	BeginEvent(trace, "M", kind, process, thread);
	appendStringInfoString(&trace->text, ",\"args\":{\"name\":");
	escape_json(&trace->text, label);
	appendStringInfoString(&trace->text, "}}");
}

static const char *
QueryLabel(const QueryRecord *query)
{
	return query->name ? query->name : psprintf("query %d", query->number);
}

static void
TraceQuantum(Observer *observer, const Quantum *quantum)
{
	Trace *trace = (Trace *) observer;

	BeginEvent(trace, "X", QueryLabel(quantum->query),
			   FIRST_NODE_PROCESS + quantum->node, quantum->runner);
	AddTime(trace, "ts", quantum->start);
	AddTime(trace, "dur", quantum->end - quantum->start);
	BeginArguments(trace, "quantum", quantum->query);
	appendStringInfo(&trace->text, ",\"fragment_id\":%d,\"level\":%d",
					 quantum->fragment_id, quantum->level);
	if (quantum->split_number != UNKNOWN)
		appendStringInfo(&trace->text, ",\"split_no\":%lld",
						 (long long) quantum->split_number);
	AddText(trace, "outcome", QuantumEndNames[quantum->outcome]);
	appendStringInfoString(&trace->text, "}}");
}

static void
TraceFragment(Observer *observer, const QueryRecord *query, int32 fragment_id,
			  RunState run_state, int64 now)
{
	Trace	   *trace = (Trace *) observer;
	const char *state = RunStateNames[run_state];

	BeginEvent(trace, "i", psprintf("fragment %d %s", fragment_id, state),
			   QUERIES_PROCESS, query->number);
	AddTime(trace, "ts", now);
	BeginArguments(trace, "fragment", query);
	appendStringInfo(&trace->text, ",\"fragment_id\":%d", fragment_id);
	AddText(trace, "state", state);
	appendStringInfoString(&trace->text, "}}");
}

/* It is asynchronous, so that the complete events are exactly the quanta. */
static void
TraceQuery(Observer *observer, const QueryRecord *query)
{
	Trace *trace = (Trace *) observer;

	AddLabel(trace, "thread_name", QUERIES_PROCESS, query->number,
			 QueryLabel(query));
	for (int ends = 0; ends <= 1; ends++)
	{
		BeginEvent(trace, ends ? "e" : "b", QueryLabel(query), QUERIES_PROCESS,
				   query->number);
		AddTime(trace, "ts", ends ? query->end : query->arrival);
		appendStringInfo(&trace->text, ",\"id\":%d", query->number);
		BeginArguments(trace, "query", query);
		AddText(trace, "state", ends ? QueryStateNames[query->state] : NULL);
		AddText(trace, "error", ends ? query->error : NULL);
		appendStringInfoString(&trace->text, "}}");
	}
}

PG_FUNCTION_INFO_V1(scheduler_simulate_trace);

Datum
scheduler_simulate_trace(PG_FUNCTION_ARGS)
{
	Workload *workload = CallWorkload(fcinfo);
	Trace	  trace = {.observer = {.quantum_ended = TraceQuantum,
									.fragment_moved = TraceFragment,
									.query_ended = TraceQuery}};

	initStringInfo(&trace.text);
	appendStringInfoString(&trace.text,
						   "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
	AddLabel(&trace, "process_name", QUERIES_PROCESS, 0, "queries");
	for (int n = 0; n < workload->cluster->nnodes; n++)
		AddLabel(&trace, "process_name", FIRST_NODE_PROCESS + n, 0,
				 workload->cluster->nodes[n].name);
	Simulate(workload, &trace.observer);
	appendStringInfoString(&trace.text, "]}");
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(trace.text.data));
}
