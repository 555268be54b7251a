/*
 * fanout.c
 *	  The one loop that waits on every node's sockets and deadlines.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "remote/fanout.h"
#include "remote/silence.h"

#if PG_VERSION_NUM >= 170000
#define WAIT_SET_OWNER NULL
#else
#define WAIT_SET_OWNER CurrentMemoryContext
#endif

#define MAX_EVENTS 64

/* How long we may wait on a socket alone, and so leave the latch unheeded. */
#define BRIEF_WAIT_MS 10

struct Fanout
{
	MemoryContext context;
	Statement	  statement;
	List		 *sites;
	int			  nrequests; /* started, and not yet handed back */
	WaitEventSet *wait_set;	 /* or NULL */
};

Fanout *
CreateFanout(const Options *options, List *settings)
{
	Fanout *fanout = palloc0(sizeof(Fanout));

	fanout->context = CurrentMemoryContext;
	fanout->statement.options = options;
	fanout->statement.preamble = MakePreamble(settings);
	fanout->statement.began_at = GetCurrentStatementStartTimestamp();
	return fanout;
}

static Site *
FindSite(const Fanout *fanout, const Login *login)
{
	ListCell *cell;

	foreach(cell, fanout->sites)
	{
		if (((Site *) lfirst(cell))->login == login)
			return lfirst(cell);
	}
	return NULL;
}

static Site *
FindOrAddSite(Fanout *fanout, const Login *login)
{
	Site *site = FindSite(fanout, login);

	if (site != NULL)
		return site;
	site = OpenSite(&fanout->statement, login);
	fanout->sites = lappend(fanout->sites, site);
	return site;
}

static void
DropWaitSet(Fanout *fanout)
{
	if (fanout->wait_set != NULL)
		FreeWaitEventSet(fanout->wait_set);
	fanout->wait_set = NULL;
}

static List *
ConnectedConversations(const Fanout *fanout)
{
	List	 *connected = NIL;
	ListCell *cell;

	foreach(cell, fanout->sites)
	{
		const Site *site = lfirst(cell);
		ListCell   *inner;

		if (site->probe != NULL)
			connected = lappend(connected, site->probe);
		foreach(inner, site->conversations)
		{
			if (((Conversation *) lfirst(inner))->connection != NULL)
				connected = lappend(connected, lfirst(inner));
		}
	}
	return connected;
}

static void
BuildWaitSet(Fanout *fanout, List *conversations)
{
	ListCell *cell;

	DropWaitSet(fanout);
	(void) FreeDescriptors(1);
	fanout->wait_set =
		CreateWaitEventSet(WAIT_SET_OWNER, list_length(conversations) + 2);
	AddWaitEventToSet(fanout->wait_set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch,
					  NULL);
	if (IsUnderPostmaster)
		AddWaitEventToSet(fanout->wait_set, WL_EXIT_ON_PM_DEATH,
						  PGINVALID_SOCKET, NULL, NULL);
	foreach(cell, conversations)
	{
		Conversation *conversation = lfirst(cell);

		AddWaitEventToSet(fanout->wait_set, conversation->events,
						  PQsocket(conversation->connection->conn), NULL,
						  conversation);
		conversation->socket_changed = false;
	}
	fanout->statement.sockets_changed = false;
}

/* A set cannot lose a socket, so any change means building another. */
static void
RefreshWaitSet(Fanout *fanout)
{
	List	 *conversations = ConnectedConversations(fanout);
	bool	  changed = fanout->statement.sockets_changed;
	ListCell *cell;

	foreach(cell, conversations)
		changed |= ((Conversation *) lfirst(cell))->socket_changed;
	if (changed || fanout->wait_set == NULL)
		BuildWaitSet(fanout, conversations);
	list_free(conversations);
}

/* Milliseconds until the first deadline. */
static long
TimeToWait(const Fanout *fanout, TimestampTz deadline)
{
	TimestampTz now = GetCurrentTimestamp();
	ListCell   *cell;

	deadline = Min(deadline, now + USECS_PER_HOUR);
	foreach(cell, fanout->sites)
	{
		TimestampTz tending = NextTending(lfirst(cell));
		TimestampTz check = NextSilenceCheck(lfirst(cell));

		deadline = Min(deadline, Min(tending, check));
	}
	return TimestampDifferenceMilliseconds(now, deadline);
}

