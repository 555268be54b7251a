/*
 * flow.c
 *	  The cost model: how long reading takes, and where the bytes go.
 *
 * The output buffers of all senders into an exchange are one channel, and its
 * readers take equal shares.  So a quantum costs the same to simulate however
 * many instances there are.  Readers see new bytes only in lots that are worth
 * waking for.  Bytes are integers, so that none is lost to rounding.
 */
#include "postgres.h"

#include <math.h>

#include "simulator/simulation.h"

/* Even reading nothing takes a moment. */
#define MIN_DURATION 1000

/* With MAX_EVENTS of these, a channel's counts cannot overflow. */
#define MAX_TRANSFER (INT64CONST(1) << 36)

typedef enum Sharing
{
	SHARE_EVENLY,
	SHARE_COPIES,	 /* every reader gets every byte */
	SHARE_ON_DEMAND, /* a byte goes to whichever reader asks */
} Sharing;

/* The owner of a RunExchange. */
typedef struct Channel
{
	Sharing sharing;
	int64	senders; /* instances */
	int64	capacity;
	int64	lot;	  /* this many new bytes wake the readers */
	int64	reserved; /* for quanta that are running */
	int64	produced;
	int64	released; /* what the readers have been shown */
	int64	consumed; /* by all of them */
	bool	stalled;  /* a sender found no room */
} Channel;

/* An instance's owner is an array of these, by input. */
typedef struct Reader
{
	int64 consumed;
	int	  running; /* quanta */
} Reader;

static const FragmentCost *
CostOf(const RunFragment *fragment)
{
	return &SimulatedQueryOf(fragment)->given->costs[fragment->plan->index];
}

/* Bytes a nanosecond, for one runner. */
static double
Speed(const RunFragment *fragment, int32 capacity)
{
	return SimulatedQueryOf(fragment)->simulation->workload->bytes_per_second *
		   capacity /
		   (CostOf(fragment)->slowdown * CAPACITY_SCALE * NS_PER_SECOND);
}

static int64
BytesPerQuantum(const RunFragment *fragment, double speed)
{
	double bytes = rint(
		speed *
		(double) SimulatedQueryOf(fragment)->simulation->workload->quantum);

	return (int64) Max(Min(bytes, (double) MAX_TRANSFER), 1);
}

static int64
BytesToRead(const RunFragment *fragment, int64 known)
{
	return known == UNKNOWN
			   ? SimulatedQueryOf(fragment)->simulation->workload->split_bytes
			   : known;
}

static double
QuantaOf(const RunFragment *fragment, int64 bytes, double step)
{
	return Max((double) BytesToRead(fragment, bytes) / step, 1);
}

/* No run of the query can have fewer quanta than this. */
double
LeastQuanta(const RunQuery *query)
{
	const Topology *topology = query->problem->topology;
	int32			capacity = 1;
	double			quanta = 0;

	for (int n = 0; n < topology->nnodes; n++)
		capacity = Max(capacity, topology->nodes[n].capacity);
	for (int s = 0; s < query->problem->plan->nscans; s++)
	{
		const RunFragment *fragment = query->scans[s].fragment;
		const SplitSet	  *splits = &query->problem->scans[s].splits;
		const ScanListing *listing =
			&SimulatedQueryOf(fragment)->given->listings[s];
		double step =
			(double) BytesPerQuantum(fragment, Speed(fragment, capacity));

		for (int i = 0; i < splits->units.count; i++)
			quanta += QuantaOf(fragment, SplitBytes(&splits->columns, i), step);
		quanta +=
			(double) listing->count * QuantaOf(fragment, listing->bytes, step);
	}
	return quanta;
}

static RunFragment *
SenderOf(const RunExchange *exchange, int i)
{
	return &exchange->receiver->query->fragments[exchange->plan->from[i]];
}

static RunExchange *
OutputOf(const RunFragment *fragment, int i)
{
	return &fragment->query->exchanges[fragment->plan->outputs[i]->index];
}

static void
UnblockFragment(const RunFragment *fragment)
{
	ListCell *cell;

	foreach(cell, fragment->instances)
		RuntimeUnblock(lfirst(cell));
}

/* The bytes in the senders' buffers. */
static int64
Level(const RunExchange *exchange)
{
	const Channel *channel = exchange->owner;
	int			   readers = list_length(exchange->receiver->instances);

	if (channel->sharing != SHARE_COPIES)
		return channel->produced - channel->consumed;

	/* Every byte is kept for readers that may yet be added. */
	if (exchange->receiver->growing || readers == 0)
		return channel->produced;
	return channel->produced - channel->consumed / readers;
}

