/*
 * ending.c
 *	  How fragments and queries end, and how an error ends one query alone.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "runtime/internal.h"

void
NoteFragmentChanged(RunFragment *fragment)
{
	Runtime *runtime = RuntimeOf(fragment);

	if (runtime->hooks.fragment_changed)
		runtime->hooks.fragment_changed(fragment->query, fragment->plan->index);
}

void
SetFragmentState(RunFragment *fragment, RunState state)
{
	fragment->state = state;
	NoteFragmentChanged(fragment);
}

/* Ends a fragment from outside, taking its work off the nodes.  Cannot fail. */
void
StopFragment(RunFragment *fragment, RunState state)
{
	dlist_iter iter;
	ListCell  *cell;

	if (fragment->is_due)
		dlist_delete(&fragment->due_link);
	fragment->is_due = false;
	if (fragment->state >= RUN_FINISHED && fragment->busy == 0)
		return;
	if (fragment->state == RUN_FLUSHING && state == RUN_CANCELED)
		state = RUN_FINISHED;
	SetFragmentState(fragment, state);
	fragment->ended_at = Min(fragment->ended_at, RuntimeOf(fragment)->now);

	dlist_foreach(iter, &fragment->batches)
	{
		WorkBatch *batch = dlist_container(WorkBatch, link, iter.cur);

		for (int i = 0; i < batch->count && batch->origin->unfinished > 0; i++)
		{
			if (batch->work[i].state < WORK_FINISHED)
				EndWork(&batch->work[i], WORK_CANCELED, ATTEMPT_CANCELED);
		}
	}
	foreach(cell, fragment->instances)
		EndInstance(lfirst(cell), state == RUN_FAILED ? RUN_ABORTED : state);
	if (fragment->retry_timer.at != NEVER)
		SetTimer(&fragment->retry_timer, NEVER);
}

/* Ends every fragment that has not, and unlinks all that the query has. */
void
StopQuery(RunQuery *query, RunState state)
{
	query->state = QUERY_FINISHING;
	for (int f = 0; f < query->problem->plan->nfragments; f++)
		StopFragment(&query->fragments[f], state);
	SetTimer(&query->offer_timer, NEVER);
	SetTimer(&query->silence_timer, NEVER);
	if (query->offered_as > 0)
		dlist_delete(&query->lender_link);
	query->offered_as = 0;
	dlist_delete(&query->link);
	ReleaseNodes(query);
}

static void
EndQuery(RunQuery *query, QueryState state)
{
	Runtime *runtime = query->runtime;

	StopQuery(query, state == QUERY_FINISHED ? RUN_CANCELED : RUN_ABORTED);
	query->state = state;
	query->ended_at = runtime->now;
	if (runtime->hooks.query_ended)
		runtime->hooks.query_ended(query);
}

/* The root has finished, so whatever still runs is not needed. */
void
FinishQuery(RunQuery *query)
{
	if (query->failed_jobs > 0)
	{
		SetFragmentState(query->fragments, RUN_FAILED);
		ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
				errmsg("%lld of %lld jobs failed; the first: %s",
					   (long long) query->failed_jobs,
					   (long long) query->fragments->totals.splits,
					   query->first_job_error));
	}
	EndQuery(query, QUERY_FINISHED);
}

/* "culprit" may be NULL.  The message must last as long as the query. */
void
FailQuery(RunQuery *query, RunFragment *culprit, int error_code,
		  const char *message)
{
	if (query->state >= QUERY_FINISHED)
		return;
	query->error_code = error_code;
	query->error = message;
	if (culprit)
		StopFragment(culprit, RUN_FAILED);
	EndQuery(query, QUERY_FAILED);
}

/*
 * Runs an action, and turns an error into the failure of its query.  The
 * runtime holds no lock, pin or file, so it needs no subtransaction for that.
 */
void
RunGuarded(RunQuery *query, RunFragment *culprit, void (*action)(void *),
		   void *argument)
{
	MemoryContext scratch = query->runtime->scratch;
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	Assert(caller != scratch);
	PG_TRY();
	{
		action(argument);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_OPERATOR_INTERVENTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(query->context);
		error = CopyErrorData();
		FlushErrorState();
		FailQuery(query, culprit, error->sqlerrcode, error->message);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
}
