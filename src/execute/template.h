/*
 * template.h
 *	  A query with {relation} placeholders.
 */
#ifndef SCHEDULER_EXECUTE_TEMPLATE_H
#define SCHEDULER_EXECUTE_TEMPLATE_H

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
	int			   relation; /* for the caller: an index into "tables" below */
} Placeholder;

extern List *FindPlaceholders(const char *query);
extern char *FillPlaceholders(const char *query, List *placeholders,
							  char *const *tables);
extern char *QuotePath(const char *path);

#endif
