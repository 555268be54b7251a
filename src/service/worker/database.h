/*
 * database.h
 *	  The service's state for one database: its runtime and its nodes.
 */
#ifndef SCHEDULER_SERVICE_WORKER_DATABASE_H
#define SCHEDULER_SERVICE_WORKER_DATABASE_H

#include "service/protocol.h"

/* What the service keeps in RunNode.owner. */
typedef struct NodeWorkers
{
	int			idle;	   /* calls asleep in take */
	TimestampTz last_take; /* or DT_NOEND */
} NodeWorkers;

typedef struct QueryList
{
	dlist_head queries; /* of LiveQuery, oldest first */
	int		   count;
	int64	   splits;
	int64	   bytes;
} QueryList;

typedef struct Database
{
	dlist_node	  link;
	Oid			  oid;
	int			  sessions;
	MemoryContext context;
	Runtime		 *runtime;

	/* The latest committed nodes, as some backend passed them on. */
	MemoryContext nodes_context;
	Topology	 *topology;
	ClusterNode	 *nodes_by_name;
	Oid			  nodes_table;
	uint64		  node_stamp; /* 0 if they may be out of date */
	NodesVersion  version;
	uint32		  asked;  /* version.announced when a sleeper was last asked */
	uint32		  heeded; /* the same when the nodes were last read */

	HTAB	 *queries; /* of LiveQuery */
	QueryList live;
	QueryList history;
	QueryList private_history; /* apart, as it turns over much faster */
} Database;

/* All of them. */
extern dlist_head databases;

extern void		 InitDatabases(const Options *settings);
extern Database *GetDatabase(Oid oid);

/* Does what has fallen due; call it again by the deadline. */
extern void		   AdvanceDatabases(bool nodes_changed);
extern TimestampTz NextDatabaseDeadline(void);

/* The two ends of REPLY_NEED_NODES. */
extern void AskForNodes(Database *database, StringInfo reply);
extern void SetNodes(Database *database, StringInfo request, StringInfo reply);

/* Raises an error if there is none. */
extern RunNode *GetNode(Database *database, const char *name);

/* The runtime's time, which never goes back, and the way from it. */
extern int64	   RuntimeClock(TimestampTz now);
extern TimestampTz WallClock(int64 time);
#define RuntimeNow() RuntimeClock(GetCurrentTimestamp())

#endif
