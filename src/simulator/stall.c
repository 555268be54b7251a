/*
 * stall.c
 *	  Saying what a query waits for, when no event is left to bring it.
 */
#include "postgres.h"

#include "simulator/simulation.h"

/* A detail names no more than this many fragments, or inputs of one. */
#define MAX_LISTED 20

static List *
AddWaitsOfInput(List *waits, const RunInput *input)
{
	if (input->scan && !input->scan->closed)
		return lappend(waits, psprintf("more splits of scan %d",
									   input->scan->schedule->input->plan->id));
	if (input->scan && input->scan->nwaiting > 0)
		return lappend(waits, psprintf("room for the splits of scan %d",
									   input->scan->schedule->input->plan->id));
	for (int i = 0; input->exchange && i < input->exchange->plan->nfrom; i++)
	{
		const RunFragment *sender =
			&input->exchange->receiver->query
				 ->fragments[input->exchange->plan->from[i]];

		if (sender->state < RUN_FLUSHING)
			waits = lappend(
				waits, psprintf("rows from fragment %d", sender->plan->id));
	}
	return waits;
}

static void
AppendWaits(StringInfo detail, const RunFragment *fragment)
{
	List *waits = NIL;

	if (fragment->state == RUN_PLANNED)
		waits = list_make1("its turn to start");
	else if (fragment->state == RUN_FLUSHING || OutputIsFull(fragment))
		waits = list_make1("its output to be read");
	for (int i = 0; i < fragment->ninputs && fragment->state != RUN_PLANNED;
		 i++)
		waits = AddWaitsOfInput(waits, &fragment->inputs[i]);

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
	const RunQuery		 *query;
	const SimulatedQuery *simulated;
	StringInfoData		  detail;
	int					  listed = 0;

	if (dlist_is_empty(&simulation->runtime->queries))
		return;
	query = dlist_head_element(RunQuery, link, &simulation->runtime->queries);
	simulated = query->owner;
	initStringInfo(&detail);
	for (int f = 0; f < query->problem->plan->nfragments; f++)
	{
		if (query->fragments[f].state < RUN_FINISHED && listed++ < MAX_LISTED)
			AppendWaits(&detail, &query->fragments[f]);
	}
	if (listed > MAX_LISTED)
		appendStringInfo(&detail, "\nSo do %d more.", listed - MAX_LISTED);
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("the query at %s cannot make progress", simulated->given->path),
		errdetail_internal("%s", detail.data));
}
