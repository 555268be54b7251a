/*
 * paths.h
 *	  The paths that an open scan has been given, so that none is read twice.
 */
#ifndef SCHEDULER_SERVICE_WORKER_PATHS_H
#define SCHEDULER_SERVICE_WORKER_PATHS_H

#include "schedule/bind/problem.h"

typedef struct PathSet PathSet;

/* A set in a new child of the context, with the paths of the scan's plan. */
extern PathSet *MakePathSet(MemoryContext parent, const ScanInput *scan);
extern void		FreePathSet(PathSet *set);

/* Adds the path.  False if the set had it already. */
extern bool AddPath(PathSet *set, const char *path);

/* These settle the additions since the last call of either. */
extern void KeepNewPaths(PathSet *set);
extern void DropNewPaths(PathSet *set);

#endif
