/*
 * flow.c
 *	  Where the bytes go under "none".
 *
 * The output buffers of all senders into an exchange are one channel, and its
 * readers take equal shares.  So a quantum costs the same to simulate however
 * many instances there are.  Readers see new bytes only in lots that are worth
 * waking for.  Bytes are integers, so that none is lost to rounding.
 */
#include "postgres.h"

#include "runtime/buffers.h"
#include "simulator/simulation.h"

typedef enum Sharing
{
	SHARE_EVENLY,
	SHARE_COPIES,	 /* every reader gets every byte */
	SHARE_ON_DEMAND, /* a byte goes to whichever reader asks */
} Sharing;

typedef struct Channel
{
	const PlanExchange *plan;
	SimulatedFragment  *receiver;
	Sharing				sharing;
	int64				senders; /* instances */
	int64				capacity;
	int64				lot;	  /* this many new bytes wake the readers */
	int64				reserved; /* for quanta that are running */
	int64				produced;
	int64				released; /* what the readers have been shown */
	int64				consumed; /* by all of them */
	bool				stalled;  /* a sender found no room */
} Channel;

/* One instance's side of a channel. */
typedef struct Reader
{
	int64 consumed;
	int	  running; /* quanta */
} Reader;

static Channel *
OutputOf(const SimulatedFragment *fragment, int i)
{
	return &fragment->query->channels[fragment->plan->outputs[i]->index];
}

/* The bytes in the senders' buffers. */
static int64
Level(const Channel *channel)
{
	int readers = channel->receiver->ninstances;

	if (channel->sharing != SHARE_COPIES)
		return channel->produced - channel->consumed;

	/* Every byte is kept for readers that may yet be added. */
	if (channel->receiver->growing || readers == 0)
		return channel->produced;
	return channel->produced - channel->consumed / readers;
}

/* Tells the runtime the level, and wakes whichever side can go on. */
static void
ReviewChannel(Channel *channel)
{
	RunQuery *run = channel->receiver->query->run;
	int64	  level = Level(channel);

	RuntimeReportBuffer(run, channel->plan->index,
						(double) level / (double) channel->capacity);
	if (channel->produced - channel->released >= channel->lot)
	{
		channel->released = channel->produced;
		RuntimeUnblock(run, channel->plan->fragment);
	}
	if (channel->stalled && level + channel->reserved <= channel->capacity / 2)
	{
		channel->stalled = false;
		for (int i = 0; i < channel->plan->nfrom; i++)
			RuntimeUnblock(run, channel->plan->from[i]);
	}
}

/* Sizes a channel for the instances that it has now. */
static void
ResizeChannel(Channel *channel)
{
	const SimulatedFragment *receiver = channel->receiver;
	const Options			*options = receiver->query->problem->options;
	bool					 copies = channel->sharing == SHARE_COPIES;

	channel->capacity =
		Max(channel->senders, 1) * (copies ? options->max_broadcast_buffer_size
										   : options->max_buffer_size);

	/* One reader of a multicast may wait for another to finish. */
	if (channel->plan->kind == EXCHANGE_MULTICAST)
		channel->capacity = PG_INT64_MAX;

	channel->lot = BytesPerQuantum(receiver, Speed(receiver, CAPACITY_SCALE));
	if (!copies)
		channel->lot *= receiver->ninstances;
	channel->lot = Max(Min(channel->lot, channel->capacity / 4), 1);
	ReviewChannel(channel);
}

static void
CountSenders(SimulatedFragment *fragment)
{
	for (int i = 0; i < fragment->plan->noutputs; i++)
		OutputOf(fragment, i)->senders +=
			fragment->ninstances - fragment->counted;
	fragment->counted = fragment->ninstances;
}

void
OpenChannels(SimulatedQuery *query)
{
	const QueryPlan *plan = query->problem->plan;

	query->channels = MemoryContextAllocZero(
		query->context, sizeof(Channel) * plan->nexchanges);
	for (int e = 0; e < plan->nexchanges; e++)
	{
		Channel *channel = &query->channels[e];

		channel->plan = plan->exchanges[e];
		channel->receiver = &query->fragments[channel->plan->fragment];
		if (channel->plan->kind == EXCHANGE_BROADCAST)
			channel->sharing = SHARE_COPIES;
		else if (channel->plan->kind == EXCHANGE_ROUND_ROBIN ||
				 channel->receiver->growing)
			channel->sharing = SHARE_ON_DEMAND;
	}
	for (int f = 0; f < plan->nfragments; f++)
		CountSenders(&query->fragments[f]);
	for (int e = 0; e < plan->nexchanges; e++)
		ResizeChannel(&query->channels[e]);
}

/* The fragment's state or instances have changed. */
void
ReviewChannels(SimulatedFragment *fragment)
{
	CountSenders(fragment);
	for (int i = 0; i < fragment->plan->noutputs; i++)
		ResizeChannel(OutputOf(fragment, i));
	for (int i = 0; i < fragment->plan->nexchanges; i++)
		ResizeChannel(
			&fragment->query->channels[fragment->plan->exchanges[i]->index]);
}

bool
OutputIsFull(const SimulatedFragment *fragment)
{
	return fragment->query->channels && fragment->plan->noutputs > 0 &&
		   OutputOf(fragment, 0)->stalled;
}