/* Tells the runtime the level, and wakes whichever side can go on. */
static void
ReviewChannel(RunExchange *exchange)
{
	Channel *channel = exchange->owner;
	int64	 level = Level(exchange);

	RuntimeReportBuffer(exchange, (double) level / (double) channel->capacity);
	if (channel->produced - channel->released >= channel->lot)
	{
		channel->released = channel->produced;
		UnblockFragment(exchange->receiver);
	}
	if (channel->stalled && level + channel->reserved <= channel->capacity / 2)
	{
		channel->stalled = false;
		for (int i = 0; i < exchange->plan->nfrom; i++)
			UnblockFragment(SenderOf(exchange, i));
	}
}

/* Sizes a channel for the instances that it has now. */
static void
ResizeChannel(RunExchange *exchange)
{
	Channel			  *channel = exchange->owner;
	const RunFragment *receiver = exchange->receiver;
	const Options	  *options = receiver->query->problem->options;
	bool			   copies = channel->sharing == SHARE_COPIES;

	channel->capacity =
		Max(channel->senders, 1) * (copies ? options->max_broadcast_buffer_size
										   : options->max_buffer_size);

	/* One reader of a multicast may wait for another to finish. */
	if (exchange->plan->kind == EXCHANGE_MULTICAST)
		channel->capacity = PG_INT64_MAX;

	channel->lot = BytesPerQuantum(receiver, Speed(receiver, CAPACITY_SCALE));
	if (!copies)
		channel->lot *= list_length(receiver->instances);
	channel->lot = Max(Min(channel->lot, channel->capacity / 4), 1);
	ReviewChannel(exchange);
}

/* Counts a fragment's new instances.  Its owner is the number so far. */
static void
CountSenders(RunFragment *fragment)
{
	int *counted = fragment->owner;
	int	 added = list_length(fragment->instances) - *counted;

	for (int i = 0; i < fragment->plan->noutputs; i++)
		((Channel *) OutputOf(fragment, i)->owner)->senders += added;
	*counted += added;
}

void
OpenChannels(RunQuery *query)
{
	const QueryPlan *plan = query->problem->plan;
	int				*counted =
		MemoryContextAllocZero(query->context, sizeof(int) * plan->nfragments);

	for (int e = 0; e < plan->nexchanges; e++)
	{
		RunExchange *exchange = &query->exchanges[e];
		Channel		*channel =
			MemoryContextAllocZero(query->context, sizeof(Channel));

		if (exchange->plan->kind == EXCHANGE_BROADCAST)
			channel->sharing = SHARE_COPIES;
		else if (exchange->plan->kind == EXCHANGE_ROUND_ROBIN ||
				 exchange->receiver->growing)
			channel->sharing = SHARE_ON_DEMAND;
		exchange->owner = channel;
	}
	for (int f = 0; f < plan->nfragments; f++)
	{
		query->fragments[f].owner = &counted[f];
		CountSenders(&query->fragments[f]);
	}
	for (int e = 0; e < plan->nexchanges; e++)
		ResizeChannel(&query->exchanges[e]);
}

/* The fragment's state or instances have changed. */
void
ReviewChannels(RunFragment *fragment)
{
	CountSenders(fragment);
	for (int i = 0; i < fragment->plan->noutputs; i++)
		ResizeChannel(OutputOf(fragment, i));
	for (int i = 0; i < fragment->plan->nexchanges; i++)
		ResizeChannel(
			&fragment->query->exchanges[fragment->plan->exchanges[i]->index]);
}

bool
OutputIsFull(const RunFragment *fragment)
{
	return fragment->plan->noutputs > 0 &&
		   ((Channel *) OutputOf(fragment, 0)->owner)->stalled;
}

static Reader *
ReaderOf(RunInstance *instance, const RunExchange *exchange)
{
	if (instance->owner == NULL)
		instance->owner = MemoryContextAllocZero(
			instance->fragment->query->context,
			sizeof(Reader) * instance->fragment->ninputs);
	return (Reader *) instance->owner + exchange->input;
}

static int64
Available(RunInstance *instance, const RunExchange *exchange)
{
	const Channel *channel = exchange->owner;
	int64 shown = exchange->sending > 0 ? channel->released : channel->produced;
	int	  readers = list_length(instance->fragment->instances);

	if (channel->sharing == SHARE_ON_DEMAND)
		return shown - channel->consumed;
	if (channel->sharing == SHARE_EVENLY)
		shown = (shown + instance->number) / readers;
	return shown - ReaderOf(instance, exchange)->consumed;
}

