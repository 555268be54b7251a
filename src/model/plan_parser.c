/*
 * plan_parser.c
 *	  From jsonb to a QueryPlan: the fragments and their operator trees.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/limits.h"
#include "model/plan_parser.h"

#define COMMON_MEMBERS "op", "id", "name", "inputs"

static const char *const PlanMembers[] = {"fragments", "engine", NULL};
static const char *const FragmentMembers[] = {"id",
											  "root",
											  "partitioning",
											  "sink",
											  "partition_count",
											  "bucket_count",
											  "per_driver",
											  "payload",
											  "label",
											  "dop",
											  "deterministic",
											  "task_rows_mean",
											  "task_rows_stddev",
											  "sql",
											  "columns",
											  "hash_by",
											  "settings",
											  NULL};

static const char *const ScanMembers[] = {
	COMMON_MEMBERS, "relation", "partitions", "buckets",	  "shards",
	"splits",		"nodes",	"open",		  "bucket_count", "splittable",
	"external",		"columns",	NULL};
static const char *const ExchangeMembers[] = {COMMON_MEMBERS, "type", "from",
											  NULL};
static const char *const JoinMembers[] = {COMMON_MEMBERS, "type",
										  "distribution", "index", NULL};
static const char *const UnionMembers[] = {COMMON_MEMBERS, "ordered",
										   "colocated", NULL};
static const char *const AggregateMembers[] = {COMMON_MEMBERS, "colocated",
											   "final", NULL};
static const char *const CommonMembers[] = {COMMON_MEMBERS, NULL};

typedef struct OpSyntax
{
	const char *const *members;
	int				   min_inputs;
	int				   max_inputs;
} OpSyntax;

static const OpSyntax OpSyntaxes[] = {
	[OP_SCAN] = {ScanMembers, 0, 0},
	[OP_EXCHANGE] = {ExchangeMembers, 0, 0},
	[OP_JOIN] = {JoinMembers, 2, 2},
	[OP_UNION] = {UnionMembers, 1, MAX_OPERATORS},
	[OP_AGGREGATE] = {AggregateMembers, 1, 1},
	[OP_VALUES] = {CommonMembers, 0, 0},
	[OP_OTHER] = {CommonMembers, 0, MAX_OPERATORS},
};

/* What has been read so far. */
typedef struct PlanParser
{
	ParsedFragment	   *fragment; /* the one being read */
	struct id_set_hash *op_ids;
	int					noperators;
} PlanParser;

typedef struct IdEntry
{
	int32 id;
	char  status;
} IdEntry;

#define SH_PREFIX id_set
#define SH_ELEMENT_TYPE IdEntry
#define SH_KEY_TYPE int32
#define SH_KEY id
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "common/hashfn.h"
#include "lib/simplehash.h"

static void
RefuseTooMany(const JsonItem *item, const char *what, int limit)
{
	ereport(ERROR, errjson(item, "more than %d %s", limit, what),
			errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED));
}

/* Returns NO_ID if the operator has none. */
static int32
ReadOpId(PlanParser *parser, const JsonItem *item)
{
	JsonItem member;
	int32	 id;
	bool	 taken;

	if (!JsonMember(item, "id", &member))
		return NO_ID;
	id = (int32) JsonInteger(&member, 0, PG_INT32_MAX);
	id_set_insert(parser->op_ids, id, &taken);
	if (taken)
		ereport(ERROR, errjson(&member, "duplicate operator id %d", id));
	return id;
}

