/*
 * stall.c
 *	  Saying what a query waits for, when no event is left to bring it.
 */
#include "postgres.h"

#include "simulator/simulation.h"

/* A detail names no more than this many fragments, or inputs of one. */
#define MAX_LISTED 20

static List *
AddWaitsForInputs(List *waits, const SimulatedFragment *fragment)
{
	const PlanFragment *plan = fragment->plan;
	const RunQuery	   *run = fragment->query->run;

	for (int e = 0; e < plan->nexchanges; e++)
	{
		for (int i = 0; i < plan->exchanges[e]->nfrom; i++)
		{
			int sender = plan->exchanges[e]->from[i];

			if (GetFragmentStatus(run, sender).state < RUN_FLUSHING)
				waits = lappend(
					waits,
					psprintf("rows from fragment %d",
							 fragment->query->fragments[sender].plan->id));
		}
	}
	for (int s = 0; s < plan->nscans; s++)
	{
		ScanStatus scan = GetScanStatus(run, plan->scans[s]->index);

		if (!scan.closed || scan.waiting > 0)
			waits = lappend(waits, psprintf("%s of scan %d",
											scan.closed ? "room for the splits"
														: "more splits",
											plan->scans[s]->id));
	}
	return waits;
}

static void
AppendWaits(StringInfo detail, const SimulatedFragment *fragment,
			RunState state)
{
	List *waits = NIL;

	if (state == RUN_FLUSHING || OutputIsFull(fragment))
		waits = list_make1("its output to be read");
	if (state == RUN_PLANNED && fragment->query->channels)
		waits = list_make1("its turn to start");
	else
		waits = AddWaitsForInputs(waits, fragment);
	if (waits == NIL)
		waits = list_make1("a worker");

	appendStringInfo(detail, "%sFragment %d waits", detail->len > 0 ? "\n" : "",
					 fragment->plan->id);
	for (int i = 0; i < Min(list_length(waits), MAX_LISTED); i++)
		appendStringInfo(detail, "%s for %s", i > 0 ? ", and" : "",
						 (char *) list_nth(waits, i));
	appendStringInfoChar(detail, '.');
}

/* Raises an error if a query has not ended. */
void
CheckForStall(Simulation *simulation)
{
	List				 *running = RuntimeQueries(simulation->runtime);
	const SimulatedQuery *query;
	StringInfoData		  detail;
	int					  listed = 0;

	if (running == NIL)
		return;
	query = QueryOwner(linitial(running));
	initStringInfo(&detail);
	for (int f = 0; f < query->problem->plan->nfragments; f++)
	{
		RunState state = GetFragmentStatus(query->run, f).state;

		if (state < RUN_FINISHED && listed++ < MAX_LISTED)
			AppendWaits(&detail, &query->fragments[f], state);
	}
	if (listed > MAX_LISTED)
		appendStringInfo(&detail, "\nSo do %d more.", listed - MAX_LISTED);
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the query at %s cannot make progress", query->given->path),
			errdetail_internal("%s", detail.data));
}
