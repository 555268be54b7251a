/*
 * simulator.c
 *	  The main loop of a simulation, and the coming and going of its queries.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/hash.h"
#include "simulator/simulation.h"

#define MAX_RUNNING_GB 1

/* What a running query takes for each node, even one that it does not use. */
#define LEAST_BYTES_PER_NODE INT64CONST(60)

typedef struct Failure
{
	Event			  event;
	Simulation		 *simulation;
	const NodeChange *change;
} Failure;

static void
ReadFragment(SimulatedFragment *fragment, const RunQuery *run)
{
	FragmentStatus status = GetFragmentStatus(run, fragment->plan->index);

	fragment->ninstances = status.ninstances;
	fragment->growing = status.growing;
}

static void
NoteChange(RunQuery *run, int index)
{
	SimulatedQuery	  *query = QueryOwner(run);
	SimulatedFragment *fragment = &query->fragments[index];

	ReadFragment(fragment, run);
	if (!fragment->changed)
		dlist_push_tail(&query->simulation->changed, &fragment->link);
	fragment->changed = true;
}

static void
FollowChange(dlist_node *link)
{
	SimulatedFragment *fragment =
		dlist_container(SimulatedFragment, link, link);
	SimulatedQuery *query = fragment->query;
	Observer	   *observer = query->simulation->observer;
	RunState state = GetFragmentStatus(query->run, fragment->plan->index).state;

	fragment->changed = false;
	if (observer->fragment_moved && state != fragment->observed)
		observer->fragment_moved(observer, &query->record, fragment->plan->id,
								 state, query->simulation->clock.now);
	fragment->observed = state;
	if (query->channels && !QueryHasEnded(query->run))
		ReviewChannels(fragment);
}

static void
NoteEnd(RunQuery *run)
{
	SimulatedQuery *query = QueryOwner(run);

	dlist_push_tail(&query->simulation->ended, &query->link);
}

static void
RecordEnd(SimulatedQuery *query, QueryState state, const char *error)
{
	Observer *observer = query->simulation->observer;

	query->record.state = state;
	query->record.error = error;
	query->record.end = query->simulation->clock.now;
	if (observer->query_ended)
		observer->query_ended(observer, &query->record);
}

static SimulatedGroup *
GroupOf(const SimulatedQuery *query)
{
	return &query->simulation->groups[query->given->group];
}

static const WorkloadGroup *
LimitsOf(const SimulatedQuery *query)
{
	return &query->simulation->workload->groups[query->given->group];
}

static void
JoinGroup(SimulatedQuery *query)
{
	SimulatedGroup *group = GroupOf(query);

	group->queued += query->queued;
	group->running += !query->queued;
	if (query->queued)
		dlist_push_tail(&group->queue, &query->queue_link);
}

static void
LeaveGroup(SimulatedQuery *query)
{
	SimulatedGroup *group = GroupOf(query);

	group->queued -= query->queued;
	group->running -= !query->queued;
	if (query->queued)
		dlist_delete(&query->queue_link);
}

/* Starts the next in line, if the query that has ended has made room. */
static void
AdmitSuccessor(const SimulatedQuery *ended)
{
	SimulatedQuery *next;

	if (ended->queued || GroupOf(ended)->queued == 0)
		return;
	next =
		dlist_head_element(SimulatedQuery, queue_link, &GroupOf(ended)->queue);
	LeaveGroup(next);
	next->queued = false;
	JoinGroup(next);
	RuntimeAdmit(next->run, next->simulation->clock.now);
}

static void
ForgetQuery(dlist_node *link)
{
	SimulatedQuery *query = dlist_container(SimulatedQuery, link, link);
	QueryStatus		status = GetQueryStatus(query->run);

	CancelEvent(&query->simulation->clock, &query->event);
	StopListings(query);
	query->simulation->size -= query->size;
	query->record.most_splits_held = status.most_splits_held;
	RecordEnd(query, status.state, status.error);
	MemoryContextDelete(query->context);
	query->run = NULL;
	LeaveGroup(query);
	AdmitSuccessor(query);
}

/*
 * Does all that follows from an event without taking time.  A query is
 * forgotten only when no other note can refer to it.
 */
