/*
 * explain.c
 *	  explain(), which describes a schedule in one of several formats.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/call.h"
#include "api/explain/explain.h"
#include "schedule/pipeline.h"

PG_FUNCTION_INFO_V1(scheduler_explain);

static const struct
{
	const char *name;
	void (*write)(StringInfo out, Schedule *schedule);
} Formats[] = {
	{"text", ExplainAsText},
	{"starrocks", ExplainAsStarRocks},
	{"dot", ExplainAsDot},
};

Datum
scheduler_explain(PG_FUNCTION_ARGS)
{
	const char	  *name = text_to_cstring(PG_GETARG_TEXT_PP(2));
	size_t		   format = 0;
	StringInfoData out;

	while (format < lengthof(Formats) &&
		   pg_strcasecmp(name, Formats[format].name) != 0)
		format++;
	if (format == lengthof(Formats))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown format \"%s\"", name),
				errhint("Valid formats are: text, starrocks, dot."));

	initStringInfo(&out);
	Formats[format].write(&out, ScheduleQuery(CallProblem(PG_GETARG_JSONB_P(0),
														  PG_GETARG_JSONB_P(1)),
											  NULL));

	/* Clients end the last line themselves. */
	PG_RETURN_TEXT_P(cstring_to_text_with_len(out.data, out.len - 1));
}
