/*
 * site.c
 *	  Giving a node's requests their connections.
 *
 * The first connection waits its turn in the node's budget.  Others are taken
 * only if the budget has room, and given back as soon as someone waits.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "remote/hosts.h"
#include "remote/site.h"

/* Left for a wait event set, a probe and another node's first connection. */
#define SPARE_DESCRIPTORS 3

static dlist_head open_sites = DLIST_STATIC_INIT(open_sites);

Site *
OpenSite(Statement *statement, const Login *login)
{
	Site *site = palloc0(sizeof(Site));

	site->statement = statement;
	site->login = login;
	dlist_push_head(&open_sites, &site->link);
	return site;
}

void
CloseSite(Site *site)
{
	dlist_delete(&site->link);
}

Conversation *
AddConversation(Site *site, Permit *permit)
{
	const Login	 *login = site->login;
	Conversation *conversation;

	/* A snapshot can be imported only on the server that exported it. */
	if (site->exporter != NULL)
		login = LoginToSameHost(login, site->exporter->connection->conn);
	conversation = CreateConversation(login, permit);
	site->conversations = lappend(site->conversations, conversation);
	site->statement->npermits++;
	if (site->statement->shares_snapshots && site->exporter == NULL)
		site->exporter = conversation;
	return conversation;
}

static void
RequeueRequest(Site *site, Conversation *conversation)
{
	if (conversation->request != NULL)
		site->queued = lcons(conversation->request, site->queued);
	conversation->request = NULL;
}

void
DropConversation(Site *site, Conversation *conversation)
{
	RequeueRequest(site, conversation);
	if (conversation == site->exporter)
		site->exporter = NULL;
	site->conversations = list_delete_ptr(site->conversations, conversation);
	site->ndropped++;
	site->statement->npermits--;
	site->statement->sockets_changed = true;
	EndConversation(conversation);
}

static void
EndRequest(Site *site, Request *request)
{
	request->ended_at = GetCurrentTimestamp();
	site->statement->ended = lappend(site->statement->ended, request);
}

/* Hands back a request that has ended, if any, and returns its failure. */
static const Failure *
CollectRequest(Site *site, Conversation *conversation)
{
	Request *request = conversation->request;

	if (!IsIdle(conversation) || !conversation->served)
		return NULL;
	conversation->request = NULL;
	conversation->canceled = false;
	if (request == NULL)
		return NULL;
	EndRequest(site, request);
	return request->failure;
}

void
LoseSite(Site *site, Failure *failure)
{
	ListCell *cell;

	site->failure = failure;
	while (site->conversations != NIL)
	{
		(void) CollectRequest(site, llast(site->conversations));
		DropConversation(site, llast(site->conversations));
	}
	foreach(cell, site->queued)
	{
		((Request *) lfirst(cell))->failure = failure;
		EndRequest(site, lfirst(cell));
	}
	list_free(site->queued);
	site->queued = NIL;
}

/*
 * Requests that share no snapshot give their connections back by themselves.
 * Any others that this session holds could be what our predecessors wait for.
 */
bool
MayWait(const Statement *statement)
{
	return CountOwnPermits() == statement->npermits && !statement->reserved;
}

bool
GiveUpWaiting(Site *site, const Permit *permit)
{
	const Options *options = site->statement->options;
	BudgetUse	   use = UseOfBudget(permit);
	TimestampTz	   now = GetCurrentTimestamp();
	bool		   in_own_way = site->statement->shares_snapshots &&
					  use.served_here > 0 && use.served_here == use.served;
	int patience = MayWait(site->statement) && !in_own_way
					   ? options->node_timeout
					   : options->connect_timeout;

	if (site->waiting_since == 0)
		site->waiting_since = now;
	if (use.shut_out)
		LoseSite(site,
				 site->refusal
					 ? site->refusal
					 : MakeFailure(FAILURE_BUSY,
								   "other clients hold all its connections"));
	else if (patience > 0 &&
			 TimestampDifferenceExceeds(site->waiting_since, now, patience))
		LoseSite(site,
				 MakeFailure(FAILURE_BUSY,
							 psprintf("no connection fell free within %g s",
									  patience / 1000.0)));
	return site->failure != NULL;
}

static bool
IsUrgent(const Site *site)
{
	return site->queued != NIL && ((Request *) linitial(site->queued))->urgent;
}

