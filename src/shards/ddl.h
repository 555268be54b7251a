/*
 * ddl.h
 *	  Which commands on a sharded table would have to reach its shards.
 */
#ifndef SCHEDULER_SHARDS_DDL_H
#define SCHEDULER_SHARDS_DDL_H

#include "nodes/nodes.h"

extern bool ConcernsShards(const Node *command);

#endif
