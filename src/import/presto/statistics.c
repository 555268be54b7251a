/*
 * statistics.c
 *	  Reads what Trino and Presto measured, in EXPLAIN ANALYZE or JSON.
 *
 * The text gives only the mean and deviation of a fragment's tasks.  The JSON
 * has each task, with its node.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "import/members.h"
#include "import/presto/presto.h"
#include "import/quantities.h"

typedef const char *(*Scanner)(const char *s, double *value);

/* UNKNOWN if there is no such value, or the engine prints "?" or "NaN". */
static double
ReadValue(const char *s, Scanner scan, const char *what, int line)
{
	double		value = 0;
	const char *end;

	if (s == NULL || *s == '?' || *s == '-' || After(s, "NaN"))
		return UNKNOWN;
	end = scan(s, &value);
	return CheckedValue(end, value, what, line);
}

/* Presto sets thousands apart, as in "1,500.25", whatever its locale. */
static const char *
ScanNumber(const char *s, double *value)
{
	double		thousands = 0;
	int64		group;
	const char *rest;
	bool		exact;

	while ((rest = After(ScanInt64(s, &group), ",")) &&
		   strspn(rest, "0123456789") == 3)
	{
		thousands = (thousands + (double) group) * 1000;
		s = rest;
	}
	s = ScanReal(s, value, &exact);
	*value += thousands;
	return s;
}

/* Reads the times of a line, and the "30 rows (690B)" behind its label. */
static void
ReadTotals(Measurement *measured, const char *s, const char *label, int line)
{
	/* The time spent blocked is broken down in brackets, by the same labels. */
	const char *past_blocked = Beyond(Beyond(s, "(Input: "), ")");
	const char *rows = Beyond(past_blocked ? past_blocked : s, label);

	measured->cpu_time =
		ReadValue(Beyond(s, "CPU: "), ScanDuration, "time", line);
	measured->time.value =
		ReadValue(Beyond(s, "Scheduled: "), ScanDuration, "time", line);
	measured->rows.value = ReadValue(rows, ScanNumber, "row count", line);
	measured->bytes.value =
		ReadValue(Beyond(rows, "("), ScanSize, "size", line);
}

/* Takes the line under a fragment's heading that starts with "CPU:". */
void
MeasurePrestoFragment(DraftFragment *fragment, const char *s, int line)
{
	Measurement *whole =
		AddMeasurement(&fragment->plan->measurements, fragment->id);
	const char *deviation = Beyond(s, "std.dev.: ");
	double		tasks;

	fragment->measured = lappend(fragment->measured, whole);
	ReadTotals(whole, s, ", Input: ", line);
	whole->mean_rows = ReadValue(Beyond(s, "avg.: "), ScanNumber, "mean", line);

	/* Where a terminal wrapped the line, the deviation may lack digits. */
	if (Beyond(deviation, ", "))
		whole->stddev_rows =
			ReadValue(deviation, ScanNumber, "deviation", line);
	if (whole->mean_rows <= 0 || whole->stddev_rows < 0)
		return;

	fragment->task_rows_mean = whole->mean_rows;
	fragment->task_rows_stddev = whole->stddev_rows;
	tasks = rint(whole->rows.value / whole->mean_rows);
	if (tasks >= 1 && tasks <= PG_INT32_MAX)
		whole->instance_count = (int) tasks;
}

/* Takes any line of an operator's details.  The first of each kind stands. */
void
MeasurePrestoOperator(DraftFragment *fragment, DraftOperator *op, const char *s,
					  int line)
{
	const char *input = After(s, "Left (probe) ");
	double		percent;

	if (op->measured == NULL && After(s, "CPU: "))
	{
		op->measured =
			AddMeasurement(&fragment->plan->measurements, fragment->id);
		op->measured->operator_id = op->id;
		op->measured->name = op->name;
		op->measured->relation = op->relation;
		ReadTotals(op->measured, s, ", Output: ", line);
	}
	input = After(input ? input : s, "Input avg.: ");
	if (input == NULL || op->measured == NULL || op->measured->mean_rows >= 0)
		return;
	op->measured->mean_rows = ReadValue(input, ScanNumber, "mean", line);
	percent =
		ReadValue(Beyond(input, "std.dev.: "), ScanNumber, "deviation", line);
	if (percent >= 0 && op->measured->mean_rows >= 0)
		op->measured->stddev_rows = op->measured->mean_rows * percent / 100;
}

