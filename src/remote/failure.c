/*
 * failure.c
 *	  Classing a node's errors, and raising them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "remote/failure.h"

#define SQLSTATE_LENGTH 5

static int
ParseSqlstate(const char *state)
{
	return MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
}

/*
 * Copy the first line of a message of libpq's; the others are advice.  Until a
 * session has started, a node writes in an encoding of its own choice.
 */
static char *
FirstLine(const char *message)
{
	char *line = pnstrdup(message, strcspn(message, "\n"));

	if (!pg_verifymbstr(line, (int) strlen(line), true))
	{
		for (char *c = line; *c; c++)
			*c = IS_HIGHBIT_SET(*c) ? '?' : *c;
	}
	return line;
}

Failure *
MakeFailure(FailureKind kind, const char *message)
{
	Failure *failure = palloc0(sizeof(Failure));

	failure->kind = kind;
	failure->sqlerrcode = ERRCODE_CONNECTION_FAILURE;
	failure->message = FirstLine(message);
	return failure;
}

/*
 * Could the error come from a server's state, settings or schema, and not from
 * the query and the rows?  A wrong "yes" only costs another attempt.
 */
static bool
MayDependOnReplica(int sqlerrcode)
{
	switch (ERRCODE_TO_CATEGORY(sqlerrcode))
	{
		case ERRCODE_CONNECTION_EXCEPTION:
		case ERRCODE_FEATURE_NOT_SUPPORTED: /* as during recovery */
		case ERRCODE_INVALID_SCHEMA_NAME:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
		case MAKE_SQLSTATE('7', '2', '0', '0', '0'): /* snapshot too old */
		case ERRCODE_CONFIG_FILE_ERROR:
		case ERRCODE_FDW_ERROR:
		case ERRCODE_INTERNAL_ERROR:
			return true;
		default:
			return sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
				   sqlerrcode == ERRCODE_UNDEFINED_TABLE ||
				   sqlerrcode == ERRCODE_UNDEFINED_COLUMN ||
				   sqlerrcode == ERRCODE_UNDEFINED_FUNCTION ||
				   sqlerrcode == ERRCODE_UNDEFINED_OBJECT ||
				   sqlerrcode == ERRCODE_STATEMENT_TOO_COMPLEX;
	}
}

static char *
CopyField(const PGresult *error, int field)
{
	const char *value = PQresultErrorField(error, field);

	return value ? pstrdup(value) : NULL;
}

/* Anything but a plain ERROR has ended the session, or is libpq's own. */
Failure *
FailureOfResult(const PGresult *error)
{
	const char *severity =
		PQresultErrorField(error, PG_DIAG_SEVERITY_NONLOCALIZED);
	const char *state = PQresultErrorField(error, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY);
	Failure	   *failure;

	if (severity == NULL || strcmp(severity, "ERROR") != 0 || message == NULL ||
		state == NULL || strlen(state) != SQLSTATE_LENGTH)
		return MakeFailure(FAILURE_DOWN,
						   message ? message : PQresultErrorMessage(error));

	failure = palloc(sizeof(Failure));
	failure->sqlerrcode = ParseSqlstate(state);
	failure->kind = MayDependOnReplica(failure->sqlerrcode) ? FAILURE_REPLICA
															: FAILURE_QUERY;
	failure->message = pstrdup(message);
	failure->detail = CopyField(error, PG_DIAG_MESSAGE_DETAIL);
	failure->hint = CopyField(error, PG_DIAG_MESSAGE_HINT);
	failure->context = CopyField(error, PG_DIAG_CONTEXT);
	return failure;
}

/* The SQLSTATE in a verbose message, as in "FATAL:  53300: ", or NULL. */
static const char *
FindSqlstate(const char *message)
{
	for (const char *c = message; (c = strstr(c, ":  ")) != NULL;)
	{
		c += strlen(":  ");
		if (strspn(c, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") ==
				SQLSTATE_LENGTH &&
			strncmp(c + SQLSTATE_LENGTH, ": ", 2) == 0)
			return c;
	}
	return NULL;
}

/* PgBouncer has one SQLSTATE for everything, so its words have to do. */
static FailureKind
KindOfRefusal(int sqlerrcode, const char *message, const PGconn *conn)
{
	if (sqlerrcode == ERRCODE_TOO_MANY_CONNECTIONS ||
		strstr(message, "no more connections allowed") != NULL)
		return FAILURE_BUSY;
	if (ERRCODE_TO_CATEGORY(sqlerrcode) ==
			ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION ||
		sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
		strstr(message, "authentication failed") != NULL ||
		PQconnectionNeedsPassword(conn))
		return FAILURE_LOGIN;
	return FAILURE_DOWN;
}

/*
 * libpq gives a refusal's SQLSTATE only inside its message, and only if that is
 * verbose.  Of several hosts, the first that answered speaks for the node.
 */
Failure *
FailureOfLogin(const PGconn *conn)
{
	const char *message = PQerrorMessage(conn);
	const char *state = FindSqlstate(message);
	const char *line = state;

	if (state == NULL)
		return MakeFailure(KindOfRefusal(0, message, conn), message);
	while (line > message && line[-1] != '\n')
		line--;
	return MakeFailure(KindOfRefusal(ParseSqlstate(state), state, conn),
					   psprintf("%.*s%s", (int) (state - line), line,
								state + SQLSTATE_LENGTH + strlen(": ")));
}

void
RaiseFailure(const Failure *failure, const char *node_name, const char *sql)
{
	ereport(ERROR, errcode(failure->sqlerrcode),
			NodeIsLost(failure)
				? errmsg("node \"%s\" failed: %s", node_name, failure->message)
				: errmsg("query failed on node \"%s\": %s", node_name,
						 failure->message),
			failure->detail ? errdetail_internal("%s", failure->detail) : 0,
			failure->hint ? errhint("%s", failure->hint) : 0,
			failure->context ? errcontext("%s", failure->context) : 0,
			sql ? errcontext("remote SQL command: %s", sql) : 0);
}
