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

/* Neither side keeps a buffer longer than this between calls. */
#define CHANNEL_KEPT_BUFFER (1024 * 1024)

/* The backend writes these fields, and the service reads them. */
typedef struct Channel
{
	Oid database;

	/*
	 * Bumped before each request and before detaching.  Reading an empty queue
	 * wakes its sender, so the service looks here first.
	 */
	pg_atomic_uint32 knocks;

	/* Tells the service whether a departed backend got its last reply. */
	pg_atomic_uint32 replies_read;
} Channel;

#define CHANNEL_SIZE (MAXALIGN(sizeof(Channel)) + 2 * CHANNEL_QUEUE_SIZE)

static inline void *
RequestQueue(Channel *channel)
{
	return (char *) channel + MAXALIGN(sizeof(Channel));
}

static inline void *
ReplyQueue(Channel *channel)
{
	return (char *) RequestQueue(channel) + CHANNEL_QUEUE_SIZE;
}

#endif