/* The first refusal may only mean that an idle session has not yet exited. */
static void
PostponeConnecting(Site *site)
{
	site->backoff_ms = Min(site->backoff_ms * 2 + 5, BUDGET_POLL_MS);
	site->connect_after =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), site->backoff_ms);
}

/* An enclosing statement's site, if it has an idle connection of this login. */
static Site *
FindOuterSite(const Site *site)
{
	dlist_iter iter;

	dlist_foreach(iter, &open_sites)
	{
		Site *outer = dlist_container(Site, link, iter.cur);

		if (outer->statement != site->statement &&
			outer->statement->began_at == site->statement->began_at &&
			outer->login->mapping_id == site->login->mapping_id &&
			outer->exporter != NULL &&
			outer->exporter->phase == PHASE_HOLDING &&
			outer->exporter->request == NULL && outer->exporter->twin == NULL)
			return outer;
	}
	return NULL;
}

/*
 * A full node may be waiting for this very session.  As a last resort, a nested
 * statement works in the outer one's transaction, and sees its snapshot.
 */
static void
ShareOuterConnection(Site *site)
{
	Site *outer = site->statement->for_loans ? NULL : FindOuterSite(site);
	List *settings;

	if (outer == NULL)
		return;
	CheckPasswordWasUsed(site->login, outer->exporter->connection->conn);
	settings = list_concat(ResetSettings(outer->statement->preamble.settings),
						   site->statement->preamble.settings);
	site->exporter = AddConversation(site, NULL);
	site->cannot_widen = true;
	site->statement->reserved = true;
	outer->statement->sockets_changed = true;
	ShareConnection(site->exporter, outer->exporter, SettingsSql(settings));
}

/* A connection that never got to work matters only if it was the last hope. */
static void
HandleFailure(Site *site, Conversation *conversation)
{
	Failure *failure = conversation->failure;
	bool	 alone = list_length(site->conversations) == 1;

	if (conversation->served && conversation->request != NULL)
	{
		LoseSite(site, failure);
		return;
	}
	RequeueRequest(site, conversation);
	if (failure->kind == FAILURE_BUSY && !IsUrgent(site))
	{
		site->refusal = failure;
		NoteFull(conversation->permit);
		if (alone && GiveUpWaiting(site, conversation->permit))
			return;
	}
	else if (alone || conversation == site->exporter)
	{
		LoseSite(site, failure);
		return;
	}
	else
		site->cannot_widen = true;
	PostponeConnecting(site);
	DropConversation(site, conversation);
	if (alone)
		ShareOuterConnection(site);
}

static void
TakeTurn(Site *site, Conversation *conversation)
{
	if (TryPermits(&conversation->permit, 1) >= 0)
	{
		if (MayWait(site->statement) && !IsUrgent(site))
		{
			(void) GiveUpWaiting(site, conversation->permit);
			return;
		}
		ForcePermit(conversation->permit);
	}
	Connect(conversation);
}

static Request *
NextRequest(Site *site)
{
	Request *request = linitial(site->queued);

	site->queued = list_delete_first(site->queued);
	return request;
}

static void
PutToWork(Site *site, Conversation *conversation)
{
	Preamble *preamble = &site->statement->preamble;

	/* A request that is still here has been waiting for the connection. */
	RequeueRequest(site, conversation);

	if (conversation == site->exporter && conversation->phase == PHASE_READY)
		SendSnapshot(conversation, preamble, NULL);
	else if (site->queued == NIL)
		return;
	else if (conversation->phase == PHASE_HOLDING)
		SendRequest(conversation, NextRequest(site));
	else if (site->exporter != NULL)
		SendSnapshot(conversation, preamble, site->exporter->snapshot);
	else
		SendTransaction(conversation, preamble, NextRequest(site));
}

/* A transaction has to end first; then a later trimming drops it. */
static void
GiveBack(Site *site, Conversation *conversation)
{
	if (conversation->phase == PHASE_HOLDING)
		SendRollback(conversation);
	if (!AwaitsNode(conversation))
		DropConversation(site, conversation);
}

static bool
IsSpare(const Site *site, const Conversation *conversation)
{
	return conversation != linitial(site->conversations);
}

