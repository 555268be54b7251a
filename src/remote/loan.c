/*
 * loan.c
 *	  Waiting for one node at a time, on a connection that may write.
 *
 * A loan leaves libpq's pipeline mode, in which COPY does not work.  It has no
 * node_timeout, since building an index can rightly be silent for hours.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "remote/fanout.h"
#include "remote/hosts.h"
#include "remote/loan.h"
#include "remote/question.h"
#include "remote/settings.h"

/* It lives in a context of its own, since it may outlive the caller's. */
struct Loan
{
	MemoryContext	 context;
	Connection		*connection;
	const Login		*login;	  /* to the host that it is connected to */
	Options			 options; /* only the timeouts are read */
	SubTransactionId borrower;
	char			*sql;	 /* the last command, or NULL */
	PGresult		*result; /* its result, or NULL */
	char			*row;	 /* of a COPY, or NULL */
	dlist_node		 link;
};

static dlist_head loans = DLIST_STATIC_INIT(loans);

/* Never throws. */
void
ReturnConnection(Loan *loan)
{
	Connection *connection = loan->connection;
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PARTING_TIMEOUT_MS);

	dlist_delete(&loan->link);
	PQclear(loan->result);
	PQfreemem(loan->row);
	MemoryContextDelete(loan->context);

	/* Its commands may have changed the session's settings. */
	connection->preamble = 0;
	if (PQtransactionStatus(connection->conn) == PQTRANS_IDLE &&
		PQenterPipelineMode(connection->conn))
		KeepConnection(connection);
	else
	{
		HangUp(connection);
		AwaitHangUp(connection, deadline);
		CloseConnection(connection);
	}
}

/* Subtransactions are numbered as they start, so its children come later. */
static void
ReturnLoansSince(SubTransactionId subtransaction)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &loans)
	{
		Loan *loan = dlist_container(Loan, link, iter.cur);

		if (loan->borrower >= subtransaction)
			ReturnConnection(loan);
	}
}

static void
AtTransactionEnd(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
		event == XACT_EVENT_PREPARE)
		ReturnLoansSince(TopSubTransactionId);
}

static void
AtSubtransactionEnd(SubXactEvent event, SubTransactionId subtransaction,
					SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		ReturnLoansSince(subtransaction);
}

static void
WatchTransactions(void)
{
	static bool watching = false;

	if (watching)
		return;
	RegisterXactCallback(AtTransactionEnd, NULL);
	RegisterSubXactCallback(AtSubtransactionEnd, NULL);
	watching = true;
}

static void
RaiseLostSocket(const Loan *loan)
{
	RaiseFailure(
		MakeFailure(FAILURE_DOWN, PQerrorMessage(loan->connection->conn)),
		loan->login->node_name, loan->sql);
}

static bool
WaitForSocket(const Loan *loan, int events, long timeout)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout);
	int happened;

	(void) FreeDescriptors(1);
	do
	{
		happened = WaitLatchOrSocket(
			MyLatch, events | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			PQsocket(loan->connection->conn),
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline),
			PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	} while (!(happened & (events | WL_TIMEOUT)));
	return (happened & events) != 0;
}

/* Wait for the socket, and read it.  A silent node must answer a new client. */
static void
AwaitNode(Loan *loan, int events)
{
	while (!WaitForSocket(loan, events, loan->options.connect_timeout))
	{
		Question	   probe;
		const Failure *failure;

		InitQuestion(&probe, loan->login, "SELECT", NULL);
		probe.request.urgent = true;
		AskNodes(&probe, 1, &loan->options);
		failure = probe.request.failure;
		if (failure != NULL && failure->kind == FAILURE_DOWN &&
			!WaitForSocket(loan, events, 0))
			RaiseFailure(failure, loan->login->node_name, loan->sql);
	}
	if (!PQconsumeInput(loan->connection->conn))
		RaiseLostSocket(loan);
}

static void
Flush(Loan *loan)
{
	int unsent;

	while ((unsent = PQflush(loan->connection->conn)) > 0)
		AwaitNode(loan, WL_SOCKET_READABLE | WL_SOCKET_WRITEABLE);
	if (unsent < 0)
		RaiseLostSocket(loan);
}

