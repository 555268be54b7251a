/*
 * login.h
 *	  How the current user may connect to a node.
 */
#ifndef SCHEDULER_REMOTE_LOGIN_H
#define SCHEDULER_REMOTE_LOGIN_H

#include "libpq-fe.h"

#include "remote/budget.h"

typedef struct Login
{
	const char	*node_name;
	const char	*server_name;
	Oid			 mapping_id; /* the user mapping, which implies the server */
	uint64		 generation; /* LoginGeneration() when it was looked up */
	NodeKey		 key;
	const char **keywords; /* for libpq; never shown to anyone */
	const char **values;
	bool		 needs_password;	/* must the node have asked for it? */
	bool		 keeps_connections; /* the server's keep_connections */
} Login;

extern uint64 LoginGeneration(void);
extern Login *LookUpLogin(const char *node_name, const char *server_name);
extern Login *LookUpLoginAs(Oid role, const char *node_name,
							const char *server_name);
extern Login *CopyLogin(const Login *login);
extern void	  CheckPasswordWasUsed(const Login *login, const PGconn *conn);

#endif
