/*
 * fragments.c
 *	  Works out what the operators and fragments of a StarRocks plan mean.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "import/starrocks/starrocks.h"

typedef struct Translation
{
	const char *theirs;
	const char *ours;
} Translation;

static const Translation join_types[] = {{"INNER", "inner"},
										 {"CROSS", "cross"},
										 {"LEFT OUTER", "left"},
										 {"LEFT SEMI", "left_semi"},
										 {"LEFT ANTI", "left_anti"},
										 {"NULL AWARE LEFT ANTI", "left_anti"},
										 {"RIGHT OUTER", "right"},
										 {"RIGHT SEMI", "right_semi"},
										 {"RIGHT ANTI", "right_anti"},
										 {"FULL OUTER", "full"},
										 {"ASOF INNER", "inner"},
										 {"ASOF LEFT", "left"},
										 {NULL, NULL}};

/* BUCKET_SHUFFLE(S) follows an earlier shuffle, not a table's buckets. */
static const Translation join_modes[] = {{"BROADCAST", "broadcast"},
										 {"PARTITIONED", "partitioned"},
										 {"BUCKET_SHUFFLE(S)", "partitioned"},
										 {"BUCKET_SHUFFLE", "bucket_shuffle"},
										 {"COLOCATE", "colocate"},
										 {"REPLICATED", "replicated"},
										 {NULL, NULL}};

/* UNPARTITIONED may also be a gather, which InterpretExchange decides. */
static const Translation stream_partitions[] = {
	{"UNPARTITIONED", "broadcast"},
	{"RANDOM", "round_robin"},
	{"HASH_PARTITIONED", "hash"},
	{"HYBRID_HASH_PARTITIONED", "hash"},
	{"BUCKET_SHUFFLE_HASH_PARTITIONED", "bucket_shuffle"},
	{"BUCKET_SHFFULE_HASH_PARTITIONED",
	 "bucket_shuffle"}, /* as early versions spell it */
	{NULL, NULL}};

static const Translation input_partitions[] = {
	{"UNPARTITIONED", "single"}, {"RANDOM", "round_robin"}, {NULL, NULL}};

/* An operator by its id, which is unique in the plan */
typedef struct OperatorEntry
{
	int			   id;
	DraftOperator *op;
	int			   fragment_id;
} OperatorEntry;

/* Translates the words that s starts with; NULL if they are unknown. */
static const char *
Translate(const Translation *table, const char *s)
{
	while (table->theirs && !AfterAnyCase(s, table->theirs))
		table++;
	return table->ours;
}

static bool
IsNamed(const DraftOperator *op, const char *prefix)
{
	return AfterAnyCase(op->name, prefix) != NULL;
}

static DraftKind
OperatorKind(const ExplainedOperator *explained)
{
	const DraftOperator *op = explained->op;

	if (IsNamed(op, "EXCHANGE") || IsNamed(op, "MERGING-EXCHANGE"))
		return DRAFT_EXCHANGE;
	if (strstr(op->name, "SCAN") || strstr(op->name, "Scan"))
		return DRAFT_SCAN;
	if (strstr(op->name, " JOIN"))
		return DRAFT_JOIN;
	if (IsNamed(op, "AGGREGATE"))
		return DRAFT_AGGREGATE;
	if (IsNamed(op, "EMPTYSET") || IsNamed(op, "RAW_VALUES") ||
		(explained->constants && op->inputs == NIL))
		return DRAFT_VALUES;
	if (IsNamed(op, "UNION") || IsNamed(op, "EXCEPT") ||
		IsNamed(op, "INTERSECT") || list_length(op->inputs) > 1)
		return DRAFT_UNION;
	return DRAFT_OTHER;
}

static void
CheckInputs(const ExplainedOperator *explained)
{
	const DraftOperator *op = explained->op;
	bool is_leaf = op->kind == DRAFT_SCAN || op->kind == DRAFT_EXCHANGE ||
				   op->kind == DRAFT_VALUES;

	if (is_leaf && op->inputs != NIL)
		PlanInvalid(((DraftOperator *) linitial(op->inputs))->line,
					"operator %d (%s) cannot have an input", op->id, op->name);

	if (!explained->has_first_input && (!is_leaf || explained->expects_input))
		PlanCutOff(op->line, "operator %d (%s) lacks an input", op->id,
				   op->name);
	if (op->kind == DRAFT_JOIN && list_length(op->inputs) != 2)
		PlanInvalid(op->line, "join %d does not have two inputs", op->id);
}

