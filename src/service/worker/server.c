/*
 * server.c
 *	  The service's process: moves messages, and sleeps when there are none.
 *
 * It never waits for one backend.  A command that is half sent or a reply that
 * is half read just stays so until that backend wakes the service again.
 *
 * The process belongs to no database, so it never holds up DROP DATABASE.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "service/channel.h"
#include "service/control.h"
#include "service/worker/clock.h"
#include "service/worker/database.h"
#include "service/worker/lease.h"
#include "service/worker/server.h"
#include "service/worker/session.h"
#include "service/worker/sleep.h"

/* A round of serving that takes longer has stalled the workers for the rest. */
#define USUAL_ROUND_USECS 50000

/* The memory of a larger round is given back, not saved for the next. */
#define USUAL_ROUND_BYTES (32 * 1024 * 1024)

/* The service's end of a backend's channel. */
typedef struct Peer
{
	dlist_node	   link;
	MemoryContext  context; /* holds the peer and its session */
	dsm_segment	  *segment;
	Channel		  *channel;
	shm_mq_handle *commands;
	shm_mq_handle *replies;
	uint32		   commands_read;
	uint32		   replies_written;
	bool		   rings;	 /* it is of our version, and so rings its bell */
	bool		   replying; /* its reply is partly sent */
	bool		   gone;
	StringInfoData reply;
	Session		  *session;
} Peer;

/* A peer is looked at in every round, unless it waits for its bell. */
static dlist_head busy_peers = DLIST_STATIC_INIT(busy_peers);
static dlist_head quiet_peers[BELLS];

static void
AddPeer(dsm_segment *segment)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "scheduler peer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Peer		 *peer = palloc0(sizeof(Peer));
	Channel		 *channel = dsm_segment_address(segment);

	peer->context = context;
	peer->segment = segment;
	peer->channel = channel;
	peer->session = OpenSession(channel->database, peer);
	initStringInfo(&peer->reply);

	channel->version = ProtocolVersion;
	shm_mq_set_sender(ReplyQueue(channel), MyProc);
	peer->replies = shm_mq_attach(ReplyQueue(channel), segment, NULL);
	shm_mq_set_receiver(CommandQueue(channel), MyProc);
	peer->commands = shm_mq_attach(CommandQueue(channel), segment, NULL);

	dlist_push_tail(&busy_peers, &peer->link);
	MemoryContextSwitchTo(caller);
}

static void
RemovePeer(Peer *peer)
{
	uint32 replies_read = pg_atomic_read_u32(&peer->channel->replies_read);

	CloseSession(peer->session, replies_read != peer->replies_written);
	dlist_delete(&peer->link);
	dsm_detach(peer->segment);
	MemoryContextDelete(peer->context);
}

static void
MovePeer(Peer *peer, dlist_head *list)
{
	dlist_delete(&peer->link);
	dlist_push_tail(list, &peer->link);
}

static void
AnswerBells(void)
{
	for (uint64 rung = RungBells(); rung != 0; rung &= rung - 1)
	{
		dlist_head *peers = &quiet_peers[pg_rightmost_one_pos64(rung)];

		while (!dlist_is_empty(peers))
			MovePeer(dlist_head_element(Peer, link, peers), &busy_peers);
	}
}

static void
ContinueReply(Peer *peer)
{
	shm_mq_result result = shm_mq_send(peer->replies, peer->reply.len,
									   peer->reply.data, true, true);

	peer->replying = result == SHM_MQ_WOULD_BLOCK;
	peer->gone = result == SHM_MQ_DETACHED;
	if (!peer->replying && peer->reply.maxlen > CHANNEL_KEPT_BUFFER)
	{
		peer->reply.data = repalloc(peer->reply.data, CHANNEL_KEPT_BUFFER);
		peer->reply.maxlen = CHANNEL_KEPT_BUFFER;
		resetStringInfo(&peer->reply);
	}
}

static void
SendReply(Peer *peer)
{
	peer->replies_written++;
	ContinueReply(peer);
}

