/*
 * column_order.c
 *	  Reading shards alike whose columns lie in different orders.
 *
 * Partitions match their columns by name, but "*" and UNION go by position.  So
 * unless the plan names a scan's columns, its nodes are asked for them.  Where
 * the shards differ, each is read by the names that all have, in the order of
 * the first shard.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "execute/column_order.h"

/* Each list of columns that the tables have, and the first table to have it. */
static const char question_sql[] =
	"SELECT names, pg_catalog.min(n) FROM ("
	"SELECT n, pg_catalog.array_to_string(ARRAY("
	"SELECT pg_catalog.quote_ident(attname) FROM pg_catalog.pg_attribute "
	"WHERE attrelid = pg_catalog.to_regclass(t) AND attnum > 0 "
	"AND NOT attisdropped ORDER BY attnum), ',') "
	"FROM pg_catalog.unnest($1::pg_catalog.text[]) WITH ORDINALITY tables(t, n) "
	"WHERE t IS NOT NULL) lists(n, names) GROUP BY names";

/* What is known of one source's shards. */
typedef struct Survey
{
	List *lists; /* distinct; the first is that of the lowest table */
	int	  lowest;
} Survey;

typedef struct Question
{
	Request		request; /* first, so that one pointer serves for both */
	Survey	   *survey;
	NodeIndex	node;
	const char *tables; /* a text[] that parallels the source's */
} Question;

static void
ReceiveLists(Request *request, const PGresult *rows)
{
	Survey *survey = ((Question *) request)->survey;

	for (int row = 0; row < PQntuples(rows); row++)
	{
		String *names = makeString(pstrdup(PQgetvalue(rows, row, 0)));
		int		table = pg_strtoint32(PQgetvalue(rows, row, 1));

		/* A missing table is for the query itself to report. */
		if (strVal(names)[0] == '\0')
			continue;
		if (survey->lists == NIL || table < survey->lowest)
		{
			survey->lists = lcons(names, list_delete(survey->lists, names));
			survey->lowest = table;
		}
		else
			survey->lists = list_append_unique(survey->lists, names);
	}
}

/* The tables that the node has, with NULL for the others; or NULL if none. */
static char *
TablesOnNode(const Source *source, const ClusterNode *node)
{
	ArrayBuildState *tables =
		initArrayResult(TEXTOID, CurrentMemoryContext, false);
	bool any = false;

	for (int i = 0; i < source->ntables; i++)
	{
		bool has = NodeCanReadShard(
			node, source->scan->map,
			ShardOfSplit(source->scan, source->tables[i].split));

		accumArrayResult(tables,
						 has ? CStringGetTextDatum(source->tables[i].name) : 0,
						 !has, TEXTOID, CurrentMemoryContext);
		any |= has;
	}
	return any ? OidOutputFunctionCall(
					 F_ARRAY_OUT, makeArrayResult(tables, CurrentMemoryContext))
			   : NULL;
}

static void
AskNodesOfSource(Servers *servers, const Source *source, Survey *survey)
{
	const Topology *topology = servers->program->problem->topology;

	for (int n = 0; n < topology->nnodes; n++)
	{
		Question *question;
		char	 *tables;

		if (servers->slots[n] == 0 || servers->logins[n] == NULL ||
			(tables = TablesOnNode(source, &topology->nodes[n])) == NULL)
			continue;
		question = palloc(sizeof(Question));
		*question = (Question){.request = {.login = servers->logins[n],
										   .sql = question_sql,
										   .nparams = 1,
										   .params = &question->tables,
										   .receive_rows = ReceiveLists},
							   .survey = survey,
							   .node = n,
							   .tables = tables};
		StartRequest(servers->fanout, &question->request);
	}
}

static List *
SplitNames(String *list)
{
	List *names;

	SplitIdentifierString(pstrdup(strVal(list)), ',', &names);
	for (int i = 0; i < list_length(names); i++)
		lfirst(list_nth_cell(names, i)) = makeString(list_nth(names, i));
	return names;
}

/* Does some name have one position in the first list, and another in the
 * second? */
static bool
OrdersDiffer(const List *a, const List *b)
{
	for (int i = 0; i < list_length(a); i++)
	{
		if ((i >= list_length(b) || !equal(list_nth(a, i), list_nth(b, i))) &&
			list_member(b, list_nth(a, i)))
			return true;
	}
	return false;
}

/* NULL if the orders agree, as they do while a column is being added to each.
 */
static char *
CommonColumnsSql(const List *lists)
{
	List		  *first = SplitNames(linitial(lists));
	List		  *common = first;
	bool		   differ = false;
	StringInfoData sql;
	ListCell	  *cell;

	for_each_from(cell, lists, 1)
	{
		List *names = SplitNames(lfirst(cell));

		differ |= OrdersDiffer(first, names);
		common = list_intersection(common, names);
	}
	if (!differ)
		return NULL;

	initStringInfo(&sql);
	foreach(cell, common)
	{
		appendStringInfoString(&sql, sql.len > 0 ? ", " : "");
		AppendName(&sql, strVal(lfirst(cell)));
	}
	return sql.data;
}

/* Such as a forbidden schema.  The query will meet it too, and say more. */
static bool
IsErrorOfPath(const Failure *failure)
{
	return !NodeIsLost(failure) &&
		   (failure->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
			failure->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED);
}

void
SettleColumnOrder(Program *program, Servers *servers)
{
	int		nscans = program->problem->plan->nscans;
	Survey *surveys = palloc0(sizeof(Survey) * nscans);
	List   *ended;

	for (int s = 0; s < nscans; s++)
	{
		if (program->sources[s].select_list == NULL &&
			program->sources[s].ntables > 1)
			AskNodesOfSource(servers, &program->sources[s], &surveys[s]);
	}

	while ((ended = AwaitRequests(servers->fanout, DT_NOEND)) != NIL)
	{
		ListCell *cell;

		foreach(cell, ended)
		{
			const Question *question = lfirst(cell);
			const Failure  *failure = question->request.failure;

			if (failure != NULL && !IsErrorOfPath(failure))
				LoseNode(servers, question->node, failure);
		}
	}

	for (int s = 0; s < nscans; s++)
	{
		if (list_length(surveys[s].lists) > 1)
			program->sources[s].select_list =
				CommonColumnsSql(surveys[s].lists);
	}
}
