/*
 * text.c
 *	  Pasted text as numbered lines, and small scanners over one line.
 *
 * A scanner returns where it stopped, or NULL if it did not match.  Given
 * NULL it returns NULL, so that scanners chain.
 */
#include "postgres.h"

#include "common/int.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "import/text.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

static bool
IsBlank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

/* Browsers and chat programs keep indentation with no-break spaces. */
static void
ReplaceNoBreakSpaces(char *s)
{
	char *to = strstr(s, NO_BREAK_SPACE);

	if (to == NULL)
		return;
	for (s = to; *s; s++)
	{
		if (s[0] == NO_BREAK_SPACE[0] && s[1] == NO_BREAK_SPACE[1])
			*++s = ' ';
		*to++ = *s;
	}
	*to = '\0';
}

static void
AppendLine(TextLines *text, int *capacity, char *s, int number)
{
	if (text->count == MAX_IMPORT_LINES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("text to import has more than %d lines", MAX_IMPORT_LINES));
	if (text->count == *capacity)
	{
		*capacity *= 2;
		text->lines = repalloc(text->lines, *capacity * sizeof(TextLine));
	}
	text->lines[text->count++] = (TextLine){s, number};
}

/* Returns the lines of a copy of the text, without the blank ones. */
TextLines
SplitLines(const text *source)
{
	int		  capacity = 256;
	TextLines result = {palloc(capacity * sizeof(TextLine)), 0};
	char	 *s;
	char	  line_end;

	if (VARSIZE_ANY_EXHDR(source) > MAX_IMPORT_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("text to import is larger than %d MB",
					   MAX_IMPORT_BYTES / (1024 * 1024)));
	s = text_to_cstring(source);
	if (After(s, BYTE_ORDER_MARK))
		s += strlen(BYTE_ORDER_MARK);
	if (GetDatabaseEncoding() == PG_UTF8)
		ReplaceNoBreakSpaces(s);
	line_end = strchr(s, '\n') ? '\n' : '\r';

	for (int number = 1; s != NULL; number++)
	{
		char *next = strchr(s, line_end);

		CHECK_FOR_INTERRUPTS();
		if (next)
			*next++ = '\0';
		if (EndsWith(s, "\r"))
			s[strlen(s) - 1] = '\0';
		if (*SkipBlanks(s))
			AppendLine(&result, &capacity, s, number);
		s = next;
	}
	return result;
}

/* Takes trailing blanks off the lines, and drops the empty ones. */
void
TrimLines(TextLines *text)
{
	int kept = 0;

	for (int i = 0; i < text->count; i++)
	{
		TrimEnd(text->lines[i].text);
		if (*text->lines[i].text)
			text->lines[kept++] = text->lines[i];
	}
	text->count = kept;
}

/* Splits a value that a client printed on one line, with backslash escapes. */
TextLines
SplitEscapedLines(char *s)
{
	char	 *start = s;
	char	 *to = s;
	TextLines lines;

	for (; *s; s++)
	{
		if (s[0] == '\\' && (s[1] == 'n' || s[1] == '\\'))
			*to++ = *++s == 'n' ? '\n' : '\\';
		else
			*to++ = *s;
	}
	lines = SplitLines(cstring_to_text_with_len(start, (int) (to - start)));
	TrimLines(&lines);
	return lines;
}

char *
SkipBlanks(const char *s)
{
	while (s && IsBlank(*s))
		s++;
	return unconstify(char *, s);
}

void
TrimEnd(char *s)
{
	char *end = s + strlen(s);

	while (end > s && IsBlank(end[-1]))
		*--end = '\0';
}

/* Scans past a prefix. */
char *
After(const char *s, const char *prefix)
{
	size_t length = strlen(prefix);

	if (s == NULL || strncmp(s, prefix, length) != 0)
		return NULL;
	return unconstify(char *, s) + length;
}

char *
AfterAnyCase(const char *s, const char *prefix)
{
	size_t length = strlen(prefix);

	if (s == NULL || pg_strncasecmp(s, prefix, length) != 0)
		return NULL;
	return unconstify(char *, s) + length;
}

/* Scans past the first occurrence of needle. */
char *
Beyond(const char *s, const char *needle)
{
	return s ? After(strstr(s, needle), needle) : NULL;
}

bool
EndsWith(const char *s, const char *suffix)
{
	size_t length = strlen(s);
	size_t tail = strlen(suffix);

	return length >= tail && strcmp(s + length - tail, suffix) == 0;
}

/* Scans decimal digits; a number that overflows does not match. */
char *
ScanInt64(const char *s, int64 *value)
{
	int64 sum = 0;

	if (s == NULL || !isdigit((unsigned char) *s))
		return NULL;
	for (; isdigit((unsigned char) *s); s++)
	{
		if (pg_mul_s64_overflow(sum, 10, &sum) ||
			pg_add_s64_overflow(sum, *s - '0', &sum))
			return NULL;
	}
	*value = sum;
	return unconstify(char *, s);
}

char *
ScanInt(const char *s, int *value)
{
	int64 wide;
	char *end = ScanInt64(s, &wide);

	if (end == NULL || wide > PG_INT32_MAX)
		return NULL;
	*value = (int) wide;
	return end;
}

/*
 * Is a string literal open at the end of s, given whether one was at its
 * start?
 *
 * Engines print names without quoting, so an apostrophe within a word opens
 * nothing, unless the word is a type, as in Presto's VARCHAR'x'.  An engine
 * that doubles its quotes closes and reopens the literal, to the same effect.
 */
bool
EndsInLiteral(const char *s, bool inside, bool backslashes)
{
	unsigned char before = ' ';

	for (; *s; before = *s++)
	{
		if (inside && backslashes && s[0] == '\\' && s[1])
			s++;
		else if (*s == '\'')
		{
			bool in_word = IS_HIGHBIT_SET(before) || islower(before) ||
						   (backslashes && isalnum(before));

			inside = !inside && !in_word;
		}
	}
	return inside;
}
