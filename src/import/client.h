/*
 * client.h
 *	  What the engines' command-line clients print around a result.
 */
#ifndef IMPORT_CLIENT_H
#define IMPORT_CLIENT_H

#include "import/text.h"

extern bool	 IsRule(const char *s);
extern bool	 IsRecordMark(const char *s);
extern bool	 IsTrailer(const char *s);
extern bool	 IsPrompt(const char *s);
extern void	 CheckRightEdge(const char *s, int line, bool boxed);
extern char *Unquote(char *s, char *to);

extern char *SkipColumnFrame(const char *s);
extern void	 UnwrapColumn(TextLines *text, bool row_per_line);

#endif
