/*
 * client.c
 *	  Private queries, whose work is done by the backend that submits them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "service/backend/client.h"
#include "service/backend/command.h"
#include "service/backend/endpoint.h"

/* Where the events start in Client.pending. */
#define EVENTS_OFFSET \
	(MAXALIGN(sizeof(CommandHeader)) + MAXALIGN(sizeof(PrivateCommand)))

static PrivateCommand *
PendingCommand(Client *client)
{
	return (PrivateCommand *) (client->pending.data +
							   MAXALIGN(sizeof(CommandHeader)));
}

static void
PutInts(StringInfo command, const int *values, int count)
{
	PutBlock(command, values, sizeof(int) * count);
}

void
OpenClient(Client *client, const PrivateSubmission *submission)
{
	Options		   options = *submission->options;
	PrivateCommand blank = {0};
	StringInfoData command;
	StringInfoData reply;
	PrivateReply   opened;

	client->nnodes = submission->topology->nnodes;
	NewCommand(&client->pending, COMMAND_ADVANCE_PRIVATE);
	PutStruct(&client->pending, &blank);

	options.retry_policy = RETRY_TASK;
	options.outputs_survive = true;
	NewCommand(&command, COMMAND_OPEN_PRIVATE);
	PutSubmission(&command, &options, submission->topology);
	WritePlan(&command, submission->plan);
	AlignWriting(&command);
	PutInts(&command, submission->slots, client->nnodes);
	PutInts(&command, submission->partitions, submission->plan->nfragments);
	CallService(&command, &reply);
	pfree(command.data);

	opened = *GetStruct(&reply, PrivateReply);
	client->handle = PendingCommand(client)->handle = opened.handle;
	client->progress = GetProgress(&reply);
	PinChannel();
	if (opened.queued)
		AdvanceClient(client, NULL);
}

void
NoteLeaseEvent(Client *client, const LeaseEvent *event)
{
	PutStruct(&client->pending, event);
	PutString(&client->pending, event->error);
	PendingCommand(client)->nevents++;
}

void
AdvanceClient(Client *client, const int *slots)
{
	StringInfoData reply;

	PutInts(&client->pending, slots, client->nnodes);
	CallService(&client->pending, &reply);
	client->pending.len = EVENTS_OFFSET;
	PendingCommand(client)->nevents = 0;

	(void) GetStruct(&reply, PrivateReply);
	client->progress = GetProgress(&reply);
}

void
CloseClient(Client *client, const ErrorData *error)
{
	const char	   *message = error ? error->message : "query was canceled";
	PrivateCommand *close;

	if (client->handle == 0)
		return;

	((CommandHeader *) client->pending.data)->kind = COMMAND_CLOSE_PRIVATE;
	close = PendingCommand(client);
	close->sqlerrcode = error ? error->sqlerrcode : ERRCODE_QUERY_CANCELED;
	memcpy(
		close->error, message,
		pg_mbcliplen(message, (int) strlen(message), sizeof(close->error) - 1));
	NotifyService(client->pending.data, client->pending.len);
	client->handle = 0;
	UnpinChannel();
}
