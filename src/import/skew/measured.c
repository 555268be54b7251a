/*
 * measured.c
 *	  Finds the skew in what an engine measured, and its cause.
 *
 * Skew passes from an operator to those that take its rows, so a fragment is
 * judged by where it starts: by its scans if they are skewed, or else by its
 * keys.  Only if the rows are even do uneven times point to a node.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "import/skew/finding.h"
#include "import/skew/spread.h"

/* Below this, uneven times are noise. */
#define MIN_SKEWED_MS 1000

/* Rows within this factor of each other count as equal. */
#define TOLERANCE 1.25

/* The largest figures anywhere in the query, which the others are held to */
typedef struct Scale
{
	double rows;
	double time;
	int	   instances;
	int	   storing; /* instances that read tablets */
} Scale;

static bool
IsTableByHost(const Spread *spread)
{
	return spread->first->name == NULL && spread->first->host != NULL &&
		   spread->first->instance_count == UNKNOWN;
}

static double
Skew(Figure figure, double parts)
{
	return figure.value > 0 ? Max(figure.max * parts / figure.value, 1) : 1;
}

static bool
IsSkewed(Figure figure, int parts, bool by_node)
{
	return figure.value > 0 &&
		   (by_node ? IsSkewedNode(figure.max, figure.value, parts)
					: StandsOut(figure.max, figure.value, parts));
}

static bool
HasSkewedRows(const Spread *spread)
{
	/* Among many tasks, one far above the rest adds little to the deviation. */
	return IsSkewed(spread->rows, spread->parts, spread->by_node) ||
		   ((spread->deviation >= 0.3 || spread->first->called_skewed) &&
			spread->most_rows * spread->parts >= 2 * spread->rows.value);
}

/* A scan keeps its stored rows by tablet, as long as it has drivers enough. */
static int
OtherParts(const Spread *spread)
{
	if (spread->tablets.value < 1)
		return spread->drivers;
	return (int) Min(spread->tablets.value, Max(spread->drivers, 1));
}

/* Skew may show on one side only: before a filter, say, or after a join. */
static void
PreferSkewedSide(Spread *spread)
{
	if (HasSkewedRows(spread) ||
		!IsSkewed(spread->other_rows, OtherParts(spread), false))
		return;
	spread->rows = spread->other_rows;
	spread->most_rows = spread->rows.max;
	spread->by_node &= spread->parts == OtherParts(spread);
	spread->parts = OtherParts(spread);
	spread->busiest = spread->other_busiest;
}

/* A node with no tablet has no instance, and so is missing from the figures. */
static void
CountIdleNodes(Spread *spread, const Scale *scale)
{
	/* A node that gets none of many tablets may be one that only computes. */
	int nodes = spread->tablets.value < scale->instances ? scale->instances
														 : scale->storing;

	if (spread->tablets.value < 1 || spread->instances < 1 ||
		spread->instances >= nodes ||
		(HasSkewedRows(spread) && spread->parts >= nodes))
		return;
	spread->most_rows =
		Max(spread->rows.max, spread->rows.value / spread->parts);
	spread->rows.max =
		Max(spread->rows.max, spread->rows.value / spread->instances);
	spread->parts = nodes;
	spread->by_node = true;
}

/* The largest part's rows, if tablets were alike and dealt out evenly */
static double
RowsOfEvenDeal(Figure rows, double tablets, int parts)
{
	return rows.value * ceil(tablets / parts) / tablets;
}

static bool
HasLargeTablet(Figure stored, double tablets, int parts, bool by_node)
{
	return IsSkewed(stored, parts, by_node) &&
		   stored.max > TOLERANCE * RowsOfEvenDeal(stored, tablets, parts);
}

static Cause
CauseInStorage(const Spread *spread)
{
	Figure tablets = spread->tablets;
	bool dealt_evenly = tablets.max <= ceil(tablets.value / spread->instances);

	if (tablets.value < 1)
		return CAUSE_UNKNOWN;
	if (spread->instances > 1 && !dealt_evenly &&
		IsSkewed(tablets, spread->instances, true))
		return CAUSE_PILED_REPLICAS;
	if (HasLargeTablet(spread->other_rows, tablets.value, OtherParts(spread),
					   false))
		return dealt_evenly || tablets.value <= spread->drivers
				   ? CAUSE_HUGE_TABLET
				   : CAUSE_UNKNOWN;
	if (dealt_evenly && HasLargeTablet(spread->other_rows_by_node,
									   tablets.value, spread->instances, true))
		return CAUSE_HUGE_TABLET;

	/* There were tablets enough for the nodes that had none. */
	if (spread->by_node && spread->instances < spread->parts &&
		tablets.value >= spread->parts)
		return CAUSE_PILED_REPLICAS;

	/* Where drivers share tablets, the number of those is not to blame. */
	if (tablets.value < 2.0 * spread->parts &&
		fmod(tablets.value, spread->parts) != 0 &&
		spread->rows.max * TOLERANCE >=
			RowsOfEvenDeal(spread->rows, tablets.value, spread->parts))
		return CAUSE_FEW_BUCKETS;
	return CAUSE_UNKNOWN;
}

