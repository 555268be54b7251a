/*
 * outbox.h
 *	  Rows that wait to be sent to their shards.
 */
#ifndef SCHEDULER_SHARDS_OUTBOX_H
#define SCHEDULER_SHARDS_OUTBOX_H

#include "lib/stringinfo.h"

#include "remote/loan.h"

typedef struct Outbox Outbox;

/* Takes a Loan and a COPY FROM STDIN command for each shard. */
extern Outbox *CreateOutbox(List *loans, List *commands);

/* Adds a line of COPY's text format.  This may send earlier ones. */
extern void PostRow(Outbox *outbox, int shard, const StringInfoData *line);

/* Returns when the nodes have stored every row. */
extern void EmptyOutbox(Outbox *outbox);

#endif
