/*
 * sort.c
 *	  Sorting by small integer keys, in linear time.
 */
#include "postgres.h"

#include "common/array.h"
#include "common/sort.h"

int32 *
SortByKey(const int32 *keys, const int32 *order, int count, int nkeys,
		  int32 *start)
{
	int32 *next = AllocZeroArray(int32, nkeys + 1);
	int32 *sorted = AllocArray(int32, count);

	for (int i = 0; i < count; i++)
		next[keys[i] + 1]++;
	for (int key = 0; key < nkeys; key++)
		next[key + 1] += next[key];
	if (start)
		memcpy(start, next, sizeof(int32) * (nkeys + 1));

	for (int n = 0; n < count; n++)
	{
		int i = order ? order[n] : n;

		CHECK_FOR_INTERRUPTS_AT(n);
		sorted[next[keys[i]]++] = i;
	}
	pfree(next);
	return sorted;
}
