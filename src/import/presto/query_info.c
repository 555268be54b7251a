/*
 * query_info.c
 *	  Reads the plan in the JSON that a coordinator serves at /v1/query/ID.
 *
 * Each stage holds its fragment as the engine serializes it.  Stages nest
 * under "outputStage" or, in later versions of Trino, are listed in "stages".
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/members.h"
#include "import/presto/presto.h"
#include "common/compare.h"

/* The members that hold an operator's inputs, probe before build */
static const char *const input_members[] = {
	"source",	   "left",		  "right",	 "filteringSource",
	"probeSource", "indexSource", "sources", NULL};

/* Node types whose names in the text are not just capitalized */
static const char *const operator_names[][2] = {{"tablescan", "TableScan"},
												{"aggregation", "Aggregate"},
												{"exchange", "LocalExchange"},
												{NULL, NULL}};

/* Trino identifies a catalog as "name:type:version". */
static char *
CatalogName(const JsonbValue *handle)
{
	char *name = TextMember(handle, "catalogHandle");

	if (name)
		return pnstrdup(name, strcspn(name, ":"));
	name = TextMember(handle, "connectorId");
	return name ? name : TextMember(handle, "catalogName");
}

/* Names a partitioning handle as the text would, or else uniquely. */
static char *
HandleText(const JsonbValue *handle, int fragment_id)
{
	JsonbValue *inner = Member(handle, "connectorHandle");
	JsonbValue *scales = Member(handle, "scaleWriters");
	char	   *catalog = CatalogName(handle);
	char	   *name = TextMember(inner, "partitioning");

	if (inner == NULL || inner->type != jbvBinary)
		PlanInvalid(0, "fragment %d lacks a partitioning handle", fragment_id);
	if (After(name, "FIXED"))
		name = TextMember(inner, "function");
	if (catalog || name == NULL)
		name = psprintf("%s:%s", catalog ? catalog : "",
						JsonbToCString(NULL, inner->val.binary.data,
									   inner->val.binary.len));
	if (scales && scales->type == jbvBool && scales->val.boolean)
		return psprintf("%s (scale writers)",
						After(name, "ARBITRARY") ? "ROUND_ROBIN" : name);
	return name;
}

/* Trino writes "semiJoin" where Presto writes "com.x.SemiJoinNode". */
static char *
OperatorName(const JsonbValue *node, int fragment_id)
{
	char *name = TextMember(node, "@type");

	if (name == NULL)
		PlanInvalid(0, "an operator of fragment %d has no type", fragment_id);
	if (strrchr(name, '.'))
		name = strrchr(name, '.') + 1;
	if (EndsWith(name, "Node"))
		name[strlen(name) - strlen("Node")] = '\0';
	for (int i = 0; operator_names[i][0]; i++)
	{
		if (pg_strcasecmp(name, operator_names[i][0]) == 0)
			return pstrdup(operator_names[i][1]);
	}
	name[0] = (char) pg_ascii_toupper(name[0]);
	if (EndsWith(name, "join"))
		name[strlen(name) - strlen("join")] = 'J';
	return name;
}

/* Finds a text member of a connector's handle, a few objects down at most. */
static char *
HandleMember(const JsonbValue *handle, const char *key, const char *short_key)
{
	const JsonbValue *holders[] = {
		handle, Member(handle, "schemaTableName"),
		Member(Member(handle, "relationHandle"), "schemaTableName")};

	for (int i = 0; i < lengthof(holders); i++)
	{
		char *value = TextMember(holders[i], key);

		if (value || (value = TextMember(holders[i], short_key)))
			return value;
	}
	return NULL;
}

static void
ReadTable(DraftOperator *scan, const JsonbValue *table, int fragment_id)
{
	JsonbValue *handle = Member(table, "connectorHandle");
	JsonbValue *layout = Member(table, "connectorTableLayout");
	JsonbValue *holder = layout ? layout : handle;
	JsonbValue *kept = Member(Member(holder, "bucketFilter"), "bucketsToKeep");
	char	   *catalog = CatalogName(table);
	char	   *schema = HandleMember(handle, "schemaName", "schema");
	char	   *name = HandleMember(handle, "tableName", "table");
	char	   *scale = TextMember(handle, "scaleFactor");
	int			bucket;

	if (catalog == NULL)
		PlanInvalid(0, "a scan of fragment %d names no table", fragment_id);
	if (schema == NULL && scale)
		schema = psprintf("sf%s", scale);
	if (name == NULL)
		name = TextMember(handle, "id");
	scan->relation = PrestoRelationName(catalog, schema, name ? name : "?");

	ScanInt(TextMember(Member(holder, "bucketHandle"), "readBucketCount"),
			&scan->bucket_count);
	for (int i = 0; ScanInt(AsText(Element(kept, i)), &bucket); i++)
		scan->buckets = lappend_int(scan->buckets, bucket);
}

