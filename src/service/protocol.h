/*
 * protocol.h
 *	  The commands that backends send to the service, and its replies.
 *
 * A command is a CommandHeader and then the parts that its kind lists.  A reply
 * is a ReplyStatus and then the parts after the arrow.
 */
#ifndef SCHEDULER_SERVICE_PROTOCOL_H
#define SCHEDULER_SERVICE_PROTOCOL_H

#include "datatype/timestamp.h"
#include "utils/uuid.h"

#include "runtime/runtime.h"
#include "service/message.h"

/* A submission is a GroupLimits, options and a topology. */
typedef enum CommandKind
{
	/* NodesCommand, dropped databases, GroupLimits, topology -> accepted? */
	COMMAND_SET_NODES,

	/* Nothing.  The stamp has changed while the last command waits. */
	COMMAND_NOTE_STAMP,

	/* submission, and plan or splits -> nothing */
	COMMAND_SUBMIT_PLAN,
	COMMAND_SUBMIT_ITEMS,

	/* QueryCommand, and splits for the first -> int64 */
	COMMAND_ADD_SPLITS,
	COMMAND_NO_MORE_SPLITS,
	COMMAND_CANCEL,

	/* QueryCommand -> its state's name */
	COMMAND_WAIT,

	/* TakeCommand, node name -> rows */
	COMMAND_TAKE,

	/* LeaseReport, error, output, lease ids -> a bool for each */
	COMMAND_REPORT,

	/* LostInputCommand -> bool */
	COMMAND_REPORT_LOST_INPUT,

	/* ListCommand -> where to go on or -1, rows */
	COMMAND_LIST,

	/* submission, plan, slots, partitions -> PrivateReply, Progress */
	COMMAND_OPEN_PRIVATE,

	/* PrivateCommand, events, slots -> the same, once it is not queued */
	COMMAND_ADVANCE_PRIVATE,

	/* PrivateCommand, events.  It has no reply. */
	COMMAND_CLOSE_PRIVATE
} CommandKind;

/* The first two, and the form of an error, are the same in every version. */
typedef enum ReplyStatus
{
	REPLY_DONE,
	REPLY_ERROR, /* then the error */

	/*
	 * The service cannot read the catalog, so it has the backend do so and
	 * repeat the command.
	 */
	REPLY_NEED_NODES,  /* then NodesVersion, its databases, GroupLimits */
	REPLY_NEED_CONSENT /* then the Oid of the query's owner */
} ReplyStatus;

typedef struct CommandHeader
{
	uint32		version; /* ProtocolVersion; it comes first in every version */
	CommandKind kind;
	Oid			role;
	Oid			acts_for;	/* another role whose queries it may use */
	uint64		node_stamp; /* of the latest committed node states, or 0 */
	bool		superuser;
	bool		nodes_sent;	  /* they have just been passed on */
	bool		nodes_locked; /* reading the stamp would have meant waiting */
} CommandHeader;

static inline bool
HasOurVersion(StringInfo command)
{
	return ((CommandHeader *) command->data)->version == ProtocolVersion;
}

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

typedef struct NodesCommand
{
	NodesVersion version;
	uint64		 stamp;
	Oid			 table; /* differs once the extension is created again */
} NodesCommand;

/* A row of resource_groups, or the defaults. */
typedef struct GroupLimits
{
	char   name[NAMEDATALEN];
	double weight;
	int32  max_running; /* PG_INT32_MAX if there is none, like max_queued */
	int32  max_queued;
} GroupLimits;

typedef struct QueryCommand
{
	pg_uuid_t	query_id;
	int32		scan_id;
	TimestampTz deadline;
} QueryCommand;

typedef struct TakeCommand
{
	int32		max_leases;
	TimestampTz deadline;
} TakeCommand;

/* Times are in microseconds, or UNKNOWN for the default. */
typedef struct LeaseReport
{
	Outcome outcome;
	int64	elapsed;
	int64	retry_after;
} LeaseReport;

typedef struct LostInputCommand
{
	int64	  lease_id;
	pg_uuid_t sender;
} LostInputCommand;

typedef enum ListKind
{
	LIST_QUERIES,
	LIST_NODES,
	LIST_FRAGMENTS, /* this and the rest are of one query */
	LIST_INSTANCES,
	LIST_SPLITS,
	LIST_ATTEMPTS
} ListKind;

typedef struct ListCommand
{
	ListKind  listing;
	pg_uuid_t query_id;
	int64	  position;
} ListCommand;

typedef struct PrivateCommand
{
	int64 handle;
	int	  nevents;

	/* What closing makes of a query that has not ended. */
	int	 sqlerrcode;
	char error[256]; /* cut to fit */
} PrivateCommand;

typedef struct PrivateReply
{
	int64 handle;
	bool  queued;
} PrivateReply;

#endif
