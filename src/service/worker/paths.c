/*
 * paths.c
 *	  The paths that an open scan has been given, so that none is read twice.
 *
 * A path's 128-bit hash stands for it.  A scan can be fed for ever, so only the
 * latest are remembered: as many as there can be unfinished splits.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "common/hash.h"
#include "service/limits.h"
#include "service/worker/paths.h"

typedef struct PathEntry
{
	Hash128			  key;
	struct PathEntry *newer;
} PathEntry;

struct PathSet
{
	MemoryContext context;
	HTAB		 *entries;
	PathEntry	 *oldest;
	PathEntry	**end;		/* where the next entry is linked in */
	PathEntry	**kept_end; /* the same before the unsettled ones */
};

PathSet *
MakePathSet(MemoryContext parent, const ScanInput *scan)
{
	MemoryContext context =
		AllocSetContextCreate(parent, "scheduler paths", ALLOCSET_SMALL_SIZES);
	PathSet *set = MemoryContextAllocZero(context, sizeof(PathSet));
	HASHCTL	 control = {.keysize = sizeof(Hash128),
						.entrysize = sizeof(PathEntry),
						.hcxt = context};

	set->context = context;
	set->entries = hash_create("scheduler paths", 64, &control,
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	set->end = &set->oldest;
	for (int i = 0; i < scan->splits.units.count; i++)
	{
		const char *path = SplitPath(&scan->splits.columns, i);

		if (path)
			AddPath(set, path);
	}
	KeepNewPaths(set);
	return set;
}

void
FreePathSet(PathSet *set)
{
	MemoryContextDelete(set->context);
}

bool
AddPath(PathSet *set, const char *path)
{
	Hash128	   key = Murmur3(path, strlen(path));
	bool	   found;
	PathEntry *entry = hash_search(set->entries, &key, HASH_ENTER, &found);

	if (!found)
	{
		entry->newer = NULL;
		*set->end = entry;
		set->end = &entry->newer;
	}
	return !found;
}

static void
RemoveEntry(PathSet *set, PathEntry **link)
{
	PathEntry *entry = *link;

	*link = entry->newer;
	hash_search(set->entries, &entry->key, HASH_REMOVE, NULL);
}

void
KeepNewPaths(PathSet *set)
{
	while (hash_get_num_entries(set->entries) > MAX_LIVE_SPLITS)
		RemoveEntry(set, &set->oldest);
	set->kept_end = set->end;
}

void
DropNewPaths(PathSet *set)
{
	while (*set->kept_end != NULL)
		RemoveEntry(set, set->kept_end);
	set->end = set->kept_end;
}
