/*
 * groups.h
 *	  Reading the table resource_groups, for the service.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_GROUPS_H
#define SCHEDULER_SERVICE_BACKEND_GROUPS_H

#include "service/protocol.h"

/* As last committed, whatever the caller's snapshot and privileges. */
extern GroupLimits ReadGroupLimits(const char *name);

/*
 * The same, for a query of the current user, who must be allowed in the group.
 * An empty name stands for the user's own.
 */
extern GroupLimits EnterGroup(const char *name);

#endif