/* A command that does not fit in memory costs its sender the channel. */
static shm_mq_result
ReceiveCommand(Peer *peer, StringInfo command)
{
	MemoryContext		   caller = CurrentMemoryContext;
	volatile shm_mq_result result = SHM_MQ_DETACHED;

	PG_TRY();
	{
		Size  size = 0;
		void *data = NULL;

		result = shm_mq_receive(peer->commands, &size, &data, true);
		OpenMessage(command, data, size);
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
HasKnocked(Peer *peer)
{
	return pg_atomic_read_u32(&peer->channel->knocks) != peer->commands_read;
}

/* Handles at most one command, so that no peer can keep the others out. */
static void
ServePeer(Peer *peer)
{
	StringInfoData command;
	shm_mq_result  result;

	if (peer->replying)
		ContinueReply(peer);
	if (peer->replying || peer->gone || !HasKnocked(peer))
		return;

	result = ReceiveCommand(peer, &command);
	peer->gone = result == SHM_MQ_DETACHED;
	if (result != SHM_MQ_SUCCESS)
		return;
	peer->commands_read++;
	peer->rings = HasOurVersion(&command);
	if (HandleCommand(peer->session, &command, &peer->reply))
		SendReply(peer);
	if (HasKnocked(peer))
		SetLatch(MyLatch);
}

/* Puts a peer that has been served where it belongs. */
static void
FilePeer(Peer *peer)
{
	if (peer->gone)
		RemovePeer(peer);
	else if (peer->rings && !peer->replying && !HasKnocked(peer))
		MovePeer(peer, &quiet_peers[BellOfChannel(peer->segment)]);
}

static void
ServePeers(void)
{
	dsm_segment		  *arrival = AcceptChannel();
	dlist_mutable_iter iter;

	if (arrival)
		AddPeer(arrival);
	AnswerBells();
	dlist_foreach_modify(iter, &busy_peers)
	{
		Peer *peer = dlist_container(Peer, link, iter.cur);

		ServePeer(peer);
		FilePeer(peer);
	}
}

/* One sleeper's take can make work for the next, so this advances between. */
static void
ResumeSleepers(TimestampTz now)
{
	for (;;)
	{
		Sleeper *sleeper;
		Peer	*peer;

		CHECK_FOR_INTERRUPTS();
		AdvanceDatabases();
		sleeper = NextWoken(now);
		if (sleeper == NULL)
			return;
		peer = sleeper->owner;
		if (ResumeCommand(peer->session, &peer->reply))
		{
			SendReply(peer);
			MovePeer(peer, &busy_peers);
			FilePeer(peer);
		}
	}
}

/* Does all that can be done now.  Returns when to come back at the latest. */
static TimestampTz
ServeAll(void)
{
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz deadline;
	int64		stall;

	if (NodeChangeWasAnnounced())
		OutdateNodes();
	ServePeers();
	ExpireLeases(start);
	ResumeSleepers(start);

	/* Only now, when those who waited for a query have seen how it ended. */
	TrimHistories();

	stall = GetCurrentTimestamp() - start - USUAL_ROUND_USECS;
	ExtendLeases(Max(stall, 0));
	deadline = Min(NextSleeperDeadline(), NextLeaseDeadline());
	return Min(deadline, NextDatabaseDeadline());
}

/* Left alone, glibc returns no memory that lies below some still in use. */
static void
FreeScratch(MemoryContext scratch)
{
	Size used = MemoryContextMemAllocated(scratch, true);

	MemoryContextReset(scratch);
	if (used > USUAL_ROUND_BYTES)
	{
#ifdef __GLIBC__
		malloc_trim(0);
#endif
	}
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

	/* A cancel would hit whichever command happened to be running. */
	pqsignal(SIGINT, SIG_IGN);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	/* This lists the process in pg_stat_activity. */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	if (!ClaimService())
		return;
	StartClock();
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
		FreeScratch(scratch);
		SleepUntil(deadline);
	}
}
