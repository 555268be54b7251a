/*
 * quantities.c
 *	  Scanners for numbers with units, as the engines print them.
 *
 * They chain like those of text.c.
 */
#include "postgres.h"

#include <math.h>

#include "import/quantities.h"
#include "import/text.h"

/* Each is 1024 times the one before, in all the engines. */
static const char size_units[] = "KMGTP";

/* Each is 1000 times the one before; B is for billion. */
static const char count_units[] = "KMB";

/* A name comes before any that it starts with. */
static const struct
{
	const char *name;
	double		ms;
} time_units[] = {{"ns", 1e-6}, {"us", 1e-3},  {"ms", 1},	  {"s", 1e3},
				  {"m", 60e3},	{"h", 3600e3}, {"d", 86400e3}};

/* Scans "1.5" or "1,5", but not "1,500", which could mean two things. */
static const char *
ScanFraction(const char *s, double *value, int *decimals)
{
	int64		whole = 0;
	int64		fraction;
	const char *end;

	s = ScanInt64(s, &whole);
	*value = (double) whole;
	*decimals = 0;
	if (s == NULL || (*s != '.' && *s != ','))
		return s;
	end = ScanInt64(s + 1, &fraction);
	if (end == NULL || (*s == ',' && end - s == 4))
		return NULL;
	*decimals = (int) (end - s - 1);
	*value += (double) fraction / pow(10, *decimals);
	return end;
}

/* Also scans "1.5E+03"; sets *exact if the digits reach down to the units. */
const char *
ScanReal(const char *s, double *value, bool *exact)
{
	int			decimals;
	int			exponent = 0;
	const char *mark;

	s = ScanFraction(s, value, &decimals);
	if ((mark = AfterAnyCase(s, "E")))
		s = ScanInt(*mark == '+' ? mark + 1 : mark, &exponent);
	*value *= pow(10, exponent);
	*exact = decimals >= exponent;
	return s;
}

/* Scans "784", "784 B" or "1.5GB". */
const char *
ScanSize(const char *s, double *bytes)
{
	const char *unit;
	const char *end;
	bool		exact;

	s = SkipBlanks(ScanReal(s, bytes, &exact));
	if (s && *s && (unit = strchr(size_units, pg_ascii_toupper(*s))))
	{
		*bytes = ldexp(*bytes, 10 * (int) (unit - size_units + 1));
		s += s[1] == 'i' ? 2 : 1;
	}
	if ((end = AfterAnyCase(s, "Bytes")) || (end = AfterAnyCase(s, "B")))
		return end;
	return s;
}

/* Scans "334", "1.254M" or, exactly, "1.254M (1253867)". */
const char *
ScanCount(const char *s, double *count)
{
	const char *unit;
	const char *end;
	int64		whole = 0;
	bool		exact;

	s = ScanReal(s, count, &exact);
	if (s && *s && (unit = strchr(count_units, pg_ascii_toupper(*s))))
	{
		*count *= pow(1000, (double) (unit - count_units + 1));
		s++;
	}
	if ((end = After(s, " (")) == NULL)
		return s;
	end = ScanInt64(end, &whole);
	*count = (double) whole;
	return After(end, ")");
}

/* Scans "1.50m" or "7s854ms", giving milliseconds. */
const char *
ScanDuration(const char *s, double *ms)
{
	*ms = 0;
	if (s && strcmp(s, "0") == 0)
		return s + 1;
	do
	{
		double number;
		int	   decimals;
		size_t unit = 0;

		s = ScanFraction(s, &number, &decimals);
		while (unit < lengthof(time_units) &&
			   !AfterAnyCase(s, time_units[unit].name))
			unit++;
		if (s == NULL || unit == lengthof(time_units))
			return NULL;
		*ms += number * time_units[unit].ms;
		s += strlen(time_units[unit].name);
	} while (isdigit((unsigned char) *s));
	return s;
}
