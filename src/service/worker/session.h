/*
 * session.h
 *	  What the service does for one connected backend.
 */
#ifndef SCHEDULER_SERVICE_WORKER_SESSION_H
#define SCHEDULER_SERVICE_WORKER_SESSION_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

typedef struct Session Session;

typedef enum Answer
{
	ANSWER_NONE,  /* the request has no reply */
	ANSWER_READY, /* the reply is written */
	ANSWER_LATER  /* try ResumeRequest when something has happened */
} Answer;

extern Session *OpenSession(Oid database);
extern void		CloseSession(Session *session, bool reply_lost);

/* These turn an error into a reply. */
extern Answer HandleRequest(Session *session, StringInfo request,
							StringInfo reply);
extern Answer ResumeRequest(Session *session, StringInfo reply);

/* When a request that was answered ANSWER_LATER stops waiting. */
extern TimestampTz RequestDeadline(const Session *session);

#endif
