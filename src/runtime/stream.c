/*
 * stream.c
 *	  A fragment under "none": its states, instances and links to others.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "runtime/buffers.h"
#include "runtime/internal.h"

/* A buffer this full shows that its readers are not keeping up. */
#define HALF_FULL 0.5

/* Splits refused while a node had room are offered again this soon. */
#define RETRY_INTERVAL NS_PER_SECOND

static bool
HasWaitingSplits(const RunFragment *fragment)
{
	for (int i = 0; i < fragment->ninputs; i++)
	{
		if (fragment->inputs[i].scan && fragment->inputs[i].scan->nwaiting > 0)
			return true;
	}
	return false;
}

/* Gives a growing fragment its last instances, so that it has at least one. */
static void
CloseInstanceSet(RunFragment *fragment, bool on_all_nodes)
{
	const NodeSet *nodes = fragment->schedule->input->permitted;

	for (int i = 0; on_all_nodes && i < nodes->count; i++)
	{
		if (NodeServes(fragment, nodes->nodes[i], NODE_ACTIVE))
			InstanceOn(fragment, nodes->nodes[i]);
	}
	if (fragment->busy == 0 && fragment->work[WORK_FINISHED] == 0)
		AddSomeInstance(fragment, NODE_DRAINING);
	fragment->growing = false;
	NoteFragmentChanged(fragment);
}

/* Is it a scaled writer whose rows may go to any of its instances? */
static bool
CanScale(const FragmentInput *input)
{
	const PlanFragment *plan = input->plan;

	if (input->partitioning != PARTITIONING_SCALED || plan->nscans > 0 ||
		plan->sink == SINK_RESULT || input->lone_join ||
		IsMulticastProducer(plan))
		return false;
	for (int i = 0; i < plan->nexchanges; i++)
	{
		ExchangeKind kind = plan->exchanges[i]->kind;

		if (kind != EXCHANGE_ROUND_ROBIN && kind != EXCHANGE_BROADCAST)
			return false;
	}
	return plan->nexchanges > 0;
}

/* Does a replicated scan probe a join that the fragment's own splits build? */
static bool
ProbesCopies(const RunFragment *fragment)
{
	bool builds = false;

	for (int i = 0; i < fragment->ninputs; i++)
	{
		const RunInput *input = &fragment->inputs[i];

		if (input->scan && !input->scan->schedule->input->replicated)
			builds |= input->builds;
		else if (input->scan && input->gate && builds)
			return true;
	}
	return false;
}

static void
RetryRefusedSplits(void *argument)
{
	RunFragment *fragment = argument;

	for (int i = 0; i < fragment->ninputs; i++)
	{
		if (fragment->inputs[i].scan)
			fragment->inputs[i].scan->retry_due = true;
	}
	WakeFragment(fragment);
}

static void
Populate(RunFragment *fragment)
{
	RunQuery			*query = fragment->query;
	const FragmentInput *input = fragment->schedule->input;

	fragment->retry_timer = MakeTimer(query, RetryRefusedSplits, fragment);
	fragment->unread = fragment->plan->noutputs;
	fragment->probes_copies = ProbesCopies(fragment);
	fragment->growing = fragment->schedule->growing ||
						(query->reports_buffers && CanScale(input));
	if (KindOfUnits(fragment) == UNIT_BUCKET)
		fragment->bucket_read =
			QueryAlloc(query, sizeof(bool) * input->bucket_count);
	for (int i = 0; i < fragment->schedule->ninstances; i++)
		AdoptInstance(fragment, i);

	/* Senders that keep no buffers must know all their receivers at once. */
	if (fragment->growing && fragment->plan->nexchanges > 0 &&
		!query->reports_buffers)
		CloseInstanceSet(fragment, true);

	for (int i = 0; i < fragment->ninputs; i++)
	{
		RunScan *scan = fragment->inputs[i].scan;

		if (scan && !scan->placed && (scan->closed || !query->lists_lazily))
			OpenScan(scan);
	}
}

/*
 * A broadcast keeps every row for receivers that may yet be added.  Once its
 * buffers fill, the build side stops; the probe side's queues, which wait for
 * it, stay full; and with splits unplaced, receivers may yet be added.
 */
static bool
RisksBroadcastDeadlock(const RunFragment *fragment)
{
	for (int i = 0; i < fragment->ninputs; i++)
	{
		const RunExchange *exchange = fragment->inputs[i].exchange;

		if (exchange && exchange->plan->kind == EXCHANGE_BROADCAST &&
			exchange->utilization > HALF_FULL)
			return fragment->plan->nscans == 0 || HasWaitingSplits(fragment);
	}
	return false;
}

