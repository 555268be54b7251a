/*
 * connection.h
 *	  This backend's connections to nodes, kept from one call to the next.
 */
#ifndef SCHEDULER_REMOTE_CONNECTION_H
#define SCHEDULER_REMOTE_CONNECTION_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"

#include "remote/login.h"

/* How long we wait for nodes to end our transactions or sessions. */
#define PARTING_TIMEOUT_MS 500

typedef struct Connection
{
	PGconn	  *conn;
	Permit	  *permit;	   /* NULL for a probe */
	Oid		   mapping_id; /* whose login opened it */
	uint64	   generation; /* that login's */
	bool	   pooled;	   /* does it lead to a pooler? */
	bool	   worth_keeping;
	uint64	   preamble;	   /* the hash of its last transaction's, or 0 */
	bool	   keeps_settings; /* has its session been given any? */
	bool	   prepared;	   /* has it prepared the routines? */
	dlist_node link;		   /* in the list of kept connections, while idle */
} Connection;

/* Are so many file descriptors free, if kept connections give theirs up? */
extern bool FreeDescriptors(int count);

/* If these return a connection, it has taken over the permit. */
extern Connection *TakeKeptConnection(const Login *login, Permit *permit);
extern Connection *OpenConnection(const Login *login, Permit *permit);

/* The rest never throw. */
extern void KeepConnection(Connection *connection);
extern void CloseConnection(Connection *connection);

/* Waits for something to read, deaf to interrupts.  False at the deadline. */
extern bool AwaitInput(const Connection *connection, TimestampTz deadline);

extern void StartRollback(Connection *connection);
extern bool AwaitRollback(Connection *connection, TimestampTz deadline);
extern void HangUp(Connection *connection);
extern void AwaitHangUp(Connection *connection, TimestampTz deadline);

#endif
