/*
 * shards.c
 *	  load_shards(), and what the other operations on shards need from C.
 *
 * Anyone may call the internal functions too, so each checks privileges.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/deparse_utility.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/call.h"
#include "api/rows.h"
#include "catalog/catalog.h"
#include "execute/template.h"
#include "shards/claims.h"
#include "shards/copy.h"
#include "shards/ddl.h"
#include "shards/load.h"
#include "shards/progress.h"
#include "shards/statistics.h"
#include "shards/switch.h"
#include "shards/transactions.h"

#if PG_VERSION_NUM >= 160000
#define pg_class_ownercheck(table, role) \
	object_ownercheck(RelationRelationId, table, role)
#endif

#define STRING_ARGUMENT(n) text_to_cstring(PG_GETARG_TEXT_PP(n))

PG_FUNCTION_INFO_V1(scheduler_load_shards);
PG_FUNCTION_INFO_V1(scheduler_fill_shards);
PG_FUNCTION_INFO_V1(scheduler_inherit_statistics);
PG_FUNCTION_INFO_V1(scheduler_check_administrator);
PG_FUNCTION_INFO_V1(scheduler_on_nodes);
PG_FUNCTION_INFO_V1(scheduler_on_nodes_with_caller);
PG_FUNCTION_INFO_V1(scheduler_on_node_alone);
PG_FUNCTION_INFO_V1(scheduler_commit_nodes);
PG_FUNCTION_INFO_V1(scheduler_copy_shard);
PG_FUNCTION_INFO_V1(scheduler_gather_shards);
PG_FUNCTION_INFO_V1(scheduler_lock_table);
PG_FUNCTION_INFO_V1(scheduler_check_not_written);
PG_FUNCTION_INFO_V1(scheduler_claim_table);
PG_FUNCTION_INFO_V1(scheduler_switch_server);
PG_FUNCTION_INFO_V1(scheduler_await_old_readers);
PG_FUNCTION_INFO_V1(scheduler_flush_commits);
PG_FUNCTION_INFO_V1(scheduler_in_transaction_block);
PG_FUNCTION_INFO_V1(scheduler_split_statement);
PG_FUNCTION_INFO_V1(scheduler_left_behind);

static Options *
ConnectionOptions(void)
{
	Options *options = SettingsAsOptions();

	DrawQueryId(options);
	FinishOptions(options, NULL);
	return options;
}

static void
RefuseAccess(AclResult result, Oid table)
{
	if (get_rel_name(table) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", table));
	aclcheck_error(result, get_relkind_objtype(get_rel_relkind(table)),
				   get_rel_name(table));
}

static void
CheckPrivilege(Oid table, AclMode privilege)
{
	if (pg_class_aclcheck(table, GetUserId(), privilege) != ACLCHECK_OK)
		RefuseAccess(ACLCHECK_NO_PRIV, table);
}

static void
CheckOwner(Oid table)
{
	if (get_rel_name(table) == NULL || !pg_class_ownercheck(table, GetUserId()))
		RefuseAccess(ACLCHECK_NOT_OWNER, table);
}

/* A user mapping alone should not let a role run any statement on a node. */
static void
CheckAdministrator(void)
{
	CheckPrivilege(NodesTableOid(), ACL_UPDATE);
}

Datum
scheduler_check_administrator(PG_FUNCTION_ARGS)
{
	CheckAdministrator();
	PG_RETURN_VOID();
}

static List *
StringListArgument(FunctionCallInfo fcinfo, int argument)
{
	List  *strings = NIL;
	Datum *values;
	int	   count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(argument), TEXTOID, -1, false,
					  TYPALIGN_INT, &values, NULL, &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(values[i]));
	return strings;
}

/* load_shards(source, query) */
Datum
scheduler_load_shards(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("\"source\" and \"query\" must not be null"));
	PreventCommandIfReadOnly("load_shards()");
	CheckPrivilege(PG_GETARG_OID(0), ACL_INSERT);
	PG_RETURN_INT64(AppendToShards(PG_GETARG_OID(0), STRING_ARGUMENT(1),
								   ConnectionOptions()));
}

/* _fill_shards(parent, query, source) */
Datum
scheduler_fill_shards(PG_FUNCTION_ARGS)
{
	CheckAdministrator();
	CheckOwner(PG_GETARG_OID(0));
	BeginProgress(PG_GETARG_OID(2));
	PG_RETURN_INT64(
		FillShards(PG_GETARG_OID(0), STRING_ARGUMENT(1), ConnectionOptions()));
}

/* _inherit_statistics(parent, source) */
Datum
scheduler_inherit_statistics(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("shard_table()");
	CheckOwner(PG_GETARG_OID(0));
	CheckOwner(PG_GETARG_OID(1));
	InheritStatistics(PG_GETARG_OID(0), PG_GETARG_OID(1));
	PG_RETURN_VOID();
}

/* For a function that takes (servers, statements): a Loan for each. */
static List *
JoinedServers(FunctionCallInfo fcinfo, CommitTime when)
{
	List *servers = StringListArgument(fcinfo, 0);

	CheckAdministrator();
	if (list_length(servers) != list_length(StringListArgument(fcinfo, 1)))
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("each statement needs one server"));
	return JoinNodes(servers, when, ConnectionOptions());
}

static Datum
RunStatements(FunctionCallInfo fcinfo, CommitTime when)
{
	List *answers =
		RunOnNodes(JoinedServers(fcinfo, when), StringListArgument(fcinfo, 1));
	RowWriter rows;
	ListCell *cell;

	BeginRows(&rows, fcinfo);
	foreach(cell, answers)
	{
		PutText(&rows, lfirst(cell));
		EndRow(&rows);
	}
	return (Datum) 0;
}