/* "from" holds fragment ids until LinkFragments() makes them indexes. */
static PlanExchange *
ReadExchange(const JsonItem *item)
{
	PlanExchange *exchange = palloc0(sizeof(PlanExchange));
	JsonItem	  member;

	JsonRequiredMember(item, "type", &member);
	exchange->kind = JsonChoice(&member, ExchangeKindNames);

	JsonRequiredMember(item, "from", &member);
	exchange->nfrom = JsonArrayLength(&member);
	if (exchange->nfrom == 0)
		ereport(ERROR,
				errjson(&member, "an exchange needs a fragment to read from"));
	if (exchange->nfrom > MAX_FRAGMENTS)
		RefuseTooMany(&member, "fragments", MAX_FRAGMENTS);
	if (exchange->nfrom > 1 && exchange->kind == EXCHANGE_MULTICAST)
		ereport(ERROR, errjson(&member,
							   "a multicast exchange reads just one fragment"));

	exchange->from = palloc(sizeof(int) * exchange->nfrom);
	for (int i = 0; i < exchange->nfrom; i++)
	{
		JsonItem element;

		JsonElement(&member, i, &element);
		exchange->from[i] = (int) JsonInteger(&element, 0, PG_INT32_MAX);
	}
	return exchange;
}

static PlanOp *ReadOp(PlanParser *parser, const JsonItem *item, int depth);

static void
ReadInputs(PlanParser *parser, const JsonItem *item, PlanOp *op, int depth)
{
	const OpSyntax *syntax = &OpSyntaxes[op->kind];
	JsonItem		inputs;

	if (JsonMember(item, "inputs", &inputs))
		op->ninputs = JsonArrayLength(&inputs);
	if (op->ninputs > MAX_OPERATORS)
		RefuseTooMany(item, "operators", MAX_OPERATORS);
	if (op->ninputs < syntax->min_inputs || op->ninputs > syntax->max_inputs)
		ereport(
			ERROR,
			errjson(item, "%s needs %s%d in \"inputs\", but has %d",
					OpKindNames[op->kind],
					syntax->min_inputs < syntax->max_inputs ? "at least " : "",
					syntax->min_inputs, op->ninputs));

	if (op->ninputs > 0)
		op->inputs = palloc(sizeof(PlanOp *) * op->ninputs);
	for (int i = 0; i < op->ninputs; i++)
	{
		JsonItem input;

		JsonElement(&inputs, i, &input);
		op->inputs[i] = ReadOp(parser, &input, depth + 1);
	}
}

static PlanOp *
ReadOp(PlanParser *parser, const JsonItem *item, int depth)
{
	ParsedFragment *fragment = parser->fragment;
	PlanOp		   *op = palloc0(sizeof(PlanOp));
	JsonItem		member;
	const char	   *name;
	int32			id;

	check_stack_depth();
	if (depth > MAX_OPERATOR_DEPTH)
		RefuseTooMany(&fragment->item, "levels of operators",
					  MAX_OPERATOR_DEPTH);
	if (++parser->noperators > MAX_OPERATORS)
		RefuseTooMany(&fragment->item, "operators", MAX_OPERATORS);

	JsonRequiredMember(item, "op", &member);
	op->kind = JsonChoice(&member, OpKindNames);
	JsonCheckMembers(item, OpSyntaxes[op->kind].members);
	id = ReadOpId(parser, item);
	name = JsonStringMember(item, "name");

	switch (op->kind)
	{
		case OP_SCAN:
			op->scan = ReadScan(item);
			op->scan->id = id;
			op->scan->name = name;
			fragment->scans = lappend(fragment->scans, op->scan);
			break;
		case OP_EXCHANGE:
			op->exchange = ReadExchange(item);
			op->exchange->id = id;
			fragment->exchanges = lappend(fragment->exchanges, op->exchange);
			break;
		case OP_JOIN:
			op->join_kind =
				JsonChoiceMember(item, "type", JoinKindNames, JOIN_KIND_INNER);
			op->join_mode = JsonChoiceMember(item, "distribution",
											 JoinModeNames, JOIN_MODE_UNSTATED);
			op->index_join = JsonBooleanMember(item, "index", false);
			break;
		case OP_UNION:
			op->ordered = JsonBooleanMember(item, "ordered", false);
			op->colocated = JsonBooleanMember(item, "colocated", false);
			break;
		case OP_AGGREGATE:
			op->colocated = JsonBooleanMember(item, "colocated", false);
			op->final = JsonBooleanMember(item, "final", false);
			break;
		case OP_VALUES:
		case OP_OTHER:
			break;
	}

	ReadInputs(parser, item, op, depth);
	return op;
}

