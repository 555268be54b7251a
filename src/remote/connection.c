/*
 * connection.c
 *	  Opening, keeping and closing connections to nodes.
 *
 * A connection is either kept here, idle and outside any transaction, or owned
 * by the one conversation or loan that uses it.
 */
#include "postgres.h"

#include <poll.h>
#include <sys/socket.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "remote/connection.h"

/* What kept connections leave for postgres_fdw and the like. */
#define DESCRIPTORS_FOR_OTHERS 8

/* Most recently used first. */
static dlist_head kept = DLIST_STATIC_INIT(kept);

static ProcessUtility_hook_type next_utility_hook = NULL;

/* As with postgres_fdw, a node's notices do not reach the caller. */
static void
IgnoreNotice(void *arg, const PGresult *notice)
{
}

static void
CloseKept(Connection *connection)
{
	dlist_delete(&connection->link);
	CloseConnection(connection);
}

/* Returns false if no connection is kept. */
static bool
CloseOldestKept(void)
{
	if (dlist_is_empty(&kept))
		return false;
	CloseKept(dlist_tail_element(Connection, link, &kept));
	return true;
}

static void
CloseKeptAtDiscardAll(PlannedStmt *statement, const char *text, bool read_only,
					  ProcessUtilityContext context, ParamListInfo params,
					  QueryEnvironment *environment, DestReceiver *destination,
					  QueryCompletion *completion)
{
	Node *command = statement->utilityStmt;

	if (IsA(command, DiscardStmt) &&
		castNode(DiscardStmt, command)->target == DISCARD_ALL)
	{
		while (CloseOldestKept())
			continue;
	}
	next_utility_hook(statement, text, read_only, context, params, environment,
					  destination, completion);
}

bool
FreeDescriptors(int count)
{
	int acquired = 0;

	while (acquired < count)
	{
		if (AcquireExternalFD())
			acquired++;
		else if (!CloseOldestKept())
			break;
	}
	for (int i = 0; i < acquired; i++)
		ReleaseExternalFD();
	return acquired == count;
}

/* Return an idle connection of this login, or NULL.  It may have died since. */
Connection *
TakeKeptConnection(const Login *login, Permit *permit)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &kept)
	{
		Connection *connection = dlist_container(Connection, link, iter.cur);
		bool		revoked;

		if (connection->generation != LoginGeneration())
		{
			CloseKept(connection);
			continue;
		}
		if (connection->mapping_id != login->mapping_id)
			continue;

		CheckPasswordWasUsed(login, connection->conn);
		revoked = !ReturnPermit(connection->permit);
		connection->permit = revoked ? NULL : permit;
		if (revoked)
		{
			CloseKept(connection);
			continue;
		}
		dlist_delete(&connection->link);
		return connection;
	}
	return NULL;
}

/* Start to connect.  The caller goes on with PQconnectPoll. */
Connection *
OpenConnection(const Login *login, Permit *permit)
{
	Connection *connection;

	if (!FreeDescriptors(1))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("too many open connections to reach node \"%s\"",
					   login->node_name),
				errhint("Raise max_files_per_process."));
	if (permit != NULL)
		MakeRoomForPermit(permit);

	connection = MemoryContextAllocZero(TopMemoryContext, sizeof(Connection));
	/* Without expansion, a dbname cannot smuggle in other options. */
	connection->conn =
		PQconnectStartParams(login->keywords, login->values, false);
	if (connection->conn == NULL)
	{
		pfree(connection);
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	}
	ReserveExternalFD();
	PQsetNoticeReceiver(connection->conn, IgnoreNotice, NULL);
	PQsetErrorVerbosity(connection->conn, PQERRORS_VERBOSE);
	connection->permit = permit;
	connection->mapping_id = login->mapping_id;
	connection->generation = login->generation;
	connection->worth_keeping = login->keeps_connections;
	return connection;
}

/*
 * Keep an idle connection, or else close it.  A pooler may tie a session on the
 * node to it, for which others are queueing.  Only a client's backend can be
 * told to give one up.
 */
void
KeepConnection(Connection *connection)
{
	if (!connection->worth_keeping || connection->pooled ||
		MyBackendType != B_BACKEND || proc_exit_inprogress)
	{
		CloseConnection(connection);
		return;
	}
	if (next_utility_hook == NULL)
	{
		next_utility_hook =
			ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
		ProcessUtility_hook = CloseKeptAtDiscardAll;
	}
	ShelvePermit(connection->permit, PQsocket(connection->conn));
	dlist_push_head(&kept, &connection->link);
	(void) FreeDescriptors(DESCRIPTORS_FOR_OTHERS);
}

void
CloseConnection(Connection *connection)
{
	struct linger reset = {.l_onoff = 1};

	/* A plain close would queue behind data that a busy node is not reading. */
	if (PQtransactionStatus(connection->conn) == PQTRANS_ACTIVE)
		(void) setsockopt(PQsocket(connection->conn), SOL_SOCKET, SO_LINGER,
						  &reset, sizeof(reset));
	if (connection->permit != NULL)
		(void) ReturnPermit(connection->permit);
	PQfinish(connection->conn);
	ReleaseExternalFD();
	pfree(connection);
}

bool
AwaitInput(const Connection *connection, TimestampTz deadline)
{
	struct pollfd socket = {.fd = PQsocket(connection->conn), .events = POLLIN};
	long		  timeout;

	do
	{
		timeout =
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
		if (timeout <= 0 || socket.fd < 0)
			return false;
	} while (poll(&socket, 1, (int) timeout) <= 0);
	return true;
}

/* For a connection in pipeline mode on which no answer is due. */
void
StartRollback(Connection *connection)
{
	if (PQsendQueryParams(connection->conn, "ROLLBACK", 0, NULL, NULL, NULL,
						  NULL, 0))
		(void) PQpipelineSync(connection->conn);
}

/* Is the connection now idle, outside any transaction? */
bool
AwaitRollback(Connection *connection, TimestampTz deadline)
{
	PGconn *conn = connection->conn;

	while (PQtransactionStatus(conn) == PQTRANS_ACTIVE)
	{
		if (!PQisBusy(conn))
			PQclear(PQgetResult(conn));
		else if (!AwaitInput(connection, deadline) || !PQconsumeInput(conn))
			return false;
	}
	return PQtransactionStatus(conn) == PQTRANS_IDLE;
}

/*
 * Stop whatever runs on a connection, which is of no use afterwards.
 *
 * PQcancel would wait for ever on a frozen node.  Instead, our sessions have
 * client_connection_check_interval set, and end when they see that we have
 * closed our half of the socket.  That also stops them when this backend is
 * killed, and when a frozen node wakes up.
 */
void
HangUp(Connection *connection)
{
	(void) shutdown(PQsocket(connection->conn), SHUT_WR);
}

/* Wait for the node to close its half, which it does as its session exits. */
void
AwaitHangUp(Connection *connection, TimestampTz deadline)
{
	char discarded[8192];

	while (AwaitInput(connection, deadline) &&
		   recv(PQsocket(connection->conn), discarded, sizeof(discarded), 0) >
			   0)
		continue;
}
