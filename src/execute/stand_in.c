/*
 * stand_in.c
 *	  A simple driver with the interface of the service's client.
 */
#include "postgres.h"

#include "execute/stand_in.h"
#include "schedule/bind/problem.h"

typedef struct Unit
{
	PrivateLease lease; /* its id is -1 while it waits */
	bool		 done;
	bool		*allowed;
} Unit;

typedef struct StandIn
{
	MemoryContext context;
	Problem		 *problem;
	int			 *slots;
	int			 *partitions;
	List		 *units;
	List		 *leased; /* the unit of each lease */
	List		 *revoked;
} StandIn;

static Unit *
AddUnit(StandIn *state, const FragmentInput *input, int32 bucket, int scan,
		int split)
{
	const PlanFragment *plan = input->plan;
	int					nnodes = state->problem->topology->nnodes;
	Unit			   *unit = palloc0(sizeof(Unit));
	StringInfoData		splits;

	unit->lease = (PrivateLease){.id = -1,
								 .fragment = plan->index,
								 .instance_no = list_length(state->units),
								 .output_partitions = 1};
	if (plan->noutputs > 0)
		unit->lease.output_partitions =
			state->partitions[plan->outputs[0]->fragment];
	unit->allowed = palloc(nnodes);
	for (int n = 0; n < nnodes; n++)
		unit->allowed[n] =
			state->problem->topology->nodes[n].id == CALLER_NODE_ID
				? plan->partitioning == PARTITIONING_COORDINATOR
				: plan->partitioning != PARTITIONING_COORDINATOR &&
					  input->permitted->member[n];

	initStringInfo(&splits);
	for (int s = 0; s < plan->nscans; s++)
	{
		const SplitSet *set = &input->scans[s].splits;

		for (int i = 0; i < set->units.count; i++)
		{
			LeasedSplit leased = {plan->scans[s]->index,
								  SplitBucket(&set->columns, i),
								  set->columns.shard_ids[i]};

			if (!input->scans[s].replicated &&
				(bucket != UNKNOWN ? leased.bucket != bucket
								   : scan >= 0 && (scan != s || split != i)))
				continue;
			appendBinaryStringInfo(&splits, (char *) &leased, sizeof(leased));
			for (int n = 0; n < nnodes && !UnitIsRemote(&set->units, i); n++)
				unit->allowed[n] &= UnitHasHost(&set->units, i, n);
		}
	}
	unit->lease.splits = (LeasedSplit *) splits.data;
	unit->lease.nsplits = (int) (splits.len / sizeof(LeasedSplit));
	unit->lease.partitions =
		palloc(sizeof(int32) *
			   (bucket != UNKNOWN ? 1 : state->partitions[plan->index]));
	if (bucket != UNKNOWN)
		unit->lease.partitions[unit->lease.npartitions++] = bucket;
	state->units = lappend(state->units, unit);
	return unit;
}

static void
AddUnits(StandIn *state, const FragmentInput *input)
{
	int count = state->partitions[input->plan->index];

	if (input->placement == PLACE_BUCKETS)
	{
		for (int i = 0;
			 i < (input->needs_all_buckets ? count : input->units.count); i++)
			AddUnit(state, input,
					input->needs_all_buckets ? i : input->unit_buckets[i], -1,
					0);
	}
	else if (input->placement == PLACE_SPLITS)
	{
		for (int s = 0; s < input->plan->nscans; s++)
		{
			for (int i = 0; !input->scans[s].replicated &&
							i < input->scans[s].splits.units.count;
				 i++)
				AddUnit(state, input, UNKNOWN, s, i);
		}
	}
	else if (input->placement == PLACE_INSTANCES)
	{
		for (int i = 0; i < Min(count, 3); i++)
		{
			Unit *unit = AddUnit(state, input, UNKNOWN, -1, 0);

			for (int p = i; p < count; p += 3)
				unit->lease.partitions[unit->lease.npartitions++] = p;
		}
	}
	else
		AddUnit(state, input, UNKNOWN, -1, 0);
}

static void
Redo(StandIn *state, Unit *unit)
{
	const PlanFragment *plan =
		&state->problem->plan->fragments[unit->lease.fragment];
	bool	  was_done = unit->done;
	ListCell *cell;

	if (unit->lease.id < 0)
		return;
	state->revoked = lappend_int(state->revoked, unit->lease.id);
	unit->lease.id = -1;
	unit->done = false;
	for (int e = 0; was_done && e < plan->noutputs; e++)
	{
		foreach(cell, state->units)
		{
			if (((Unit *) lfirst(cell))->lease.fragment ==
				plan->outputs[e]->fragment)
				Redo(state, lfirst(cell));
		}
	}
}

