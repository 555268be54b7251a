/*
 * cache.c
 *	  The shard maps that all backends share.
 *
 * An entry is the image of one version of one relation.  It never changes and
 * is never invalidated: after a change, readers ask for another version.
 *
 * Readers pin an entry and use it in place, so a hit costs the same whatever
 * its size.  The hash table holds a pin too, and whoever drops the last one
 * frees the entry.  One lock guards the table; pins are taken under it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "catalog/cache.h"
#include "catalog/image.h"
#include "catalog/shmem.h"
#include "catalog/stamps.h"
#include "common/hash.h"

/* The number must change with this file's structs, and with ShardMap. */
#define BLOCK_NAME "scheduler cache 2"
#define NCHAINS 8192

typedef struct Entry
{
	dsa_pointer		 next; /* in its chain */
	Oid				 database;
	TransactionId	 horizon;
	int64			 relation_id;
	uint64			 version;
	Size			 size; /* with this header */
	pg_atomic_uint32 pins;
	bool			 used; /* since the clock hand last passed; a hint */
} Entry;

#define ENTRY_HEADER_SIZE MAXALIGN(sizeof(Entry))
#define EntryImage(entry) ((char *) (entry) + ENTRY_HEADER_SIZE)

typedef struct Cache
{
	LWLock		lock;
	int			tranche;
	dsa_handle	area;
	dsa_pointer chains; /* NCHAINS pointers; invalid until the area is ready */
	int			hand;	/* the chain that eviction looks at next */
	int64		entries;
	int64		evictions;

	pg_atomic_uint64 bytes; /* includes entries that only readers hold */
	pg_atomic_uint64 hits;
	pg_atomic_uint64 misses;
	pg_atomic_uint64 bypasses;
} Cache;

/* A reader's pin, which lives in the memory context that it goes with. */
typedef struct Pin
{
	MemoryContextCallback callback;
	dlist_node			  link;
	dsa_pointer			  entry; /* invalid once released */
} Pin;

typedef struct Allocation
{
	Size		size;
	dsa_pointer result;
} Allocation;

int	 CacheSize = 128 * 1024;
bool CacheSizeIsServerWide = true;

static Cache	   *cache;
static dsa_area	   *area;
static dsa_pointer *chains; /* set once this backend is attached */
static dlist_head	held_pins = DLIST_STATIC_INIT(held_pins);

static inline Entry *
EntryAt(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}

static inline dsa_pointer *
ChainOf(int64 relation_id)
{
	return &chains[MixPair(MyDatabaseId, relation_id) % NCHAINS];
}

static inline uint64
Budget(void)
{
	return (uint64) CacheSize * 1024;
}

static void
Unpin(dsa_pointer pointer)
{
	Entry *entry = EntryAt(pointer);

	if (pg_atomic_sub_fetch_u32(&entry->pins, 1) == 0)
	{
		pg_atomic_fetch_sub_u64(&cache->bytes, (int64) entry->size);
		dsa_free(area, pointer);
	}
}

static void
ReleasePin(void *arg)
{
	Pin *pin = arg;

	if (!DsaPointerIsValid(pin->entry))
		return;
	dlist_delete(&pin->link);
	Unpin(pin->entry);
	pin->entry = InvalidDsaPointer;
}

/* Exit does not reset every memory context. */
static void
ReleaseAllPins(int code, Datum arg)
{
	while (!dlist_is_empty(&held_pins))
		ReleasePin(dlist_head_element(Pin, link, &held_pins));
}

/* Pins an entry until the pin's memory context is reset; cannot fail. */
static void
TakePin(Pin *pin, dsa_pointer pointer)
{
	pg_atomic_fetch_add_u32(&EntryAt(pointer)->pins, 1);
	pin->entry = pointer;
	pin->callback = (MemoryContextCallback){.func = ReleasePin, .arg = pin};
	dlist_push_head(&held_pins, &pin->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &pin->callback);
}

/*
 * Runs a step that needs shared memory.  Running out of it is an error even
 * under DSA_ALLOC_NO_OOM, but must only cost us the caching.
 */
static void
Attempt(void (*step)(void *), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	/* A parallel query cannot have subtransactions. */
	if (IsInParallelMode())
	{
		step(arg);
		return;
	}

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		step(arg);
		ReleaseCurrentSubTransaction();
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
}

