/*
 * hosts.c
 *	  Rewriting a login's lists of hosts, addresses and ports.
 *
 * libpq moves on from a silent host only when it may block, which it may not
 * here.  So we start again with a shorter list.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "remote/hosts.h"

/* Where an option's value is, or NULL.  Only the server can give these. */
static const char **
FindOption(const Login *login, const char *keyword)
{
	for (int i = 0; login->keywords[i] != NULL; i++)
	{
		if (strcmp(login->keywords[i], keyword) == 0)
			return &login->values[i];
	}
	return NULL;
}

static void
ReplaceOption(Login *login, const char *keyword, const char *value)
{
	const char **option = FindOption(login, keyword);

	if (option != NULL)
		*option = pstrdup(value);
}

Login *
LoginToSameHost(const Login *login, const PGconn *conn)
{
	Login *copy = CopyLogin(login);

	ReplaceOption(copy, "host", PQhost(conn));
	ReplaceOption(copy, "hostaddr", PQhostaddr(conn));
	ReplaceOption(copy, "port", PQport(conn));
	return copy;
}

/* An option's comma-separated items. */
static List *
ItemsOfOption(const Login *login, const char *keyword)
{
	const char **option = FindOption(login, keyword);
	List		*items = NIL;

	for (char *rest = option ? pstrdup(*option) : NULL; rest != NULL;)
		items = lappend(items, strsep(&rest, ","));
	return items;
}

/* An empty item stands for a default, and a single port for every host's. */
static bool
ItemMatches(const List *items, int position, const char *value)
{
	const char *item =
		position < list_length(items) ? list_nth(items, position) : "";

	return item[0] == '\0' || strcmp(item, value) == 0;
}

static void
DropItem(Login *login, const char *keyword, int position)
{
	List		  *items = ItemsOfOption(login, keyword);
	StringInfoData rest;
	ListCell	  *cell;

	if (list_length(items) < 2)
		return;
	items = list_delete_nth_cell(items, position);
	initStringInfo(&rest);
	foreach(cell, items)
		appendStringInfo(&rest, "%s%s", foreach_current_index(cell) ? "," : "",
						 (char *) lfirst(cell));
	ReplaceOption(login, keyword, rest.data);
}

Login *
LoginToOtherHosts(const Login *login, const PGconn *conn)
{
	List *hosts = ItemsOfOption(login, "host");
	List *addresses = ItemsOfOption(login, "hostaddr");
	List *ports = ItemsOfOption(login, "port");
	int	  count = Max(list_length(hosts), list_length(addresses));

	for (int i = 0; i < count && count > 1; i++)
	{
		if (ItemMatches(hosts, i, PQhost(conn)) &&
			ItemMatches(addresses, i, PQhostaddr(conn)) &&
			ItemMatches(ports, i, PQport(conn)))
		{
			Login *copy = CopyLogin(login);

			DropItem(copy, "host", i);
			DropItem(copy, "hostaddr", i);
			DropItem(copy, "port", i);
			return copy;
		}
	}
	return NULL;
}
