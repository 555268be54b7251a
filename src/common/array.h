/*
 * array.h
 *	  Allocating large arrays, and looping over them.
 */
#ifndef SCHEDULER_COMMON_ARRAY_H
#define SCHEDULER_COMMON_ARRAY_H

#include "miscadmin.h"
#include "storage/shmem.h"

/* palloc() for an array that may pass 1 GB; the second form zeroes it. */
#define AllocArray(type, count) \
	((type *) palloc_extended(mul_size(sizeof(type), (count)), MCXT_ALLOC_HUGE))
#define AllocZeroArray(type, count) \
	((type *) palloc_extended(mul_size(sizeof(type), (count)), \
							  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO))

/*
 * A copy of the given entries of an array, or NULL if the array is.  It is
 * inlined so that the width is a constant.
 */
static pg_attribute_always_inline void *
GatherEntries(const void *array, size_t width, const int32 *positions,
			  int count)
{
	char *copy;

	if (array == NULL)
		return NULL;

	CHECK_FOR_INTERRUPTS();
	copy = palloc_extended(width * count, MCXT_ALLOC_HUGE);
	for (int i = 0; i < count; i++)
		memcpy(copy + width * i, (const char *) array + width * positions[i],
			   width);
	return copy;
}

#define GatherArray(array, positions, count) \
	GatherEntries(array, sizeof(*(array)), positions, count)

/* For loops whose body is too short to check on every round. */
#define CHECK_FOR_INTERRUPTS_AT(round) \
	do \
	{ \
		if (unlikely(((round) &0xFFF) == 0)) \
			CHECK_FOR_INTERRUPTS(); \
	} while (0)

#endif
