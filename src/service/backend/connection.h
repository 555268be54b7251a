/*
 * connection.h
 *	  A backend's connection to the service: messages out, messages in.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_CONNECTION_H
#define SCHEDULER_SERVICE_BACKEND_CONNECTION_H

#include "lib/stringinfo.h"

/*
 * Sends a request and waits for its reply, which is a palloc'd copy.  Connects
 * first if need be, unless the request belongs to the current connection.
 *
 * An error or a cancel on the way closes the connection, as the queues may
 * hold half a message.  The service then forgets the request.
 */
extern void CallService(StringInfo request, StringInfo reply,
						bool same_connection);

/*
 * Sends a request that has no reply, without waiting or throwing.  Where that
 * cannot be done it closes the connection.
 */
extern void NotifyService(const void *request, Size size);

/* Disconnects so that the service takes its last reply to be unread. */
extern void RefuseReply(void);

/* Frees the buffers that long messages left at both ends, by disconnecting. */
extern void TrimConnection(void);

#endif
