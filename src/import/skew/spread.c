/*
 * spread.c
 *	  How an operator's work was spread, whatever form its profile has.
 *
 * A profile may give each part's figures, or their extremes, or only their mean
 * and deviation.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "import/skew/spread.h"

static int
CompareNames(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : COMPARE(a == NULL, b == NULL);
}

/* A scan's figures by host have no name, and so come right after its own. */
static int
CompareOperators(const Measurement *a, const Measurement *b)
{
	int order = COMPARE(a->fragment_id, b->fragment_id);

	if (order == 0)
		order = COMPARE(a->operator_id, b->operator_id);
	if (order == 0)
		order = CompareNames(a->name, b->name);
	return order != 0 ? order : CompareNames(a->relation, b->relation);
}

static int
CompareInstances(const Measurement *a, const Measurement *b)
{
	int order = COMPARE(a->instance_no, b->instance_no);

	if (order == 0)
		order = CompareNames(a->host, b->host);
	return order != 0 ? order : COMPARE(a->port, b->port);
}

static int
CompareMeasurements(const ListCell *a, const ListCell *b)
{
	int order = CompareOperators(lfirst(a), lfirst(b));

	CHECK_FOR_INTERRUPTS();
	return order != 0 ? order : CompareInstances(lfirst(a), lfirst(b));
}

/*
 * Of n values that are not negative, with mean 1 and deviation d, the largest
 * is at least 1 + d^2 and 1 + d / sqrt(n - 1), and at most 1 + d sqrt(n - 1).
 */
static void
BoundByDeviation(Spread *spread, double mean, double stddev)
{
	double d = stddev / mean;
	double root = sqrt(spread->parts - 1);

	spread->deviation = d;
	spread->most_rows = mean * Min(1 + d * root, spread->parts);
	spread->rows.max =
		Min(mean * (1 + Max(d * d, d / root)), spread->most_rows);

	/* Of the tasks' times, only the sum is given. */
	spread->time.value /= spread->parts;
	spread->time.max = spread->time.value * spread->rows.max / mean;
}

static void
TakeMerged(Spread *spread, const Measurement *merged)
{
	spread->instances = merged->instance_count;
	spread->drivers = Max(merged->driver_count, merged->instance_count);
	spread->by_node = merged->driver_count <= merged->instance_count;
	spread->parts = spread->drivers;
	spread->rows = merged->rows;
	spread->other_rows =
		merged->other_rows.max > 0 ? merged->other_rows : merged->rows;
	spread->tablets = merged->tablets;
	spread->other_rows_by_node = UNKNOWN_FIGURE;
	spread->time = merged->time;
	spread->most_rows = merged->rows.max;
	if (merged->name == NULL && spread->parts > 1 && merged->mean_rows > 0 &&
		merged->stddev_rows >= 0)
		BoundByDeviation(spread, merged->mean_rows, merged->stddev_rows);
}

/* Returns whether the part is the largest so far. */
static bool
AddPart(Figure *figure, double part)
{
	bool largest = part > figure->max;

	if (part < 0)
		return false;
	figure->value = Max(figure->value, 0) + part;
	figure->min = figure->min < 0 ? part : Min(figure->min, part);
	figure->max = Max(figure->max, part);
	return largest;
}

/* Adds the drivers of one instance, each of which repeats its tablet count. */
static void
AddDrivers(Spread *spread, const List *measurements, int first, int end)
{
	const Measurement *measured = NULL;
	Figure			   rows = UNKNOWN_FIGURE;
	Figure			   other_rows = UNKNOWN_FIGURE;
	double			   time = UNKNOWN;
	double			   tablets = UNKNOWN;

	for (int i = first; i < end; i++)
	{
		double other;

		measured = list_nth(measurements, i);
		other = measured->other_rows.value >= 0 ? measured->other_rows.value
												: measured->rows.value;
		AddPart(&rows, measured->rows.value);
		AddPart(&other_rows, other);
		if (AddPart(&spread->other_rows, other))
			spread->other_busiest = measured;
		time = Max(time, measured->time.value);
		tablets = Max(tablets, measured->tablets.value);
	}
	spread->parts++;
	AddPart(&spread->tablets, tablets);
	AddPart(&spread->other_rows_by_node, other_rows.value);
	if (AddPart(&spread->rows, rows.value))
		spread->busiest = measured;
	if (AddPart(&spread->time, time))
	{
		spread->slowest = measured;
		spread->slowest_rows = rows.value;
	}
}

static void
TakeInstances(Spread *spread, const List *measurements, int first, int end)
{
	spread->rows = spread->other_rows = UNKNOWN_FIGURE;
	spread->other_rows_by_node = UNKNOWN_FIGURE;
	spread->tablets = spread->time = UNKNOWN_FIGURE;
	spread->drivers = end - first;
	for (int i = first + 1; i <= end; i++)
	{
		if (i < end && CompareInstances(list_nth(measurements, first),
										list_nth(measurements, i)) == 0)
			continue;
		AddDrivers(spread, measurements, first, i);
		first = i;
	}
	spread->by_node = true;
	spread->instances = spread->parts;
	spread->most_rows = spread->rows.max;
	if (spread->time.value > 0)
		spread->time.value /= spread->parts;
}

List *
ListSpreads(List *measurements)
{
	List *sorted = list_copy(measurements);
	List *spreads = NIL;
	int	  count = list_length(sorted);

	list_sort(sorted, CompareMeasurements);
	for (int first = 0, end; first < count; first = end)
	{
		Spread *spread = palloc0(sizeof(Spread));

		CHECK_FOR_INTERRUPTS();
		spread->first = list_nth(sorted, first);
		end = first + 1;
		while (end < count &&
			   CompareOperators(spread->first, list_nth(sorted, end)) == 0)
			end++;
		if (end - first == 1)
			TakeMerged(spread, spread->first);
		else
			TakeInstances(spread, sorted, first, end);
		spreads = lappend(spreads, spread);
	}
	return spreads;
}
