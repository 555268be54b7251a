/*
 * query.c
 *	  Queries in the service: admitting, feeding and forgetting them.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/catalog.h"
#include "common/hash.h"
#include "schedule/pipeline.h"
#include "service/worker/addresses.h"
#include "service/worker/query.h"

/* Added splits are estimated, since measuring would visit every batch. */
#define BATCH_OVERHEAD 2048
#define SPLIT_OVERHEAD 96

/* So are instances, which must be refused before they are made. */
#define INSTANCE_OVERHEAD 1200

void
InitQueries(Database *database)
{
	HASHCTL control = {.keysize = sizeof(pg_uuid_t),
					   .entrysize = sizeof(LiveQuery),
					   .hcxt = database->context};

	database->queries = hash_create("scheduler queries", 256, &control,
									HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	dlist_init(&database->live.queries);
	dlist_init(&database->history.queries);
	dlist_init(&database->private_history.queries);
}

char *
UuidToString(const pg_uuid_t *id)
{
	return DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(id)));
}

LiveQuery *
FindQuery(Database *database, const pg_uuid_t *id)
{
	return hash_search(database->queries, id, HASH_FIND, NULL);
}

LiveQuery *
GetQuery(Database *database, const pg_uuid_t *id)
{
	LiveQuery *query = FindQuery(database, id);

	if (query == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("query %s does not exist", UuidToString(id)),
			errdetail(
				"A restart ends all queries, and the scheduler service last started at %s. Only the latest finished queries are remembered.",
				timestamptz_to_str(WallClock(0))));
	return query;
}

/* Adds the query to its list's totals, or with -1 takes it off them. */
static void
CountQuery(LiveQuery *query, int sign)
{
	query->list->count += sign;
	query->list->splits += sign * query->splits;
	query->list->bytes += sign * query->bytes;
}

/* Either list may be NULL. */
static void
MoveQuery(LiveQuery *query, QueryList *list)
{
	if (query->list)
	{
		CountQuery(query, -1);
		dlist_delete(&query->link);
	}
	query->list = list;
	if (query->list)
	{
		query->bytes = MemoryContextMemAllocated(query->run->context, true);
		CountQuery(query, 1);
		dlist_push_tail(&list->queries, &query->link);
	}
}

static void
ForgetQuery(LiveQuery *query)
{
	MoveQuery(query, NULL);
	MemoryContextDelete(query->run->context);
	hash_search(query->database->queries, &query->id, HASH_REMOVE, NULL);
}

void
QueryEnded(RunQuery *run)
{
	LiveQuery *query = run->owner;

	/* It may end inside RuntimeSubmit(), before it is anyone's. */
	if (query && !query->pinned)
		MoveQuery(query, &query->database->history);
}

void
UnpinQuery(LiveQuery *query)
{
	query->pinned = false;
	MoveQuery(query, &query->database->private_history);
}

void
FragmentChanged(RunFragment *fragment)
{
	LiveQuery *query = fragment->query->owner;

	if (query)
		query->changes++;
}

/* The latest query stays, however large, for its submitter to look at. */
static void
TrimHistory(QueryList *history, int max_queries)
{
	while (history->count > max_queries ||
		   (history->count > 1 && history->bytes > MAX_HISTORY_BYTES))
		ForgetQuery(dlist_head_element(LiveQuery, link, &history->queries));
}

void
TrimHistories(void)
{
	dlist_iter iter;

	dlist_foreach(iter, &databases)
	{
		Database *database = dlist_container(Database, link, iter.cur);

		TrimHistory(&database->history, MAX_HISTORY_QUERIES);
		TrimHistory(&database->private_history, MAX_PRIVATE_HISTORY_QUERIES);
	}
}

void
ForgetHistory(Database *database)
{
	TrimHistory(&database->history, 0);
	TrimHistory(&database->private_history, 0);
}

static void
RefusePastLimit(const char *what, int64 limit)
{
	ereport(
		ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		errmsg("a database can have at most %lld %s", (long long) limit, what),
		errhint("Wait for a query to end, or cancel one."));
}

void
CheckLiveSplits(int64 count)
{
	if (count > MAX_LIVE_SPLITS)
		RefusePastLimit("splits in live queries", MAX_LIVE_SPLITS);
}

/* Returns the bytes that would be left. */
static int64
CheckRoom(Database *database, int64 splits, int64 bytes)
{
	int64 allowed = MAX_LIVE_BYTES - bytes - splits * (int64) sizeof(Work);

	CheckLiveSplits(database->live.splits + splits);
	if (database->live.bytes > allowed)
		ForgetKeptAddresses(database->runtime);
	if (database->live.bytes > allowed)
		RefusePastLimit("MB of memory for live queries",
						MAX_LIVE_BYTES / (1024 * 1024));
	return allowed - database->live.bytes;
}

