/*
 * steal.c
 *	  Finding an idle node something to do: another's waiting work, or a second
 *	  attempt at work that is taking too long.
 *
 * Idle workers ask often, so asking in vain must be cheap.  A query becomes a
 * lender only when some of its work may be ripe.  A node looks only at lenders
 * that are new to it, and there only at nodes that have gained work since.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "runtime/internal.h"

/* Two nodes that cannot yet run some work must not pass it to and fro. */
#define KEEPING_TIME (100 * NS_PER_MS)

/* A fragment's median is that of its latest so many accepted attempts. */
#define DURATIONS 63

typedef struct Durations
{
	int64 count;
	int64 patience; /* speculate_after medians */
	int64 latest[DURATIONS];
} Durations;

/* A node that looks for work in one query. */
typedef struct Thief
{
	RunQuery *query;
	NodeIndex node;
	int64	  delay; /* how long work must have waited */
	bool	  found;
} Thief;

/* The query's offer timer. */
void
OfferToIdleNodes(void *argument)
{
	RunQuery *query = argument;
	Runtime	 *runtime = query->runtime;

	if (query->has_own_workers ||
		(query->unstarted == 0 && query->options->speculate_after == 0))
		return;
	if (query->offered_as > 0)
		dlist_delete(&query->lender_link);
	dlist_push_tail(&runtime->lenders, &query->lender_link);
	query->offered_as = ++runtime->offers;
	while (!dlist_is_empty(&runtime->idle_nodes))
		ListNode(dlist_head_element(RunNode, link, &runtime->idle_nodes),
				 &runtime->ready_nodes);
}

/* When the attempt deserves a second one, as far as can be told now. */
static int64
OverdueAt(const Attempt *attempt)
{
	const Durations *durations = attempt->instance->fragment->durations;

	return durations ? TimeAfter(attempt->started_at, durations->patience)
					 : NEVER;
}

void
NoteStart(const Attempt *attempt)
{
	const RunFragment *fragment = attempt->instance->fragment;

	if (fragment->durations)
		HastenTimer(&fragment->query->offer_timer, OverdueAt(attempt));
}

static int
CompareDurations(const void *a, const void *b)
{
	int64 x = *(const int64 *) a;
	int64 y = *(const int64 *) b;

	return (x > y) - (x < y);
}

/* The attempt is about to be accepted. */
void
NoteDuration(const Attempt *attempt)
{
	RunFragment *fragment = attempt->instance->fragment;
	RunQuery	*query = fragment->query;
	Durations	*durations = fragment->durations;
	int64		 sorted[DURATIONS];
	int			 count;
	int64		 middle; /* twice the median */
	double		 patience;

	if (query->options->speculate_after == 0)
		return;
	if (durations == NULL)
		durations = fragment->durations = QueryAlloc(query, sizeof(Durations));
	durations->latest[durations->count++ % DURATIONS] =
		query->runtime->now - attempt->started_at;
	count = (int) Min(durations->count, DURATIONS);
	memcpy(sorted, durations->latest, sizeof(int64) * count);
	qsort(sorted, count, sizeof(int64), CompareDurations);
	middle = sorted[(count - 1) / 2] + sorted[count / 2];
	patience = Min(query->options->speculate_after * (double) middle / 2,
				   (double) (NEVER / 2));
	if (count == 1 || patience < (double) durations->patience)
		HastenTimer(&query->offer_timer, query->runtime->now);
	durations->patience = (int64) patience;
}

/* Has the time come?  If not, idle nodes are to look again when it has. */
static bool
HasCome(RunQuery *query, int64 time)
{
	if (time > query->runtime->now)
		HastenTimer(&query->offer_timer, time);
	return time <= query->runtime->now;
}

static bool
MayHelp(const Thief *thief, const RunInstance *instance)
{
	RunFragment	   *fragment = instance->fragment;
	const Schedule *schedule = thief->query->schedule;

	return NodeServes(fragment, thief->node, NODE_ACTIVE) &&
		   thief->query->rules->may_join(fragment, thief->node) &&
		   (!IsFallback(schedule, fragment->schedule, thief->node) ||
			IsFallback(schedule, fragment->schedule, instance->node_index));
}

/* Turns a list so that the next search skips what this one has passed over. */
static void
StartListAt(dlist_head *list, dlist_node *first)
{
	dlist_delete(&list->head);
	dlist_insert_before(first, &list->head);
}

/* Clears "settled" if a later look could differ though the work does not. */
static Work *
FindLootIn(const Thief *thief, RunInstance *instance, bool *settled)
{
	RunQuery  *query = thief->query;
	dlist_iter iter;

	if (dlist_is_empty(&instance->unstarted))
		return NULL;
	if (!MayHelp(thief, instance))
	{
		*settled = false;
		return NULL;
	}
	dlist_foreach(iter, &instance->unstarted)
	{
		Work *work = dlist_container(Work, member, iter.cur);
		int64 since = Max(work->placed_at, instance->fragment->started_at);

		CHECK_FOR_INTERRUPTS();
		if (work->asleep || work->twin)
			continue;
		if (!HasCome(query, since + thief->delay))
			*settled = false;
		else if (query->rules->may_take(work, thief->node))
		{
			StartListAt(&instance->unstarted, iter.cur);
			return work;
		}
	}
	return NULL;
}