void
OpenClient(Client *client, const PrivateSubmission *submission)
{
	StandIn			*state = client->state = palloc0(sizeof(StandIn));
	const QueryPlan *plan = submission->plan;

	state->context = CurrentMemoryContext;
	state->problem = BindPlan(plan, submission->topology, submission->options);
	state->slots = palloc(sizeof(int) * submission->topology->nnodes);
	state->partitions = palloc(sizeof(int) * plan->nfragments);
	for (int f = 0; f < plan->nfragments; f++)
	{
		const FragmentInput *input = &state->problem->fragments[f];

		state->partitions[f] = input->bucketed ? input->bucket_count
							   : submission->partitions[f]
								   ? submission->partitions[f]
								   : plan->fragments[f].partition_count;
		AddUnits(state, input);
	}
	AdvanceClient(client, submission->slots);
}

void
NoteLeaseEvent(Client *client, const LeaseEvent *event)
{
	StandIn *state = client->state;
	Unit	*unit = list_nth(state->leased, event->lease_id);

	if (unit->lease.id != event->lease_id || event->kind == LEASE_PROGRESSED)
		return;
	if (event->kind == LEASE_FAILED)
		unit->allowed[unit->lease.node] = false;
	if (event->kind == LEASE_FINISHED)
		unit->done = true;
	else
		Redo(state, unit);
}

void
AdvanceClient(Client *client, const int *slots)
{
	StandIn			*state = client->state;
	const QueryPlan *plan = state->problem->plan;
	int				 nnodes = state->problem->topology->nnodes;
	Progress		*progress = &client->progress;
	int				*busy = palloc0(sizeof(int) * nnodes);
	bool			*blocked = palloc0(plan->nfragments);
	MemoryContext	 outer;
	ListCell		*cell;

	*progress = (Progress){
		.wake_at = DT_NOEND,
		.leases = palloc(sizeof(PrivateLease) * list_length(state->units))};
	outer = MemoryContextSwitchTo(state->context);
	if (slots != NULL)
		memcpy(state->slots, slots, sizeof(int) * nnodes);
	foreach(cell, state->units)
	{
		Unit			   *unit = lfirst(cell);
		const PlanFragment *fragment = &plan->fragments[unit->lease.fragment];

		if (unit->done)
			continue;
		progress->unfinished++;
		for (int e = 0; e < fragment->noutputs; e++)
			blocked[fragment->outputs[e]->fragment] = true;
		if (unit->lease.id >= 0 && state->slots[unit->lease.node] == 0)
			Redo(state, unit);
		else if (unit->lease.id >= 0)
			busy[unit->lease.node]++;
	}
	foreach(cell, state->units)
	{
		Unit *unit = lfirst(cell);
		int	  best = -1;

		if (unit->lease.id >= 0 || blocked[unit->lease.fragment])
			continue;
		for (int n = 0; n < nnodes; n++)
		{
			if (unit->allowed[n] && state->slots[n] > 0 &&
				(best < 0 ||
				 state->slots[n] - busy[n] > state->slots[best] - busy[best]))
				best = n;
		}
		if (best < 0 && progress->error == NULL)
		{
			progress->error = "no node is left";
			progress->sqlerrcode = ERRCODE_CONNECTION_FAILURE;
			progress->failed_fragment = unit->lease.fragment;
			progress->failed_bucket =
				state->problem->fragments[unit->lease.fragment].placement ==
						PLACE_BUCKETS
					? unit->lease.partitions[0]
					: UNKNOWN;
			progress->failed_split.scan = UNKNOWN;
		}
		if (best < 0 || busy[best] >= state->slots[best])
			continue;
		busy[best]++;
		unit->lease.id = list_length(state->leased);
		unit->lease.node = best;
		unit->lease.attempt++;
		state->leased = lappend(state->leased, unit);
		progress->leases[progress->nleases++] = unit->lease;
	}
	MemoryContextSwitchTo(outer);

	progress->revoked = palloc(sizeof(int32) * list_length(state->revoked));
	foreach(cell, state->revoked)
		progress->revoked[progress->nrevoked++] = lfirst_int(cell);
	state->revoked = NIL;
	progress->finished = progress->unfinished == 0;
}

void
CloseClient(Client *client, const ErrorData *error)
{
	client->state = NULL;
}
