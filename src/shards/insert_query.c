/*
 * insert_query.c
 *	  The rows that INSERT would store, without storing them.
 *
 * The query is analyzed and rewritten as the source of an INSERT, which adds
 * the casts, defaults and identity values.  That statement's target list then
 * becomes the one of a SELECT.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "shards/insert_query.h"

/* Make the position of an error one in the query, not in the call. */
static void
BlameQuery(void *sql)
{
	int position = geterrposition();

	errposition(0);
	internalerrposition(position);
	if (position > 0)
		internalerrquery(sql);
}

/* As with COPY, the query leaves out generated columns.  NIL means all. */
static List *
ColumnsToInsert(TupleDesc desc)
{
	List *columns = NIL;
	bool  generates = false;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		ResTarget		 *column = makeNode(ResTarget);

		column->name = pstrdup(NameStr(attribute->attname));
		column->location = -1;
		generates |= attribute->attgenerated != '\0';
		if (!attribute->attisdropped && !attribute->attgenerated)
			columns = lappend(columns, column);
	}
	return generates ? columns : NIL;
}

static Query *
AnalyzeInsert(Relation table, const char *sql)
{
	List	   *statements = pg_parse_query(sql);
	InsertStmt *insert = makeNode(InsertStmt);
	RawStmt	   *raw = statements ? linitial(statements) : NULL;

	if (list_length(statements) != 1 || !IsA(raw->stmt, SelectStmt))
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("\"query\" must be one SELECT, VALUES or TABLE command"));

	insert->relation =
		makeRangeVar(get_namespace_name(RelationGetNamespace(table)),
					 pstrdup(RelationGetRelationName(table)), -1);
	insert->cols = ColumnsToInsert(RelationGetDescr(table));
	insert->override = OVERRIDING_SYSTEM_VALUE;
	insert->selectStmt = raw->stmt;
	raw->stmt = (Node *) insert;
	return linitial(
		pg_analyze_and_rewrite_fixedparams(raw, sql, NULL, 0, NULL));
}

static void
TurnIntoSelect(Query *query, TupleDesc desc)
{
	RangeTblEntry *target = rt_fetch(query->resultRelation, query->rtable);
	List		  *row = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		TargetEntry *entry =
			get_tle_by_resno(query->targetList, (AttrNumber) (i + 1));

		if (entry == NULL)
			entry =
				makeTargetEntry((Expr *) makeNullConst(INT4OID, -1, InvalidOid),
								(AttrNumber) (i + 1), NULL, false);
		row = lappend(row, entry);
	}
	query->targetList = row;
	query->commandType = CMD_SELECT;
	query->resultRelation = 0;

	/* The table must not count as used: see claims.c. */
#if PG_VERSION_NUM >= 160000
	getRTEPermissionInfo(query->rteperminfos, target)->requiredPerms =
		ACL_NO_RIGHTS;
#else
	target->requiredPerms = ACL_NO_RIGHTS;
#endif
}

PlannedStmt *
PlanRowsToInsert(Relation table, const char *sql)
{
	ErrorContextCallback context = {error_context_stack, BlameQuery,
									unconstify(char *, sql)};
	Query				*query;

	error_context_stack = &context;
	query = AnalyzeInsert(table, sql);
	error_context_stack = context.previous;

	TurnIntoSelect(query, RelationGetDescr(table));
	return pg_plan_query(query, sql, 0, NULL);
}
