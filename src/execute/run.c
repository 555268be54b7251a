/*
 * run.c
 *	  Being the worker of a private query: each lease becomes a request.
 *
 * The live runtime decides everything about where a bucket runs, at first and
 * after a failure.  This file does as it is told and reports what happened.
 */
#include "postgres.h"

#include "nodes/bitmapset.h"
#include "utils/memutils.h"

#include "execute/bucket_query.h"
#include "remote/fanout.h"
#include "remote/settings.h"
#include "execute/run.h"
#include "schedule/bind/eligibility.h"
#include "service/backend/client.h"

/* Stands for an error that there was no chance to copy. */
static const ErrorData unknown_error = {.sqlerrcode = ERRCODE_QUERY_CANCELED,
										.message = "query was canceled"};

typedef struct Run
{
	const BucketQuery *query;
	const Topology	  *topology;
	const Options	  *options;
	const char *const *params;
	int				   nparams;
	Spool			  *spool;

	/* By NodeIndex */
	Login **logins;	  /* NULL for a node that can get no lease */
	int	   *slots;	  /* connections to use */
	char  **failures; /* how the node was lost, or NULL */

	PrivateQuery	 live;
	Fanout			*fanout;
	int				 nattempts; /* started so far */
	Bitmapset		*done;		/* buckets whose rows are kept */
	int				 remaining; /* the number of the others */
	const ErrorData *error;		/* NULL once all is done */
	MemoryContext	 scratch; /* reset once the last leases have been started */
} Run;

typedef struct Attempt
{
	Request		request; /* first, so that one pointer serves for both */
	Run		   *run;
	BucketLease lease;
	int			number; /* for the spool */
} Attempt;

static void
PrepareNode(Run *run, NodeIndex index)
{
	const ClusterNode *node = &run->topology->nodes[index];
	int				   connections = run->options->connections_per_node;

	if (run->logins[index] != NULL || WhyNodeIsOut(node, run->options) != NULL)
		return;
	run->logins[index] = LookUpLogin(node->name, node->server);
	run->slots[index] = connections > 0
							? connections
							: Min(node->cores, MAX_CONNECTIONS_PER_NODE);
}

/*
 * Look up the login to every node that might be used, so that whether a role is
 * refused does not depend on where its buckets happen to go.
 */
static void
PrepareNodes(Run *run)
{
	const Topology *topology = run->topology;

	run->logins = palloc0(sizeof(Login *) * topology->nnodes);
	run->slots = palloc0(sizeof(int) * topology->nnodes);
	run->failures = palloc0(sizeof(char *) * topology->nnodes);
	for (int i = 0; i < topology->nmaps; i++)
	{
		const ShardMap *map = topology->maps[i];

		for (int n = 0; n < (map->external ? topology->nnodes : map->nnodes);
			 n++)
		{
			NodeIndex node =
				map->external ? n : FindNodeById(topology, map->node_ids[n]);

			if (node != NO_NODE)
				PrepareNode(run, node);
		}
	}
}

static void
ReceiveRows(Request *request, const PGresult *rows)
{
	Attempt *attempt = (Attempt *) request;

	SpoolRows(attempt->run->spool, attempt->number, request->login->node_name,
			  rows);
}

static void
StartAttempt(Run *run, const BucketLease *lease)
{
	Attempt		 *attempt = palloc0(sizeof(Attempt));
	MemoryContext outer = MemoryContextSwitchTo(run->scratch);
	char		 *sql = BucketSql(run->query, lease->bucket, lease->node);

	MemoryContextSwitchTo(outer);
	attempt->run = run;
	attempt->lease = *lease;
	attempt->number = run->nattempts++;
	attempt->request.login = run->logins[lease->node];
	attempt->request.sql = pstrdup(sql);
	attempt->request.receive_rows = ReceiveRows;
	attempt->request.params = run->params;
	attempt->request.nparams = run->nparams;
	StartRequest(run->fanout, &attempt->request);
}

/*
 * Free an attempt that has ended, and return what to report of it.
 *
 * When an operator takes a node out, the runtime leases its running buckets
 * again.  So a bucket can have two attempts, and the first to succeed counts.
 */
static BucketReport
EndAttempt(Run *run, Attempt *attempt)
{
	Request *request = &attempt->request;
	char	*message =
		   request->failure ? pstrdup(request->failure->message) : NULL;
	BucketReport report = {attempt->lease.id, message};
	char	   **failure = &run->failures[attempt->lease.node];
	int			 bucket = Max(attempt->lease.bucket, 0);

	if (request->failure != NULL && !NodeIsLost(request->failure))
		RaiseFailure(request->failure, request->login->node_name, request->sql);
	if (bms_is_member(bucket, run->done))
		report.error = NULL;
	else if (request->failure == NULL)
	{
		KeepAttempt(run->spool, attempt->number);
		run->done = bms_add_member(run->done, bucket);
		run->remaining--;
	}

	if (request->failure != NULL && *failure == NULL)
	{
		*failure = message;
		ereport(
			WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("node \"%s\" failed: %s", request->login->node_name,
				   *failure),
			errdetail("Its buckets go to other replicas, if there are any."));
	}
	pfree(unconstify(char *, request->sql));
	pfree(attempt);
	return report;
}