static Loan *
CreateLoan(Fanout *fanout, const Login *login, const Options *options)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler loan", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Loan		 *loan = palloc0(sizeof(Loan));

	loan->context = context;
	loan->options.connect_timeout = options->connect_timeout;
	loan->options.node_timeout = options->connect_timeout;
	loan->borrower = GetCurrentSubTransactionId();
	loan->connection = TakeReservedConnection(fanout, login);
	MemoryContextSetParent(context, TopMemoryContext);
	dlist_push_tail(&loans, &loan->link);

	loan->login = LoginToSameHost(login, loan->connection->conn);
	MemoryContextSwitchTo(caller);
	if (!PQexitPipelineMode(loan->connection->conn))
		RaiseLostSocket(loan);
	return loan;
}

static List *
CreateLoans(Fanout *fanout, List *logins, const Options *options)
{
	List	 *created = NIL;
	ListCell *cell;

	ReserveForLoans(fanout, logins);
	foreach(cell, logins)
	{
		const Login	  *login = lfirst(cell);
		const Failure *failure = NodeFailure(fanout, login);

		if (failure != NULL)
			RaiseFailure(failure, login->node_name, NULL);
	}
	foreach(cell, logins)
		created = lappend(created, CreateLoan(fanout, lfirst(cell), options));
	return created;
}

List *
BorrowConnections(List *logins, const Options *options)
{
	Fanout *fanout = CreateFanout(options, NIL);
	List   *distinct = NIL;
	List *volatile created = NIL;
	ListCell *cell;

	/* A fanout would take two mentions of one Login for one node. */
	foreach(cell, logins)
		distinct = lappend(distinct, CopyLogin(lfirst(cell)));

	WatchTransactions();
	PG_TRY();
	{
		created = CreateLoans(fanout, distinct, options);
	}
	PG_FINALLY();
	{
		CloseFanout(fanout);
	}
	PG_END_TRY();

	foreach(cell, created)
		SendCommand(lfirst(cell), "ROLLBACK", 0, NULL);
	foreach(cell, created)
		(void) AwaitCommand(lfirst(cell));
	return created;
}

Loan *
BorrowConnection(const Login *login, const Options *options)
{
	return linitial(
		BorrowConnections(list_make1(unconstify(Login *, login)), options));
}

void
BeginOnNode(Loan *loan, List *settings)
{
	(void) RunCommand(
		loan, psprintf("BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE; %s",
					   TransactionSettingsSql(settings)));
}

void
SendCommand(Loan *loan, const char *sql, int nparams, const char *const *params)
{
	PGconn *conn = loan->connection->conn;

	if (loan->sql != NULL)
		pfree(loan->sql);
	loan->sql = MemoryContextStrdup(loan->context, sql);
	if (!(nparams == 0 ? PQsendQuery(conn, sql)
					   : PQsendQueryParams(conn, sql, nparams, NULL, params,
										   NULL, NULL, 0)))
		RaiseLostSocket(loan);
	Flush(loan);
}

const PGresult *
AwaitCommand(Loan *loan)
{
	PGconn	*conn = loan->connection->conn;
	Failure *failure = NULL;

	for (;;)
	{
		PGresult	  *result;
		ExecStatusType status;

		while (PQisBusy(conn))
			AwaitNode(loan, WL_SOCKET_READABLE);
		result = PQgetResult(conn);
		if (result == NULL)
			break;
		PQclear(loan->result);
		loan->result = result;

		status = PQresultStatus(result);
		if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT)
			break;
		if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
			failure = FailureOfResult(result);
		if (failure != NULL && NodeIsLost(failure))
			break;
	}
	if (failure != NULL)
		RaiseFailure(failure, loan->login->node_name, loan->sql);
	return loan->result;
}

const PGresult *
RunCommand(Loan *loan, const char *sql)
{
	SendCommand(loan, sql, 0, NULL);
	return AwaitCommand(loan);
}

/* libpq buffers whatever it is given, unless it runs out of memory. */
static void
FlushCopy(Loan *loan, int status)
{
	if (status != 1)
		RaiseLostSocket(loan);
	Flush(loan);
}

void
PutCopyData(Loan *loan, const char *data, int length)
{
	FlushCopy(loan, PQputCopyData(loan->connection->conn, data, length));
}

void
EndCopyData(Loan *loan)
{
	FlushCopy(loan, PQputCopyEnd(loan->connection->conn, NULL));
}

int
GetCopyData(Loan *loan, const char **data)
{
	int length;

	PQfreemem(loan->row);
	loan->row = NULL;
	while ((length = PQgetCopyData(loan->connection->conn, &loan->row, true)) ==
		   0)
		AwaitNode(loan, WL_SOCKET_READABLE);
	if (length < -1)
		RaiseLostSocket(loan);
	*data = loan->row;
	return length;
}
