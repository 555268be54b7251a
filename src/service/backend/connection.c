/*
 * connection.c
 *	  A backend's connection to the service: messages out, messages in.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "service/channel.h"
#include "service/backend/connection.h"
#include "service/control.h"
#include "service/message.h"

typedef struct Connection
{
	dsm_segment	  *segment; /* NULL when not connected */
	Channel		  *channel;
	shm_mq_handle *requests;
	shm_mq_handle *replies;
	Size		   longest; /* the longest message so far */
} Connection;

static Connection	 connection;
static MemoryContext connection_context;

static void
Knock(dsm_segment *segment, Datum channel)
{
	pg_atomic_fetch_add_u32(&((Channel *) DatumGetPointer(channel))->knocks, 1);
}

/* Runs before the queues detach, at backend exit too. */
static void
Leave(dsm_segment *segment, Datum channel)
{
	Knock(segment, channel);
	memset(&connection, 0, sizeof(connection));
}

static void
Disconnect(void)
{
	if (connection.segment)
		dsm_detach(connection.segment);
	if (connection_context)
		MemoryContextReset(connection_context);
}

static void
Connect(void)
{
	dsm_segment	 *segment = dsm_create(CHANNEL_SIZE, 0);
	Channel		 *channel = dsm_segment_address(segment);
	shm_mq		 *requests;
	shm_mq		 *replies;
	MemoryContext caller;

	channel->database = MyDatabaseId;
	pg_atomic_init_u32(&channel->knocks, 0);
	pg_atomic_init_u32(&channel->replies_read, 0);
	requests = shm_mq_create(RequestQueue(channel), CHANNEL_QUEUE_SIZE);
	replies = shm_mq_create(ReplyQueue(channel), CHANNEL_QUEUE_SIZE);
	shm_mq_set_sender(requests, MyProc);
	shm_mq_set_receiver(replies, MyProc);

	if (connection_context == NULL)
		connection_context = AllocSetContextCreate(
			TopMemoryContext, "scheduler connection", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(connection_context);
	connection.requests = shm_mq_attach(requests, segment, NULL);
	connection.replies = shm_mq_attach(replies, segment, NULL);
	MemoryContextSwitchTo(caller);

	on_dsm_detach(segment, Leave, PointerGetDatum(channel));
	dsm_pin_mapping(segment);
	connection.segment = segment;
	connection.channel = channel;

	if (!IntroduceChannel(segment, requests))
		Disconnect();
}

static void
ServiceStopped(void)
{
	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("the scheduler service has stopped"),
			errdetail("The queries that were running have ended."),
			errhint("Submit them again, which restarts the service."));
}

static bool
Send(const void *data, Size size, bool nowait)
{
	if (connection.segment == NULL)
		return false;
	connection.longest = Max(connection.longest, size);
	Knock(connection.segment, PointerGetDatum(connection.channel));
	return shm_mq_send(connection.requests, size, data, nowait, true) ==
		   SHM_MQ_SUCCESS;
}

/*
 * Sleeps before it looks, since reading an empty queue would wake the service
 * for nothing.  The latch must not have been reset since the request was sent.
 */
static void
Receive(StringInfo reply)
{
	shm_mq_result result;
	Size		  size;
	void		 *data;

	do
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		result = shm_mq_receive(connection.replies, &size, &data, true);
	} while (result == SHM_MQ_WOULD_BLOCK);

	if (result == SHM_MQ_DETACHED)
		ServiceStopped();

	connection.longest = Max(connection.longest, size);
	OpenMessage(reply, memcpy(palloc(size), data, size), size);
	pg_atomic_fetch_add_u32(&connection.channel->replies_read, 1);
}

void
CallService(StringInfo request, StringInfo reply, bool same_connection)
{
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();

	PG_TRY();
	{
		/* A service that stopped while we were idle is simply replaced. */
		for (int tries = 0; !Send(request->data, request->len, false); tries++)
		{
			if (same_connection || tries == 2)
				ServiceStopped();
			Disconnect();
			Connect();
		}
		Receive(reply);
	}
	PG_CATCH();
	{
		Disconnect();
		PG_RE_THROW();
	}
	PG_END_TRY();
}

void
NotifyService(const void *request, Size size)
{
	if (!Send(request, size, true))
		Disconnect();
}

void
RefuseReply(void)
{
	if (connection.segment)
		pg_atomic_fetch_sub_u32(&connection.channel->replies_read, 1);
	Disconnect();
}

void
TrimConnection(void)
{
	if (connection.longest > CHANNEL_KEPT_BUFFER)
		Disconnect();
}
