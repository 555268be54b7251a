/*
 * addresses.c
 *	  Where an instance's rows come from and go to, as its leases say.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "schedule/wiring.h"
#include "service/worker/addresses.h"
#include "service/worker/query.h"

/* A JSON array of objects, as text. */
typedef struct AddressList
{
	StringInfoData json;
	int			   count;
} AddressList;

/* One that was added later gets an id outside the run of the first ones. */
pg_uuid_t
RunInstanceId(const RunInstance *instance)
{
	const RunFragment *fragment = instance->fragment;
	const Problem	  *problem = fragment->query->problem;
	int64			   next = fragment->plan->index + 1;
	int64			   job = fragment->schedule->first_job + instance->number;

	if (next < problem->plan->nfragments &&
		job >= fragment->query->schedule->fragments[next].first_job)
		job += next << 32;
	return InstanceId(&problem->options->query_id, job);
}

static void
AddNumber(AddressList *list, const char *key, int32 value)
{
	if (value >= 0)
		appendStringInfo(&list->json, ",\"%s\":%d", key, value);
}

static void
AddString(AddressList *list, const char *key, const char *value)
{
	if (value)
	{
		appendStringInfo(&list->json, ",\"%s\":", key);
		escape_json(&list->json, value);
	}
}

/* Leaves the object open.  "number" is NO_INSTANCE for a pruned bucket. */
static void
BeginAddress(AddressList *list, const PlanExchange *exchange,
			 const RunFragment *fragment, int number)
{
	const RunInstance *instance;
	const ClusterNode *node;
	pg_uuid_t		   id;

	if (++list->count > MAX_LEASE_ADDRESSES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("exchange %d has more than %d addresses for a lease",
					   exchange->id, MAX_LEASE_ADDRESSES));
	appendStringInfo(&list->json, "%s{\"exchange_id\":%d,\"fragment_id\":%d",
					 list->count > 1 ? "," : "", exchange->id,
					 fragment->plan->id);
	AddString(list, "type", ExchangeKindNames[exchange->kind]);
	if (number == NO_INSTANCE)
		return;

	instance = list_nth(fragment->instances, number);
	node = &fragment->query->problem->topology->nodes[instance->node_index];
	id = RunInstanceId(instance);
	AddNumber(list, "instance_no", number);
	AddString(list, "instance_id", UuidToString(&id));
	AddString(list, "node", node->name);
	AddString(list, "host", node->host);
	AddNumber(list, "port", node->port);
	AddNumber(list, "exchange_port", node->exchange_port);
}

static void
AddSenders(AddressList *list, const RunInstance *receiver,
		   const PlanExchange *exchange)
{
	for (int f = 0; f < exchange->nfrom; f++)
	{
		const RunFragment *sender =
			&receiver->fragment->query->fragments[exchange->from[f]];

		for (int i = 0; i < list_length(sender->instances); i++)
		{
			if (exchange->kind == EXCHANGE_MULTICAST &&
				GetDestination(sender->query->schedule, exchange, i, 0)
						.instance != receiver->number)
				continue;
			BeginAddress(list, exchange, sender, i);
			appendStringInfoChar(&list->json, '}');
		}
	}
}

static void
AddDestinations(AddressList *list, const RunInstance *sender,
				const PlanExchange *exchange)
{
	const RunQuery *query = sender->fragment->query;
	int				count = DestinationCount(query->schedule, exchange);

	for (int ordinal = 0; ordinal < count; ordinal++)
	{
		Destination destination =
			GetDestination(query->schedule, exchange, sender->number, ordinal);

		BeginAddress(list, exchange, &query->fragments[exchange->fragment],
					 destination.instance);
		AddNumber(list, "ordinal", ordinal);
		AddNumber(list, "driver", destination.driver);
		appendStringInfoChar(&list->json, '}');
	}
}

typedef void (*AddressAdder)(AddressList *list, const RunInstance *instance,
							 const PlanExchange *exchange);

static Jsonb *
MakeList(const RunInstance *instance, PlanExchange **exchanges, int count,
		 AddressAdder add)
{
	AddressList list = {.count = 0};

	initStringInfo(&list.json);
	appendStringInfoChar(&list.json, '[');
	for (int e = 0; e < count; e++)
		add(&list, instance, exchanges[e]);
	appendStringInfoChar(&list.json, ']');

	return DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(list.json.data)));
}

static bool
HasMulticast(PlanExchange **exchanges, int count)
{
	for (int e = 0; e < count; e++)
	{
		if (exchanges[e]->kind == EXCHANGE_MULTICAST)
			return true;
	}
	return false;
}

static int64
SizeOfLists(const Addresses *addresses)
{
	return (int64) VARSIZE(addresses->inputs) + VARSIZE(addresses->outputs);
}

static Jsonb *
CopyList(const Jsonb *list, MemoryContext context)
{
	return memcpy(MemoryContextAlloc(context, VARSIZE(list)), list,
				  VARSIZE(list));
}

static void
ForgetAddresses(RunFragment *fragment)
{
	Addresses *kept = fragment->owner;

	if (kept == NULL)
		return;
	ChargeQuery(fragment->query->owner, -SizeOfLists(kept));
	pfree(kept->inputs);
	pfree(kept->outputs);
	pfree(kept);
	fragment->owner = NULL;
}

void
ForgetKeptAddresses(Runtime *runtime)
{
	dlist_iter iter;

	dlist_foreach(iter, &runtime->queries)
	{
		RunQuery *query = dlist_container(RunQuery, link, iter.cur);

		for (int f = 0; f < query->problem->plan->nfragments; f++)
			ForgetAddresses(&query->fragments[f]);
	}
}

/* Keeping them only saves time, so it gives way to the limit on memory. */
static void
KeepAddresses(RunFragment *fragment, const Addresses *addresses)
{
	MemoryContext context = fragment->query->context;
	Addresses	 *kept;

	if (!ChargeQuery(fragment->query->owner, SizeOfLists(addresses)))
		return;
	kept = MemoryContextAlloc(context, sizeof(Addresses));
	*kept =
		(Addresses){CopyList(addresses->inputs, context),
					CopyList(addresses->outputs, context), addresses->changes};
	fragment->owner = kept;
}

/* Without multicast a fragment's instances have the same, so they share one. */
const Addresses *
GetAddresses(RunInstance *instance)
{
	RunFragment		   *fragment = instance->fragment;
	const PlanFragment *plan = fragment->plan;
	const LiveQuery	   *query = fragment->query->owner;
	Addresses		   *addresses = fragment->owner;

	if (addresses && addresses->changes == query->changes)
		return addresses;

	ForgetAddresses(fragment);
	addresses = palloc(sizeof(Addresses));
	addresses->inputs =
		MakeList(instance, plan->exchanges, plan->nexchanges, AddSenders);
	addresses->outputs =
		MakeList(instance, plan->outputs, plan->noutputs, AddDestinations);
	addresses->changes = query->changes;
	if (!HasMulticast(plan->exchanges, plan->nexchanges) &&
		!HasMulticast(plan->outputs, plan->noutputs))
		KeepAddresses(fragment, addresses);
	return addresses;
}
