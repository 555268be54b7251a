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

/* The size of a level's array, which bounds the cost of an insertion. */
#define MIN_SLOTS 4
#define MAX_SLOTS 1024

/* The total run time at which each level begins. */
static const int64 LevelStart[LEVEL_COUNT] = {
	0, NS_PER_SECOND, 10 * NS_PER_SECOND, 60 * NS_PER_SECOND,
	300 * NS_PER_SECOND};

static Slot
SlotFor(const QueueEntry *entry)
{
	return (Slot){entry->rank.priority, entry->arrival,
				  unconstify(QueueEntry *, entry)};
}

/* The lowest priority goes first, then the earliest arrival. */
static bool
Precedes(Slot x, Slot y)
{
	return x.priority != y.priority ? x.priority < y.priority
									: x.arrival < y.arrival;
}

static int
CompareEntries(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const QueueEntry *x = pairingheap_const_container(QueueEntry, link.heap, a);
	const QueueEntry *y = pairingheap_const_container(QueueEntry, link.heap, b);

	return Precedes(SlotFor(x), SlotFor(y)) ? 1 : -1;
}

/* Where the entry is in the array, or would go. */
static int
FindSlot(const Level *level, const QueueEntry *entry)
{
	int low = level->start;
	int high = level->end;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (Precedes(level->slots[middle], SlotFor(entry)))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Gives a level an array whose second half is free, or returns false. */
static bool
MakeRoom(Level *level, MemoryContext context)
{
	int	  count = level->end - level->start;
	int	  size = Max(level->size, MIN_SLOTS);
	Slot *slots;

	if (count > size / 2)
		size *= 2;
	if (size > MAX_SLOTS)
		return false;
	slots = MemoryContextAllocExtended(context, sizeof(Slot) * size,
									   MCXT_ALLOC_NO_OOM);
	if (slots == NULL)
		return false;
	if (level->slots)
	{
		memcpy(slots, level->slots + level->start, sizeof(Slot) * count);
		pfree(level->slots);
	}
	level->slots = slots;
	level->start = 0;
	level->end = count;
	level->size = size;
	return true;
}

static void
ShiftSlots(Level *level, int from, int to, int by)
{
	memmove(&level->slots[from + by], &level->slots[from],
			sizeof(Slot) * (to - from));
}

/* The array must have room at its end.  The shorter side moves, if it can. */
static void
InsertSlot(Level *level, int at, Slot slot)
{
	if (level->start > 0 && at - level->start < level->end - at)
		ShiftSlots(level, level->start--, at--, -1);
	else
		ShiftSlots(level, at, level->end++, 1);
	level->slots[at] = slot;
}

static void
DeleteSlot(Level *level, int at)
{
	if (at - level->start < level->end - at)
		ShiftSlots(level, level->start++, at, 1);
	else
		ShiftSlots(level, at + 1, level->end--, -1);
}

static QueueEntry *
FirstEntry(Level *level)
{
	const Slot *slot =
		level->start < level->end ? &level->slots[level->start] : NULL;
	QueueEntry *top;

	if (pairingheap_is_empty(&level->heap))
		return slot ? slot->entry : NULL;
	top = pairingheap_container(QueueEntry, link.heap,
								pairingheap_first(&level->heap));
	return slot && Precedes(*slot, SlotFor(top)) ? slot->entry : top;
}

static void
AddEntry(LevelQueue *queue, QueueEntry *entry)
{
	Level *level = &queue->ready[entry->rank.level];

	if (level->end < level->size || MakeRoom(level, queue->context))
		InsertSlot(level, FindSlot(level, entry), SlotFor(entry));
	else
		pairingheap_add(&level->heap, &entry->link.heap);
	level->first = FirstEntry(level);
}

/* Its rank and arrival must be as they were when it was added. */
static void
RemoveEntry(LevelQueue *queue, QueueEntry *entry)
{
	Level *level = &queue->ready[entry->rank.level];
	int	   at = entry == level->first ? level->start : FindSlot(level, entry);

	if (at < level->end && level->slots[at].entry == entry)
		DeleteSlot(level, at);
	else
		pairingheap_remove(&level->heap, &entry->link.heap);
	level->first = FirstEntry(level);
}

void
LevelQueueInit(LevelQueue *queue, double multiplier, MemoryContext context)
{
	memset(queue, 0, sizeof(LevelQueue));
	queue->multiplier = multiplier;
	queue->context = context;
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		queue->ready[level].heap.ph_compare = CompareEntries;
		queue->floor[level] = -1;
		queue->share[level] = level ? queue->share[level - 1] / multiplier : 1;
		queue->factor[level] = pow(multiplier, level);
	}
}

void
LevelQueueFree(LevelQueue *queue)
{
	for (int level = 0; level < LEVEL_COUNT; level++)
	{
		if (queue->ready[level].slots)
			pfree(queue->ready[level].slots);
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
	AddEntry(queue, entry);
}

/* Keeps a pooled account's place in the queue up with its rank. */
static void
RequeueProxy(LevelQueue *queue, Account *account, uint64 arrival)
{
	QueueEntry *proxy = &account->proxy;
	bool		same_level = proxy->rank.level == account->rank.level;

	if (dlist_is_empty(&account->ready))
		return;
	RemoveEntry(queue, proxy);
	proxy->rank = account->rank;
	proxy->arrival = arrival;
	if (same_level)
		AddEntry(queue, proxy);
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
		RequeueProxy(queue, account, account->proxy.arrival);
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
	RemoveEntry(queue, entry);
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
		RequeueProxy(queue, account, queue->arrivals++);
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
	RequeueProxy(queue, account, account->proxy.arrival);

	if (TopLevelTarget(queue) > MAX_LEVEL_TIME)
		for (level = 0; level < LEVEL_COUNT; level++)
			queue->time[level] /= 2;
}
