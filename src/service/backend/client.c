/*
 * client.c
 *	  Private queries, whose work is done by the backend that submits them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "service/backend/client.h"
#include "service/backend/connection.h"
#include "service/backend/request.h"

static void
Request(PrivateQuery *query, StringInfo request)
{
	StringInfoData reply;
	Size		   size;

	FinishServiceRequest(request, &reply);
	pfree(request->data);
	*query = *GetStruct(&reply, PrivateQuery);
	query->error = GetString(&reply);
	query->leases = GetBlock(&reply, &size);
	query->nleases = size / sizeof(BucketLease);
}

void
OpenPrivateQuery(PrivateQuery *query, const Topology *topology,
				 const Options *options, const int *slots)
{
	StringInfoData request;

	BeginServiceRequest(&request, REQUEST_OPEN_PRIVATE);
	PutSubmission(&request, options, topology);
	PutBlock(&request, slots, sizeof(int) * topology->nnodes);
	Request(query, &request);
	CountPrivateQueries(1);
}

void
AdvancePrivateQuery(PrivateQuery *query, const BucketReport *reports,
					int nreports)
{
	StringInfoData request;

	BeginServiceRequest(&request, REQUEST_ADVANCE_PRIVATE);
	PutStruct(&request, &query->handle);
	for (int i = 0; i < nreports; i++)
	{
		PutStruct(&request, &reports[i].lease_id);
		PutString(&request, reports[i].error);
	}
	Request(query, &request);
}

void
ClosePrivateQuery(PrivateQuery *query, const ErrorData *error)
{
	/* Built on the stack, since allocating might throw. */
	struct
	{
		RequestHeader		header;
		ClosePrivateRequest close;
	} request;

	StaticAssertStmt(sizeof(RequestHeader) % MAXIMUM_ALIGNOF == 0,
					 "parts of a message must be aligned");
	if (query->handle == 0)
		return;

	memset(&request, 0, sizeof(request));
	request.header.kind = REQUEST_CLOSE_PRIVATE;
	request.header.nodes_sent = true;
	request.close.handle = query->handle;
	if (error)
	{
		request.close.sqlerrcode = error->sqlerrcode;
		memcpy(request.close.error, error->message,
			   pg_mbcliplen(error->message, (int) strlen(error->message),
							sizeof(request.close.error) - 1));
	}
	NotifyService(&request, sizeof(request));
	query->handle = 0;
	CountPrivateQueries(-1);
	TrimIdleConnection();
}
