/*
 * silence.c
 *	  What to make of a connection on which nothing arrives.
 *
 * A long query and a frozen node are equally silent.  To tell them apart, we
 * probe the node with a new connection, which a frozen one leaves unanswered.
 *
 * A pooler accepts a login by itself, so there the probe sends a query.  That
 * also goes unanswered when the pool is full, perhaps with our own long query.
 * So an early probe finds out whether the pool has room beside that query, and
 * only then does a later one count against the node.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "remote/hosts.h"
#include "remote/silence.h"

/* Behind a pooler: when a BEGIN counts as queued, and when to probe early. */
#define QUEUED_AFTER_MS 250
#define EARLY_PROBE_MS 20

static bool
WantsEarlyProbe(const Conversation *conversation)
{
	return conversation->connection->pooled && conversation->pool_fits == 0 &&
		   conversation->checked_at == 0;
}

static TimestampTz
NextCheck(const Conversation *conversation, const Options *options)
{
	int64		interval = options->connect_timeout;
	int64		limit = options->connect_timeout;
	TimestampTz next;

	if (!AwaitsNode(conversation))
		return DT_NOEND;
	if (conversation->phase == PHASE_BEGINNING)
		interval = QUEUED_AFTER_MS;
	else if (conversation->phase == PHASE_WORKING && conversation->served)
	{
		limit = options->node_timeout;
		if (WantsEarlyProbe(conversation))
			interval = EARLY_PROBE_MS;
	}

	next = TimestampTzPlusMilliseconds(
		Max(conversation->heard_at, conversation->checked_at), interval);
	if (limit == 0)
		return next;
	return Min(next,
			   TimestampTzPlusMilliseconds(conversation->heard_at, limit));
}

TimestampTz
NextSilenceCheck(const Site *site)
{
	const Options *options = site->statement->options;
	TimestampTz	   first =
		   site->probe ? NextCheck(site->probe, options) : DT_NOEND;
	ListCell *cell;

	foreach(cell, site->conversations)
		first = Min(first, NextCheck(lfirst(cell), options));
	return first;
}

static bool
HasLasted(const Conversation *conversation, TimestampTz now, int limit)
{
	return limit > 0 &&
		   TimestampDifferenceExceeds(conversation->heard_at, now, limit);
}

static Failure *
Timeout(FailureKind kind, const char *option, int limit)
{
	return MakeFailure(
		kind, psprintf("no answer within %s of %g s", option, limit / 1000.0));
}

static void
StartProbe(Site *site, const Conversation *silent, TimestampTz now)
{
	if (site->probe != NULL || !FreeDescriptors(2))
		return;
	site->probe = CreateConversation(
		LoginToSameHost(silent->login, silent->connection->conn), NULL);
	site->probed_at = now;
	site->probes_pooler = silent->connection->pooled;
	Connect(site->probe);
}

static bool
HasServedConversation(const Site *site)
{
	ListCell *cell;

	foreach(cell, site->conversations)
	{
		if (((Conversation *) lfirst(cell))->served)
			return true;
	}
	return false;
}

/* A frozen server completes no login, so after one we are probably queued. */
static void
CheckBeginning(Site *site, Conversation *conversation, TimestampTz now)
{
	int		  limit = site->statement->options->connect_timeout;
	BudgetUse use = UseOfBudget(conversation->permit);
	bool	  urgent = conversation->request && conversation->request->urgent;

	if (use.pooled && use.served > 0 && !conversation->served && !urgent)
		FailConversation(
			conversation,
			MakeFailure(FAILURE_BUSY, "its pooler has no connection to spare"));
	else if (!HasLasted(conversation, now, limit))
		return;
	else if (conversation->reused || conversation->served)
	{
		if (!conversation->reused || !ConnectElsewhere(conversation))
			FailConversation(conversation,
							 Timeout(FAILURE_DOWN, "connect_timeout", limit));
	}
	else if (!HasServedConversation(site))
		LoseSite(site, Timeout(FAILURE_BUSY, "connect_timeout", limit));
	else
		FailConversation(conversation,
						 Timeout(FAILURE_BUSY, "connect_timeout", limit));
}

static void
CheckSilence(Site *site, Conversation *conversation, TimestampTz now)
{
	const Options *options = site->statement->options;

	conversation->checked_at = now;
	if (conversation->phase == PHASE_BEGINNING)
		CheckBeginning(site, conversation, now);
	else if (conversation->phase == PHASE_CONNECTING || !conversation->served)
	{
		if (!ConnectElsewhere(conversation))
			FailConversation(conversation,
							 Timeout(FAILURE_DOWN, "connect_timeout",
									 options->connect_timeout));
	}
	else if (HasLasted(conversation, now, options->node_timeout))
		FailConversation(conversation, Timeout(FAILURE_DOWN, "node_timeout",
											   options->node_timeout));
	else
		StartProbe(site, conversation, now);
}

static void
EndProbe(Site *site)
{
	EndConversation(site->probe);
	site->probe = NULL;
	site->statement->sockets_changed = true;
}

static bool
SilentSinceProbe(const Site *site, const Conversation *conversation)
{
	return conversation->phase == PHASE_WORKING &&
		   conversation->heard_at <= site->probed_at;
}

/* The pool has room beside the connections that all our sessions now hold. */
static void
NoteRoomInPool(Site *site)
{
	ListCell *cell;

	foreach(cell, site->conversations)
	{
		Conversation *conversation = lfirst(cell);

		if (SilentSinceProbe(site, conversation))
			conversation->pool_fits = UseOfBudget(conversation->permit).served;
	}
}

/* "queued" says that the probe may only be waiting in a pooler. */
static void
BlameSilent(Site *site, Failure *failure, bool queued)
{
	ListCell *cell;

	foreach(cell, site->conversations)
	{
		Conversation *conversation = lfirst(cell);

		if (SilentSinceProbe(site, conversation) &&
			(!queued || UseOfBudget(conversation->permit).served <=
							conversation->pool_fits))
			FailConversation(conversation, failure);
	}
}

void
TendProbe(Site *site)
{
	Conversation *probe = site->probe;

	if (probe == NULL)
		return;
	if (probe->phase == PHASE_READY && site->probes_pooler)
	{
		if (probe->nsent++ == 0)
			SendPing(probe);
		else
			NoteRoomInPool(site);
	}

	/* A refusal by the node itself is an answer: it may just be full. */
	if (probe->phase == PHASE_FAILED && !probe->reached)
		BlameSilent(site, probe->failure, false);
	if (!AwaitsNode(probe) || site->conversations == NIL)
		EndProbe(site);
}

void
CheckSilences(Site *site, TimestampTz now)
{
	const Options *options = site->statement->options;

	if (site->probe != NULL && NextCheck(site->probe, options) <= now)
	{
		BlameSilent(
			site,
			Timeout(FAILURE_DOWN, "connect_timeout", options->connect_timeout),
			site->probe->phase == PHASE_WORKING);
		EndProbe(site);
	}
	for (int i = 0; i < list_length(site->conversations); i++)
	{
		Conversation *conversation = list_nth(site->conversations, i);

		if (NextCheck(conversation, options) <= now)
			CheckSilence(site, conversation, now);
	}
}
