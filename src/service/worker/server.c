/*
 * server.c
 *	  The service's process: moves messages, and sleeps when there are none.
 *
 * It never waits for one backend.  A request that is half sent or a reply that
 * is half read just stays so until that backend wakes the service again.
 *
 * The process belongs to no database, so it never holds up DROP DATABASE.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "service/channel.h"
#include "service/control.h"
#include "service/worker/database.h"
#include "service/worker/lease.h"
#include "service/message.h"
#include "service/worker/query.h"
#include "service/worker/server.h"
#include "service/worker/session.h"

typedef enum ClientState
{
	CLIENT_IDLE,
	CLIENT_WAITING, /* its request has no answer yet */
	CLIENT_READING, /* its reply is partly sent */
	CLIENT_GONE
} ClientState;

typedef struct Client
{
	dlist_node	   link;
	MemoryContext  context; /* holds the client and its session */
	ClientState	   state;
	dsm_segment	  *segment;
	Channel		  *channel;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	uint32		   requests_read;
	uint32		   replies_written;
	StringInfoData reply;
	Session		  *session;
} Client;

static dlist_head clients = DLIST_STATIC_INIT(clients);

static void
AddClient(dsm_segment *segment)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "scheduler client", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Client		 *client = palloc0(sizeof(Client));
	Channel		 *channel = dsm_segment_address(segment);

	client->context = context;
	client->segment = segment;
	client->channel = channel;
	client->session = OpenSession(channel->database);
	initStringInfo(&client->reply);

	shm_mq_set_sender(ReplyQueue(channel), MyProc);
	client->replies = shm_mq_attach(ReplyQueue(channel), segment, NULL);
	shm_mq_set_receiver(RequestQueue(channel), MyProc);
	client->requests = shm_mq_attach(RequestQueue(channel), segment, NULL);

	dlist_push_tail(&clients, &client->link);
	MemoryContextSwitchTo(caller);
}

static void
RemoveClient(Client *client)
{
	uint32 replies_read = pg_atomic_read_u32(&client->channel->replies_read);

	CloseSession(client->session, replies_read != client->replies_written);
	dlist_delete(&client->link);
	dsm_detach(client->segment);
	MemoryContextDelete(client->context);

	/* What it held may be what another is waiting for. */
	SetLatch(MyLatch);
}

static void
SendReply(Client *client)
{
	switch (shm_mq_send(client->replies, client->reply.len, client->reply.data,
						true, true))
	{
		case SHM_MQ_SUCCESS:
			client->state = CLIENT_IDLE;
			break;
		case SHM_MQ_WOULD_BLOCK:
			client->state = CLIENT_READING;
			break;
		case SHM_MQ_DETACHED:
			client->state = CLIENT_GONE;
			break;
	}
}

static void
FollowAnswer(Client *client, Answer answer)
{
	if (answer == ANSWER_LATER)
		client->state = CLIENT_WAITING;
	else if (answer == ANSWER_READY)
	{
		client->replies_written++;
		SendReply(client);
	}
}

/* A request that does not fit in memory costs its sender the connection. */
static shm_mq_result
ReceiveRequest(Client *client, StringInfo request)
{
	MemoryContext		   caller = CurrentMemoryContext;
	volatile shm_mq_result result = SHM_MQ_DETACHED;

	PG_TRY();
	{
		Size  size = 0;
		void *data = NULL;

		result = shm_mq_receive(client->requests, &size, &data, true);
		OpenMessage(request, data, size);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		EmitErrorReport();
		FlushErrorState();
	}
	PG_END_TRY();
	return result;
}

static bool
HasKnocked(Client *client)
{
	return pg_atomic_read_u32(&client->channel->knocks) !=
		   client->requests_read;
}

/* Handles at most one request, so that no client can keep the others out. */
static void
ServeClient(Client *client)
{
	StringInfoData request;
	shm_mq_result  result;

	if (client->state == CLIENT_READING)
		SendReply(client);
	if (client->state == CLIENT_READING || client->state == CLIENT_GONE ||
		!HasKnocked(client))
		return;

	result = ReceiveRequest(client, &request);
	if (result == SHM_MQ_DETACHED)
		client->state = CLIENT_GONE;
	else if (result == SHM_MQ_SUCCESS)
	{
		client->requests_read++;
		FollowAnswer(client,
					 HandleRequest(client->session, &request, &client->reply));
		if (HasKnocked(client))
			SetLatch(MyLatch);
	}
}

static void
ResumeClient(Client *client)
{
	Answer answer = ResumeRequest(client->session, &client->reply);

	/* A take can make room for splits, which wakes another node's workers. */
	if (answer == ANSWER_READY)
		SetLatch(MyLatch);
	FollowAnswer(client, answer);
}

/* Does all that can be done now.  Returns when to come back at the latest. */
static TimestampTz
ServeAll(void)
{
	TimestampTz		   deadline = DT_NOEND;
	dsm_segment		  *arrival = AcceptChannel();
	dlist_mutable_iter iter;

	if (arrival)
		AddClient(arrival);
	AdvanceDatabases(NodeChangeWasAnnounced());
	ExpireLeases();

	dlist_foreach_modify(iter, &clients)
		ServeClient(dlist_container(Client, link, iter.cur));

	dlist_foreach_modify(iter, &clients)
	{
		Client *client = dlist_container(Client, link, iter.cur);

		if (client->state == CLIENT_WAITING)
			ResumeClient(client);
		if (client->state == CLIENT_WAITING)
			deadline = Min(deadline, RequestDeadline(client->session));
		else if (client->state == CLIENT_GONE)
			RemoveClient(client);
	}

	/* Only now, when those who waited for a query have seen how it ended. */
	TrimHistories();
	deadline = Min(deadline, NextLeaseDeadline());
	return Min(deadline, NextDatabaseDeadline());
}

static void
SleepUntil(TimestampTz deadline)
{
	int	 events = WL_LATCH_SET | WL_EXIT_ON_PM_DEATH;
	long timeout = -1;

	if (deadline != DT_NOEND)
	{
		TimestampTz now = GetCurrentTimestamp();

		events |= WL_TIMEOUT;
		timeout = TimestampDifferenceMilliseconds(
			now, Min(deadline, now + USECS_PER_HOUR));
	}
	(void) WaitLatch(MyLatch, events, timeout, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
}

void
RunService(const Options *settings)
{
	MemoryContext scratch = AllocSetContextCreate(
		TopMemoryContext, "scheduler service", ALLOCSET_DEFAULT_SIZES);

	/* A cancel would hit whichever request happened to be running. */
	pqsignal(SIGINT, SIG_IGN);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	/* This lists the process in pg_stat_activity. */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	if (!ClaimService())
		return;
	InitDatabases(settings);
	InitLeases();

	for (;;)
	{
		TimestampTz deadline;

		MemoryContextSwitchTo(scratch);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		deadline = ServeAll();
		MemoryContextReset(scratch);
		SleepUntil(deadline);
	}
}