static void
CatchUp(Simulation *simulation)
{
	for (;;)
	{
		RunNode *node;

		RuntimeAdvance(simulation->runtime, simulation->clock.now);
		if (!dlist_is_empty(&simulation->revoked))
			RecordRevoked(dlist_pop_head_node(&simulation->revoked));
		else if (!dlist_is_empty(&simulation->changed))
			FollowChange(dlist_pop_head_node(&simulation->changed));
		else if (!dlist_is_empty(&simulation->resumed))
			ResumeListing(dlist_pop_head_node(&simulation->resumed));
		else if (!dlist_is_empty(&simulation->ended))
			ForgetQuery(dlist_pop_head_node(&simulation->ended));
		else if ((node = RuntimeNextReadyNode(simulation->runtime)) != NULL)
			FillRunners(node);
		else
			break;
	}
}

/* Catching up, which follows every event, is all that an alarm is for. */
static void
Ring(Event *event)
{
}

static void
SetAlarm(Simulation *simulation)
{
	Event *alarm = &simulation->alarm;
	int64  deadline = RuntimeNextDeadline(simulation->runtime);

	if (deadline == NEVER || (alarm->pending && alarm->time <= deadline))
		return;
	CancelEvent(&simulation->clock, alarm);
	ScheduleEvent(&simulation->clock, alarm, deadline - simulation->clock.now,
				  Ring);
}

static void
TimeOut(Event *event)
{
	RuntimeFailQuery(((SimulatedQuery *) event)->run, ERRCODE_QUERY_CANCELED,
					 "the query timed out", event->time);
}

/* Binds the query's plan to the nodes as they are now, and starts it. */
static void
Submit(SimulatedQuery *query)
{
	Simulation			*simulation = query->simulation;
	const WorkloadQuery *given = query->given;
	Topology			*topology = palloc(sizeof(Topology));
	Options				*options = palloc(sizeof(Options));
	Submission			 submission = {.context = CurrentMemoryContext,
									   .owner = query,
									   .group = given->options.resource_group,
									   .group_weight = LimitsOf(query)->weight,
									   .queued = query->queued,
									   .lists_lazily = true,
									   .attempt_owner_size = sizeof(Progress),
									   .reports_buffers = true};
	int					 nfragments = given->plan->nfragments;

	*topology = *given->topology;
	if (simulation->nodes_changed)
	{
		size_t size = sizeof(ClusterNode) * topology->nnodes;

		topology->nodes = memcpy(palloc(size), simulation->nodes, size);
	}

	/* Real queries draw their own seeds, however alike their plans are. */
	*options = given->options;
	if (!given->own_seed && query->record.number > 0)
		options->seed = (int64) MixPair(options->seed, query->record.number);

	query->context = CurrentMemoryContext;
	query->fragments = palloc(sizeof(SimulatedFragment) * nfragments);
	for (int f = 0; f < nfragments; f++)
		query->fragments[f] = (SimulatedFragment){
			query, &given->plan->fragments[f], &given->costs[f]};
	query->problem = submission.problem =
		BindPlan(given->plan, topology, options);
	query->run =
		RuntimeSubmit(simulation->runtime, &submission, simulation->clock.now);
	for (int f = 0; f < nfragments; f++)
		ReadFragment(&query->fragments[f], query->run);
}

static void
NameQueryInError(void *argument)
{
	errcontext("query at %s of the workload",
			   ((const SimulatedQuery *) argument)->given->path);
}

/*
 * A plan that cannot be placed is the caller's mistake, unless a failure in the
 * workload took its nodes away.  That is a result: the query fails.
 */
static void
TrySubmit(SimulatedQuery *query)
{
	Simulation	 *simulation = query->simulation;
	MemoryContext context = AllocSetContextCreate(
		simulation->context, "scheduler query", ALLOCSET_START_SMALL_SIZES);

	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		ErrorContextCallback callback = {.previous = error_context_stack,
										 .callback = NameQueryInError,
										 .arg = query};

		error_context_stack = &callback;
		Submit(query);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (!simulation->nodes_changed ||
			geterrcode() != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RecordEnd(query, QUERY_FAILED, error->message);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(simulation->context);
	if (query->run)
		return;

	/* An arrival begins with no notes, so these are all its own. */
	dlist_init(&simulation->changed);
	MemoryContextDelete(context);
}

/* Refuses early what would pass the limit on events, or on memory. */
static void
CheckSize(SimulatedQuery *query)
{
	Simulation *simulation = query->simulation;
	int64		to_come = 0;

	if (query->given->timeout == 0)
		simulation->least_quanta += LeastQuanta(query);
	CheckEventCount(simulation->least_quanta);

	query->size = (int64) MemoryContextMemAllocated(query->context, true);
	simulation->size += query->size;

	/* If the repeat before it did not end at once, neither will the others. */
	if (query->followers > 0 && query[-1].run != NULL)
		to_come = query->followers * LEAST_BYTES_PER_NODE *
				  query->problem->topology->nnodes;
	if (simulation->size + to_come > (int64) MAX_RUNNING_GB << 30)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg(
				"the queries that run at once cannot take more than %d GB of memory",
				MAX_RUNNING_GB));
}

