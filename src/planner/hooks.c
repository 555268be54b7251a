/*
 * hooks.c
 *	  Planning a statement that reads sharded tables, and starting it.
 *
 * Whether a statement may be distributed depends on its transaction, but a
 * cached plan outlives that.  So the plan keeps the query that it came from,
 * and is made anew if it starts in a transaction of the other kind.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "utils/plancache.h"

#include "planner/explain.h"
#include "planner/floor.h"
#include "planner/hooks.h"
#include "planner/scan.h"
#include "planner/session.h"
#include "planner/statement.h"

/* How a plan was made. */
typedef struct Origin
{
	Query *query;
	int	   cursor_options;
	bool   forbidden; /* by its transaction */
	List  *reasons;
} Origin;

#define ORIGIN_NAME "*scheduler*"

static get_relation_info_hook_type NextRelationInfo;
static set_rel_pathlist_hook_type  NextPathlist;
static ExecutorStart_hook_type	   NextExecutorStart;

/* A plan has no place for our notes, so they go in an unread range entry. */
static void
RecordOrigin(PlannedStmt *statement, Origin origin)
{
	RangeTblEntry *rte = makeNode(RangeTblEntry);

	rte->rtekind = RTE_VALUES;
	rte->eref = makeAlias(ORIGIN_NAME, NIL);
	rte->values_lists =
		list_make4(origin.query, makeInteger(origin.cursor_options),
				   makeBoolean(origin.forbidden), origin.reasons);
	statement->rtable = lappend(statement->rtable, rte);
}

/* The planner empties the lists of a true VALUES entry. */
static Origin
OriginOf(const PlannedStmt *statement)
{
	RangeTblEntry *rte = statement->rtable ? llast(statement->rtable) : NULL;
	List		  *notes = rte ? rte->values_lists : NIL;

	if (notes == NIL || strcmp(rte->eref->aliasname, ORIGIN_NAME) != 0)
		return (Origin){0};
	return (Origin){linitial(notes), intVal(lsecond(notes)),
					boolVal(lthird(notes)), lfourth(notes)};
}

/* The plan is stale once the catalog or a partition changes. */
static void
DependOnShards(PlannedStmt *statement)
{
	foreach_node(RangeTblEntry, rte, statement->rtable)
	{
		const ShardedTable *table =
			MayBeSharded(rte) ? FindShardedTable(rte->relid) : NULL;

		if (table != NULL)
			statement->relationOids =
				list_concat(list_concat(statement->relationOids, table->leaves),
							table->branches);
	}
	statement->relationOids =
		lappend_oid(statement->relationOids, CatalogSentinel());
}

static PlannedStmt *
PlanDistributed(Query *query, const char *text, int cursor_options,
				ParamListInfo params)
{
	Planning	 planning = {WhyTransactionForbids()};
	Origin		 origin = {copyObject(query), cursor_options,
						   planning.forbidden != NULL};
	PlannedStmt *statement;

	/* An execution takes snapshots and changes settings, as no worker may. */
	if (planning.forbidden == NULL && SurveyQuery(query).sharded)
	{
		query = DistributeStatement(&planning, query, params);
		cursor_options &= ~CURSOR_OPT_PARALLEL_OK;
	}
	statement = PlanWith(&planning, query, text, cursor_options, params);
	DependOnShards(statement);
	origin.reasons = planning.reasons;
	if (planning.met_sharded_table)
		RecordOrigin(statement, origin);
	return statement;
}

static PlannedStmt *
PlanStatement(Query *query, const char *text, int cursor_options,
			  ParamListInfo params)
{
	Survey		 survey = {0};
	PlannedStmt *statement;

	if (DistributeSetting != DISTRIBUTE_OFF && !IsInParallelMode())
		survey = SurveyQuery(query);
	if (survey.sharded || (survey.inlinable && OidIsValid(CatalogSentinel())))
		return PlanDistributed(query, text, cursor_options, params);

	statement = PlanWith(NULL, query, text, cursor_options, params);
	if (survey.partitioned)
		DependOnShards(statement);
	return statement;
}

static void
AfterRelationInfo(PlannerInfo *root, Oid relid, bool inhparent, RelOptInfo *rel)
{
	if (NextRelationInfo != NULL)
		NextRelationInfo(root, relid, inhparent, rel);
	if (CurrentPlanning != NULL)
		MuteReplacedPartition(root, rel);
}

static void
AfterPathlist(PlannerInfo *root, RelOptInfo *rel, Index index,
			  RangeTblEntry *rte)
{
	ScanRequest request = {0};

	if (NextPathlist != NULL)
		NextPathlist(root, rel, index, rte);
	if (CurrentPlanning == NULL)
		return;
	request.gathering = GatheringOf(rte, &request.input);
	if (request.gathering == NULL)
		ScanIfSharded(root, rel);
	else if (!IS_DUMMY_REL(rel))
	{
		for (int attnum = 1; attnum <= list_length(rte->coltypes); attnum++)
			request.attnums = lappend_int(request.attnums, attnum);
		ScanGatheredRows(root, rel, request);
	}
}

static void
StartStatement(QueryDesc *portal, int eflags)
{
	Origin origin = OriginOf(portal->plannedstmt);

	/* A parallel worker's plan is only a part of the statement. */
	if (origin.query != NULL && portal->dest->mydest != DestTupleQueue &&
		origin.forbidden != (WhyTransactionForbids() != NULL))
	{
		portal->plannedstmt =
			planner(copyObject(origin.query), portal->sourceText,
					origin.cursor_options, portal->params);

		/* Distribution is the usual case, so that is the plan to cache. */
		if (origin.forbidden)
			ResetPlanCache();
		origin = OriginOf(portal->plannedstmt);
	}
	if (origin.reasons != NIL && portal->dest->mydest == DestNone &&
		(portal->instrument_options || (eflags & EXEC_FLAG_EXPLAIN_ONLY)))
		portal->plannedstmt = ShowReasons(portal->plannedstmt, origin.reasons);
	NextExecutorStart(portal, eflags);
}

void
InstallPlanner(void)
{
	RegisterScan();
	NextPlanner = planner_hook ? planner_hook : standard_planner;
	NextRelationInfo = get_relation_info_hook;
	NextPathlist = set_rel_pathlist_hook;
	NextExecutorStart =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	planner_hook = PlanStatement;
	get_relation_info_hook = AfterRelationInfo;
	set_rel_pathlist_hook = AfterPathlist;
	ExecutorStart_hook = StartStatement;
}
