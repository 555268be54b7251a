/*
 * ddl.h
 *	  Which commands on a sharded table put it out of step.
 */
#ifndef SCHEDULER_SHARDS_DDL_H
#define SCHEDULER_SHARDS_DDL_H

#include "nodes/nodes.h"

extern bool ConcernsShards(const Node *command);
extern bool RenamesTable(const Node *command);
extern bool ChangesPartitions(const Node *command);

#endif
