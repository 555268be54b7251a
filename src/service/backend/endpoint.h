/*
 * endpoint.h
 *	  A backend's end of its channel to the service: messages out, messages in.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_ENDPOINT_H
#define SCHEDULER_SERVICE_BACKEND_ENDPOINT_H

#include "service/columns.h"

/*
 * These send a command.  The first opens a channel, and starts the service, if
 * need be.  The second is for a command that belongs to the current channel.
 *
 * After an error or a cancel before the reply is in, the caller must close the
 * channel, whose queues may hold half a message.  The service then undoes a
 * take or a submission.
 */
extern void SendToService(StringInfo command);
extern void SendOnChannel(StringInfo command);

/* Sets "reply" to a palloc'd copy.  False on a timeout, which -1 rules out. */
extern bool AwaitReply(StringInfo reply, long timeout_ms);

/*
 * Sends a command that has no reply, without waiting or throwing.  Where that
 * cannot be done it closes the channel.
 */
extern void NotifyService(const void *command, Size size);

/* GetColumn(), with the value that is kept filled in. */
extern Column ReceiveColumn(StringInfo reply);

extern void CloseChannel(void);

/* Closes it so that the service takes its last reply to be unread. */
extern void RefuseReply(void);

/* Closes it if long messages have left large buffers, unless it is pinned. */
extern void TrimChannel(void);
extern void PinChannel(void);
extern void UnpinChannel(void);

#endif
