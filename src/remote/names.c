/*
 * names.c
 *	  Reading the options by which postgres_fdw renames things.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "remote/names.h"

char *
OptionValue(List *options, const char *name, char *otherwise)
{
	ListCell *cell;

	foreach(cell, options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	}
	return otherwise;
}

/* A table that is not locked may have been dropped, and lost its name. */
char *
RemotePath(Oid table, List *options)
{
	char *schema = get_namespace_name(get_rel_namespace(table));
	char *name = get_rel_name(table);

	return quote_qualified_identifier(
		OptionValue(options, "schema_name", schema),
		OptionValue(options, "table_name", name ? name : ""));
}

char *
RemoteColumnName(Oid table, char *name)
{
	return OptionValue(GetForeignColumnOptions(table, get_attnum(table, name)),
					   "column_name", name);
}
