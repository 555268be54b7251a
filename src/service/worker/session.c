/*
 * session.c
 *	  What the service does for one connected backend: answers its commands.
 *
 * The functions that return a bool say whether the reply is ready.
 */
#include "postgres.h"

#include "service/worker/clock.h"
#include "service/worker/database.h"
#include "service/worker/listing.h"
#include "service/worker/node.h"
#include "service/worker/private.h"
#include "service/worker/query.h"
#include "service/worker/session.h"
#include "service/worker/sleep.h"

/* A take returns fewer leases than it was asked for, rather than pass this. */
#define MAX_TAKE_BYTES (64 * 1024 * 1024)

struct Session
{
	Oid		   database_oid;
	Database  *database; /* NULL until the first command */
	dlist_head private_queries;
	uint64	   kept_inputs; /* see SendLease() */

	/* The current command, as far as one that waits needs it. */
	CommandHeader  header;
	TimestampTz	   deadline;
	pg_uuid_t	   query_id;
	StringInfoData node_name;
	int			   max_leases;
	Sleeper		   sleeper;

	/* What to undo if its reply is never read. */
	StringInfoData taken;	  /* lease ids */
	bool		   submitted; /* the query of query_id */
};

Session *
OpenSession(Oid database, void *owner)
{
	Session *session = palloc0(sizeof(Session));

	session->database_oid = database;
	session->sleeper.owner = owner;
	dlist_init(&session->private_queries);
	initStringInfo(&session->node_name);
	initStringInfo(&session->taken);
	return session;
}

static void
UndoCommand(Session *session)
{
	const int64 *ids = (int64 *) session->taken.data;
	LiveQuery	*query = session->submitted
							 ? FindQuery(session->database, &session->query_id)
							 : NULL;

	/* In reverse, so that each goes back in front of those taken after it. */
	for (int i = session->taken.len / sizeof(int64); i > 0; i--)
		ReturnLease(ids[i - 1]);
	resetStringInfo(&session->taken);
	session->kept_inputs = 0;

	if (query)
		CancelQuery(query);
	session->submitted = false;
}

void
CloseSession(Session *session, bool reply_lost)
{
	/* If it was woken to take work, another must go in its place. */
	if (session->sleeper.woken)
		WakeEveryone();
	StopSleeping(&session->sleeper);
	if (reply_lost)
		UndoCommand(session);
	CloseAllPrivate(&session->private_queries);
	if (session->database)
		session->database->sessions--;
}

static void
BeginReply(StringInfo reply, ReplyStatus status)
{
	resetStringInfo(reply);
	PutStruct(reply, &status);
}

static bool
NeedNodes(Session *session, StringInfo reply)
{
	BeginReply(reply, REPLY_NEED_NODES);
	AskForNodes(session->database, reply);
	return true;
}

/* False if it is too late. */
static bool
Sleep(Session *session, dlist_head *sleepers)
{
	if (GetCurrentTimestamp() >= session->deadline)
		return false;
	StartSleeping(&session->sleeper, sleepers, session->deadline);
	return true;
}

/* If not, the reply asks the backend whether the role may after all. */
static bool
MayUse(const Session *session, const LiveQuery *query, StringInfo reply)
{
	const CommandHeader *header = &session->header;

	if (header->superuser || query->owner == header->role ||
		query->owner == header->acts_for)
		return true;
	BeginReply(reply, REPLY_NEED_CONSENT);
	PutStruct(reply, &query->owner);
	return false;
}

static void
HandleSubmit(Session *session, StringInfo command)
{
	Applicant applicant = ReadApplicant(&session->header, command);

	session->query_id = StartQuery(session->database, &applicant)->id;
	session->submitted = true;
}

static bool
ContinueTake(Session *session, RunNode *node, StringInfo reply)
{
	LiveNode *live = NodeOwner(node);
	int		  count = 0;

	while (count < session->max_leases && reply->len < MAX_TAKE_BYTES)
	{
		Lease *lease;

		enlargeStringInfo(&session->taken, sizeof(int64));
		lease = TakeLease(session->database, node, session->header.role);
		if (lease == NULL)
			return count > 0 || !Sleep(session, &live->sleepers);
		PutStruct(&session->taken, &lease->id);
		count += SendLease(reply, lease, &session->kept_inputs);
	}

	/* There may be more. */
	WakeFirst(&live->sleepers);
	return true;
}

