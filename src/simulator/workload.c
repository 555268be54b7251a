/*
 * workload.c
 *	  Reading and checking a workload.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "common/limits.h"
#include "runtime/nanoseconds.h"
#include "simulator/events.h"
#include "simulator/workload.h"

#define MAX_ARRIVALS 100000
#define MAX_QUANTUM_MS 60000
#define MAX_RATE 1e12
#define MAX_RATIO 1000
#define MIN_RATIO (1.0 / MAX_RATIO)
#define MAX_SPLIT_BYTES (INT64CONST(1) << 40)

#define DEFAULT_BYTES_PER_SECOND 1e8
#define DEFAULT_SPLIT_BYTES (INT64CONST(64) * 1024 * 1024)
#define DEFAULT_OUTPUT_RATIO 0.1

/* A member in milliseconds, which may have a fraction. */
static int64
ReadTime(const JsonItem *object, const char *key)
{
	return llround(JsonRealMember(object, key, 0, MAX_INPUT_MS, 0) * NS_PER_MS);
}

/* The length of a member that is an array, or absent. */
static int
OptionalArray(const JsonItem *object, const char *key, JsonItem *array)
{
	return JsonMember(object, key, array) ? JsonArrayLength(array) : 0;
}

static int32
ReadId(const JsonItem *object, const char *key, JsonItem *member)
{
	JsonRequiredMember(object, key, member);
	return (int32) JsonInteger(member, 0, PG_INT32_MAX);
}

static void
ReadFragmentCost(WorkloadQuery *query, const JsonItem *item)
{
	static const char *const members[] = {"fragment_id", "slowdown",
										  "output_ratio", NULL};
	JsonItem				 member;
	int32					 id;

	JsonCheckMembers(item, members);
	id = ReadId(item, "fragment_id", &member);
	for (int f = 0; f < query->plan->nfragments; f++)
	{
		FragmentCost *cost = &query->costs[f];

		if (query->plan->fragments[f].id != id)
			continue;
		cost->slowdown =
			JsonRealMember(item, "slowdown", MIN_RATIO, MAX_RATIO, 1);
		cost->output_ratio = JsonRealMember(item, "output_ratio", 0, MAX_RATIO,
											cost->output_ratio);
		return;
	}
	ereport(ERROR, errjson(&member, "the plan has no fragment %d", id));
}

static void
ReadListing(WorkloadQuery *query, const JsonItem *item)
{
	static const char *const members[] = {"scan_id", "splits_per_second",
										  "count", "bytes", NULL};
	JsonItem				 member;
	int32					 id;

	JsonCheckMembers(item, members);
	id = ReadId(item, "scan_id", &member);
	for (int s = 0; s < query->plan->nscans; s++)
	{
		ScanListing *listing = &query->listings[s];

		if (query->plan->scans[s]->id != id)
			continue;
		if (listing->splits_per_second > 0)
			ereport(ERROR, errjson(&member, "scan %d has two listings", id));
		listing->splits_per_second = JsonRealMember(
			item, "splits_per_second", MIN_RATIO, MAX_RATE, MAX_RATE);
		listing->count = JsonIntegerMember(item, "count", 0, MAX_SPLITS, 0);
		listing->bytes =
			JsonIntegerMember(item, "bytes", 0, MAX_SPLIT_BYTES, UNKNOWN);
		query->plan->scans[s]->open = true;
		return;
	}
	ereport(ERROR, errjson(&member, "the plan has no scan %d", id));
}

static void
ReadPlanAndOptions(WorkloadQuery *query, const JsonItem *item)
{
	JsonItem plan;
	JsonItem options;
	JsonItem member;

	JsonRequiredMember(item, "plan", &plan);
	query->plan = ParsePlanItem(&plan);
	if (JsonMember(item, "options", &options))
	{
		ApplyOptions(&query->options, &options);
		WarnOfUnreadOptions(&options, CALL_SIMULATE, query->options.policy);
		query->own_seed = JsonMember(&options, "seed", &member) ||
						  JsonMember(&options, "query_id", &member);
	}
	FinishOptions(&query->options, JsonbValueToJsonb(&plan.value));
}

static void
ReadQuery(WorkloadQuery *query, const JsonItem *item, double output_ratio)
{
	static const char *const members[] = {
		"name",	  "plan",	  "options", "arrival_ms", "timeout_ms",
		"repeat", "every_ms", "costs",	 "listings",   NULL};
	JsonItem array;
	JsonItem element;

	JsonCheckMembers(item, members);
	query->name = JsonStringMember(item, "name");
	query->path = JsonPathOf(item);
	ReadPlanAndOptions(query, item);

	query->arrival = ReadTime(item, "arrival_ms");
	query->timeout = ReadTime(item, "timeout_ms");
	query->repeat = (int) JsonIntegerMember(item, "repeat", 1, MAX_ARRIVALS, 1);
	query->interval = ReadTime(item, "every_ms");
	if (query->interval > MAX_INPUT_MS * NS_PER_MS / query->repeat)
		ereport(ERROR, errjson(item, "its repeats last more than %lld ms",
							   (long long) MAX_INPUT_MS));

	query->costs = palloc(sizeof(FragmentCost) * query->plan->nfragments);
	for (int f = 0; f < query->plan->nfragments; f++)
		query->costs[f] = (FragmentCost){1, output_ratio};
	for (int i = 0, n = OptionalArray(item, "costs", &array); i < n; i++)
	{
		CHECK_FOR_INTERRUPTS();
		JsonElement(&array, i, &element);
		ReadFragmentCost(query, &element);
	}

	query->listings = palloc0(sizeof(ScanListing) * query->plan->nscans);
	for (int i = 0, n = OptionalArray(item, "listings", &array); i < n; i++)
	{
		CHECK_FOR_INTERRUPTS();
		JsonElement(&array, i, &element);
		ReadListing(query, &element);
	}
}

