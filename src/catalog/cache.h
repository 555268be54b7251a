/*
 * cache.h
 *	  The shard maps that all backends share.
 */
#ifndef SCHEDULER_CATALOG_CACHE_H
#define SCHEDULER_CATALOG_CACHE_H

#include "model/topology.h"

typedef struct CacheStats
{
	int64 entries;
	int64 bytes;
	int64 hits;
	int64 misses;
	int64 bypasses;
	int64 evictions;
} CacheStats;

/* scheduler.cache_size in kilobytes, and whether all sessions get that value */
extern int	CacheSize;
extern bool CacheSizeIsServerWide;

/*
 * Both return NULL, or a map that stays put until the current memory context
 * is reset.  Offer every map that was not found, even with NO_VERSION, so that
 * it is counted.  "horizon" is the xmax of the snapshot that read it.
 */
extern const ShardMap *FindCachedMap(int64 relation_id, uint64 version);
extern const ShardMap *OfferMap(const ShardMap *map, uint64 version,
								TransactionId horizon);

extern CacheStats GetCacheStats(void);

#endif
