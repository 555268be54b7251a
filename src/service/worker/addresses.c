/*
 * addresses.c
 *	  Where an instance's rows come from and go to, as its leases say.
 *
 * A fragment's instances nearly always have the same lists, so these are made
 * once, and kept until its senders or receivers change.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "common/json_writer.h"
#include "schedule/wiring.h"
#include "service/worker/addresses.h"

/* In one lease's inputs, or its outputs.  docs/limits.md lists these. */
#define MAX_LEASE_ADDRESSES 100000
#define MAX_LEASE_OUTPUT_BYTES (64 * 1024 * 1024)

/*
 * Kept lists only save time, so they give way to live queries.  Some always
 * stay, or one role at its limit would slow down the leases of all.
 */
#define MIN_KEPT_BYTES (INT64CONST(32) * 1024 * 1024)
#define MAX_KEPT_BYTES (INT64CONST(256) * 1024 * 1024)

/* One instance's list, while it is written. */
typedef struct AddressList
{
	const RunQuery *query;
	QueryStatus		status;
	int				instance;
	JsonWriter		json;
	int				count;
	int64			output_bytes;
} AddressList;

typedef struct Kept
{
	const PlanFragment *fragment; /* the hash key */
	uint64				wiring_version;
	Addresses			addresses;
} Kept;

static MemoryContext kept_context;
static HTAB			*kept_lists;

static bool
IsStreaming(const QueryStatus *status)
{
	return status->problem->options->retry_policy == RETRY_NONE;
}

static void
WriteKnownNumber(JsonWriter *json, const char *key, int32 value)
{
	if (value >= 0)
		WriteJsonInteger(json, key, value);
}

static void
BeginAddress(AddressList *list, const PlanExchange *exchange, int fragment)
{
	if (++list->count > MAX_LEASE_ADDRESSES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("exchange %d has more than %d addresses for a lease",
					   exchange->id, MAX_LEASE_ADDRESSES));
	BeginJsonObject(&list->json, NULL);
	WriteJsonInteger(&list->json, "exchange_id", exchange->id);
	WriteJsonInteger(&list->json, "fragment_id",
					 list->status.problem->plan->fragments[fragment].id);
	WriteJsonString(&list->json, "type", ExchangeKindNames[exchange->kind]);
}

static void
WriteInstance(AddressList *list, int number, const InstanceStatus *instance)
{
	const ClusterNode *node =
		&list->status.problem->topology->nodes[instance->node];

	WriteJsonInteger(&list->json, "instance_no", number);
	WriteJsonUuid(&list->json, "instance_id", &instance->id);
	WriteJsonString(&list->json, "node", node->name);
	WriteKnownString(&list->json, "host", node->host);
	WriteKnownNumber(&list->json, "port", node->port);
	WriteKnownNumber(&list->json, "exchange_port", node->exchange_port);
}

static void
WriteOutput(AddressList *list, const PlanExchange *exchange,
			const Attempt *accepted)
{
	const struct varlena *output = GetAttemptStatus(accepted).output;

	if (output == NULL)
		return;
	list->output_bytes += VARSIZE(output);
	if (list->output_bytes > MAX_LEASE_OUTPUT_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("exchange %d has more than %d MB of outputs for a lease",
					   exchange->id, MAX_LEASE_OUTPUT_BYTES / (1024 * 1024)));
	WriteJsonb(&list->json, "output",
			   (Jsonb *) unconstify(struct varlena *, output));
}

/* A streamed multicast goes from each sender to one receiver. */
static bool
SendsHere(const AddressList *list, const PlanExchange *exchange, int sender)
{
	return exchange->kind != EXCHANGE_MULTICAST ||
		   !IsStreaming(&list->status) ||
		   GetDestination(list->status.schedule, exchange, sender, 0)
				   .instance == list->instance;
}

static void
AddSenders(AddressList *list, const PlanExchange *exchange)
{
	for (int f = 0; f < exchange->nfrom; f++)
	{
		int from = exchange->from[f];
		int count = GetFragmentStatus(list->query, from).ninstances;

		for (int i = 0; i < count; i++)
		{
			InstanceStatus sender = GetInstanceStatus(list->query, from, i);

			if (!sender.is_sender || !SendsHere(list, exchange, i))
				continue;
			BeginAddress(list, exchange, from);
			WriteInstance(list, i, &sender);
			if (sender.accepted)
				WriteOutput(list, exchange, sender.accepted);
			EndJsonObject(&list->json);
		}
	}
}

