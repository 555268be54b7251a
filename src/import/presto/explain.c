/*
 * explain.c
 *	  Reads the text of a distributed plan of Trino or Presto.
 *
 * Trino draws an input three columns right of its parent, behind a branch;
 * Presto four columns right, behind a dash.  Neither escapes names or literals,
 * which may hold line ends and look like anything.  Those in an operator's
 * details are indented further than an input could be, so exact columns tell
 * them apart.  Those in its heading go on from column 0, so a heading lasts
 * until its quotes and brackets close.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "import/client.h"
#include "import/presto/presto.h"

/* Box-drawing characters, in UTF-8 */
#define TRUNK "\xE2\x94\x82"
#define BRANCH "\xE2\x94\x9C\xE2\x94\x80 "
#define LAST_BRANCH "\xE2\x94\x94\xE2\x94\x80 "

#define TRINO_INDENT 3
#define PRESTO_INDENT 4

/* How far below its heading a fragment gives its layout */
#define HEADER_LOOKAHEAD 8

/* An operator that further inputs may follow */
typedef struct OpenOperator
{
	DraftOperator *op;
	bool		   more_inputs; /* its latest input was behind BRANCH */
	bool		   all_inputs;	/* its latest input was behind LAST_BRANCH */
} OpenOperator;

typedef struct Reader
{
	const TextLines *text;
	int				 index; /* of the line being read */
	DraftPlan		*plan;
	DraftFragment	*fragment;
	int				 margin;   /* column of the fragment's header and root */
	bool			 dashes;   /* the tree is drawn in Presto's way */
	bool			 analyzed; /* some fragment has run-time statistics */
	List			*path;	   /* OpenOperators, from the root down */
} Reader;

/* Scans past indentation and trunks, counting columns. */
static const char *
SkipIndent(const char *s, int *column)
{
	for (*column = 0; *s == ' ' || After(s, TRUNK); (*column)++)
		s += *s == ' ' ? 1 : strlen(TRUNK);
	return s;
}

/* Scans to the partitioning handle in "Fragment 1 [HASH]". */
static char *
AfterHeading(const char *s, int *id)
{
	return After(ScanInt(After(s, "Fragment "), id), " [");
}

/* The index of the layout line of a fragment that starts here, or else 0. */
static int
FindLayout(const TextLines *text, int index)
{
	int id;

	if (!AfterHeading(SkipColumnFrame(text->lines[index].text), &id))
		return 0;
	for (int i = index + 1; i < text->count; i++)
	{
		const char *s = SkipColumnFrame(text->lines[i].text);

		if (After(s, "Output layout:"))
			return i;
		if (AfterHeading(s, &id) || i > index + HEADER_LOOKAHEAD)
			break;
	}
	return 0;
}

/* Does a fragment start at this line, which still has the client's frame? */
bool
StartsPrestoPlan(const TextLines *text, int index)
{
	return FindLayout(text, index) > 0;
}

static int
LineNumber(const Reader *reader)
{
	return reader->text->lines[reader->index].number;
}

/* Closes the operators that lie more than "depth" down the path. */
static void
CloseOperators(Reader *reader, int depth)
{
	while (list_length(reader->path) > depth)
	{
		OpenOperator *open = llast(reader->path);

		if (open->more_inputs)
			PlanCutOff(open->op->line, "%s lacks an input", open->op->name);
		reader->path = list_delete_last(reader->path);
	}
}

static void
StartFragment(Reader *reader, const char *s, const char *layout)
{
	int			id = 0;
	const char *handle = AfterHeading(s, &id);

	if (handle == NULL || !EndsWith(handle, "]"))
		PlanInvalid(LineNumber(reader), "malformed fragment heading");
	CloseOperators(reader, 0);
	reader->fragment = AddDraftFragment(reader->plan, id, LineNumber(reader));
	SetPrestoPartitioning(reader->fragment,
						  pnstrdup(handle, strlen(handle) - 1));
	SkipIndent(layout, &reader->margin);
}

static int
CountBrackets(const char *s)
{
	int open = 0;

	for (; *s; s++)
		open += (*s == '[') - (*s == ']');
	return open;
}

/*
 * Does an operator's heading end with this line, though a name may have left
 * its brackets unbalanced?  Presto ends a heading with the operator's layout,
 * and Trino gives that on the next line.
 */
