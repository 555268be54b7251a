/*
 * login.h
 *	  How a role may connect to a node.
 */
#ifndef SCHEDULER_REMOTE_LOGIN_H
#define SCHEDULER_REMOTE_LOGIN_H

#include "libpq-fe.h"

#include "remote/budget.h"

typedef struct Login
{
	const char	*node_name;
	const char	*server_name;
	Oid			 role;
	Oid			 mapping_id; /* the user mapping, which implies the server */
	uint64		 generation; /* LoginGeneration() when it was looked up */
	NodeKey		 key;
	const char **keywords; /* for libpq; never shown to anyone */
	const char **values;
	bool		 has_password;
	bool		 needs_password;	/* must the node have asked for it? */
	bool		 keeps_connections; /* the server's keep_connections */
} Login;

extern uint64 LoginGeneration(void);

/* The current user's login, or a role's; or else an error.  Nothing is sent. */
extern Login *LookUpLogin(const char *node_name, const char *server_name);
extern Login *LookUpLoginAs(Oid role, const char *node_name,
							const char *server_name);

/*
 * The login through which postgres_fdw would read a foreign table for the role,
 * or NULL.  That needs no USAGE on the server, so never use it for a user's
 * SQL.
 */
extern Login *FindTableLogin(Oid role, const char *node_name,
							 const char *server_name);

extern Login *CopyLogin(const Login *login);
extern void	  CheckPasswordWasUsed(const Login *login, const PGconn *conn);

#endif
