/*
 * spool.c
 *	  Where the bytes go under "task".
 *
 * An attempt reads its share of each exchange, and then its splits one after
 * another.  What it writes counts once it is accepted, and is spread evenly
 * over the partitions.
 */
#include "postgres.h"

#include "simulator/simulation.h"

static int64
BytesOfExchange(const Progress *progress, const PlanExchange *exchange)
{
	const SimulatedQuery *query = progress->fragment->query;
	double				  bytes = 0;

	for (int i = 0; i < exchange->nfrom; i++)
		bytes += (double) query->fragments[exchange->from[i]].spooled;
	if (exchange->kind != EXCHANGE_GATHER &&
		exchange->kind != EXCHANGE_BROADCAST)
		bytes = bytes * progress->task->npartitions /
				GetFragmentStatus(query->run, exchange->fragment).partitions;
	return (int64) bytes;
}

/*
 * Plans the next quantum of a task, which reads no more than "most" bytes.
 * Sets "split" if it reads one.
 */
Outcome
BeginTaskTransfer(const Attempt *attempt, Split *split, int64 most,
				  Transfer *transfer)
{
	Progress		   *progress = AttemptOwner(attempt);
	SimulatedFragment  *fragment = progress->fragment;
	const PlanFragment *plan = fragment->plan;
	int64				size = 0;
	bool				builds = false;

	if (progress->task == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fragment->query->context);

		progress->task = palloc(sizeof(Task));
		*progress->task = GetTask(attempt);
		MemoryContextSwitchTo(caller);
	}
	if (progress->step < plan->nexchanges)
	{
		const PlanExchange *exchange = plan->exchanges[progress->step];

		size = BytesOfExchange(progress, exchange);
		builds = ExchangeBuilds(fragment->query->run, exchange->index);
	}
	else if (progress->task->nsplits > 0)
	{
		*split = progress->task->splits[progress->step - plan->nexchanges];
		size = BytesOfSplit(fragment, split);
		builds = GetScanStatus(fragment->query->run, split->scan->plan->index)
					 .builds;
	}

	*transfer = (Transfer){.read = Min(size - progress->read, most)};
	progress->written += builds ? 0 : BytesWritten(fragment, transfer->read);
	progress->read += transfer->read;
	if (progress->read == size)
	{
		progress->read = 0;
		transfer->is_last =
			++progress->step >= plan->nexchanges + progress->task->nsplits;
	}
	return OUTCOME_RUNNING;
}

/* The output_dropped hook. */
void
NoteDropped(Attempt *attempt)
{
	AttemptStatus	status = GetAttemptStatus(attempt);
	SimulatedQuery *query = QueryOwner(status.query);

	query->fragments[status.fragment].spooled -= status.bytes;
}