static void
TendSites(Fanout *fanout)
{
	ListCell *cell;

	foreach(cell, fanout->sites)
	{
		TendProbe(lfirst(cell));
		TendSite(lfirst(cell));
	}
}

/*
 * A wait event set is a tenth of what a short statement costs us.  So until we
 * need one, a lone connection gets a moment to answer without it.
 */
static bool
TakeQuickAnswer(Fanout *fanout, TimestampTz deadline)
{
	const Site	 *site;
	Conversation *conversation;
	TimestampTz	  soon;
	bool		  answered;

	if (fanout->wait_set != NULL || list_length(fanout->sites) != 1)
		return false;
	site = linitial(fanout->sites);
	if (list_length(site->conversations) != 1)
		return false;
	conversation = linitial(site->conversations);
	if (!AwaitsNode(conversation) || conversation->events != WL_SOCKET_READABLE)
		return false;

	soon = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), BRIEF_WAIT_MS);
	pgstat_report_wait_start(PG_WAIT_EXTENSION);
	answered = AwaitInput(conversation->connection, Min(deadline, soon));
	pgstat_report_wait_end();
	if (answered)
		AdvanceConversation(conversation);
	return answered;
}

/* Sleep until something happens, and deal with it. */
static void
WaitOnce(Fanout *fanout, TimestampTz deadline)
{
	WaitEvent	events[MAX_EVENTS];
	TimestampTz woken_at;
	bool		saw_all;
	int			count;
	ListCell   *cell;

	CHECK_FOR_INTERRUPTS();
	foreach(cell, fanout->sites)
		TrimSite(lfirst(cell));
	if (TakeQuickAnswer(fanout, deadline))
	{
		TendSites(fanout);
		return;
	}
	RefreshWaitSet(fanout);
	count = WaitEventSetWait(fanout->wait_set, TimeToWait(fanout, deadline),
							 events, MAX_EVENTS, PG_WAIT_EXTENSION);
	woken_at = GetCurrentTimestamp();
	saw_all = count < MAX_EVENTS;

	for (int i = 0; i < count; i++)
	{
		if (events[i].events & WL_LATCH_SET)
		{
			ResetLatch(MyLatch);
			saw_all = false; /* a set latch hides the sockets */
		}
		else
			AdvanceConversation(events[i].user_data);
	}

	/*
	 * A node is silent only if its socket was seen empty after the deadline:
	 * our own slowness is not its fault.
	 */
	if (saw_all)
	{
		foreach(cell, fanout->sites)
			CheckSilences(lfirst(cell), woken_at);
	}
	TendSites(fanout);
}

void
StartRequest(Fanout *fanout, Request *request)
{
	MemoryContext caller = MemoryContextSwitchTo(fanout->context);
	Site		 *site = FindOrAddSite(fanout, request->login);

	request->failure = NULL;
	request->nanswered = 0;
	request->begun_at = GetCurrentTimestamp();
	site->queued = lappend(site->queued, request);
	fanout->nrequests++;
	MemoryContextSwitchTo(caller);
}

void
CancelRequest(Fanout *fanout, Request *request)
{
	CancelAtSite(FindSite(fanout, request->login), request);
	fanout->statement.ended = list_delete_ptr(fanout->statement.ended, request);
	fanout->nrequests--;
}

void
SendRequests(Fanout *fanout)
{
	MemoryContext caller = MemoryContextSwitchTo(fanout->context);

	TendSites(fanout);
	MemoryContextSwitchTo(caller);
}

List *
AwaitRequests(Fanout *fanout, TimestampTz deadline)
{
	MemoryContext caller = MemoryContextSwitchTo(fanout->context);
	List		 *ended;

	TendSites(fanout);
	while (fanout->nrequests > 0 && fanout->statement.ended == NIL)
	{
		WaitOnce(fanout, deadline);
		if (GetCurrentTimestamp() >= deadline)
			break;
	}
	ended = fanout->statement.ended;
	fanout->statement.ended = NIL;
	fanout->nrequests -= list_length(ended);
	MemoryContextSwitchTo(caller);
	return ended;
}

const Failure *
NodeFailure(const Fanout *fanout, const Login *login)
{
	const Site *site = FindSite(fanout, login);

	return site ? site->failure : NULL;
}