static Finding *
MakeFinding(const Spread *spread, Cause cause, double skew,
			const Measurement *where)
{
	Finding *finding = palloc(sizeof(Finding));

	/* With one instance, there is one node that it can be. */
	if (where == NULL && spread->instances == 1)
		where = spread->first;

	*finding = (Finding){.fragment_id = spread->first->fragment_id,
						 .operator_id = spread->first->operator_id,
						 .relation = spread->first->relation,
						 .node_id = where ? where->node_id : UNKNOWN,
						 .measured = true,
						 .cause = cause,
						 .skew = skew,
						 .min_skew = skew,
						 .max_skew = skew,
						 .buckets = SuggestBuckets(spread->parts),
						 .external = spread->tablets.value < 1};
	if (where && where->node_name)
		finding->node = where->node_name;
	else if (where && where->host)
		finding->node = psprintf("%s:%d", where->host, where->port);
	return finding;
}

static const char *
PartsName(const Spread *spread)
{
	return spread->by_node ? "instances" : "drivers";
}

static Finding *
ReportRows(const Spread *spread)
{
	const Measurement *first = spread->first;
	Cause cause = first->division == DIVIDED_BY_STORAGE ? CauseInStorage(spread)
				  : first->division == DIVIDED_BY_JOIN_KEY ? CAUSE_HOT_JOIN_KEY
														   : CAUSE_HOT_KEY;
	Finding *finding = MakeFinding(
		spread, cause, Skew(spread->rows, spread->parts), spread->busiest);
	StringInfoData detail;

	initStringInfo(&detail);
	appendStringInfo(&detail, "One of %d %s had %s%.0f of %.0f rows.",
					 spread->parts, PartsName(spread),
					 spread->deviation > 0 ? "at least " : "", spread->rows.max,
					 spread->rows.value);
	if (spread->deviation > 0)
		finding->max_skew =
			Max(spread->most_rows * spread->parts / spread->rows.value,
				finding->skew);
	if (first->division == DIVIDED_BY_STORAGE && spread->tablets.value >= 1)
		appendStringInfo(&detail, " Tablets read: %.0f.",
						 spread->tablets.value);
	if (first->division != DIVIDED_BY_STORAGE && first->key)
		appendStringInfo(&detail, " The key is %s.", first->key);
	finding->detail = detail.data;
	return finding;
}

static bool
TakesLong(const Spread *spread, const Scale *scale)
{
	return spread->time.max >=
		   Max(MIN_SKEWED_MS, MIN_SKEWED_SHARE * scale->time);
}

/* Does the slowest part stand out, even allowing for its rows? */
static bool
HasSkewedTime(const Spread *spread, const Scale *scale)
{
	Figure rows = spread->rows;
	double others = spread->time.value * spread->parts - spread->time.max;
	double more_rows; /* than the others have, as a factor */
	double time;

	if (spread->instances <= 1 || rows.value <= 0 || !TakesLong(spread, scale))
		return false;
	if (spread->slowest)
		rows.max = spread->slowest_rows;
	if (IsSkewed(rows, spread->parts, spread->by_node))
		return false;

	/* This is negative if rows are all equal, and so have no extremes. */
	more_rows = rows.max * (spread->parts - 1) / (rows.value - rows.max);
	time = spread->time.max / Max(more_rows / TOLERANCE, 1);
	return StandsOut(time, time + others, spread->parts);
}

/* A part with few of the query's rows may still take much of its time. */
static bool
Matters(const Spread *spread, const Scale *scale)
{
	return spread->most_rows >= MIN_SKEWED_ROWS &&
		   (spread->most_rows >= MIN_SKEWED_SHARE * scale->rows ||
			TakesLong(spread, scale));
}

/* A slow node slows all its drivers, which shows in the mean of them all. */
static Finding *
ReportTime(const Spread *spread)
{
	Figure time = spread->time;
	bool   whole_node = spread->by_node ||
					  time.value >= time.min + 0.75 * (time.max - time.min) /
												   spread->instances;
	Finding *finding = MakeFinding(
		spread, whole_node ? CAUSE_SLOW_NODE : CAUSE_UNKNOWN,
		time.max / Max(time.value, time.max / spread->parts), spread->slowest);

	finding->detail = psprintf(
		"One of %d %s took %.0f ms, against a mean of %.0f, which its rows do not explain.",
		spread->parts, PartsName(spread), time.max, time.value);
	return finding;
}

