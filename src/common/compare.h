/*
 * compare.h
 *	  Comparing numbers, for sorts, searches and heaps.
 */
#ifndef SCHEDULER_COMMON_COMPARE_H
#define SCHEDULER_COMMON_COMPARE_H

/* Unlike a difference, this cannot overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int
CompareInt32(const void *a, const void *b)
{
	return COMPARE(*(const int32 *) a, *(const int32 *) b);
}

static inline int
CompareInt64(const void *a, const void *b)
{
	return COMPARE(*(const int64 *) a, *(const int64 *) b);
}

#endif