static double
NumberMember(const JsonbValue *stats, const char *key)
{
	return ReadValue(TextMember(stats, key), ScanNumber, key, 0);
}

/* Presto may give a bare number, under a key that ends in its unit. */
static double
SizeMember(const JsonbValue *stats, const char *key)
{
	const char *s = TextMember(stats, key);

	return s ? ReadValue(s, ScanSize, key, 0)
			 : NumberMember(stats, psprintf("%sInBytes", key));
}

static double
TimeMember(const JsonbValue *stats, const char *key)
{
	const char *s = TextMember(stats, key);
	double		nanos = NumberMember(stats, psprintf("%sInNanos", key));

	return nanos >= 0 ? nanos / 1e6 : ReadValue(s, ScanDuration, key, 0);
}

static int
CountMember(const JsonbValue *stats, const char *key)
{
	int count = UNKNOWN;

	ScanInt(TextMember(stats, key), &count);
	return count;
}

/* An id is "query.stage.task.attempt"; Presto has one more part before task. */
static int
TaskNumber(const char *id, const char *engine)
{
	const char *s = Beyond(Beyond(id, "."), ".");
	int			number = UNKNOWN;

	if (strcmp(engine, "presto") == 0 && Beyond(s, "."))
		s = Beyond(s, ".");
	ScanInt(s, &number);
	return number;
}

static void
MeasureTask(DraftFragment *fragment, const JsonbValue *task)
{
	JsonbValue		 *status = Member(task, "taskStatus");
	JsonbValue		 *stats = Member(task, "stats");
	const char		 *uri = TextMember(status, "self");
	const JsonbValue *named = Member(task, "taskId") ? task : status;
	Measurement		 *measured =
		AddMeasurement(&fragment->plan->measurements, fragment->id);

	fragment->measured = lappend(fragment->measured, measured);
	measured->instance_no =
		TaskNumber(TextMember(named, "taskId"), fragment->plan->engine);
	measured->node_name =
		TextMember(Member(task, "nodeId") ? task : status, "nodeId");
	if (uri)
		SetMeasuredAddress(measured, uri);
	measured->instance_count = 1;
	measured->driver_count = CountMember(stats, "totalDrivers");
	measured->rows.value = NumberMember(stats, "processedInputPositions");
	if (measured->rows.value < 0)
		measured->rows.value = NumberMember(stats, "rawInputPositions");
	measured->other_rows.value = NumberMember(stats, "outputPositions");
	measured->bytes.value = SizeMember(stats, "processedInputDataSize");
	measured->time.value = TimeMember(stats, "totalScheduledTime");
	measured->cpu_time = TimeMember(stats, "totalCpuTime");
}

/* An operator's time is kept by call: addInputWall, getOutputWall and so on. */
static double
SumCalls(const JsonbValue *summary, const char *clock)
{
	const char *const calls[] = {"addInput", "getOutput", "finish"};
	double			  sum = UNKNOWN;

	for (int i = 0; i < lengthof(calls); i++)
	{
		double time = TimeMember(summary, psprintf("%s%s", calls[i], clock));

		if (time >= 0)
			sum = Max(sum, 0) + time;
	}
	return sum;
}

static void
MeasureSummary(DraftFragment *fragment, const JsonbValue *summary)
{
	Measurement *measured =
		AddMeasurement(&fragment->plan->measurements, fragment->id);
	double input = NumberMember(summary, "inputPositions");
	double squares = UNKNOWN;
	int	   drivers = CountMember(summary, "totalDrivers");
	char  *text = TextMember(summary, "sumSquaredInputPositions");

	measured->operator_id = CountMember(summary, "planNodeId");
	measured->name = TextMember(summary, "operatorType");
	measured->driver_count = drivers;
	measured->rows.value = NumberMember(summary, "outputPositions");
	measured->bytes.value = SizeMember(summary, "outputDataSize");
	measured->time.value = SumCalls(summary, "Wall");
	measured->cpu_time = SumCalls(summary, "Cpu");
	if (drivers <= 0 || input < 0)
		return;

	/* The squares may be too large for any of our scanners. */
	measured->mean_rows = input / drivers;
	if (text && isdigit((unsigned char) *text))
		squares = strtod(text, NULL);
	if (squares >= 0 && isfinite(squares))
		measured->stddev_rows =
			sqrt(Max(squares / drivers - pow(measured->mean_rows, 2), 0));
}

