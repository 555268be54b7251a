/*
 * placement.c
 *	  Having the policy place a batch of splits, against the load of the moment.
 *
 * A policy that places in batches minds the nodes' limits itself, and refuses
 * what does not fit.  Any other just chooses a node, and the split waits there.
 */
#include "postgres.h"

#include "runtime/internal.h"
#include "schedule/pipeline.h"
#include "schedule/policy/policy.h"

/*
 * A policy that tries a few random nodes for each split may miss the ones with
 * room.  So offer it this many more splits than fit, and allow it some misses.
 */
#define RETRY_SURPLUS 32
#define RETRY_MISSES 3

/* Fills in the backlog, and returns the nodes that can be given splits. */
static NodeSet *
SurveyNodes(RunFragment *fragment)
{
	RunQuery *query = fragment->query;
	Backlog	 *backlog = query->schedule->backlog;
	int		  nnodes = query->problem->topology->nnodes;
	bool	 *usable = palloc(sizeof(bool) * nnodes);
	int64	  base_limit = BaseQueueLimit(OptionsOf(fragment));

	backlog->may_wait = query->schedule->policy->places_in_batches;

	/* Instances are seldom cached; a short loop waits for many at once. */
	for (int n = 0; n < nnodes; n++)
	{
		RunInstance *instance = FindInstanceOn(fragment, n);

		backlog->queued[n] = instance ? instance->queued : 0;
		backlog->queue_limit[n] = instance ? instance->queue_limit : base_limit;
	}
	for (int n = 0; n < nnodes; n++)
	{
		backlog->weight[n] = BacklogWeight(query->nodes[n].node);
		backlog->unfinished[n] = query->nodes[n].node->unfinished;
		backlog->unacknowledged[n] = 0;
		usable[n] = NodeIsUsable(fragment, n);
	}
	return MakeNodeSet(usable, nnodes);
}

/* Returns "nodes" itself if all of them are usable. */
static const NodeSet *
UsableAmong(const NodeSet *nodes, const NodeSet *usable, int nnodes)
{
	bool *member = palloc(sizeof(bool) * nnodes);
	int	  count = 0;

	for (int n = 0; n < nnodes; n++)
	{
		member[n] = nodes->member[n] && usable->member[n];
		count += member[n];
	}
	return count == nodes->count ? nodes : MakeNodeSet(member, nnodes);
}

static inline bool
HasHostIn(const Units *units, int position, const bool *nodes)
{
	const NodeIndex *hosts = UnitHosts(units, position);

	for (int h = 0; h < UnitHostCount(units, position); h++)
	{
		if (nodes[hosts[h]])
			return true;
	}
	return false;
}

/* With "queue", the policy has made sure that the node has room. */
static void
PlaceOn(Fetched *split, NodeIndex node, bool queue)
{
	RunInstance *instance = InstanceOn(split->work->batch->fragment, node);

	AttachWork(split->work, instance);
	if (queue)
	{
		QueueWork(split->work);
		instance->was_full |= instance->queued >= instance->queue_limit;
	}
	split->work = NULL;
}

/* Has the policy place splits on the nodes of "narrowed" alone. */
static void
AskPolicy(RunScan *scan, const FragmentInput *narrowed, const SplitSet *splits,
		  NodeIndex *placed)
{
	FragmentSchedule	*fragment = scan->fragment->schedule;
	const FragmentInput *input = fragment->input;

	if (narrowed->nodes != input->nodes ||
		narrowed->permitted != input->permitted)
		fragment->input = narrowed;
	PG_TRY();
	{
		PlaceSplits(scan->fragment->query->schedule, fragment, scan->schedule,
					splits, placed);
	}
	PG_FINALLY();
	{
		fragment->input = input;
	}
	PG_END_TRY();
}

static void
ForgetPlaced(RunScan *scan)
{
	int kept = 0;

	for (int i = 0; i < scan->nfetched; i++)
	{
		if (scan->fetched[i].work != NULL)
			scan->fetched[kept++] = scan->fetched[i];
	}
	scan->nfetched = kept;
	if (kept == 0)
		pfree(scan->fetched);
}

/*
 * Places some of the fetched splits, and returns how many the policy took.
 * SurveyNodes() has just returned "usable".
 */