/* Finds an exchange with bytes to read, noting those that have run out. */
static Outcome
ChooseSource(RunInstance *instance, Transfer *transfer)
{
	const RunFragment *fragment = instance->fragment;
	Outcome			   otherwise = OUTCOME_FINISHED;

	for (int i = 0; i < fragment->ninputs; i++)
	{
		RunExchange *exchange = fragment->inputs[i].exchange;

		if (exchange == NULL || instance->inputs[i].unfinished == 0)
			continue;
		transfer->read = Available(instance, exchange);
		if (transfer->read > 0 && InputIsOpen(instance, i))
		{
			transfer->source = exchange;
			return OUTCOME_RUNNING;
		}
		if (transfer->read == 0 && exchange->sending == 0 &&
			ReaderOf(instance, exchange)->running == 0)
			RuntimeReportDrained(instance, exchange);
		else
			otherwise = OUTCOME_BLOCKED;
	}
	return otherwise;
}

/*
 * Reserves room for a quantum's output.  A quantum is cut short to fit a buffer
 * that is at least half empty, and otherwise waits until it is.
 */
static bool
ReserveOutput(const RunFragment *fragment, Transfer *transfer)
{
	double ratio = CostOf(fragment)->output_ratio;
	double wanted = rint((double) transfer->read * ratio);

	transfer->written = (int64) Min(wanted, (double) MAX_TRANSFER);
	for (int i = 0; i < fragment->plan->noutputs; i++)
	{
		RunExchange *exchange = OutputOf(fragment, i);
		Channel		*channel = exchange->owner;
		int64		 used = Level(exchange) + channel->reserved;

		if (transfer->written > channel->capacity - used)
		{
			if (used > channel->capacity / 2)
			{
				channel->stalled = true;
				return false;
			}
			transfer->written = channel->capacity - used;
			transfer->read =
				Max((int64) ((double) transfer->written / ratio), 1);
		}
		channel->reserved += transfer->written;
	}
	return true;
}

/*
 * Plans the next quantum of running work.  Returns OUTCOME_RUNNING if there is
 * one to run, and otherwise what to report at once.
 */
Outcome
BeginTransfer(Work *work, Transfer *transfer)
{
	RunInstance		  *instance = work->instance;
	const RunFragment *fragment = instance->fragment;
	const RunScan	  *scan = work->batch->scan;
	const Topology	  *topology = fragment->query->problem->topology;
	double			   speed =
		Speed(fragment, topology->nodes[instance->node_index].capacity);
	int64 step = BytesPerQuantum(fragment, speed);
	int64 left;
	int	  input = -1;

	*transfer = (Transfer){0};
	if (scan)
	{
		transfer->read = BytesToRead(fragment, work->bytes) - work->progress;
		input = scan->input;
	}
	else if (fragment->plan->nexchanges > 0)
	{
		Outcome outcome = ChooseSource(instance, transfer);

		if (outcome != OUTCOME_RUNNING)
			return outcome;
		input = transfer->source->input;
	}
	left = transfer->read;
	transfer->read = Min(left, step);
	if (input >= 0 && !fragment->inputs[input].builds &&
		!ReserveOutput(fragment, transfer))
		return OUTCOME_BLOCKED;

	transfer->duration = llround((double) transfer->read / speed);
	transfer->duration = Max(transfer->duration, MIN_DURATION);
	transfer->is_last = transfer->source == NULL && transfer->read == left;
	work->progress += transfer->read;
	if (transfer->source)
	{
		Reader *reader = ReaderOf(instance, transfer->source);

		reader->running++;
		reader->consumed += transfer->read;
		((Channel *) transfer->source->owner)->consumed += transfer->read;
		ReviewChannel(transfer->source);
	}
	return OUTCOME_RUNNING;
}

/* Delivers a quantum's output if it completed, and else gives up its room. */
void
EndTransfer(RunInstance *instance, const Transfer *transfer, bool completed)
{
	RunFragment *fragment = instance->fragment;

	if (transfer->source)
	{
		ReaderOf(instance, transfer->source)->running--;
		RuntimeReportWritten(fragment, transfer->read);
	}
	for (int i = 0; i < fragment->plan->noutputs && transfer->written > 0; i++)
	{
		RunExchange *exchange = OutputOf(fragment, i);
		Channel		*channel = exchange->owner;

		channel->reserved -= transfer->written;
		if (completed)
			channel->produced += transfer->written;
		ReviewChannel(exchange);
	}
}
