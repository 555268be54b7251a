/*
 * listing.c
 *	  Reads rows of named columns, as a client printed them.
 *
 * Boxes, aligned tables, tab-separated text and CSV are one form: a header
 * line, then rows split at a separator.  The other form is vertical, with a
 * line per column.  A text may hold several results, each in its own form,
 * with anything between them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/client.h"
#include "import/listing.h"

#define SEPARATORS "|\t,;"

/* No client prints a wider result. */
#define MAX_CELLS 1024

#define NOT_ASKED_FOR (-1)

struct Listing
{
	TextLines	text;
	int			next; /* index of the next line */
	ListingRow	row;
	const char *default_header;
	int			rows;	 /* since the latest header or trailer */
	bool		ended;	 /* a prompt or trailer came after those */
	bool		in_box;	 /* a border came between the header and those */
	int			borders; /* since the last of them */

	/* The current table; the separator is 0 outside one */
	char separator;
	int	 width;
	int	 columns[MAX_CELLS]; /* each cell's place in row.values */

	int	  cell_count;
	char *cells[MAX_CELLS];

	int record_width; /* of the previous vertical row of this result */
};

/* Ignores letter case and how words are joined: BackendId is backend_id. */
static bool
SameName(const char *a, const char *b)
{
	for (;; a++, b++)
	{
		a += strspn(a, " _`");
		b += strspn(b, " _`");
		if (pg_ascii_tolower(*a) != pg_ascii_tolower(*b))
			return false;
		if (*a == '\0')
			return true;
	}
}

static int
FindColumn(const Listing *listing, const char *name)
{
	for (int i = 0; listing->row.names[i]; i++)
	{
		if (SameName(listing->row.names[i], name))
			return i;
	}
	return NOT_ASKED_FOR;
}

/* Moves past the rest of a quoted cell that holds line ends. */
static char *
SkipQuotedLines(Listing *listing)
{
	while (listing->next < listing->text.count)
	{
		char *s = listing->text.lines[listing->next++].text;

		if ((s = Unquote(s, s)))
			return s;
	}
	ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("row at line %d has no closing quote", listing->row.line));
}

/* Splits a line in place.  Only a row of data may go on over further lines. */
static void
SplitCells(Listing *listing, char *s, char separator, bool is_row)
{
	listing->cell_count = 0;
	while (s && listing->cell_count < MAX_CELLS)
	{
		char *cell = s + strspn(s, " ");

		s = cell;
		if (*cell == '"' && separator != '|')
		{
			s = Unquote(cell + 1, cell);
			if (s == NULL && is_row)
				s = SkipQuotedLines(listing);
		}
		if (s && (s = strchr(s, separator)))
			*s++ = '\0';
		TrimEnd(cell);
		listing->cells[listing->cell_count++] = SkipBlanks(cell);
	}
}

static bool
StartsWithDigit(const char *s)
{
	return isdigit((unsigned char) s[strspn(s, SEPARATORS " \"")]);
}

/* Does the line, split at this separator, name columns? */
static bool
NamesColumns(Listing *listing, const char *s, char separator)
{
	char *copy = pstrdup(s);
	int	  named = 0;
	int	  known = 0;

	SplitCells(listing, copy, separator, false);
	for (int i = 0; i < listing->cell_count; i++)
	{
		known += FindColumn(listing, listing->cells[i]) != NOT_ASKED_FOR;
		named += *listing->cells[i] != '\0';
	}
	pfree(copy);

	/* One known name is enough to open a header, but not to replace one. */
	return named >= 2 && known >= (listing->separator ? 2 : 1);
}

/* The line's separator if it is a header, or else 0 */
static char
HeaderSeparator(Listing *listing, const char *s)
{
	if (StartsWithDigit(s))
		return '\0';
	for (const char *separator = SEPARATORS; *separator; separator++)
	{
		if (strchr(s, *separator) && NamesColumns(listing, s, *separator))
			return *separator;
	}
	return '\0';
}

/*
 * Trino's CLI leaves the header out of its CSV and TSV.  Returns the line's
 * separator if it is the first such row, or else 0.
 */
static char
HeaderlessSeparator(const Listing *listing, const char *s)
{
	const char *mark = s + strcspn(s, ",\t");
	const char *second = mark + strspn(mark, ",\t\"");

	if (listing->default_header == NULL ||
		(listing->separator && !listing->ended &&
		 strchr(s, listing->separator)))
		return '\0';
	return After(second, "http://") || After(second, "https://") ? *mark : '\0';
}