/* Never throws. */
static void
ReleaseConnections(Fanout *fanout)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PARTING_TIMEOUT_MS);
	ListCell *cell;
	ListCell *inner;

	DropWaitSet(fanout);
	foreach(cell, fanout->sites)
	{
		foreach(inner, ((Site *) lfirst(cell))->conversations)
			StartParting(lfirst(inner));
	}
	foreach(cell, fanout->sites)
	{
		Site *site = lfirst(cell);

		foreach(inner, site->conversations)
			FinishParting(lfirst(inner), deadline);
		if (site->probe != NULL)
			EndConversation(site->probe);
		site->conversations = NIL;
		site->exporter = site->probe = NULL;
	}
	fanout->statement.npermits = 0;
}

void
CloseFanout(Fanout *fanout)
{
	ListCell *cell;

	ReleaseConnections(fanout);
	foreach(cell, fanout->sites)
		CloseSite(lfirst(cell));
	fanout->sites = NIL;
	fanout->nrequests = 0;
}

static List *
RemainingSites(const Fanout *fanout)
{
	List	 *remaining = NIL;
	ListCell *cell;

	foreach(cell, fanout->sites)
	{
		if (((Site *) lfirst(cell))->failure == NULL)
			remaining = lappend(remaining, lfirst(cell));
	}
	return remaining;
}

static void
Pause(long timeout)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 timeout, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/* Gets a permit for every site, or returns false on giving one of them up. */
static bool
AwaitPermits(Fanout *fanout, List *sites)
{
	int		 count = list_length(sites);
	NodeKey *keys = palloc(sizeof(NodeKey) * count);
	Permit **permits = palloc(sizeof(Permit *) * count);

	for (int i = 0; i < count; i++)
		keys[i] = ((Site *) list_nth(sites, i))->login->key;
	AskForPermits(keys, count, permits);
	for (int i = 0; i < count; i++)
		(void) AddConversation(list_nth(sites, i), permits[i]);

	if (!MayWait(&fanout->statement))
	{
		for (int i = 0; i < count; i++)
			ForcePermit(permits[i]);
		return true;
	}
	for (int lacking; (lacking = TryPermits(permits, count)) >= 0;
		 Pause(BUDGET_POLL_MS))
	{
		if (GiveUpWaiting(list_nth(sites, lacking), permits[lacking]))
			return false;
	}
	return true;
}

/* Returns false if a node that we have not given up turned us away. */
static bool
AwaitSnapshots(Fanout *fanout, List *sites)
{
	bool	  all_taken = true;
	ListCell *cell;

	foreach(cell, sites)
		Connect(((Site *) lfirst(cell))->exporter);
	TendSites(fanout);
	foreach(cell, sites)
	{
		const Site *site = lfirst(cell);

		while (site->exporter != NULL && site->exporter->phase != PHASE_HOLDING)
			WaitOnce(fanout, DT_NOEND);
		all_taken &= site->exporter != NULL || site->failure != NULL;
	}
	return all_taken;
}

/*
 * A node can be full before its budget is spent.  To wait for it while holding
 * the others could deadlock, so then we let go of all, and queue again.
 */
void
ReserveNodes(Fanout *fanout, List *logins)
{
	MemoryContext caller = MemoryContextSwitchTo(fanout->context);
	List		 *sites;
	ListCell	 *cell;

	Assert(fanout->sites == NIL);
	fanout->statement.shares_snapshots = true;
	foreach(cell, logins)
		(void) FindOrAddSite(fanout, lfirst(cell));

	while ((sites = RemainingSites(fanout)) != NIL &&
		   !(AwaitPermits(fanout, sites) && AwaitSnapshots(fanout, sites)))
	{
		int backoff_ms = 0;

		ReleaseConnections(fanout);
		foreach(cell, sites)
			backoff_ms = Max(backoff_ms, ((Site *) lfirst(cell))->backoff_ms);
		Pause(backoff_ms);
	}
	fanout->statement.reserved = true;
	MemoryContextSwitchTo(caller);
}

void
ReserveForLoans(Fanout *fanout, List *logins)
{
	fanout->statement.for_loans = true;
	ReserveNodes(fanout, logins);
}

Connection *
TakeReservedConnection(Fanout *fanout, const Login *login)
{
	Site	   *site = FindSite(fanout, login);
	Connection *connection = site->exporter->connection;

	site->exporter->connection = NULL;
	site->exporter->permit = NULL;
	DropConversation(site, site->exporter);
	return connection;
}