/* The relation that errors name a bucket by: the first that it is part of. */
static int
RelationOfBucket(const Run *run, int32 bucket)
{
	for (int i = 0; i < run->topology->nmaps; i++)
	{
		if (run->topology->maps[i]->distribution == DISTRIBUTION_HASH &&
			FirstShardOfBucket(run->query, i, bucket) >= 0)
			return i;
	}
	return 0;
}

/* Say what became of each node that has the bucket. */
static void
RaiseLostBucket(const Run *run, int32 bucket)
{
	int				relation = RelationOfBucket(run, bucket);
	const ShardMap *map = run->topology->maps[relation];
	int				shard = FirstShardOfBucket(run->query, relation, bucket);
	int				nfailed = 0;
	StringInfoData	detail;

	initStringInfo(&detail);
	if (shard >= 0)
		AppendWhyReplicasAreOut(&detail, run->topology, run->options, map,
								shard);
	for (int n = 0; n < run->topology->nnodes; n++)
	{
		const ClusterNode *node = &run->topology->nodes[n];

		if (run->failures[n] == NULL ||
			(shard >= 0 && !NodeCanReadShard(node, map, shard)))
			continue;
		appendStringInfo(&detail, "%sNode \"%s\" failed: %s.",
						 detail.len > 0 ? "\n" : "", node->name,
						 run->failures[n]);
		nfailed++;
	}
	/* Only the runtime knows of nodes taken out since the call began. */
	if (nfailed == 0 && run->live.error != NULL)
		ereport(ERROR, errcode(run->live.sqlerrcode),
				errmsg_internal("%s", run->live.error));

	ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			bucket == UNKNOWN
				? errmsg("could not read relation \"%s\"", map->name)
				: errmsg("could not read bucket %d of relation \"%s\"", bucket,
						 map->name),
			errdetail_internal("%s", detail.data),
			nfailed >= run->options->max_attempts
				? errhint("The option max_attempts is %d.",
						  run->options->max_attempts)
				: 0);
}

/* Act on the runtime's last answer. */
static void
StartLeases(Run *run)
{
	const PrivateQuery *live = &run->live;

	if (live->has_failed_bucket)
		RaiseLostBucket(run, live->failed_bucket);
	if (live->error != NULL)
		ereport(ERROR, errcode(live->sqlerrcode),
				errmsg_internal("%s", live->error));

	for (int i = 0; i < live->nleases; i++)
		StartAttempt(run, &live->leases[i]);
	MemoryContextReset(run->scratch);
}

/* Waits for attempts to end and reports them.  False once all is done. */
static bool
ReportAttempts(Run *run)
{
	List		 *ended = AwaitRequests(run->fanout, DT_NOEND);
	BucketReport *reports = MemoryContextAlloc(
		run->scratch, sizeof(BucketReport) * list_length(ended));
	int			  nreports = 0;
	MemoryContext outer;
	ListCell	 *cell;

	foreach(cell, ended)
		reports[nreports++] = EndAttempt(run, lfirst(cell));
	list_free(ended);

	/* Closing the query reports the last ones, which saves a round trip. */
	if (run->remaining == 0)
		return false;
	if (nreports == 0)
		elog(ERROR, "%d buckets are unfinished, but none is leased",
			 run->remaining);

	outer = MemoryContextSwitchTo(run->scratch);
	AdvancePrivateQuery(&run->live, reports, nreports);
	MemoryContextSwitchTo(outer);
	return true;
}

/* Leaves in run->error what the views are to say of the call. */
static void
RunBuckets(Run *run)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		run->remaining = run->live.unfinished;
		do
			StartLeases(run);
		while (ReportAttempts(run));
		run->error = NULL;
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		run->error = CopyErrorData();
		PG_RE_THROW();
	}
	PG_END_TRY();
}

void
RunOnNodes(const char *query, const char *const *params, int nparams,
		   const Options *options, Spool *spool)
{
	Run *run = palloc0(sizeof(Run));

	run->query = BindBucketQuery(query);
	run->topology = run->query->topology;
	run->options = options;
	run->params = params;
	run->nparams = nparams;
	run->spool = spool;
	run->error = &unknown_error;
	run->fanout = CreateFanout(options, StandardSettings());
	run->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler leases", ALLOCSET_DEFAULT_SIZES);
	CheckNodeNames(run->topology, options);
	PrepareNodes(run);

	PG_TRY();
	{
		OpenPrivateQuery(&run->live, run->topology, options, run->slots);
		RunBuckets(run);
	}
	PG_FINALLY();
	{
		CloseFanout(run->fanout);
		ClosePrivateQuery(&run->live, run->error);
	}
	PG_END_TRY();
}
