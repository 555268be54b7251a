/*
 * group.h
 *	  Resource groups: which queries run, and which wait their turn.
 */
#ifndef SCHEDULER_SERVICE_WORKER_GROUP_H
#define SCHEDULER_SERVICE_WORKER_GROUP_H

#include "service/worker/state.h"

typedef struct Group Group;

extern void InitGroups(Database *database);

/* Finds or makes the group, and sets its limits.  It goes once it is unused. */
extern Group *SetGroup(Database *database, const GroupLimits *limits);

/* Would a new query have to wait?  Raises an error if the queue is full. */
extern bool MustQueue(const Group *group);

/* These cannot fail. */
extern void JoinGroup(LiveQuery *query, Group *group, bool queued);
extern void LeaveGroup(LiveQuery *query);

/* Starts the queries whose turn has come. */
extern void AdmitQueries(Database *database);

/* Puts a block with every group's GroupLimits. */
extern void PutGroups(Database *database, StringInfo reply);

#endif