/* Classifies a fragment's operators and enters them in the table of ids. */
static void
RegisterOperators(const ExplainedFragment *explained, HTAB *ids)
{
	const DraftFragment *fragment = explained->fragment;
	ListCell			*cell;

	if (fragment->root == NULL || explained->partition == NULL)
		PlanCutOff(fragment->line, "fragment %d has no %s", fragment->id,
				   explained->partition ? "operators" : "partition");
	foreach(cell, explained->operators)
	{
		DraftOperator *op = ((ExplainedOperator *) lfirst(cell))->op;
		bool		   found;
		OperatorEntry *entry = hash_search(ids, &op->id, HASH_ENTER, &found);

		CHECK_FOR_INTERRUPTS();
		if (found)
			PlanInvalid(op->line, "operator id %d is also used at line %d",
						op->id, entry->op->line);
		entry->op = op;
		entry->fragment_id = fragment->id;
		op->kind = OperatorKind(lfirst(cell));
		CheckInputs(lfirst(cell));
	}
}

/* A sender names its exchange; in the plan format it is the other way round. */
static void
ConnectStreams(const ExplainedFragment *sender, HTAB *ids)
{
	int		  id = sender->fragment->id;
	ListCell *cell;

	if (id > 0 && sender->streams == NIL)
		PlanInvalid(sender->fragment->line, "fragment %d feeds no exchange",
					id);
	foreach(cell, sender->streams)
	{
		ExplainedStream *stream = lfirst(cell);
		OperatorEntry	*entry =
			hash_search(ids, &stream->exchange_id, HASH_FIND, NULL);
		const char *type = Translate(stream_partitions, stream->partition);

		if (entry == NULL || entry->op->kind != DRAFT_EXCHANGE)
			PlanInvalid(stream->line, "the plan has no exchange %d",
						stream->exchange_id);
		if (entry->fragment_id >= id)
			PlanInvalid(stream->line,
						"exchange %d is not in an earlier fragment",
						stream->exchange_id);
		if (type == NULL)
			PlanInvalid(stream->line,
						"the stream to exchange %d has no known partition type",
						stream->exchange_id);
		entry->op->type = sender->multicast ? "multicast" : type;
		entry->op->from = lappend_int(entry->op->from, id);
	}
}

static void
InterpretJoin(const ExplainedOperator *explained)
{
	DraftOperator *join = explained->op;
	DraftOperator *build = LeftmostLeaf(lsecond(join->inputs));
	const char	  *words = explained->join_op ? explained->join_op : join->name;

	join->type = Translate(join_types, words);
	if (join->type == NULL)
		PlanInvalid(join->line, "join %d has unknown type \"%s\"", join->id,
					words);

	/* Nested-loop joins, and the joins of early versions, print no mode. */
	join->distribution = Translate(join_modes, Beyond(words, "("));
	if (AfterAnyCase(explained->colocate, "true"))
		join->distribution = "colocate";
	else if (join->distribution == NULL)
		join->distribution =
			build->kind == DRAFT_SCAN ? "replicated" : "broadcast";
}

/*
 * An unpartitioned stream goes to every instance of its receiver.  We call it
 * a gather if it is what makes the receiver a single instance.
 */
static void
InterpretExchange(const ExplainedOperator *explained,
				  const ExplainedFragment *receiver)
{
	DraftOperator *exchange = explained->op;
	bool		   gathers;

	if (exchange->from == NIL)
		PlanCutOff(exchange->line, "no fragment feeds exchange %d",
				   exchange->id);
	if (explained->exchange_type)
		gathers = AfterAnyCase(explained->exchange_type, "GATHER") != NULL;
	else
		gathers = AfterAnyCase(receiver->partition, "UNPARTITIONED") != NULL;
	if (gathers && strcmp(exchange->type, "broadcast") == 0)
		exchange->type = "gather";
}

/* Whatever its receiver, the stream into a broadcast join is a broadcast. */
static void
KeepBroadcast(DraftOperator *join)
{
	DraftOperator *build = lsecond(join->inputs);

	if (build->kind == DRAFT_EXCHANGE && strcmp(build->type, "gather") == 0 &&
		strcmp(join->distribution, "broadcast") == 0)
		build->type = "broadcast";
}

static int
CountScannedInputs(const DraftOperator *op)
{
	int		  count = 0;
	ListCell *cell;

	foreach(cell, op->inputs)
		count += LeftmostLeaf(lfirst(cell))->relation != NULL;
	return count;
}

/*
 * INTERSECT and EXCEPT compare rows of different inputs.  With no exchange to
 * bring those together, it is the tables' buckets that do.
 */
static void
InterpretUnion(DraftOperator *op)
{
	op->ordered = IsNamed(op, "EXCEPT") || IsNamed(op, "INTERSECT");
	op->colocated = op->ordered && CountScannedInputs(op) > 1;
}

