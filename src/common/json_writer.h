/*
 * json_writer.h
 *	  Building a jsonb value, one member after another.
 */
#ifndef SCHEDULER_COMMON_JSON_WRITER_H
#define SCHEDULER_COMMON_JSON_WRITER_H

#include "utils/jsonb.h"
#include "utils/uuid.h"

/* Start with {0}, and call BeginJsonObject() or BeginJsonArray(). */
typedef struct JsonWriter
{
	JsonbParseState *state;
	JsonbValue		*closed; /* the container that was ended last */
} JsonWriter;

/*
 * "key" is NULL for an element of an array, and for the root.  Keys and strings
 * are not copied.  A NULL string is written as null.
 */
extern void BeginJsonObject(JsonWriter *json, const char *key);
extern void EndJsonObject(JsonWriter *json);
extern void BeginJsonArray(JsonWriter *json, const char *key);
extern void EndJsonArray(JsonWriter *json);

extern void WriteJsonBoolean(JsonWriter *json, const char *key, bool value);
extern void WriteJsonInteger(JsonWriter *json, const char *key, int64 value);
extern void WriteJsonReal(JsonWriter *json, const char *key, double value);
extern void WriteJsonString(JsonWriter *json, const char *key,
							const char *value);
extern void WriteJsonUuid(JsonWriter *json, const char *key,
						  const pg_uuid_t *value);
extern void WriteJsonb(JsonWriter *json, const char *key, Jsonb *value);

/* Leaves the member out if the string is NULL. */
extern void WriteKnownString(JsonWriter *json, const char *key,
							 const char *value);

/* Call this once the root has been ended. */
extern Jsonb *FinishJson(JsonWriter *json);

#endif
