/*
 * conversation.c
 *	  The commands that carry a request, and their answers.
 *
 * Commands are sent together, in libpq's pipeline mode, so a request on a kept
 * connection takes one round trip.  Behind a pooler nothing is set for the
 * session, since the next transaction may get another.
 *
 * A request's work is read-only and is rolled back, which also undoes any
 * setting that it changed.  Some writes get past READ ONLY, such as lo_create()
 * on PostgreSQL 15; their transaction ID gives them away.  Where a transaction
 * holds a snapshot, requests run under a savepoint, so that an error in one
 * does not end it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "remote/conversation.h"
#include "remote/hosts.h"

/* Rows come singly where libpq cannot gather them. */
#ifdef LIBPQ_HAS_CHUNK_MODE
#define StreamRows(conn) PQsetChunkedRowsMode(conn, 64)
#else
#define StreamRows(conn) PQsetSingleRowMode(conn)
#endif

/* libpq's buffers never shrink, so we keep none that has grown past this. */
#define MAX_KEPT_BUFFER ((size_t) 1024 * 1024)

typedef enum Answer
{
	ANSWER_BEGIN,
	ANSWER_SERVER,
	ANSWER_SNAPSHOT,
	ANSWER_SETUP, /* of no interest, but an error loses the node */
	ANSWER_ROWS,
	ANSWER_WRITES,
	ANSWER_OTHER, /* of no interest, and an error is the request's */
	ANSWER_SYNC
} Answer;

/* The commands around a request's own, which a session may have prepared. */
typedef enum Routine
{
	ROUTINE_BEGIN,
	ROUTINE_WRITES,
	ROUTINE_ROLLBACK
} Routine;

static const struct
{
	const char *name;
	const char *sql;
} routines[] = {
	/* A standby refuses a transaction that is serializable by default. */
	[ROUTINE_BEGIN] = {"scheduler_begin",
					   "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"},
	[ROUTINE_WRITES] = {"scheduler_writes",
						"SELECT pg_catalog.pg_current_xact_id_if_assigned()"},
	[ROUTINE_ROLLBACK] = {"scheduler_rollback", "ROLLBACK"}};

static const char *const server_sql =
	"SELECT pg_catalog.pg_backend_pid(),"
	" pg_catalog.current_setting('max_connections'),"
	" pg_catalog.current_setting('superuser_reserved_connections')";

Conversation *
CreateConversation(const Login *login, Permit *permit)
{
	Conversation *conversation = palloc0(sizeof(Conversation));

	conversation->login = login;
	conversation->permit = permit;
	return conversation;
}

static void
RestartClock(Conversation *conversation)
{
	conversation->heard_at = GetCurrentTimestamp();
	conversation->checked_at = 0;
}

static void
WaitFor(Conversation *conversation, uint32 events)
{
	conversation->socket_changed |= events != conversation->events;
	conversation->events = events;
}

void
FailConversation(Conversation *conversation, Failure *failure)
{
	conversation->phase = PHASE_FAILED;
	conversation->failure = failure;
}

/* Make a new connection, in place of any that there is. */
static void
Dial(Conversation *conversation)
{
	if (conversation->connection != NULL)
	{
		conversation->connection->permit = NULL;
		CloseConnection(conversation->connection);
		conversation->connection = NULL;
	}
	conversation->connection =
		OpenConnection(conversation->login, conversation->permit);
	conversation->phase = PHASE_CONNECTING;
	conversation->reused = conversation->served = false;
	conversation->sending = conversation->broken = false;
	conversation->due = NIL;
	conversation->events = WL_SOCKET_WRITEABLE;
	conversation->socket_changed = true;
	RestartClock(conversation);
	if (PQstatus(conversation->connection->conn) == CONNECTION_BAD)
		FailConversation(conversation,
						 FailureOfLogin(conversation->connection->conn));
}

void
Connect(Conversation *conversation)
{
	if (conversation->permit != NULL)
		conversation->connection =
			TakeKeptConnection(conversation->login, conversation->permit);
	if (conversation->connection == NULL)
	{
		Dial(conversation);
		return;
	}
	conversation->phase = PHASE_READY;
	conversation->reused = true;
	WaitFor(conversation, WL_SOCKET_READABLE);
}