static bool
HandleTake(Session *session, StringInfo command, StringInfo reply)
{
	const TakeCommand *take = GetStruct(command, TakeCommand);
	const char		  *name = GetString(command);
	RunNode			  *node = GetNode(session->database, name);

	resetStringInfo(&session->node_name);
	appendStringInfoString(&session->node_name, name);
	session->max_leases = take->max_leases;
	session->deadline = take->deadline;
	((LiveNode *) NodeOwner(node))->last_take = GetCurrentTimestamp();
	return ContinueTake(session, node, reply);
}

static void
HandleReport(Session *session, StringInfo command, StringInfo reply)
{
	const LeaseReport	 *report = GetStruct(command, LeaseReport);
	const char			 *error = GetString(command);
	const struct varlena *output = GetBlock(command, NULL);
	int					  count;
	const int64			 *ids = GetArray(command, int64, &count);
	bool				 *accepted = palloc(sizeof(bool) * count);

	for (int i = 0; i < count; i++)
	{
		Lease *lease =
			FindOwnLease(session->database, &session->header, ids[i]);

		accepted[i] = lease && ReportLease(lease, report, error, output);
	}
	PutBytes(reply, accepted, sizeof(bool) * count);
}

static void
HandleLostInput(Session *session, StringInfo command, StringInfo reply)
{
	const LostInputCommand *lost = GetStruct(command, LostInputCommand);
	Lease				   *lease =
		FindOwnLease(session->database, &session->header, lost->lease_id);
	bool accepted = lease && ReportLostInput(lease, &lost->sender);

	PutStruct(reply, &accepted);
}

static bool
ContinueWait(Session *session, LiveQuery *query, StringInfo reply)
{
	if (!QueryHasEnded(query->run) && Sleep(session, &query->sleepers))
		return false;
	PutString(reply, QueryStateNames[GetQueryStatus(query->run).state]);
	return true;
}

static bool
HandleQueryCommand(Session *session, StringInfo command, StringInfo reply)
{
	const QueryCommand *about = GetStruct(command, QueryCommand);
	LiveQuery		   *query = GetQuery(session->database, &about->query_id);
	int64				result = 0;

	if (!MayUse(session, query, reply))
		return true;

	if (session->header.kind == COMMAND_WAIT)
	{
		session->query_id = about->query_id;
		session->deadline = about->deadline;
		return ContinueWait(session, query, reply);
	}
	if (session->header.kind == COMMAND_ADD_SPLITS)
	{
		int			 count;
		InlineSplit *splits = GetSplits(command, &count);

		result = AddSplits(query, about->scan_id, splits, count);
	}
	else if (session->header.kind == COMMAND_NO_MORE_SPLITS)
		CloseScan(query, about->scan_id);
	else
		result = CancelQuery(query);
	PutStruct(reply, &result);
	return true;
}

/* A query that was forgotten while a view was being read just has no rows. */
static void
HandleList(Session *session, StringInfo command, StringInfo reply)
{
	const ListCommand *list = GetStruct(command, ListCommand);
	const LiveQuery	  *query = NULL;

	if (list->listing >= LIST_FRAGMENTS)
		query = FindQuery(session->database, &list->query_id);
	if (query == NULL || MayUse(session, query, reply))
		SendListing(session->database, query, list, reply);
}

static bool
ContinueAdvance(Session *session, LiveQuery *query, StringInfo reply)
{
	if (query->queued)
	{
		session->query_id = query->id;
		StartSleeping(&session->sleeper, &query->sleepers, DT_NOEND);
		return false;
	}
	SendProgress(query, reply);
	return true;
}

static bool
NodesAreCurrent(const Session *session)
{
	const CommandHeader *header = &session->header;
	uint64				 stamp = session->database->node_stamp;

	if (header->nodes_sent || header->kind == COMMAND_SET_NODES ||
		header->kind == COMMAND_CLOSE_PRIVATE)
		return true;
	return stamp != 0 && (header->nodes_locked || header->node_stamp == stamp);
}

