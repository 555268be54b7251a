/*
 * shmem.h
 *	  Shared memory that needs no preloading.
 */
#ifndef SCHEDULER_CATALOG_SHMEM_H
#define SCHEDULER_CATALOG_SHMEM_H

/*
 * Finds the block, or creates it and calls "init" on it; it is an error if
 * there is no room.  A block lives until the server stops, so its name must
 * change whenever its layout does.
 */
extern void *FindSharedBlock(const char *name, Size size, void (*init)(void *));

/*
 * Runs a step, and returns false if the system had no shared memory for it.
 * That is an error even under DSA_ALLOC_NO_OOM, but must only cost the caching.
 */
extern bool TryWithSharedMemory(void (*step)(void *), void *arg);

#endif
