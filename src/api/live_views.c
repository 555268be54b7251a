/*
 * live_views.c
 *	  The functions behind the views of live queries.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "api/live.h"
#include "catalog/catalog.h"
#include "service/backend/command.h"
#include "service/control.h"

#define OWNER_COLUMN 1

/* Looking never starts the service. */
static Datum
ListRows(FunctionCallInfo fcinfo, ListKind listing)
{
	ListCommand list = {.listing = listing};
	RowWriter	rows;

	if (PG_NARGS() > 0)
		list.query_id = *PG_GETARG_UUID_P(0);
	BeginRows(&rows, fcinfo);
	if (listing == LIST_QUERIES && rows.ndeclared <= OWNER_COLUMN)
		RefuseDeclaration(&rows);

	while (list.position >= 0 && ServiceIsRunning())
	{
		StringInfoData command;
		StringInfoData reply;

		NewCommand(&command, COMMAND_LIST);
		PutStruct(&command, &list);
		CallService(&command, &reply);
		list.position = *GetStruct(&reply, int64);

		while (ReceiveRow(&rows, &reply))
		{
			if (listing != LIST_QUERIES ||
				MaySeeQueriesOf(DatumGetObjectId(rows.values[OWNER_COLUMN])))
				EndRow(&rows);
			else
				rows.ncolumns = 0;
		}
		pfree(reply.data);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(scheduler_list_queries);
Datum
scheduler_list_queries(PG_FUNCTION_ARGS)
{
	return ListRows(fcinfo, LIST_QUERIES);
}

PG_FUNCTION_INFO_V1(scheduler_list_fragments);
Datum
scheduler_list_fragments(PG_FUNCTION_ARGS)
{
	return ListRows(fcinfo, LIST_FRAGMENTS);
}

PG_FUNCTION_INFO_V1(scheduler_list_instances);
Datum
scheduler_list_instances(PG_FUNCTION_ARGS)
{
	return ListRows(fcinfo, LIST_INSTANCES);
}

PG_FUNCTION_INFO_V1(scheduler_list_splits);
Datum
scheduler_list_splits(PG_FUNCTION_ARGS)
{
	return ListRows(fcinfo, LIST_SPLITS);
}

PG_FUNCTION_INFO_V1(scheduler_list_attempts);
Datum
scheduler_list_attempts(PG_FUNCTION_ARGS)
{
	return ListRows(fcinfo, LIST_ATTEMPTS);
}

PG_FUNCTION_INFO_V1(scheduler_list_nodes);
Datum
scheduler_list_nodes(PG_FUNCTION_ARGS)
{
	if (pg_class_aclcheck(NodesTableOid(), GetUserId(), ACL_SELECT) !=
		ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, "nodes");
	return ListRows(fcinfo, LIST_NODES);
}