bool
ChargeQuery(LiveQuery *query, int64 bytes)
{
	if (bytes > 0 && bytes > MAX_LIVE_BYTES - query->database->live.bytes)
		return false;
	query->bytes += bytes;
	query->list->bytes += bytes;
	return true;
}

/* A replicated scan counts for each node that might read it. */
static int64
CountSplits(const Problem *problem, bool is_private)
{
	int64 count = 0;

	if (is_private)
		return Max(problem->fragments[0].units.count, 1);
	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const ScanInput		*scan = &problem->scans[s];
		const FragmentInput *fragment =
			&problem->fragments[scan->plan->fragment];
		bool everywhere =
			scan->replicated && fragment->placement != PLACE_SINGLE;

		count += (int64) scan->splits.units.count *
				 (everywhere ? fragment->permitted->count : 1);
	}
	return count;
}

/*
 * The memory that a query's instances will need.  A bound will do if it fits.
 * Only many fragments on many nodes pay for a trial placement.
 */
static int64
InstanceBytes(const Problem *problem, int64 room)
{
	int64 count = (int64) problem->plan->nfragments *
				  problem->topology->nnodes *
				  problem->options->parallel_fragment_exec_instance_num;
	const Schedule *trial;

	if (count <= room / INSTANCE_OVERHEAD)
		return count * INSTANCE_OVERHEAD;

	trial = PlaceQuery(problem, MakeBacklog(problem));
	count = trial->ninstances;
	for (int f = 0; f < problem->plan->nfragments; f++)
	{
		if (trial->fragments[f].growing)
			count += problem->fragments[f].permitted->count;
	}
	return count * INSTANCE_OVERHEAD;
}

static QueryPlan *
ReadItemsPlan(StringInfo request)
{
	PlanScan	  *scan = MakeScan(NULL);
	StringInfoData copy;
	int			   size = request->len - request->cursor;

	/* The plan outlives the request. */
	OpenMessage(&copy, memcpy(palloc(size), GetBytes(request, size), size),
				size);
	scan->splits = GetSplits(&copy, &scan->nsplits);
	return MakeScanPlan(&scan, 1, PARTITIONING_SOURCE);
}

static QueryPlan *
MakePrivatePlan(const Topology *topology)
{
	PlanScan   **scans = palloc(sizeof(PlanScan *) * topology->nmaps);
	Partitioning partitioning = PARTITIONING_SINGLE;

	for (int m = 0; m < topology->nmaps; m++)
	{
		scans[m] = MakeScan(topology->maps[m]->name);
		if (topology->maps[m]->distribution != DISTRIBUTION_REPLICATED)
			partitioning = PARTITIONING_BUCKETED;
	}
	return MakeScanPlan(scans, topology->nmaps, partitioning);
}

static Problem *
ReadProblem(RequestKind kind, StringInfo request)
{
	Options	  *options = ReadOptions(request);
	Topology  *topology;
	QueryPlan *plan;

	AlignReading(request);
	topology = ReadTopology(request);
	AlignReading(request);
	if (kind == REQUEST_SUBMIT_PLAN)
		plan = ParsePlan(GetBlock(request, NULL));
	else if (kind == REQUEST_SUBMIT_ITEMS)
		plan = ReadItemsPlan(request);
	else
		plan = MakePrivatePlan(topology);
	return BindPlan(plan, topology, options);
}

/* An id can be used again by its owner, once its query has ended. */
static void
CheckIdIsFree(Database *database, const pg_uuid_t *id, Oid owner)
{
	LiveQuery *query = FindQuery(database, id);

	if (query && (query->list == &database->live || query->owner != owner))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("query %s already exists", UuidToString(id)));
}

/* Starts the query and gives it an entry, or else does neither. */
static LiveQuery *
StartQuery(Database *database, const Submission *submission)
{
	const pg_uuid_t *id = &submission->problem->options->query_id;
	RunQuery *run = RuntimeSubmit(database->runtime, submission, RuntimeNow());
	LiveQuery *volatile query = FindQuery(database, id);

	if (query)
		ForgetQuery(query);
	PG_TRY();
	{
		query = hash_search(database->queries, id, HASH_ENTER, NULL);
	}
	PG_CATCH();
	{
		RuntimeFailQuery(run, ERRCODE_OUT_OF_MEMORY, "out of memory",
						 RuntimeNow());
		PG_RE_THROW();
	}
	PG_END_TRY();

	*query = (LiveQuery){.id = *id, .database = database, .run = run};
	run->owner = query;
	MemoryContextSetParent(submission->context, database->context);
	return query;
}

