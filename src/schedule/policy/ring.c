/*
 * ring.c
 *	  Sorting and searching a consistent-hash ring.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/policy/ring.h"

#define ST_SORT SortPoints
#define ST_ELEMENT_TYPE RingPoint
#define ST_COMPARE(a, b) \
	((a)->hash != (b)->hash ? COMPARE((a)->hash, (b)->hash) \
							: COMPARE((a)->node, (b)->node))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

void
SortRing(Ring *ring)
{
	SortPoints(ring->points, ring->npoints);
}

int
NodesOnRing(const Ring *ring, int64 hash, const bool *usable, int wanted,
			NodeIndex *nodes)
{
	int count = 0;
	int low = 0;

	for (int high = ring->npoints; low < high;)
	{
		int middle = (low + high) / 2;

		if (ring->points[middle].hash < hash)
			low = middle + 1;
		else
			high = middle;
	}

	for (int i = 0; i < ring->npoints && count < wanted; i++)
	{
		NodeIndex node = ring->points[(low + i) % ring->npoints].node;
		int		  seen = 0;

		while (seen < count && nodes[seen] != node)
			seen++;
		if (seen == count && (usable == NULL || usable[node]))
			nodes[count++] = node;
	}
	return count;
}
