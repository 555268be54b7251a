/*
 * level_queue.c
 *	  The multilevel feedback queue of one node.
 */
#include "postgres.h"

#include <math.h>

#include "runtime/level_queue.h"

/* A stuck quantum may set its level back by no more than this. */
#define MAX_LEVEL_CHARGE (30 * NS_PER_SECOND)

/* Level times are halved beyond this; only their ratios matter. */
#define MAX_LEVEL_TIME (INT64CONST(1) << 61)

/* The total run time at which each level begins. */
static const int64 LevelStart[LEVEL_COUNT] = {
	0, NS_PER_SECOND, 10 * NS_PER_SECOND, 60 * NS_PER_SECOND,
	300 * NS_PER_SECOND};

/* The lowest priority goes first, then the earliest arrival. */
static bool
Precedes(const QueueEntry *x, const QueueEntry *y)
{
	if (x->rank.priority != y->rank.priority)
		return x->rank.priority < y->rank.priority;
	return x->arrival < y->arrival;
}

static int
CompareEntries(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return Precedes(pairingheap_const_container(QueueEntry, link.heap, a),
					pairingheap_const_container(QueueEntry, link.heap, b))
			   ? 1
			   : -1;
}

static QueueEntry *
LastInLine(Level *level)
{
	return dlist_tail_element(QueueEntry, link.line, &level->line);
}

static bool
FitsInLine(Level *level, const QueueEntry *entry)
{
	return dlist_is_empty(&level->line) || Precedes(LastInLine(level), entry);
}

static void
AddToHeap(Level *level, QueueEntry *entry)
{
	entry->in_line = false;
	pairingheap_add(&level->heap, &entry->link.heap);
}

static void
AddEntry(Level *level, QueueEntry *entry)
{
	/* One that is due much later must not keep the rest out of the line. */
	if (!FitsInLine(level, entry))
	{
		QueueEntry *last = LastInLine(level);

		dlist_delete(&last->link.line);
		AddToHeap(level, last);
	}
	if (FitsInLine(level, entry))
	{
		entry->in_line = true;
		dlist_push_tail(&level->line, &entry->link.line);
	}
	else
		AddToHeap(level, entry);
	if (level->first == NULL || Precedes(entry, level->first))
		level->first = entry;
}

static void
RemoveEntry(Level *level, QueueEntry *entry)
{
	QueueEntry *top;

	if (entry->in_line)
		dlist_delete(&entry->link.line);
	else
		pairingheap_remove(&level->heap, &entry->link.heap);
	if (entry != level->first)
		return;

	level->first =
		dlist_is_empty(&level->line)
			? NULL
			: dlist_head_element(QueueEntry, link.line, &level->line);
	if (pairingheap_is_empty(&level->heap))
		return;
	top = pairingheap_container(QueueEntry, link.heap,
								pairingheap_first(&level->heap));
	if (level->first == NULL || Precedes(top, level->first))
		level->first = top;
}

void
LevelQueueInit(LevelQueue *queue, double multiplier)
{
	memset(queue, 0, sizeof(LevelQueue));
	queue->multiplier = multiplier;
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		queue->ready[level].heap.ph_compare = CompareEntries;
		queue->floor[level] = -1;
		queue->share[level] = level ? queue->share[level - 1] / multiplier : 1;
		queue->factor[level] = pow(multiplier, level);
	}
}

/* The time level 0 would have if it kept pace with the level furthest ahead. */
static int64
TopLevelTarget(const LevelQueue *queue)
{
	int64 target = queue->time[0];

	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		int64 scaled = (int64) (queue->time[level] / queue->share[level]);

		target = Max(target, scaled);
	}
	return target;
}

static int64
LevelFloor(LevelQueue *queue, int level, const Account *reader)
{
	if (queue->floor[level] < 0)
		queue->floor[level] = reader->total;
	return queue->floor[level];
}

/* Queues an entry by its copy of the rank. */
static void
Enqueue(LevelQueue *queue, QueueEntry *entry)
{
	int level = entry->rank.level;

	/* A level earns no credit while it has nothing to run. */
	if (queue->ready[level].first == NULL)
		queue->time[level] =
			(int64) (TopLevelTarget(queue) / queue->factor[level]);
	AddEntry(&queue->ready[level], entry);
}

/* Keeps a pooled account's place in the queue up with its rank. */
static void
RequeueProxy(LevelQueue *queue, Account *account)
{
	QueueEntry *proxy = &account->proxy;
	Level	   *level = &queue->ready[proxy->rank.level];
	bool		same_level = proxy->rank.level == account->rank.level;

	if (dlist_is_empty(&account->ready))
		return;
	RemoveEntry(level, proxy);
	proxy->rank = account->rank;
	if (same_level)
		AddEntry(level, proxy);
	else
		Enqueue(queue, proxy);
}