static bool
LayoutEndsHeading(const Reader *reader, const char *s)
{
	int column;

	if (reader->dashes)
		return strstr(s, " => ") != NULL || EndsWith(s, " =>");
	return EndsWith(s, "]") && reader->index + 1 < reader->text->count &&
		   After(
			   SkipIndent(reader->text->lines[reader->index + 1].text, &column),
			   "Layout: [");
}

/* Where literals may start: aliases and table names hold quotes unescaped. */
static const char *
FindExpression(const char *s)
{
	const char *markers[] = {"Predicate = ", "filter = ", "Join["};

	for (int i = 0; i < lengthof(markers); i++)
	{
		if (strstr(s, markers[i]))
			return strstr(s, markers[i]);
	}
	return NULL;
}

/* A heading that runs into such a line has lost its end. */
static bool
IsTreeLine(const Reader *reader, const char *s)
{
	int column;

	s = SkipIndent(s, &column);
	return column >= reader->margin &&
		   (After(s, "- ") || After(s, BRANCH) || After(s, LAST_BRANCH) ||
			After(s, "Layout: ["));
}

/* Returns the whole heading that starts at s, and moves to its last line. */
static char *
ReadHeading(Reader *reader, const char *s)
{
	int			   line = LineNumber(reader);
	int			   open = 0;
	bool		   in_expression = false;
	bool		   in_literal = false;
	StringInfoData heading;

	initStringInfo(&heading);
	for (;;)
	{
		const char *expression = in_expression ? s : FindExpression(s);

		CHECK_FOR_INTERRUPTS();
		appendStringInfoString(&heading, s);
		open += CountBrackets(s);
		in_expression = expression != NULL;
		if (in_expression)
			in_literal = EndsInLiteral(expression, in_literal, false);
		if (!in_literal &&
			(LayoutEndsHeading(reader, s) || (open == 0 && !reader->dashes)))
			return heading.data;
		if (++reader->index == reader->text->count ||
			(!in_literal &&
			 IsTreeLine(reader, reader->text->lines[reader->index].text)))
			PlanCutOff(line, "this operator's heading has no end");
		s = reader->text->lines[reader->index].text;
		appendStringInfoChar(&heading, '\n');
	}
}

/* Reads "[1, 2]" or "[sourceFragmentIds = [1, 2]]". */
static void
ReadSourceFragments(DraftOperator *exchange, const char *arguments)
{
	const char *s = Beyond(arguments, "sourceFragmentIds = [");
	int			id;

	if (s == NULL)
		s = After(arguments, "[");
	while ((s = ScanInt(SkipBlanks(s), &id)))
	{
		exchange->from = lappend_int(exchange->from, id);
		if (*s++ == ']')
			return;
		s = After(s - 1, ",");
	}
	PlanInvalid(exchange->line, "%s does not list its fragments",
				exchange->name);
}

/* An aggregate with no step named does all of its work at once. */
static bool
IsFinalAggregate(const char *arguments)
{
	const char *step = After(arguments, "[type = ");

	if (step == NULL)
		step = After(arguments, "(");
	return !After(step, "PARTIAL") && !After(step, "INTERMEDIATE");
}

static void
AddOperator(Reader *reader, OpenOperator *parent, const char *s)
{
	int			   line = LineNumber(reader);
	char		  *heading = ReadHeading(reader, s);
	size_t		   length = strcspn(heading, "[(=");
	const char	  *arguments = heading + length;
	OpenOperator  *open = palloc0(sizeof(OpenOperator));
	char		  *name = pnstrdup(heading, length);
	DraftOperator *op = AddDraftOperator(
		reader->fragment, parent ? parent->op : NULL, name, line);

	TrimEnd(name);
	ClassifyPrestoOperator(op);
	if (reader->dashes)
		ScanInt(Beyond(arguments, "[PlanNodeId "), &op->id);
	if (op->kind == DRAFT_SCAN)
		ReadPrestoTable(op, arguments);
	else if (op->kind == DRAFT_EXCHANGE)
		ReadSourceFragments(op, arguments);
	else if (op->kind == DRAFT_AGGREGATE)
		op->final = IsFinalAggregate(arguments);
	else if (op->kind == DRAFT_JOIN)
		SetPrestoDistribution(op, Beyond(arguments, "distribution = "));

	pfree(heading);
	open->op = op;
	reader->path = lappend(reader->path, open);
}

