/*
 * reader.h
 *	  Turning the spooled rows of a channel into tuples.
 */
#ifndef SCHEDULER_EXECUTE_READER_H
#define SCHEDULER_EXECUTE_READER_H

#include "executor/tuptable.h"

#include "execute/program.h"

typedef struct Reader Reader;

/* Values get the types of "tuples", whose domains and sizes are checked. */
extern Reader *CreateReader(const Channel *channel, TupleDesc tuples);
extern void	   RewindReader(Reader *reader);

/*
 * Stores the next row, valid until the next call.  After it has returned false,
 * it goes on with any outputs that the channel has gained.
 */
extern bool ReadRow(Reader *reader, TupleTableSlot *slot);

#endif
