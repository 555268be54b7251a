/*
 * refusals.c
 *	  Names the texts that look like a plan or a profile, but are not read.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/client.h"
#include "import/draft.h"
#include "import/refusals.h"

/* Doris has StarRocks' headings, but its own operators and details. */
static bool
IsDorisPlanLine(const char *s)
{
	int			id;
	const char *name = After(ScanInt(s + strspn(s, "|- "), &id), ":V");

	return (name && isupper((unsigned char) *name)) ||
		   After(s, "HAS_COLO_PLAN_NODE:") || After(s, "VRESULT SINK") ||
		   Beyond(After(s + strspn(s, "| "), "TABLE:"), "), PREAGGREGATION:");
}

void
RefuseDoris(const TextLines *text)
{
	bool in_plan = false;

	for (int i = 0; i < text->count; i++)
	{
		const char *s = SkipColumnFrame(text->lines[i].text);
		const char *item = SkipBlanks(After(s, "-"));

		CHECK_FOR_INTERRUPTS();
		in_plan |= After(s, "PLAN FRAGMENT ") != NULL;
		if ((in_plan && IsDorisPlanLine(s)) || After(s, "MergedProfile") ||
			After(SkipBlanks(After(item ? item : s, "Doris ")), "Version:"))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("text at line %d is the output of Apache Doris",
					   text->lines[i].number),
				errdetail(
					"Doris' listings of backends and tablets can be imported, but not its plans or profiles."));
	}
}

void
RefuseNearMiss(const TextLines *text)
{
	for (int i = 0; i < text->count; i++)
	{
		const char *s = SkipColumnFrame(text->lines[i].text);
		int			line = text->lines[i].number;
		int			id;

		CHECK_FOR_INTERRUPTS();
		if (After(s, "Output[") || After(s, "- Output[") ||
			After(s, "- Output =>"))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg(
					"plan at line %d is a logical plan, which has no fragments",
					line),
				errhint(WHAT_TO_RUN));
		if (After(s, "INSTANCE("))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg(
					"text at line %d is the output of EXPLAIN SCHEDULER, which has no operators",
					line),
				errhint(WHAT_TO_RUN));
		if (Beyond(s, "QueryId: ") && i > 0 &&
			strstr(text->lines[i - 1].text, "Summary"))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("text at line %d is StarRocks' summary of a profile",
					   line),
				errhint("Give the profile itself, from get_query_profile()."));
		if (!After(s, "Fragment ") &&
			After(ScanInt(AfterAnyCase(s, "Fragment "), &id), " ["))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("letter case of the plan at line %d has been changed",
					   line),
				errdetail(
					"The names of its tables and operators depend on it."),
				errhint("Paste the plan as the engine printed it."));
		if (i + 3 >= text->count && (ScanInt(After(s, "PLAN FRAGMENT "), &id) ||
									 ScanInt(After(s, "Fragment "), &id)))
			PlanCutOff(line, "fragment %d has no operators", id);
	}
}
