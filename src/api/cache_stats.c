/*
 * cache_stats.c
 *	  The cache's counters.
 */
#include "postgres.h"

#include "api/rows.h"
#include "catalog/cache.h"

PG_FUNCTION_INFO_V1(scheduler_cache_stats);

Datum
scheduler_cache_stats(PG_FUNCTION_ARGS)
{
	CacheStats stats = GetCacheStats();
	RowWriter  rows;

	BeginRows(&rows, fcinfo);
	PutInt64(&rows, stats.entries);
	PutInt64(&rows, stats.bytes);
	PutInt64(&rows, stats.hits);
	PutInt64(&rows, stats.misses);
	PutInt64(&rows, stats.bypasses);
	PutInt64(&rows, stats.evictions);
	EndRow(&rows);
	return (Datum) 0;
}