/* Ties a new entry to its account, without queueing it yet. */
void
LevelQueueArrive(LevelQueue *queue, QueueEntry *entry, Account *account)
{
	entry->account = account;
	entry->rank = account->rank;
	entry->arrival = queue->arrivals++;
}

void
LevelQueueOffer(LevelQueue *queue, QueueEntry *entry)
{
	Account *account = entry->account;

	queue->length++;
	if (!account->pooled)
	{
		Enqueue(queue, entry);
		return;
	}
	if (dlist_is_empty(&account->ready))
	{
		LevelQueueArrive(queue, &account->proxy, account);
		Enqueue(queue, &account->proxy);
	}
	dlist_push_tail(&account->ready, &entry->link.line);
}

/* Offers an entry that was blocked.  Its account earns nothing by sleeping. */
void
LevelQueueWake(LevelQueue *queue, QueueEntry *entry)
{
	Account *account = entry->account;
	int64	 floor = LevelFloor(queue, account->rank.level, account);

	if (account->rank.priority < floor)
	{
		account->rank.priority = floor;
		RequeueProxy(queue, account);
	}
	entry->rank = account->rank;
	LevelQueueOffer(queue, entry);
}

/* Removes an entry that has been offered and not yet taken. */
void
LevelQueueRemove(LevelQueue *queue, QueueEntry *entry)
{
	Account *account = entry->account;

	queue->length--;
	if (account->pooled)
	{
		dlist_delete(&entry->link.line);
		if (!dlist_is_empty(&account->ready))
			return;
		entry = &account->proxy;
	}
	RemoveEntry(&queue->ready[entry->rank.level], entry);
}

/* Takes a pooled account's oldest entry. */
static QueueEntry *
TakePooled(LevelQueue *queue, Account *account)
{
	QueueEntry *entry =
		dlist_head_element(QueueEntry, link.line, &account->ready);

	LevelQueueRemove(queue, entry);

	/* New accounts tie until their first charge, so they take turns. */
	if (account->total == 0)
	{
		account->proxy.arrival = queue->arrivals++;
		RequeueProxy(queue, account);
	}
	return entry;
}

/* The busy level that is furthest behind its share of time. */
static int
NeediestLevel(const LevelQueue *queue)
{
	int64  target = TopLevelTarget(queue);
	int	   best = -1;
	double best_ratio = 0;

	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		double next = target / queue->multiplier;

		if (queue->ready[level].first != NULL)
		{
			int64  time = queue->time[level];
			double ratio = time == 0 ? 0 : target / (double) time;

			if (best < 0 || ratio > best_ratio)
			{
				best = level;
				best_ratio = ratio;
			}
		}
		/* Half rounds up; adding 0.5 first would itself round large values. */
		target = (int64) next;
		target += next - target >= 0.5;
	}
	return best;
}

/* The same, but spares the arithmetic when only one level is busy. */
static int
NextLevel(const LevelQueue *queue)
{
	int busy = -1;

	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		if (queue->ready[level].first == NULL)
			continue;
		if (busy >= 0)
			return NeediestLevel(queue);
		busy = level;
	}
	return busy;
}

/* Removes and returns the entry to run next, or NULL if there is none. */
QueueEntry *
LevelQueueTake(LevelQueue *queue)
{
	while (queue->length > 0)
	{
		int			level = NextLevel(queue);
		QueueEntry *entry = queue->ready[level].first;

		if (entry->account->pooled)
			entry = TakePooled(queue, entry->account);
		else
			LevelQueueRemove(queue, entry);
		entry->rank = entry->account->rank;
		if (entry->rank.level == level)
		{
			queue->floor[level] = entry->rank.priority;
			return entry;
		}
		LevelQueueOffer(queue, entry);
	}
	return NULL;
}

/* Charges a quantum to the account of the entry that ran it. */
void
LevelQueueCharge(LevelQueue *queue, QueueEntry *entry, int64 used)
{
	Account *account = entry->account;
	int		 level = account->rank.level;
	int64	 charge = Min(used, MAX_LEVEL_CHARGE);

	account->total += used;

	/* Each level that the account leaves is charged at most its own width. */
	while (level + 1 < LEVEL_COUNT && account->total >= LevelStart[level + 1])
	{
		int64 part = Min(LevelStart[level + 1] - LevelStart[level], charge);

		queue->time[level++] += part;
		charge -= part;
		used -= part;
	}
	queue->time[level] += charge;

	if (level != account->rank.level)
		account->rank = (Rank){LevelFloor(queue, level, account), level};
	account->rank.priority += used;
	entry->rank = account->rank;
	RequeueProxy(queue, account);

	if (TopLevelTarget(queue) > MAX_LEVEL_TIME)
		for (level = 0; level < LEVEL_COUNT; level++)
			queue->time[level] /= 2;
}
