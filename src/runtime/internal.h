/*
 * internal.h
 *	  What the parts of the state machine share.
 *
 * An event changes only what it touches, and wakes the instances and fragments
 * that may have more to do.  Settle() then steps each of those until none is
 * left, so no change sets off another by recursion.
 *
 * Code that runs under RunGuarded() fails its query by raising an error.  It
 * must allocate before it links, so that ending the query can always undo it.
 * The current memory context is then a scratch one.
 *
 * A file calls only those that are listed before it.
 */
#ifndef SCHEDULER_RUNTIME_INTERNAL_H
#define SCHEDULER_RUNTIME_INTERNAL_H

#include "port/pg_bitutils.h"

#include "runtime/state.h"
#include "schedule/place.h"

/* The largest chunk that a memory context does not malloc() by itself. */
#define POOL_BLOCK 8192

static inline Runtime *
RuntimeOf(const RunFragment *fragment)
{
	return fragment->query->runtime;
}

static inline const Options *
OptionsOf(const RunFragment *fragment)
{
	return fragment->query->options;
}

static inline const ClusterNode *
DescribedNode(const RunQuery *query, NodeIndex node)
{
	return &query->problem->topology->nodes[node];
}

/* The fragment that reads the i-th output. */
static inline RunFragment *
ReaderOf(const RunFragment *fragment, int i)
{
	return &fragment->query->fragments[fragment->plan->outputs[i]->fragment];
}

