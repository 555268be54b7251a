/*
 * channel.h
 *	  The shared memory that joins one backend to the service.
 *
 * A backend creates a segment with a queue for each direction and keeps it
 * between calls.  Either side's exit detaches the queues, which is how the
 * other learns of it.
 */
#ifndef SCHEDULER_SERVICE_CHANNEL_H
#define SCHEDULER_SERVICE_CHANNEL_H

#include "port/atomics.h"
#include "storage/shm_mq.h"

/* Longer messages pass through in pieces. */
#define CHANNEL_QUEUE_SIZE (32 * 1024)

/* No buffer outlasts a call if it exceeds this plus the value that is kept. */
#define CHANNEL_KEPT_BUFFER (1024 * 1024)

/* The same in every version, so that the ends can find out that they differ. */
typedef struct Channel
{
	Oid database;

	/*
	 * Bumped before each command and before detaching.  Reading an empty queue
	 * wakes its sender, so the service looks here first.
	 */
	pg_atomic_uint32 knocks;

	/* Tells the service whether a departed backend got its last reply. */
	pg_atomic_uint32 replies_read;

	/* The service's ProtocolVersion, once it has attached.  0.1.0 leaves 0. */
	uint32 version;
} Channel;

#define CHANNEL_SIZE (MAXALIGN(sizeof(Channel)) + 2 * CHANNEL_QUEUE_SIZE)

static inline void *
CommandQueue(Channel *channel)
{
	return (char *) channel + MAXALIGN(sizeof(Channel));
}

static inline void *
ReplyQueue(Channel *channel)
{
	return (char *) CommandQueue(channel) + CHANNEL_QUEUE_SIZE;
}

#endif
