/*
 * phrases.c
 *	  The wording that the formats of explain() share.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/explain/explain.h"

#define MAX_NAMES_LISTED 12

char *
Counted(int64 count, const char *noun)
{
	return psprintf("%lld %s%s", (long long) count, noun,
					count == 1 ? "" : "s");
}

char *
PrettySize(int64 bytes)
{
	return TextDatumGetCString(
		DirectFunctionCall1(pg_size_pretty, Int64GetDatum(bytes)));
}

char *
CountedSplits(int64 splits, int64 bytes)
{
	return bytes > 0
			   ? psprintf("%s, %s", Counted(splits, "split"), PrettySize(bytes))
			   : Counted(splits, "split");
}

void
AppendNodeNames(StringInfo out, const Topology *topology,
				const NodeIndex *nodes, int count)
{
	for (int i = 0; i < Min(count, MAX_NAMES_LISTED); i++)
		appendStringInfo(out, "%s%s", i > 0 ? ", " : "",
						 topology->nodes[nodes[i]].name);
	if (count > MAX_NAMES_LISTED)
		appendStringInfo(out, " and %d more", count - MAX_NAMES_LISTED);
}
