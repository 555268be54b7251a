/*
 * session.c
 *	  What the service does for one connected backend: answers its requests.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "service/worker/lease.h"
#include "service/worker/listing.h"
#include "service/worker/private.h"
#include "service/worker/query.h"
#include "service/worker/session.h"

/* A take returns fewer leases than it was asked for, rather than pass this. */
#define MAX_TAKE_BYTES (64 * 1024 * 1024)

struct Session
{
	Oid		   database_oid;
	Database  *database; /* NULL until the first request */
	dlist_head private_queries;

	/* The current request, as far as one that waits needs it. */
	RequestHeader header;
	TimestampTz	  deadline;
	pg_uuid_t	  query_id;
	RunNode		 *node;
	int			  max_leases;
	bool		  idle; /* counted among the node's idle workers */

	StringInfoData taken; /* ids of the leases in the latest reply */
};

Session *
OpenSession(Oid database)
{
	Session *session = palloc0(sizeof(Session));

	session->database_oid = database;
	dlist_init(&session->private_queries);
	initStringInfo(&session->taken);
	return session;
}

static void
SetIdle(Session *session, bool idle)
{
	if (session->idle != idle)
		((NodeWorkers *) session->node->owner)->idle += idle ? 1 : -1;
	session->idle = idle;
}

/* In reverse, so that each goes back in front of those taken after it. */
static void
ReturnTaken(Session *session)
{
	const int64 *ids = (int64 *) session->taken.data;

	for (int i = session->taken.len / sizeof(int64); i > 0; i--)
		ReturnLease(ids[i - 1]);
	resetStringInfo(&session->taken);
}

void
CloseSession(Session *session, bool reply_lost)
{
	SetIdle(session, false);
	if (reply_lost)
		ReturnTaken(session);
	CloseAllPrivate(&session->private_queries);
	if (session->database)
		session->database->sessions--;
}

TimestampTz
RequestDeadline(const Session *session)
{
	return session->deadline;
}

static void
BeginReply(StringInfo reply, ReplyStatus status)
{
	resetStringInfo(reply);
	PutStruct(reply, &status);
}

static Answer
NeedNodes(Session *session, StringInfo reply)
{
	BeginReply(reply, REPLY_NEED_NODES);
	AskForNodes(session->database, reply);
	return ANSWER_READY;
}

/* If not, the reply asks the backend whether the role may after all. */
static bool
MayUse(const Session *session, const LiveQuery *query, StringInfo reply)
{
	const RequestHeader *header = &session->header;

	if (header->superuser || query->owner == header->role ||
		query->owner == header->acts_for)
		return true;
	BeginReply(reply, REPLY_NEED_CONSENT);
	PutStruct(reply, &query->owner);
	return false;
}

static Answer
ContinueTake(Session *session, StringInfo reply)
{
	int count = 0;

	for (; count < session->max_leases && reply->len < MAX_TAKE_BYTES; count++)
	{
		int64 id;

		enlargeStringInfo(&session->taken, sizeof(id));
		id = TakeLease(session->database, session->node, session->header.role,
					   reply);
		if (id == 0)
			break;
		PutStruct(&session->taken, &id);
	}
	return count > 0 || GetCurrentTimestamp() >= session->deadline
			   ? ANSWER_READY
			   : ANSWER_LATER;
}

static Answer
HandleTake(Session *session, StringInfo request, StringInfo reply)
{
	const TakeRequest *take = GetStruct(request, TakeRequest);

	session->node = GetNode(session->database, GetString(request));
	session->max_leases = take->max_leases;
	session->deadline = take->deadline;
	((NodeWorkers *) session->node->owner)->last_take = GetCurrentTimestamp();
	return ContinueTake(session, reply);
}

static void
HandleReport(Session *session, StringInfo request, StringInfo reply)
{
	const LeaseReport *report = GetStruct(request, LeaseReport);
	const char		  *error = GetString(request);
	Size			   size;
	const int64		  *ids = GetBlock(request, &size);
	int				   count = size / sizeof(int64);
	bool			  *accepted = palloc(sizeof(bool) * count);

	for (int i = 0; i < count; i++)
		accepted[i] = ReportLease(session->database, &session->header, ids[i],
								  report, error);
	PutBytes(reply, accepted, sizeof(bool) * count);
}

static Answer
ContinueWait(Session *session, StringInfo reply)
{
	const RunQuery *run = GetQuery(session->database, &session->query_id)->run;

	if (!QueryHasEnded(run) && GetCurrentTimestamp() < session->deadline)
		return ANSWER_LATER;
	PutString(reply, QueryStateNames[run->state]);
	return ANSWER_READY;
}

