/*
 * template.h
 *	  A query with {relation} placeholders.
 */
#ifndef SCHEDULER_EXECUTE_TEMPLATE_H
#define SCHEDULER_EXECUTE_TEMPLATE_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#define MAX_PLACEHOLDERS 1000

/* What a placeholder stands for, judging by the words around it. */
typedef enum PlaceholderUse
{
	PLACEHOLDER_ALIASED, /* FROM {t}: the table, under the relation's name */
	PLACEHOLDER_TABLE,	 /* FROM {t} AS a: the table alone */
	PLACEHOLDER_COMMAND, /* TABLE {t}, keyword included: it takes no subquery */
	PLACEHOLDER_QUALIFIER /* {t}.column: the relation's name alone */
} PlaceholderUse;

typedef struct Placeholder
{
	int			   start; /* offset of the text to replace */
	int			   end;	  /* and of what follows the closing brace */
	char		  *name;
	bool		   quoted; /* written as {"name"} */
	PlaceholderUse use;
	int			   table; /* for the caller: an index into "tables" below */
} Placeholder;

typedef struct Template
{
	const char *text;
	List	   *placeholders;
	List	   *parameters; /* the offset of each $n */
	int			length;		/* without the semicolons at its end */
	bool		nests;		/* would parentheses around it stay a pair? */
} Template;

extern Template *ReadTemplate(const char *text);

/*
 * The statement alone, with values[n - 1] for each $n.  It is an error if that
 * cannot be a subquery.
 */
extern Template *InlineParameters(Template *template, const char *const *values,
								  int nvalues);

extern char *FillTemplate(const Template *template, char *const *tables);
extern void	 AppendName(StringInfo sql, const char *name);
extern char *QuotePath(const char *path);

#endif
