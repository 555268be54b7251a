/*
 * text.c
 *	  A schedule as text for people: each fragment, and the rule that placed it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "api/explain/explain.h"
#include "import/skew/finding.h"
#include "schedule/wiring.h"

static void
ExplainScan(StringInfo out, const ScanInput *scan)
{
	const SplitSet *splits = &scan->splits;
	int64			bytes = 0;

	for (int i = 0; i < splits->units.count; i++)
		bytes += Max(SplitBytes(&splits->columns, i), 0);

	appendStringInfo(out, "  scan %d", scan->plan->id);
	if (RelationOf(scan))
		appendStringInfo(out, " of %s", RelationOf(scan));
	appendStringInfo(out, ": %s%s%s\n",
					 CountedSplits(splits->units.count, bytes),
					 IsAssumed(scan) ? ", assumed" : "",
					 scan->replicated ? ", read by every instance" : "");
}

static void
ExplainExchange(StringInfo out, const Schedule *schedule,
				const PlanExchange *exchange)
{
	appendStringInfo(out, "  exchange %d: %s from fragment%s", exchange->id,
					 ExchangeKindNames[exchange->kind],
					 exchange->nfrom > 1 ? "s" : "");
	for (int i = 0; i < exchange->nfrom; i++)
		appendStringInfo(
			out, " %d,",
			schedule->problem->plan->fragments[exchange->from[i]].id);
	appendStringInfo(out, " %s\n",
					 Counted(SenderCount(schedule, exchange), "sender"));
}

static void
ExplainFragment(StringInfo out, const Schedule *schedule,
				const FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	NodeIndex *nodes = palloc(sizeof(NodeIndex) * fragment->ninstances);

	appendStringInfo(out, "Fragment %d: %s", input->plan->id,
					 PartitioningNames[input->partitioning]);
	if (input->bucketed)
		appendStringInfo(out, " (%s)", Counted(input->bucket_count, "bucket"));
	appendStringInfo(out, ", dop %d, wave %d, phase %d\n", fragment->dop,
					 fragment->wave, fragment->phase);

	for (int i = 0; i < fragment->ninstances; i++)
		nodes[i] = fragment->instances[i].node;
	appendStringInfo(out, "  rule: %s\n  %s: ", fragment->method,
					 Counted(fragment->ninstances, "instance"));
	AppendNodeNames(out, schedule->problem->topology, nodes,
					fragment->ninstances);
	appendStringInfoChar(out, '\n');
	pfree(nodes);
	if (input->plan->task_rows_mean > 0)
		appendStringInfo(
			out, "  measured: %.0f rows per task, deviating by %.0f\n",
			input->plan->task_rows_mean, input->plan->task_rows_stddev);

	for (int s = 0; s < input->plan->nscans; s++)
	{
		CHECK_FOR_INTERRUPTS();
		ExplainScan(out, &input->scans[s]);
	}
	for (int e = 0; e < input->plan->nexchanges; e++)
		ExplainExchange(out, schedule, input->plan->exchanges[e]);
}

/* Loads count only what scans read, so they miss what a shuffle does. */
static void
ExplainMeasuredSkew(StringInfo out, const FragmentInput *fragment)
{
	double mean = fragment->plan->task_rows_mean;
	double stddev = fragment->plan->task_rows_stddev;

	if (stddev < mean / 2 || mean + stddev < MIN_SKEWED_ROWS)
		return;
	appendStringInfo(
		out,
		"Fragment %d was measured to be skewed: %.0f rows per task, deviating by %.0f.%s\n",
		fragment->plan->id, mean, stddev,
		fragment->partitioning == PARTITIONING_HASH
			? " Its key is the cause, and no placement helps."
			: "");
}

void
ExplainAsText(StringInfo out, Schedule *schedule)
{
	const Problem *problem = schedule->problem;

	appendStringInfo(out, "Policy %s: %s, %s\n\n",
					 PolicyNames[problem->options->policy],
					 Counted(problem->plan->nfragments, "fragment"),
					 Counted(schedule->ninstances, "instance"));
	for (int f = 0; f < problem->plan->nfragments; f++)
		ExplainFragment(out, schedule, &schedule->fragments[f]);
	appendStringInfoChar(out, '\n');
	ExplainLoad(out, schedule);
	for (int f = 0; f < problem->plan->nfragments; f++)
		ExplainMeasuredSkew(out, &problem->fragments[f]);
}
