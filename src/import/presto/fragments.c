/*
 * fragments.c
 *	  Works out what the operators and fragments of Trino and Presto mean.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "import/presto/presto.h"

/* One of the engines' own partitioning handles; any other is a connector's. */
typedef struct SystemHandle
{
	const char *name;
	const char *partitioning; /* of a fragment that has it */
	const char *exchange;	  /* that reads a fragment whose output has it */
} SystemHandle;

static const SystemHandle system_handles[] = {
	{"SINGLE", "single", "gather"},
	{"COORDINATOR_ONLY", "coordinator", "gather"},
	{"SOURCE", "source", "round_robin"},
	{"HASH", "hash", "hash"},
	{"MERGE", "hash", "hash"},
	{"BROADCAST", "round_robin", "broadcast"},
	{"ROUND_ROBIN (scale writers)", "scaled", "round_robin"},
	{"ROUND_ROBIN", "round_robin", "round_robin"},
	{"ARBITRARY", "round_robin", "round_robin"},
	{"SCALED", "scaled", "round_robin"},
	{NULL, "bucketed", "bucket_shuffle"}};

/* Operators that take one input, by how their names start */
static const char *const unary_names[] = {
	"Aggregate", "Filter", "Limit",	 "Output",		"Project",
	"Sort",		 "TopN",   "Window", "PartialSort", NULL};

typedef struct IdEntry
{
	int			   id;
	DraftFragment *fragment;
	bool		   is_read;
} IdEntry;

static const SystemHandle *
FindHandle(const char *text)
{
	const SystemHandle *handle = system_handles;

	for (; handle->name; handle++)
	{
		const char *rest = After(text, handle->name);

		if (rest && (*rest == '\0' || *rest == ' '))
			break;
	}
	return handle;
}

void
SetPrestoPartitioning(DraftFragment *fragment, const char *handle)
{
	fragment->label = handle;
	fragment->partitioning = FindHandle(handle)->partitioning;
	if (FindHandle(handle)->name == NULL &&
		!ScanInt(Beyond(handle, "buckets="), &fragment->bucket_count))
		ScanInt(Beyond(handle, "\"bucketCount\": "), &fragment->bucket_count);
}

void
SetPrestoOutput(DraftFragment *fragment, const char *handle)
{
	const char *key;

	fragment->output = FindHandle(handle)->exchange;
	if ((key = After(handle, "HASH [")))
		fragment->output_key = pnstrdup(key, strcspn(key, "]"));
}

static const char *
JoinTypeFromName(const char *name)
{
	if (strstr(name, "Semi"))
		return "left_semi";
	if (strstr(name, "Left") || strstr(name, "SourceOuter"))
		return "left";
	if (strstr(name, "Right"))
		return "right";
	if (strstr(name, "Full"))
		return "full";
	return strstr(name, "Cross") ? "cross" : "inner";
}

/* Sets what an operator's name alone tells. */
void
ClassifyPrestoOperator(DraftOperator *op)
{
	if (After(op->name, "Scan") || strcmp(op->name, "TableScan") == 0)
		op->kind = DRAFT_SCAN;
	else if (After(op->name, "RemoteSource") || After(op->name, "RemoteMerge"))
		op->kind = DRAFT_EXCHANGE;
	else if (strcmp(op->name, "Aggregate") == 0)
		op->kind = DRAFT_AGGREGATE;
	else if (strcmp(op->name, "Values") == 0)
		op->kind = DRAFT_VALUES;
	else if (EndsWith(op->name, "Join"))
	{
		op->kind = DRAFT_JOIN;
		op->type = JoinTypeFromName(op->name);
		op->index = strstr(op->name, "Index") != NULL;
	}
}

/* The first word stands, since a literal may repeat it. */
void
SetPrestoDistribution(DraftOperator *join, const char *word)
{
	if (join->distribution)
		return;
	if (After(word, "REPLICATED"))
		join->distribution = "broadcast";
	else if (After(word, "PARTITIONED"))
		join->distribution = "partitioned";
}

static bool
IsUnary(const char *name)
{
	for (const char *const *unary = unary_names; *unary; unary++)
	{
		if (After(name, *unary))
			return true;
	}
	return false;
}

/* The few leaves that read neither a table nor another fragment */
static bool
MayBeLeaf(const char *name)
{
	return After(name, "IndexSource") || After(name, "TableDelete") ||
		   After(name, "TableUpdate") || After(name, "MetadataDelete") ||
		   After(name, "SimpleTableExecute") ||
		   After(name, "RefreshMaterializedView") || After(name, "CteConsumer");
}

/* Catches text that stops early, and a name that passed for an operator. */
static void
CheckInputs(const DraftOperator *op)
{
	int count = list_length(op->inputs);
	int least = MayBeLeaf(op->name) ? 0 : 1;
	int most = IsUnary(op->name) ? 1 : PG_INT32_MAX;

	if (op->kind == DRAFT_JOIN)
		least = most = 2;
	else if (op->kind != DRAFT_OTHER && op->kind != DRAFT_AGGREGATE)
		least = most = 0;

	if (count < least)
		PlanCutOff(op->line, "%s lacks an input", op->name);
	if (count > most)
		PlanInvalid(((DraftOperator *) list_nth(op->inputs, most))->line,
					"%s has too many inputs", op->name);
}

