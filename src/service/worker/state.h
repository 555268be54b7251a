/*
 * state.h
 *	  What the service keeps for one database, beside its runtime.
 *
 * Each file of this folder calls only those that come after it here:
 *
 *	 server		the process, and its ends of the channels
 *	 session	one backend's commands
 *	 database	making, advancing and forgetting a Database
 *	 listing	the views' rows
 *	 node		the committed nodes
 *	 lease, private		attempts that workers hold, and that submitters do
 *	 query		a query's life, from submission to history
 *	 quota, group		what a role may have, and what a resource group may run
 *	 addresses, paths, sleep, clock
 */
#ifndef SCHEDULER_SERVICE_WORKER_STATE_H
#define SCHEDULER_SERVICE_WORKER_STATE_H

#include "lib/ilist.h"
#include "utils/hsearch.h"

#include "runtime/status.h"
#include "service/protocol.h"

typedef struct Database
{
	Oid			  oid;
	int			  sessions;
	MemoryContext context;
	Runtime		 *runtime;

	/* The latest committed nodes, as some backend passed them on. */
	MemoryContext nodes_context;
	int			  nnodes;
	ClusterNode	 *nodes; /* by name */
	Oid			  nodes_table;
	uint64		  node_stamp; /* 0 if they may be out of date */
	NodesVersion  version;
	uint32		  asked;  /* version.announced when a sleeper was last asked */
	uint32		  heeded; /* the same when the nodes were last read */

	HTAB *queries; /* of LiveQuery */

	dlist_head quotas; /* of the roles that have queries */
	int64	   history_bytes;
	bool	   history_grew;

	HTAB	  *groups;	   /* those that have live queries */
	dlist_head due_groups; /* that may be able to admit one */
} Database;

/* The owner of a committed node's RunNode. */
typedef struct LiveNode
{
	dlist_head	sleepers;  /* in take */
	TimestampTz last_take; /* or DT_NOEND */
} LiveNode;

/* The owner of a RunQuery. */
typedef struct LiveQuery
{
	pg_uuid_t  id; /* the hash key */
	Oid		   owner;
	Database  *database;
	RunQuery  *run;
	dlist_head sleepers; /* until it starts or ends */

	const QueryPlan *plan;
	const Options	*options;
	MemoryContext	 context;

	struct OpenQuery *open;	 /* while its submitter does the work; private.c */
	struct PathSet	**paths; /* by scan; NULL until splits are added */

	/* For quota.c */
	struct Quota	 *quota;
	struct QueryList *list;
	dlist_node		  link;
	int64			  all_splits; /* that it has ever had */
	int64			  splits;	  /* as its list counts them, like bytes */
	int64			  bytes;

	/* For group.c */
	char		  group_name[NAMEDATALEN];
	struct Group *group; /* NULL once it has ended */
	bool		  queued;
	dlist_node	  queue_link;
} LiveQuery;

#endif
