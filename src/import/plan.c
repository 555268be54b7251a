/*
 * plan.c
 *	  Finds the plan or profile in pasted text, and hands it to its reader.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "import/client.h"
#include "import/members.h"
#include "import/plan.h"
#include "import/presto/presto.h"
#include "import/refusals.h"
#include "import/starrocks/profile.h"
#include "import/starrocks/starrocks.h"

/* How many lines Trino prints before its first fragment, at most */
#define TRINO_PREAMBLE 4

static TextLines
LinesFrom(const TextLines *text, int index)
{
	return (TextLines){text->lines + index, text->count - index};
}

/* The CLI's frame starts with the value, which may start before this line. */
static int
StartOfValue(const TextLines *text, int index)
{
	for (int i = index - 1; i >= Max(0, index - TRINO_PREAMBLE); i--)
	{
		const char *s = SkipColumnFrame(text->lines[i].text);

		if (After(s, "Trino version:"))
			return i;
		if (After(s, "Queued:"))
			index = i;
	}
	return index;
}

/* The CLI's TSV form has the whole plan on one line, with escapes. */
static bool
IsEscapedPlan(const char *s)
{
	return (After(s, "Trino version:") || After(s, "Fragment ")) &&
		   strstr(s, "\\n    Output layout:");
}

/* Returns NULL if the text holds no EXPLAIN that a reader takes. */
static DraftPlan *
ReadExplain(const TextLines *text)
{
	RefuseDoris(text);
	for (int i = 0; i < text->count; i++)
	{
		TextLines plan;

		CHECK_FOR_INTERRUPTS();
		if (IsEscapedPlan(text->lines[i].text))
		{
			plan = SplitEscapedLines(text->lines[i].text);
			return ReadPrestoPlan(&plan);
		}
		if (StartsStarRocksPlan(text, i))
		{
			plan = LinesFrom(text, i);
			UnwrapColumn(&plan, true);
			return ReadStarRocksPlan(&plan);
		}
		if (StartsPrestoPlan(text, i))
		{
			plan = LinesFrom(text, StartOfValue(text, i));
			UnwrapColumn(&plan, false);
			return ReadPrestoPlan(&plan);
		}
	}
	return NULL;
}

/* FORMAT JSON opens with a fragment's number or, if logical, with an "id". */
static bool
IsFormatJson(const TextLines *json)
{
	const char *s = SkipColumnFrame(json->lines[0].text) + 1;

	if (s[strspn(s, " +|")] == '\0' && json->count > 1)
		s = SkipColumnFrame(json->lines[1].text);
	s += strspn(s, " \"");
	return isdigit((unsigned char) *s) || After(s, "id\"");
}

static void
JsonErrorContext(void *argument)
{
	errcontext("reading a query's JSON, which may be cut off");
}

/* Parses up to the last brace, keeping line numbers for jsonb's messages. */
static JsonbValue *
ParseJson(const TextLines *json)
{
	ErrorContextCallback context = {error_context_stack, JsonErrorContext};
	StringInfoData		 buffer;
	int					 number = 1;
	char				*end;
	Datum				 value;
	JsonbValue			*root = palloc(sizeof(JsonbValue));

	initStringInfo(&buffer);
	for (int i = 0; i < json->count; i++)
	{
		for (; number < json->lines[i].number; number++)
			appendStringInfoChar(&buffer, '\n');
		appendStringInfoString(&buffer, i > 0
											? json->lines[i].text
											: strchr(json->lines[i].text, '{'));
	}
	if ((end = strrchr(buffer.data, '}')))
		end[1] = '\0';

	error_context_stack = &context;
	value = DirectFunctionCall1(jsonb_in, CStringGetDatum(buffer.data));
	error_context_stack = context.previous;
	JsonbToJsonbValue(DatumGetJsonbP(value), root);
	return root;
}

/* Returns NULL if the text holds no JSON. */
static JsonbValue *
FindJson(const TextLines *text)
{
	for (int i = 0; i < text->count; i++)
	{
		TextLines json = LinesFrom(text, i);

		if (*SkipColumnFrame(json.lines[0].text) != '{')
			continue;
		if (IsFormatJson(&json))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot import the output of EXPLAIN (FORMAT JSON)"),
					errdetail("It does not say how fragments are partitioned."),
					errhint("Use the text form: EXPLAIN (TYPE DISTRIBUTED)."));
		return ParseJson(&json);
	}
	return NULL;
}

/* Takes StarRocks' dump of a query, or the JSON of Trino's or Presto's. */
static DraftPlan *
ReadJson(const JsonbValue *json)
{
	const char *explain = TextMember(json, "explain_info");
	TextLines	lines;

	if (explain == NULL)
		return ReadQueryInfo(json);
	lines = SplitLines(cstring_to_text(explain));
	TrimLines(&lines);
	return ReadExplain(&lines);
}

Jsonb *
ImportPlan(const text *source)
{
	TextLines  text = SplitLines(source);
	DraftPlan *plan;

	TrimLines(&text);
	plan = ReadExplain(&text);
	if (plan == NULL)
		plan = ReadJson(FindJson(&text));
	if (plan)
		return DraftToJsonb(plan);

	if (HoldsStarRocksProfile(&text))
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("text is a query profile, not a plan"),
				errhint("Give it to import_profile or diagnose."));
	RefuseNearMiss(&text);
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("text is not a plan: no line starts a fragment"),
			errhint(WHAT_TO_RUN));
}

Account
ReadAccount(const text *source)
{
	TextLines	text = SplitLines(source);
	JsonbValue *json = NULL;
	DraftPlan  *plan;

	TrimLines(&text);
	if (HoldsStarRocksProfile(&text))
		return (Account){"starrocks", ReadStarRocksProfile(&text)};

	plan = ReadExplain(&text);
	if (plan == NULL)
	{
		json = FindJson(&text);
		plan = ReadJson(json);
	}
	if (plan)
		return (Account){plan->engine, plan->measurements, DraftToJsonb(plan)};
	if (Member(json, "fragments"))
		return (Account){TextMember(json, "engine"), NIL,
						 JsonbValueToJsonb(json)};

	RefuseNearMiss(&text);
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("text is neither a profile nor a plan"),
			errhint(WHAT_TO_MEASURE));
}