/* Are rows piling up before writers that all have had enough to do? */
static bool
NeedsAnotherWriter(const RunFragment *fragment)
{
	if (fragment->written < (int64) OptionsOf(fragment)->writer_min_size *
								list_length(fragment->instances))
		return false;
	for (int i = 0; i < fragment->ninputs; i++)
	{
		const RunExchange *exchange = fragment->inputs[i].exchange;

		if (exchange->utilization >= HALF_FULL ||
			(exchange->sending == 0 && exchange->utilization > 0))
			return true;
	}
	return false;
}

/* Adds an instance on a random node that has none, if there is such a node. */
static void
AddWriter(RunFragment *fragment)
{
	const NodeSet *nodes = fragment->schedule->input->nodes;
	NodeIndex	   chosen = NO_NODE;
	int			   seen = 0;

	for (int i = 0; i < nodes->count; i++)
	{
		NodeIndex node = nodes->nodes[i];

		if (NodeServes(fragment, node, NODE_ACTIVE) &&
			!FindInstanceOn(fragment, node) &&
			pg_prng_uint64_range(&fragment->query->schedule->random, 0,
								 seen++) == 0)
			chosen = node;
	}
	if (chosen != NO_NODE)
		InstanceOn(fragment, chosen);
}

static void
ReviewGrowth(RunFragment *fragment)
{
	bool is_writer = fragment->plan->nscans == 0;

	if (RisksBroadcastDeadlock(fragment))
		CloseInstanceSet(fragment, true);
	else if (is_writer ? fragment->work[WORK_FINISHED] > 0
					   : AllSplitsArePlaced(fragment))
		CloseInstanceSet(fragment, false);
	else if (is_writer && NeedsAnotherWriter(fragment))
		AddWriter(fragment);
}

/* Lets the senders go, as far as this exchange is concerned. */
static void
MarkRead(RunExchange *exchange)
{
	RunQuery *query = exchange->receiver->query;

	if (exchange->read)
		return;
	exchange->read = true;
	for (int i = 0; i < exchange->plan->nfrom; i++)
	{
		RunFragment *sender = &query->fragments[exchange->plan->from[i]];

		if (--sender->unread == 0)
			WakeFragment(sender);
	}
}

static void
MarkDrained(RunInstance *instance, RunExchange *exchange)
{
	InputProgress *progress = &instance->inputs[exchange->input];

	if (progress->unfinished == 0)
		return;
	progress->unfinished = 0;
	exchange->reading--;
	InputFinished(instance);
}

static void
SenderEnded(RunExchange *exchange)
{
	RunFragment *receiver = exchange->receiver;
	ListCell	*cell;

	exchange->sending--;
	foreach(cell, receiver->instances)
	{
		RunInstance *instance = lfirst(cell);

		/* With no buffers to watch, what has been sent has arrived. */
		if (exchange->sending == 0 && !receiver->query->reports_buffers)
			MarkDrained(instance, exchange);
		InputFinished(instance);
	}
}

/* Tells its neighbours that a fragment will read and produce no more. */
static void
AnnounceEnd(RunFragment *fragment)
{
	const PlanFragment *plan = fragment->plan;
	RunQuery		   *query = fragment->query;

	for (int i = 0; i < plan->noutputs; i++)
		SenderEnded(&query->exchanges[plan->outputs[i]->index]);
	for (int i = 0; i < plan->nexchanges; i++)
		MarkRead(&query->exchanges[plan->exchanges[i]->index]);
	NoteEnded(fragment);
}

static void
ReviewState(RunFragment *fragment)
{
	RunQuery *query = fragment->query;

	if (query->state == QUERY_STARTING && fragment->instances != NIL)
		query->state = QUERY_RUNNING;
	if (fragment->growing)
		return;
	if (fragment->state < RUN_SCHEDULING_SPLITS)
		SetFragmentState(fragment, RUN_SCHEDULING_SPLITS);
	if (fragment->state < RUN_SCHEDULED)
	{
		if (!AllSplitsArePlaced(fragment) || HasWaitingSplits(fragment))
			return;
		SetFragmentState(fragment, RUN_SCHEDULED);
		NoteScheduled(fragment);
		SetFragmentState(fragment, RUN_RUNNING);
	}
	if (fragment->busy > 0)
		return;

	fragment->ended_at = query->runtime->now;
	if (fragment->unread > 0 && query->reports_buffers)
		SetFragmentState(fragment, RUN_FLUSHING);
	else
		StopFragment(fragment, RUN_FINISHED);
	if (fragment->plan->noutputs == 0)
		FinishQuery(query);
	else
		AnnounceEnd(fragment);
}

