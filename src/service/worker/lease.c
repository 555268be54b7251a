/*
 * lease.c
 *	  Work that a worker holds for a limited time.
 *
 * A lease belongs to a role rather than to a connection, so that it can be
 * taken and reported through a pooler.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "service/worker/addresses.h"
#include "service/worker/columns.h"
#include "service/worker/lease.h"

static HTAB		   *leases;
static pairingheap *expiries;
static int64		last_id;

/* Entered ahead of need, so that nothing can fail once work is taken. */
static Lease *spare;

static int
CompareExpiries(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return timestamp_cmp_internal(
		pairingheap_const_container(Lease, link, b)->expires_at,
		pairingheap_const_container(Lease, link, a)->expires_at);
}

void
InitLeases(void)
{
	HASHCTL control = {.keysize = sizeof(int64), .entrysize = sizeof(Lease)};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	leases =
		hash_create("scheduler leases", 1024, &control, HASH_ELEM | HASH_BLOBS);
	expiries = pairingheap_allocate(CompareExpiries, NULL);
	MemoryContextSwitchTo(caller);

	/* The clock outruns the ids, so none from before a restart comes again. */
	last_id = Max(GetCurrentTimestamp(), 0);
}

static RunQuery *
QueryOf(const Work *work)
{
	return work->batch->fragment->query;
}

static Lease *
FindLease(int64 id)
{
	Lease *lease = hash_search(leases, &id, HASH_FIND, NULL);

	return lease == spare ? NULL : lease;
}

static void
StartTerm(Lease *lease, TimestampTz now)
{
	lease->charged_at = now;
	lease->expires_at = TimestampTzPlusMilliseconds(
		now, QueryOf(lease->work)->problem->options->lease_timeout);
	pairingheap_add(expiries, &lease->link);
}

void
RevokeLease(Work *work)
{
	Lease *lease = work->owner;

	if (lease == NULL)
		return;
	work->owner = NULL;
	pairingheap_remove(expiries, &lease->link);
	hash_search(leases, &lease->id, HASH_REMOVE, NULL);
}

static void
SendLease(StringInfo reply, const Lease *lease)
{
	const Work		   *work = lease->work;
	RunInstance		   *instance = work->instance;
	const Addresses	   *addresses = GetAddresses(instance);
	const SplitColumns *split = WorkColumns(work);
	const PlanScan	   *scan = WorkScan(work);
	pg_uuid_t			instance_id = RunInstanceId(instance);

	SendCount(reply, lease->id);
	SendUuid(reply, &QueryOf(work)->problem->options->query_id);
	SendInteger(reply, instance->fragment->plan->id, false);
	SendCount(reply, instance->number);
	SendInteger(reply, scan ? scan->id : 0, scan == NULL);
	SendShardId(reply, work);
	SendText(reply, split ? SplitPath(split, work->position) : NULL);
	SendCount(reply, work->attempts);
	SendTimestamp(reply, lease->expires_at);
	SendVarlena(reply, addresses->inputs);
	SendVarlena(reply, addresses->outputs);
	SendVarlena(reply, instance->fragment->plan->payload);
	SendUuid(reply, &instance_id);
	SendText(reply, scan ? scan->relation : NULL);
	SendCount(reply, WorkBucket(work));
	SendCount(reply, split ? SplitBytes(split, work->position) : UNKNOWN);
	SendCount(reply, split ? SplitOffset(split, work->position) : UNKNOWN);
}

/* A lease that cannot be described fails its query, not the worker's call. */
static bool
TrySendLease(StringInfo reply, const Lease *lease)
{
	MemoryContext caller = CurrentMemoryContext;
	int			  length = reply->len;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		SendLease(reply, lease);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();

	if (error == NULL)
		return true;
	reply->len = length;
	RuntimeFailQuery(QueryOf(lease->work), error->sqlerrcode, error->message,
					 RuntimeNow());
	return false;
}

/* Earlier takes may have made room for splits that are yet to be placed. */
static Work *
TakeWork(Runtime *runtime, RunNode *node, int64 now)
{
	if (RuntimeNextDeadline(runtime) <= now)
		RuntimeAdvance(runtime, now);
	return RuntimeTake(runtime, node, now);
}

int64
TakeLease(Database *database, RunNode *node, Oid holder, StringInfo reply)
{
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		Lease	   *lease;

		if (spare == NULL)
		{
			last_id++;
			spare = hash_search(leases, &last_id, HASH_ENTER, NULL);
		}
		lease = spare;
		lease->work = TakeWork(database->runtime, node, RuntimeClock(now));
		if (lease->work == NULL)
			return 0;

		spare = NULL;
		lease->work->owner = lease;
		lease->holder = holder;
		StartTerm(lease, now);
		if (TrySendLease(reply, lease))
			return lease->id;
	}
}

static void
ApplyReport(Lease *lease, const LeaseReport *given, const char *error)
{
	Work	   *work = lease->work;
	TimestampTz now = GetCurrentTimestamp();
	int64		held = Max(now - lease->charged_at, 0);
	int64		retry_after = given->retry_after;
	Report		report = {.outcome = given->outcome, .error = error};

	if (retry_after == UNKNOWN)
		retry_after =
			QueryOf(work)->problem->options->retry_after * INT64CONST(1000);
	report.retry_after = retry_after * 1000;
	report.used =
		(given->elapsed == UNKNOWN ? held : Min(given->elapsed, held)) * 1000;

	if (given->outcome == OUTCOME_RUNNING)
	{
		pairingheap_remove(expiries, &lease->link);
		StartTerm(lease, now);
	}
	else
		RevokeLease(work);
	RuntimeReport(work, &report, RuntimeClock(now));
}

bool
ReportLease(Database *database, const RequestHeader *caller, int64 id,
			const LeaseReport *report, const char *error)
{
	Lease *lease = FindLease(id);

	if (lease == NULL || QueryOf(lease->work)->runtime != database->runtime ||
		(lease->holder != caller->role && !caller->superuser))
		return false;
	ApplyReport(lease, report, error ? error : "the worker gave no reason");
	return true;
}

void
ReturnLease(int64 id)
{
	Lease *lease = FindLease(id);

	if (lease)
	{
		Work *work = lease->work;

		RevokeLease(work);
		RuntimeReturn(work, RuntimeNow());
	}
}

static Lease *
FirstToExpire(void)
{
	return pairingheap_container(Lease, link, pairingheap_first(expiries));
}

TimestampTz
NextLeaseDeadline(void)
{
	return pairingheap_is_empty(expiries) ? DT_NOEND
										  : FirstToExpire()->expires_at;
}

/* The time is not charged, as the worker may have been dead for all of it. */
void
ExpireLeases(void)
{
	static const LeaseReport expiry = {.outcome = OUTCOME_FAILED};
	TimestampTz				 now = GetCurrentTimestamp();

	while (NextLeaseDeadline() <= now)
		ApplyReport(FirstToExpire(), &expiry, "the lease expired");
}
