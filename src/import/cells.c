/*
 * cells.c
 *	  Typed values from a row of a listing, with errors that give the line.
 */
#include "postgres.h"

#include <math.h>

#include "common/int.h"
#include "utils/builtins.h"

#include "import/cells.h"
#include "import/quantities.h"

int
errcell(const ListingRow *row, int column, const char *expected)
{
	errcode(ERRCODE_INVALID_TEXT_REPRESENTATION);
	return errmsg("%s \"%s\" at line %d is not %s", row->names[column],
				  row->values[column], row->line, expected);
}

/* The column must be there, though its cell may be empty. */
const char *
RequiredCell(const ListingRow *row, int column)
{
	if (row->values[column] == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("listing at line %d has no column \"%s\"",
					   row->header_line, row->names[column]));
	return row->values[column];
}

/* What the engines print for an unknown number or size: "-1", "-1.000 B". */
static bool
IsMinusOne(const char *s)
{
	s = After(s, "-1");
	if (After(s, "."))
		s += 1 + strspn(s + 1, "0");
	s = SkipBlanks(s);
	return s && (*s == '\0' || pg_strcasecmp(s, "B") == 0);
}

/* Returns NULL if the column is absent, or its cell holds no value. */
const char *
OptionalCell(const ListingRow *row, int column)
{
	const char *s = row->values[column];

	if (s == NULL || *s == '\0' || IsMinusOne(s) || strcmp(s, "\\N") == 0 ||
		pg_strcasecmp(s, "NULL") == 0 || pg_strcasecmp(s, "<null>") == 0 ||
		pg_strcasecmp(s, "N/A") == 0)
		return NULL;
	return s;
}

/* Takes "1234" and, as spreadsheets write it, "1,234" or "1234.0". */
static bool
ParseWholeNumber(const char *s, int64 *value)
{
	const char *end;
	int64		group;

	s = ScanInt64(s, value);
	while ((end = ScanInt64(After(s, ","), &group)) && end - s == 4)
	{
		if (pg_mul_s64_overflow(*value, 1000, value) ||
			pg_add_s64_overflow(*value, group, value))
			return false;
		s = end;
	}
	return s && (*s == '\0' || strcmp(s, ".0") == 0 || strcmp(s, ".00") == 0);
}

/* Takes "1.0001E+04", but not "1.00E+04", which has lost digits. */
static bool
ParseExponentForm(const char *s, int64 *value)
{
	double		real;
	bool		exact;
	const char *end = ScanReal(s, &real, &exact);

	if (end == NULL || *end || !strpbrk(s, "eE") || !exact || !(real < 1e15) ||
		fabs(real - rint(real)) > 0.01)
		return false;
	*value = (int64) rint(real);
	return true;
}

int64
IdCell(const ListingRow *row, int column)
{
	const char *s = RequiredCell(row, column);
	int64		id;

	if (!ParseWholeNumber(s, &id) && !ParseExponentForm(s, &id))
		ereport(ERROR, errcell(row, column, "an id"));
	return id;
}

/* Returns NO_NUMBER where there is no value. */
int64
NumberCell(const ListingRow *row, int column, int64 max)
{
	const char *s = OptionalCell(row, column);
	int64		number = NO_NUMBER;

	if (s && !ParseWholeNumber(s, &number) && !ParseExponentForm(s, &number))
		ereport(ERROR, errcell(row, column, "a whole number"));
	if (number > max)
		ereport(ERROR, errcell(row, column, "in range"));
	return number;
}

/* Reads "784", "784 B" or "1.5GB"; returns NO_NUMBER where there is none. */
int64
SizeCell(const ListingRow *row, int column)
{
	const char *s = OptionalCell(row, column);
	int64		bytes = NO_NUMBER;
	double		size;

	if (s == NULL || ParseWholeNumber(s, &bytes))
		return bytes;
	s = ScanSize(s, &size);
	if (s == NULL || *s)
		ereport(ERROR, errcell(row, column, "a size"),
				errhint("Sizes look like 784, 784 B or 1.5 GB."));
	size = rint(size);
	if (isnan(size) || !FLOAT8_FITS_IN_INT64(size))
		ereport(ERROR, errcell(row, column, "in range"));
	return (int64) size;
}

bool
BooleanCell(const ListingRow *row, int column)
{
	bool value;

	if (!parse_bool(RequiredCell(row, column), &value))
		ereport(ERROR, errcell(row, column, "true or false"));
	return value;
}

/* False where there is no value. */
bool
IsSet(const ListingRow *row, int column)
{
	return OptionalCell(row, column) && BooleanCell(row, column);
}
