/*
 * call.c
 *	  From the arguments of a call to its problem.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "api/call.h"
#include "catalog/catalog.h"

#define MAX_KEPT_PLAN_SIZE (64 * 1024)

typedef struct KeptPlan
{
	Jsonb	  *jsonb;
	QueryPlan *plan;
	pg_uuid_t  query_id; /* the default one */
} KeptPlan;

/* A version 4 UUID.  The strong generator is slow, so it is asked for many. */
static pg_uuid_t
RandomUuid(void)
{
	static pg_uuid_t stock[64];
	static int		 left = 0;
	pg_uuid_t		 id;

	if (left == 0)
	{
		if (!pg_strong_random(stock, sizeof(stock)))
			elog(ERROR, "could not generate a random query id");
		left = lengthof(stock);
	}
	id = stock[--left];
	id.data[6] = (id.data[6] & 0x0f) | 0x40;
	id.data[8] = (id.data[8] & 0x3f) | 0x80;
	return id;
}

void
DrawQueryId(Options *options)
{
	if (!options->has_query_id)
		options->query_id = RandomUuid();
	options->has_query_id = true;
}

Problem *
LoadProblem(const QueryPlan *plan, const Options *options)
{
	return BindPlan(plan, LoadTopology(plan->relations, plan->nrelations),
					options);
}

/*
 * Parsing and hashing are two fifths of what a small call does, and a prepared
 * statement brings the same plan each time.  So the last small one is kept.  No
 * user code runs while a problem is in use, so nothing can replace it then.
 */
static const KeptPlan *
RecallPlan(Jsonb *jsonb)
{
	static KeptPlan *last = NULL;

	MemoryContext context;
	MemoryContext caller;
	KeptPlan	 *parsed;

	if (last && VARSIZE(last->jsonb) == VARSIZE(jsonb) &&
		memcmp(last->jsonb, jsonb, VARSIZE(jsonb)) == 0)
		return last;

	context = AllocSetContextCreate(CurrentMemoryContext, "scheduler plan",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(context);
	parsed = palloc(sizeof(KeptPlan));
	parsed->plan = ParsePlan(jsonb);
	parsed->jsonb = memcpy(palloc(VARSIZE(jsonb)), jsonb, VARSIZE(jsonb));
	parsed->query_id = HashPlan(jsonb);
	MemoryContextSwitchTo(caller);

	MemoryContextSetParent(context, TopMemoryContext);
	if (last)
		MemoryContextDelete(GetMemoryChunkContext(last));
	last = parsed;
	return parsed;
}

Problem *
CallProblem(Jsonb *plan, Jsonb *overrides)
{
	Options			*options = OptionsForCall(CALL_SCHEDULE, overrides);
	const QueryPlan *parsed;

	if (VARSIZE(plan) <= MAX_KEPT_PLAN_SIZE)
	{
		const KeptPlan *kept = RecallPlan(plan);

		parsed = kept->plan;
		if (!options->has_query_id)
			options->query_id = kept->query_id;
		options->has_query_id = true;
	}
	else
		parsed = ParsePlan(plan);

	FinishOptions(options, plan);
	return LoadProblem(parsed, options);
}
