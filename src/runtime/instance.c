/*
 * instance.c
 *	  An instance, as both retry policies have it: its states and its id.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"

#include "runtime/internal.h"

/* What the fragment's readers must read has changed. */
void
NoteNewSenders(RunFragment *fragment)
{
	for (int i = 0; i < fragment->plan->noutputs; i++)
		ReaderOf(fragment, i)->wiring_version++;
}

/* The fragment's next instance: planned, and with no work yet. */
RunInstance *
MakeInstance(RunFragment *fragment, NodeIndex node)
{
	RunQuery	*query = fragment->query;
	RunInstance *instance =
		PoolAlloc(query, &query->instance_pool,
				  offsetof(RunInstance, inputs) +
					  sizeof(InputProgress) * fragment->ninputs);

	CHECK_FOR_INTERRUPTS();
	instance->fragment = fragment;
	instance->site = SiteOn(query, node);
	instance->node_index = node;
	instance->node = instance->site->node;
	instance->share = instance->site->share;
	instance->number = list_length(fragment->instances);
	QueryAppend(query, &fragment->instances, instance);
	fragment->busy++;
	return instance;
}

void
AddOtherWork(RunInstance *instance, int count)
{
	instance->other_work = MakeBatch(instance->fragment, count, NULL);
	for (int i = 0; i < count; i++)
		AttachWork(&instance->other_work->work[i], instance);
}

void
SetInstanceState(RunInstance *instance, RunState state)
{
	if (instance->state == RUN_RUNNING)
		dlist_delete(&instance->site_link);
	instance->fragment->busy -=
		instance->state < RUN_FLUSHING && state >= RUN_FLUSHING;
	instance->state = state;
	if (state == RUN_RUNNING)
	{
		dlist_push_tail(&instance->site->instances, &instance->site_link);
		OfferToThieves(instance->site);
		WakeInstance(instance);
	}
	if (state >= RUN_ABORTED)
		NoteNewSenders(instance->fragment);
}

/* Does nothing to one that has ended. */
void
EndInstance(RunInstance *instance, RunState state)
{
	if (instance->state < RUN_FINISHED)
		SetInstanceState(instance, state);
}

/* Hands the node the instance's work that is no split. */
void
ReleaseHeldWork(RunInstance *instance)
{
	while (!dlist_is_empty(&instance->held))
	{
		Work *work = dlist_head_element(Work, link, &instance->held);

		QueueWork(work);
		ReleaseWork(work);
	}
}

/* Pops a running instance that was woken, or returns NULL. */
RunInstance *
NextDueInstance(RunFragment *fragment)
{
	while (!dlist_is_empty(&fragment->due_instances))
	{
		RunInstance *instance =
			dlist_container(RunInstance, due_link,
							dlist_pop_head_node(&fragment->due_instances));

		instance->is_due = false;
		if (instance->state == RUN_RUNNING)
			return instance;
	}
	return NULL;
}

/*
 * The first instances of all fragments have consecutive ids, as in a schedule.
 * A later one would collide with the next fragment's, so its id also has that
 * fragment's index in a higher word.
 */
pg_uuid_t
IdOfRunInstance(const RunInstance *instance)
{
	const RunFragment *fragment = instance->fragment;
	const RunQuery	  *query = fragment->query;
	int64			   next = fragment->plan->index + 1;
	int64			   job = fragment->schedule->first_job + instance->number;

	if (next < query->problem->plan->nfragments &&
		job >= query->schedule->fragments[next].first_job)
		job += next << 32;
	return InstanceId(&query->options->query_id, job);
}

static uint32
LowWord(const pg_uuid_t *id)
{
	uint32 word;

	memcpy(&word, id->data + UUID_LEN - sizeof(word), sizeof(word));
	return pg_ntoh32(word);
}

/* NULL unless the id is that of one of the fragment's instances. */
RunInstance *
FindInstanceById(RunFragment *fragment, const pg_uuid_t *id)
{
	pg_uuid_t	 first = InstanceId(&OptionsOf(fragment)->query_id,
									fragment->schedule->first_job);
	uint32		 number = LowWord(id) - LowWord(&first);
	RunInstance *instance;
	pg_uuid_t	 found;

	if (number >= (uint32) list_length(fragment->instances))
		return NULL;
	instance = list_nth(fragment->instances, (int) number);
	found = IdOfRunInstance(instance);
	return memcmp(found.data, id->data, UUID_LEN) == 0 ? instance : NULL;
}