/* Of the borders since the last row, so many belong to the next table. */
static void
CheckBoxIsClosed(const Listing *listing, int next_borders)
{
	if (listing->rows > 0 && listing->in_box &&
		listing->borders <= next_borders)
		ereport(
			WARNING,
			errmsg("table at line %d has no closing border, and may be cut off",
				   listing->row.header_line));
}

/* Starts a table under this header, which is split in place. */
static void
BeginTable(Listing *listing, char *header, char separator)
{
	bool boxed = *SkipBlanks(header) == '|';

	CheckRightEdge(header, listing->row.line, boxed);
	CheckBoxIsClosed(listing, boxed);
	SplitCells(listing, header, separator, false);
	for (int i = 0; i < listing->cell_count; i++)
	{
		listing->columns[i] = FindColumn(listing, listing->cells[i]);
		if (*listing->cells[i] || separator == '|')
			listing->width = i + 1;
	}
	listing->separator = separator;
	listing->row.header_line = listing->row.line;
	listing->rows = 0;
	listing->ended = false;
	listing->in_box = false;
}

/* Outside a box, spreadsheets and editors may add empty cells. */
static bool
FitsHeader(const Listing *listing)
{
	for (int i = listing->width; i < listing->cell_count; i++)
	{
		if (*listing->cells[i] || listing->separator == '|')
			return false;
	}
	return listing->cell_count >= listing->width;
}

/* Returns false for a line that is no row, but a remark beside the table. */
static bool
ReadTableRow(Listing *listing, char *s)
{
	const char *first = SkipBlanks(s);
	bool		boxed = *first == '|';
	bool		like_data = boxed || *first == '"' || StartsWithDigit(s);
	int			filled = 0;

	SplitCells(listing, s, listing->separator, !listing->ended);
	for (int i = 0; i < listing->cell_count; i++)
		filled += *listing->cells[i] != '\0';
	if (filled == 0 || (filled == 1 && !like_data) ||
		(listing->ended && !FitsHeader(listing)))
		return false;
	if (!FitsHeader(listing))
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("row at line %d has too %s columns", listing->row.line,
					   listing->cell_count < listing->width ? "few" : "many"),
				errdetail("The header at line %d has %d.",
						  listing->row.header_line,
						  listing->width - (boxed ? 2 : 0)));

	memset(listing->row.values, 0, sizeof(listing->row.values));
	for (int i = listing->width - 1; i >= 0; i--)
	{
		if (listing->columns[i] != NOT_ASKED_FOR)
			listing->row.values[listing->columns[i]] = listing->cells[i];
	}
	return true;
}

/* Scans past "Name:" or "name |"; gives the column that it names. */
static char *
ScanFieldName(const Listing *listing, const char *s, int *column)
{
	char   name[NAMEDATALEN];
	size_t length;

	s = SkipBlanks(s);
	length = strcspn(s, ":|");
	if (length == 0 || length >= sizeof(name) || s[length] == '\0')
		return NULL;
	strlcpy(name, s, length + 1);
	*column = FindColumn(listing, name);
	return SkipBlanks(s + length + 1);
}

/* Is this "BackendId: 1", the first line of a row whose mark was not copied? */
static bool
IsIdField(const Listing *listing, const char *s)
{
	int column;

	return !StartsWithDigit(s) && ScanFieldName(listing, s, &column) &&
		   column != NOT_ASKED_FOR && s[strcspn(s, ":|")] == ':' &&
		   EndsWith(listing->row.names[column], "Id");
}

/* Does a table start at this line, which may also be one of a vertical row? */
static bool
InterruptsRecord(Listing *listing, const char *s)
{
	const char *mark = strpbrk(SkipBlanks(s), ":" SEPARATORS);

	if (mark == NULL || *mark == ':' ||
		(*mark == '|' && strchr(mark + 1, '|') == NULL))
		return false;
	return HeaderSeparator(listing, s) || HeaderlessSeparator(listing, s);
}