static void
TendConversation(Site *site, Conversation *conversation)
{
	if (conversation->phase == PHASE_WAITING)
	{
		TakeTurn(site, conversation);
		if (site->failure != NULL)
			return;
	}
	if (conversation->served)
		site->waiting_since = 0;
	if (conversation->phase == PHASE_SHARED && site->queued != NIL)
		FailConversation(
			conversation,
			MakeFailure(FAILURE_DOWN,
						"a nested statement has its only connection"));

	/* After an error the statement may well end, so let it see that first. */
	if (CollectRequest(site, conversation) != NULL)
		return;
	if (IsIdle(conversation) && conversation->served &&
		IsSpare(site, conversation) &&
		UseOfBudget(conversation->permit).waiting > 0)
	{
		GiveBack(site, conversation);
		return;
	}
	if (IsIdle(conversation))
		PutToWork(site, conversation);
	if (conversation->phase == PHASE_FAILED)
		HandleFailure(site, conversation);
}

/* Are more requests queued than connections are on their way? */
static bool
NeedsConnection(const Site *site)
{
	int		  coming = 0;
	ListCell *cell;

	if (site->conversations == NIL)
		return site->queued != NIL;
	if (site->cannot_widen ||
		(site->exporter != NULL && site->exporter->snapshot == NULL))
		return false;
	foreach(cell, site->conversations)
	{
		const Conversation *conversation = lfirst(cell);

		if (conversation->phase == PHASE_WAITING)
			return false;
		coming += conversation->request == NULL && !conversation->canceled;
	}
	return list_length(site->queued) > coming;
}

/* Returns false if no connection is to be had now. */
static bool
AskForConnection(Site *site)
{
	bool		  first = site->conversations == NIL;
	Conversation *conversation;
	Permit		 *permit;

	/* With nothing else in flight, waiting would free no descriptor. */
	if (!(first &&
		  (site->statement->npermits == 0 || site->statement->reserved)) &&
		!FreeDescriptors(SPARE_DESCRIPTORS + 1))
		return false;

	AskForPermits(&site->login->key, 1, &permit);
	conversation = AddConversation(site, permit);
	if (first)
		return true;
	if (TryPermits(&permit, 1) >= 0)
	{
		DropConversation(site, conversation);
		return false;
	}
	/* Were its request run elsewhere, it would be closed half made. */
	conversation->request = NextRequest(site);
	Connect(conversation);
	return true;
}

/* One that is dropped may leave its request for an earlier one. */
static void
TendConversations(Site *site)
{
	for (int i = 0; i < list_length(site->conversations);)
	{
		int ndropped = site->ndropped;

		TendConversation(site, list_nth(site->conversations, i));
		i = site->ndropped > ndropped ? 0 : i + 1;
	}
}

void
TendSite(Site *site)
{
	if (site->failure != NULL)
		LoseSite(site, site->failure);
	TendConversations(site);
	while (NeedsConnection(site) &&
		   GetCurrentTimestamp() >= site->connect_after)
	{
		if (!AskForConnection(site))
			PostponeConnecting(site);
		TendConversations(site);
	}
}

void
TrimSite(Site *site)
{
	if (site->queued != NIL)
		return;
	for (int i = list_length(site->conversations) - 1; i >= 0; i--)
	{
		Conversation *conversation = list_nth(site->conversations, i);

		if (conversation != site->exporter && conversation->request == NULL &&
			!AwaitsNode(conversation))
			GiveBack(site, conversation);
	}
}

TimestampTz
NextTending(const Site *site)
{
	if (site->conversations != NIL &&
		((Conversation *) linitial(site->conversations))->phase ==
			PHASE_WAITING)
		return TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
										   BUDGET_POLL_MS);
	return NeedsConnection(site) ? site->connect_after : DT_NOEND;
}

/* Hanging up on the exporter would lose the snapshot, so its query runs on. */
void
CancelAtSite(Site *site, Request *request)
{
	ListCell *cell;

	foreach(cell, site->conversations)
	{
		Conversation *conversation = lfirst(cell);

		if (conversation->request != request)
			continue;
		conversation->request = NULL;
		if (conversation == site->exporter)
			conversation->canceled = true;
		else
			DropConversation(site, conversation);
		break;
	}
	site->queued = list_delete_ptr(site->queued, request);
}
