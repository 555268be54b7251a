/*
 * client.c
 *	  What the engines' command-line clients print around a result.
 *
 * This file knows the lines that are the client's own, and takes the frame off
 * a result of one column, which is how EXPLAIN comes.  Results of several
 * columns are listing.c's.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/client.h"

/* A border of a table: "+----+", "----+----" or "|:---|". */
bool
IsRule(const char *s)
{
	return s[strspn(s, "+-|:= \t")] == '\0' && strstr(s, "--") != NULL;
}

/* The line before a row printed vertically, by mysql, mycli or Trino's CLI. */
bool
IsRecordMark(const char *s)
{
	int row;

	s = SkipBlanks(s);
	if (*s == '*')
		return AfterAnyCase(ScanInt(SkipBlanks(s + strspn(s, "*[")), &row),
							". row") != NULL;
	return AfterAnyCase(s, "-[ RECORD ") != NULL;
}

/* "3 rows in set (0.01 sec)", "(3 rows)", "Query 20240101_..., FINISHED". */
bool
IsTrailer(const char *s)
{
	int rows;

	s = SkipBlanks(s);
	return AfterAnyCase(ScanInt(*s == '(' ? s + 1 : s, &rows), " row") ||
		   AfterAnyCase(s, "Empty set") ||
		   After(ScanInt(After(s, "Query "), &rows), "_");
}

/* "mysql>", "MySQL [db]>", "MySQL user@host:db>" or "trino:schema>". */
bool
IsPrompt(const char *s)
{
	s = SkipBlanks(s);
	if (!isalpha((unsigned char) *s))
		return false;
	s += strcspn(s, " \t,;|>");
	if (After(s, " ["))
		s = Beyond(s, "]");
	else if (*s == ' ' && s[1 + strcspn(s + 1, " \t,;|>@")] == '@')
		s += 1 + strcspn(s + 1, " \t,;|>");
	return After(s, ">") != NULL;
}

/*
 * Copies the inside of a quoted CSV field from s, which is past the opening
 * quote, to "to", which may be the same buffer.  Returns what follows the
 * closing quote, or NULL if the line ends first.
 */
char *
Unquote(char *s, char *to)
{
	char *rest;

	for (; *s && !(*s == '"' && s[1] != '"'); s++)
	{
		if (*s == '"')
			s++;
		*to++ = *s;
	}
	rest = *s ? s + 1 : NULL;
	*to = '\0';
	return rest;
}

/* Scans past the column's name in a vertical listing. */
static char *
AfterColumnName(const char *s)
{
	char *end = AfterAnyCase(s, "Explain String");

	if (After(end, ":"))
		return end + 1;
	return After(SkipBlanks(end ? end : AfterAnyCase(s, "Query Plan")), "|");
}

/* Scans past whatever a client may put before a line of a plan. */
char *
SkipColumnFrame(const char *s)
{
	s = SkipBlanks(s);
	if (AfterColumnName(s))
		s = AfterColumnName(s);
	else if (*s == '|' || *s == '"')
		s++;
	return SkipBlanks(s);
}

/*
 * Takes a line that should span the whole result.  A pager drops what lies past
 * the edge of the screen, and later versions of less mark the place with ">".
 * Any name or number might have lost its end there.
 */
void
CheckRightEdge(const char *s, int line, bool boxed)
{
	const char *end = s + strlen(s);

	while (end > s && isspace((unsigned char) end[-1]))
		end--;
	if (end > s && (end[-1] == '>' || (boxed && end[-1] != '|')))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("line %d was cut at the edge of the screen, as by a pager",
				   line),
			errhint(
				"Turn the pager off, or send the output to a file, and copy it again."));
}

/* Only the outer bars go, since StarRocks draws its trees with bars too. */
static void
UnwrapBox(TextLines *text)
{
	for (int i = 0; i < text->count; i++)
	{
		char *cell = After(SkipBlanks(text->lines[i].text), "|");

		if (cell == NULL)
			continue;
		if (EndsWith(cell, "|"))
			cell[strlen(cell) - 1] = '\0';
		text->lines[i].text = cell;
	}
}

static void
UnwrapVertical(TextLines *text, bool row_per_line)
{
	for (int i = 0; i < text->count; i++)
	{
		char *s = SkipBlanks(text->lines[i].text);

		if (AfterColumnName(s))
			text->lines[i].text = AfterColumnName(s);
		else if (!row_per_line && *s == '|')
			text->lines[i].text = s + 1;
	}
}

/* A quoted field may span lines, and is cut off if it never closes. */
static void
UnwrapCsv(TextLines *text, bool row_per_line)
{
	bool open = false;

	for (int i = 0; i < text->count; i++)
	{
		char *s = text->lines[i].text;
		char *inside = open ? s : After(SkipBlanks(s), "\"");

		if (inside)
			open = Unquote(inside, s) == NULL && !row_per_line;
	}
	if (open)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg(
				"plan is cut off at line %d: its CSV field has no closing quote",
				text->lines[text->count - 1].number),
			errhint("Copy the whole output of EXPLAIN."));
}

/* Trino's CLI may mark each line of a value that goes on with "+". */
static void
DropContinuationMarks(TextLines *text)
{
	for (int i = 0; i < text->count; i++)
	{
		char *s = text->lines[i].text;

		if (EndsWith(s, "+"))
			s[strlen(s) - 1] = '\0';
	}
}

/*
 * Leaves the bare lines of a result of one column, whose first line of data is
 * the text's first.  StarRocks sends a row per line of a plan; the other
 * engines send one value.
 */
void
UnwrapColumn(TextLines *text, bool row_per_line)
{
	char *first = SkipBlanks(text->lines[0].text);

	if (text->count > 1)
		CheckRightEdge(first, text->lines[0].number,
					   row_per_line && *first == '|');
	if (AfterColumnName(first))
		UnwrapVertical(text, row_per_line);
	else if (*first == '|')
		UnwrapBox(text);
	else if (*first == '"' || row_per_line)
		UnwrapCsv(text, row_per_line);
	TrimLines(text);

	if (EndsWith(text->lines[0].text, "+"))
		DropContinuationMarks(text);
	for (int i = 0; i < text->count; i++)
	{
		char *s = text->lines[i].text;

		CHECK_FOR_INTERRUPTS();
		if (IsRecordMark(s) || IsTrailer(s) || (*s == '+' && IsRule(s)) ||
			(row_per_line && IsPrompt(s)))
			*s = '\0';
	}
	TrimLines(text);
}
