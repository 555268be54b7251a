/*
 * spread.h
 *	  What the rules share: tests of where rows are, and ways to move them.
 */
#ifndef SCHEDULER_PLANNER_RULES_SPREAD_H
#define SCHEDULER_PLANNER_RULES_SPREAD_H

#include "planner/algebra/rel.h"

/* With fewer rows than this, one more stage costs more than it saves. */
#define FEW_ROWS 50000

static inline bool
IsPlaced(const Rel *rel)
{
	return rel->rows > 0;
}

static inline bool
IsSingle(const Rel *rel)
{
	return rel->spread.kind == SPREAD_SINGLE;
}

extern const Spread OnCoordinator;

/* The same instances, with nothing known of which row is where. */
extern Spread Scattered(Spread spread);

/* Runs an operator where its inputs now are, which must be one place. */
extern Rel *Place(const Rel *rel, Rel *left, Rel *right, Spread spread,
				  const char *rule);

/* The same for a last resort that is always right: it gathers the inputs. */
extern Rel *PlaceOnCoordinator(const Rel *rel, Rel *left, Rel *right);

/* Are rows that agree in these columns always in one instance? */
extern bool KeyIsAmong(const Rel *rel, const Bitmapset *columns);

/* Can two fragments be one, whose instances read one bucket of both? */
extern bool SameBuckets(const Rel *a, const Rel *b);

/* Are any two rows that meet the Equalities in the same instance? */
extern bool HashedAlike(const Rel *left, const Rel *right, List *equalities);

/* What the Equalities equate to each part of the operator's key, or NIL. */
extern List *MatchKey(const Rel *stays, List *equalities);

/* Those that send rows to nodes need CanSendRows(). */
extern Rel *GatherRows(Rel *rel);
extern Rel *BroadcastRows(Rel *rel, const Rel *to);

/* Hashes by "exprs", into the buckets of "to", or if it is NULL, partitions. */
extern Rel *ShuffleRows(Rel *rel, List *exprs, const Rel *to);

/* The Vars of those columns that ShuffleRows() can hash by. */
extern List *HashableColumns(const Rel *rel, const Bitmapset *columns);

/* Brings rows with equal columns together, on nodes if that is worth it. */
extern Rel *CollectRows(Rel *rel, const Bitmapset *columns);

/* Either may be NULL. */
extern Rel *Cheaper(Rel *a, Rel *b);

#endif
