/*
 * program.c
 *	  Binding a plan to the nodes and shards that it is to run on.
 */
#include "postgres.h"

#include "execute/foreign_tables.h"
#include "execute/program.h"
#include "runtime/runtime.h"

void
RethrowInFragment(const PlanFragment *fragment, MemoryContext context)
{
	ErrorData *error;

	if (geterrcode() == ERRCODE_QUERY_CANCELED)
		PG_RE_THROW();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	error->message = psprintf("fragment %d: %s", fragment->id, error->message);
	ReThrowError(error);
}

/* The runtime gives this node the coordinator fragments, and nothing else. */
static void
AddCallerNode(Topology *topology)
{
	ClusterNode *nodes = palloc(sizeof(ClusterNode) * (topology->nnodes + 1));

	for (int n = 0; n < topology->nnodes; n++)
		nodes[n] = topology->nodes[n];
	nodes[topology->nnodes++] = (ClusterNode){.id = CALLER_NODE_ID,
											  .name = "(caller)",
											  .port = UNKNOWN,
											  .exchange_port = UNKNOWN,
											  .cores = 1,
											  .capacity = CAPACITY_SCALE,
											  .role = ROLE_COORDINATOR,
											  .state = NODE_ACTIVE,
											  .lag = UNKNOWN};
	topology->nodes = nodes;
}

/* A lone instance reads everything, so its senders need not hash. */
static bool
IsPartitioned(const Problem *problem, const PlanExchange *exchange)
{
	return !IsLoneInstance(&problem->fragments[exchange->fragment]) &&
		   (exchange->kind == EXCHANGE_HASH ||
			exchange->kind == EXCHANGE_BUCKET_SHUFFLE ||
			exchange->kind == EXCHANGE_ROUND_ROBIN);
}

/*
 * Returns the maps without the copies that writes do not reach.  An ordinary
 * query reads nothing else; one that was written for the nodes is only warned.
 */
static const ShardMap **
FindOriginals(const PlanCall *call, Topology *topology)
{
	const ShardMap **originals = palloc(sizeof(ShardMap *) * topology->nmaps);

	for (int m = 0; m < topology->nmaps; m++)
	{
		const ShardMap *map = topology->maps[m];

		originals[m] = call->options->trust_copies ||
							   (call->authorized && !HasCopies(topology, map))
						   ? map
						   : WithoutCopies(topology, map);
	}
	if (call->authorized)
		topology->maps = originals;
	return originals;
}

Program *
BindProgram(const PlanCall *call, Topology *topology)
{
	Program			*program = palloc0(sizeof(Program));
	QueryPlan		*plan = call->plan;
	bool			 any_local = false;
	const ShardMap **originals = FindOriginals(call, topology);

	for (int f = 0; f < plan->nfragments; f++)
		any_local |= IsLocal(&plan->fragments[f]);
	if (any_local)
		AddCallerNode(topology);
	for (int s = 0; s < plan->nscans; s++)
		plan->scans[s]->splittable = false;

	program->context = CurrentMemoryContext;
	program->call = *call;
	program->problem = BindPlan(plan, topology, call->options);
	program->stages = palloc0(sizeof(Stage) * plan->nfragments);
	program->sources = palloc0(sizeof(Source) * plan->nscans);
	program->channels = palloc0(sizeof(Channel) * plan->nexchanges);

	for (int f = 0; f < plan->nfragments; f++)
		program->stages[f] = (Stage){.plan = &plan->fragments[f],
									 .input = &program->problem->fragments[f],
									 .local = IsLocal(&plan->fragments[f])};
	for (int s = 0; s < plan->nscans; s++)
	{
		InitSource(&program->sources[s], &program->problem->scans[s]);
		program->sources[s].originals =
			originals[plan->scans[s]->relation_index];
	}
	for (int e = 0; e < plan->nexchanges; e++)
		program->channels[e].partitioned =
			IsPartitioned(program->problem, plan->exchanges[e]);
	return program;
}

void
ReturnVerbatim(Program *program)
{
	Stage *root = &program->stages[0];

	root->form = FORM_VERBATIM;
	root->columns = TextColumns(program->call.columns->natts);
	program->result = palloc0(sizeof(Channel));
	program->result->columns = root->columns;
	root->channels = list_make1(program->result);
}

bool
IsOneRequest(const Program *program)
{
	int requests = 0;

	for (int f = 0; f < program->problem->plan->nfragments; f++)
	{
		const FragmentInput *input = program->stages[f].input;

		if (program->stages[f].local)
			continue;
		if (input->placement == PLACE_SINGLE)
			requests++;
		else if (input->placement == PLACE_BUCKETS && !input->needs_all_buckets)
			requests += input->units.count;
		else if (input->placement == PLACE_SPLITS && input->plan->nscans == 1 &&
				 input->plan->nexchanges == 0)
			requests += input->scans[0].splits.units.count;
		else
			return false;
	}
	return requests <= 1;
}