bool
ConnectElsewhere(Conversation *conversation)
{
	Login *others =
		LoginToOtherHosts(conversation->login, conversation->connection->conn);

	if (others == NULL)
		return false;
	conversation->login = others;
	Dial(conversation);
	return true;
}

static void
MoveConnection(Conversation *to, Conversation *from)
{
	to->connection = from->connection;
	to->permit = from->permit;
	to->phase = PHASE_HOLDING;
	to->socket_changed = true;
	from->connection = NULL;
	from->permit = NULL;
}

void
ShareConnection(Conversation *nested, Conversation *outer,
				const char *prelude_sql)
{
	MoveConnection(nested, outer);
	nested->events = WL_SOCKET_READABLE;
	nested->served = nested->holds_snapshot = true;
	nested->prelude_sql = prelude_sql;
	nested->twin = outer;
	outer->twin = nested;
	outer->phase = PHASE_SHARED;
}

/* If the outer one ends first, the nested one keeps the connection. */
static void
LeaveTwin(Conversation *conversation)
{
	static Failure ended = {FAILURE_DOWN, ERRCODE_CONNECTION_FAILURE,
							"a nested statement ended its only connection"};
	Conversation  *twin = conversation->twin;

	twin->twin = conversation->twin = NULL;
	if (twin->phase != PHASE_SHARED)
		return;
	if (conversation->phase == PHASE_HOLDING)
		MoveConnection(twin, conversation);
	else
		FailConversation(twin, &ended);
}

static void
Lose(Conversation *conversation, Failure *failure)
{
	/* A connection that died while it was kept says nothing about the node. */
	if (conversation->reused)
		Dial(conversation);
	else
		FailConversation(conversation, failure);
}

static void
LoseSocket(Conversation *conversation)
{
	Lose(conversation,
		 MakeFailure(FAILURE_DOWN,
					 PQerrorMessage(conversation->connection->conn)));
}

static void
PollConnection(Conversation *conversation)
{
	PGconn					 *conn = conversation->connection->conn;
	PostgresPollingStatusType status = PQconnectPoll(conn);

	/* libpq may have moved on to another address. */
	conversation->socket_changed = true;
	conversation->reached |= status == PGRES_POLLING_READING;
	conversation->events = status == PGRES_POLLING_WRITING ? WL_SOCKET_WRITEABLE
														   : WL_SOCKET_READABLE;
	if (status == PGRES_POLLING_FAILED)
		FailConversation(conversation, FailureOfLogin(conn));
	else if (status == PGRES_POLLING_OK)
	{
		CheckPasswordWasUsed(conversation->login, conn);
		conversation->phase = PHASE_READY;
		if (PQsetnonblocking(conn, true) != 0 || !PQenterPipelineMode(conn))
			LoseSocket(conversation);
	}
}

static void
Expect(Conversation *conversation, Answer answer, bool sent)
{
	/* Flush reports this, once the caller has finished with the connection. */
	conversation->broken |= !sent;
	conversation->due = lappend_int(conversation->due, answer);
}

static void
Send(Conversation *conversation, Answer answer, const char *sql)
{
	Expect(conversation, answer,
		   PQsendQueryParams(conversation->connection->conn, sql, 0, NULL, NULL,
							 NULL, NULL, 0));
}

static void
PrepareRoutines(Conversation *conversation)
{
	for (int i = 0; i < lengthof(routines); i++)
		Expect(conversation, ANSWER_SETUP,
			   PQsendPrepare(conversation->connection->conn, routines[i].name,
							 routines[i].sql, 0, NULL));
	conversation->connection->prepared = true;
}

static void
SendRoutine(Conversation *conversation, Answer answer, Routine routine)
{
	if (conversation->connection->prepared)
		Expect(conversation, answer,
			   PQsendQueryPrepared(conversation->connection->conn,
								   routines[routine].name, 0, NULL, NULL, NULL,
								   0));
	else
		Send(conversation, answer, routines[routine].sql);
}

static void
SendSync(Conversation *conversation)
{
	Expect(conversation, ANSWER_SYNC,
		   PQpipelineSync(conversation->connection->conn));
}

