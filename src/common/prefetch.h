/*
 * prefetch.h
 *	  Asking for memory ahead of its use.  Any address will do, even NULL.
 */
#ifndef SCHEDULER_COMMON_PREFETCH_H
#define SCHEDULER_COMMON_PREFETCH_H

#ifdef __GNUC__
#define Prefetch(address) __builtin_prefetch(address)
#else
#define Prefetch(address) ((void) 0)
#endif

/* PG_CACHE_LINE_SIZE is an upper bound; this must not skip a line. */
#define PREFETCH_STRIDE 64

static pg_attribute_always_inline void
PrefetchRange(const void *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PREFETCH_STRIDE)
		Prefetch((const char *) start + offset);
	Prefetch((const char *) start + size - 1);
}

#endif
