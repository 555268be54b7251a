/*
 * connection.h
 *	  This backend's connections to nodes, kept from one call to the next.
 */
#ifndef SCHEDULER_REMOTE_CONNECTION_H
#define SCHEDULER_REMOTE_CONNECTION_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"

#include "remote/login.h"

typedef struct Connection
{
	PGconn	  *conn;
	Oid		   mapping_id; /* whose login opened it */
	uint64	   generation; /* that login's */
	dlist_node link;	   /* in the list of kept connections, while idle */
} Connection;

extern bool		   HasKeptConnection(const Login *login);
extern Connection *TakeKeptConnection(const Login *login);
extern Connection *OpenConnection(const Login *login);
extern void		   KeepConnection(Connection *connection);
extern void		   CloseConnection(Connection *connection);

extern void HangUp(Connection *connection);
extern void AwaitHangUp(Connection *connection, TimestampTz deadline);

#endif
