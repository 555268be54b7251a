/*
 * sort.h
 *	  Sorting by small integer keys, in linear time.
 */
#ifndef SCHEDULER_COMMON_SORT_H
#define SCHEDULER_COMMON_SORT_H

/*
 * Returns the positions 0 .. count - 1 sorted by keys[position], which is below
 * nkeys.  Ties keep the given order of positions, or with NULL, ascend.  If
 * "start" is not NULL, it gets where each key's run starts, and then the count.
 */
extern int32 *SortByKey(const int32 *keys, const int32 *order, int count,
						int nkeys, int32 *start);

#endif
