/*
 * generate.c
 *	  Random clusters, options and plans.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "chaos.h"

#define BUCKETS 4

/* A plan while it is drawn. */
typedef struct Draft
{
	TestQuery	  *query;
	StringInfoData fragments;
	int			   nfragments;
	int			   noperators;
} Draft;

static char *DrawOperator(Draft *draft, int depth);

#define Pick(...) \
	((const int[]){__VA_ARGS__})[Draw(lengthof(((int[]){__VA_ARGS__})))]

static Jsonb *
ParseJsonb(const char *text)
{
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

/* The nodes past world.nnodes are added later, if at all. */
void
DrawNodes(void)
{
	world.nnodes = 2 + Draw(MOST_NODES - 1);
	for (int n = 0; n < MOST_NODES; n++)
		world.nodes[n] = (ClusterNode){
			.id = n + 1,
			.name = psprintf("n%d", n),
			.location = n % 2 ? "east" : "west",
			.port = UNKNOWN,
			.exchange_port = UNKNOWN,
			.lag = UNKNOWN,
			.cores = 1,
			.capacity = CAPACITY_SCALE * Pick(1, 1, 2),
			.state = n > 1 && Chance(10) ? NODE_DOWN : NODE_ACTIVE};
}

static Options
DefaultOptions(void)
{
	Options options = {0};

	for (const OptionDefinition *option = OptionTable; option->name; option++)
	{
		char *field = (char *) &options + option->offset;

		if (option->type == OPTION_BOOLEAN)
			*(bool *) field = option->initial != 0;
		else if (option->type == OPTION_REAL)
			*(double *) field = option->initial;
		else if (option->type == OPTION_STRING)
			*(const char **) field = "";
		else if (option->type <= OPTION_CHOICE)
			*(int *) field = (int) option->initial;
	}
	return options;
}

Options
DrawOptions(void)
{
	Options options = DefaultOptions();

	options.policy = Draw(3);
	options.retry_policy = Chance(65) ? RETRY_TASK : RETRY_NONE;
	options.execution_policy = Draw(4);
	options.enable_phased_scheduler = Chance(20);
	options.fairness = Draw(3);
	options.prefer_location = Chance(15) ? "east" : "";
	options.max_task_splits = Pick(1, 2, 5, 256);
	options.max_task_bytes = Pick(1000, 1000000);
	options.outputs_survive = Chance(20);
	options.max_attempts = Pick(1, 3, 10, 10);
	options.retry_backoff = Pick(0, 0, 100);
	options.on_failure = Draw(2);
	options.locality_wait = Pick(-1, 0, 100, 1000);
	options.speculate_after = Pick(0, 0, 1, 3);
	options.node_silence = Pick(0, 0, 3000);
	options.max_splits_per_node = Pick(1, 4, 100);
	options.max_pending_splits_per_task = Pick(1, 3);
	options.schedule_split_batch_size = Pick(2, 1000);
	options.initial_splits_per_node = Pick(0, 1);
	options.has_seed = true;
	options.seed = Draw(1000);
	return options;
}

/* A bucket's splits have the same hosts, in every scan. */
static void
DrawSplit(Draft *draft, int scan_id, int32 bucket, bool remote, int replicas)
{
	TestQuery *query = draft->query;
	TestSplit *test = &query->splits[query->nsplits];
	int		   first = bucket == UNKNOWN ? Draw(world.nnodes) : bucket;

	*test = (TestSplit){.split = {.path = psprintf("%d", query->nsplits),
								  .bytes = 1 + Draw(700),
								  .bucket = bucket,
								  .remote = remote,
								  .hosts = palloc(sizeof(char *) * MOST_NODES)},
						.scan_id = scan_id,
						.hosts = remote ? ~0U : 0};
	for (int r = 0; r < Min(replicas, world.nnodes) && !remote; r++)
	{
		int node = (first + r) % world.nnodes;

		test->split.hosts[test->split.nhosts++] = world.nodes[node].name;
		test->hosts |= 1U << node;
	}
	query->nsplits++;
}

static void
WriteSplit(StringInfo text, const InlineSplit *split)
{
	appendStringInfo(text, "%s{\"path\":\"%s\",\"bytes\":%d,\"remote\":%s",
					 text->len > 0 ? "," : "", split->path, (int) split->bytes,
					 split->remote ? "true" : "false");
	if (split->bucket != UNKNOWN)
		appendStringInfo(text, ",\"bucket\":%d", split->bucket);
	appendStringInfoString(text, ",\"hosts\":[");
	for (int h = 0; h < split->nhosts; h++)
		appendStringInfo(text, "%s\"%s\"", h > 0 ? "," : "", split->hosts[h]);
	appendStringInfoString(text, "]}");
}

static char *
DrawScan(Draft *draft, bool bucketed, bool may_be_open)
{
	int			   id = draft->noperators++;
	int			   count = bucketed ? BUCKETS + Draw(3) : Pick(0, 1, 4, 8);
	bool		   remote = Chance(40);
	bool		   open = may_be_open && Chance(20);
	int			   replicas = bucketed ? 3 : Pick(1, 2, 3, 3, 3, MOST_NODES);
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < count; i++)
	{
		TestSplit *test = &draft->query->splits[draft->query->nsplits];

		DrawSplit(draft, id, bucketed ? i % BUCKETS : UNKNOWN, remote,
				  replicas);
		test->late = open && i >= (bucketed ? BUCKETS : 1);
		if (!test->late)
			WriteSplit(&text, &test->split);
	}
	return psprintf("{\"op\":\"scan\",\"id\":%d,\"open\":%s,\"splits\":[%s]}",
					id, open ? "true" : "false", text.data);
}

