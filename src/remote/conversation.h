/*
 * conversation.h
 *	  What is said on one connection, taken forward without ever waiting.
 */
#ifndef SCHEDULER_REMOTE_CONVERSATION_H
#define SCHEDULER_REMOTE_CONVERSATION_H

#include "remote/connection.h"
#include "remote/request.h"
#include "remote/settings.h"

typedef enum Phase
{
	PHASE_WAITING,	  /* for its permit */
	PHASE_CONNECTING, /* or logging in */
	PHASE_READY,	  /* outside any transaction */
	PHASE_BEGINNING,  /* BEGIN has not been answered */
	PHASE_WORKING,	  /* other answers are due */
	PHASE_HOLDING,	  /* idle, in a transaction that holds a snapshot */
	PHASE_SHARED,	  /* the same, but a nested statement has the connection */
	PHASE_FAILED
} Phase;

typedef struct Conversation
{
	const Login *login;
	Permit		*permit; /* NULL for a probe */
	Connection	*connection;
	Phase		 phase;
	Failure		*failure; /* in PHASE_FAILED */
	bool		 reached; /* has the node's socket accepted us? */
	bool		 served;  /* has a BEGIN been answered? */
	bool		 reused;  /* was it kept, and has it not answered since? */

	bool  holds_snapshot; /* does the transaction outlast a request? */
	char *snapshot;		  /* the name under which we exported it, or NULL */

	/* While a nested statement has an outer one's connection */
	struct Conversation *twin; /* the other statement's, or NULL */
	const char *prelude_sql; /* gives each request the nested one's settings */

	/* Once nothing is due, a request that is still here has ended. */
	Request *request;
	int		 nsent;		/* of its queries */
	bool	 sending;	/* may more follow? */
	size_t	 unflushed; /* their bytes since libpq's buffer was last empty */
	bool	 broken;	/* has libpq refused a command? */

	List	 *due;		 /* the Answers that the node owes us, in order */
	bool	  streaming; /* is the first of them set to come row by row? */
	PGresult *result;	 /* being read; here so that an error cannot leak it */

	uint32 events;		   /* WL_SOCKET_* to wait for */
	bool   socket_changed; /* set with any change to the socket or the events */
	TimestampTz heard_at;  /* when the present silence began */

	/* The site's notes */
	bool		canceled;	/* is it still running a request that was? */
	TimestampTz checked_at; /* when the silence was last looked into; or 0 */
	int			pool_fits;	/* see silence.c */
} Conversation;

extern Conversation *CreateConversation(const Login *login, Permit *permit);

/* Takes a kept connection, or starts to make one. */
extern void Connect(Conversation *conversation);

/* Takes the connection of one in PHASE_HOLDING, until it ends itself. */
extern void ShareConnection(Conversation *nested, Conversation *outer,
							const char *prelude_sql);

/* Tries another of the server's hosts.  False if there is none. */
extern bool ConnectElsewhere(Conversation *conversation);

/* In PHASE_READY.  "snapshot" is one to import, or NULL to export a new one. */
extern void SendSnapshot(Conversation *conversation, Preamble *preamble,
						 const char *snapshot);
extern void SendTransaction(Conversation *conversation, Preamble *preamble,
							Request *request);
extern void SendPing(Conversation *conversation);

/* In PHASE_HOLDING. */
extern void SendRequest(Conversation *conversation, Request *request);
extern void SendRollback(Conversation *conversation);

/* Does what can be done now that the socket is ready. */
extern void AdvanceConversation(Conversation *conversation);

extern void FailConversation(Conversation *conversation, Failure *failure);

/* Frees it, and keeps its connection if that is ready.  Never throws. */
extern void EndConversation(Conversation *conversation);

/* The same in two steps, which let the node roll back or stop its query. */
extern void StartParting(Conversation *conversation);
extern void FinishParting(Conversation *conversation, TimestampTz deadline);

static inline bool
AwaitsNode(const Conversation *conversation)
{
	return conversation->phase == PHASE_CONNECTING ||
		   conversation->phase == PHASE_BEGINNING ||
		   conversation->phase == PHASE_WORKING;
}

static inline bool
IsIdle(const Conversation *conversation)
{
	return conversation->phase == PHASE_READY ||
		   conversation->phase == PHASE_HOLDING;
}

#endif
