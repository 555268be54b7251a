/*
 * topology.h
 *	  Nodes and shards from the engines' own listings.
 */
#ifndef IMPORT_TOPOLOGY_H
#define IMPORT_TOPOLOGY_H

#include "nodes/pg_list.h"

/* Where the listing does not say, a number is negative and a string NULL. */
typedef struct ListedNode
{
	int			line;
	int64		id;
	const char *name;
	const char *host;
	int			port;
	int			exchange_port;
	const char *role;
	const char *state;
	int			cores;
	const char *location;
	const char *label; /* "warehouse:NAME" or "tag:NAME" */
	bool		shows_blacklisting;
} ListedNode;

/* One row of a listing of tablets; a number that it lacks is negative. */
typedef struct ListedReplica
{
	int64 shard_id;
	int64 node_id; /* negative for a shard with no replica */
	int64 partition_id;
	int64 version;
	int64 bytes;
	int64 row_count;
	int	  line;
	bool  healthy;
	bool  building; /* by a schema change, for a tablet not yet in use */
	bool  cached;	/* the node only caches a tablet in shared storage */
} ListedReplica;

/* Returns ListedNodes. */
extern List *ReadNodeListing(const text *source);

/* Sorted by shard and then node, with no pair twice. */
extern ListedReplica *ReadReplicaListing(const text *source, int *count);

/* How many of these, from the first on, are of one tablet */
extern int CountTabletReplicas(const ListedReplica *replicas, int count);

#endif
