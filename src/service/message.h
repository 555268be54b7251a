/*
 * message.h
 *	  Writing and reading the parts of a command or a reply.
 *
 * Both ends run the same version on one machine, so structs travel as they
 * are.  Every part is aligned, and a reader points into the message instead of
 * copying from it.
 */
#ifndef SCHEDULER_SERVICE_MESSAGE_H
#define SCHEDULER_SERVICE_MESSAGE_H

#include "lib/stringinfo.h"
#include "utils/memutils.h"

#include "model/plan.h"

/*
 * A process keeps the library that it loaded, so after an upgrade the two ends
 * can differ.  Change this whenever a release changes a struct that travels.
 */
extern const uint32 ProtocolVersion;

#define PutStruct(message, pointer) \
	PutBytes(message, pointer, sizeof(*(pointer)))
#define GetStruct(message, type) ((type *) GetBytes(message, sizeof(type)))

/* Parts whose size the reader knows.  A lease has dozens, hence inline. */
static inline void
PutBytes(StringInfo message, const void *data, Size size)
{
	int	  padded = Min(MAXALIGN(size), MaxAllocSize);
	char *part;

	if (padded >= message->maxlen - message->len)
		enlargeStringInfo(message, padded);
	part = message->data + message->len;
	if (padded > size)
		memset(part + padded - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
	memcpy(part, data, size);
	message->len += padded;
}

static inline void *
GetBytes(StringInfo message, Size size)
{
	if (MAXALIGN(size) > message->len - message->cursor)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("insufficient data left in message"));
	message->cursor += MAXALIGN(size);
	return message->data + message->cursor - MAXALIGN(size);
}

/* Parts that carry their size, and may be NULL. */
extern void	 PutBlock(StringInfo message, const void *data, Size size);
extern void *GetBlock(StringInfo message, Size *size);
extern void	 PutString(StringInfo message, const char *string);
extern char *GetString(StringInfo message);

/* Reads a block as an array, and sets *count. */
#define GetArray(message, type, count) \
	((type *) GetElements(message, sizeof(type), count))
extern void *GetElements(StringInfo message, Size width, int *count);

extern void PutSplits(StringInfo message, const InlineSplit *splits, int count);
extern InlineSplit *GetSplits(StringInfo message, int *count);

/* Call both after a part that other code has written and read. */
extern void AlignWriting(StringInfo message);
extern void AlignReading(StringInfo message);

extern void PutError(StringInfo message, const ErrorData *error);
extern void RaiseError(StringInfo message);

static inline void
OpenMessage(StringInfo message, void *data, Size size)
{
	*message = (StringInfoData){.data = data, .len = size};
}

static inline bool
MessageHasMore(StringInfo message)
{
	return message->cursor < message->len;
}

#endif
