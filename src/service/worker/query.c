/*
 * query.c
 *	  Queries in the service: submitting, feeding and forgetting them.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/catalog.h"
#include "schedule/pipeline.h"
#include "service/limits.h"
#include "service/worker/addresses.h"
#include "service/worker/clock.h"
#include "service/worker/group.h"
#include "service/worker/paths.h"
#include "service/worker/query.h"
#include "service/worker/quota.h"
#include "service/worker/sleep.h"

/* Of those added to a query.  docs/limits.md lists this. */
#define FINISHED_SPLITS_REMEMBERED 100000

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
	dlist_init(&database->quotas);
}

static char *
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

/* A private query becomes history only when its submitter closes it. */
void
QueryEnded(RunQuery *run)
{
	LiveQuery *query = QueryOwner(run);

	/* It may end inside RuntimeSubmit(), before it is anyone's. */
	if (query == NULL)
		return;
	ForgetAddresses(run);
	LeaveGroup(query);
	WakeAll(&query->sleepers);
	if (query->open == NULL)
		MoveQuery(query, &query->quota->history);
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

void
FailWithCaughtError(LiveQuery *query, MemoryContext context)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	RuntimeFailQuery(query->run, error->sqlerrcode, error->message,
					 RuntimeNow());
}

static void
ForgetQuery(LiveQuery *query)
{
	MoveQuery(query, NULL);
	MemoryContextDelete(query->context);
	hash_search(query->database->queries, &query->id, HASH_REMOVE, NULL);
}

void
TrimHistory(Database *database)
{
	LiveQuery *query;

	while ((query = SurplusQuery(database)) != NULL)
		ForgetQuery(query);
}

void
ForgetAllQueries(Database *database)
{
	HASH_SEQ_STATUS scan;
	LiveQuery	   *query;

	hash_seq_init(&scan, database->queries);
	while ((query = hash_seq_search(&scan)) != NULL)
	{
		RuntimeFailQuery(query->run, ERRCODE_UNDEFINED_OBJECT,
						 "extension \"scheduler\" was dropped", RuntimeNow());
		if (query->open == NULL)
			ForgetQuery(query);
	}
}

static QueryPlan *
ReadItemsPlan(StringInfo command)
{
	PlanScan	  *scan = MakeScan(NULL);
	StringInfoData copy;
	int			   size = command->len - command->cursor;

	/* The plan outlives the command. */
	OpenMessage(&copy, memcpy(palloc(size), GetBytes(command, size), size),
				size);
	scan->splits = GetSplits(&copy, &scan->nsplits);
	return MakeScanPlan(&scan, 1, PARTITIONING_SOURCE);
}

static Problem *
ReadProblem(CommandKind kind, StringInfo command)
{
	Options	  *options = ReadOptions(command);
	Topology  *topology;
	QueryPlan *plan;

	AlignReading(command);
	topology = ReadTopology(command);
	AlignReading(command);
	if (kind == COMMAND_SUBMIT_PLAN)
		plan = ParsePlan(GetBlock(command, NULL));
	else if (kind == COMMAND_SUBMIT_ITEMS)
		plan = ReadItemsPlan(command);
	else
		plan = ReadPlan(command);
	AlignReading(command);
	return BindPlan(plan, topology, options);
}

Applicant
ReadApplicant(const CommandHeader *header, StringInfo command)
{
	Applicant	  applicant = {header->role, *GetStruct(command, GroupLimits)};
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler query", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);

	applicant.submission =
		(Submission){.problem = ReadProblem(header->kind, command),
					 .context = context,
					 .group = pstrdup(applicant.group.name),
					 .group_weight = applicant.group.weight,
					 .splits_remembered = FINISHED_SPLITS_REMEMBERED};
	MemoryContextSwitchTo(caller);
	return applicant;
}

/* When rows stream, a replicated scan is read anew on each node. */
static int64
CountSplits(const Problem *problem)
{
	int64 count = 0;

	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const ScanInput		*scan = &problem->scans[s];
		const FragmentInput *fragment =
			&problem->fragments[scan->plan->fragment];
		bool everywhere = scan->replicated &&
						  fragment->placement != PLACE_SINGLE &&
						  problem->options->retry_policy == RETRY_NONE;

		count += (int64) scan->splits.units.count *
				 (everywhere ? fragment->permitted->count : 1);
	}
	return count;
}

