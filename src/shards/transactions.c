/*
 * transactions.c
 *	  Transactions on nodes that span several calls.
 *
 * The operations on shards are written in SQL, and reach a node many times
 * before they commit there.  Whatever aborts locally rolls back on the nodes,
 * because its connections are closed.  Nodes have no savepoints of ours, so a
 * transaction whose later part was rolled back locally cannot commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "remote/settings.h"
#include "shards/transactions.h"

/* Longer than it takes a node to cancel an autovacuum that is in the way */
#define SHORT_LOCK_TIMEOUT "3s"

typedef struct NodeTransaction
{
	char			*server;
	Oid				 user;
	CommitTime		 when;
	Loan			*loan;
	SubTransactionId begun_in;
	SubTransactionId used_in; /* the latest to send anything */
	bool			 spoiled; /* a part of it should have been rolled back */
} NodeTransaction;

/* These last as long as the local transaction. */
static List *transactions = NIL;
static bool	 lock_waits_are_limited = false;

static void
CheckNotSpoiled(const NodeTransaction *transaction)
{
	if (transaction->spoiled)
		ereport(
			ERROR, errcode(ERRCODE_IN_FAILED_SQL_TRANSACTION),
			errmsg("cannot roll back a part of the work on server \"%s\"",
				   transaction->server),
			errdetail(
				"A call that changed shards was rolled back to a savepoint, and an earlier one was not."),
			errhint("Roll back the whole transaction."));
}

/* No node commits before all are known to be alive. */
static void
Commit(CommitTime when)
{
	List	 *loans = NIL;
	ListCell *cell;

	foreach(cell, transactions)
	{
		NodeTransaction *transaction = lfirst(cell);

		if (transaction->when != when)
			continue;
		CheckNotSpoiled(transaction);
		RunCommand(transaction->loan, "SET CONSTRAINTS ALL IMMEDIATE");
		loans = lappend(loans, transaction->loan);
		transactions = foreach_delete_current(transactions, cell);
	}
	foreach(cell, loans)
	{
		RunCommand(lfirst(cell), "COMMIT");
		ReturnConnection(lfirst(cell));
	}
}

void
CommitOnNodes(void)
{
	Commit(COMMIT_ON_REQUEST);
}

static void
AtTransactionEvent(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		Commit(COMMIT_WITH_CALLER);
	else if (event == XACT_EVENT_PRE_PREPARE && transactions != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot prepare a transaction that has changed shards"));
	transactions = NIL;
	lock_waits_are_limited = false;
}

/* Subtransactions are numbered as they begin, so the later are within it. */
static void
AtSubtransactionEvent(SubXactEvent event, SubTransactionId ended,
					  SubTransactionId parent, void *arg)
{
	ListCell *cell;

	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	foreach(cell, transactions)
	{
		NodeTransaction *transaction = lfirst(cell);

		if (transaction->begun_in >= ended)
			transactions = foreach_delete_current(transactions, cell);
		else if (transaction->used_in >= ended)
			transaction->spoiled = true;
	}
}

static void
FollowLocalTransactions(void)
{
	static bool following = false;

	if (following)
		return;
	RegisterXactCallback(AtTransactionEvent, NULL);
	RegisterSubXactCallback(AtSubtransactionEvent, NULL);
	following = true;
}

void
LimitLockWaits(void)
{
	FollowLocalTransactions();
	lock_waits_are_limited = true;
}

Login *
LoginToServer(const char *server)
{
	const Topology *topology = LoadTopology(NULL, 0);

	for (int n = 0; n < topology->nnodes; n++)
	{
		const ClusterNode *node = &topology->nodes[n];

		if (node->server != NULL && strcmp(node->server, server) == 0)
			return LookUpLogin(pstrdup(node->name), server);
	}
	return LookUpLogin(server, server);
}

static NodeTransaction *
FindTransaction(const char *server, CommitTime when)
{
	ListCell *cell;

	foreach(cell, transactions)
	{
		NodeTransaction *transaction = lfirst(cell);

		if (transaction->when == when && transaction->user == GetUserId() &&
			strcmp(transaction->server, server) == 0)
			return transaction;
	}
	return NULL;
}

/*
 * A user's statement should mean on the nodes what it would here.  Ours name
 * everything in full, and copy all rows or fail.
 */
static List *
TransactionSettings(CommitTime when)
{
	List *settings;

	if (when == COMMIT_WITH_CALLER)
		settings = CallerSettingsForText();
	else
	{
		settings = AddSetting(StandardSettings(), "search_path", "pg_catalog");
		settings = AddSetting(settings, "row_security", "off");
		settings = AddSetting(settings, "quote_all_identifiers", "off");
		settings = AddSetting(settings, "jit", "off");
		settings = AddSetting(settings, "statement_timeout", "0");
	}
	settings = AddSetting(settings, "standard_conforming_strings", "on");
	settings = AddSetting(settings, "array_nulls", "on");
	settings = AddSetting(settings, "xmloption", "content");
	settings = AddSetting(settings, "idle_in_transaction_session_timeout", "0");
	return AddSetting(settings, "synchronous_commit", "on");
}

/* Begin a transaction on each server, given as a String, once. */
static void
BeginTransactions(List *servers, CommitTime when, const Options *options)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	List		 *logins = NIL;
	List		 *loans;
	ListCell	 *server;
	ListCell	 *loan;

	foreach(server, servers)
		logins =
			lappend(logins, LoginToServer(pstrdup(strVal(lfirst(server)))));
	loans = BorrowConnections(logins, options);

	forboth(server, servers, loan, loans)
	{
		NodeTransaction *transaction = palloc(sizeof(NodeTransaction));

		BeginOnNode(lfirst(loan), TransactionSettings(when));
		*transaction =
			(NodeTransaction){.server = pstrdup(strVal(lfirst(server))),
							  .user = GetUserId(),
							  .when = when,
							  .loan = lfirst(loan),
							  .begun_in = GetCurrentSubTransactionId()};
		transactions = lappend(transactions, transaction);
	}
	MemoryContextSwitchTo(caller);
}

