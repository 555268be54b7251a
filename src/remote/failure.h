/*
 * failure.h
 *	  What went wrong on a node, and whether another replica could do better.
 */
#ifndef SCHEDULER_REMOTE_FAILURE_H
#define SCHEDULER_REMOTE_FAILURE_H

#include "libpq-fe.h"

typedef enum FailureKind
{
	FAILURE_QUERY,	 /* the query's own error: any replica would raise it */
	FAILURE_REPLICA, /* this replica's error; the node serves other requests */

	/* The rest lose the node for the statement. */
	FAILURE_DOWN, /* unreachable, silent, or it ended our session */
	FAILURE_BUSY, /* alive, but it has no connection to spare */
	FAILURE_LOGIN /* alive, but not for this user or with these settings */
} FailureKind;

typedef struct Failure
{
	FailureKind kind;
	int			sqlerrcode;
	const char *message;
	const char *detail; /* or NULL, like hint and context */
	const char *hint;
	const char *context;
} Failure;

static inline bool
NodeIsLost(const Failure *failure)
{
	return failure->kind >= FAILURE_DOWN;
}

extern Failure *MakeFailure(FailureKind kind, const char *message);
extern Failure *FailureOfResult(const PGresult *error);
extern Failure *FailureOfLogin(const PGconn *conn);

/* Raises it with its SQLSTATE and the node's name.  "sql" may be NULL. */
extern void RaiseFailure(const Failure *failure, const char *node_name,
						 const char *sql) __attribute__((noreturn));

#endif
