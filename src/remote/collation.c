/*
 * collation.c
 *	  Comparing the nodes' default collations with ours, once in a session.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/memutils.h"

#include "remote/collation.h"
#include "remote/question.h"

/*
 * The columns vary by release.  The C library reads "en_US.UTF-8" and
 * "en_US.utf8" as one name.
 */
static const char *const collation_sql =
	"SELECT pg_catalog.concat_ws('/', pg_catalog.getdatabaseencoding(),"
	" COALESCE(d ->> 'datlocprovider', 'c'),"
	" pg_catalog.replace(pg_catalog.lower(pg_catalog.concat_ws('/',"
	"  d ->> 'datcollate', d ->> 'datctype')), 'utf-8', 'utf8'),"
	" d ->> 'daticulocale', d ->> 'datlocale', d ->> 'daticurules')"
	" FROM pg_catalog.pg_database b, pg_catalog.to_jsonb(b) d"
	" WHERE b.datname = pg_catalog.current_database()";

/* User mappings whose nodes have answered, in one generation of logins. */
static List	 *alike = NIL;
static List	 *different = NIL;
static uint64 generation = 0;

static char *
OwnCollation(void)
{
	MemoryContext caller = CurrentMemoryContext;
	char		 *collation;

	SPI_connect();
	if (SPI_execute(collation_sql, true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not read the database's collation");
	collation = MemoryContextStrdup(
		caller, SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	return collation;
}

static bool
HasAnswered(const Login *login)
{
	return list_member_oid(alike, login->mapping_id) ||
		   list_member_oid(different, login->mapping_id);
}

static void
RememberAnswers(const Question *questions, int count)
{
	const char	 *own = OwnCollation();
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	for (int i = 0; i < count; i++)
	{
		const Request *request = &questions[i].request;
		List		 **verdict;

		if (request->failure != NULL || questions[i].answer == NULL)
			continue;
		verdict = strcmp(questions[i].answer, own) == 0 ? &alike : &different;
		*verdict = lappend_oid(*verdict, request->login->mapping_id);
	}
	MemoryContextSwitchTo(caller);
}

static NodeIndex
PrimaryOf(const Topology *topology, NodeIndex node)
{
	return topology->nodes[node].is_standby ? topology->nodes[node].primary
											: node;
}

/* Which families have a member that has answered, by their primary. */
static bool *
KnownFamilies(const Topology *topology, Login *const *logins)
{
	bool *known = palloc0(sizeof(bool) * topology->nnodes);

	for (int n = 0; n < topology->nnodes; n++)
		known[PrimaryOf(topology, n)] |= logins[n] && HasAnswered(logins[n]);
	return known;
}

static void
AskUnknownFamilies(const Topology *topology, Login *const *logins,
				   const Options *options)
{
	const bool *known = KnownFamilies(topology, logins);
	Question   *questions = palloc(sizeof(Question) * topology->nnodes);
	int			count = 0;

	for (int n = 0; n < topology->nnodes; n++)
	{
		if (logins[n] != NULL && !known[PrimaryOf(topology, n)] &&
			topology->nodes[n].state != NODE_DOWN)
			InitQuestion(&questions[count++], logins[n], collation_sql, NULL);
	}
	if (count == 0)
		return;
	AskNodes(questions, count, options);
	RememberAnswers(questions, count);
}

bool
NodesCollateAlike(const Topology *topology, Oid role, const Options *options)
{
	Login	  **logins = palloc(sizeof(Login *) * topology->nnodes);
	const bool *known;

	if (generation != LoginGeneration())
	{
		list_free(alike);
		list_free(different);
		alike = different = NIL;
		generation = LoginGeneration();
	}
	for (int n = 0; n < topology->nnodes; n++)
		logins[n] = FindTableLogin(role, topology->nodes[n].name,
								   topology->nodes[n].server);
	AskUnknownFamilies(topology, logins, options);

	known = KnownFamilies(topology, logins);
	for (int n = 0; n < topology->nnodes; n++)
	{
		if (logins[n] != NULL &&
			(!known[PrimaryOf(topology, n)] ||
			 list_member_oid(different, logins[n]->mapping_id)))
			return false;
	}
	return true;
}
