/*
 * servers.c
 *	  The nodes that an execution uses, and what has become of them.
 */
#include "postgres.h"

#include "execute/servers.h"
#include "remote/settings.h"
#include "runtime/runtime.h"
#include "schedule/bind/eligibility.h"

/* Flags the nodes that have a shard to read. */
static bool *
FindHolders(const Problem *problem)
{
	bool *holders = palloc0(problem->topology->nnodes);

	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const ScanInput *scan = &problem->scans[s];
		const Units		*units = &scan->splits.units;
		const NodeSet	*permitted =
			problem->fragments[scan->plan->fragment].permitted;

		for (uint32 h = units->host_start[0];
			 h < units->host_start[units->count]; h++)
			holders[units->hosts[h]] = true;
		for (int i = 0; scan->external && i < permitted->count; i++)
			holders[permitted->nodes[i]] = true;
	}
	return holders;
}

/* Can the fragment have an instance that no shard ties to a node? */
static bool
HasFreeInstance(const FragmentInput *input)
{
	if (input->needs_all_buckets)
		return true;
	for (int s = 0; s < input->plan->nscans; s++)
	{
		if (!input->scans[s].replicated &&
			input->scans[s].splits.units.count > 0)
			return false;
	}
	return !input->plan->implicit;
}

static bool
NeedsOtherNodes(const Program *program)
{
	for (int f = 0; f < program->problem->plan->nfragments; f++)
	{
		if (!program->stages[f].local &&
			HasFreeInstance(program->stages[f].input))
			return true;
	}
	return false;
}

/*
 * Every holder needs a login, so that whether a role is refused does not depend
 * on where its work happens to go.  Another node is used if it has one.
 */
static Login **
LookUpLogins(const Program *program)
{
	const Topology *topology = program->problem->topology;
	const PlanCall *call = &program->call;
	Login		  **logins = palloc0(sizeof(Login *) * topology->nnodes);
	bool		   *holders = FindHolders(program->problem);
	bool			others = NeedsOtherNodes(program);

	for (int n = 0; n < topology->nnodes; n++)
	{
		const ClusterNode *node = &topology->nodes[n];

		if (!holders[n] && !(others && program->problem->eligible->member[n]))
			continue;
		if (call->authorized || !holders[n])
			logins[n] = FindTableLogin(call->user, node->name, node->server);
		if (!call->authorized && node->id != CALLER_NODE_ID &&
			(holders[n] || logins[n] != NULL))
			logins[n] = LookUpLoginAs(call->user, node->name, node->server);
	}
	return logins;
}

static int
SlotsOfNode(const ClusterNode *node, const Options *options)
{
	return options->connections_per_node > 0
			   ? options->connections_per_node
			   : Min(node->cores, MAX_CONNECTIONS_PER_NODE);
}

/*
 * Buckets already fill a node's cores, so parallel workers gain nothing.  And
 * the cost of a disabled kind of join would set off the JIT.
 */
static List *
NodeSettings(const Program *program)
{
	const QueryPlan *plan = program->problem->plan;
	List			*settings;

	if (program->is_run)
		return program->call.options->caller_settings ? CallerSettingsForText()
													  : StandardSettings();
	settings = AddSetting(CallerSettings(), "jit", "off");
	settings = AddSetting(settings, "max_parallel_workers_per_gather", "0");

	for (int i = 0; SharesSettings(program) && i < plan->fragments->nsettings;
		 i++)
		settings = AddSetting(settings, plan->fragments->settings[i].name,
							  plan->fragments->settings[i].value);
	return settings;
}

void
PrepareServers(Servers *servers, const Program *program)
{
	const Topology *topology = program->problem->topology;
	const Options  *options = program->call.options;
	bool			one_request = IsOneRequest(program);

	servers->program = program;
	servers->share_snapshot = !one_request && !program->is_run;
	servers->logins = LookUpLogins(program);
	servers->families = ChooseServers(topology, options, servers->logins,
									  one_request		? PREFER_PRIMARY
									  : program->is_run ? PREFER_ALL
														: PREFER_ANY);
	servers->slots = palloc0(sizeof(int) * topology->nnodes);
	servers->failures = palloc0(sizeof(Failure *) * topology->nnodes);
	servers->predecessors = palloc(sizeof(NodeIndex) * topology->nnodes);
	for (int n = 0; n < topology->nnodes; n++)
	{
		servers->predecessors[n] = NO_NODE;
		if (topology->nodes[n].id == CALLER_NODE_ID)
			servers->slots[n] = 1;
		else if (ServerIsChosen(servers->families, n))
			servers->slots[n] = SlotsOfNode(&topology->nodes[n], options);
	}
}

void
ConnectServers(Servers *servers)
{
	const Program *program = servers->program;
	List		  *logins = NIL;

	servers->fanout =
		CreateFanout(program->call.options, NodeSettings(program));
	if (!servers->share_snapshot)
		return;
	for (int n = 0; n < program->problem->topology->nnodes; n++)
	{
		if (servers->slots[n] > 0 && servers->logins[n] != NULL)
			logins = lappend(logins, servers->logins[n]);
	}
	ReserveNodes(servers->fanout, logins);
}