static void
InitCache(void *block)
{
	Cache *fresh = memset(block, 0, sizeof(Cache));

	fresh->tranche = LWLockNewTrancheId();
	LWLockInitialize(&fresh->lock, fresh->tranche);
	pg_atomic_init_u64(&fresh->bytes, 0);
	pg_atomic_init_u64(&fresh->hits, 0);
	pg_atomic_init_u64(&fresh->misses, 0);
	pg_atomic_init_u64(&fresh->bypasses, 0);
}

static void
AttachStep(void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	cache = FindSharedBlock(BLOCK_NAME, sizeof(Cache), InitCache);
	LWLockRegisterTranche(cache->tranche, "SchedulerCache");

	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(cache->chains))
		area = dsa_attach(cache->area);
	else
	{
		area = dsa_create(cache->tranche);
		cache->area = dsa_get_handle(area);
		cache->chains = dsa_allocate0(area, NCHAINS * sizeof(dsa_pointer));
		dsa_pin(area);
	}
	dsa_pin_mapping(area);
	LWLockRelease(&cache->lock);

	before_shmem_exit(ReleaseAllPins, (Datum) 0);
	chains = dsa_get_address(area, cache->chains);
	MemoryContextSwitchTo(caller);
}

/* A backend that fails to attach does without the cache for good. */
static bool
Attach(void)
{
	static bool tried;

	if (!tried)
		Attempt(AttachStep, NULL);
	tried = true;
	return chains != NULL;
}

static void
Unlink(dsa_pointer *link)
{
	dsa_pointer pointer = *link;

	*link = EntryAt(pointer)->next;
	cache->entries--;
	Unpin(pointer);
}

static bool
HasRoom(Size size)
{
	return pg_atomic_read_u64(&cache->bytes) + size <= Budget();
}

/* Evicts by the clock algorithm, under the exclusive lock. */
static bool
MakeRoom(Size size)
{
	for (int i = 0; i < 2 * NCHAINS && !HasRoom(size); i++)
	{
		dsa_pointer *link = &chains[cache->hand];

		cache->hand = (cache->hand + 1) % NCHAINS;
		while (DsaPointerIsValid(*link) && !HasRoom(size))
		{
			Entry *entry = EntryAt(*link);

			if (entry->used || pg_atomic_read_u32(&entry->pins) > 1)
			{
				entry->used = false;
				link = &entry->next;
				continue;
			}
			Unlink(link);
			cache->evictions++;
		}
	}
	return HasRoom(size);
}

/*
 * Applies a budget that has been lowered.  A session that only opts out of the
 * cache leaves it to the others.
 */
static void
Trim(void)
{
	if (HasRoom(0) || (CacheSize == 0 && !CacheSizeIsServerWide))
		return;
	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	MakeRoom(0);
	LWLockRelease(&cache->lock);
}

static inline bool
IsOfRelation(const Entry *entry, int64 relation_id)
{
	return entry->relation_id == relation_id && entry->database == MyDatabaseId;
}

static dsa_pointer
Search(int64 relation_id, uint64 version)
{
	dsa_pointer pointer = *ChainOf(relation_id);

	while (DsaPointerIsValid(pointer))
	{
		Entry *entry = EntryAt(pointer);

		if (entry->version == version && IsOfRelation(entry, relation_id))
			break;
		pointer = entry->next;
	}
	return pointer;
}

/* Drops the versions that snapshots no newer than ours have read. */
static void
DropOlderVersions(int64 relation_id, TransactionId horizon)
{
	dsa_pointer *link = ChainOf(relation_id);

	while (DsaPointerIsValid(*link))
	{
		Entry *entry = EntryAt(*link);

		if (IsOfRelation(entry, relation_id) &&
			TransactionIdPrecedesOrEquals(entry->horizon, horizon))
			Unlink(link);
		else
			link = &entry->next;
	}
}

const ShardMap *
FindCachedMap(int64 relation_id, uint64 version)
{
	dsa_pointer pointer;
	Pin		   *pin;

	if (version == NO_VERSION || !Attach())
		return NULL;
	Trim();

	pin = palloc(sizeof(Pin));
	LWLockAcquire(&cache->lock, LW_SHARED);
	pointer = Search(relation_id, version);
	if (DsaPointerIsValid(pointer))
		TakePin(pin, pointer);
	LWLockRelease(&cache->lock);
	if (!DsaPointerIsValid(pointer))
		return NULL;

	EntryAt(pointer)->used = true;
	pg_atomic_fetch_add_u64(&cache->hits, 1);
	return ViewMapImage(EntryImage(EntryAt(pointer)));
}