/* Gives the fragment what EXPLAIN ANALYZE would say of its tasks. */
static void
SummarizeTasks(DraftFragment *fragment)
{
	int		  count = list_length(fragment->measured);
	double	  sum = 0;
	double	  squares = 0;
	ListCell *cell;

	foreach(cell, fragment->measured)
	{
		double rows = Max(((Measurement *) lfirst(cell))->rows.value, 0);

		sum += rows;
		squares += rows * rows;
	}
	if (sum == 0)
		return;
	fragment->task_rows_mean = sum / count;
	fragment->task_rows_stddev =
		sqrt(Max(squares / count - pow(sum / count, 2), 0));
}

void
MeasurePrestoStage(DraftFragment *fragment, const JsonbValue *stage)
{
	JsonbValue		 *attempt = Member(stage, "latestAttemptExecutionInfo");
	const JsonbValue *run = attempt ? attempt : stage;
	JsonbValue		 *tasks = Member(run, "tasks");
	JsonbValue		 *summaries = Member(
			  Member(run, attempt ? "stats" : "stageStats"), "operatorSummaries");
	bool		finished = After(TextMember(run, "state"), "FINISHED") != NULL;
	JsonbValue *item;

	for (int i = 0; (item = Element(tasks, i)); i++)
	{
		const char *state = TextMember(Member(item, "taskStatus"), "state");

		/* If the stage finished, another attempt did a failed task's work. */
		CHECK_FOR_INTERRUPTS();
		if (!finished || !After(state, "FAILED"))
			MeasureTask(fragment, item);
	}
	SummarizeTasks(fragment);
	for (int i = 0; (item = Element(summaries, i)); i++)
	{
		CHECK_FOR_INTERRUPTS();
		MeasureSummary(fragment, item);
	}
}

/* Does the operator get its rows from another fragment, with no aggregate? */
static bool
TakesShuffledRows(const DraftOperator *op)
{
	while (op->kind != DRAFT_AGGREGATE && op->inputs != NIL)
		op = linitial(op->inputs);
	return op->kind == DRAFT_EXCHANGE && !After(op->type, "broadcast");
}

/* Says what divides the rows among a complete fragment's tasks. */
void
InterpretPrestoMeasurements(const DraftFragment *fragment)
{
	const DraftOperator *leaf = LeftmostLeaf(fragment->root);
	Division			 division = DIVIDED_OTHERWISE;
	ListCell			*cell;

	if (fragment->measured == NIL)
		return;
	if (leaf->kind == DRAFT_SCAN)
		division = DIVIDED_BY_STORAGE;
	else if (After(leaf->type, "hash") || After(leaf->type, "bucket_shuffle"))
		division = DIVIDED_BY_GROUP_KEY;

	foreach(cell, fragment->operators)
	{
		const DraftOperator *op = lfirst(cell);

		if (division == DIVIDED_BY_GROUP_KEY && op->kind == DRAFT_JOIN &&
			!After(op->distribution, "broadcast") &&
			(TakesShuffledRows(linitial(op->inputs)) ||
			 TakesShuffledRows(lsecond(op->inputs))))
			division = DIVIDED_BY_JOIN_KEY;
	}
	foreach(cell, fragment->measured)
	{
		Measurement *measured = lfirst(cell);

		/* Only a join's output tells of skew: a hot key has many matches. */
		if (division != DIVIDED_BY_JOIN_KEY)
			measured->other_rows = UNKNOWN_FIGURE;
		measured->division = division;
		measured->relation = leaf->relation;
		measured->key = fragment->input_key;
	}
}