List *
JoinNodes(List *servers, CommitTime when, const Options *options)
{
	List	 *missing = NIL;
	List	 *loans = NIL;
	ListCell *cell;

	FollowLocalTransactions();
	foreach(cell, servers)
	{
		if (FindTransaction(lfirst(cell), when) == NULL)
			missing = list_append_unique(missing, makeString(lfirst(cell)));
	}
	if (missing != NIL)
		BeginTransactions(missing, when, options);

	foreach(cell, servers)
	{
		NodeTransaction *transaction = FindTransaction(lfirst(cell), when);

		CheckNotSpoiled(transaction);
		transaction->used_in = GetCurrentSubTransactionId();
		if (lock_waits_are_limited &&
			!list_member_ptr(loans, transaction->loan))
			RunCommand(transaction->loan,
					   "SET LOCAL lock_timeout = '" SHORT_LOCK_TIMEOUT "'");
		loans = lappend(loans, transaction->loan);
	}
	return loans;
}

/* A query's first value, or another command's tag */
static char *
AwaitAnswer(Loan *loan)
{
	const PGresult *result = AwaitCommand(loan);
	ExecStatusType	status = PQresultStatus(result);

	if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot copy between a shard and the client"),
				errhint("Use load_shards, or COPY on the sharded table."));
	if (status != PGRES_TUPLES_OK)
		return pstrdup(PQcmdStatus(unconstify(PGresult *, result)));
	if (PQntuples(result) == 0 || PQnfields(result) == 0 ||
		PQgetisnull(result, 0, 0))
		return NULL;
	return pstrdup(PQgetvalue(result, 0, 0));
}

/*
 * A statement is sent once its node is free, so nodes work at the same time if
 * their statements alternate.
 */
List *
RunOnNodes(List *loans, List *statements)
{
	List *answers = NIL;
	List *busy = NIL; /* oldest first */

	for (int next = 0; next < list_length(loans) || busy != NIL;)
	{
		if (next < list_length(loans) &&
			!list_member_ptr(busy, list_nth(loans, next)))
		{
			busy = lappend(busy, list_nth(loans, next));
			SendCommand(llast(busy), list_nth(statements, next++), 0, NULL);
			continue;
		}
		answers = lappend(answers, AwaitAnswer(linitial(busy)));
		busy = list_delete_first(busy);
	}
	return answers;
}