/* The same goes for a union whose rows are grouped, as by UNION DISTINCT. */
static void
ColocateUnionsBelow(DraftOperator *op)
{
	for (; op->inputs != NIL; op = linitial(op->inputs))
	{
		if (op->kind == DRAFT_UNION)
		{
			op->colocated |= CountScannedInputs(op) > 1;
			return;
		}
	}
}

/*
 * An aggregate or window that finishes its groups straight above a scan relies
 * on how the table is laid out.  The plan does not say so, but it follows.
 */
static void
InterpretGrouping(DraftOperator *op, DraftFragment *fragment)
{
	DraftOperator *leaf = LeftmostLeaf(op);
	bool		   is_window = op->kind != DRAFT_AGGREGATE;

	op->final = strstr(op->name, "finalize)") != NULL;
	if (is_window || op->final || strstr(op->name, "(merge "))
		ColocateUnionsBelow(op);
	if (leaf->kind != DRAFT_SCAN ||
		!(is_window || strstr(op->name, "(update finalize)") ||
		  strstr(op->name, "(merge serialize)")))
		return;
	fragment->per_driver |= !is_window;
	if (leaf->in_colocation_group)
	{
		op->kind = DRAFT_AGGREGATE;
		op->colocated = true;
	}
}

static bool
NeedsBuckets(const DraftOperator *op)
{
	return op->colocated || After(op->distribution, "colocate") ||
		   After(op->distribution, "bucket_shuffle") ||
		   After(op->type, "bucket_shuffle");
}

/* Wrong buckets do no harm, unless the fragment is read by bucket. */
static void
CheckBuckets(const ExplainedFragment *fragment)
{
	const ExplainedOperator *faulty = NULL;
	bool					 bucketed = false;
	ListCell				*cell;

	foreach(cell, fragment->operators)
	{
		const ExplainedOperator *current = lfirst(cell);

		bucketed |= NeedsBuckets(current->op);
		if (current->bucket_fault)
			faulty = current;
	}
	if (bucketed && faulty)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"scan %d reads relation \"%s\" by other buckets than the catalog has",
				faulty->op->id, faulty->op->relation),
			errdetail_internal("%s", faulty->bucket_fault),
			errhint(
				"Import each partition with its own bucket_count, or all of them from information_schema.be_tablets."));
}

static void
InterpretFragment(const ExplainedFragment *explained)
{
	DraftFragment *fragment = explained->fragment;

	/* Backwards, so that an operator's inputs are done before it is. */
	for (int i = list_length(explained->operators) - 1; i >= 0; i--)
	{
		ExplainedOperator *current = list_nth(explained->operators, i);
		DraftOperator	  *op = current->op;

		CHECK_FOR_INTERRUPTS();
		if (op->kind == DRAFT_SCAN)
			InterpretStarRocksScan(current);
		else if (op->kind == DRAFT_EXCHANGE)
			InterpretExchange(current, explained);
		else if (op->kind == DRAFT_JOIN)
		{
			InterpretJoin(current);
			KeepBroadcast(op);
		}
		else if (op->kind == DRAFT_UNION)
			InterpretUnion(op);
		else if (op->kind == DRAFT_AGGREGATE || IsNamed(op, "ANALYTIC"))
			InterpretGrouping(op, fragment);
	}
	CheckBuckets(explained);

	/* A fragment with a scan goes where its data is, whatever it says. */
	if (FragmentHolds(fragment, DRAFT_SCAN))
		return;
	fragment->partitioning =
		FragmentHolds(fragment, DRAFT_EXCHANGE)
			? Translate(input_partitions, explained->partition)
			: "single";
	if (fragment->partitioning == NULL)
		fragment->partitioning = "hash";
}

static List *
ScansOfTablets(const ExplainedFragment *fragment)
{
	List	 *scans = NIL;
	ListCell *cell;

	foreach(cell, fragment->operators)
	{
		ExplainedOperator *current = lfirst(cell);

		if (current->op->kind == DRAFT_SCAN && ReadsTablets(current))
			scans = lappend(scans, current);
	}
	return scans;
}

/* Completes the draft behind a list of ExplainedFragments. */
void
InterpretStarRocksFragments(List *fragments)
{
	HTAB	 *ids = CreateLookupTable(sizeof(int), sizeof(OperatorEntry));
	List	 *scans = NIL;
	ListCell *cell;

	foreach(cell, fragments)
		RegisterOperators(lfirst(cell), ids);
	foreach(cell, fragments)
		ConnectStreams(lfirst(cell), ids);
	foreach(cell, fragments)
		scans = list_concat(scans, ScansOfTablets(lfirst(cell)));
	LookUpTables(scans);
	foreach(cell, fragments)
		InterpretFragment(lfirst(cell));
	hash_destroy(ids);
}
