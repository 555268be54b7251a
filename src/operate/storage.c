/*
 * storage.c
 *	  Where replicas lie while a rebalance is planned, and which may move.
 */
#include "postgres.h"

#include "common/array.h"
#include "operate/storage.h"

/* Every node is meant to hold such a shard. */
static bool
IsEverywhere(const StoredShard *shard)
{
	return shard->map->distribution == DISTRIBUTION_REPLICATED;
}

static bool
Protects(const RebalanceProblem *problem, int node)
{
	return problem->stores[node].use != STORE_LOST &&
		   problem->stores[node].use != STORE_STANDBY;
}

/* Is a replica unhealthy, other than because its node is down? */
static bool
NeedsRepair(const RebalanceProblem *problem, const StoredShard *shard)
{
	if (shard->map->all_healthy)
		return false;
	for (int r = 0; r < shard->nreplicas; r++)
	{
		if (!ReplicaIsHealthy(shard, r) &&
			Protects(problem, shard->replicas[r]))
			return true;
	}
	return false;
}

/* Orders shards so that those of one layout are adjacent, and equal. */
static int
CompareLayouts(const void *a, const void *b, void *arg)
{
	const StoredShard *x = (const StoredShard *) arg + *(const int *) a;
	const StoredShard *y = (const StoredShard *) arg + *(const int *) b;

	CHECK_FOR_INTERRUPTS();
	if (x->unit != y->unit)
		return x->unit - y->unit;
	if (x->nreplicas != y->nreplicas)
		return x->nreplicas - y->nreplicas;
	for (int r = 0; r < x->nreplicas; r++)
		if (x->replicas[r] != y->replicas[r])
			return x->replicas[r] - y->replicas[r];
	return 0;
}

static Size
StoredBytes(const Storage *storage)
{
	return sizeof(int64) * storage->problem->nnodes *
		   (storage->groups.count + 1);
}

static inline void
AddStored(Storage *storage, int unit, int node, int64 weight)
{
	int group = GroupOf(storage, unit);

	StoredBy(storage, ALL_UNITS)[node] += weight;
	if (group != ALL_UNITS)
		StoredBy(storage, group)[node] += weight;
}

/* Add up what each node holds, and count the replicas. */
static void
CountStored(Storage *storage)
{
	const RebalanceProblem *problem = storage->problem;

	storage->stored = palloc0(StoredBytes(storage));
	for (int s = 0; s < problem->nshards; s++)
	{
		const StoredShard *shard = &problem->shards[s];

		CHECK_FOR_INTERRUPTS_AT(s);
		for (int r = 0; r < shard->nreplicas; r++)
			AddStored(storage, shard->unit, shard->replicas[r], shard->weight);
		storage->nreplicas += shard->nreplicas;
	}
}

/* Give locations their bits, widest first, for as long as those last. */
static void
NumberLocations(Storage *storage)
{
	const LocationTree *tree = storage->problem->locations;
	int					nnodes = storage->problem->nnodes;
	LocationSet			next = 1;

	storage->within = AllocZeroArray(LocationSet, nnodes);
	while (storage->nlevels < tree->max_depth && next != 0)
	{
		LocationSet *bits = AllocZeroArray(LocationSet, tree->nlocations);
		int			 level = storage->nlevels++;

		for (int n = 0; n < nnodes; n++)
		{
			int location = LocationAtDepth(tree, n, level + 1);

			if (storage->problem->stores[n].use == STORE_STANDBY)
				continue;
			if (bits[location] == 0)
			{
				bits[location] = next;
				next <<= 1;
			}
			storage->within[n] |= bits[location];
			storage->levels[level] |= bits[location];
		}
		pfree(bits);
	}
}

Storage *
BuildStorage(const RebalanceProblem *problem)
{
	Storage	  *storage = palloc0(sizeof(Storage));
	void	  *shards = (void *) problem->shards;
	int		  *sorted = palloc(sizeof(int) * problem->nshards);
	int		   nlayouts = 0;
	NodeIndex *nodes;

	storage->problem = problem;
	NumberLocations(storage);
	storage->groups = FindLargeGroups(problem);
	CountStored(storage);
	storage->barred = AllocArray(LocationSet, problem->nnodes);
	nodes = storage->nodes = AllocArray(NodeIndex, storage->nreplicas);
	storage->pieces = AllocArray(Piece, storage->nreplicas);
	storage->first_piece = palloc(sizeof(int) * (problem->nnodes + 1));
	storage->layouts = palloc(sizeof(Layout) * problem->nshards);
	storage->first_layout = palloc0(sizeof(int) * (problem->nunits + 1));
	storage->layout_of = palloc(sizeof(int) * problem->nshards);

	for (int s = 0; s < problem->nshards; s++)
		sorted[s] = s;
	qsort_arg(sorted, problem->nshards, sizeof(int), CompareLayouts, shards);

	for (int i = 0; i < problem->nshards; i++)
	{
		const StoredShard *shard = &problem->shards[sorted[i]];

		if (i == 0 || CompareLayouts(&sorted[i - 1], &sorted[i], shards) != 0)
		{
			storage->layouts[nlayouts++] =
				(Layout){0, nodes, shard->nreplicas, IsEverywhere(shard)};
			storage->first_layout[shard->unit + 1]++;
			for (int r = 0; r < shard->nreplicas; r++)
				*nodes++ = shard->replicas[r];
		}
		storage->layouts[nlayouts - 1].weight += shard->weight;
		storage->layouts[nlayouts - 1].stays |= NeedsRepair(problem, shard);
		storage->layout_of[sorted[i]] = nlayouts - 1;
	}
	for (int unit = 0; unit < problem->nunits; unit++)
		storage->first_layout[unit + 1] += storage->first_layout[unit];
	pfree(sorted);
	return storage;
}

