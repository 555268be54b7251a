/*
 * request.h
 *	  One query on one node, taken forward without ever waiting.
 */
#ifndef SCHEDULER_REMOTE_REQUEST_H
#define SCHEDULER_REMOTE_REQUEST_H

#include "model/options.h"
#include "remote/connection.h"

/* What a request is waiting for, in the order it happens. */
typedef enum RequestStep
{
	STEP_CONNECT,
	STEP_CONFIGURE,
	STEP_BEGIN,
	STEP_QUERY,
	STEP_CHECK_WRITES,
	STEP_ROLLBACK,
	STEP_SYNC,
	STEP_ENDED
} RequestStep;

typedef enum RequestOutcome
{
	REQUEST_SUCCEEDED,
	REQUEST_REFUSED,	   /* no connection was made */
	REQUEST_LOGIN_REFUSED, /* the same, but the node asked for a password */
	REQUEST_LOST		   /* the connection broke, or the node went silent */
} RequestOutcome;

typedef struct Request Request;

/* Gets each batch of rows, and last an empty one. */
typedef void (*RowReceiver)(Request *request, const PGresult *rows);

struct Request
{
	/* Set by InitRequest(); the caller may add parameters. */
	const Login		  *login;
	const char		  *sql; /* NULL for a probe, which only connects */
	int				   nparams;
	const char *const *params;
	RowReceiver		   receive_rows;
	const Options	  *options; /* for the timeouts */

	/* Valid once the step is STEP_ENDED. */
	RequestOutcome outcome;
	char		  *failure;	 /* in words, unless it succeeded */
	TimestampTz	   begun_at; /* when the query was sent */
	TimestampTz	   ended_at;

	RequestStep step;
	Connection *connection;
	bool		reused;	  /* was the connection a kept one? */
	PGresult   *result;	  /* being read; here so that an error cannot leak it */
	uint32		events;	  /* WL_SOCKET_* to wait for */
	bool socket_changed;  /* set with any change to the socket or the events */
	bool reached;		  /* has the node's socket accepted us? */
	TimestampTz heard_at; /* when the present silence began */
	TimestampTz deadline; /* for calling NoteSilence() */
};

extern void InitRequest(Request *request, const Login *login, const char *sql,
						RowReceiver receive_rows, const Options *options);
extern void BeginRequest(Request *request);
extern void AdvanceRequest(Request *request);
extern void NoteSilence(Request *request, TimestampTz now);
extern void AbandonRequest(Request *request, char *failure);
extern void ReleaseRequest(Request *request);

#endif
