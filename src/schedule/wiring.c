/*
 * wiring.c
 *	  Who sends rows to whom.
 */
#include "postgres.h"

#include "schedule/wiring.h"

int
SenderCount(const Schedule *schedule, const PlanExchange *exchange)
{
	int senders = 0;

	if (IsPaired(schedule->problem, exchange))
		return 1;
	for (int i = 0; i < exchange->nfrom; i++)
		senders += schedule->fragments[exchange->from[i]].ninstances;
	return senders;
}

int
DestinationCount(const Schedule *schedule, const PlanExchange *exchange)
{
	const FragmentSchedule *receiver = &schedule->fragments[exchange->fragment];

	if (exchange->kind == EXCHANGE_MULTICAST)
		return 1;
	if (exchange->kind == EXCHANGE_BUCKET_SHUFFLE)
		return receiver->input->bucket_count;
	return receiver->ninstances;
}

int64
TotalDestinations(const Schedule *schedule)
{
	const QueryPlan *plan = schedule->problem->plan;
	int64			 total = 0;

	for (int e = 0; e < plan->nexchanges; e++)
	{
		const PlanExchange *exchange = plan->exchanges[e];

		if (exchange->kind == EXCHANGE_MULTICAST)
			total += schedule->fragments[exchange->from[0]].ninstances;
		else
			total +=
				(int64) exchange->nfrom * DestinationCount(schedule, exchange);
	}
	return total;
}

Destination
GetDestination(const Schedule *schedule, const PlanExchange *exchange,
			   int from_instance, int ordinal)
{
	const FragmentSchedule *receiver = &schedule->fragments[exchange->fragment];
	Destination				destination = {receiver, ordinal, NO_DRIVER};

	if (IsPaired(schedule->problem, exchange))
		destination.instance = from_instance;
	else if (exchange->kind == EXCHANGE_BUCKET_SHUFFLE)
	{
		destination.instance = receiver->bucket_instances[ordinal];
		if (receiver->bucket_drivers && destination.instance != NO_INSTANCE)
			destination.driver = receiver->bucket_drivers[ordinal];
	}
	return destination;
}

void
VisitDestinations(const Schedule *schedule, const FragmentSchedule *fragment,
				  ListVisitor visit, void *arg)
{
	const PlanFragment *plan = fragment->input->plan;
	bool				multicast = IsMulticastProducer(plan);

	/* Only under multicast does each instance have lists of its own. */
	for (int from = 0; from < (multicast ? fragment->ninstances : 1); from++)
	{
		for (int e = 0; e < plan->noutputs; e++)
		{
			ListEntry entry = {plan, multicast ? from : NO_INSTANCE,
							   plan->outputs[e]};

			for (; entry.ordinal < DestinationCount(schedule, entry.exchange);
				 entry.ordinal++)
			{
				entry.to = GetDestination(schedule, entry.exchange, from,
										  entry.ordinal);
				visit(arg, schedule, &entry);
			}
		}
	}
}

BufferKind
OutputBufferKind(const PlanFragment *fragment)
{
	if (fragment->sink == SINK_SPLIT)
		return BUFFER_PARTITIONED;
	switch (fragment->noutputs > 0 ? fragment->outputs[0]->kind
								   : EXCHANGE_GATHER)
	{
		case EXCHANGE_BROADCAST:
		case EXCHANGE_MULTICAST:
			return BUFFER_BROADCAST;
		case EXCHANGE_ROUND_ROBIN:
			return BUFFER_ARBITRARY;
		default:
			return BUFFER_PARTITIONED;
	}
}

int
OutputBufferCount(const Schedule *schedule, const PlanFragment *fragment)
{
	int count = 0;

	/* The client reads the root. */
	if (fragment->noutputs == 0)
		return 1;
	if (fragment->outputs[0]->kind == EXCHANGE_MULTICAST)
		return fragment->noutputs;
	for (int e = 0; e < fragment->noutputs; e++)
		count += schedule->fragments[fragment->outputs[e]->fragment].ninstances;
	return count;
}