/* Saying nothing of such an operator would pass it off as even. */
static bool
LacksParts(const Spread *spread)
{
	return spread->parts < 1 && !IsTableByHost(spread) &&
		   (spread->rows.value < 0 || spread->rows.value >= MIN_SKEWED_ROWS);
}

static Finding *
ReportLackOfParts(const Spread *spread)
{
	Finding *finding = MakeFinding(spread, CAUSE_UNKNOWN, UNKNOWN, NULL);

	finding->detail =
		"The text does not say how the rows were spread. Lines may be missing or wrapped.";
	return finding;
}

/* A join's key explains more than a later one; then the larger part counts. */
static bool
IsBetterKey(const Spread *spread, const Spread *best)
{
	if (best == NULL)
		return true;
	if (spread->first->division != best->first->division)
		return spread->first->division == DIVIDED_BY_JOIN_KEY;
	if (spread->rows.max != best->rows.max)
		return spread->rows.max > best->rows.max;
	return spread->first->operator_id > best->first->operator_id;
}

static List *
DiagnoseFragment(List *spreads, const Scale *scale)
{
	List		 *findings = NIL;
	const Spread *keyed = NULL;
	const Spread *slow = NULL;
	ListCell	 *cell;

	foreach(cell, spreads)
	{
		const Spread *spread = lfirst(cell);
		Division	  division = spread->first->division;

		if (HasSkewedTime(spread, scale) &&
			(slow == NULL || spread->time.max > slow->time.max))
			slow = spread;
		if (division == DIVIDED_OTHERWISE)
			continue;
		if (LacksParts(spread))
			findings = lappend(findings, ReportLackOfParts(spread));
		if (!HasSkewedRows(spread) || !Matters(spread, scale))
			continue;
		if (division == DIVIDED_BY_STORAGE)
			findings = lappend(findings, ReportRows(spread));
		else if (IsBetterKey(spread, keyed))
			keyed = spread;
	}
	if (findings == NIL && (keyed || slow))
		return list_make1(keyed ? ReportRows(keyed) : ReportTime(slow));
	return findings;
}

/* A scan's figures by host say where its skew is; its own say why. */
static bool
AbsorbHosts(Spread *scan, const Spread *hosts)
{
	if (!IsTableByHost(hosts) ||
		scan->first->operator_id != hosts->first->operator_id ||
		scan->first->division != DIVIDED_BY_STORAGE)
		return false;
	scan->other_rows_by_node = hosts->other_rows_by_node;
	if (HasSkewedRows(hosts))
	{
		scan->parts = hosts->parts;
		scan->by_node = true;
		scan->rows = hosts->rows;
		scan->most_rows = hosts->most_rows;
		scan->busiest = hosts->busiest;
	}
	return true;
}

static Scale
FindScale(List *spreads)
{
	Scale	  scale = {0};
	ListCell *cell;

	foreach(cell, spreads)
	{
		const Spread *spread = lfirst(cell);

		/* A gather or a host has the rows of many drivers, and dwarfs each. */
		if (spread->first->division != DIVIDED_OTHERWISE &&
			!IsTableByHost(spread))
			scale.rows = Max(scale.rows, spread->rows.max);
		scale.time = Max(scale.time, spread->time.max);
		scale.instances = Max(scale.instances, spread->instances);
		if (spread->tablets.value >= 1)
			scale.storing = Max(scale.storing, spread->instances);
	}
	return scale;
}

List *
DiagnoseMeasurements(List *measurements)
{
	List	 *spreads = ListSpreads(measurements);
	Scale	  scale = FindScale(spreads);
	List	 *findings = NIL;
	List	 *fragment = NIL;
	ListCell *cell;

	foreach(cell, spreads)
	{
		Spread *spread = lfirst(cell);
		Spread *last = fragment ? llast(fragment) : NULL;

		CHECK_FOR_INTERRUPTS();
		PreferSkewedSide(spread);
		if (last && last->first->fragment_id != spread->first->fragment_id)
		{
			findings =
				list_concat(findings, DiagnoseFragment(fragment, &scale));
			fragment = NIL;
		}
		else if (last && AbsorbHosts(last, spread))
			continue;
		CountIdleNodes(spread, &scale);
		fragment = lappend(fragment, spread);
	}
	return list_concat(findings, DiagnoseFragment(fragment, &scale));
}
