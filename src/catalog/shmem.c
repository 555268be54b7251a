/*
 * shmem.c
 *	  Shared memory that needs no preloading.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#else
#include "storage/lwlock.h"
#include "storage/shmem.h"
#endif

#include "catalog/shmem.h"

void *
FindSharedBlock(const char *name, Size size, void (*init)(void *))
{
	bool found;

#if PG_VERSION_NUM >= 170000
	return GetNamedDSMSegment(name, size, init, &found);
#else
	/* The main segment has about 100 kB to spare for latecomers. */
	void *block;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	block = ShmemInitStruct(name, size, &found);
	if (!found)
		init(block);
	LWLockRelease(AddinShmemInitLock);
	return block;
#endif
}

bool
TryWithSharedMemory(void (*step)(void *), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool done = false;

	/* A parallel query cannot have subtransactions. */
	if (IsInParallelMode())
	{
		step(arg);
		return true;
	}

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		step(arg);
		ReleaseCurrentSubTransaction();
		done = true;
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		if (ERRCODE_TO_CATEGORY(error->sqlerrcode) !=
			ERRCODE_INSUFFICIENT_RESOURCES)
			ReThrowError(error);
		ereport(LOG, errmsg("scheduler cache is bypassed: %s", error->message),
				errhint("Consider lowering scheduler.cache_size."));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return done;
}
