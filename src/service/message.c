/*
 * message.c
 *	  Writing and reading the parts of a command or a reply.
 */
#include "postgres.h"

#include "service/message.h"

const uint32 ProtocolVersion = 0x5c4ed002;

void
PutBlock(StringInfo message, const void *data, Size size)
{
	int64 prefix = data ? (int64) size : -1;

	PutStruct(message, &prefix);
	if (data)
		PutBytes(message, data, size);
}

/* "size" may be NULL. */
void *
GetBlock(StringInfo message, Size *size)
{
	int64 prefix = *GetStruct(message, int64);

	if (size)
		*size = Max(prefix, 0);
	return prefix < 0 ? NULL : GetBytes(message, prefix);
}

void *
GetElements(StringInfo message, Size width, int *count)
{
	Size  size;
	void *elements = GetBlock(message, &size);

	*count = size / width;
	return elements;
}

void
PutString(StringInfo message, const char *string)
{
	PutBlock(message, string, string ? strlen(string) + 1 : 0);
}

char *
GetString(StringInfo message)
{
	return GetBlock(message, NULL);
}

void
PutSplits(StringInfo message, const InlineSplit *splits, int count)
{
	PutBlock(message, splits, sizeof(InlineSplit) * count);
	for (int i = 0; i < count; i++)
	{
		PutString(message, splits[i].path);
		for (int h = 0; h < splits[i].nhosts; h++)
			PutString(message, splits[i].hosts[h]);
	}
}

/* Mends the pointers in place. */
InlineSplit *
GetSplits(StringInfo message, int *count)
{
	InlineSplit *splits = GetArray(message, InlineSplit, count);

	for (int i = 0; i < *count; i++)
	{
		InlineSplit *split = &splits[i];

		split->path = GetString(message);
		split->hosts =
			split->nhosts > 0 ? palloc(sizeof(char *) * split->nhosts) : NULL;
		for (int h = 0; h < split->nhosts; h++)
			split->hosts[h] = GetString(message);
	}
	return splits;
}

void
AlignWriting(StringInfo message)
{
	appendStringInfoSpaces(message, MAXALIGN(message->len) - message->len);
}

void
AlignReading(StringInfo message)
{
	message->cursor = MAXALIGN(message->cursor);
}

void
PutError(StringInfo message, const ErrorData *error)
{
	PutStruct(message, &error->sqlerrcode);
	PutString(message, error->message);
	PutString(message, error->detail);
	PutString(message, error->hint);
}

/* Raises, in this process, the error that PutError wrote. */
void
RaiseError(StringInfo message)
{
	int			code = *GetStruct(message, int);
	const char *text = GetString(message);
	const char *detail = GetString(message);
	const char *hint = GetString(message);

	ereport(ERROR, errcode(code), errmsg_internal("%s", text),
			detail ? errdetail_internal("%s", detail) : 0,
			hint ? errhint("%s", hint) : 0);
}
