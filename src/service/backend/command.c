/*
 * command.c
 *	  Giving the service a command, from a backend.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/catalog.h"
#include "service/backend/command.h"
#include "service/backend/endpoint.h"
#include "service/backend/groups.h"
#include "service/control.h"

/* How often a sleeping call looks for node changes that nobody announced. */
#define WATCH_INTERVAL_MS 500

/* How long a call waits for the table of nodes, once they have changed. */
#define LOCK_NAPS 20

static CommandHeader
MakeHeader(CommandKind kind)
{
	return (CommandHeader){.version = ProtocolVersion,
						   .kind = kind,
						   .role = GetUserId(),
						   .superuser = superuser()};
}

void
NewCommand(StringInfo command, CommandKind kind)
{
	CommandHeader header = MakeHeader(kind);

	initStringInfo(command);
	PutStruct(command, &header);
}

void
PutSubmission(StringInfo command, const Options *options,
			  const Topology *topology)
{
	GroupLimits group = EnterGroup(options->resource_group);

	PutStruct(command, &group);
	WriteOptions(command, options);
	AlignWriting(command);
	WriteTopology(command, topology);
	AlignWriting(command);
}

/* Whoever may set nodes down can end any query anyway. */
static bool
MayControlQueriesOf(Oid owner)
{
	return has_privs_of_role(GetUserId(), owner) ||
		   pg_class_aclcheck(NodesTableOid(), GetUserId(), ACL_UPDATE) ==
			   ACLCHECK_OK;
}

bool
MaySeeQueriesOf(Oid owner)
{
	return MayControlQueriesOf(owner) ||
		   has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

static void
CheckConsent(CommandKind kind, Oid owner)
{
	bool reads = kind == COMMAND_WAIT || kind == COMMAND_LIST;

	if (reads ? !MaySeeQueriesOf(owner) : !MayControlQueriesOf(owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for the query of another role"),
			errhint(
				"An administrator is a role that may update scheduler.nodes."));
}

/*
 * A worker must not queue for the lock on the table of nodes.  VACUUM FULL may
 * be ahead of it, waiting for a submitter that waits for this worker, and the
 * server cannot see that deadlock.
 */
static bool
TryLockingNodes(Oid *table)
{
	*table = get_relname_relid("nodes", get_namespace_oid("scheduler", false));
	return ConditionalLockRelationOid(*table, AccessShareLock);
}

static void
ReadNodeStamp(CommandHeader *header)
{
	Oid table;

	header->node_stamp = 0;
	header->nodes_locked = !TryLockingNodes(&table);
	if (header->nodes_locked)
		return;
	header->node_stamp = CommittedNodeStamp();
	UnlockRelationOid(table, AccessShareLock);
}

static void
AwaitWatchingNodes(const CommandHeader *sent, StringInfo reply)
{
	CommandHeader note = MakeHeader(COMMAND_NOTE_STAMP);
	uint64		  known = sent->node_stamp;

	while (!AwaitReply(reply, WATCH_INTERVAL_MS))
	{
		ReadNodeStamp(&note);
		if (!note.nodes_locked && note.node_stamp != known)
		{
			known = note.node_stamp;
			NotifyService(&note, sizeof(note));
		}

		/* Taking locks may have used up the wakeup for the reply. */
		SetLatch(MyLatch);
	}
}

/* "send" is SendToService() or SendOnChannel(). */
static ReplyStatus
Exchange(StringInfo command, StringInfo reply, void (*send)(StringInfo))
{
	const CommandHeader *header = (CommandHeader *) command->data;
	ReplyStatus			 status;

	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	PG_TRY();
	{
		send(command);
		if (header->kind == COMMAND_TAKE || header->kind == COMMAND_WAIT)
			AwaitWatchingNodes(header, reply);
		else
			AwaitReply(reply, -1);
	}
	PG_CATCH();
	{
		CloseChannel();
		PG_RE_THROW();
	}
	PG_END_TRY();

	status = *GetStruct(reply, ReplyStatus);
	if (status == REPLY_ERROR)
	{
		TrimChannel();
		RaiseError(reply);
	}
	return status;
}

/* Of the service's databases, puts those that no longer exist. */
static void
PutDroppedDatabases(StringInfo command, StringInfo need)
{
	int	 count;
	Oid *databases = GetArray(need, Oid, &count);
	int	 ndropped = 0;

	for (int i = 0; i < count; i++)
	{
		if (!SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(databases[i])))
			databases[ndropped++] = databases[i];
	}
	PutBlock(command, databases, sizeof(Oid) * ndropped);
}

/* Puts the current limits of the groups that have queries. */
static void
PutGroupLimits(StringInfo command, StringInfo need)
{
	int			 count;
	GroupLimits *groups = GetArray(need, GroupLimits, &count);

	for (int i = 0; i < count; i++)
		groups[i] = ReadGroupLimits(groups[i].name);
	PutBlock(command, groups, sizeof(GroupLimits) * count);
}

/*
 * NULL if the table stays locked, and the service must make do with the nodes
 * that it has.  Only if it has none is the lock worth queueing for.
 */
static Topology *
LoadNodesFor(NodesCommand *nodes)
{
	Oid		  table;
	Topology *topology;

	for (int naps = 0; !TryLockingNodes(&table); naps++)
	{
		if (nodes->version.accepted == 0)
		{
			LockRelationOid(table, AccessShareLock);
			break;
		}
		if (naps == LOCK_NAPS)
			return NULL;
		Nap();
	}
	nodes->table = NodesTableOid();
	topology = LoadCommittedNodes(&nodes->stamp);
	UnlockRelationOid(table, AccessShareLock);
	return topology;
}

/* Answers REPLY_NEED_NODES.  False if another backend got there first. */
static bool
SendNodes(StringInfo need)
{
	NodesCommand   nodes = {.version = *GetStruct(need, NodesVersion)};
	Topology	  *topology = LoadNodesFor(&nodes);
	StringInfoData command;
	StringInfoData reply;

	if (topology == NULL)
		return true;

	NewCommand(&command, COMMAND_SET_NODES);
	PutStruct(&command, &nodes);
	PutDroppedDatabases(&command, need);
	PutGroupLimits(&command, need);
	WriteTopology(&command, topology);

	Exchange(&command, &reply, SendOnChannel);
	return *GetStruct(&reply, bool);
}

void
CallService(StringInfo command, StringInfo reply)
{
	CommandHeader *header = (CommandHeader *) command->data;
	bool		   same_channel = header->kind == COMMAND_ADVANCE_PRIVATE;
	ReplyStatus	   status;

	header->nodes_sent = false;
	do
	{
		ReadNodeStamp(header);
		status = Exchange(command, reply,
						  same_channel ? SendOnChannel : SendToService);
		same_channel = true;

		if (status == REPLY_NEED_NODES)
			header->nodes_sent = SendNodes(reply);
		else if (status == REPLY_NEED_CONSENT)
		{
			header->acts_for = *GetStruct(reply, Oid);
			CheckConsent(header->kind, header->acts_for);
		}
	} while (status != REPLY_DONE);

	/* The callers of these two still need the channel. */
	if (header->kind != COMMAND_OPEN_PRIVATE && header->kind != COMMAND_TAKE)
		TrimChannel();
}