static void
AllocateStep(void *arg)
{
	Allocation *allocation = arg;

	allocation->result = dsa_allocate_extended(
		area, allocation->size, DSA_ALLOC_HUGE | DSA_ALLOC_NO_OOM);
}

/* Memory for a new entry, after making room for it; or invalid. */
static dsa_pointer
AllocateEntry(Size size, int64 relation_id, uint64 version,
			  TransactionId horizon)
{
	Allocation allocation = {size, InvalidDsaPointer};
	bool	   wanted;

	if (size > Budget())
		return InvalidDsaPointer;

	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	wanted = !DsaPointerIsValid(Search(relation_id, version));
	if (wanted)
	{
		DropOlderVersions(relation_id, horizon);
		wanted = MakeRoom(size);
	}
	LWLockRelease(&cache->lock);

	if (wanted)
		Attempt(AllocateStep, &allocation);
	return allocation.result;
}

/* Adds an entry, unless others have since added it or taken its room. */
static bool
Publish(dsa_pointer pointer, Pin *pin)
{
	Entry *entry = EntryAt(pointer);
	bool   wanted;

	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	wanted = !DsaPointerIsValid(Search(entry->relation_id, entry->version)) &&
			 MakeRoom(entry->size);
	if (wanted)
	{
		entry->next = *ChainOf(entry->relation_id);
		*ChainOf(entry->relation_id) = pointer;
		cache->entries++;
		pg_atomic_fetch_add_u64(&cache->bytes, (int64) entry->size);
		TakePin(pin, pointer);
	}
	LWLockRelease(&cache->lock);
	return wanted;
}

static void
FreeUnpublished(int code, Datum pointer)
{
	dsa_free(area, *(dsa_pointer *) DatumGetPointer(pointer));
}

/* The image is written without the lock, which readers need meanwhile. */
static Entry *
Store(const ShardMap *map, uint64 version, TransactionId horizon)
{
	Pin		   *pin = palloc(sizeof(Pin));
	Size		size = ENTRY_HEADER_SIZE + WriteMapImage(NULL, map);
	dsa_pointer pointer = AllocateEntry(size, map->id, version, horizon);
	Entry	   *entry;

	if (!DsaPointerIsValid(pointer))
		return NULL;
	entry = EntryAt(pointer);
	*entry = (Entry){.database = MyDatabaseId,
					 .horizon = horizon,
					 .relation_id = map->id,
					 .version = version,
					 .size = size,
					 .used = true};
	pg_atomic_init_u32(&entry->pins, 1);
	PG_ENSURE_ERROR_CLEANUP(FreeUnpublished, PointerGetDatum(&pointer));
	{
		WriteMapImage(EntryImage(entry), map);
	}
	PG_END_ENSURE_ERROR_CLEANUP(FreeUnpublished, PointerGetDatum(&pointer));

	if (Publish(pointer, pin))
		return entry;
	dsa_free(area, pointer);
	return NULL;
}

const ShardMap *
OfferMap(const ShardMap *map, uint64 version, TransactionId horizon)
{
	Entry *entry = NULL;

	if (!Attach())
		return NULL;
	Trim();
	if (version != NO_VERSION)
		entry = Store(map, version, horizon);
	pg_atomic_fetch_add_u64(entry ? &cache->misses : &cache->bypasses, 1);
	return entry ? ViewMapImage(EntryImage(entry)) : NULL;
}

CacheStats
GetCacheStats(void)
{
	CacheStats stats = {0};

	if (!Attach())
		return stats;
	LWLockAcquire(&cache->lock, LW_SHARED);
	stats.entries = cache->entries;
	stats.bytes = (int64) pg_atomic_read_u64(&cache->bytes);
	stats.hits = (int64) pg_atomic_read_u64(&cache->hits);
	stats.misses = (int64) pg_atomic_read_u64(&cache->misses);
	stats.bypasses = (int64) pg_atomic_read_u64(&cache->bypasses);
	stats.evictions = cache->evictions;
	LWLockRelease(&cache->lock);
	return stats;
}