static const char *
UndoSql(const Conversation *conversation)
{
	return conversation->holds_snapshot ? "ROLLBACK TO request" : "ROLLBACK";
}

static bool
LoadNextQuery(Conversation *conversation)
{
	Request *request = conversation->request;

	if (request == NULL || request->failure != NULL)
		return false;
	if (request->load_query == NULL)
		return conversation->nsent == 0;
	return request->load_query(request, conversation->nsent);
}

static void
SendQuery(Conversation *conversation)
{
	const Request *request = conversation->request;
	size_t		   size = 0;

	if (request->settings != NIL)
		Send(conversation, ANSWER_OTHER, SettingsSql(request->settings));
	Expect(conversation, ANSWER_ROWS,
		   PQsendQueryParams(conversation->connection->conn, request->sql,
							 request->nparams, request->param_types,
							 request->params, request->param_lengths,
							 request->param_formats, request->binary_rows));
	conversation->nsent++;

	for (int i = 0; request->param_lengths && i < request->nparams; i++)
		size += request->param_lengths[i];
	if (size > MAX_KEPT_BUFFER)
		conversation->connection->worth_keeping = false;
	conversation->unflushed += size + strlen(request->sql);
}

/*
 * Write what the socket takes, and wait for room if there is more.  A request's
 * next query is loaded only when little of the earlier ones is left to write.
 */
static void
Flush(Conversation *conversation)
{
	PGconn *conn = conversation->connection->conn;
	int		unsent = 0;

	while (conversation->sending && !conversation->broken)
	{
		if (conversation->unflushed >= BLCKSZ && (unsent = PQflush(conn)) != 0)
			break;
		if (conversation->unflushed >= BLCKSZ)
			conversation->unflushed = 0;

		CHECK_FOR_INTERRUPTS();
		conversation->sending = LoadNextQuery(conversation);
		if (conversation->sending)
			SendQuery(conversation);
		else
		{
			if (conversation->request && conversation->request->may_write)
				SendRoutine(conversation, ANSWER_WRITES, ROUTINE_WRITES);
			if (conversation->holds_snapshot)
				Send(conversation, ANSWER_OTHER, UndoSql(conversation));
			else
				SendRoutine(conversation, ANSWER_OTHER, ROUTINE_ROLLBACK);
			SendSync(conversation);
		}
	}
	if (unsent == 0)
		unsent = PQflush(conn);

	if (unsent < 0 || conversation->broken)
		LoseSocket(conversation);
	else
		WaitFor(conversation,
				WL_SOCKET_READABLE | (unsent ? WL_SOCKET_WRITEABLE : 0));
}

/*
 * The preamble costs more than a short query, so the session keeps one that
 * comes twice in a row, and then prepares the routines too.  Returns whether it
 * now has this one.
 */
static bool
SettleSession(Conversation *conversation, const Preamble *preamble)
{
	Connection *connection = conversation->connection;
	bool again = !connection->pooled && connection->preamble == preamble->hash;

	if (again != connection->keeps_settings)
	{
		if (!connection->prepared)
			PrepareRoutines(conversation);
		Send(conversation, ANSWER_SETUP,
			 again ? SessionSettingsSql(preamble->settings) : "RESET ALL");
		Send(conversation, ANSWER_SETUP, "COMMIT AND CHAIN");
	}
	connection->preamble = preamble->hash;
	connection->keeps_settings = again;
	return again;
}

static void
SendBegin(Conversation *conversation, Preamble *preamble, const char *snapshot)
{
	bool is_set;

	/* A pooler may queue each transaction anew. */
	if (conversation->connection->pooled)
	{
		conversation->served = false;
		ForcePermit(conversation->permit);
	}
	conversation->phase = PHASE_BEGINNING;
	conversation->pool_fits = 0;
	RestartClock(conversation);
	SendRoutine(conversation, ANSWER_BEGIN, ROUTINE_BEGIN);
	is_set = SettleSession(conversation, preamble);
	if (snapshot != NULL)
		Send(conversation, ANSWER_SETUP,
			 psprintf("SET TRANSACTION SNAPSHOT %s",
					  quote_literal_cstr(snapshot)));
	if (!conversation->reused && !conversation->served)
		Send(conversation, ANSWER_SERVER, server_sql);
	if (!is_set)
		Send(conversation, ANSWER_SETUP, PreambleSql(preamble));
}

