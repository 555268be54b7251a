/*
 * check.c
 *	  What the workers compute, and what must hold of it.
 */
#include "postgres.h"

#include "chaos.h"
#include "common/hash.h"

void
Violation(const char *what)
{
	ereport(ERROR, errmsg("at %.3f s: %s",
						  (double) world.clock.now / NS_PER_SECOND, what));
}

void
Saw(const char *what)
{
	world.seen = list_append_unique_ptr(world.seen, unconstify(char *, what));
}

/* A position in world.nodes. */
int
NodeOfAttempt(const AttemptStatus *attempt)
{
	const Topology *topology = GetQueryStatus(attempt->query).problem->topology;

	return (int) topology->nodes[attempt->node].id - 1;
}

static TestSplit *
TestSplitOf(TestQuery *query, const Split *split)
{
	return &query->splits[atoi(SplitPath(split->columns, split->position))];
}

static const ScanInput *
ScanOf(const TestQuery *query, const TestSplit *split)
{
	return &query->problem->scans[split->scan->index];
}

/* The TestSplits that the attempt reads, other than replicated ones. */
List *
SplitsOfAttempt(Attempt *attempt)
{
	AttemptStatus status = GetAttemptStatus(attempt);
	TestQuery	 *query = QueryOwner(status.query);
	Task		  task = {status.split.scan != NULL, &status.split};
	List		 *splits = NIL;

	if (query->options.retry_policy == RETRY_TASK)
		task = GetTask(attempt);
	for (int i = 0; i < task.nsplits; i++)
	{
		TestSplit *split = TestSplitOf(query, &task.splits[i]);

		Check(split->hosts & 1U << NodeOfAttempt(&status),
			  "split %s is read where it is not", split->split.path);
		if (!task.splits[i].scan->replicated)
			splits = lappend(splits, split);
	}
	return splits;
}

/* Adds how often each row is in the fragment's output, by the plan alone. */
static void
CountRows(const TestQuery *query, int fragment, uint8 *count)
{
	const PlanFragment *plan = &query->plan->fragments[fragment];

	for (int s = 0; s < query->nsplits; s++)
	{
		const ScanInput *scan = ScanOf(query, &query->splits[s]);

		for (int r = 0; r < ROWS_PER_SPLIT; r++)
			count[s * ROWS_PER_SPLIT + r] +=
				scan->plan->fragment == fragment && !scan->replicated;
	}
	for (int e = 0; e < plan->nexchanges; e++)
	{
		if (plan->exchanges[e]->kind != EXCHANGE_BROADCAST)
			CountRows(query, plan->exchanges[e]->from[0], count);
	}
}

static void
MergeDigest(Output *into, int fragment, uint64 digest)
{
	Check(digest == 0 || into->digests[fragment] == 0 ||
			  into->digests[fragment] == digest,
		  "two versions of the output of fragment index %d meet", fragment);
	into->digests[fragment] |= digest;
}

/*
 * Checks that the fragment's accepted outputs have each of its rows, as often
 * as they should, and that they agree on what they read.  Returns those
 * outputs.
 */
static List *
ReadFragment(TestQuery *query, int fragment, Output *reader)
{
	uint8  missing[MOST_ROWS] = {0};
	uint64 digest = 0;
	List  *outputs = NIL;

	CountRows(query, fragment, missing);
	for (int i = 0; i < GetFragmentStatus(query->run, fragment).ninstances; i++)
	{
		InstanceStatus instance = GetInstanceStatus(query->run, fragment, i);
		Output		  *output;

		if (!instance.is_sender)
			continue;
		output = AttemptOwner(instance.accepted);
		outputs = lappend(outputs, output);
		digest += output->digests[fragment];
		for (int f = fragment + 1; f < query->plan->nfragments; f++)
			MergeDigest(reader, f, output->digests[f]);
		for (int r = 0; r < query->nsplits * ROWS_PER_SPLIT; r++)
			missing[r] -= output->count[r];
	}
	MergeDigest(reader, fragment, digest);
	for (int r = 0; r < query->nsplits * ROWS_PER_SPLIT; r++)
		Check(missing[r] == 0, "fragment index %d has row %d %+d times",
			  fragment, r, -(int8) missing[r]);
	return outputs;
}

