/*
 * locations.h
 *	  The tree that nodes' locations form, such as zones and their racks.
 */
#ifndef SCHEDULER_SCHEDULE_LOCATIONS_H
#define SCHEDULER_SCHEDULE_LOCATIONS_H

#include "model/topology.h"

/* The location that holds every node */
#define ROOT_LOCATION 0

typedef struct Location
{
	const char *path;	/* "zone/rack"; empty for the root */
	int			parent; /* -1 for the root */
	int			depth;	/* segments in the path */
	int			first;	/* its nodes are members[first .. first + count) */
	int			count;
} Location;

typedef struct LocationTree
{
	int		  nlocations;
	Location *locations; /* in order of path, so parents come first */
	int		  max_depth;
	int		 *members;	   /* the nodes, in order of location */
	int		 *location_of; /* by node: the narrowest location it is in */
} LocationTree;

extern LocationTree *BuildLocationTree(const Topology *topology);

/* The node's location, cut to at most "depth" segments */
static inline int
LocationAtDepth(const LocationTree *tree, int node, int depth)
{
	int location = tree->location_of[node];

	while (tree->locations[location].depth > depth)
		location = tree->locations[location].parent;
	return location;
}

#endif
