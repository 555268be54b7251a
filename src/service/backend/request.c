/*
 * request.c
 *	  Making a request of the service, from a backend.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "catalog/catalog.h"
#include "service/backend/connection.h"
#include "service/backend/request.h"

static int private_queries;

void
CountPrivateQueries(int change)
{
	private_queries += change;
}

void
TrimIdleConnection(void)
{
	if (private_queries == 0)
		TrimConnection();
}

void
BeginServiceRequest(StringInfo request, RequestKind kind)
{
	RequestHeader header = {
		.kind = kind, .role = GetUserId(), .superuser = superuser()};

	initStringInfo(request);
	PutStruct(request, &header);
}

void
PutSubmission(StringInfo request, const Options *options,
			  const Topology *topology)
{
	WriteOptions(request, options);
	AlignWriting(request);
	WriteTopology(request, topology);
	AlignWriting(request);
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
CheckConsent(RequestKind kind, Oid owner)
{
	bool reads = kind == REQUEST_WAIT || kind == REQUEST_LIST;

	if (reads ? !MaySeeQueriesOf(owner) : !MayControlQueriesOf(owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for the query of another role"),
			errhint(
				"An administrator is a role that may update scheduler.nodes."));
}

static ReplyStatus
Exchange(StringInfo request, StringInfo reply, bool same_connection)
{
	ReplyStatus status;

	CallService(request, reply, same_connection);
	status = *GetStruct(reply, ReplyStatus);
	if (status == REPLY_ERROR)
	{
		TrimIdleConnection();
		RaiseError(reply);
	}
	return status;
}

/* Answers REPLY_NEED_NODES.  False if another backend got there first. */
static bool
SendNodes(StringInfo need)
{
	NodesRequest   nodes = {.version = *GetStruct(need, NodesVersion),
							.table = NodesTableOid()};
	Topology	  *topology = LoadCommittedNodes(&nodes.stamp);
	Oid			   end = InvalidOid;
	StringInfoData request;
	StringInfoData reply;

	if (topology == NULL)
		return true;

	BeginServiceRequest(&request, REQUEST_SET_NODES);
	((RequestHeader *) request.data)->nodes_sent = true;
	PutStruct(&request, &nodes);
	while (MessageHasMore(need))
	{
		Oid *database = GetStruct(need, Oid);

		if (!SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(*database)))
			PutStruct(&request, database);
	}
	PutStruct(&request, &end);
	WriteTopology(&request, topology);

	Exchange(&request, &reply, true);
	return *GetStruct(&reply, bool);
}

void
FinishServiceRequest(StringInfo request, StringInfo reply)
{
	RequestHeader *header = (RequestHeader *) request->data;
	bool		   same_connection = header->kind == REQUEST_ADVANCE_PRIVATE;
	ReplyStatus	   status;

	do
	{
		header->node_stamp = CommittedNodeStamp();
		status = Exchange(request, reply, same_connection);
		same_connection = true;

		if (status == REPLY_NEED_NODES)
			header->nodes_sent = SendNodes(reply);
		else if (status == REPLY_NEED_CONSENT)
		{
			header->acts_for = *GetStruct(reply, Oid);
			CheckConsent(header->kind, header->acts_for);
		}
	} while (status != REPLY_DONE);

	/* The callers of these two still need the connection. */
	if (header->kind != REQUEST_OPEN_PRIVATE && header->kind != REQUEST_TAKE)
		TrimIdleConnection();
}