static void
ReadFragment(PlanParser *parser, ParsedFragment *parsed)
{
	const JsonItem *item = &parsed->item;
	PlanFragment   *fragment = &parsed->fragment;
	JsonItem		member;

	JsonCheckMembers(item, FragmentMembers);
	JsonRequiredMember(item, "id", &member);
	fragment->id = (int32) JsonInteger(&member, 0, PG_INT32_MAX);
	fragment->label = JsonStringMember(item, "label");
	fragment->partitioning = JsonChoiceMember(
		item, "partitioning", PartitioningNames, PARTITIONING_UNSTATED);
	fragment->sink =
		JsonChoiceMember(item, "sink", SinkKindNames, SINK_UNSTATED);
	fragment->partition_count =
		(int32) JsonIntegerMember(item, "partition_count", 0, PG_INT32_MAX, 0);
	fragment->bucket_count = ReadBucketCount(item);
	fragment->dop = (int32) JsonIntegerMember(item, "dop", 1, MAX_DOP, 0);
	fragment->per_driver = JsonBooleanMember(item, "per_driver", false);
	fragment->deterministic = JsonBooleanMember(item, "deterministic", false);
	fragment->task_rows_mean =
		JsonRealMember(item, "task_rows_mean", 0, 1e19, 0);
	fragment->task_rows_stddev =
		JsonRealMember(item, "task_rows_stddev", 0, 1e19, 0);
	ReadFragmentSql(item, fragment);
	if (JsonMember(item, "payload", &member))
		fragment->payload = JsonbValueToJsonb(&member.value);

	JsonRequiredMember(item, "root", &member);
	parser->fragment = parsed;
	fragment->root = ReadOp(parser, &member, 1);
}

static void
FillId(PlanParser *parser, int32 *id, int32 *next)
{
	if (*id != NO_ID)
		return;
	while (id_set_lookup(parser->op_ids, *next))
		(*next)++;
	*id = (*next)++;
}

/* Results name scans and exchanges by id, so each needs one. */
static void
FillIds(PlanParser *parser, ParsedFragment *fragments, int nfragments)
{
	int32	  next = 0;
	ListCell *cell;

	for (int i = 0; i < nfragments; i++)
	{
		foreach(cell, fragments[i].scans)
			FillId(parser, &((PlanScan *) lfirst(cell))->id, &next);
	}
	for (int i = 0; i < nfragments; i++)
	{
		foreach(cell, fragments[i].exchanges)
			FillId(parser, &((PlanExchange *) lfirst(cell))->id, &next);
	}
}

QueryPlan *
ParsePlanItem(const JsonItem *item)
{
	PlanParser		parser = {.op_ids =
								  id_set_create(CurrentMemoryContext, 16, NULL)};
	ParsedFragment *fragments;
	JsonItem		list;
	int				nfragments;

	if (item->value.type == jbvString)
		ereport(
			ERROR, errjson(item, "expected an object, found string"),
			errhint("Pass an engine's EXPLAIN text through import_plan()."));
	JsonCheckMembers(item, PlanMembers);
	(void) JsonStringMember(item, "engine");
	JsonRequiredMember(item, "fragments", &list);
	nfragments = JsonArrayLength(&list);
	if (nfragments == 0)
		ereport(ERROR, errjson(&list, "a plan needs a fragment"));
	if (nfragments > MAX_FRAGMENTS)
		RefuseTooMany(&list, "fragments", MAX_FRAGMENTS);

	fragments = palloc0(sizeof(ParsedFragment) * nfragments);
	for (int i = 0; i < nfragments; i++)
	{
		JsonElement(&list, i, &fragments[i].item);
		ReadFragment(&parser, &fragments[i]);
	}
	FillIds(&parser, fragments, nfragments);
	id_set_destroy(parser.op_ids);

	return LinkFragments(fragments, nfragments);
}

QueryPlan *
ParsePlan(Jsonb *jsonb)
{
	JsonItem root;

	JsonRoot(jsonb, "plan", &root);
	return ParsePlanItem(&root);
}