static void
ReviewDueInstances(RunFragment *fragment)
{
	RunInstance *instance;

	while ((instance = NextDueInstance(fragment)) != NULL)
	{
		ReviewInstance(instance);
		NoteRoom(instance);
	}
}

static void
WakeAllInstances(RunFragment *fragment)
{
	ListCell *cell;

	foreach(cell, fragment->instances)
		WakeInstance(lfirst(cell));
}

/* Places what the nodes have room for.  Returns whether it placed any. */
static bool
FeedScans(RunFragment *fragment)
{
	bool fed = false;
	bool missed = false;
	bool retried = false;

	for (int i = 0; i < fragment->ninputs; i++)
	{
		RunScan *scan = fragment->inputs[i].scan;

		if (scan == NULL || scan->placed)
			continue;
		retried |= scan->retry_due;
		fed |= FeedScan(scan);
		missed |= scan->missed;
	}
	fragment->starved = false;
	if (retried || !missed)
		SetTimer(&fragment->retry_timer,
				 missed ? RuntimeOf(fragment)->now + RETRY_INTERVAL : NEVER);
	return fed;
}

static void
Step(RunFragment *fragment)
{
	if (fragment->state >= RUN_FINISHED)
		return;
	if (fragment->plan->noutputs > 0 && fragment->unread == 0)
	{
		bool announced = fragment->state == RUN_FLUSHING;

		StopFragment(fragment, RUN_CANCELED);
		if (!announced)
			AnnounceEnd(fragment);
		return;
	}
	if (fragment->state == RUN_PLANNED || fragment->state == RUN_FLUSHING)
		return;

	/* What follows sees to whatever it wakes in this fragment itself. */
	WakeFragment(fragment);
	do
	{
		CHECK_FOR_INTERRUPTS();
		ReviewDueInstances(fragment);
	} while (FeedScans(fragment));
	if (fragment->growing)
		ReviewGrowth(fragment);
	if (!HasWorkLeft(fragment) && AllSplitsArePlaced(fragment))
		WakeAllInstances(fragment);
	ReviewDueInstances(fragment);
	dlist_delete(&fragment->due_link);
	fragment->is_due = false;

	for (int i = 0; i < fragment->ninputs && !fragment->growing; i++)
	{
		if (fragment->inputs[i].exchange &&
			fragment->inputs[i].exchange->reading == 0)
			MarkRead(fragment->inputs[i].exchange);
	}
	ReviewState(fragment);
}

const RetryRules StreamRules = {
	.populate = Populate,
	.start = StartFirstFragments,
	.list_splits = ListSplits,
	.step = Step,
	.review_nodes = MoveOffUnfitNodes,
	.finish = FinishStreamWork,
	.retry = RetryWork,
	.may_join = MayJoinFragment,
	.may_take = MayTakeWork,
	.steal = StealWork,
	.repeat = RepeatWork,
};

void
RuntimeReportBuffer(RunQuery *query, int exchange, double utilization)
{
	RunFragment *receiver = query->exchanges[exchange].receiver;

	query->exchanges[exchange].utilization = utilization;
	if (utilization <= HALF_FULL)
		return;

	/* Senders must not stall on a receiver that is waiting to be started. */
	if (receiver->state == RUN_PLANNED)
		StartFragment(receiver);
	if (receiver->growing)
		WakeFragment(receiver);
}

void
RuntimeReportWritten(RunQuery *query, int fragment, int64 bytes)
{
	RunFragment *writer = &query->fragments[fragment];

	if (!writer->growing || writer->plan->nscans > 0)
		return;
	writer->written += bytes;
	WakeFragment(writer);
}

void
RuntimeReportDrained(RunQuery *query, int exchange, int instance)
{
	RunExchange *drained = &query->exchanges[exchange];

	MarkDrained(list_nth(drained->receiver->instances, instance), drained);
}

void
RuntimeUnblock(RunQuery *query, int fragment)
{
	ListCell *cell;

	foreach(cell, query->fragments[fragment].instances)
		UnblockInstance(lfirst(cell));
}

InputStatus
GetInputStatus(const Attempt *attempt, int input)
{
	const RunInstance *instance = attempt->instance;
	const RunInput	  *found = &instance->fragment->inputs[input];

	if (found->exchange == NULL || instance->inputs[input].unfinished == 0)
		return (InputStatus){0};
	return (InputStatus){found->exchange->plan, InputIsOpen(instance, input),
						 found->exchange->sending > 0};
}