static Answer
HandleQueryRequest(Session *session, StringInfo request, StringInfo reply)
{
	const QueryRequest *about = GetStruct(request, QueryRequest);
	LiveQuery		   *query = GetQuery(session->database, &about->query_id);
	int64				result = 0;

	if (!MayUse(session, query, reply))
		return ANSWER_READY;

	if (session->header.kind == REQUEST_WAIT)
	{
		session->query_id = about->query_id;
		session->deadline = about->deadline;
		return ContinueWait(session, reply);
	}
	if (session->header.kind == REQUEST_ADD_SPLITS)
	{
		int			 count;
		InlineSplit *splits = GetSplits(request, &count);

		result = AddSplits(query, about->scan_id, splits, count);
	}
	else if (session->header.kind == REQUEST_NO_MORE_SPLITS)
		CloseScan(query, about->scan_id);
	else
		result = CancelQuery(query);
	PutStruct(reply, &result);
	return ANSWER_READY;
}

/* A query that was forgotten while a view was being read just has no rows. */
static void
HandleList(Session *session, StringInfo request, StringInfo reply)
{
	const ListRequest *list = GetStruct(request, ListRequest);
	const LiveQuery	  *query = NULL;

	if (list->listing >= LIST_FRAGMENTS)
		query = FindQuery(session->database, &list->query_id);
	if (query == NULL || MayUse(session, query, reply))
		SendListing(session->database, query, list, reply);
}

static bool
NodesAreCurrent(const Session *session)
{
	const RequestHeader *header = &session->header;

	return header->nodes_sent ||
		   (header->node_stamp != 0 &&
			header->node_stamp == session->database->node_stamp);
}

static Answer
Dispatch(Session *session, StringInfo request, StringInfo reply)
{
	Database *database;

	session->header = *GetStruct(request, RequestHeader);
	if (session->database == NULL)
	{
		session->database = GetDatabase(session->database_oid);
		session->database->sessions++;
	}
	database = session->database;
	if (!NodesAreCurrent(session))
		return NeedNodes(session, reply);

	switch (session->header.kind)
	{
		case REQUEST_SET_NODES:
			SetNodes(database, request, reply);
			break;
		case REQUEST_SUBMIT_PLAN:
		case REQUEST_SUBMIT_ITEMS:
			SubmitQuery(database, &session->header, request);
			break;
		case REQUEST_ADD_SPLITS:
		case REQUEST_NO_MORE_SPLITS:
		case REQUEST_CANCEL:
		case REQUEST_WAIT:
			return HandleQueryRequest(session, request, reply);
		case REQUEST_TAKE:
			return HandleTake(session, request, reply);
		case REQUEST_REPORT:
			HandleReport(session, request, reply);
			break;
		case REQUEST_LIST:
			HandleList(session, request, reply);
			break;
		case REQUEST_OPEN_PRIVATE:
			OpenPrivate(&session->private_queries, database, &session->header,
						request, reply);
			break;
		case REQUEST_ADVANCE_PRIVATE:
			AdvancePrivate(&session->private_queries, request, reply);
			break;
		case REQUEST_CLOSE_PRIVATE:
			ClosePrivate(&session->private_queries, request);
			break;
	}
	return ANSWER_READY;
}

/* One sleeper is enough to fetch the nodes after a change is announced. */
static Answer
Continue(Session *session, StringInfo reply)
{
	Database *database = session->database;

	if (database->node_stamp == 0 &&
		database->asked != database->version.announced)
	{
		database->asked = database->version.announced;
		return NeedNodes(session, reply);
	}
	return session->header.kind == REQUEST_TAKE ? ContinueTake(session, reply)
												: ContinueWait(session, reply);
}

/* Answers a new request, or with NULL the one that waits. */
static Answer
Respond(Session *session, StringInfo request, StringInfo reply)
{
	MemoryContext	caller = CurrentMemoryContext;
	volatile Answer answer = ANSWER_READY;

	PG_TRY();
	{
		BeginReply(reply, REPLY_DONE);
		answer = request ? Dispatch(session, request, reply)
						 : Continue(session, reply);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		ReturnTaken(session);
		BeginReply(reply, REPLY_ERROR);
		PutError(reply, error);
	}
	PG_END_TRY();

	SetIdle(session,
			answer == ANSWER_LATER && session->header.kind == REQUEST_TAKE);
	return session->header.kind == REQUEST_CLOSE_PRIVATE ? ANSWER_NONE : answer;
}

Answer
HandleRequest(Session *session, StringInfo request, StringInfo reply)
{
	resetStringInfo(&session->taken);
	return Respond(session, request, reply);
}

Answer
ResumeRequest(Session *session, StringInfo reply)
{
	return Respond(session, NULL, reply);
}