/* Is this the "Name[", "Name(" or "Name" of an operator in Trino's form? */
static bool
IsOperatorName(const char *s)
{
	if (!isupper((unsigned char) *s))
		return false;
	while (isalnum((unsigned char) *s) || *s == ' ')
		s++;
	return *s == '[' || *s == '(' || *s == '\0';
}

/* Reads a line between a fragment's heading and its root, or the root. */
static void
ReadHeaderLine(Reader *reader, const char *s)
{
	DraftFragment *fragment = reader->fragment;
	const char	  *value;

	if (After(s, "CPU:") || After(s, "Cost:"))
	{
		reader->analyzed = true;
		MeasurePrestoFragment(fragment, s, LineNumber(reader));
	}
	else if (EndsWith(s, "might be skewed") && fragment->measured != NIL)
		((Measurement *) llast(fragment->measured))->called_skewed = true;
	else if ((value = After(s, "Output partitioning: ")))
		SetPrestoOutput(fragment, value);
	else if ((value = After(s, "Partition count: ")) ||
			 (value = After(s, "Input partition count: ")))
		ScanInt(value, &fragment->partition_count);
	else if (fragment->output && (After(s, "- ") || IsOperatorName(s)))
	{
		reader->dashes = *s == '-';
		AddOperator(reader, NULL, reader->dashes ? s + 2 : s);
	}
}

/* Reads a line below a fragment's root, "offset" columns right of it. */
static void
ReadTreeLine(Reader *reader, const char *s, int offset)
{
	int			  step = reader->dashes ? PRESTO_INDENT : TRINO_INDENT;
	int			  depth = offset / step + (reader->dashes ? 0 : 1);
	const char	 *heading = After(s, reader->dashes ? "- " : BRANCH);
	bool		  last = !reader->dashes && After(s, LAST_BRANCH);
	OpenOperator *open = llast(reader->path);

	if (last)
		heading = After(s, LAST_BRANCH);
	if (heading == NULL || offset < 0 || offset % step != 0 ||
		depth > list_length(reader->path))
	{
		if (open->op->kind == DRAFT_JOIN)
			SetPrestoDistribution(open->op, After(s, "Distribution: "));
		if (reader->analyzed)
			MeasurePrestoOperator(reader->fragment, open->op, s,
								  LineNumber(reader));
		return;
	}

	CloseOperators(reader, depth);
	open = depth > 0 ? llast(reader->path) : NULL;
	if (open == NULL || open->all_inputs)
		PlanInvalid(LineNumber(reader),
					"this operator is the input of no other");
	open->all_inputs = last;
	open->more_inputs = !last && !reader->dashes;
	AddOperator(reader, open, heading);
}

/* The text is bare, and starts at or shortly before a fragment's heading. */
DraftPlan *
ReadPrestoPlan(const TextLines *text)
{
	Reader		   reader = {.text = text, .plan = palloc0(sizeof(DraftPlan))};
	DraftFragment *first;

	for (; reader.index < text->count; reader.index++)
	{
		int			column;
		const char *s = SkipIndent(text->lines[reader.index].text, &column);
		int			layout = 0;

		CHECK_FOR_INTERRUPTS();
		if (reader.fragment == NULL || column < reader.margin)
			layout = FindLayout(text, reader.index);
		if (layout > 0)
			StartFragment(&reader, SkipColumnFrame(s),
						  text->lines[layout].text);
		else if (reader.path != NIL)
			ReadTreeLine(&reader, s, column - reader.margin);
		else if (reader.fragment && column == reader.margin)
			ReadHeaderLine(&reader, s);
	}
	CloseOperators(&reader, 0);
	if (reader.fragment == NULL)
		PlanInvalid(text->lines[0].number, "expected a fragment");

	/* Only EXPLAIN ANALYZE leaves out fragment 0. */
	first = linitial(reader.plan->fragments);
	if (first->id > (reader.analyzed ? 1 : 0))
		PlanCutOff(first->line, "it starts at fragment %d", first->id);

	reader.plan->engine = reader.dashes ? "presto" : "trino";
	InterpretPrestoFragments(reader.plan);
	return reader.plan;
}