/* Under task retry an output is not addressed to anyone. */
static void
AddDestinations(AddressList *list, const PlanExchange *exchange)
{
	const Schedule *schedule = list->status.schedule;
	int				count =
		IsStreaming(&list->status) ? DestinationCount(schedule, exchange) : 0;

	for (int ordinal = 0; ordinal < count; ordinal++)
	{
		Destination to =
			GetDestination(schedule, exchange, list->instance, ordinal);

		BeginAddress(list, exchange, exchange->fragment);
		if (to.instance != NO_INSTANCE)
		{
			InstanceStatus receiver =
				GetInstanceStatus(list->query, exchange->fragment, to.instance);

			WriteInstance(list, to.instance, &receiver);
		}
		WriteJsonInteger(&list->json, "ordinal", ordinal);
		WriteKnownNumber(&list->json, "driver", to.driver);
		EndJsonObject(&list->json);
	}
}

static Jsonb *
MakeList(AddressList list, PlanExchange **exchanges, int count,
		 void (*add)(AddressList *, const PlanExchange *))
{
	BeginJsonArray(&list.json, NULL);
	for (int e = 0; e < count; e++)
		add(&list, exchanges[e]);
	EndJsonArray(&list.json);
	return FinishJson(&list.json);
}

static bool
HasMulticast(const PlanFragment *fragment)
{
	for (int e = 0; e < fragment->nexchanges; e++)
	{
		if (fragment->exchanges[e]->kind == EXCHANGE_MULTICAST)
			return true;
	}
	return IsMulticastProducer(fragment);
}

static Jsonb *
KeepList(const Jsonb *list)
{
	return memcpy(MemoryContextAlloc(kept_context, VARSIZE(list)), list,
				  VARSIZE(list));
}

static void
StartKeeping(void)
{
	HASHCTL control = {.keysize = sizeof(PlanFragment *),
					   .entrysize = sizeof(Kept)};

	if (kept_context == NULL)
		kept_context = AllocSetContextCreate(
			TopMemoryContext, "scheduler addresses", ALLOCSET_DEFAULT_SIZES);
	control.hcxt = kept_context;
	kept_lists = hash_create("scheduler addresses", 64, &control,
							 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Drops all lists, unless they and "more" bytes fit. */
static void
MakeRoom(int64 room, int64 more)
{
	if (kept_lists &&
		(int64) MemoryContextMemAllocated(kept_context, true) + more >
			Max(Min(room, MAX_KEPT_BYTES), MIN_KEPT_BYTES))
	{
		kept_lists = NULL;
		MemoryContextReset(kept_context);
	}
}

void
LimitAddresses(int64 room)
{
	MakeRoom(room, 0);
}

static void
Forget(const PlanFragment *fragment)
{
	Kept *kept = hash_search(kept_lists, &fragment, HASH_REMOVE, NULL);

	if (kept)
	{
		pfree(kept->addresses.inputs);
		pfree(kept->addresses.outputs);
	}
}

static void
Keep(Kept kept, int64 room)
{
	MakeRoom(room, (int64) VARSIZE(kept.addresses.inputs) +
					   VARSIZE(kept.addresses.outputs));
	if (kept_lists == NULL)
		StartKeeping();
	Forget(kept.fragment);
	kept.addresses.inputs = KeepList(kept.addresses.inputs);
	kept.addresses.outputs = KeepList(kept.addresses.outputs);
	*(Kept *) hash_search(kept_lists, &kept.fragment, HASH_ENTER, NULL) = kept;
}

Addresses
GetAddresses(const RunQuery *query, int fragment, int instance, int64 room)
{
	static uint64		last_serial;
	AddressList			list = {query, GetQueryStatus(query), instance};
	const PlanFragment *plan = &list.status.problem->plan->fragments[fragment];
	uint64				version = 0;
	const Kept		   *kept = NULL;
	Addresses			addresses;

	if (plan->nexchanges + plan->noutputs > 0)
		version = GetFragmentStatus(query, fragment).wiring_version;
	if (kept_lists)
		kept = hash_search(kept_lists, &plan, HASH_FIND, NULL);
	if (kept && kept->wiring_version == version)
		return kept->addresses;

	addresses = (Addresses){
		MakeList(list, plan->exchanges, plan->nexchanges, AddSenders),
		MakeList(list, plan->outputs, plan->noutputs, AddDestinations),
		++last_serial};
	if (!IsStreaming(&list.status) || !HasMulticast(plan))
		Keep((Kept){plan, version, addresses}, room);
	return addresses;
}

void
ForgetAddresses(const RunQuery *query)
{
	const QueryPlan *plan = GetQueryStatus(query).problem->plan;

	for (int f = 0; kept_lists && f < plan->nfragments; f++)
		Forget(&plan->fragments[f]);
}