static bool
ReadsPartition(const Task *task, int32 partition)
{
	return bsearch(&partition, task->partitions, task->npartitions,
				   sizeof(int32), CompareInt32) != NULL;
}

static void
ReadExchange(TestQuery *query, const PlanExchange *exchange, const Task *task,
			 Output *reader)
{
	List	 *inputs = ReadFragment(query, exchange->from[0], reader);
	ListCell *cell;

	reader->inputs = list_concat(reader->inputs, inputs);
	foreach(cell, inputs)
	{
		const Output *input = lfirst(cell);

		Check(!input->destroyed, "an input was lost with node %d", input->node);
		for (int r = 0; r < query->nsplits * ROWS_PER_SPLIT &&
						exchange->kind != EXCHANGE_BROADCAST;
			 r++)
		{
			if (exchange->kind == EXCHANGE_GATHER ||
				ReadsPartition(task, input->partition[r]))
				reader->count[r] += input->count[r];
		}
	}
}

/*
 * Unless its fragment is deterministic, each attempt deals its rows to the
 * partitions in another way, and has a digest of its own.  Otherwise these
 * depend only on its rows and on what it read.
 */
static void
WriteOutput(const TestQuery *query, Output *output, const PlanFragment *plan,
			const Task *task)
{
	uint64 salt = plan->deterministic ? 0 : pg_prng_uint64(&world.random);

	for (int f = plan->index + 1; f < MOST_FRAGMENTS; f++)
		salt += output->digests[f];
	for (int r = 0; r < query->nsplits * ROWS_PER_SPLIT; r++)
	{
		uint64 hash = output->count[r] > 0 ? MixPair(salt + plan->index, r) : 0;

		output->partition[r] = hash % task->output_partitions;
		output->digests[plan->index] += output->count[r] * hash;
	}
}

static Output *
Compute(TestQuery *query, Attempt *attempt, List *splits)
{
	AttemptStatus		status = GetAttemptStatus(attempt);
	const PlanFragment *plan = &query->plan->fragments[status.fragment];
	Task				task = GetTask(attempt);
	Output			   *output = palloc0(sizeof(Output));
	ListCell		   *cell;

	output->node = NodeOfAttempt(&status);
	output->id =
		GetInstanceStatus(query->run, status.fragment, status.instance).id;
	foreach(cell, splits)
	{
		const TestSplit *split = lfirst(cell);

		Check(!query->problem->fragments[status.fragment].bucketed ||
				  ReadsPartition(&task, split->split.bucket),
			  "split %s is read apart from its bucket", split->split.path);
		for (int r = 0; r < ROWS_PER_SPLIT; r++)
			output->count[(split - query->splits) * ROWS_PER_SPLIT + r]++;
	}
	for (int e = 0; e < plan->nexchanges; e++)
		ReadExchange(query, plan->exchanges[e], &task, output);
	WriteOutput(query, output, plan, &task);
	return output;
}

/* Under "none": have all the fragment's splits finished, on its senders? */
static void
CheckSplitsFinished(const TestQuery *query, int fragment, int failed)
{
	for (int s = 0; s < query->nsplits; s++)
	{
		const TestSplit *split = &query->splits[s];
		const ScanInput *scan = ScanOf(query, split);

		if (scan->plan->fragment != fragment || scan->replicated)
			continue;
		Check(split->finishes == 1 || failed-- > 0,
			  "split %d finished %d times", s, split->finishes);
		Check(split->finishes == 0 ||
				  GetInstanceStatus(query->run, fragment, split->instance)
					  .is_sender,
			  "split %d finished on an instance that is no sender", s);
	}
}

