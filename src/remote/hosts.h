/*
 * hosts.h
 *	  Choosing among the hosts of a foreign server that lists several.
 */
#ifndef SCHEDULER_REMOTE_HOSTS_H
#define SCHEDULER_REMOTE_HOSTS_H

#include "remote/login.h"

/* A copy of the login that leads only to where "conn" has connected. */
extern Login *LoginToSameHost(const Login *login, const PGconn *conn);

/* A copy without the host that "conn" is trying, or NULL if none is left. */
extern Login *LoginToOtherHosts(const Login *login, const PGconn *conn);

#endif
