/*
 * key_order.c
 *	  An order of units that does not depend on the order they came in.
 */
#include "postgres.h"

#include "solver/key_order.h"

#define DIGIT_BITS 11
#define DIGITS 3
#define RADIX (1 << DIGIT_BITS)

/* Below this many units, a radix sort spends its time on empty buckets. */
#define MIN_RADIX_SORTED 256

typedef struct Entry
{
	uint32 priority;
	uint32 unit;
} Entry;

typedef struct Keyed
{
	const DenseUnits *units;
	const uint32	 *keys;
} Keyed;

/*
 * Lower goes first: large units, and otherwise by the half of the key that does
 * not pick the home.
 */
static inline uint32
Priority(const DenseUnits *units, const uint32 *keys, uint32 unit)
{
	uint32 priority = pg_rotate_right32(keys[unit], 16);

	if (units->weights == NULL)
		return priority;
	return (uint32) SizeClass(units->weights[unit]) << 24 | priority >> 8;
}

/*
 * Orders units of equal priority by all else that is known of them, so that
 * input order decides only between units that are alike in every way.
 */
static int
BreakTie(uint32 a, uint32 b, const Keyed *keyed)
{
	const DenseUnits *units = keyed->units;

	if (keyed->keys[a] != keyed->keys[b])
		return keyed->keys[a] < keyed->keys[b] ? -1 : 1;
	if (WeightOf(units, a) != WeightOf(units, b))
		return WeightOf(units, a) > WeightOf(units, b) ? -1 : 1;
	if (ListLength(units, a) != ListLength(units, b))
		return ListLength(units, a) < ListLength(units, b) ? -1 : 1;
	for (uint32 i = 0; i < ListLength(units, a); i++)
		if (ListOf(units, a)[i] != ListOf(units, b)[i])
			return ListOf(units, a)[i] - ListOf(units, b)[i];
	return COMPARE(a, b);
}

static inline int
CompareEntries(const Entry *a, const Entry *b, const Keyed *keyed)
{
	if (a->priority != b->priority)
		return a->priority < b->priority ? -1 : 1;
	return BreakTie(a->unit, b->unit, keyed);
}

#define ST_SORT SortEntries
#define ST_ELEMENT_TYPE Entry
#define ST_COMPARE(a, b, keyed) CompareEntries(a, b, keyed)
#define ST_COMPARE_ARG_TYPE const Keyed
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static inline uint32
Digit(Entry entry, int digit)
{
	return (entry.priority >> (digit * DIGIT_BITS)) % RADIX;
}

/*
 * Sorts by priority alone.  The two arrays may change places.  SortByKey()
 * would fetch each digit through a position, and miss the CPU's caches.
 */
static void
RadixSort(Entry **entries, Entry **spare, uint32 count)
{
	uint32(*next)[RADIX] = palloc0(sizeof(uint32) * DIGITS * RADIX);

	for (uint32 i = 0; i < count; i++)
	{
		next[0][Digit((*entries)[i], 0)]++;
		next[1][Digit((*entries)[i], 1)]++;
		next[2][Digit((*entries)[i], 2)]++;
	}
	for (int digit = 0; digit < DIGITS; digit++)
	{
		Entry *from = *entries;
		Entry *to = *spare;
		uint32 position = 0;

		CHECK_FOR_INTERRUPTS();
		for (int value = 0; value < RADIX; value++)
		{
			position += next[digit][value];
			next[digit][value] = position - next[digit][value];
		}
		for (uint32 i = 0; i < count; i++)
			to[next[digit][Digit(from[i], digit)]++] = from[i];
		*entries = to;
		*spare = from;
	}
	pfree(next);
}

/* Sort some units into their order. */
void
SortUnitsByKey(const DenseUnits *units, const uint32 *keys, uint32 *order,
			   uint32 count)
{
	Keyed  keyed = {units, keys};
	Entry *entries = AllocArray(Entry, count);
	Entry *spare = AllocArray(Entry, count);

	for (uint32 i = 0; i < count; i++)
		entries[i] = (Entry){Priority(units, keys, order[i]), order[i]};

	if (count < MIN_RADIX_SORTED)
		SortEntries(entries, count, &keyed);
	else
	{
		RadixSort(&entries, &spare, count);
		for (uint32 first = 0, end = 1; first < count; first = end++)
		{
			while (end < count &&
				   entries[end].priority == entries[first].priority)
				end++;
			if (end - first > 1)
				SortEntries(&entries[first], end - first, &keyed);
		}
	}

	for (uint32 i = 0; i < count; i++)
		order[i] = entries[i].unit;
	pfree(entries);
	pfree(spare);
}

/* All units, in their order. */
uint32 *
OrderByKey(const DenseUnits *units, const uint32 *keys)
{
	uint32 *order = AllocArray(uint32, units->count);

	for (uint32 unit = 0; unit < units->count; unit++)
		order[unit] = unit;
	SortUnitsByKey(units, keys, order, units->count);
	return order;
}