Storage *
CloneStorage(const Storage *storage)
{
	Storage *saved = palloc(sizeof(Storage));

	*saved = *storage;
	saved->stored = palloc(StoredBytes(storage));
	saved->nodes = AllocArray(NodeIndex, storage->nreplicas);
	CopyStorage(saved, storage);
	return saved;
}

void
CopyStorage(Storage *to, const Storage *from)
{
	memcpy(to->stored, from->stored, StoredBytes(from));
	memcpy(to->nodes, from->nodes, sizeof(NodeIndex) * from->nreplicas);
}

static int
CountUnits(const Storage *storage, int group)
{
	const int32 *first = storage->groups.first_unit;

	return group == ALL_UNITS ? storage->problem->nunits
							  : first[group + 1] - first[group];
}

/* A group's units ascend. */
static int
NthUnit(const Storage *storage, int group, int nth)
{
	const LargeGroups *groups = &storage->groups;

	return group == ALL_UNITS ? nth
							  : groups->units[groups->first_unit[group] + nth];
}

/* A unit's layouts run up to the first of the next unit. */
static Layout *
FirstLayout(const Storage *storage, int unit)
{
	return storage->layouts + storage->first_layout[unit];
}

/* Make room for each node's pieces, of which it has one for each unit. */
static void
CountPieces(Storage *storage, int group)
{
	const RebalanceProblem *problem = storage->problem;
	int					   *first = storage->first_piece;
	int *counted = palloc0(sizeof(int) * problem->nnodes); /* units, by node */

	memset(first, 0, sizeof(int) * (problem->nnodes + 1));
	for (int i = 0; i < CountUnits(storage, group); i++)
	{
		int unit = NthUnit(storage, group, i);

		CHECK_FOR_INTERRUPTS();
		for (Layout *layout = FirstLayout(storage, unit);
			 layout < FirstLayout(storage, unit + 1); layout++)
		{
			for (int r = 0; r < layout->nreplicas; r++)
			{
				int node = layout->nodes[r];

				first[node + 1] += counted[node] <= unit;
				counted[node] = unit + 1;
			}
		}
	}
	for (int n = 0; n < problem->nnodes; n++)
		first[n + 1] += first[n];
	pfree(counted);
}

/*
 * Add a layout of the unit to its nodes' pieces, which end at "ends".  A
 * replica that is alone in its location is barred from those of the others.
 */
static void
AddToPieces(Storage *storage, const Layout *layout, int unit, int *ends)
{
	LocationSet held = 0;
	LocationSet covered = 0; /* by a replica on a node that is not lost */
	LocationSet shared = 0;	 /* by two of those */

	for (int r = 0; r < layout->nreplicas; r++)
	{
		LocationSet within = storage->within[layout->nodes[r]];

		held |= within;
		if (!Protects(storage->problem, layout->nodes[r]))
			continue;
		shared |= covered & within;
		covered |= within;
	}
	for (int r = 0; r < layout->nreplicas; r++)
	{
		int			node = layout->nodes[r];
		LocationSet within = storage->within[node];
		Piece	   *piece;

		if (ends[node] == storage->first_piece[node] ||
			storage->pieces[ends[node] - 1].unit != unit)
			storage->pieces[ends[node]++] = (Piece){.unit = unit};
		piece = &storage->pieces[ends[node] - 1];
		piece->weight += layout->weight;
		for (int level = 0; level < storage->nlevels; level++)
		{
			if (storage->levels[level] & within & ~shared)
				piece->barred |= storage->levels[level] & held & ~within;
		}
	}
}

/* List each node's pieces of a group, in order of unit. */
void
ListPieces(Storage *storage, int group)
{
	const RebalanceProblem *problem = storage->problem;
	int					   *ends = palloc(sizeof(int) * problem->nnodes);

	CountPieces(storage, group);
	memcpy(ends, storage->first_piece, sizeof(int) * problem->nnodes);
	for (int i = 0; i < CountUnits(storage, group); i++)
	{
		int unit = NthUnit(storage, group, i);

		CHECK_FOR_INTERRUPTS();
		for (Layout *layout = FirstLayout(storage, unit);
			 layout < FirstLayout(storage, unit + 1); layout++)
			AddToPieces(storage, layout, unit, ends);
	}
	for (int n = 0; n < problem->nnodes; n++)
	{
		storage->barred[n] = ~(LocationSet) 0;
		for (int p = storage->first_piece[n]; p < ends[n]; p++)
			storage->barred[n] &= storage->pieces[p].barred;
	}
	pfree(ends);
}

