/*
 * foreign_tables.h
 *	  Where writes through postgres_fdw leave the nodes' shards behind.
 */
#ifndef SCHEDULER_EXECUTE_FOREIGN_TABLES_H
#define SCHEDULER_EXECUTE_FOREIGN_TABLES_H

#include "model/topology.h"

/* A foreign table that this transaction may have written, or InvalidOid. */
extern Oid	WrittenForeignTable(void);
extern void WarnOfUnseenWrites(void);

/* Does some shard lie on two nodes, not counting standbys? */
extern bool HasCopies(const Topology *topology, const ShardMap *map);

/*
 * The map with each replica marked unhealthy that its source table does not
 * write to.  It is an error if that leaves a shard with none.
 */
extern const ShardMap *WithoutCopies(const Topology *topology,
									 const ShardMap *map);

#endif