/* The text gives an exchange no type: it follows from what its senders emit. */
static void
ConnectExchange(DraftOperator *exchange, DraftFragment *receiver,
				HTAB *fragments)
{
	ListCell *cell;

	foreach(cell, exchange->from)
	{
		int		 id = lfirst_int(cell);
		IdEntry *sender = hash_search(fragments, &id, HASH_FIND, NULL);

		if (sender == NULL)
			PlanCutOff(exchange->line, "%s reads fragment %d, which is missing",
					   exchange->name, id);
		if (sender->is_read || sender->fragment == receiver)
			PlanInvalid(exchange->line, "fragment %d cannot be read again", id);
		sender->is_read = true;
		if (exchange->type == NULL)
			exchange->type = sender->fragment->output;
		if (receiver->input_key == NULL)
			receiver->input_key = sender->fragment->output_key;
	}
}

/*
 * The engines call a join partitioned however its inputs came to be so, and
 * say nothing of one that runs on a single node.
 */
static void
RefineDistribution(DraftOperator *join, const DraftFragment *fragment)
{
	const DraftOperator *probe = LeftmostLeaf(linitial(join->inputs));
	const DraftOperator *build = LeftmostLeaf(lsecond(join->inputs));
	bool bucketed = strcmp(fragment->partitioning, "bucketed") == 0;

	if (probe->kind == DRAFT_SCAN && build->kind == DRAFT_SCAN)
		join->distribution = bucketed ? "colocate" : "replicated";
	else if (join->distribution == NULL)
		join->distribution =
			build->kind == DRAFT_EXCHANGE && !After(build->type, "broadcast")
				? "partitioned"
				: "broadcast";
	if (bucketed && strcmp(join->distribution, "partitioned") == 0)
		join->distribution = "bucket_shuffle";
}

/*
 * On a scan a bucket count is only what to assume, so the catalog's wins where
 * it has the relation.  The engines may read several buckets as one; then the
 * numbers that a scan is pruned to are not the fragment's.
 */
static void
MoveBucketCountToScans(DraftFragment *fragment)
{
	ListCell *cell;

	if (fragment->bucket_count == 0 || !FragmentHolds(fragment, DRAFT_SCAN))
		return;
	foreach(cell, fragment->operators)
	{
		DraftOperator *op = lfirst(cell);

		if (op->kind == DRAFT_SCAN &&
			op->bucket_count != fragment->bucket_count)
		{
			op->bucket_count = fragment->bucket_count;
			op->buckets = NIL;
		}
	}
	fragment->bucket_count = 0;
}

static void
InterpretFragment(DraftFragment *fragment, HTAB *fragments, HTAB *operators)
{
	ListCell *cell;

	foreach(cell, fragment->operators)
	{
		DraftOperator *op = lfirst(cell);
		bool		   repeated;

		CHECK_FOR_INTERRUPTS();
		if (op->kind == DRAFT_EXCHANGE)
			ConnectExchange(op, fragment, fragments);
		else if (op->kind == DRAFT_OTHER && list_length(op->inputs) > 1)
			op->kind = DRAFT_UNION;

		/* The planner may copy an operator, id and all. */
		hash_search(operators, &op->id, HASH_ENTER, &repeated);
		if (repeated)
			op->id = NO_OPERATOR_ID;
	}
	foreach(cell, fragment->operators)
	{
		if (((DraftOperator *) lfirst(cell))->kind == DRAFT_JOIN)
			RefineDistribution(lfirst(cell), fragment);
	}
	MoveBucketCountToScans(fragment);
	InterpretPrestoMeasurements(fragment);
}

static void
RegisterFragment(DraftFragment *fragment, HTAB *fragments)
{
	bool	  found;
	IdEntry	 *entry = hash_search(fragments, &fragment->id, HASH_ENTER, &found);
	ListCell *cell;

	if (found)
		PlanInvalid(fragment->line, "fragment %d appears twice", fragment->id);
	if (fragment->root == NULL)
		PlanCutOff(fragment->line, "fragment %d has no operators",
				   fragment->id);
	entry->fragment = fragment;
	entry->is_read = false;
	foreach(cell, fragment->operators)
	{
		DraftOperator *op = lfirst(cell);

		/* A table function with no input makes its own splits. */
		if (After(op->name, "TableFunction") && op->inputs == NIL)
			op->kind = DRAFT_SCAN;
		CheckInputs(op);
	}
}

/* Completes a draft whose first fragment is its root. */
void
InterpretPrestoFragments(DraftPlan *plan)
{
	HTAB	 *fragments = CreateLookupTable(sizeof(int), sizeof(IdEntry));
	HTAB	 *operators = CreateLookupTable(sizeof(int), sizeof(IdEntry));
	ListCell *cell;

	foreach(cell, plan->fragments)
		RegisterFragment(lfirst(cell), fragments);
	foreach(cell, plan->fragments)
		InterpretFragment(lfirst(cell), fragments, operators);
	foreach(cell, plan->fragments)
	{
		DraftFragment *fragment = lfirst(cell);
		IdEntry *entry = hash_search(fragments, &fragment->id, HASH_FIND, NULL);

		if (entry->is_read != (foreach_current_index(cell) > 0))
			PlanInvalid(fragment->line,
						entry->is_read ? "fragment %d is the root, but is read"
									   : "no remote source reads fragment %d",
						fragment->id);
	}
	hash_destroy(fragments);
	hash_destroy(operators);
}