static void
Arrive(Event *event)
{
	SimulatedQuery *query = (SimulatedQuery *) event;

	CatchUp(query->simulation);
	query->queued = GroupOf(query)->running >= LimitsOf(query)->max_running;
	if (query->queued && GroupOf(query)->queued >= LimitsOf(query)->max_queued)
		RecordEnd(query, QUERY_FAILED,
				  "the queue of its resource group is full");
	else
		TrySubmit(query);
	if (query->run == NULL)
		return;
	JoinGroup(query);
	if (QueryHasEnded(query->run))
		return;
	if (query->given->timeout > 0)
		ScheduleEvent(&query->simulation->clock, event, query->given->timeout,
					  TimeOut);
	CheckSize(query);
	if (query->problem->options->retry_policy == RETRY_NONE)
		OpenChannels(query);
	StartListings(query);
}

static void
ChangeNode(Event *event)
{
	Failure		*failure = (Failure *) event;
	Simulation	*simulation = failure->simulation;
	ClusterNode *node = &simulation->nodes[failure->change->node];

	simulation->nodes_changed = true;
	if (failure->change->state != UNKNOWN)
	{
		node->state = failure->change->state;

		/* No node is new to a query, so no standby's primary is sought. */
		RuntimeUpdateNodes(simulation->runtime, node, 1, event->time);
	}
	ChangeWorkers(simulation, failure->change);
}

/* A failure comes before a query that arrives at the same moment. */
static void
ScheduleWorkload(Simulation *simulation)
{
	const Workload *workload = simulation->workload;
	SimulatedQuery *query =
		palloc0(sizeof(SimulatedQuery) * workload->narrivals);
	int number = 0;

	for (int i = 0; i < workload->nchanges; i++)
	{
		Failure *failure = palloc0(sizeof(Failure));

		failure->simulation = simulation;
		failure->change = &workload->changes[i];
		ScheduleEvent(&simulation->clock, &failure->event,
					  failure->change->time, ChangeNode);
	}
	for (int i = 0; i < workload->nqueries; i++)
	{
		const WorkloadQuery *given = &workload->queries[i];

		for (int r = 0; r < given->repeat; r++, query++)
		{
			query->simulation = simulation;
			query->given = given;
			if (given->interval == 0 && r > 0)
				query->followers = given->repeat - 1 - r;
			query->record =
				(QueryRecord){.number = number++,
							  .name = given->name,
							  .arrival = given->arrival + r * given->interval,
							  .start = NEVER};
			ScheduleEvent(&simulation->clock, &query->event,
						  query->record.arrival, Arrive);
		}
	}
}

void
Simulate(const Workload *workload, Observer *observer)
{
	static const RuntimeHooks hooks = {.attempt_revoked = NoteRevoked,
									   .output_dropped = NoteDropped,
									   .query_ended = NoteEnd,
									   .fragment_changed = NoteChange,
									   .splits_fetched = NoteFetch};
	size_t		  size = sizeof(ClusterNode) * workload->cluster->nnodes;
	Simulation	  simulation = {.workload = workload, .observer = observer};
	MemoryContext caller;

	simulation.context = AllocSetContextCreate(
		CurrentMemoryContext, "scheduler simulation", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(simulation.context);
	simulation.runtime = RuntimeCreate(workload->options, &hooks, true);
	simulation.nodes = palloc(size);
	for (int n = 0; n < workload->cluster->nnodes; n++)
		simulation.nodes[n] = workload->cluster->nodes[n];
	simulation.groups = palloc0(sizeof(SimulatedGroup) * workload->ngroups);
	ClockInit(&simulation.clock, 2 * workload->quantum);
	MakeWorkers(&simulation);
	ScheduleWorkload(&simulation);

	while (FireNextEvent(&simulation.clock))
	{
		CatchUp(&simulation);
		SetAlarm(&simulation);
	}
	CheckForStall(&simulation);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(simulation.context);
}