/* Under task retry, instances also grow in number with the splits. */
static int64
TaskBytes(const Options *options, int64 splits)
{
	return options->retry_policy == RETRY_TASK
			   ? splits / options->max_task_splits * INSTANCE_OVERHEAD
			   : 0;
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

static void
CheckQuota(Quota *quota, const Submission *submission)
{
	int64 splits = CountSplits(submission->problem);
	int64 bytes = MemoryContextMemAllocated(submission->context, true);
	int64 room = CheckRoom(quota, splits, bytes);

	CheckLiveQueries(quota->live.count + 1);
	bytes += InstanceBytes(submission->problem, room);

	/* A private query has only an instance for each bucket. */
	if (submission->own_workers == NULL)
		bytes += TaskBytes(submission->problem->options, splits);
	CheckRoom(quota, splits, bytes);
}

/* An id can be used again by its owner, once its query has ended. */
static void
CheckIdIsFree(Database *database, const pg_uuid_t *id, const Quota *quota)
{
	LiveQuery *query = FindQuery(database, id);

	if (query && (query->quota != quota || query->list == &quota->live))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("query %s already exists", UuidToString(id)));
}

/* Submits the query and gives it an entry, or else does neither. */
static LiveQuery *
EnterQuery(Database *database, const Submission *submission)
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

	*query = (LiveQuery){.id = *id,
						 .database = database,
						 .run = run,
						 .plan = submission->problem->plan,
						 .options = submission->problem->options,
						 .context = submission->context};
	dlist_init(&query->sleepers);
	RuntimeSetQueryOwner(run, query);
	MemoryContextSetParent(query->context, database->context);
	return query;
}

LiveQuery *
StartQuery(Database *database, const Applicant *applicant)
{
	Submission submission = applicant->submission;
	Quota	  *quota = GetQuota(database, applicant->owner);
	Group	  *group = SetGroup(database, &applicant->group);
	LiveQuery *query;

	CheckIdIsFree(database, &submission.problem->options->query_id, quota);
	submission.queued = !applicant->jumps_queue && MustQueue(group);
	CheckQuota(quota, &submission);

	query = EnterQuery(database, &submission);
	query->owner = applicant->owner;
	query->quota = quota;
	query->splits = query->all_splits = CountSplits(submission.problem);
	MoveQuery(query, &quota->live);
	JoinGroup(query, group, submission.queued);
	if (QueryHasEnded(query->run))
		QueryEnded(query->run);
	return query;
}

/* Returns its index. */
static int
GetScan(const LiveQuery *query, int32 scan_id)
{
	for (int s = 0; s < query->plan->nscans; s++)
	{
		if (query->plan->scans[s]->id == scan_id)
			return s;
	}
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		errmsg("query %s has no scan %d", UuidToString(&query->id), scan_id));
}

static void
CheckScanIsOpen(const LiveQuery *query, int scan)
{
	QueryStatus status = GetQueryStatus(query->run);

	if (status.state != QUERY_FAILED && GetScanStatus(query->run, scan).closed)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("scan %d of query %s is closed",
				   query->plan->scans[scan]->id, UuidToString(&query->id)),
			errhint(
				"A scan takes splits if it is marked \"open\", until no_more_splits() is called."));
	if (QueryHasEnded(query->run))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("query %s has ended", UuidToString(&query->id)),
				status.error ? errdetail("It failed: %s.", status.error) : 0);
}

static PathSet *
ScanPaths(LiveQuery *query, int scan)
{
	if (query->paths == NULL)
		query->paths = MemoryContextAllocZero(
			query->context, sizeof(PathSet *) * query->plan->nscans);
	if (query->paths[scan] == NULL)
		query->paths[scan] = MakePathSet(
			query->context, &GetQueryStatus(query->run).problem->scans[scan]);
	return query->paths[scan];
}

static int
AddNewSplits(LiveQuery *query, int scan, InlineSplit *splits, int count)
{
	int	  added = 0;
	int64 bytes = BATCH_OVERHEAD;

	for (int i = 0; i < count; i++)
	{
		if (AddPath(query->paths[scan], splits[i].path))
		{
			bytes += strlen(splits[i].path) + SPLIT_OVERHEAD;
			splits[added++] = splits[i];
		}
	}
	if (added > 0)
	{
		bytes += TaskBytes(query->options, added);
		CheckRoom(query->quota, added, bytes);
		RuntimeAddSplits(query->run, scan, splits, added, RuntimeNow());
		ChargeQuery(query, added, bytes);
	}
	return added;
}

int
AddSplits(LiveQuery *query, int32 scan_id, InlineSplit *splits, int count)
{
	int			 scan = GetScan(query, scan_id);
	PathSet		*paths;
	volatile int added = 0;

	CheckScanIsOpen(query, scan);
	paths = ScanPaths(query, scan);
	PG_TRY();
	{
		added = AddNewSplits(query, scan, splits, count);
	}
	PG_CATCH();
	{
		DropNewPaths(paths);
		PG_RE_THROW();
	}
	PG_END_TRY();
	KeepNewPaths(paths);
	return added;
}

void
CloseScan(LiveQuery *query, int32 scan_id)
{
	int scan = GetScan(query, scan_id);

	if (query->paths && query->paths[scan])
	{
		FreePathSet(query->paths[scan]);
		query->paths[scan] = NULL;
	}
	if (!QueryHasEnded(query->run))
		RuntimeNoMoreSplits(query->run, scan, RuntimeNow());
}
