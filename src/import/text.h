/*
 * text.h
 *	  Pasted text as numbered lines, and small scanners over one line.
 */
#ifndef IMPORT_TEXT_H
#define IMPORT_TEXT_H

typedef struct TextLine
{
	char *text;	  /* without its line end; may be edited */
	int	  number; /* in the text as given, from 1 */
} TextLine;

typedef struct TextLines
{
	TextLine *lines;
	int		  count;
} TextLines;

/* The largest text that an importer takes, in bytes */
#define MAX_IMPORT_BYTES (512 * 1024 * 1024)

/* The most lines that it may hold, not counting blank ones */
#define MAX_IMPORT_LINES 20000000

extern TextLines SplitLines(const text *source);
extern TextLines SplitEscapedLines(char *s);
extern void		 TrimLines(TextLines *text);

extern char *SkipBlanks(const char *s);
extern void	 TrimEnd(char *s);
extern char *After(const char *s, const char *prefix);
extern char *AfterAnyCase(const char *s, const char *prefix);
extern char *Beyond(const char *s, const char *needle);
extern bool	 EndsWith(const char *s, const char *suffix);
extern char *ScanInt64(const char *s, int64 *value);
extern char *ScanInt(const char *s, int *value);
extern bool	 EndsInLiteral(const char *s, bool inside, bool backslashes);

#endif
