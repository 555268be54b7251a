/*
 * selector.c
 *	  Feeds a scan's splits, in batches, to the selector that the options name.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "schedule/policy/presto/selector.h"

/* Retrying a batch until all of it is placed is quadratic in its size. */
#define MAX_RETRIED_BATCH 10000

typedef struct Selector
{
	const char *method;
	void (*begin)(Schedule *schedule); /* optional */
	void (*select)(Batch *batch);
} Selector;

static const Selector Uniform = {"uniform", NULL, SelectUniformly};
static const Selector ByTopology = {"topology", BeginTopology,
									SelectByTopology};
static const Selector ByAffinity = {"affinity", BeginAffinity,
									SelectByAffinity};

static const Selector *
GetSelector(const Options *options)
{
	if (options->node_selection_strategy != AFFINITY_NONE)
		return &ByAffinity;
	if (options->node_scheduler_policy == SELECTOR_TOPOLOGY)
		return &ByTopology;
	return &Uniform;
}

static void
PrepareSelector(Schedule *schedule, const Selector *selector)
{
	PrestoState	 *state = schedule->policy_state;
	MemoryContext caller;

	if (!selector->begin ||
		state->nnodes == schedule->problem->topology->nnodes)
		return;
	if (state->memory)
		MemoryContextDelete(state->memory);
	state->memory =
		AllocSetContextCreate(GetMemoryChunkContext(state),
							  "scheduler selector", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(state->memory);
	selector->begin(schedule);
	MemoryContextSwitchTo(caller);
	state->nnodes = schedule->problem->topology->nnodes;
}

/* Offer every split of the batch once; those left over stay pending. */
static void
OfferPending(Batch *batch, const Selector *selector)
{
	int nwaiting = 0;

	CHECK_FOR_INTERRUPTS();
	selector->select(batch);
	for (int i = 0; i < batch->npending; i++)
	{
		if (batch->placed[batch->pending[i]] == NO_NODE)
			batch->pending[nwaiting++] = batch->pending[i];
	}
	batch->npending = nwaiting;
}

/*
 * Place one batch.  If no split may wait, then whenever only waiting splits
 * remain, the nodes are taken to have finished all that they were given.
 */
static void
PlaceBatch(Batch *batch, const ScanInput *scan, const Selector *selector)
{
	Backlog *backlog = batch->backlog;
	int		 nnodes = batch->schedule->problem->topology->nnodes;

	batch->npending = batch->splits->units.count;
	for (int i = 0; i < batch->npending; i++)
	{
		batch->pending[i] = i;
		batch->placed[i] = NO_NODE;
		batch->weights[i] = QueueWeight(batch->options, scan, batch->splits, i);
	}

	OfferPending(batch, selector);
	while (batch->npending > 0 && !backlog->may_wait)
	{
		memset(backlog->unfinished, 0, sizeof(int64) * nnodes);
		memset(backlog->queued, 0, sizeof(int64) * nnodes);
		memset(backlog->unacknowledged, 0, sizeof(int32) * nnodes);
		OfferPending(batch, selector);
	}
}

void
SelectNodes(Schedule *schedule, FragmentSchedule *fragment, ScanSchedule *scan,
			const SplitSet *splits, NodeIndex *placed)
{
	const Options  *options = schedule->problem->options;
	const Selector *selector = GetSelector(options);
	const NodeSet  *nodes = fragment->input->nodes;
	int				count = splits->units.count;
	int				size = schedule->backlog->may_wait
							   ? count
							   : Min(count, Min(options->schedule_split_batch_size,
												MAX_RETRIED_BATCH));
	Batch			batch = {.schedule = schedule,
							 .options = options,
							 .backlog = schedule->backlog,
							 .weights = palloc(sizeof(int64) * size),
							 .pending = palloc(sizeof(int) * size),
							 .nodes = nodes,
							 .shuffled = palloc(sizeof(NodeIndex) * nodes->count),
							 .ncandidates = Min(options->min_candidates, nodes->count),
							 .max_load = (int64) options->max_splits_per_node *
										 STANDARD_QUEUE_WEIGHT,
							 .max_queued = (int64) options->max_pending_splits_per_task *
										   STANDARD_QUEUE_WEIGHT};

	PrepareSelector(schedule, selector);
	memcpy(batch.shuffled, nodes->nodes, sizeof(NodeIndex) * nodes->count);
	fragment->method = selector->method;
	for (int first = 0; first < count; first += size)
	{
		SplitSet slice = SliceSplits(splits, first, Min(size, count - first));

		batch.splits = &slice;
		batch.placed = placed + first;
		PlaceBatch(&batch, scan->input, selector);
	}
	pfree(batch.weights);
	pfree(batch.pending);
	pfree(batch.shuffled);
}
