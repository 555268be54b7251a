/*
 * servers.h
 *	  The nodes that an execution uses, and what has become of them.
 */
#ifndef SCHEDULER_EXECUTE_SERVERS_H
#define SCHEDULER_EXECUTE_SERVERS_H

#include "execute/program.h"
#include "remote/family.h"
#include "remote/fanout.h"

#define MAX_CONNECTIONS_PER_NODE 64

typedef struct Servers
{
	const Program *program;
	Families	  *families;
	Fanout		  *fanout;		   /* NULL once it is closed */
	bool		   share_snapshot; /* a node's statements all see the same */
	bool		   slots_changed;  /* for the execution to clear */

	/* By NodeIndex */
	Login		  **logins;		  /* NULL for a node that is of no use */
	int			   *slots;		  /* 0 for one that is not in use now */
	const Failure **failures;	  /* how it was lost, or NULL */
	NodeIndex	   *predecessors; /* the server that it replaced, or NO_NODE */
} Servers;

/* Looks up the logins, and chooses among primaries and their standbys. */
extern void PrepareServers(Servers *servers, const Program *program);

/* Raises an error if that has left a shard with no server, saying why. */
extern void RequireServers(const Servers *servers);

/* Takes the snapshots, if the statements are to share them. */
extern void ConnectServers(Servers *servers);

/* Never throws. */
extern void DisconnectServers(Servers *servers);

/* Stops using the node, with a warning.  One of its family may take over. */
extern void LoseNode(Servers *servers, NodeIndex node, const Failure *failure);

/* Stops using the node only if one of its family can take over. */
extern void LeaveNodeForFamily(Servers *servers, NodeIndex node);

/* Raises the runtime's error, saying what became of the nodes concerned. */
extern void RaiseLostWork(const Servers *servers, const Progress *progress)
	__attribute__((noreturn));

#endif
