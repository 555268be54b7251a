/*
 * protocol.h
 *	  The requests that backends send to the service, and its replies.
 *
 * A request is a RequestHeader and then the parts that its kind lists.  A reply
 * is a ReplyStatus and then the parts after the arrow.
 */
#ifndef SCHEDULER_SERVICE_PROTOCOL_H
#define SCHEDULER_SERVICE_PROTOCOL_H

#include "datatype/timestamp.h"
#include "utils/uuid.h"

#include "runtime/runtime.h"
#include "service/message.h"

typedef enum RequestKind
{
	/* NodesRequest, Oids of dropped databases, topology -> accepted? */
	REQUEST_SET_NODES,

	/* options, topology, plan -> nothing */
	REQUEST_SUBMIT_PLAN,

	/* options, topology, splits -> nothing */
	REQUEST_SUBMIT_ITEMS,

	/* QueryRequest, and splits for the first -> int64 */
	REQUEST_ADD_SPLITS,
	REQUEST_NO_MORE_SPLITS,
	REQUEST_CANCEL,

	/* QueryRequest -> its state's name */
	REQUEST_WAIT,

	/* TakeRequest, node name -> rows */
	REQUEST_TAKE,

	/* LeaseReport, error, lease ids -> a bool for each */
	REQUEST_REPORT,

	/* ListRequest -> where to go on or -1, rows */
	REQUEST_LIST,

	/* options, topology, slots -> PrivateQuery, error, leases */
	REQUEST_OPEN_PRIVATE,

	/* handle, then any number of lease id and error -> the same */
	REQUEST_ADVANCE_PRIVATE,

	/* ClosePrivateRequest; it has no reply */
	REQUEST_CLOSE_PRIVATE
} RequestKind;

typedef enum ReplyStatus
{
	REPLY_DONE,
	REPLY_ERROR, /* then the error */

	/*
	 * The service cannot read the catalog, so it has the backend do so and
	 * repeat the request.
	 */
	REPLY_NEED_NODES,  /* then NodesVersion, and the Oids of its databases */
	REPLY_NEED_CONSENT /* then the Oid of the query's owner */
} ReplyStatus;

typedef struct RequestHeader
{
	RequestKind kind;
	Oid			role;
	bool		superuser;
	Oid			acts_for;	/* another role whose queries it may use */
	uint64		node_stamp; /* of the latest committed node states, or 0 */
	bool		nodes_sent; /* they have just been passed on */
} RequestHeader;

/*
 * The service gives out its version before the states are read, and accepts
 * them only if it has accepted no others since.  So older states never replace
 * newer ones.
 */
typedef struct NodesVersion
{
	uint32 accepted;
	uint32 announced;
} NodesVersion;

typedef struct NodesRequest
{
	NodesVersion version;
	uint64		 stamp;
	Oid			 table; /* differs once the extension is created again */
} NodesRequest;

typedef struct QueryRequest
{
	pg_uuid_t	query_id;
	int32		scan_id;
	TimestampTz deadline;
} QueryRequest;

typedef struct TakeRequest
{
	int32		max_leases;
	TimestampTz deadline;
} TakeRequest;

/* Times are in microseconds, or UNKNOWN for the default. */
typedef struct LeaseReport
{
	Outcome outcome;
	int64	elapsed;
	int64	retry_after;
} LeaseReport;

typedef enum ListKind
{
	LIST_QUERIES,
	LIST_NODES,
	LIST_FRAGMENTS, /* this and the rest are of one query */
	LIST_INSTANCES,
	LIST_SPLITS
} ListKind;

typedef struct ListRequest
{
	ListKind  listing;
	pg_uuid_t query_id;
	int64	  position;
} ListRequest;

typedef struct ClosePrivateRequest
{
	int64 handle;
	int	  sqlerrcode; /* 0 if the query finished */
	char  error[256]; /* cut to fit */
} ClosePrivateRequest;

#endif