LiveQuery *
SubmitQuery(Database *database, const RequestHeader *header, StringInfo request)
{
	Submission	  submission = {.is_private =
									header->kind == REQUEST_OPEN_PRIVATE};
	MemoryContext caller;
	LiveQuery	 *query;
	int64		  splits;
	int64		  bytes;
	int64		  room;

	if (database->live.count >= MAX_LIVE_QUERIES)
		RefusePastLimit("live queries", MAX_LIVE_QUERIES);
	CheckRoom(database, 0, request->len);

	/* An error leaves the context to go with the caller's. */
	submission.context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler query", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(submission.context);
	submission.problem = ReadProblem(header->kind, request);
	MemoryContextSwitchTo(caller);

	splits = CountSplits(submission.problem, submission.is_private);
	bytes = MemoryContextMemAllocated(submission.context, true);
	room = CheckRoom(database, splits, bytes);
	CheckRoom(database, splits,
			  bytes + InstanceBytes(submission.problem, room));
	CheckIdIsFree(database, &submission.problem->options->query_id,
				  header->role);

	query = StartQuery(database, &submission);
	query->owner = header->role;
	query->splits = splits;
	query->pinned = submission.is_private;
	MoveQuery(query, &database->live);
	if (QueryHasEnded(query->run))
		QueryEnded(query->run);
	return query;
}

static RunScan *
GetScan(LiveQuery *query, int32 scan_id)
{
	RunScan *scan = RuntimeFindScan(query->run, scan_id);

	if (scan == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("query %s has no scan %d", UuidToString(&query->id),
					   scan_id));
	return scan;
}

/* Is the path new to the set?  Its 128-bit hash stands for it. */
static bool
UpdatePaths(HTAB *paths, const char *path, HASHACTION action)
{
	Hash128 key = Murmur3(path, strlen(path));
	bool	found;

	hash_search(paths, &key, action, &found);
	return !found;
}

/* The paths that an open scan has, kept in RunScan.owner. */
static HTAB *
ScanPaths(RunScan *scan)
{
	const SplitSet *splits = &scan->schedule->input->splits;
	HASHCTL			control = {.keysize = sizeof(Hash128),
							   .entrysize = sizeof(Hash128),
							   .hcxt = scan->fragment->query->context};
	HTAB		   *paths = scan->owner;

	if (paths)
		return paths;
	paths = hash_create("scheduler paths", 64, &control,
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	for (int i = 0; i < splits->units.count; i++)
	{
		const char *path = SplitPath(&splits->columns, i);

		if (path)
			UpdatePaths(paths, path, HASH_ENTER);
	}
	scan->owner = paths;
	return paths;
}

static void
CheckScanIsOpen(LiveQuery *query, RunScan *scan, int32 scan_id)
{
	if (scan->closed && query->run->state != QUERY_FAILED)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("scan %d of query %s is closed", scan_id,
				   UuidToString(&query->id)),
			errhint(
				"A scan takes splits if it is marked \"open\", until no_more_splits() is called."));
	if (QueryHasEnded(query->run))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("query %s has ended", UuidToString(&query->id)),
				query->run->error
					? errdetail("It failed: %s.", query->run->error)
					: 0);
}

int
AddSplits(LiveQuery *query, int32 scan_id, InlineSplit *splits, int count)
{
	RunScan		  *scan = GetScan(query, scan_id);
	HTAB		  *paths;
	volatile int   added = 0;
	volatile int64 bytes = BATCH_OVERHEAD;

	CheckScanIsOpen(query, scan, scan_id);
	paths = ScanPaths(scan);
	PG_TRY();
	{
		for (int i = 0; i < count; i++)
		{
			if (UpdatePaths(paths, splits[i].path, HASH_ENTER))
			{
				bytes += strlen(splits[i].path) + SPLIT_OVERHEAD;
				splits[added++] = splits[i];
			}
		}
		if (added > 0)
		{
			CheckRoom(query->database, added, bytes);
			RuntimeAddSplits(scan, splits, added, RuntimeNow());
		}
	}
	PG_CATCH();
	{
		for (int i = 0; i < added; i++)
			UpdatePaths(paths, splits[i].path, HASH_REMOVE);
		PG_RE_THROW();
	}
	PG_END_TRY();

	CountQuery(query, -1);
	query->splits += added;
	query->bytes += added > 0 ? bytes + added * (int64) sizeof(Work) : 0;
	CountQuery(query, 1);
	return added;
}

void
CloseScan(LiveQuery *query, int32 scan_id)
{
	RunScan *scan = GetScan(query, scan_id);

	if (!QueryHasEnded(query->run))
		RuntimeNoMoreSplits(scan, RuntimeNow());
	hash_destroy(scan->owner);
	scan->owner = NULL;
}

bool
CancelQuery(LiveQuery *query)
{
	if (QueryHasEnded(query->run))
		return false;
	RuntimeFailQuery(query->run, ERRCODE_QUERY_CANCELED, "query was canceled",
					 RuntimeNow());
	return true;
}
