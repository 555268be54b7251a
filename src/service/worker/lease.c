/*
 * lease.c
 *	  Attempts that workers hold for a limited time.
 *
 * A lease belongs to a role rather than to a connection, so that it can be
 * taken and reported through a pooler.
 */
#include "postgres.h"

#include "service/worker/clock.h"
#include "service/worker/lease.h"
#include "service/worker/query.h"
#include "service/worker/quota.h"

static int
CompareExpiries(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return COMPARE(pairingheap_const_container(Lease, link, b)->due,
				   pairingheap_const_container(Lease, link, a)->due);
}

static HTAB		  *leases;
static pairingheap expiries = {.ph_compare = CompareExpiries};
static int64	   last_id;
static int64	   stalled; /* microseconds, since the service started */

/* Entered ahead of need, so that nothing can fail once an attempt is taken. */
static Lease *spare;

void
InitLeases(void)
{
	HASHCTL control = {.keysize = sizeof(int64), .entrysize = sizeof(Lease)};

	leases =
		hash_create("scheduler leases", 1024, &control, HASH_ELEM | HASH_BLOBS);

	/* The clock outruns the ids, so none from before a restart comes again. */
	last_id = Max(GetCurrentTimestamp(), 0);
}

static Lease *
FindLease(int64 id)
{
	Lease *lease = hash_search(leases, &id, HASH_FIND, NULL);

	return lease == spare ? NULL : lease;
}

Lease *
FindOwnLease(Database *database, const CommandHeader *caller, int64 id)
{
	Lease *lease = FindLease(id);

	if (lease == NULL || lease->query->database != database ||
		(lease->holder != caller->role && !caller->superuser))
		return NULL;
	return lease;
}

static void
StartTerm(Lease *lease, TimestampTz now)
{
	lease->charged_at = now;
	lease->expires_at =
		TimestampTzPlusMilliseconds(now, lease->query->options->lease_timeout);
	lease->due = lease->expires_at - stalled;
	pairingheap_add(&expiries, &lease->link);
}

void
RevokeLease(Attempt *attempt)
{
	Lease *lease = AttemptOwner(attempt);

	if (lease == NULL)
		return;
	RuntimeSetAttemptOwner(attempt, NULL);
	pairingheap_remove(&expiries, &lease->link);
	hash_search(leases, &lease->id, HASH_REMOVE, NULL);
}

Lease *
TakeLease(Database *database, RunNode *node, Oid holder)
{
	TimestampTz now = GetCurrentTimestamp();
	int64		time = RuntimeClock(now);
	Lease	   *lease;

	if (spare == NULL)
	{
		last_id++;
		spare = hash_search(leases, &last_id, HASH_ENTER, NULL);
	}
	lease = spare;

	/* Earlier takes may have made room for splits that are yet to be placed. */
	if (RuntimeNextDeadline(database->runtime) <= time)
		RuntimeAdvance(database->runtime, time);
	lease->attempt = RuntimeTake(node, time);
	if (lease->attempt == NULL)
		return NULL;

	spare = NULL;
	RuntimeSetAttemptOwner(lease->attempt, lease);
	lease->query = QueryOwner(GetAttemptStatus(lease->attempt).query);
	lease->holder = holder;
	StartTerm(lease, now);
	return lease;
}

/* In nanoseconds.  For a failure, the runtime takes 0 to mean "not given". */
static int64
RetryAfter(const LeaseReport *report, const Options *options)
{
	if (report->retry_after != UNKNOWN)
		return Max(report->retry_after * 1000, 1);
	return report->outcome == OUTCOME_FAILED ? 0
											 : options->retry_after * NS_PER_MS;
}

/* An output that its submitter has no room for fails the query. */
static bool
ChargeOutput(LiveQuery *query, const struct varlena *output)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		CheckRoom(query->quota, 0, VARSIZE(output));
		ChargeQuery(query, 0, VARSIZE(output));
	}
	PG_CATCH();
	{
		FailWithCaughtError(query, caller);
	}
	PG_END_TRY();
	return !QueryHasEnded(query->run);
}

bool
ReportLease(Lease *lease, const LeaseReport *given, const char *error,
			const struct varlena *output)
{
	Attempt	   *attempt = lease->attempt;
	TimestampTz now = GetCurrentTimestamp();
	int64		held = Max(now - lease->charged_at, 0);
	int64  used = given->elapsed == UNKNOWN ? held : Min(given->elapsed, held);
	Report report = {.outcome = given->outcome,
					 .used = used * 1000,
					 .retry_after = RetryAfter(given, lease->query->options),
					 .error = error ? error : "the worker gave no reason",
					 .output = output,
					 .rows = UNKNOWN,
					 .bytes = UNKNOWN};

	if (output && !ChargeOutput(lease->query, output))
		return false;
	if (given->outcome == OUTCOME_RUNNING)
	{
		pairingheap_remove(&expiries, &lease->link);
		StartTerm(lease, now);
	}
	else
		RevokeLease(attempt);
	RuntimeReport(attempt, &report, RuntimeClock(now));
	return true;
}

bool
ReportLostInput(Lease *lease, const pg_uuid_t *sender)
{
	if (lease->query->options->retry_policy != RETRY_TASK)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the inputs of lease %lld cannot be made again",
				   (long long) lease->id),
			errdetail("Its query's retry_policy is \"none\"."),
			errhint("Report the lease as failed, or submit under \"task\"."));
	return RuntimeReportLostInput(lease->attempt, sender, RuntimeNow());
}

void
ReturnLease(int64 id)
{
	Lease *lease = FindLease(id);

	if (lease)
	{
		Attempt *attempt = lease->attempt;

		RevokeLease(attempt);
		RuntimeReturn(attempt, RuntimeNow());
	}
}

static Lease *
FirstToExpire(void)
{
	return pairingheap_container(Lease, link, pairingheap_first(&expiries));
}

TimestampTz
NextLeaseDeadline(void)
{
	return pairingheap_is_empty(&expiries) ? DT_NOEND
										   : FirstToExpire()->due + stalled;
}

/* The time is not charged, as the worker may have been dead for all of it. */
void
ExpireLeases(TimestampTz time)
{
	static const Report expiry = {.outcome = OUTCOME_FAILED,
								  .error = "the lease expired",
								  .expired = true,
								  .rows = UNKNOWN,
								  .bytes = UNKNOWN};

	while (NextLeaseDeadline() <= time)
	{
		Attempt *attempt = FirstToExpire()->attempt;

		RevokeLease(attempt);
		RuntimeReport(attempt, &expiry, RuntimeNow());
	}
}

void
ExtendLeases(int64 stall)
{
	stalled += stall;
}
