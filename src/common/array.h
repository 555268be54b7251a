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

/* For loops whose body is too short to check on every round. */
#define CHECK_FOR_INTERRUPTS_AT(round) \
	do \
	{ \
		if (unlikely(((round) &0xFFF) == 0)) \
			CHECK_FOR_INTERRUPTS(); \
	} while (0)

#endif
