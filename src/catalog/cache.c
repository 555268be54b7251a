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
 *
 * The table and its entries lie in a dynamic shared area, which never returns
 * the room of large objects to the system.  So to shrink, the cache retires the
 * whole area and starts another; the last backend to leave the old one
 * frees it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"
#include "utils/memutils.h"

#include "catalog/cache.h"
#include "catalog/image.h"
#include "catalog/shmem.h"
#include "catalog/stamps.h"
#include "common/hash.h"

/* The number must change with this file's structs, and with ShardMap. */
#define BLOCK_NAME "scheduler cache 2"
#define NCHAINS 8192

/* An area starts as one segment of this size, three quarters of it free. */
#define FIRST_SEGMENT_SIZE ((Size) 1024 * 1024)

/* The system cannot be interrupted while it makes a segment. */
#define MAX_SEGMENT_SIZE ((Size) 256 * 1024 * 1024)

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

typedef struct MapTable
{
	bool  retired;
	Size  limit; /* on the area's segments; raised as entries need it */
	int	  hand;	 /* the chain that eviction looks at next */
	int64 entries;
	pg_atomic_uint64 bytes; /* includes entries that only readers hold */
	dsa_pointer		 chains[NCHAINS];
} MapTable;

typedef struct Cache
{
	LWLock		lock;
	int			tranche;
	dsa_handle	area;
	dsa_pointer table; /* invalid while there is no area */
	int64		evictions;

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

static Cache	 *cache;
static dsa_area	 *area;
static MapTable	 *table; /* NULL unless this backend is in the area */
static dlist_head held_pins = DLIST_STATIC_INIT(held_pins);

static inline Entry *
EntryAt(dsa_pointer pointer)
{
	return dsa_get_address(area, pointer);
}

static inline dsa_pointer *
ChainOf(int64 relation_id)
{
	return &table->chains[MixPair(MyDatabaseId, relation_id) % NCHAINS];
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
		pg_atomic_fetch_sub_u64(&table->bytes, (int64) entry->size);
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

static void
InitCache(void *block)
{
	Cache *fresh = memset(block, 0, sizeof(Cache));

	fresh->tranche = LWLockNewTrancheId();
	LWLockInitialize(&fresh->lock, fresh->tranche);
	pg_atomic_init_u64(&fresh->hits, 0);
	pg_atomic_init_u64(&fresh->misses, 0);
	pg_atomic_init_u64(&fresh->bypasses, 0);
}

static void
CreateArea(void)
{
	dsa_pointer pointer;
	MapTable   *fresh;

	area = dsa_create(cache->tranche);
	dsa_set_size_limit(area, FIRST_SEGMENT_SIZE);
	pointer = dsa_allocate0(area, sizeof(MapTable));
	fresh = dsa_get_address(area, pointer);
	fresh->limit = FIRST_SEGMENT_SIZE;
	pg_atomic_init_u64(&fresh->bytes, 0);
	dsa_pin(area);
	cache->area = dsa_get_handle(area);
	cache->table = pointer;
}

static void
EnterArea(void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (cache == NULL)
	{
		cache = FindSharedBlock(BLOCK_NAME, sizeof(Cache), InitCache);
		LWLockRegisterTranche(cache->tranche, "SchedulerCache");
		before_shmem_exit(ReleaseAllPins, (Datum) 0);
	}

	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(cache->table))
		area = dsa_attach(cache->area);
	else if (CacheSize > 0)
		CreateArea();
	if (DsaPointerIsValid(cache->table))
	{
		dsa_pin_mapping(area);
		table = dsa_get_address(area, cache->table);
	}
	LWLockRelease(&cache->lock);
	MemoryContextSwitchTo(caller);
}

static void
RetireArea(void)
{
	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	if (!table->retired)
	{
		table->retired = true;
		cache->table = InvalidDsaPointer;
		cache->evictions += table->entries;
		dsa_unpin(area);
	}
	LWLockRelease(&cache->lock);
}

/* A session that only opts out of the cache leaves it to the others. */
static bool
ExceedsBudget(void)
{
	if (CacheSize == 0)
		return CacheSizeIsServerWide;
	return table->limit > Max(Budget(), FIRST_SEGMENT_SIZE) ||
		   pg_atomic_read_u64(&table->bytes) > Budget();
}

/*
 * Gets into the current area, after applying a budget that has been lowered.
 * A backend that finds no shared memory does without the cache for good.
 */
static bool
Attach(void)
{
	static bool failed;

	/* The second round replaces an area that the first found retired. */
	for (int round = 0; round < 2 && !failed; round++)
	{
		if (table == NULL)
			failed = !TryWithSharedMemory(EnterArea, NULL);
		if (table == NULL)
			break;
		if (ExceedsBudget())
			RetireArea();
		if (!table->retired)
			return true;
		if (!dlist_is_empty(&held_pins))
			break;
		dsa_detach(area);
		table = NULL;
	}
	return false;
}

static void
Unlink(dsa_pointer *link)
{
	dsa_pointer pointer = *link;

	*link = EntryAt(pointer)->next;
	table->entries--;
	Unpin(pointer);
}

/*
 * Evicts by the clock algorithm, under the exclusive lock, until entries take
 * at most "target" bytes.  Returns whether they do.
 */
static bool
EvictDownTo(uint64 target)
{
	for (int i = 0;
		 i < 2 * NCHAINS && pg_atomic_read_u64(&table->bytes) > target; i++)
	{
		dsa_pointer *link = &table->chains[table->hand];

		table->hand = (table->hand + 1) % NCHAINS;
		while (DsaPointerIsValid(*link) &&
			   pg_atomic_read_u64(&table->bytes) > target)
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
	return pg_atomic_read_u64(&table->bytes) <= target;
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

/* What a segment that holds just one entry takes, with its page map. */
static Size
SegmentSizeFor(Size size)
{
	return size + size / 128 + 32 * 1024;
}

/* Would an empty area have room for the entry? */
static bool
CanFit(Size size)
{
	if (size <= FIRST_SEGMENT_SIZE / 4 * 3)
		return size <= Budget();
	return size <= MAX_SEGMENT_SIZE &&
		   FIRST_SEGMENT_SIZE + SegmentSizeFor(size) <= Budget();
}

/* Lets the area grow, or else evicts something.  False if neither works. */
static bool
MakeRoom(Size size)
{
	uint64 bytes;
	bool   made = true;

	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	bytes = pg_atomic_read_u64(&table->bytes);
	if (table->limit < Budget())
	{
		Size step =
			Max(Min(table->limit, MAX_SEGMENT_SIZE), SegmentSizeFor(size));

		table->limit = Min(table->limit + step, Budget());
		dsa_set_size_limit(area, table->limit);
	}
	else
		made = bytes > 0 && EvictDownTo(bytes - Min(bytes, size));
	LWLockRelease(&cache->lock);
	return made;
}

/* Memory for a new entry, after making room for it; or invalid. */
static dsa_pointer
AllocateEntry(Size size, int64 relation_id, uint64 version,
			  TransactionId horizon)
{
	Allocation allocation = {size, InvalidDsaPointer};
	bool	   wanted;

	if (!CanFit(size))
		return InvalidDsaPointer;

	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	wanted = !DsaPointerIsValid(Search(relation_id, version));
	if (wanted)
	{
		DropOlderVersions(relation_id, horizon);
		wanted = EvictDownTo(Budget() - size);
	}
	LWLockRelease(&cache->lock);

	while (wanted && TryWithSharedMemory(AllocateStep, &allocation) &&
		   !DsaPointerIsValid(allocation.result))
	{
		CHECK_FOR_INTERRUPTS();
		wanted = MakeRoom(size);

		/* The area is empty, but cut into segments that are all too small. */
		if (!wanted && pg_atomic_read_u64(&table->bytes) == 0)
			RetireArea();
	}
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
			 EvictDownTo(Budget() - entry->size);
	if (wanted)
	{
		entry->next = *ChainOf(entry->relation_id);
		*ChainOf(entry->relation_id) = pointer;
		table->entries++;
		pg_atomic_fetch_add_u64(&table->bytes, (int64) entry->size);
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

	if (Attach() && version != NO_VERSION)
		entry = Store(map, version, horizon);
	if (cache != NULL)
		pg_atomic_fetch_add_u64(entry ? &cache->misses : &cache->bypasses, 1);
	return entry ? ViewMapImage(EntryImage(entry)) : NULL;
}

CacheStats
GetCacheStats(void)
{
	CacheStats stats = {0};
	bool	   attached = Attach();

	if (cache == NULL)
		return stats;
	LWLockAcquire(&cache->lock, LW_SHARED);
	if (attached)
	{
		stats.entries = table->entries;
		stats.bytes = (int64) pg_atomic_read_u64(&table->bytes);
	}
	stats.hits = (int64) pg_atomic_read_u64(&cache->hits);
	stats.misses = (int64) pg_atomic_read_u64(&cache->misses);
	stats.bypasses = (int64) pg_atomic_read_u64(&cache->bypasses);
	stats.evictions = cache->evictions;
	LWLockRelease(&cache->lock);
	return stats;
}