static bool
Dispatch(Session *session, StringInfo command, StringInfo reply)
{
	dlist_head *private_queries = &session->private_queries;

	switch (session->header.kind)
	{
		case COMMAND_SET_NODES:
			SetNodes(session->database, command, reply);
			break;
		case COMMAND_NOTE_STAMP:
			return false;
		case COMMAND_SUBMIT_PLAN:
		case COMMAND_SUBMIT_ITEMS:
			HandleSubmit(session, command);
			break;
		case COMMAND_ADD_SPLITS:
		case COMMAND_NO_MORE_SPLITS:
		case COMMAND_CANCEL:
		case COMMAND_WAIT:
			return HandleQueryCommand(session, command, reply);
		case COMMAND_TAKE:
			return HandleTake(session, command, reply);
		case COMMAND_REPORT:
			HandleReport(session, command, reply);
			break;
		case COMMAND_REPORT_LOST_INPUT:
			HandleLostInput(session, command, reply);
			break;
		case COMMAND_LIST:
			HandleList(session, command, reply);
			break;
		case COMMAND_OPEN_PRIVATE:
			SendProgress(OpenPrivate(private_queries, session->database,
									 &session->header, command),
						 reply);
			break;
		case COMMAND_ADVANCE_PRIVATE:
			return ContinueAdvance(
				session, AdvancePrivate(private_queries, command), reply);
		case COMMAND_CLOSE_PRIVATE:
			ClosePrivate(private_queries, command);
			break;
	}
	return true;
}

static bool
Start(Session *session, StringInfo command, StringInfo reply)
{
	resetStringInfo(&session->taken);
	session->submitted = false;
	if (!HasOurVersion(command))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"this session runs an older version of the scheduler library than the service"),
			errhint("Reconnect."));

	session->header = *GetStruct(command, CommandHeader);
	if (session->database == NULL)
	{
		session->database = GetDatabase(session->database_oid);
		session->database->sessions++;
	}
	return NodesAreCurrent(session) ? Dispatch(session, command, reply)
									: NeedNodes(session, reply);
}

static bool
Continue(Session *session, StringInfo reply)
{
	Database  *database = session->database;
	LiveQuery *query;

	/* One sleeper is enough to fetch the nodes after a change is announced. */
	if (database->node_stamp == 0 &&
		database->asked != database->version.announced)
	{
		database->asked = database->version.announced;
		return NeedNodes(session, reply);
	}

	if (session->header.kind == COMMAND_TAKE)
		return ContinueTake(session, GetNode(database, session->node_name.data),
							reply);
	query = GetQuery(database, &session->query_id);
	return session->header.kind == COMMAND_WAIT
			   ? ContinueWait(session, query, reply)
			   : ContinueAdvance(session, query, reply);
}

/* Answers a new command, or with NULL the one that waits. */
static bool
Respond(Session *session, StringInfo command, StringInfo reply)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool ready = true;

	PG_TRY();
	{
		BeginReply(reply, REPLY_DONE);
		ready =
			command ? Start(session, command, reply) : Continue(session, reply);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		UndoCommand(session);
		BeginReply(reply, REPLY_ERROR);
		PutError(reply, error);
	}
	PG_END_TRY();
	return ready && session->header.kind != COMMAND_CLOSE_PRIVATE;
}

/*
 * A sleeper has seen a commit, which may be news to the service.  Its note must
 * leave its command alone, as that may just have been answered.
 */
static void
NoteStamp(Session *session, uint64 stamp)
{
	if (session->database && stamp != session->database->node_stamp)
		OutdateNodes();
}

bool
HandleCommand(Session *session, StringInfo command, StringInfo reply)
{
	const CommandHeader *header = (CommandHeader *) command->data;

	if (HasOurVersion(command) && header->kind == COMMAND_NOTE_STAMP)
	{
		NoteStamp(session, header->node_stamp);
		return false;
	}
	return Respond(session, command, reply);
}

bool
ResumeCommand(Session *session, StringInfo reply)
{
	return Respond(session, NULL, reply);
}