void
DisconnectServers(Servers *servers)
{
	if (servers->fanout != NULL)
		CloseFanout(servers->fanout);
	servers->fanout = NULL;
}

void
LeaveNodeForFamily(Servers *servers, NodeIndex node)
{
	const Problem *problem = servers->program->problem;
	NodeIndex	   next;

	if (!ServerIsChosen(servers->families, node))
		return;
	next = ReplaceServer(servers->families, node);
	if (next == NO_NODE || servers->slots[next] > 0)
		return;
	servers->slots[node] = 0;
	servers->slots[next] =
		SlotsOfNode(&problem->topology->nodes[next], problem->options);
	servers->predecessors[next] = node;
	servers->slots_changed = true;
}

void
LoseNode(Servers *servers, NodeIndex node, const Failure *failure)
{
	if (servers->failures[node] != NULL)
		return;
	ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("node \"%s\" failed: %s", servers->logins[node]->node_name,
				   failure->message),
			errdetail("Its buckets go to other replicas, if there are any."));
	LeaveNodeForFamily(servers, node);
	servers->failures[node] = failure;
	servers->slots[node] = 0;
	servers->slots_changed = true;
}

/* Finds a shard of the work that failed.  Returns its source, or NULL. */
static const Source *
FindFailedShard(const Program *program, const Progress *progress, int *shard)
{
	const PlanFragment *fragment;

	if (progress->failed_fragment == UNKNOWN)
		return NULL;
	fragment = program->stages[progress->failed_fragment].plan;
	for (int s = 0; s < fragment->nscans; s++)
	{
		const Source	*source = &program->sources[fragment->scans[s]->index];
		const ScanInput *scan = source->scan;

		for (int i = 0; i < source->ntables && !scan->replicated; i++)
		{
			*shard = ShardOfSplit(scan, source->tables[i].split);
			if (progress->failed_bucket != UNKNOWN
					? SplitBucket(&scan->map->shards, *shard) ==
						  progress->failed_bucket
					: progress->failed_split.scan == UNKNOWN ||
						  (progress->failed_split.scan == scan->plan->index &&
						   progress->failed_split.shard_id ==
							   source->tables[i].shard_id))
				return source;
		}
	}
	return NULL;
}

/* Appends a sentence on each node that failed; with a map, only the shard's. */
static int
AppendFailures(StringInfo detail, const Servers *servers, const ShardMap *map,
			   int shard)
{
	const Topology *topology = servers->program->problem->topology;
	int				count = 0;

	for (int n = 0; n < topology->nnodes; n++)
	{
		const char *why = servers->failures[n]
							  ? servers->failures[n]->message
							  : WhyServerIsUnfit(servers->families, n);

		if (why == NULL ||
			(map != NULL && !NodeCanReadShard(&topology->nodes[n], map, shard)))
			continue;
		appendStringInfo(detail, "%sNode \"%s\" failed: %s.",
						 detail->len > 0 ? "\n" : "", topology->nodes[n].name,
						 why);
		count++;
	}
	return count;
}

/* Raises an error, unless we know of no failure among the shard's replicas. */
static void
BlameReplicas(const Servers *servers, const ShardMap *map, int shard)
{
	const Problem *problem = servers->program->problem;
	int32		   bucket = SplitBucket(&map->shards, shard);
	StringInfoData detail;

	initStringInfo(&detail);
	AppendWhyReplicasAreOut(&detail, problem->topology, problem->options, map,
							shard);
	if (AppendFailures(&detail, servers, map, shard) > 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				bucket == UNKNOWN
					? errmsg("could not read relation \"%s\"", map->name)
					: errmsg("could not read bucket %d of relation \"%s\"",
							 bucket, map->name),
				errdetail_internal("%s", detail.data));
}

static bool
HasServerInUse(const Servers *servers, const Units *splits, int split)
{
	for (uint32 h = splits->host_start[split];
		 h < splits->host_start[split + 1]; h++)
	{
		if (servers->slots[splits->hosts[h]] > 0)
			return true;
	}
	return false;
}

void
RequireServers(const Servers *servers)
{
	const Problem *problem = servers->program->problem;

	for (int s = 0; s < problem->plan->nscans; s++)
	{
		const ScanInput *scan = &problem->scans[s];

		for (int i = 0; i < scan->splits.units.count && !scan->external; i++)
		{
			if (!HasServerInUse(servers, &scan->splits.units, i))
				BlameReplicas(servers, scan->map, ShardOfSplit(scan, i));
		}
	}
}

void
RaiseLostWork(const Servers *servers, const Progress *progress)
{
	int			   shard = 0;
	const Source  *source = FindFailedShard(servers->program, progress, &shard);
	StringInfoData detail;

	initStringInfo(&detail);
	if (source != NULL)
		BlameReplicas(servers, source->scan->map, shard);
	else if (AppendFailures(&detail, servers, NULL, 0) > 0)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg_internal("%s", progress->error),
				errdetail_internal("%s", detail.data));

	/* Only the runtime knows of nodes taken out since the call began. */
	ereport(ERROR, errcode(progress->sqlerrcode),
			errmsg_internal("%s", progress->error));
}
