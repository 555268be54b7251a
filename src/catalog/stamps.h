/*
 * stamps.h
 *	  Telling which version of the catalog a snapshot sees.
 */
#ifndef SCHEDULER_CATALOG_STAMPS_H
#define SCHEDULER_CATALOG_STAMPS_H

#include "utils/rel.h"
#include "utils/snapshot.h"

/* The relation id that the node list is stamped under; sharing it is safe. */
#define NODE_LIST_ID PG_INT64_MIN

/* Equal versions mean equal rows, except for this one. */
#define NO_VERSION 0

/* Records that the current transaction has changed a relation's rows. */
extern void StampRelation(int64 relation_id);

/* Covers the changes that stamps miss: rewrites, and a trigger turned off. */
extern uint64 TableVersion(Relation table, Snapshot snapshot);

/* The version of a relation's rows, in tables that have the given version. */
extern uint64 StampedVersion(int64 relation_id, uint64 table_version,
							 Snapshot snapshot);

/*
 * A number that stays the same for as long as successive snapshots are bound
 * to see the same versions, so that they need not be read again.
 */
extern uint64 SnapshotEra(Snapshot snapshot);

#endif