/* Zeroed memory that lasts as long as the query. */
static inline void *
QueryAlloc(const RunQuery *query, Size size)
{
	return MemoryContextAllocExtended(query->context, size,
									  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

/* The same from a pool, whose blocks double in size up to a limit. */
static inline void *
PoolAlloc(const RunQuery *query, Pool *pool, Size size)
{
	size = MAXALIGN(size);
	if (pool->left < size)
	{
		Size block = pg_nextpower2_size_t(Max(size, pool->used));

		block = Max(Min(block, POOL_BLOCK), size);
		pool->next = MemoryContextAlloc(query->context, block);
		pool->left = block;
	}
	pool->next += size;
	pool->left -= size;
	pool->used += size;
	return memset(pool->next - size, 0, size);
}

static inline void
QueryAppend(const RunQuery *query, List **list, void *item)
{
	MemoryContext caller = MemoryContextSwitchTo(query->context);

	*list = lappend(*list, item);
	MemoryContextSwitchTo(caller);
}

static inline int64
BaseQueueLimit(const Options *options)
{
	return (int64) options->max_pending_splits_per_task * STANDARD_QUEUE_WEIGHT;
}

/* More splits are asked for while there is still half a queue of them. */
static inline bool
QueueIsLow(const RunInstance *instance)
{
	return 2 * instance->queued < BaseQueueLimit(OptionsOf(instance->fragment));
}

/* The node's weight, cut down so that any plan's can be added to it. */
static inline int64
BacklogWeight(const RunNode *node)
{
	return (int64) Min((uint64) node->weight, UINT64CONST(1) << 61);
}

/*
 * A submitter that brings its own workers must be the one to give up on a node
 * that goes down, since it may have a standby to turn to.
 */
static inline NodeState
StateOfNode(const RunQuery *query, NodeIndex index)
{
	NodeState state = query->nodes[index].node->state;

	return state == NODE_DOWN && query->has_own_workers
			   ? DescribedNode(query, index)->state
			   : state;
}

/* Is the node, to this query, in that state or a better one? */
static inline bool
NodeIsAtLeast(const RunQuery *query, NodeIndex index, NodeState worst)
{
	const QueryNode *node = &query->nodes[index];

	return StateOfNode(query, index) <= worst && !node->silent &&
		   (node->own_workers > 0 || !query->has_own_workers);
}

static inline bool
NodeIsLost(const RunQuery *query, NodeIndex node)
{
	return !NodeIsAtLeast(query, node, NODE_DRAINING);
}

static inline bool
HasOpenAttempt(const Work *work)
{
	return work->attempt && work->attempt->state == ATTEMPT_RUNNING;
}

static inline Split
SplitAt(const WorkBatch *batch, int32 position)
{
	if (batch->scan == NULL)
		return (Split){0};
	return (Split){batch->scan->schedule->input, &batch->splits.columns,
				   position, batch->first_number + position};
}

static inline int32
WorkBucket(const Work *work)
{
	return SplitBucket(&work->batch->splits.columns, work->position);
}

/* Does every instance have such work of its own? */
static inline bool
IsCommonWork(const Work *work)
{
	return work->batch->scan == NULL ||
		   work->batch->scan->schedule->input->replicated;
}

/* What the fragment is divided into, among nodes. */
static inline UnitKind
KindOfUnits(const RunFragment *fragment)
{
	const FragmentInput *input = fragment->schedule->input;

	if (input->lone_join)
		return UNIT_WHOLE;
	switch (input->placement)
	{
		case PLACE_SPLITS:
			return UNIT_SPLIT;
		case PLACE_BUCKETS:
			return UNIT_BUCKET;
		case PLACE_INSTANCES:
			return UNIT_PARTITION;
		default:
			return UNIT_WHOLE;
	}
}

/* Can some of an instance's splits go to another without the rest? */
static inline bool
IsDivisible(const RunFragment *fragment)
{
	return KindOfUnits(fragment) == UNIT_SPLIT ||
		   KindOfUnits(fragment) == UNIT_BUCKET;
}

/* Under "task", an instance's one piece of work. */
static inline Work *
WorkOf(const RunInstance *instance)
{
	return instance->other_work->work;
}

/* Under "task": it was accepted, and its output can still be read. */
static inline bool
HasOutput(const RunInstance *instance)
{
	return instance->accepted_as > 0 && instance->dropped_as_of == 0;
}

/* Under "task": does a reader take only some of what a sender wrote? */
static inline bool
IsPartitioned(const PlanExchange *exchange)
{
	return exchange->kind != EXCHANGE_GATHER &&
		   exchange->kind != EXCHANGE_BROADCAST;
}

/* agenda.c */
extern void	 InitAgenda(Runtime *runtime);
extern void	 WakeFragment(RunFragment *fragment);
extern void	 WakeInstance(RunInstance *instance);
extern int64 TimeAfter(int64 time, int64 delay);
extern Timer MakeTimer(RunQuery *query, void (*fire)(void *), void *argument);
extern void	 SetTimer(Timer *timer, int64 at);
extern void	 HastenTimer(Timer *timer, int64 at);

static inline Timer *
FirstTimer(Runtime *runtime)
{
	if (pairingheap_is_empty(&runtime->timers))
		return NULL;
	return pairingheap_container(Timer, link,
								 pairingheap_first(&runtime->timers));
}

static inline Work *
FirstSleeper(Runtime *runtime)
{
	if (pairingheap_is_empty(&runtime->sleepers))
		return NULL;
	return pairingheap_container(Work, driver.entry.link.heap,
								 pairingheap_first(&runtime->sleepers));
}

/* prefetch.c */
extern void PrefetchNextWork(Share *share);

/* node.c */
extern RunNode	*EnterNode(Runtime *runtime, const ClusterNode *described);
extern void		 ReleaseNode(RunNode *node);
extern void		 ListNode(RunNode *node, dlist_head *list);
extern Site		*SiteOn(RunQuery *query, NodeIndex node);
extern NodeIndex IndexOfNode(const RunQuery *query, int64 node_id);
extern void		 ReleaseNodes(RunQuery *query);
extern int		 OpenDrivers(const Site *site);
extern int64	 StealingDelay(const RunQuery *query, bool for_newcomer);
extern void		 OfferToThieves(Site *site);
extern Share	*NeediestShare(RunNode *node);
extern int64	 PrepayShare(RunNode *node, Share *share);
extern void		 ChargeShare(Share *share, int64 used, int64 prepaid);

/* work.c */
extern int64	  SplitWeight(const SplitSet *splits, int position);
extern WorkBatch *MakeBatch(RunFragment *fragment, int count,
							MemoryContext context);
extern void FillBatch(WorkBatch *batch, RunScan *scan, const SplitSet *splits,
					  const int32 *positions);
extern void TallySplits(RunFragment *fragment, int count);
extern void ForgetFinishedSplits(RunQuery *query);
extern void AttachWork(Work *work, RunInstance *instance);
extern void QueueWork(Work *work);
extern void ReleaseWork(Work *work);
extern void RunWork(Work *work);
extern void YieldWork(Work *work);
extern void BlockWork(Work *work, int64 until);
extern void WakeWork(Work *work);
extern void CloseAttempt(Work *work, AttemptState state);
extern void MoveWork(Work *work, RunInstance *instance, AttemptReason reason);
extern void EndWork(Work *work, WorkState state, AttemptState outcome);

/* instance.c */
extern RunInstance *MakeInstance(RunFragment *fragment, NodeIndex node);
extern void			AddOtherWork(RunInstance *instance, int count);
extern void			SetInstanceState(RunInstance *instance, RunState state);
extern void			EndInstance(RunInstance *instance, RunState state);
extern void			ReleaseHeldWork(RunInstance *instance);
extern RunInstance *NextDueInstance(RunFragment *fragment);
extern void			NoteNewSenders(RunFragment *fragment);
extern pg_uuid_t	IdOfRunInstance(const RunInstance *instance);
extern RunInstance *FindInstanceById(RunFragment	 *fragment,
									 const pg_uuid_t *id);

/* ending.c */
extern void NoteFragmentChanged(RunFragment *fragment);
extern void SetFragmentState(RunFragment *fragment, RunState state);
extern void StopFragment(RunFragment *fragment, RunState state);
extern void StopQuery(RunQuery *query, RunState state);
extern void FinishQuery(RunQuery *query);
extern void FailQuery(RunQuery *query, RunFragment *culprit, int error_code,
					  const char *message);
extern void RunGuarded(RunQuery *query, RunFragment *culprit,
					   void (*action)(void *), void *argument);

/* units.c */
extern char *DescribeLosses(const RunQuery *query, const NodeIndex *nodes,
							int count);
extern bool	 NodeServes(const RunFragment *fragment, NodeIndex node,
						NodeState worst);
extern Unit *UnitOfSplit(Work *work);
extern bool	 UnitMayGo(const RunFragment *fragment, const Unit *unit,
					   NodeIndex node);
extern bool	 UnitAvoids(const Unit *unit, NodeIndex node);
extern bool *SurveyNodes(RunFragment *fragment, NodeState worst);
extern void ChooseNodes(RunFragment *fragment, List *units, const bool *usable);
extern void RequireNodes(RunFragment *fragment, List *units);
extern void AvoidNode(RunQuery *query, Unit *unit, NodeIndex node);
extern bool FailsAlone(const RunQuery *query);
extern bool CountFailure(Unit *unit, const Attempt *attempt,
						 const Report *report);
extern void GiveUp(const Unit *unit, const RunInstance *instance);

/* Under "none": delivery.c */
extern bool			IsWired(const RunFragment *fragment);
extern bool			HasWorkLeft(const RunFragment *fragment);
extern bool			AllSplitsArePlaced(const RunFragment *fragment);
extern RunInstance *AdoptInstance(RunFragment *fragment, int number);
extern void			IndexInstances(RunFragment *fragment);
extern RunInstance *AddInstanceOn(RunFragment *fragment, NodeIndex node);
extern RunInstance *InstanceOn(RunFragment *fragment, NodeIndex node);
extern bool		   *SurveyInstances(RunFragment *fragment, NodeState worst);
extern void			AddSomeInstance(RunFragment *fragment, NodeState worst);
extern bool			InputIsOpen(const RunInstance *instance, int input);
extern void			UnblockInstance(RunInstance *instance);
extern void			InputFinished(RunInstance *instance);
extern double		OutputUtilization(const RunFragment *fragment);
extern void EndStreamWork(Work *work, WorkState state, AttemptState outcome);
extern void FinishStreamWork(Work *work);
extern void ReviewInstance(RunInstance *instance);

/* The fragment's instance on the node, if it has one that can take work. */
static inline RunInstance *
FindInstanceOn(RunFragment *fragment, NodeIndex node)
{
	RunInstance *instance;

	if (fragment->by_node == NULL)
		IndexInstances(fragment);
	instance = fragment->by_node[node];
	return instance && instance->state < RUN_FLUSHING ? instance : NULL;
}

/* deferred.c */
extern void PlaceFetched(RunScan *scan);
extern void NoteRoom(const RunInstance *instance);
extern bool RetryRefused(RunScan *scan);

/* feed.c */
extern void		  OpenScan(RunScan *scan);
extern WorkBatch *ListSplits(RunScan *scan, const SplitSet *splits,
							 const int32 *positions, int count,
							 MemoryContext context);
extern bool		  FeedScan(RunScan *scan);
extern void		  UnfetchRefused(RunScan *scan);

/* move.c */
extern void MoveOffUnfitNodes(RunFragment *fragment);
extern void RetryWork(Work *work, const Report *report);
extern bool MayJoinFragment(RunFragment *fragment, NodeIndex node);
extern bool MayTakeWork(Work *work, NodeIndex node);
extern void StealWork(Work *work, NodeIndex node);
extern void RepeatWork(Work *work, NodeIndex node);

/* starter.c */
extern void StartFragment(RunFragment *fragment);
extern void StartFirstFragments(RunQuery *query);
extern void NoteScheduled(RunFragment *fragment);
extern void NoteEnded(RunFragment *fragment);

/* stream.c */
extern const RetryRules StreamRules;

/* Under "task": packing.c */
extern bool			ReadsPartitions(const RunFragment *fragment);
extern void			PlanPartitions(RunQuery *query, const int *given);
extern RunInstance *MakeTaskInstance(RunFragment *fragment, NodeIndex node,
									 List *units, AttemptReason reason);
extern void			PlaceUnitsAgain(RunFragment *fragment, List *units,
									AttemptReason reason);
extern void PackUnits(RunFragment *fragment, List *units, AttemptReason reason);
extern WorkBatch *ListTaskSplits(RunScan *scan, const SplitSet *splits,
								 const int32 *positions, int count,
								 MemoryContext context);
extern void		  MakeUnits(RunFragment *fragment);

/* task.c */
extern const RetryRules TaskRules;
extern void				RestartTask(Work *work);
extern RunInstance *FindSender(const RunInstance *reader, const pg_uuid_t *id);
extern void			LoseOutput(RunInstance *instance);
extern void			RetractOutput(RunInstance *instance);

/* steal.c */
extern void OfferToIdleNodes(void *query);
extern void NoteStart(const Attempt *attempt);
extern void NoteDuration(const Attempt *attempt);
extern bool BorrowFrom(RunQuery *query, NodeIndex node);
extern bool Borrow(RunNode *node);

/* runtime.c */
extern void SetClock(Runtime *runtime, int64 now);
extern void Settle(Runtime *runtime);

/* membership.c */
extern void ReviewNodes(RunQuery *query);
extern void CheckForSilence(void *query);
extern void HearFrom(RunNode *node);

/* The public headers declare all of submit.c, attempt.c and status.c. */

#endif
