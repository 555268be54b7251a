/*
 * problem.c
 *	  What errors call the parts of a problem.
 */
#include "postgres.h"

#include "schedule/bind/problem.h"

char *
DescribeFragment(const PlanFragment *fragment)
{
	if (fragment->implicit)
		return pstrdup("the query");
	return psprintf("fragment %d", fragment->id);
}

char *
DescribeScan(const ScanInput *scan)
{
	if (scan->plan->relation)
		return psprintf("relation \"%s\"", RelationOf(scan));
	if (scan->plan->implicit)
		return pstrdup("the query");
	return psprintf("scan %d", scan->plan->id);
}

char *
DescribeSplit(const ScanInput *scan, const SplitSet *splits, int i)
{
	const SplitColumns *columns = &splits->columns;

	if (columns->shard_ids)
		return psprintf("shard %lld of %s", (long long) columns->shard_ids[i],
						DescribeScan(scan));
	if (SplitPath(columns, i))
		return psprintf("split \"%s\" of %s", SplitPath(columns, i),
						DescribeScan(scan));
	return psprintf("split %d of %s", i, DescribeScan(scan));
}
