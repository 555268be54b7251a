/*
 * explain.c
 *	  Reads the lines of a StarRocks plan into fragments and operator trees.
 *
 * An operator's first input follows it in the same column, after its other
 * inputs, which branch off to the right:
 *
 *	  2:HASH JOIN
 *	  |  join op: INNER JOIN (BROADCAST)
 *	  |----1:EXCHANGE
 *	  0:OlapScanNode
 *
 * Indentation seldom survives copying, so a column is told by the number of
 * bars before it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/client.h"
#include "import/starrocks/starrocks.h"

/* How far below its heading a fragment names its partition */
#define HEADER_LOOKAHEAD 8

typedef struct Reader
{
	DraftPlan		  *plan;
	List			  *fragments; /* ExplainedFragments */
	ExplainedFragment *current;
	List			  *columns;			/* the latest operator in each column */
	const char		  *next_partition;	/* of a stream whose id is to come */
	bool			   literals_unsure; /* a quote was never closed */
} Reader;

static char *
AfterHeading(const char *s, int *position)
{
	return ScanInt(SkipBlanks(AfterAnyCase(s, "PLAN FRAGMENT")), position);
}

static char *
AfterInputPartition(const char *s)
{
	char *value = AfterAnyCase(s, "PARTITION:");

	return SkipBlanks(value ? value : AfterAnyCase(s, "Input Partition:"));
}

/*
 * Does a plan start at this line, which still has the client's frame?  EXPLAIN
 * SCHEDULER has the same headings, but names no partition.
 */
bool
StartsStarRocksPlan(const TextLines *text, int index)
{
	int position;

	if (!AfterHeading(SkipColumnFrame(text->lines[index].text), &position))
		return false;
	for (int i = index + 1; i < text->count; i++)
	{
		const char *s = SkipColumnFrame(text->lines[i].text);

		if (AfterInputPartition(s))
			return true;
		if (AfterHeading(s, &position) || i > index + 2 * HEADER_LOOKAHEAD)
			break;
	}
	return false;
}

static void
StartFragment(Reader *reader, int position, const char *rest, int line)
{
	int				   expected = list_length(reader->fragments);
	ExplainedFragment *current = palloc0(sizeof(ExplainedFragment));

	if (position == 0 && expected > 0)
		PlanInvalid(line, "a second plan starts here");
	if (position > expected)
		PlanCutOff(line, "fragment %d is missing", expected);
	if (position < expected)
		PlanInvalid(line, "fragment %d appears twice", position);

	current->fragment = AddDraftFragment(reader->plan, position, line);
	if (After(rest, "(F"))
		current->fragment->label = pnstrdup(rest + 1, strcspn(rest + 1, ")"));
	reader->fragments = lappend(reader->fragments, current);
	reader->current = current;
	reader->columns = NIL;
	reader->next_partition = NULL;
}

static void
AddStream(Reader *reader, const char *id, int line)
{
	ExplainedStream *stream = palloc0(sizeof(ExplainedStream));

	if (!ScanInt(SkipBlanks(id), &stream->exchange_id))
		PlanInvalid(line, "\"%s\" is not an exchange id", SkipBlanks(id));
	stream->line = line;
	stream->partition = reader->next_partition;
	reader->next_partition = NULL;
	reader->current->streams = lappend(reader->current->streams, stream);
}

/* "OLAP TABLE SINK", "Iceberg TABLE SINK", "ICEBERG DELETE SINK" and so on */
static bool
IsWriter(const char *s)
{
	for (; isalpha((unsigned char) *s) || *s == ' '; s++)
	{
		if (AfterAnyCase(s, " TABLE SINK") || AfterAnyCase(s, " DELETE SINK"))
			return true;
	}
	return false;
}

/* Reads a line between a fragment's heading and its first operator. */
static void
ReadHeaderLine(Reader *reader, const char *s, int line)
{
	ExplainedFragment *current = reader->current;
	ExplainedStream	  *last = current->streams ? llast(current->streams) : NULL;
	const char		  *value;

	if (current->partition == NULL)
		current->partition = AfterInputPartition(s);
	else if (AfterAnyCase(s, "RESULT SINK"))
		current->fragment->sink = "result";
	else if (IsWriter(s))
		current->fragment->sink = "table";
	else if (AfterAnyCase(s, "MultiCastDataSinks"))
		current->multicast = true;
	else if (AfterAnyCase(s, "SplitCastDataSink"))
		current->fragment->sink = "split";
	else if ((value = AfterAnyCase(s, "OutPut Partition:")))
		reader->next_partition = SkipBlanks(value);
	else if ((value = AfterAnyCase(s, "OutPut Exchange Id:")) ||
			 (value = AfterAnyCase(s, "EXCHANGE ID:")))
		AddStream(reader, value, line);
	else if (last && last->partition == NULL)
		last->partition = s;
}

/* Finds the operator that a new one in this column is an input of. */
static ExplainedOperator *
FindParent(Reader *reader, int column, bool branch, int line)
{
	int				   above = branch ? column - 1 : column;
	ExplainedOperator *parent;

	if (reader->columns == NIL && column == 0 && !branch)
		return NULL;
	if (above < 0 || above >= list_length(reader->columns))
		PlanInvalid(line, "this operator is the input of no other");
	parent = list_nth(reader->columns, above);
	parent->expects_input = true;
	return parent;
}