Datum
scheduler_on_nodes(PG_FUNCTION_ARGS)
{
	return RunStatements(fcinfo, COMMIT_ON_REQUEST);
}

Datum
scheduler_on_nodes_with_caller(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("run_on_shards()");
	return RunStatements(fcinfo, COMMIT_WITH_CALLER);
}

/* _on_node_alone(server, statement) */
Datum
scheduler_on_node_alone(PG_FUNCTION_ARGS)
{
	Loan *loan;
	char *answer;

	CheckAdministrator();
	loan = BorrowConnection(LoginToServer(STRING_ARGUMENT(0)),
							ConnectionOptions());
	answer =
		linitial(RunOnNodes(list_make1(loan), list_make1(STRING_ARGUMENT(1))));
	ReturnConnection(loan);
	if (answer == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(answer));
}

Datum
scheduler_commit_nodes(PG_FUNCTION_ARGS)
{
	CommitOnNodes();
	EndProgress();
	PG_RETURN_VOID();
}

/* _copy_shard(from_server, to_server, table_and_columns, source) */
Datum
scheduler_copy_shard(PG_FUNCTION_ARGS)
{
	List *loans;

	CheckAdministrator();
	loans = JoinNodes(list_make2(STRING_ARGUMENT(0), STRING_ARGUMENT(1)),
					  COMMIT_ON_REQUEST, ConnectionOptions());
	if (linitial(loans) == lsecond(loans))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot copy a shard to its own server"));
	BeginProgress(PG_GETARG_OID(3));
	CopyBetweenNodes(linitial(loans), lsecond(loans), STRING_ARGUMENT(2));
	PG_RETURN_VOID();
}

/* _gather_shards(servers, statements, target, source) */
Datum
scheduler_gather_shards(PG_FUNCTION_ARGS)
{
	List *loans = JoinedServers(fcinfo, COMMIT_ON_REQUEST);

	PreventCommandIfReadOnly("unshard_table()");
	CheckOwner(PG_GETARG_OID(2));
	CopyFromNodes(loans, StringListArgument(fcinfo, 1), PG_GETARG_OID(2),
				  PG_GETARG_OID(3));
	PG_RETURN_VOID();
}

static LOCKMODE
LockModeNamed(const char *name)
{
	for (LOCKMODE mode = AccessShareLock; mode <= MaxLockMode; mode++)
	{
		if (strcmp(GetLockmodeName(DEFAULT_LOCKMETHOD, mode), name) == 0)
			return mode;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid lock mode \"%s\"", name));
}

/* _lock_table(relation, mode): LOCK takes neither OIDs nor foreign tables. */
Datum
scheduler_lock_table(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);

	CheckOwner(table);
	LockRelationOid(table, LockModeNamed(STRING_ARGUMENT(1)));
	CheckOwner(table);
	PG_RETURN_VOID();
}

/* _check_not_written(parent) */
Datum
scheduler_check_not_written(PG_FUNCTION_ARGS)
{
	CheckNotWritten(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/* _claim_table(parent) */
Datum
scheduler_claim_table(PG_FUNCTION_ARGS)
{
	CheckOwner(PG_GETARG_OID(0));
	LockAsWriter(PG_GETARG_OID(0));
	ClaimTable(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/* _switch_server(foreign_table, server) */
Datum
scheduler_switch_server(PG_FUNCTION_ARGS)
{
	Oid	  table = PG_GETARG_OID(0);
	char *server = STRING_ARGUMENT(1);

	PreventCommandIfReadOnly("_switch_server()");
	CheckAdministrator();
	CheckOwner(table);
	LoginToServer(server); /* for its checks */
	LockRelationOid(table, ExclusiveLock);
	SwitchServer(table, get_foreign_server_oid(server, false));
	PG_RETURN_VOID();
}

/* _await_old_readers(leaf) */
Datum
scheduler_await_old_readers(PG_FUNCTION_ARGS)
{
	AwaitOldReaders(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

Datum
scheduler_flush_commits(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("clean_up_shards()");
	CheckAdministrator();
	FlushCommits();
	PG_RETURN_VOID();
}

Datum
scheduler_in_transaction_block(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(IsTransactionBlock());
}

/* _split_statement(statement) */
Datum
scheduler_split_statement(PG_FUNCTION_ARGS)
{
	char	 *sql = STRING_ARGUMENT(0);
	int		  done = 0;
	RowWriter rows;
	ListCell *cell;

	BeginRows(&rows, fcinfo);
	foreach(cell, ReadTemplate(sql)->placeholders)
	{
		const Placeholder *placeholder = lfirst(cell);

		PutText(
			&rows,
			psprintf("%.*s%s", placeholder->start - done, sql + done,
					 placeholder->use == PLACEHOLDER_COMMAND ? "TABLE " : ""));
		PutText(&rows, placeholder->name);
		EndRow(&rows);
		done = placeholder->end;
	}
	PutText(&rows, sql + done);
	PutNull(&rows);
	EndRow(&rows);
	return (Datum) 0;
}

/* _left_behind(command, parent) */
Datum
scheduler_left_behind(PG_FUNCTION_ARGS)
{
	const Node *command =
		((CollectedCommand *) PG_GETARG_POINTER(0))->parsetree;

	if (RenamesTable(command))
		PG_RETURN_TEXT_P(cstring_to_text("name"));
	if (ChangesPartitions(command))
		PG_RETURN_TEXT_P(cstring_to_text("catalog"));
	if (ConcernsShards(command) && !TableIsClaimed(PG_GETARG_OID(1)))
		PG_RETURN_TEXT_P(cstring_to_text("shards"));
	PG_RETURN_NULL();
}
