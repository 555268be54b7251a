/*
 * deferred.c
 *	  Having the policy place a batch of splits, against the load of the moment.
 *
 * A policy that places in batches minds the nodes' limits itself, and refuses
 * what does not fit.  Any other just chooses a node, and the split waits there.
 */
#include "postgres.h"

#include "runtime/internal.h"
#include "schedule/policy/policy.h"

/*
 * A policy that tries a few random nodes for each split may miss the ones with
 * room.  So offer it this many more splits than fit, and allow it some misses.
 */
#define RETRY_SURPLUS 32
#define RETRY_MISSES 3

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
	dlist_head	*held = &instance->inputs[split->work->batch->scan->input].held;

	/* Behind a split that waits for room, it would hold that room for ever. */
	if (!dlist_is_empty(held))
		queue &= dlist_tail_element(Work, link, held)->state == WORK_QUEUED;
	AttachWork(split->work, instance);
	if (queue)
	{
		QueueWork(split->work);
		instance->was_full |= instance->queued >= instance->queue_limit;
	}
	split->work = NULL;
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

/* Splits whose usual nodes are all gone or draining cannot be choosy. */
static void
PlaceAnyhow(RunFragment *fragment, List *stranded)
{
	List	 *units = NIL;
	ListCell *split;
	ListCell *cell;

	foreach(split, stranded)
		units = lappend(units, UnitOfSplit(((Fetched *) lfirst(split))->work));
	ChooseNodes(fragment, units, SurveyInstances(fragment, NODE_DRAINING));
	RequireNodes(fragment, units);
	forboth(split, stranded, cell, units)
		PlaceOn(lfirst(split), ((Unit *) lfirst(cell))->node, false);
}

/*
 * Offers the policy some of the fetched splits, and returns how many it took.
 * SurveyInstances() has just returned "usable".
 */
static int
PlaceSome(RunScan *scan, Fetched **chosen, int count, const bool *usable)
{
	Schedule	*schedule = scan->fragment->query->schedule;
	bool		 may_wait = schedule->policy->places_in_batches;
	int32		*positions = palloc(sizeof(int32) * count);
	NodeIndex	*placed = palloc(sizeof(NodeIndex) * count);
	UnitList	 list = {scan->fragment->schedule, scan->schedule,
						 &chosen[0]->work->batch->splits, positions, count};
	const Units *units = &list.splits->units;
	List		*stranded = NIL;
	int			 homeless;

	for (int i = 0; i < count; i++)
		positions[i] = chosen[i]->position;
	schedule->backlog->may_wait = may_wait;
	homeless = PlaceUnits(schedule, &list, &(Offer){usable}, placed);
	for (int i = 0; i < list.count; i++)
	{
		if (placed[i] != NO_NODE)
			PlaceOn(chosen[i], placed[i], may_wait);
		else if (UnitIsRemote(units, positions[i])
					 ? homeless == list.count
					 : !HasHostIn(units, positions[i], usable))
			stranded = lappend(stranded, chosen[i]);
		else
			count--;
	}
	if (stranded != NIL)
		PlaceAnyhow(scan->fragment, stranded);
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
	PlaceSome(scan, chosen, scan->nfetched,
			  SurveyInstances(scan->fragment, NODE_ACTIVE));

	/* A first refusal may be a miss, or a limit on one call to the policy. */
	scan->retry_due = true;
}

/* A short queue calls for a retry only if a refused split could go there. */
void
NoteRoom(const RunInstance *instance)
{
	const RunFragment *fragment = instance->fragment;

	for (int s = 0; s < fragment->ninputs && QueueIsLow(instance); s++)
	{
		RunScan *scan = fragment->inputs[s].scan;

		for (int i = 0; scan && i < scan->nfetched && !scan->retry_due; i++)
		{
			const Units *units = &scan->fetched[0].work->batch->splits.units;
			int			 position = scan->fetched[i].position;

			scan->retry_due =
				UnitIsRemote(units, position) ||
				UnitHasHost(units, position, instance->node_index);
		}
	}
}

/* Flags the nodes with room, and returns about how many splits fit there. */
static int64
FindRoom(RunScan *scan, const bool *usable, bool *has_room)
{
	RunFragment	   *fragment = scan->fragment;
	const Schedule *schedule = fragment->query->schedule;
	const Backlog  *backlog = schedule->backlog;
	const NodeSet  *permitted = fragment->schedule->input->permitted;
	int64 node_limit = (int64) OptionsOf(fragment)->max_splits_per_node *
					   STANDARD_QUEUE_WEIGHT;
	int64 room = 0;

	for (int n = 0; n < fragment->query->nnodes; n++)
	{
		int64 left = Max(node_limit - backlog->unfinished[n],
						 backlog->queue_limit[n] - backlog->queued[n]);

		has_room[n] = usable[n] && left > 0;
		if (has_room[n] &&
			(fragment->query->nodes[n].newcomer || permitted->member[n]))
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
	const Units *units = &scan->fetched[0].work->batch->splits.units;
	const bool	*usable = SurveyInstances(scan->fragment, NODE_ACTIVE);
	bool	 *has_room = palloc0(sizeof(bool) * scan->fragment->query->nnodes);
	int64	  room = FindRoom(scan, usable, has_room);
	int		  most = (int) Min(room + RETRY_SURPLUS, scan->nfetched);
	Fetched **chosen = palloc(sizeof(Fetched *) * most);
	int		  count = 0;
	int		  placed = 0;
	bool	  any_remote = false;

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
