/*
 * costs.c
 *	  The cost model: how long reading takes, and how much it produces.
 */
#include "postgres.h"

#include <math.h>

#include "simulator/simulation.h"

/* With MAX_EVENTS of these, sums of bytes cannot overflow. */
#define MAX_TRANSFER (INT64CONST(1) << 36)

static const Workload *
WorkloadOf(const SimulatedFragment *fragment)
{
	return fragment->query->simulation->workload;
}

/* Bytes a nanosecond, for one runner. */
double
Speed(const SimulatedFragment *fragment, int32 capacity)
{
	return WorkloadOf(fragment)->bytes_per_second * capacity /
		   (fragment->cost->slowdown * CAPACITY_SCALE * NS_PER_SECOND);
}

int64
BytesPerQuantum(const SimulatedFragment *fragment, double speed)
{
	double bytes = rint(speed * (double) WorkloadOf(fragment)->quantum);

	return (int64) Max(Min(bytes, (double) MAX_TRANSFER), 1);
}

static int64
BytesToRead(const SimulatedFragment *fragment, int64 known)
{
	return known == UNKNOWN ? WorkloadOf(fragment)->split_bytes : known;
}

int64
BytesOfSplit(const SimulatedFragment *fragment, const Split *split)
{
	return BytesToRead(fragment, SplitBytes(split->columns, split->position));
}

int64
BytesWritten(const SimulatedFragment *fragment, int64 read)
{
	double bytes = rint((double) read * fragment->cost->output_ratio);

	return (int64) Min(bytes, (double) MAX_TRANSFER);
}

static double
QuantaOf(const SimulatedFragment *fragment, int64 bytes, double step)
{
	return Max((double) BytesToRead(fragment, bytes) / step, 1);
}

/* No run of the query can have fewer quanta than this. */
double
LeastQuanta(const SimulatedQuery *query)
{
	const Problem *problem = query->problem;
	int32		   capacity = 1;
	double		   quanta = 0;

	for (int n = 0; n < problem->topology->nnodes; n++)
		capacity = Max(capacity, problem->topology->nodes[n].capacity);
	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const SimulatedFragment *fragment =
			&query->fragments[problem->plan->scans[s]->fragment];
		const SplitSet	  *splits = &problem->scans[s].splits;
		const ScanListing *listing = &query->given->listings[s];
		double			   step =
			(double) BytesPerQuantum(fragment, Speed(fragment, capacity));

		for (int i = 0; i < splits->units.count; i++)
			quanta += QuantaOf(fragment, SplitBytes(&splits->columns, i), step);
		quanta +=
			(double) listing->count * QuantaOf(fragment, listing->bytes, step);
	}
	return quanta;
}