static void
AddOperator(Reader *reader, int id, const char *name, int column, bool branch,
			int line)
{
	ExplainedOperator *parent = FindParent(reader, column, branch, line);
	ExplainedOperator *added = palloc0(sizeof(ExplainedOperator));

	added->op = AddDraftOperator(reader->current->fragment,
								 parent ? parent->op : NULL, name, line);
	added->op->id = id;
	if (parent && !branch)
	{
		parent->op->inputs =
			lcons(added->op, list_delete_last(parent->op->inputs));
		parent->has_first_input = true;
	}
	reader->columns = lappend(list_truncate(reader->columns, column), added);
	reader->current->operators = lappend(reader->current->operators, added);
}

/* The first value stands: what follows the plan may look like anything. */
static void
Note(const char **detail, const char *value)
{
	if (*detail == NULL)
		*detail = SkipBlanks(value);
}

static void
ReadDetail(ExplainedOperator *current, const char *s)
{
	const char *table = current->table;
	const char *tablet_ratio = current->tablet_ratio;
	const char *tablet_list = current->tablet_list;
	const char *value;
	char	   *rollup;

	current->detail_count++;
	Note(&current->constants, AfterAnyCase(s, "constant exprs:"));
	Note(&current->join_op, AfterAnyCase(s, "join op:"));
	Note(&current->colocate, AfterAnyCase(s, "colocate:"));
	Note(&current->exchange_type, AfterAnyCase(s, "distribution type:"));
	Note(&current->rollup, AfterAnyCase(s, "rollup:"));
	Note(&current->partition_ratio, AfterAnyCase(s, "partitions="));
	Note(&current->tablet_ratio, AfterAnyCase(s, "tabletRatio="));
	Note(&current->tablet_ratio, AfterAnyCase(s, "buckets="));
	Note(&current->tablet_list, AfterAnyCase(s, "tabletList="));

	/* VERBOSE and COSTS put two details on a line. */
	if ((value = AfterAnyCase(s, "partitionsRatio=")))
	{
		Note(&current->partition_ratio, value);
		Note(&current->tablet_ratio, Beyond(value, "tabletsRatio="));
	}
	if ((value = AfterAnyCase(s, "table:")))
	{
		if ((rollup = strstr(value, ", rollup:")))
		{
			Note(&current->rollup, After(rollup, ", rollup:"));
			value = pnstrdup(value, rollup - value);
		}
		Note(&current->table, value);
	}
	current->may_be_cut =
		current->table != table || current->tablet_ratio != tablet_ratio;
	current->ends_in_list = current->tablet_list != tablet_list;
}

/* Reads a line that is no fragment's heading. */
static void
ReadBodyLine(Reader *reader, const char *s, int line)
{
	int			bars = 0;
	int			id;
	bool		branch;
	const char *name;

	for (s = SkipBlanks(s); *s == '|'; s = SkipBlanks(s + 1))
		bars++;
	branch = After(s, "--") != NULL;
	name = After(ScanInt(s + strspn(s, "-"), &id), ":");

	if (name && isalpha((unsigned char) *name) && (branch || *s != '-'))
		AddOperator(reader, id, name, bars, branch, line);
	else if (reader->columns == NIL)
		ReadHeaderLine(reader, s, line);
	else
	{
		ExplainedOperator *current = llast(reader->columns);

		if (bars >= list_length(reader->columns))
			current->expects_input = true;
		if (*s)
			ReadDetail(current, s);
	}
}

/* Returns the last line of a literal that starts at this line and goes on. */
static int
SkipLiteral(Reader *reader, const TextLines *text, int index)
{
	if (reader->literals_unsure ||
		!EndsInLiteral(text->lines[index].text, false, true))
		return index;
	for (int i = index + 1; i < text->count; i++)
	{
		if (!EndsInLiteral(text->lines[i].text, true, true))
			return i;
	}
	reader->literals_unsure = true;
	return index;
}

/* The text is bare, and starts at a fragment's heading. */
DraftPlan *
ReadStarRocksPlan(const TextLines *text)
{
	Reader reader = {.plan = palloc0(sizeof(DraftPlan))};

	reader.plan->engine = "starrocks";
	for (int i = 0; i < text->count; i++)
	{
		const TextLine *line = &text->lines[i];
		int				position;
		const char	   *rest = AfterHeading(SkipBlanks(line->text), &position);

		CHECK_FOR_INTERRUPTS();
		if (rest)
			StartFragment(&reader, position, rest, line->number);
		else if (reader.current)
			ReadBodyLine(&reader, line->text, line->number);
		else
			PlanInvalid(line->number, "expected PLAN FRAGMENT");
		i = SkipLiteral(&reader, text, i);
	}
	if (reader.columns != NIL)
		((ExplainedOperator *) llast(reader.columns))->ends_text = true;

	InterpretStarRocksFragments(reader.fragments);
	return reader.plan;
}
