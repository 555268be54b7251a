/*
 * storage.h
 *	  Where replicas lie while a rebalance is planned, and which may move.
 */
#ifndef SCHEDULER_OPERATE_STORAGE_H
#define SCHEDULER_OPERATE_STORAGE_H

#include "operate/storage_groups.h"

/* In place of a large group's number: every unit */
#define ALL_UNITS (-1)

/* The shards of one unit that are on the same nodes; usually all of them */
typedef struct Layout
{
	int64	   weight;
	NodeIndex *nodes; /* where each of the shards' replicas is by now */
	int		   nreplicas;
	bool	   stays; /* it moves only to empty a node */
} Layout;

/*
 * A set of locations, by which most moves that would lose spread are ruled out
 * without a look at their layouts.  Only the widest locations have a bit.  That
 * is enough, since among many locations few moves lose spread.
 */
typedef uint32 LocationSet;

#define LOCATION_BITS 32

/* What one node holds of one unit: the thing that moves */
typedef struct Piece
{
	int64		weight;
	int			unit;	/* -1 once the piece has left */
	LocationSet barred; /* entering one of these would lose spread */
} Piece;

typedef struct Storage
{
	const RebalanceProblem *problem;
	LargeGroups				groups;
	int64				   *stored;	   /* see StoredBy */
	NodeIndex			   *nodes;	   /* those of all layouts */
	Size					nreplicas; /* at least as many */
	Layout				   *layouts;
	int					   *first_layout; /* by unit, and one past the last */
	int					   *layout_of;	  /* by shard */
	Piece				   *pieces;		  /* as of the last ListPieces */
	int					   *first_piece;  /* by node, and one past the last */
	LocationSet *barred; /* by node: those barred to all of its pieces */
	LocationSet *within; /* by node: those that it is in */
	LocationSet	 levels[LOCATION_BITS]; /* the zones, the racks, and so on */
	int			 nlevels;
} Storage;

extern Storage *BuildStorage(const RebalanceProblem *problem);
extern void		ListPieces(Storage *storage, int group);
extern bool		MayMove(const Storage *storage, const Piece *piece, int from,
						int to);
extern void		MovePiece(Storage *storage, Piece *piece, int from, int to);
extern ReplicaMove *NetMoves(const Storage *storage, int *nmoves);

/* For keeping where replicas lie, and going back to it */
extern Storage *CloneStorage(const Storage *storage);
extern void		CopyStorage(Storage *to, const Storage *from);

/* By node: the weight that it holds of a large group, or of ALL_UNITS */
static inline int64 *
StoredBy(const Storage *storage, int group)
{
	return storage->stored + (Size) (group + 1) * storage->problem->nnodes;
}

/* The unit's large group, or ALL_UNITS if it is in none */
static inline int
GroupOf(const Storage *storage, int unit)
{
	const LargeGroups *groups = &storage->groups;

	return groups->count > 0 && groups->of_unit[unit] < groups->count
			   ? groups->of_unit[unit]
			   : ALL_UNITS;
}

#endif
