/*
 * name_list.c
 *	  Settings that list names: nodes, locations or labels.
 *
 * SET strips the quotes from an extension's list before we see it: "my node", a
 * arrives as my node, a.  So a name may have spaces without being quoted, and
 * only the catalog can tell whether x, y is one name or two.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/scansup.h"

#include "api/name_list.h"
#include "catalog/catalog.h"

static const char *
SkipSpace(const char *next)
{
	while (scanner_isspace(*next))
		next++;
	return next;
}

/* Reads one name, and returns what follows it; NULL if there is no name. */
static const char *
ScanName(const char *next, char **name)
{
	StringInfoData quoted;

	if (*next != '"')
	{
		size_t length = strcspn(next, ",");

		while (length > 0 && scanner_isspace(next[length - 1]))
			length--;
		*name = pnstrdup(next, length);
		return length > 0 ? next + length : NULL;
	}

	initStringInfo(&quoted);
	for (next++; next[0] != '"' || next[1] == '"'; next += *next == '"' ? 2 : 1)
	{
		if (*next == '\0')
			return NULL;
		appendStringInfoChar(&quoted, *next);
	}
	*name = quoted.data;
	return next + 1;
}

/* The length of "word" if the list goes on with just that, and else 0. */
static size_t
MatchWord(const char *next, const char *word, size_t length)
{
	if (memchr(word, ',', length) == NULL || strncmp(next, word, length) != 0)
		return 0;
	next = SkipSpace(next + length);
	return *next == ',' || *next == '\0' ? length : 0;
}

/* The longest of a node's names with a comma that the list goes on with. */
static size_t
MatchNode(const char *next, const ClusterNode *node)
{
	size_t longest = MatchWord(next, node->name, strlen(node->name));

	for (int i = 0; i < node->nlabels; i++)
		longest = Max(
			longest, MatchWord(next, node->labels[i], strlen(node->labels[i])));
	for (size_t end = 1; node->location && node->location[end - 1]; end++)
		if (node->location[end] == '/' || node->location[end] == '\0')
			longest = Max(longest, MatchWord(next, node->location, end));
	return longest;
}

static bool
IsKnownName(const Topology *topology, const char *name)
{
	for (int n = 0; n < topology->nnodes; n++)
	{
		const ClusterNode *node = &topology->nodes[n];

		if (strcmp(node->name, name) == 0 ||
			LocationIsWithin(node->location, name))
			return true;
		for (int i = 0; i < node->nlabels; i++)
			if (strcmp(node->labels[i], name) == 0)
				return true;
	}
	return false;
}

/* Like ScanName(), but keeps a name whole that the catalog has with a comma. */
static const char *
ScanKnownName(const char *next, char **name, const Topology *topology)
{
	const char *rest = ScanName(next, name);
	size_t		length = 0;

	for (int n = 0; rest && *next != '"' && n < topology->nnodes; n++)
		length = Max(length, MatchNode(next, &topology->nodes[n]));
	if (length == 0)
		return rest;

	if (IsKnownName(topology, *name))
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
			errmsg("\"%.*s\" in a setting could be one name or several",
				   (int) length, next),
			errhint(
				"Put each name in double quotes, and the whole list in single quotes."));
	*name = pnstrdup(next, length);
	return next + length;
}

static bool
ScanNames(const char *next, List **names, const Topology *topology)
{
	*names = NIL;
	if (*SkipSpace(next) == '\0')
		return true;
	do
	{
		char *name;

		CHECK_FOR_INTERRUPTS();
		next = ScanKnownName(SkipSpace(next), &name, topology);
		if (next == NULL)
			return false;
		*names = lappend(*names, name);
		next = SkipSpace(next);
	} while (*next++ == ',');
	return next[-1] == '\0';
}

bool
IsNameList(const char *value)
{
	List *names;

	return ScanNames(value, &names, &(Topology){0});
}

List *
ReadNameSetting(const char *option, const char *value)
{
	List *names;

	if (!ScanNames(value, &names,
				   strchr(value, ',') ? LoadTopologyUnchecked(NULL, 0)
									  : &(Topology){0}))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for parameter \"scheduler.%s\": \"%s\"",
					   option, value),
				errdetail("List syntax is invalid."));
	return names;
}