void
SendSnapshot(Conversation *conversation, Preamble *preamble,
			 const char *snapshot)
{
	conversation->holds_snapshot = true;
	SendBegin(conversation, preamble, snapshot);
	if (snapshot == NULL)
		Send(conversation, ANSWER_SNAPSHOT,
			 "SELECT pg_catalog.pg_export_snapshot()");
	Send(conversation, ANSWER_SETUP, "SAVEPOINT request");
	SendSync(conversation);
	Flush(conversation);
}

static void
StartQueries(Conversation *conversation, Request *request)
{
	request->begun_at = conversation->heard_at;
	request->encoding =
		PQparameterStatus(conversation->connection->conn, "server_encoding");
	conversation->request = request;
	conversation->nsent = 0;
	conversation->unflushed = 0;
	conversation->sending = true;
	if (conversation->prelude_sql != NULL)
		Send(conversation, ANSWER_OTHER, conversation->prelude_sql);
	Flush(conversation);
}

/*
 * BEGIN is answered before the query starts.  That tells a frozen node from a
 * long query, and a dead connection from a query that kills its session.
 */
void
SendTransaction(Conversation *conversation, Preamble *preamble,
				Request *request)
{
	SendBegin(conversation, preamble, NULL);
	conversation->broken |= !PQsendFlushRequest(conversation->connection->conn);
	StartQueries(conversation, request);
}

static void
StartWorking(Conversation *conversation)
{
	conversation->phase = PHASE_WORKING;
	RestartClock(conversation);
}

void
SendRequest(Conversation *conversation, Request *request)
{
	StartWorking(conversation);
	StartQueries(conversation, request);
}

static void
SendAlone(Conversation *conversation, const char *sql)
{
	StartWorking(conversation);
	Send(conversation, ANSWER_SETUP, sql);
	SendSync(conversation);
	Flush(conversation);
}

void
SendPing(Conversation *conversation)
{
	SendAlone(conversation, "SELECT");
}

void
SendRollback(Conversation *conversation)
{
	conversation->holds_snapshot = false;
	SendAlone(conversation, "ROLLBACK");
}

/* A pooler makes up the process ID that it gives at login. */
static void
LearnAboutServer(Conversation *conversation, const PGresult *row)
{
	Connection *connection = conversation->connection;

	connection->pooled =
		pg_strtoint32(PQgetvalue(row, 0, 0)) != PQbackendPID(connection->conn);
	NoteServer(conversation->permit,
			   pg_strtoint32(PQgetvalue(row, 0, 1)) -
				   pg_strtoint32(PQgetvalue(row, 0, 2)),
			   connection->pooled);
}

static void
HandleError(Conversation *conversation, Answer answer)
{
	Failure *failure = FailureOfResult(conversation->result);

	/* A kept session cannot begin if something has deallocated the routines. */
	if (NodeIsLost(failure) || (answer == ANSWER_BEGIN && conversation->reused))
		Lose(conversation, failure);
	else if (answer <= ANSWER_SETUP)
	{
		failure->kind = FAILURE_LOGIN;
		FailConversation(conversation, failure);
	}
	else if (conversation->request != NULL)
		conversation->request->failure = failure;
}

static void
HandleRows(Conversation *conversation, ExecStatusType status)
{
	Request *request = conversation->request;

	if (status == PGRES_COMMAND_OK || status == PGRES_EMPTY_QUERY ||
		status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("statement sent to node \"%s\" is not a query",
					   conversation->login->node_name));
	if (PQresultMemorySize(conversation->result) > MAX_KEPT_BUFFER)
		conversation->connection->worth_keeping = false;
	if (request == NULL)
		return; /* it was canceled */

	request->receive_rows(request, conversation->result);
	if (status == PGRES_TUPLES_OK)
		request->nanswered++;
}

