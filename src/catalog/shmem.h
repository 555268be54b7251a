/*
 * shmem.h
 *	  Small blocks of shared memory that need no preloading.
 */
#ifndef SCHEDULER_CATALOG_SHMEM_H
#define SCHEDULER_CATALOG_SHMEM_H

/*
 * Finds the block, or creates it and calls "init" on it; it is an error if
 * there is no room.  A block lives until the server stops, so its name must
 * change whenever its layout does.
 */
extern void *FindSharedBlock(const char *name, Size size, void (*init)(void *));

#endif
