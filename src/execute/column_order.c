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
	List *lists;  /* distinct; the first is that of the lowest table */
	int64 lowest; /* that table's rank; see ReceiveLists */
} Survey;

/* What one node is asked, a source at a time. */
typedef struct Inquiry
{
	Request		request; /* first, so that one pointer serves for both */
	NodeIndex	node;
	List	   *surveys;
	List	   *tables;	   /* for each, a text[] that parallels the source's */
	const char *parameter; /* the one of them that is being sent */
} Inquiry;

static bool
LoadQuestion(Request *request, int number)
{
	Inquiry *inquiry = (Inquiry *) request;

	if (number == list_length(inquiry->tables))
		return false;
	inquiry->parameter = list_nth(inquiry->tables, number);
	return true;
}

static void
ReceiveLists(Request *request, const PGresult *rows)
{
	const Inquiry *inquiry = (Inquiry *) request;
	Survey		  *survey = list_nth(inquiry->surveys, request->nanswered);

	for (int row = 0; row < PQntuples(rows); row++)
	{
		String *names = makeString(pstrdup(PQgetvalue(rows, row, 0)));

		/* Of a shard's replicas, the first node's counts. */
		int64 rank = (int64) pg_strtoint32(PQgetvalue(rows, row, 1)) << 32 |
					 inquiry->node;

		/* A missing table is for the query itself to report. */
		if (strVal(names)[0] == '\0')
			continue;
		if (survey->lists == NIL || rank < survey->lowest)
		{
			survey->lists = lcons(names, list_delete(survey->lists, names));
			survey->lowest = rank;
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

static List *
SplitNames(String *list)
{
	List *names;

	SplitIdentifierString(pstrdup(strVal(list)), ',', &names);
	for (int i = 0; i < list_length(names); i++)
		lfirst(list_nth_cell(names, i)) = makeString(list_nth(names, i));
	return names;
}

/* Does some name have different positions in the two lists? */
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

/* NULL if the orders agree, as they do while each is gaining a column. */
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

/* A replicated shard may be read on several nodes. */
static bool
NeedsSurvey(const Program *program, const Source *source)
{
	return source->select_list == NULL &&
		   (source->ntables > 1 ||
			(source->scan->replicated && !IsOneRequest(program)));
}

static void
AskNode(Servers *servers, NodeIndex node, Survey *surveys)
{
	const Program *program = servers->program;
	Inquiry		  *inquiry = palloc(sizeof(Inquiry));

	*inquiry = (Inquiry){.request = {.login = servers->logins[node],
									 .sql = question_sql,
									 .nparams = 1,
									 .params = &inquiry->parameter,
									 .load_query = LoadQuestion,
									 .receive_rows = ReceiveLists},
						 .node = node};
	for (int s = 0; s < program->problem->plan->nscans; s++)
	{
		const Source *source = &program->sources[s];
		char		 *tables;

		if (!NeedsSurvey(program, source) ||
			(tables = TablesOnNode(
				 source, &program->problem->topology->nodes[node])) == NULL)
			continue;
		inquiry->surveys = lappend(inquiry->surveys, &surveys[s]);
		inquiry->tables = lappend(inquiry->tables, tables);
	}
	if (inquiry->tables != NIL)
		StartRequest(servers->fanout, &inquiry->request);
}

static void
EndInquiry(Servers *servers, Inquiry *inquiry)
{
	const Failure *failure = inquiry->request.failure;
	int			   next = inquiry->request.nanswered + 1;

	if (failure == NULL)
		return;
	if (!IsErrorOfPath(failure))
		LoseNode(servers, inquiry->node, failure);
	else if (next < list_length(inquiry->tables))
	{
		inquiry->surveys = list_copy_tail(inquiry->surveys, next);
		inquiry->tables = list_copy_tail(inquiry->tables, next);
		StartRequest(servers->fanout, &inquiry->request);
	}
}

void
SettleColumnOrder(Program *program, Servers *servers)
{
	int		nscans = program->problem->plan->nscans;
	int		nnodes = program->problem->topology->nnodes;
	Survey *surveys = palloc0(sizeof(Survey) * nscans);
	bool   *asked = palloc0(sizeof(bool) * nnodes);
	List   *ended;

	/* A server that takes the place of a lost one is asked in its turn. */
	do
	{
		ListCell *cell;

		for (int n = 0; n < nnodes; n++)
		{
			if (asked[n] || servers->slots[n] == 0 ||
				servers->logins[n] == NULL)
				continue;
			asked[n] = true;
			AskNode(servers, n, surveys);
		}
		ended = AwaitRequests(servers->fanout, DT_NOEND);
		foreach(cell, ended)
			EndInquiry(servers, lfirst(cell));
	} while (ended != NIL);

	for (int s = 0; s < nscans; s++)
	{
		if (list_length(surveys[s].lists) > 1)
			program->sources[s].select_list =
				CommonColumnsSql(surveys[s].lists);
	}
}