static bool
NodeIsUp(const TestQuery *query, int node, NodeState worst)
{
	if (node >= world.nnodes ||
		(query->has_own_workers && query->own_workers[node] == 0))
		return false;
	if (query->has_own_workers && world.nodes[node].state == NODE_DOWN)
		return query->problem->topology->nodes[node].state <= worst;
	return world.nodes[node].state <= worst;
}

/* A receiver's first lease lists all its senders, unless they may grow. */
static void
TellSenders(TestQuery *query, int fragment)
{
	FragmentStatus sender = GetFragmentStatus(query->run, fragment);

	if (query->senders_told[fragment] == 0 && !sender.growing)
		query->senders_told[fragment] = sender.ninstances;
}

/* A worker has just taken the attempt. */
void
CheckTake(Attempt *attempt)
{
	AttemptStatus		status = GetAttemptStatus(attempt);
	TestQuery		   *query = QueryOwner(status.query);
	const PlanFragment *plan = &query->plan->fragments[status.fragment];
	List			   *splits = SplitsOfAttempt(attempt);
	Output			   *output;
	ListCell		   *cell;

	elog(DEBUG1,
		 "%.3f: node %d takes instance %d of fragment %d, attempt %d (%s)",
		 (double) world.clock.now / NS_PER_SECOND, NodeOfAttempt(&status),
		 status.instance, plan->id, status.number,
		 AttemptReasonNames[status.reason]);
	Saw(AttemptReasonNames[status.reason]);
	Check(GetQueryStatus(query->run).state != QUERY_QUEUED,
		  "a queued query runs");
	Check(NodeIsUp(query, NodeOfAttempt(&status), NODE_DRAINING),
		  "a lost node got work");
	foreach(cell, splits)
		Check(((TestSplit *) lfirst(cell))->not_before <= world.clock.now,
			  "a retry did not wait");
	if (query->options.retry_policy == RETRY_NONE)
	{
		for (int e = 0; e < plan->nexchanges && status.split.scan == NULL; e++)
			CheckSplitsFinished(query, plan->exchanges[e]->from[0], 0);
		for (int e = 0; e < plan->nexchanges; e++)
			TellSenders(query, plan->exchanges[e]->from[0]);
		return;
	}

	/* An attempt that goes on after a yield must be told the same inputs. */
	output = Compute(query, attempt, splits);
	if (status.owner)
	{
		List *before = ((Output *) status.owner)->inputs;

		Check(list_length(before) == list_length(output->inputs) &&
				  list_difference_ptr(before, output->inputs) == NIL,
			  "an attempt's inputs changed");
		return;
	}
	query->outputs = lappend(query->outputs, output);
	RuntimeSetAttemptOwner(attempt, output);
}

/* A worker is about to report the attempt as finished. */
void
CheckFinish(Attempt *attempt)
{
	AttemptStatus status = GetAttemptStatus(attempt);
	TestQuery	 *query = QueryOwner(status.query);
	List		 *splits = SplitsOfAttempt(attempt);
	TestSplit	 *split;

	if (query->options.retry_policy == RETRY_TASK || splits == NIL)
		return;
	split = linitial(splits);
	Check(split->finishes++ == 0, "split %s finished twice", split->split.path);
	split->instance = status.instance;
	Check(status.instance < query->senders_told[status.fragment] ||
			  query->senders_told[status.fragment] == 0 || query->met_loss ||
			  query->options.node_silence > 0,
		  "a sender was added behind its receiver's back");
	for (TestSplit *other = query->splits;
		 other < query->splits + query->nsplits; other++)
		Check(other->finishes == 0 || other->instance == split->instance ||
				  split->split.bucket == UNKNOWN ||
				  other->split.bucket != split->split.bucket ||
				  ScanOf(query, other)->plan->fragment != status.fragment,
			  "bucket %d was read by two instances", split->split.bucket);
}

