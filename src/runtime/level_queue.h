/*
 * level_queue.h
 *	  The multilevel feedback queue of one node.
 *
 * Run time is charged to accounts.  An account sinks through five levels as
 * its total grows, and each busy level gets a fixed multiple of the next one's
 * time, so short work overtakes long work without starving it.  Within a
 * level the lowest priority runs first.  All times are nanoseconds.
 *
 * An entry of an ordinary account queues by a copy of the account's rank,
 * which may be stale.  That is how Trino behaves, and we match it to the
 * nanosecond.  It lets an account with many entries run ahead of its share,
 * so a pooled account queues just once, by its current rank, and its entries
 * take its turns one after another.
 */
#ifndef SCHEDULER_RUNTIME_LEVEL_QUEUE_H
#define SCHEDULER_RUNTIME_LEVEL_QUEUE_H

#include "lib/ilist.h"
#include "lib/pairingheap.h"

#include "runtime/nanoseconds.h"

#define LEVEL_COUNT 5

typedef struct Rank
{
	int64 priority;
	int	  level;
} Rank;

typedef struct QueueEntry
{
	union
	{
		pairingheap_node heap;
		dlist_node		 line;
	} link;
	struct Account *account;
	Rank			rank;	 /* the account's, when last copied */
	uint64			arrival; /* breaks ties */
} QueueEntry;

/* All zeroes is a new, ordinary account. */
typedef struct Account
{
	int64	   total; /* run time so far */
	Rank	   rank;
	bool	   pooled;
	dlist_head ready; /* if pooled, its entries that have been offered */
	QueueEntry proxy; /* queued for them, while there are any */
} Account;

/* An entry with what it is ordered by. */
typedef struct Slot
{
	int64		priority;
	uint64		arrival;
	QueueEntry *entry;
} Slot;

/*
 * Entries lie far apart, and a heap visits many to find the next.  So they wait
 * in a sorted array, and only those in a heap for which that has no room.
 */
typedef struct Level
{
	QueueEntry *first; /* of all its entries, or NULL */
	Slot	   *slots;
	int			start; /* those from here up to "end" are in use */
	int			end;
	int			size;
	pairingheap heap;
} Level;

typedef struct LevelQueue
{
	Level		  ready[LEVEL_COUNT];
	int64		  time[LEVEL_COUNT];   /* charged to each level */
	int64		  floor[LEVEL_COUNT];  /* priority last run, or -1 */
	double		  share[LEVEL_COUNT];  /* of level 0's time */
	double		  factor[LEVEL_COUNT]; /* multiplier ^ level */
	double		  multiplier;
	MemoryContext context; /* for slots */
	uint64		  arrivals;
	int			  length; /* entries ready, not counting proxies */
} LevelQueue;

extern void		   LevelQueueInit(LevelQueue *queue, double multiplier,
								  MemoryContext context);
extern void		   LevelQueueFree(LevelQueue *queue);
extern void		   LevelQueueArrive(LevelQueue *queue, QueueEntry *entry,
									Account *account);
extern void		   LevelQueueOffer(LevelQueue *queue, QueueEntry *entry);
extern void		   LevelQueueWake(LevelQueue *queue, QueueEntry *entry);
extern void		   LevelQueueRemove(LevelQueue *queue, QueueEntry *entry);
extern QueueEntry *LevelQueueTake(LevelQueue *queue);
extern void LevelQueueCharge(LevelQueue *queue, QueueEntry *entry, int64 used);

/* The entry at the head of a level, or NULL.  It reads no ordinary account. */
static inline QueueEntry *
LevelQueuePeek(LevelQueue *queue, int level)
{
	QueueEntry *entry = queue->ready[level].first;

	if (entry == NULL || entry != &entry->account->proxy)
		return entry;
	return dlist_head_element(QueueEntry, link.line, &entry->account->ready);
}

/* What is likely to come after that in a level, or NULL.  It reads no entry. */
static inline const QueueEntry *
LevelQueuePeekSecond(const LevelQueue *queue, int level)
{
	const Level *ready = &queue->ready[level];

	return ready->start + 1 < ready->end ? ready->slots[ready->start + 1].entry
										 : NULL;
}

#endif /* SCHEDULER_LEVEL_QUEUE_H */