/* Which of a list of replicas is on the node, or -1 */
static int
FindReplica(const NodeIndex *nodes, int nreplicas, int node)
{
	for (int r = 0; r < nreplicas; r++)
		if (nodes[r] == node)
			return r;
	return -1;
}

static bool
LayoutHas(const Layout *layout, int node)
{
	return FindReplica(layout->nodes, layout->nreplicas, node) >= 0;
}

/* Would the move give up a location of this depth and gain none? */
static bool
LosesSpreadAt(const Storage *storage, const Layout *layout, int from, int to,
			  int depth)
{
	const LocationTree *tree = storage->problem->locations;
	int					left = LocationAtDepth(tree, from, depth);
	int					entered = LocationAtDepth(tree, to, depth);
	bool				gains = true;

	if (left == entered)
		return false;
	for (int r = 0; r < layout->nreplicas; r++)
	{
		int node = layout->nodes[r];
		int location = LocationAtDepth(tree, node, depth);

		if (location == left && node != from &&
			Protects(storage->problem, node))
			return false;
		if (location == entered &&
			storage->problem->stores[node].use != STORE_STANDBY)
			gains = false;
	}
	return !gains;
}

static bool
LosesSpread(const Storage *storage, const Layout *layout, int from, int to)
{
	for (int depth = 1; depth <= storage->problem->locations->max_depth;
		 depth++)
	{
		if (LosesSpreadAt(storage, layout, from, to, depth))
			return true;
	}
	return false;
}

/*
 * May the piece move?  To empty a node it is enough that no shard meets
 * itself.  To even out storage, the target must hold nothing of the unit, so
 * that listed pieces keep their weight.
 */
bool
MayMove(const Storage *storage, const Piece *piece, int from, int to)
{
	bool draining = storage->problem->stores[from].use == STORE_DRAINING;

	if (piece->barred & storage->within[to])
		return false;
	for (Layout *layout = FirstLayout(storage, piece->unit);
		 layout < FirstLayout(storage, piece->unit + 1); layout++)
	{
		if (!draining && (layout->stays || LayoutHas(layout, to)))
			return false;
		if (LayoutHas(layout, from) &&
			(LayoutHas(layout, to) || LosesSpread(storage, layout, from, to)))
			return false;
	}
	return true;
}

void
MovePiece(Storage *storage, Piece *piece, int from, int to)
{
	for (Layout *layout = FirstLayout(storage, piece->unit);
		 layout < FirstLayout(storage, piece->unit + 1); layout++)
	{
		int r = FindReplica(layout->nodes, layout->nreplicas, from);

		if (r >= 0)
			layout->nodes[r] = to;
	}
	AddStored(storage, piece->unit, from, -piece->weight);
	AddStored(storage, piece->unit, to, piece->weight);
	piece->unit = -1;
}

/*
 * Where the shard's replica r has to go, or its own node if nowhere.  When one
 * replica went from A to B and another from B to C, the one on A goes to C and
 * B keeps its own.  So no replica moves twice, and moves work in any order.
 */
static int
NetTarget(const StoredShard *shard, const Layout *layout, int r)
{
	int to = shard->replicas[r];

	if (LayoutHas(layout, to))
		return to;
	do
	{
		to = layout->nodes[r];
		r = FindReplica(shard->replicas, shard->nreplicas, to);
	} while (r >= 0);
	return to;
}

/* The moves that lead from the problem's layout to the present one */
ReplicaMove *
NetMoves(const Storage *storage, int *nmoves)
{
	const RebalanceProblem *problem = storage->problem;
	Size					room = 64;
	ReplicaMove			   *moves = palloc(sizeof(ReplicaMove) * room);

	*nmoves = 0;
	for (int s = 0; s < problem->nshards; s++)
	{
		const StoredShard *shard = &problem->shards[s];
		const Layout	  *layout = &storage->layouts[storage->layout_of[s]];

		CHECK_FOR_INTERRUPTS();
		for (int r = 0; r < shard->nreplicas; r++)
		{
			int from = shard->replicas[r];
			int to =
				layout->nodes[r] == from ? from : NetTarget(shard, layout, r);

			if (to == from && (problem->stores[from].use != STORE_DRAINING ||
							   IsEverywhere(shard)))
				continue;
			if ((Size) *nmoves == room)
				moves = repalloc(moves, sizeof(ReplicaMove) * (room *= 2));
			moves[(*nmoves)++] = (ReplicaMove){s, from, to == from ? -1 : to};
		}
	}
	return moves;
}