/* The nodes that can read all the splits of the unit that the query blames. */
static uint32
HostsOfBlamed(TestQuery *query, const QueryStatus *status)
{
	Placement placement =
		status->problem->fragments[status->failed_fragment].placement;
	uint32 hosts = ~0U;

	for (TestSplit *split = query->splits;
		 split < query->splits + query->nsplits; split++)
	{
		const ScanInput *scan = ScanOf(query, split);

		if (scan->plan->fragment == status->failed_fragment &&
			(scan->replicated || placement == PLACE_SINGLE ||
			 (status->failed_split.scan
				  ? split == TestSplitOf(query, &status->failed_split)
				  : status->failed_bucket != UNKNOWN &&
						split->split.bucket == status->failed_bucket)))
			hosts &= split->hosts;
	}
	return hosts;
}

/* Under "none" an instance that reads an exchange cannot follow its splits. */
static void
CheckNoNodeIsLeft(TestQuery *query, const QueryStatus *status)
{
	bool   streams = query->options.retry_policy == RETRY_NONE;
	int64  silence = query->options.node_silence * NS_PER_MS;
	uint32 hosts = HostsOfBlamed(query, status) & ~query->barred;

	const PlanFragment *plan = &query->plan->fragments[status->failed_fragment];

	if (streams && (plan->nexchanges > 0 || IsMulticastProducer(plan)))
		return;
	for (int n = 0; n < MOST_NODES; n++)
		Check(!(hosts & 1U << n) ||
				  !NodeIsUp(query, n, streams ? NODE_ACTIVE : NODE_DRAINING) ||
				  (silence > 0 &&
				   world.called_at[n] + silence <= world.clock.now),
			  "node %d could have saved a query: %s", n, status->error);
}

static void
CheckFailure(TestQuery *query, const QueryStatus *status)
{
	int most = query->options.max_attempts;

	if (strstr(status->error, "no node is left"))
	{
		Saw("no node left");
		CheckNoNodeIsLeft(query, status);
	}
	else if (strstr(status->error, "jobs failed"))
	{
		Saw("bad jobs");
		Check(query->failures[0] >= most * atoi(status->error),
			  "jobs had attempts left");
		if (query->options.retry_policy == RETRY_NONE)
			CheckSplitsFinished(query, 0, atoi(status->error));
	}
	else if (strstr(status->error, "failed after"))
	{
		Saw("no attempt left");
		Check((status->failed_split.scan
				   ? TestSplitOf(query, &status->failed_split)->failures
				   : query->failures[status->failed_fragment]) >= most ||
				  (status->failed_split.scan &&
				   status->failed_split.scan->replicated),
			  "attempts were left: %s", status->error);
	}
	else
		Check(status->error_code == ERRCODE_QUERY_CANCELED ||
				  (query->options.retry_policy == RETRY_NONE &&
				   strstr(status->error, "cannot move") &&
				   (query->met_loss || query->options.node_silence > 0)),
			  "a query failed for no reason: %s", status->error);
}

/* The query has just ended. */
void
CheckEnd(TestQuery *query)
{
	QueryStatus status = GetQueryStatus(query->run);
	List	   *results;
	ListCell   *cell;

	Check(status.unfinished == 0, "work outlived its query");
	if (status.state == QUERY_FAILED)
	{
		CheckFailure(query, &status);
		return;
	}
	if (query->options.retry_policy == RETRY_NONE)
	{
		Saw("finished streaming");
		for (int f = 0; f < query->plan->nfragments; f++)
			CheckSplitsFinished(query, f, 0);
		return;
	}
	Saw(query->met_loss ? "finished despite a loss" : "finished");
	results = ReadFragment(query, 0, palloc0(sizeof(Output)));
	foreach(cell, results)
		Check(!((Output *) lfirst(cell))->destroyed,
			  "a result was lost with its node");
}
