/*
 * json_writer.c
 *	  Building a jsonb value, one member after another.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "common/json_writer.h"

static JsonbValue
StringValue(const char *string)
{
	JsonbValue value = {.type = jbvString};

	value.val.string.val = unconstify(char *, string);
	value.val.string.len = (int) strlen(string);
	return value;
}

static void
PushKey(JsonWriter *json, const char *key)
{
	CHECK_FOR_INTERRUPTS();
	if (key)
	{
		JsonbValue value = StringValue(key);

		pushJsonbValue(&json->state, WJB_KEY, &value);
	}
}

static void
Push(JsonWriter *json, const char *key, JsonbValue value)
{
	PushKey(json, key);
	pushJsonbValue(&json->state, key ? WJB_VALUE : WJB_ELEM, &value);
}

void
BeginJsonObject(JsonWriter *json, const char *key)
{
	PushKey(json, key);
	pushJsonbValue(&json->state, WJB_BEGIN_OBJECT, NULL);
}

void
EndJsonObject(JsonWriter *json)
{
	json->closed = pushJsonbValue(&json->state, WJB_END_OBJECT, NULL);
}

void
BeginJsonArray(JsonWriter *json, const char *key)
{
	PushKey(json, key);
	pushJsonbValue(&json->state, WJB_BEGIN_ARRAY, NULL);
}

void
EndJsonArray(JsonWriter *json)
{
	json->closed = pushJsonbValue(&json->state, WJB_END_ARRAY, NULL);
}

void
WriteJsonBoolean(JsonWriter *json, const char *key, bool value)
{
	Push(json, key, (JsonbValue){.type = jbvBool, .val.boolean = value});
}

void
WriteJsonInteger(JsonWriter *json, const char *key, int64 value)
{
	Push(json, key,
		 (JsonbValue){.type = jbvNumeric,
					  .val.numeric = int64_to_numeric(value)});
}

void
WriteJsonReal(JsonWriter *json, const char *key, double value)
{
	Datum number = DirectFunctionCall1(float8_numeric, Float8GetDatum(value));

	Push(json, key,
		 (JsonbValue){.type = jbvNumeric,
					  .val.numeric = DatumGetNumeric(number)});
}

void
WriteJsonString(JsonWriter *json, const char *key, const char *value)
{
	if (value)
		Push(json, key, StringValue(value));
	else
		Push(json, key, (JsonbValue){.type = jbvNull});
}

void
WriteKnownString(JsonWriter *json, const char *key, const char *value)
{
	if (value)
		WriteJsonString(json, key, value);
}

void
WriteJsonUuid(JsonWriter *json, const char *key, const pg_uuid_t *value)
{
	WriteJsonString(
		json, key,
		DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(value))));
}

void
WriteJsonb(JsonWriter *json, const char *key, Jsonb *value)
{
	JsonbValue whole;

	/* pushJsonbValue() unpacks a container, and a scalar's wrapper too. */
	JsonbToJsonbValue(value, &whole);
	Push(json, key, whole);
}

Jsonb *
FinishJson(JsonWriter *json)
{
	return JsonbValueToJsonb(json->closed);
}