static void
ReadQueries(Workload *workload, const JsonItem *root, TopologyLoader load)
{
	double	 output_ratio = JsonRealMember(root, "output_ratio", 0, MAX_RATIO,
										   DEFAULT_OUTPUT_RATIO);
	JsonItem array;

	JsonRequiredMember(root, "queries", &array);
	workload->nqueries = JsonArrayLength(&array);
	workload->queries = palloc0(sizeof(WorkloadQuery) *
								Min(workload->nqueries, MAX_ARRIVALS + 1));
	for (int i = 0; i < workload->nqueries; i++)
	{
		WorkloadQuery *query = &workload->queries[i];
		JsonItem	   item;

		CHECK_FOR_INTERRUPTS();
		JsonElement(&array, i, &item);
		query->options = *workload->options;
		ReadQuery(query, &item, output_ratio);
		workload->narrivals += query->repeat;
		if (Max(workload->narrivals, workload->nqueries) > MAX_ARRIVALS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("a workload cannot have more than %d queries",
						   MAX_ARRIVALS));
		query->topology = load(query->plan->relations, query->plan->nrelations);
	}
}

static int
CompareGroups(const ListCell *a, const ListCell *b)
{
	return strcmp(((const WorkloadQuery *) lfirst(a))->options.resource_group,
				  ((const WorkloadQuery *) lfirst(b))->options.resource_group);
}

/* Numbers the groups that the queries name, and loads each once. */
static void
FindGroups(Workload *workload, GroupLoader load)
{
	List	 *queries = NIL;
	ListCell *cell;

	for (int i = 0; i < workload->nqueries; i++)
		queries = lappend(queries, &workload->queries[i]);
	list_sort(queries, CompareGroups);
	workload->groups = palloc(sizeof(WorkloadGroup) * workload->nqueries);
	foreach(cell, queries)
	{
		WorkloadQuery *query = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (cell == list_head(queries) || CompareGroups(cell - 1, cell) != 0)
			workload->groups[workload->ngroups++] =
				load(query->options.resource_group);
		query->group = workload->ngroups - 1;
	}
}

static NodeChange
ReadFailure(const Topology *cluster, const JsonItem *item)
{
	static const char *const members[] = {"node",	 "at_ms",	 "state",
										  "workers", "slowdown", NULL};
	static const char *const conducts[] = {"normal", "absent", "failing", NULL};
	NodeChange				 change;
	JsonItem				 name;

	JsonCheckMembers(item, members);
	JsonRequiredMember(item, "node", &name);
	change.node = FindNodeByName(cluster, JsonString(&name));
	if (change.node == NO_NODE)
		ereport(ERROR,
				errjson(&name, "there is no node \"%s\"", JsonString(&name)));
	change.time = ReadTime(item, "at_ms");
	change.conduct = JsonChoiceMember(item, "workers", conducts, UNKNOWN);
	change.slowdown = JsonRealMember(item, "slowdown", MIN_RATIO, MAX_RATIO, 0);
	change.state = JsonChoiceMember(
		item, "state", NodeStateNames,
		change.conduct == UNKNOWN && change.slowdown == 0 ? NODE_DOWN
														  : UNKNOWN);
	return change;
}

Workload *
ParseWorkload(Jsonb *jsonb, const Options *options, TopologyLoader load,
			  GroupLoader load_group)
{
	static const char *const members[] = {
		"queries",	   "failures",	   "bytes_per_second",
		"split_bytes", "output_ratio", "quantum_ms",
		NULL};
	Workload *workload = palloc0(sizeof(Workload));
	JsonItem  root;
	JsonItem  array;

	JsonRoot(jsonb, "workload", &root);
	JsonCheckMembers(&root, members);
	workload->options = options;
	workload->cluster = load(NULL, 0);
	workload->bytes_per_second = JsonRealMember(
		&root, "bytes_per_second", 1, MAX_RATE, DEFAULT_BYTES_PER_SECOND);
	workload->split_bytes = JsonIntegerMember(
		&root, "split_bytes", 0, MAX_SPLIT_BYTES, DEFAULT_SPLIT_BYTES);
	workload->quantum =
		JsonIntegerMember(&root, "quantum_ms", 1, MAX_QUANTUM_MS, 1000) *
		NS_PER_MS;
	ReadQueries(workload, &root, load);
	FindGroups(workload, load_group);

	workload->nchanges = OptionalArray(&root, "failures", &array);
	workload->changes = palloc(sizeof(NodeChange) * workload->nchanges);
	for (int i = 0; i < workload->nchanges; i++)
	{
		JsonItem item;

		CHECK_FOR_INTERRUPTS();
		JsonElement(&array, i, &item);
		workload->changes[i] = ReadFailure(workload->cluster, &item);
	}
	return workload;
}
