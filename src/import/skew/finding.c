/*
 * finding.c
 *	  The causes of skew, and what to do about each.
 *
 * A statement has a placeholder in angle brackets for what only the user knows.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "import/skew/finding.h"

const char *const CauseNames[] = {[CAUSE_UNKNOWN] = "cannot tell",
								  [CAUSE_HUGE_TABLET] = "one huge tablet",
								  [CAUSE_FEW_BUCKETS] = "too few buckets",
								  [CAUSE_PILED_REPLICAS] =
									  "replicas piled on a node",
								  [CAUSE_REPLICA_CHOICE] = "choice of replicas",
								  [CAUSE_HOT_JOIN_KEY] = "hot join key",
								  [CAUSE_HOT_KEY] = "hot key",
								  [CAUSE_SLOW_NODE] = "slow node"};

static const char *const remedies[] = {
	[CAUSE_UNKNOWN] = "Find out what each node reads.",
	[CAUSE_HUGE_TABLET] = "Distribute by columns with fewer repeats.",
	[CAUSE_FEW_BUCKETS] = "Use more buckets.",
	[CAUSE_PILED_REPLICAS] = "Move or add replicas; see rebalance_plan().",
	[CAUSE_REPLICA_CHOICE] =
		"The replicas allow an even load, which smaller tablets make likelier.",
	[CAUSE_HOT_JOIN_KEY] =
		"Count rows by the join key, and keep its commonest values from being shuffled.",
	[CAUSE_HOT_KEY] =
		"Count rows by the key. Filter out its commonest values, or add a column to it.",
	[CAUSE_SLOW_NODE] = "Check the node's disks and load, or take it out."};

static int
CompareFindings(const ListCell *x, const ListCell *y)
{
	const Finding *a = lfirst(x);
	const Finding *b = lfirst(y);

	if (a->skew != b->skew)
		return COMPARE(b->skew, a->skew);
	if (a->fragment_id != b->fragment_id)
		return COMPARE(a->fragment_id, b->fragment_id);
	if (a->operator_id != b->operator_id)
		return COMPARE(a->operator_id, b->operator_id);
	return a->factor != b->factor ? COMPARE(b->factor, a->factor)
								  : COMPARE(a->cause, b->cause);
}

void
SortFindings(List *findings)
{
	list_sort(findings, CompareFindings);
}

/* In backquotes, as StarRocks takes any name. */
static char *
QuotedTable(const Finding *finding)
{
	StringInfoData quoted;

	if (finding->relation == NULL)
		return pstrdup("<table>");
	initStringInfo(&quoted);
	appendStringInfoChar(&quoted, '`');
	for (const char *s = finding->relation; *s; s++)
	{
		if (*s == '`')
			appendStringInfoChar(&quoted, '`');
		appendStringInfoChar(&quoted, *s);
	}
	appendStringInfoChar(&quoted, '`');
	return quoted.data;
}

static const char *
StarRocksStatement(const Finding *finding)
{
	switch (finding->cause)
	{
		case CAUSE_UNKNOWN:
			if (finding->measured && (finding->external || !finding->node))
				return "SET pipeline_profile_level = 2;";
			return finding->external
					   ? "SET enable_profile = true;"
					   : psprintf("SHOW TABLET FROM %s;", QuotedTable(finding));
		case CAUSE_HUGE_TABLET:
			return psprintf("ALTER TABLE %s DISTRIBUTED BY HASH(<columns>);",
							QuotedTable(finding));
		case CAUSE_FEW_BUCKETS:
		case CAUSE_REPLICA_CHOICE:
			return psprintf(
				"ALTER TABLE %s DISTRIBUTED BY HASH(<columns>) BUCKETS %lld;",
				QuotedTable(finding), (long long) finding->buckets);
		case CAUSE_PILED_REPLICAS:
			return psprintf("ADMIN SHOW REPLICA DISTRIBUTION FROM %s;",
							QuotedTable(finding));
		case CAUSE_HOT_JOIN_KEY:
			return "<left> JOIN [skew|<left>.<column>(<values>)] <right>";
		case CAUSE_SLOW_NODE:
			return finding->node_id == UNKNOWN
					   ? "ADD BACKEND BLACKLIST <id>;"
					   : psprintf("ADD BACKEND BLACKLIST %lld;",
								  (long long) finding->node_id);
		case CAUSE_HOT_KEY:
			break;
	}
	return NULL;
}

static const char *
PrestoStatement(const Finding *finding)
{
	if (finding->cause == CAUSE_HOT_JOIN_KEY)
		return "If the right side fits in a node's memory: SET SESSION join_distribution_type = 'BROADCAST';";
	if (finding->cause == CAUSE_UNKNOWN && !finding->measured)
		return "EXPLAIN ANALYZE <query>;";
	return NULL;
}

char *
Advise(const Finding *finding, const char *engine)
{
	const char *statement = NULL;

	if (IsStarRocks(engine))
		statement = StarRocksStatement(finding);
	else if (IsPresto(engine))
		statement = PrestoStatement(finding);
	return statement ? psprintf("%s %s", remedies[finding->cause], statement)
					 : pstrdup(remedies[finding->cause]);
}
