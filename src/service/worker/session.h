/*
 * session.h
 *	  What the service does for one connected backend.
 */
#ifndef SCHEDULER_SERVICE_WORKER_SESSION_H
#define SCHEDULER_SERVICE_WORKER_SESSION_H

#include "lib/stringinfo.h"

typedef struct Session Session;

/* "owner" becomes that of its Sleeper. */
extern Session *OpenSession(Oid database, void *owner);
extern void		CloseSession(Session *session, bool reply_lost);

/*
 * These return whether they wrote a reply, which may be an error.  A command
 * that has one but must wait goes to sleep; resume it when it is woken.
 */
extern bool HandleCommand(Session *session, StringInfo command,
						  StringInfo reply);
extern bool ResumeCommand(Session *session, StringInfo reply);

#endif