/* Reads the lines of a vertical row, which start at the next line. */
static void
ReadRecord(Listing *listing)
{
	ListingRow *row = &listing->row;
	int			width = 0;

	CheckBoxIsClosed(listing, 0);
	memset(row->values, 0, sizeof(row->values));
	row->header_line = row->line;
	if (listing->separator)
		listing->rows = 0;
	listing->separator = '\0';
	listing->in_box = false;
	for (; listing->next < listing->text.count; listing->next++)
	{
		const TextLine *line = &listing->text.lines[listing->next];
		int				column;
		char		   *value = ScanFieldName(listing, line->text, &column);

		CHECK_FOR_INTERRUPTS();
		if (IsRecordMark(line->text) || IsTrailer(line->text) ||
			IsPrompt(line->text) || IsRule(line->text) ||
			InterruptsRecord(listing, line->text))
			break;
		if (value == NULL || column == NOT_ASKED_FOR)
			continue;
		if (row->values[column] && IsIdField(listing, line->text))
			break;
		if (row->values[column])
			ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("row at line %d has column \"%s\" again at line %d",
						   row->line, row->names[column], line->number));
		if (*value != '<') /* as mycli's "<null>" */
			CheckRightEdge(value, line->number, false);
		TrimEnd(value);
		row->values[column] = value;
		width++;
	}
	if (listing->rows > 0 && width != listing->record_width)
		ereport(
			ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg(
				"row at line %d does not have the columns of the row before it",
				row->line));
	listing->record_width = width;
}

/* Returns whether a vertical row starts at this line, and if so reads it. */
static bool
ReadVerticalRow(Listing *listing, const char *s)
{
	if (IsRecordMark(s))
	{
		if (strstr(s, " 1. ") || strstr(s, " 1 ]"))
			listing->rows = 0;
	}
	else if (IsIdField(listing, s))
		listing->next--;
	else
		return false;
	ReadRecord(listing);
	return true;
}

/* The client's row count, or else an open box, shows if rows were lost. */
static void
EndResult(Listing *listing, const char *s)
{
	int printed;

	if (ScanInt(s + strspn(s, " \t("), &printed))
	{
		if (listing->rows > 0 && printed > listing->rows)
			ereport(WARNING,
					errmsg("line %d reports %d rows, but the text has %d",
						   listing->row.line, printed, listing->rows));
	}
	else
		CheckBoxIsClosed(listing, 0);
	listing->rows = 0;
	listing->ended = true;
}

static bool
IsStatement(const char *s)
{
	s = SkipBlanks(s);
	return AfterAnyCase(s, "SELECT ") || AfterAnyCase(s, "SHOW ") ||
		   AfterAnyCase(s, "ADMIN ") || After(s, "->") || After(s, "#");
}

/* Reads a header or a row; returns whether it was a row. */
static bool
ReadTableLine(Listing *listing, char *s)
{
	char separator = HeaderSeparator(listing, s);

	if (separator)
	{
		BeginTable(listing, s, separator);
		return false;
	}
	if ((separator = HeaderlessSeparator(listing, s)))
	{
		BeginTable(listing, pstrdup(listing->default_header), ',');
		listing->separator = separator;
	}
	return listing->separator && ReadTableRow(listing, s);
}

/*
 * "names" lists the columns wanted, and ends with NULL.  "default_header", if
 * not NULL, is taken for CSV or TSV that has no header and a URI in its second
 * column.
 */
Listing *
OpenListing(const text *source, const char *const *names,
			const char *default_header)
{
	Listing *listing = palloc0(sizeof(Listing));

	listing->text = SplitLines(source);
	listing->row.names = names;
	listing->default_header = default_header;
	return listing;
}

/* Returns NULL after the last row.  A row's values outlive it. */
const ListingRow *
NextListingRow(Listing *listing)
{
	while (listing->next < listing->text.count)
	{
		TextLine *line = &listing->text.lines[listing->next++];
		char	 *s = line->text;

		CHECK_FOR_INTERRUPTS();
		listing->row.line = line->number;
		if (IsTrailer(s) || IsPrompt(s))
			EndResult(listing, s);
		else if (IsRule(s))
		{
			listing->in_box |= listing->rows == 0 && *SkipBlanks(s) == '+';
			listing->borders++;
		}
		else if (ReadVerticalRow(listing, s) ||
				 (!IsStatement(s) && ReadTableLine(listing, s)))
		{
			listing->rows++;
			listing->borders = 0;
			return &listing->row;
		}
	}
	EndResult(listing, "");
	return NULL;
}
