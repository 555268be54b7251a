/*
 * groups.c
 *	  Reading the table resource_groups, for the service.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/stamps.h"
#include "catalog/tables.h"
#include "service/backend/groups.h"

enum
{
	GROUP_NAME,
	GROUP_WEIGHT,
	GROUP_MAX_RUNNING,
	GROUP_MAX_QUEUED,
	GROUP_ROLE
};

typedef struct GroupRow
{
	GroupLimits limits;
	char	   *role;	/* or NULL */
	bool		listed; /* the table has it */
} GroupRow;

static void
CheckColumns(Relation table, Oid index)
{
	static const Oid types[] = {TEXTOID, FLOAT8OID, INT4OID, INT4OID, TEXTOID};
	TupleDesc		 desc = RelationGetDescr(table);

	for (int i = 0; i < (int) lengthof(types); i++)
	{
		if (!OidIsValid(index) || i >= desc->natts ||
			TupleDescAttr(desc, i)->atttypid != types[i])
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"scheduler.resource_groups\" has been altered"),
				errdetail(
					"The extension needs its columns and primary key as it created them."));
	}
}

static void
ReadRow(GroupRow *group, Relation table, HeapTuple tuple)
{
	Row row = MakeRow(table);

	DeformRow(&row, tuple);
	if (!row.nulls[GROUP_WEIGHT])
		group->limits.weight = DatumGetFloat8(row.values[GROUP_WEIGHT]);
	if (!row.nulls[GROUP_MAX_RUNNING])
		group->limits.max_running = RowInt32(&row, GROUP_MAX_RUNNING);
	if (!row.nulls[GROUP_MAX_QUEUED])
		group->limits.max_queued = RowInt32(&row, GROUP_MAX_QUEUED);
	group->role = RowString(&row, GROUP_ROLE);
	group->listed = true;
}

static GroupRow
FindGroupRow(const char *name)
{
	Oid			schema = get_namespace_oid("scheduler", false);
	Oid			oid = get_relname_relid("resource_groups", schema);
	GroupRow	group = {.limits = {.weight = 1,
									.max_running = PG_INT32_MAX,
									.max_queued = PG_INT32_MAX}};
	Relation	table;
	Oid			index;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	tuple;

	strlcpy(group.limits.name, name, sizeof(group.limits.name));
	if (!OidIsValid(oid))
		return group; /* the extension is yet to be updated from 0.1.0 */

	table = table_open(oid, AccessShareLock);
	index = get_relname_relid("resource_groups_pkey", schema);
	CheckColumns(table, index);
	ScanKeyInit(&key, GROUP_NAME + 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(name));
	scan = systable_beginscan(table, index, true, NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
		ReadRow(&group, table, tuple);
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return group;
}

/* The last row read is good until some transaction ends or this one writes. */
static GroupRow
RecallGroupRow(const char *name)
{
	static GroupRow last;
	static uint64	last_era;

	uint64	 era = SnapshotEra(GetLatestSnapshot());
	GroupRow group;

	if (era == last_era && strcmp(last.limits.name, name) == 0)
		return last;
	group = FindGroupRow(name);
	if (group.role != NULL)
		group.role = MemoryContextStrdup(TopMemoryContext, group.role);
	if (last.role != NULL)
		pfree(last.role);
	last = group;
	last_era = era;
	return last;
}

GroupLimits
ReadGroupLimits(const char *name)
{
	return FindGroupRow(name).limits;
}

GroupLimits
EnterGroup(const char *name)
{
	const char *own = GetUserNameFromId(GetUserId(), false);
	GroupRow	group;

	if (name[0] == '\0')
		name = own;
	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("the name of a resource group can have at most %d bytes",
					   NAMEDATALEN - 1));

	group = RecallGroupRow(name);
	if (group.role &&
		!is_member_of_role(GetUserId(), get_role_oid(group.role, true)))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for resource group \"%s\"", name),
			errdetail("Only members of role \"%s\" may use it.", group.role));
	if (!group.listed && name != own && FindGroupRow(own).listed &&
		!superuser())
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for resource group \"%s\"", name),
			errdetail(
				"Role \"%s\" has a row in scheduler.resource_groups, and so may use only groups that have one.",
				own));
	return group.limits;
}