/* A fragment's exchanges have consecutive indexes. */
static Reader *
ReaderOf(const Progress *progress, const PlanExchange *exchange)
{
	SimulatedFragment  *fragment = progress->fragment;
	const PlanFragment *plan = fragment->plan;

	while (list_length(fragment->readers) <= progress->instance)
	{
		MemoryContext caller = MemoryContextSwitchTo(fragment->query->context);

		fragment->readers = lappend(fragment->readers,
									palloc0(sizeof(Reader) * plan->nexchanges));
		MemoryContextSwitchTo(caller);
	}
	return (Reader *) list_nth(fragment->readers, progress->instance) +
		   (exchange->index - plan->exchanges[0]->index);
}

static int64
Available(const Progress *progress, const InputStatus *input)
{
	const Channel *channel =
		&progress->fragment->query->channels[input->exchange->index];
	int64 shown = input->sending ? channel->released : channel->produced;

	if (channel->sharing == SHARE_ON_DEMAND)
		return shown - channel->consumed;
	if (channel->sharing == SHARE_EVENLY)
		shown = (shown + progress->instance) / progress->fragment->ninstances;
	return shown - ReaderOf(progress, input->exchange)->consumed;
}

/* Finds an exchange with bytes to read, noting those that have run out. */
static Outcome
ChooseSource(const Attempt *attempt, Transfer *transfer)
{
	const Progress	   *progress = AttemptOwner(attempt);
	const PlanFragment *plan = progress->fragment->plan;
	Outcome				otherwise = OUTCOME_FINISHED;

	for (int i = 0; i < plan->nscans + plan->nexchanges; i++)
	{
		InputStatus input = GetInputStatus(attempt, i);

		if (input.exchange == NULL)
			continue;
		transfer->read = Available(progress, &input);
		if (transfer->read > 0 && input.open)
		{
			transfer->source = input.exchange;
			return OUTCOME_RUNNING;
		}
		if (transfer->read == 0 && !input.sending &&
			ReaderOf(progress, input.exchange)->running == 0)
			RuntimeReportDrained(progress->fragment->query->run,
								 input.exchange->index, progress->instance);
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
ReserveOutput(const SimulatedFragment *fragment, Transfer *transfer)
{
	transfer->written = BytesWritten(fragment, transfer->read);
	for (int i = 0; i < fragment->plan->noutputs; i++)
	{
		Channel *channel = OutputOf(fragment, i);
		int64	 used = Level(channel) + channel->reserved;

		if (transfer->written > channel->capacity - used)
		{
			if (used > channel->capacity / 2)
			{
				channel->stalled = true;
				return false;
			}
			transfer->written = channel->capacity - used;
			transfer->read = Max((int64) ((double) transfer->written /
										  fragment->cost->output_ratio),
								 1);
		}
		channel->reserved += transfer->written;
	}
	return true;
}

/*
 * Plans an attempt's next quantum, which reads no more than "most" bytes.
 * Returns OUTCOME_RUNNING if there is one, and otherwise what to report at
 * once.
 */
Outcome
BeginTransfer(const Attempt *attempt, const Split *split, int64 most,
			  Transfer *transfer)
{
	Progress				*progress = AttemptOwner(attempt);
	const SimulatedFragment *fragment = progress->fragment;
	RunQuery				*run = fragment->query->run;
	bool					 writes = false;
	int64					 left;

	*transfer = (Transfer){0};
	if (split->scan)
	{
		transfer->read = BytesOfSplit(fragment, split) - progress->read;
		writes = !GetScanStatus(run, split->scan->plan->index).builds;
	}
	else if (fragment->plan->nexchanges > 0)
	{
		Outcome outcome = ChooseSource(attempt, transfer);

		if (outcome != OUTCOME_RUNNING)
			return outcome;
		writes = !ExchangeBuilds(run, transfer->source->index);
	}
	left = transfer->read;
	transfer->read = Min(left, most);
	if (writes && !ReserveOutput(fragment, transfer))
		return OUTCOME_BLOCKED;

	transfer->is_last = transfer->source == NULL && transfer->read == left;
	progress->read += transfer->read;
	if (transfer->source)
	{
		Channel *channel = &fragment->query->channels[transfer->source->index];
		Reader	*reader = ReaderOf(progress, transfer->source);

		reader->running++;
		reader->consumed += transfer->read;
		channel->consumed += transfer->read;
		ReviewChannel(channel);
	}
	return OUTCOME_RUNNING;
}

/* Delivers a quantum's output if it completed, and else gives up its room. */
void
EndTransfer(const Progress *progress, const Transfer *transfer, bool completed)
{
	const SimulatedFragment *fragment = progress->fragment;

	if (transfer->source)
	{
		ReaderOf(progress, transfer->source)->running--;
		RuntimeReportWritten(fragment->query->run, fragment->plan->index,
							 transfer->read);
	}
	for (int i = 0; i < fragment->plan->noutputs && transfer->written > 0; i++)
	{
		Channel *channel = OutputOf(fragment, i);

		channel->reserved -= transfer->written;
		if (completed)
			channel->produced += transfer->written;
		ReviewChannel(channel);
	}
}
