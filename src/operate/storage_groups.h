/*
 * storage_groups.h
 *	  Sorts the units of a rebalance into those of each large table, and
 *	  the rest.
 */
#ifndef SCHEDULER_OPERATE_STORAGE_GROUPS_H
#define SCHEDULER_OPERATE_STORAGE_GROUPS_H

#include "operate/rebalance.h"

/*
 * A group is a colocation group, or a relation that has none.  It is large if
 * it has a hundredth of all the weight, but not the whole of it.
 */
#define MAX_LARGE_GROUPS 100

typedef struct LargeGroups
{
	int	   count;
	int32 *of_unit; /* "count" for a unit of no large group */
	int32 *units;	/* by group */
	int32  first_unit[MAX_LARGE_GROUPS + 2];
} LargeGroups;

/* The arrays are NULL if there is no large group. */
extern LargeGroups FindLargeGroups(const RebalanceProblem *problem);

#endif
