/*
 * storage_groups.c
 *	  Sorts the units of a rebalance into those of each large table, and
 *	  the rest.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

#include "common/array.h"
#include "common/sort.h"
#include "operate/storage_groups.h"

/* The shards of one relation */
typedef struct Span
{
	const ShardMap *map;
	int				first;
	int				end;
	int64			weight;
} Span;

static int
CompareGroups(const ListCell *a, const ListCell *b)
{
	const ShardMap *x = ((const Span *) lfirst(a))->map;
	const ShardMap *y = ((const Span *) lfirst(b))->map;

	if (x->colocation_group != NULL && y->colocation_group != NULL)
		return strcmp(x->colocation_group, y->colocation_group);
	if (x->colocation_group != NULL || y->colocation_group != NULL)
		return x->colocation_group != NULL ? -1 : 1;
	return COMPARE(x->id, y->id);
}

/* A Span for each relation, with those of a group adjacent */
static List *
ListSpans(const RebalanceProblem *problem, int64 *total)
{
	List *spans = NIL;
	Span *span = NULL;

	*total = 0;
	for (int s = 0; s < problem->nshards; s++)
	{
		const StoredShard *shard = &problem->shards[s];
		int64			   weight = shard->weight * shard->nreplicas;

		CHECK_FOR_INTERRUPTS_AT(s);
		if (span == NULL || span->map != shard->map)
		{
			span = palloc(sizeof(Span));
			*span = (Span){.map = shard->map, .first = s};
			spans = lappend(spans, span);
		}
		span->end = s + 1;
		span->weight += weight;
		*total += weight;
	}
	list_sort(spans, CompareGroups);
	return spans;
}

/* Returns a List of Spans for each large group. */
static List *
ListLargeGroups(const RebalanceProblem *problem)
{
	int64 total;
	List *spans = ListSpans(problem, &total);
	List *groups = NIL;

	for (int i = 0; i < list_length(spans);)
	{
		const ListCell *first = list_nth_cell(spans, i);
		List		   *members = NIL;
		int64			weight = 0;

		for (; i < list_length(spans) &&
			   CompareGroups(first, list_nth_cell(spans, i)) == 0;
			 i++)
		{
			members = lappend(members, list_nth(spans, i));
			weight += ((const Span *) llast(members))->weight;
		}
		if (weight > total / MAX_LARGE_GROUPS && weight < total)
			groups = lappend(groups, members);
	}
	return groups;
}

LargeGroups
FindLargeGroups(const RebalanceProblem *problem)
{
	List	   *large = ListLargeGroups(problem);
	LargeGroups groups = {.count = list_length(large)};

	if (large == NIL)
		return groups;
	groups.of_unit = AllocArray(int32, problem->nunits);
	for (int unit = 0; unit < problem->nunits; unit++)
		groups.of_unit[unit] = groups.count;
	for (int g = 0; g < groups.count; g++)
	{
		ListCell *cell;

		foreach(cell, (List *) list_nth(large, g))
		{
			const Span *span = lfirst(cell);

			for (int s = span->first; s < span->end; s++)
				groups.of_unit[problem->shards[s].unit] = g;
		}
	}
	groups.units = SortByKey(groups.of_unit, NULL, problem->nunits,
							 groups.count + 1, groups.first_unit);
	return groups;
}