static int
AddFragment(Draft *draft, const char *root, const char *members)
{
	appendStringInfo(&draft->fragments,
					 "%s{\"id\":%d,\"deterministic\":%s,%s\"root\":%s}",
					 draft->nfragments > 0 ? "," : "", draft->nfragments,
					 Chance(50) ? "true" : "false", members, root);
	return draft->nfragments++;
}

static char *
Exchange(Draft *draft, const char *type, int from)
{
	return psprintf(
		"{\"op\":\"exchange\",\"id\":%d,\"type\":\"%s\",\"from\":[%d]}",
		draft->noperators++, type, from);
}

static int
DrawFragment(Draft *draft, int depth)
{
	char *root = DrawOperator(draft, depth);

	if (!strstr(root, "\"bucket\"") && Chance(8))
		return AddFragment(draft, root, "\"partitioning\":\"single\",");
	if (strstr(root, "\"bucket\""))
		return AddFragment(draft, root,
						   "\"bucket_count\":" CppAsString2(BUCKETS) ",");
	return AddFragment(draft, root,
					   strstr(root, "\"hash\"") && !strstr(root, "\"scan\"") &&
							   Chance(40)
						   ? "\"partition_count\":7,"
						   : "");
}

static char *
Below(Draft *draft, const char *type, int depth)
{
	return Exchange(draft, type, DrawFragment(draft, depth - 1));
}

/* A join, or with NULL a union. */
static char *
Combine(const char *distribution, const char *left, const char *right)
{
	if (distribution == NULL)
		return psprintf("{\"op\":\"union\",\"inputs\":[%s,%s]}", left, right);
	return psprintf(
		"{\"op\":\"join\",\"type\":\"inner\",\"distribution\":\"%s\",\"inputs\":[%s,%s]}",
		distribution, left, right);
}

static char *
DrawLeaf(Draft *draft)
{
	int	  kind = Draw(6);
	char *left = DrawScan(draft, kind == 0, true);

	if (kind == 0)
		return Combine("colocate", left, DrawScan(draft, true, true));
	if (kind == 1)
		return Combine(NULL, left, DrawScan(draft, false, true));
	if (kind == 2)
		return Combine("replicated", left, DrawScan(draft, false, false));
	return left;
}

/* Each side is drawn by a statement of its own, as arguments have no order. */
static char *
DrawOperator(Draft *draft, int depth)
{
	int	  kind = depth > 0 ? Draw(8) : -1;
	char *left;
	int	  shared;

	switch (kind)
	{
		case 0:
			left = DrawScan(draft, false, true);
			return Combine("broadcast", left, Below(draft, "broadcast", depth));
		case 1:
			left = Below(draft, "hash", depth);
			return Combine("partitioned", left, Below(draft, "hash", depth));
		case 2:
			left = DrawScan(draft, true, true);
			return Combine("bucket_shuffle", left,
						   Below(draft, "bucket_shuffle", depth));
		case 3:
			left = DrawScan(draft, false, true);
			return Combine(NULL, left, Below(draft, "round_robin", depth));
		case 4:
			return Below(draft, "hash", depth);
		case 5:
			return Below(draft, "gather", depth);
		case 6:
			shared = DrawFragment(draft, depth - 1);
			left = Exchange(
				draft, "hash",
				AddFragment(draft, Exchange(draft, "multicast", shared), ""));
			return Combine(
				"partitioned", left,
				Exchange(draft, "hash",
						 AddFragment(
							 draft, Exchange(draft, "multicast", shared), "")));
		default:
			return DrawLeaf(draft);
	}
}

TestQuery *
DrawQuery(void)
{
	TestQuery *query = palloc0(sizeof(TestQuery));
	Draft	   draft = {query};

	query->options = DrawOptions();
	initStringInfo(&draft.fragments);
	DrawFragment(&draft,
				 Draw(query->options.retry_policy == RETRY_TASK ? 4 : 2));
	query->text = psprintf("{\"fragments\":[%s]}", draft.fragments.data);
	query->plan = ParsePlan(ParseJsonb(query->text));
	for (int i = 0; i < query->nsplits; i++)
	{
		PlanScan **scan = query->plan->scans;

		while ((*scan)->id != query->splits[i].scan_id)
			scan++;
		query->splits[i].scan = *scan;
	}
	FinishOptions(&query->options, ParseJsonb(query->text));
	query->has_own_workers = Chance(15);
	elog(DEBUG1,
		 "policy %d, retry_policy %d, locality_wait %d, speculate_after %g: %s",
		 query->options.policy, query->options.retry_policy,
		 query->options.locality_wait, query->options.speculate_after,
		 query->text);
	return query;
}
