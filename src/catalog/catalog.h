/*
 * catalog.h
 *	  From the topology tables to a snapshot that scheduling can use.
 */
#ifndef SCHEDULER_CATALOG_CATALOG_H
#define SCHEDULER_CATALOG_CATALOG_H

#include "lib/stringinfo.h"

#include "model/topology.h"

/* Defines the cache's setting; called when the library is loaded. */
extern void InitCatalog(void);

/*
 * The nodes and the named relations, as the active snapshot sees them, after
 * checking privileges.  A name like catalog:schema:table that is not found is
 * tried again as schema.table, and then as table; a map is NULL if that fails
 * too.  The result is valid until the current memory context is reset.
 *
 * Foreign keys can be switched off, so a map may name a node that is missing.
 */
extern Topology *LoadTopology(const char *const *relations, int nrelations);

/* The same for a query on sharded tables, which needs no grant on ours. */
extern Topology *LoadTopologyUnchecked(const char *const *relations,
									   int				  nrelations);

/*
 * The nodes as last committed, whatever the caller's snapshot, privileges and
 * own changes.  Equal stamps mean equal nodes, except that 0 means nothing.
 * The topology is NULL while this transaction has the table to itself, as it
 * does after TRUNCATE.
 */
extern uint64	 CommittedNodeStamp(void);
extern Topology *LoadCommittedNodes(uint64 *stamp);

extern Oid NodesTableOid(void);

/*
 * A flat image, for a process that reads no table.  Reading advances the
 * buffer's cursor, and copies everything into the current memory context.
 */
extern void		 WriteTopology(StringInfo buffer, const Topology *topology);
extern Topology *ReadTopology(StringInfo buffer);

#endif