static int
PlaceSome(RunScan *scan, Fetched **chosen, int count, const NodeSet *usable)
{
	RunFragment	   *fragment = scan->fragment;
	const SplitSet *all = &chosen[0]->work->batch->splits;
	int				nnodes = fragment->query->problem->topology->nnodes;
	FragmentInput	narrowed = *fragment->schedule->input;
	int32		   *positions = palloc(sizeof(int32) * count);
	NodeIndex	   *placed = palloc(sizeof(NodeIndex) * count);
	int				offered = 0;
	SplitSet		splits;

	if (usable->count < nnodes)
	{
		narrowed.permitted = UsableAmong(narrowed.permitted, usable, nnodes);
		narrowed.nodes = UsableAmong(narrowed.nodes, usable, nnodes);
		if (narrowed.nodes->count == 0)
			narrowed.nodes = narrowed.permitted;
	}
	for (int i = 0; i < count; i++)
	{
		int position = chosen[i]->position;

		if (narrowed.nodes->count > 0 &&
			(UnitIsRemote(&all->units, position) ||
			 HasHostIn(&all->units, position, usable->member)))
		{
			positions[offered] = position;
			chosen[offered++] = chosen[i];
			continue;
		}

		/* A split whose nodes have all begun to drain is theirs to finish. */
		PlaceOn(
			chosen[i],
			ChooseNode(fragment, chosen[i]->work, &all->units, position, true),
			false);
	}

	splits = SelectSplits(all, positions, offered,
						  usable->count < nnodes ? usable : NULL);
	AskPolicy(scan, &narrowed, &splits, placed);
	for (int i = 0; i < offered; i++)
	{
		if (placed[i] == NO_NODE)
			count--;
		else
			PlaceOn(chosen[i], placed[i],
					fragment->query->schedule->backlog->may_wait);
	}
	ForgetPlaced(scan);
	return count;
}

/* Offers the policy a batch that has just been fetched. */
void
PlaceFetched(RunScan *scan)
{
	Fetched **chosen = palloc(sizeof(Fetched *) * scan->nfetched);

	for (int i = 0; i < scan->nfetched; i++)
		chosen[i] = &scan->fetched[i];
	PlaceSome(scan, chosen, scan->nfetched, SurveyNodes(scan->fragment));

	/* A first refusal may be a miss, or a limit on one call to the policy. */
	scan->retry_due = true;
}

/* A short queue calls for a retry only if a refused split could go there. */
void
NoteRoom(RunScan *scan, NodeIndex node)
{
	for (int i = 0; i < scan->nfetched && !scan->retry_due; i++)
	{
		const Units *units = &scan->fetched[0].work->batch->splits.units;
		int			 position = scan->fetched[i].position;

		scan->retry_due =
			UnitIsRemote(units, position) || UnitHasHost(units, position, node);
	}
}

/* Flags the nodes with room, and returns about how many splits fit there. */
static int64
FindRoom(const RunFragment *fragment, const NodeSet *usable, bool *has_room)
{
	const Backlog *backlog = fragment->query->schedule->backlog;
	int64 node_limit = (int64) OptionsOf(fragment)->max_splits_per_node *
					   STANDARD_QUEUE_WEIGHT;
	int64 room = 0;

	for (int i = 0; i < usable->count; i++)
	{
		NodeIndex n = usable->nodes[i];
		int64	  left = Max(node_limit - backlog->unfinished[n],
							 backlog->queue_limit[n] - backlog->queued[n]);

		has_room[n] = left > 0;
		if (has_room[n] && fragment->schedule->input->permitted->member[n])
			room += Max(left / STANDARD_QUEUE_WEIGHT, 1);
	}
	return room;
}

/*
 * Offers again the refused splits that could go to a node with room, but not
 * many more than fit.  Returns whether another call may place more splits.
 */
bool
RetryRefused(RunScan *scan)
{
	const Units	  *units = &scan->fetched[0].work->batch->splits.units;
	const NodeSet *usable = SurveyNodes(scan->fragment);
	bool		  *has_room = palloc0(sizeof(bool) *
									  scan->fragment->query->problem->topology->nnodes);
	int64		   room = FindRoom(scan->fragment, usable, has_room);
	int			   most = (int) Min(room + RETRY_SURPLUS, scan->nfetched);
	Fetched		 **chosen = palloc(sizeof(Fetched *) * most);
	int			   count = 0;
	int			   placed = 0;
	bool		   any_remote = false;

	for (int i = 0; i < scan->nfetched && count < most; i++)
	{
		int	 position = scan->fetched[i].position;
		bool remote = UnitIsRemote(units, position);

		if (remote ? room > 0 : HasHostIn(units, position, has_room))
			chosen[count++] = &scan->fetched[i];
		any_remote |= remote;
	}
	for (int miss = 0; count > 0 && placed == 0 && miss < RETRY_MISSES; miss++)
		placed = PlaceSome(scan, chosen, count, usable);
	scan->missed = scan->nfetched > 0 &&
				   (any_remote ? placed < room : count > 0 && placed == 0);
	scan->retry_due = placed > 0 && count == most && scan->nfetched > 0;
	return scan->retry_due || scan->nfetched == 0;
}