static Work *
FindLoot(const Thief *thief, Site *victim)
{
	bool		  settled = true;
	dlist_iter	  iter;
	MemoryContext caller;

	dlist_foreach(iter, &victim->instances)
	{
		Work *loot = FindLootIn(
			thief, dlist_container(RunInstance, site_link, iter.cur), &settled);

		if (loot)
		{
			StartListAt(&victim->instances, iter.cur);
			return loot;
		}
	}
	caller = MemoryContextSwitchTo(thief->query->context);
	if (settled)
		victim->useless_to = bms_add_member(victim->useless_to, thief->node);
	MemoryContextSwitchTo(caller);
	return NULL;
}

/* Is the site worth searching?  Own workers that are free will come by. */
static bool
MayHaveLoot(const Thief *thief, Site *site)
{
	RunQuery *query = thief->query;

	return site->index != thief->node && !dlist_is_empty(&site->instances) &&
		   !bms_is_member(thief->node, site->useless_to) &&
		   HasCome(query, site->keeps_until) &&
		   (!query->has_own_workers ||
			site->offered > query->nodes[site->index].own_workers);
}

/* Work from the node that would finish last, of those where some waits. */
static Work *
FindWaitingWork(const Thief *thief)
{
	Work	 *best = NULL;
	double	  most = -1;
	ListCell *cell;

	foreach(cell, thief->query->sites)
	{
		Site  *site = lfirst(cell);
		double load =
			LoadOf(BacklogWeight(site->node),
				   DescribedNode(thief->query, site->index)->capacity);
		Work *loot;

		if (load > most && MayHaveLoot(thief, site) &&
			(loot = FindLoot(thief, site)) != NULL)
		{
			best = loot;
			most = load;
		}
	}
	return best;
}

/* Replaces "oldest" by any older work of the instance that may be repeated. */
static Work *
FindOverdueIn(const Thief *thief, RunInstance *instance, Work *oldest)
{
	dlist_iter iter;

	dlist_foreach(iter, &instance->started)
	{
		Work *work = dlist_container(Work, member, iter.cur);

		if (HasOpenAttempt(work) && work->twin == NULL &&
			HasCome(thief->query, OverdueAt(work->attempt)) &&
			(!oldest ||
			 work->attempt->started_at < oldest->attempt->started_at) &&
			MayHelp(thief, instance) &&
			thief->query->rules->may_take(work, thief->node))
			oldest = work;
	}
	return oldest;
}

static Work *
FindOverdueWork(const Thief *thief)
{
	Work	 *oldest = NULL;
	ListCell *cell;

	foreach(cell, thief->query->sites)
	{
		Site	  *site = lfirst(cell);
		dlist_iter iter;

		if (site->index == thief->node)
			continue;
		dlist_foreach(iter, &site->instances)
			oldest = FindOverdueIn(
				thief, dlist_container(RunInstance, site_link, iter.cur),
				oldest);
	}
	return oldest;
}

static void
StealOrRepeat(void *argument)
{
	Thief	 *thief = argument;
	RunQuery *query = thief->query;
	Work	 *work = NULL;

	if (thief->delay != NEVER && query->unstarted > 0)
		work = FindWaitingWork(thief);
	if (work)
	{
		query->rules->steal(work, thief->node);
		SiteOn(query, thief->node)->keeps_until =
			query->runtime->now + KEEPING_TIME;
	}
	else if (query->options->speculate_after > 0 &&
			 (work = FindOverdueWork(thief)) != NULL)
		query->rules->repeat(work, thief->node);
	thief->found = work != NULL;
}

/* Gives the node work of this query if it can, and says whether it did. */
bool
BorrowFrom(RunQuery *query, NodeIndex node)
{
	Thief thief = {query, node};

	if (node == NO_NODE || !NodeIsAtLeast(query, node, NODE_ACTIVE))
		return false;
	thief.delay = StealingDelay(query, query->nodes[node].newcomer);
	RunGuarded(query, NULL, StealOrRepeat, &thief);
	return thief.found;
}

/* The same for any query, trying first the one that has lent the longest. */
bool
Borrow(RunNode *node)
{
	Runtime	   *runtime = node->runtime;
	dlist_node *end = &runtime->lenders.head;
	dlist_node *next = end;

	if (dlist_is_empty(&runtime->lenders) || node->looked_at == runtime->offers)
		return false;
	if (node->looked_at == 0)
		next = end->next;
	while (next->prev != end &&
		   dlist_container(RunQuery, lender_link, next->prev)->offered_as >
			   node->looked_at)
		next = next->prev;

	while (next != end)
	{
		RunQuery *query = dlist_container(RunQuery, lender_link, next);

		next = next->next;
		if (query->unstarted == 0 && query->options->speculate_after == 0)
		{
			dlist_delete(&query->lender_link);
			query->offered_as = 0;
		}
		else if (BorrowFrom(query, IndexOfNode(query, node->id)))
			return true;
	}
	node->looked_at = runtime->offers;
	return false;
}
