/*
 * ddl.c
 *	  Which commands on a sharded table put it out of step.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"

#include "shards/ddl.h"

/* Defaults, triggers, policies and the like act on the coordinator alone. */
static bool
ChangesStoredRows(AlterTableType change)
{
	switch (change)
	{
		case AT_AddColumn:
		case AT_DropColumn:
		case AT_AlterColumnType:
		case AT_SetNotNull:
		case AT_DropNotNull:
		case AT_DropExpression:
#if PG_VERSION_NUM >= 170000
		case AT_SetExpression:
#endif
		case AT_AddConstraint:
		case AT_ValidateConstraint:
		case AT_DropConstraint:
		case AT_SetStorage:
		case AT_SetCompression:
			return true;
		default:
			return false;
	}
}

bool
ConcernsShards(const Node *command)
{
	ListCell *cell;

	if (IsA(command, RenameStmt))
		return ((const RenameStmt *) command)->renameType == OBJECT_COLUMN;
	if (!IsA(command, AlterTableStmt))
		return IsA(command, IndexStmt);

	foreach(cell, ((const AlterTableStmt *) command)->cmds)
	{
		if (ChangesStoredRows(lfirst_node(AlterTableCmd, cell)->subtype))
			return true;
	}
	return false;
}

bool
RenamesTable(const Node *command)
{
	return IsA(command, RenameStmt) &&
		   ((const RenameStmt *) command)->renameType == OBJECT_TABLE;
}

/* ATTACH and DETACH come alone. */
bool
ChangesPartitions(const Node *command)
{
	const AlterTableCmd *change;

	if (!IsA(command, AlterTableStmt))
		return false;
	change = linitial(((const AlterTableStmt *) command)->cmds);
	return change->subtype == AT_AttachPartition ||
		   change->subtype == AT_DetachPartition;
}