static void
ReadSourceFragments(DraftOperator *exchange, const JsonbValue *ids,
					int fragment_id)
{
	int id;

	for (int i = 0; ScanInt(AsText(Element(ids, i)), &id); i++)
		exchange->from = lappend_int(exchange->from, id);
	if (exchange->from == NIL)
		PlanInvalid(0, "a remote source of fragment %d lists no fragments",
					fragment_id);
}

static void
ReadJoin(DraftOperator *join, const JsonbValue *node)
{
	char *type = TextMember(node, "type");

	SetPrestoDistribution(join, TextMember(node, "distributionType"));
	if (After(type, "LEFT") || After(type, "SOURCE_OUTER"))
		join->type = "left";
	else if (After(type, "RIGHT"))
		join->type = "right";
	else if (After(type, "FULL"))
		join->type = "full";
	else if (Member(node, "criteria") && !Member(node, "filter") &&
			 !Element(Member(node, "criteria"), 0))
		join->type = "cross";
}

static void
ReadOperator(DraftFragment *fragment, DraftOperator *parent,
			 const JsonbValue *node)
{
	DraftOperator *op =
		AddDraftOperator(fragment, parent, OperatorName(node, fragment->id), 0);
	char *step = TextMember(node, "step");

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	ClassifyPrestoOperator(op);
	ScanInt(TextMember(node, "id"), &op->id);
	if (op->kind == DRAFT_SCAN)
		ReadTable(op, Member(node, "table"), fragment->id);
	else if (op->kind == DRAFT_EXCHANGE)
		ReadSourceFragments(op, Member(node, "sourceFragmentIds"),
							fragment->id);
	else if (op->kind == DRAFT_JOIN)
		ReadJoin(op, node);
	else if (op->kind == DRAFT_AGGREGATE)
		op->final = After(step, "FINAL") || After(step, "SINGLE");

	for (const char *const *key = input_members; *key; key++)
	{
		JsonbValue *inputs = Member(node, *key);
		JsonbValue *input;

		if (Member(inputs, "@type"))
			ReadOperator(fragment, op, inputs);
		for (int i = 0; (input = Element(inputs, i)); i++)
			ReadOperator(fragment, op, input);
	}
}

static DraftFragment *
ReadFragment(DraftPlan *plan, const JsonbValue *source)
{
	JsonbValue	  *scheme = Member(source, "outputPartitioningScheme");
	DraftFragment *fragment;
	int			   id;

	if (!ScanInt(TextMember(source, "id"), &id) || !Member(source, "root"))
		ereport(
			ERROR,
			errplan("is incomplete", 0, "a stage of the query has no plan"),
			errhint(
				"A coordinator drops the plans of older queries. Fetch it sooner, without \"pruned\", or use EXPLAIN (TYPE DISTRIBUTED)."));
	if (scheme == NULL)
		scheme = Member(source, "partitioningScheme");
	if (plan->engine == NULL)
		plan->engine = Member(source, "variables") ? "presto" : "trino";

	fragment = AddDraftFragment(plan, id, 0);
	SetPrestoPartitioning(fragment,
						  HandleText(Member(source, "partitioning"), id));
	SetPrestoOutput(
		fragment,
		HandleText(Member(Member(scheme, "partitioning"), "handle"), id));
	ScanInt(TextMember(source, "partitionCount"), &fragment->partition_count);
	ReadOperator(fragment, NULL, Member(source, "root"));
	return fragment;
}

/* In a flat list, "subStages" holds only the ids of stages. */
static void
ReadStage(DraftPlan *plan, const JsonbValue *stage)
{
	JsonbValue *children = Member(stage, "subStages");
	JsonbValue *child;

	check_stack_depth();
	MeasurePrestoStage(ReadFragment(plan, Member(stage, "plan")), stage);
	for (int i = 0; (child = Element(children, i)); i++)
	{
		if (child->type == jbvBinary)
			ReadStage(plan, child);
	}
}

static int
CompareFragmentIds(const ListCell *a, const ListCell *b)
{
	return COMPARE(((DraftFragment *) lfirst(a))->id,
				   ((DraftFragment *) lfirst(b))->id);
}

/* Returns NULL if the value does not describe a query. */
DraftPlan *
ReadQueryInfo(const JsonbValue *query)
{
	DraftPlan  *plan = palloc0(sizeof(DraftPlan));
	JsonbValue *stages;
	JsonbValue *stage;

	stages = Member(Member(query, "stages"), "stages");
	if ((stage = Member(query, "outputStage")))
		ReadStage(plan, stage);
	for (int i = 0; (stage = Element(stages, i)); i++)
		ReadStage(plan, stage);

	if (plan->fragments == NIL && Member(query, "queryId"))
		ereport(ERROR, errplan("is incomplete", 0, "the query has no stages"),
				errhint("Only a query that has started to run has them."));
	if (plan->fragments == NIL)
		return NULL;
	list_sort(plan->fragments, CompareFragmentIds);
	InterpretPrestoFragments(plan);
	return plan;
}
