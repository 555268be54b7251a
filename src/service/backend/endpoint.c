/*
 * endpoint.c
 *	  A backend's end of its channel to the service: messages out, messages in.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "service/backend/endpoint.h"
#include "service/channel.h"
#include "service/control.h"

typedef struct Endpoint
{
	dsm_segment	  *segment; /* NULL when there is no channel */
	Channel		  *channel;
	shm_mq_handle *commands;
	shm_mq_handle *replies;
	Size		   longest; /* the longest message so far */
	void		  *kept;	/* the last COLUMN_TO_KEEP, or NULL */
} Endpoint;

static Endpoint		 endpoint;
static MemoryContext endpoint_context;
static int			 pins;

static void
Knock(dsm_segment *segment, Channel *channel)
{
	pg_atomic_fetch_add_u32(&channel->knocks, 1);
	RingBell(segment);
}

/* Runs before the queues detach, at backend exit too. */
static void
Leave(dsm_segment *segment, Datum channel)
{
	Knock(segment, (Channel *) DatumGetPointer(channel));
	memset(&endpoint, 0, sizeof(endpoint));
}

void
CloseChannel(void)
{
	if (endpoint.segment)
		dsm_detach(endpoint.segment);
	if (endpoint_context)
		MemoryContextReset(endpoint_context);
}

static void
OpenChannel(void)
{
	dsm_segment	 *segment;
	Channel		 *channel;
	shm_mq		 *commands;
	shm_mq		 *replies;
	MemoryContext caller;

	/* An exit detaches the newest segment first, and Leave() rings a bell. */
	FindControl();
	segment = dsm_create(CHANNEL_SIZE, 0);
	channel = dsm_segment_address(segment);
	channel->database = MyDatabaseId;
	channel->version = 0;
	pg_atomic_init_u32(&channel->knocks, 0);
	pg_atomic_init_u32(&channel->replies_read, 0);
	commands = shm_mq_create(CommandQueue(channel), CHANNEL_QUEUE_SIZE);
	replies = shm_mq_create(ReplyQueue(channel), CHANNEL_QUEUE_SIZE);
	shm_mq_set_sender(commands, MyProc);
	shm_mq_set_receiver(replies, MyProc);

	if (endpoint_context == NULL)
		endpoint_context = AllocSetContextCreate(
			TopMemoryContext, "scheduler channel", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(endpoint_context);
	endpoint.commands = shm_mq_attach(commands, segment, NULL);
	endpoint.replies = shm_mq_attach(replies, segment, NULL);
	MemoryContextSwitchTo(caller);

	on_dsm_detach(segment, Leave, PointerGetDatum(channel));
	dsm_pin_mapping(segment);
	endpoint.segment = segment;
	endpoint.channel = channel;

	if (!IntroduceChannel(segment, commands))
		CloseChannel();
	else if (channel->version != ProtocolVersion)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"the scheduler service runs another version of the library than this session"),
			errhint(
				"If the service is the older, end its queries and restart it: SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'scheduler service'. Otherwise reconnect."));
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
	if (endpoint.segment == NULL)
		return false;
	endpoint.longest = Max(endpoint.longest, size);
	Knock(endpoint.segment, endpoint.channel);
	return shm_mq_send(endpoint.commands, size, data, nowait, true) ==
		   SHM_MQ_SUCCESS;
}

/* A service that stopped while we were idle is simply replaced. */
void
SendToService(StringInfo command)
{
	for (int tries = 0; !Send(command->data, command->len, false); tries++)
	{
		if (tries == 2)
			ServiceStopped();
		CloseChannel();
		OpenChannel();
	}
}

void
SendOnChannel(StringInfo command)
{
	if (!Send(command->data, command->len, false))
		ServiceStopped();
}

/* Sleeps before it looks, since reading an empty queue wakes the service. */
bool
AwaitReply(StringInfo reply, long timeout_ms)
{
	int events =
		WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (timeout_ms < 0 ? 0 : WL_TIMEOUT);
	shm_mq_result result = SHM_MQ_WOULD_BLOCK;
	Size		  size = 0;
	void		 *data = NULL;

	while (result == SHM_MQ_WOULD_BLOCK && endpoint.segment != NULL)
	{
		if (WaitLatch(MyLatch, events, timeout_ms, PG_WAIT_EXTENSION) ==
			WL_TIMEOUT)
			return false;
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		result = shm_mq_receive(endpoint.replies, &size, &data, true);
	}
	if (result != SHM_MQ_SUCCESS)
		ServiceStopped();

	endpoint.longest = Max(endpoint.longest, size);
	OpenMessage(reply, memcpy(palloc(size), data, size), size);
	pg_atomic_fetch_add_u32(&endpoint.channel->replies_read, 1);
	return true;
}

void
NotifyService(const void *command, Size size)
{
	if (!Send(command, size, true))
		CloseChannel();
}

Column
ReceiveColumn(StringInfo reply)
{
	Column column = GetColumn(reply);

	if (column.mark == COLUMN_TO_KEEP)
	{
		const void *value = DatumGetPointer(column.value);
		void	   *copy = MemoryContextAlloc(endpoint_context, VARSIZE(value));

		if (endpoint.kept)
			pfree(endpoint.kept);
		endpoint.kept = memcpy(copy, value, VARSIZE(value));
	}
	else if (column.mark == COLUMN_AS_KEPT)
		column.value = PointerGetDatum(endpoint.kept);
	return column;
}

void
RefuseReply(void)
{
	if (endpoint.segment)
		pg_atomic_fetch_sub_u32(&endpoint.channel->replies_read, 1);
	CloseChannel();
}

/* Closing it for a value that is kept would have that sent again and again. */
void
TrimChannel(void)
{
	Size kept = endpoint.kept ? VARSIZE(endpoint.kept) : 0;

	if (pins == 0 && endpoint.longest > CHANNEL_KEPT_BUFFER + kept)
		CloseChannel();
}

void
PinChannel(void)
{
	pins++;
}

void
UnpinChannel(void)
{
	pins--;
	TrimChannel();
}