static void
HandleAnswer(Conversation *conversation, Answer answer)
{
	const PGresult *result = conversation->result;
	ExecStatusType	status = PQresultStatus(result);

	if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
		HandleError(conversation, answer);
	else if (status == PGRES_PIPELINE_ABORTED)
		return;
	else if (answer == ANSWER_ROWS)
		HandleRows(conversation, status);
	else if (answer == ANSWER_BEGIN)
	{
		conversation->phase = PHASE_WORKING;
		conversation->reused = false;
		conversation->served = true;
		NoteServed(conversation->permit);
	}
	else if (answer == ANSWER_SERVER)
		LearnAboutServer(conversation, result);
	else if (answer == ANSWER_SNAPSHOT)
		conversation->snapshot = pstrdup(PQgetvalue(result, 0, 0));
	else if (answer == ANSWER_WRITES && !PQgetisnull(result, 0, 0))
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg(
				"query failed on node \"%s\": cannot write in a read-only transaction",
				conversation->login->node_name));
}

/*
 * After an error the node has skipped the rest, our rollback included.  A query
 * could also have put another command in place of the prepared one.
 */
static void
HandleSync(Conversation *conversation)
{
	PGTransactionStatusType status =
		PQtransactionStatus(conversation->connection->conn);

	if (status == PQTRANS_INERROR ||
		(status == PQTRANS_INTRANS && !conversation->holds_snapshot))
	{
		Send(conversation, ANSWER_SETUP, UndoSql(conversation));
		SendSync(conversation);
	}
	else
		conversation->phase =
			conversation->holds_snapshot ? PHASE_HOLDING : PHASE_READY;
}

static bool
AnswerIsDue(const Conversation *conversation)
{
	return conversation->due != NIL && AwaitsNode(conversation);
}

static void
ReadAnswers(Conversation *conversation)
{
	while (AnswerIsDue(conversation))
	{
		PGconn *conn = conversation->connection->conn;
		Answer	answer = linitial_int(conversation->due);

		/* This fails, harmlessly, if the query was skipped after an error. */
		if (answer == ANSWER_ROWS && !conversation->streaming)
			(void) StreamRows(conn);
		conversation->streaming = answer == ANSWER_ROWS;
		if (PQisBusy(conn))
			return;

		CHECK_FOR_INTERRUPTS();
		conversation->result = PQgetResult(conn);
		if (conversation->result == NULL)
		{
			conversation->due = list_delete_first(conversation->due);
			conversation->streaming = false;
		}
		else if (PQresultStatus(conversation->result) == PGRES_PIPELINE_SYNC)
		{
			conversation->due = list_delete_first(conversation->due);
			HandleSync(conversation);
		}
		else
			HandleAnswer(conversation, answer);
		PQclear(conversation->result);
		conversation->result = NULL;
	}
}

void
AdvanceConversation(Conversation *conversation)
{
	if (conversation->phase == PHASE_CONNECTING)
		PollConnection(conversation);
	/* One read at a time, so that a fast node cannot starve the others. */
	else if (!PQconsumeInput(conversation->connection->conn))
		LoseSocket(conversation);
	else
	{
		ReadAnswers(conversation);
		if (conversation->phase == PHASE_BEGINNING ||
			conversation->phase == PHASE_WORKING)
			Flush(conversation);
	}
	RestartClock(conversation);
}

void
EndConversation(Conversation *conversation)
{
	PQclear(conversation->result);
	if (conversation->twin != NULL)
		LeaveTwin(conversation);
	if (conversation->connection == NULL)
	{
		if (conversation->permit != NULL)
			(void) ReturnPermit(conversation->permit);
	}
	else if (conversation->phase == PHASE_READY &&
			 conversation->permit != NULL &&
			 (conversation->served || conversation->reused))
		KeepConnection(conversation->connection);
	else
		CloseConnection(conversation->connection);
	pfree(conversation);
}

void
StartParting(Conversation *conversation)
{
	if (conversation->phase == PHASE_HOLDING && conversation->twin == NULL)
		StartRollback(conversation->connection);
	else if (conversation->phase == PHASE_WORKING)
		HangUp(conversation->connection);
}

void
FinishParting(Conversation *conversation, TimestampTz deadline)
{
	if (conversation->phase == PHASE_WORKING)
		AwaitHangUp(conversation->connection, deadline);
	else if (conversation->phase == PHASE_HOLDING &&
			 conversation->twin == NULL &&
			 AwaitRollback(conversation->connection, deadline))
		conversation->phase = PHASE_READY;
	EndConversation(conversation);
}
