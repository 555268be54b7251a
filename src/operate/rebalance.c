/*
 * rebalance.c
 *	  Chooses the moves that even out storage or empty draining nodes.
 *
 * A node's load here is the weight it stores over its capacity.  While any
 * node is draining, its pieces go, heaviest first, each to the node that is
 * then least loaded, and nothing else moves.
 *
 * Otherwise the fullest node that can give anything gives to the emptiest that
 * can take it, again and again.  Each move lowers the higher load of its pair,
 * so this ends; and it ends only after a whole round without a move, which is
 * the round that a second call would begin with.  Hence applying a plan and
 * asking again gives none.
 *
 * Even totals may still leave a table on one node.  So each large group of
 * colocated tables is first evened out by itself, in the same way, and then the
 * totals are, within the room that this leaves.  If that does not settle, or
 * would overload a node, only the totals are evened out.
 *
 * The search is greedy and never tries a swap of two pieces, so with few, large
 * pieces a more even layout may exist.  It would cost more moves.
 */
#include "postgres.h"

#include <float.h>

#include "miscadmin.h"

#include "operate/storage.h"

/* The least that a node gives in one turn, as a share of the mean load */
#define MIN_STEP 0.01

/* How many times the groups, and then the totals, may be evened out */
#define MAX_PASSES 8

/* The least and the greatest load of the open nodes, and their mean */
typedef struct Band
{
	double low;
	double high;
	double mean;
} Band;

typedef struct Rebalancer
{
	Storage		*storage;
	const Store *stores;
	double		 threshold;
	double		 max_capacity;
	int			 nopen;
	int			*open; /* the open nodes, emptiest first */

	/* What is being evened out */
	int			 group;
	const int64 *stored;
	double		 mean;	/* load of each open node, were all even */
	const Band	*bands; /* by large group, which must keep to it; or NULL */

	/* In this round */
	bool  listed; /* pieces are, once any is needed */
	bool *sorted; /* by node: its pieces are heaviest first */
	bool *stuck;  /* by node: it found no taker */
} Rebalancer;

/* The node's load if it stored "more" as well */
static double
LoadWith(const Rebalancer *state, int node, int64 more)
{
	return (state->stored[node] + more) / state->stores[node].capacity;
}

static int
CompareLoads(const void *a, const void *b, void *arg)
{
	const Rebalancer *state = arg;
	const int64		 *totals = StoredBy(state->storage, ALL_UNITS);
	int				  x = *(const int *) a;
	int				  y = *(const int *) b;
	double difference = LoadWith(state, x, 0) - LoadWith(state, y, 0);

	if (difference == 0)
		difference = totals[x] / state->stores[x].capacity -
					 totals[y] / state->stores[y].capacity;
	if (difference != 0)
		return difference < 0 ? -1 : 1;
	return y - x; /* so that of equal nodes the first gives first */
}

/* Put open[i], whose load has changed, back in order. */
static void
Reorder(Rebalancer *state, int i)
{
	int *open = state->open;
	int	 node = open[i];
	int	 low = 0;
	int	 high = state->nopen - 1;

	memmove(&open[i], &open[i + 1], sizeof(int) * (high - i));
	while (low < high)
	{
		int middle = (low + high) / 2;

		if (CompareLoads(&open[middle], &node, state) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	memmove(&open[low + 1], &open[low], sizeof(int) * (state->nopen - 1 - low));
	open[low] = node;
}

#define ST_SORT SortPieces
#define ST_ELEMENT_TYPE Piece
#define ST_COMPARE(a, b) \
	((a)->weight != (b)->weight ? COMPARE((b)->weight, (a)->weight) \
								: COMPARE((a)->unit, (b)->unit))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Listing is most of the work, and nodes that are even need none. */
static void
NeedPieces(Rebalancer *state)
{
	if (!state->listed)
		ListPieces(state->storage, state->group);
	state->listed = true;
}

/* The node's pieces, heaviest first, and their number */
static Piece *
PiecesOf(Rebalancer *state, int node, int *npieces)
{
	const int *first = state->storage->first_piece;
	Piece	  *pieces = state->storage->pieces + first[node];

	*npieces = first[node + 1] - first[node];
	if (!state->sorted[node])
		SortPieces(pieces, *npieces);
	state->sorted[node] = true;
	return pieces;
}

/* Move a draining node's piece to where it raises the load least. */
static bool
Evacuate(Rebalancer *state, Piece *piece, int from)
{
	double least_rise = piece->weight / state->max_capacity;
	double best_load = 0;
	int	   best = -1;

	for (int i = 0; i < state->nopen; i++)
	{
		int	   to = state->open[i];
		double load = LoadWith(state, to, piece->weight);

		if (best >= 0 && LoadWith(state, to, 0) + least_rise >= best_load)
			break;
		if ((best < 0 || load < best_load) &&
			MayMove(state->storage, piece, from, to))
		{
			best = i;
			best_load = load;
		}
	}
	if (best < 0)
		return false;
	MovePiece(state->storage, piece, from, state->open[best]);
	Reorder(state, best);
	return true;
}

/* One round of emptying the draining nodes; did anything move? */
static bool
DrainRound(Rebalancer *state)
{
	bool moved = false;

	for (int node = 0; node < state->storage->problem->nnodes; node++)
	{
		Piece *pieces;
		int	   npieces;

		if (state->stores[node].use != STORE_DRAINING)
			continue;
		NeedPieces(state);
		pieces = PiecesOf(state, node, &npieces);
		for (int p = 0; p < npieces; p++)
		{
			CHECK_FOR_INTERRUPTS();
			moved |= Evacuate(state, &pieces[p], node);
		}
	}
	return moved;
}

/* Do the loads of the two differ by more than the threshold? */
static bool
IsUneven(const Rebalancer *state, int from, int to)
{
	return LoadWith(state, from, 0) - LoadWith(state, to, 0) >
		   state->threshold * state->mean;
}

/* Does moving this weight lower the pair's higher load by enough of it? */
static bool
IsWorthMoving(const Rebalancer *state, int64 weight, int from, int to)
{
	double gain = LoadWith(state, from, 0) - Max(LoadWith(state, from, -weight),
												 LoadWith(state, to, weight));

	return gain > 0 && gain >= Min(state->threshold, 1) *
								   (weight / state->stores[from].capacity);
}

/* What a node should give in one turn before the order is looked at again */
static int64
StepWeight(const Rebalancer *state, int from, int to)
{
	return (
		int64) (Max(state->threshold / 2, MIN_STEP) * state->mean *
				Min(state->stores[from].capacity, state->stores[to].capacity));
}

/*
 * The most weight that can pass between two nodes without some having to be
 * passed on later: what takes neither across the mean, or, if they are on one
 * side of it, what makes them equal.
 */
static int64
WantedWeight(const Rebalancer *state, int from, int to)
{
	const int64 *stored = state->stored;
	double		 giver = state->stores[from].capacity;
	double		 taker = state->stores[to].capacity;
	double		 level = (stored[from] + stored[to]) / (giver + taker);
	int64		 to_level = stored[from] - (int64) (level * giver);
	int64		 to_mean = Min(stored[from] - (int64) (state->mean * giver),
							   (int64) (state->mean * taker) - stored[to]);

	if (to_mean <= 0)
		return to_level;
	return Min(to_level, Max(to_mean, StepWeight(state, from, to)));
}

/* The first of pieces[low .. high) that weighs at most "limit", or high */
static int
FirstWithin(const Piece *pieces, int low, int high, int64 limit)
{
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (pieces[middle].weight > limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Would the move leave its group as even as it was?  The band is widened by as
 * much as evening out the group would overlook.
 */
static bool
KeepsGroupEven(const Rebalancer *state, const Piece *piece, int from, int to)
{
	int			 group = GroupOf(state->storage, piece->unit);
	const int64 *stored = StoredBy(state->storage, group);
	const Band	*band;
	double		 slack;

	if (state->bands == NULL || group == ALL_UNITS)
		return true;
	band = &state->bands[group];
	slack =
		Max(state->threshold * band->mean - (band->high - band->low),
			Min(state->threshold, 1) * piece->weight / state->max_capacity) /
		2;
	return (stored[to] + piece->weight) / state->stores[to].capacity <=
			   band->high + slack &&
		   (stored[from] - piece->weight) / state->stores[from].capacity >=
			   band->low - slack;
}

static bool
TryMove(Rebalancer *state, Piece *piece, int from, int to)
{
	if (piece->unit < 0 || !IsWorthMoving(state, piece->weight, from, to) ||
		!KeepsGroupEven(state, piece, from, to) ||
		!MayMove(state->storage, piece, from, to))
		return false;
	MovePiece(state->storage, piece, from, to);
	return true;
}

/*
 * Let one node give to another: the heaviest pieces that fit what is wanted,
 * for few moves; failing that, the lightest that does not, for few bytes.
 */
static bool
Give(Rebalancer *state, int from, int to)
{
	int	   npieces;
	Piece *pieces = PiecesOf(state, from, &npieces);
	int64  wanted = WantedWeight(state, from, to);
	int64  step = StepWeight(state, from, to);
	int64  given = 0;
	int	   fitting = FirstWithin(pieces, 0, npieces, wanted);

	for (int p = fitting; p < npieces;)
	{
		if (!TryMove(state, &pieces[p++], from, to))
			continue;
		given += pieces[p - 1].weight;
		if (given >= step || !IsUneven(state, from, to))
			break;
		p = FirstWithin(pieces, p, npieces, wanted - given);
	}
	if (given > 0)
		return true;

	for (int p = fitting - 1;
		 p >= 0 && IsWorthMoving(state, pieces[p].weight, from, to); p--)
		if (TryMove(state, &pieces[p], from, to))
			return true;
	return false;
}

/* The least by which a piece of this node raises a load */
static double
LeastRise(Rebalancer *state, int node)
{
	int			 npieces;
	const Piece *pieces = PiecesOf(state, node, &npieces);

	return npieces > 0 ? pieces[npieces - 1].weight / state->max_capacity : 0;
}

/* Let open[giver] give to the emptiest node that can take from it. */
static bool
GiveToEmptiest(Rebalancer *state, int giver)
{
	int from = state->open[giver];

	for (int i = 0; i < giver && IsUneven(state, from, state->open[i]); i++)
	{
		int to = state->open[i];

		CHECK_FOR_INTERRUPTS();
		NeedPieces(state);
		if (state->storage->barred[from] & state->storage->within[to])
			continue;
		if (LoadWith(state, to, 0) + LeastRise(state, from) >=
			LoadWith(state, from, 0))
			break;
		if (Give(state, from, to))
		{
			/* Two are out of order; set the giver aside at the end. */
			memmove(&state->open[giver], &state->open[giver + 1],
					sizeof(int) * (--state->nopen - giver));
			Reorder(state, i);
			state->open[state->nopen++] = from;
			Reorder(state, state->nopen - 1);
			return true;
		}
	}
	return false;
}

/* One round of evening out the open nodes; did anything move? */
static bool
EvenRound(Rebalancer *state)
{
	bool moved = false;
	int	 giver = state->nopen - 1;

	while (giver > 0)
	{
		int node = state->open[giver];

		/* After a move no node further on is fuller than the giver was. */
		if (!state->stuck[node] && GiveToEmptiest(state, giver))
			moved = true;
		else
		{
			state->stuck[node] = true;
			giver--;
		}
	}
	return moved;
}

static Band
BandOf(const Rebalancer *state, int group)
{
	const int64 *stored = StoredBy(state->storage, group);
	Band		 band = {.low = DBL_MAX};
	int64		 weight = 0;
	double		 capacity = 0;

	/* In the nodes' order, so that equal layouts round alike. */
	for (int n = 0; n < state->storage->problem->nnodes; n++)
	{
		if (state->stores[n].use != STORE_OPEN)
			continue;
		band.low = Min(band.low, stored[n] / state->stores[n].capacity);
		band.high = Max(band.high, stored[n] / state->stores[n].capacity);
		weight += stored[n];
		capacity += state->stores[n].capacity;
	}
	if (capacity > 0)
		band.mean = weight / capacity;
	return band;
}

/* Repeat a round on a group until it moves nothing; did anything move? */
static bool
Settle(Rebalancer *state, bool (*round)(Rebalancer *), int group,
	   const Band *bands)
{
	state->group = group;
	state->stored = StoredBy(state->storage, group);
	state->mean = BandOf(state, group).mean;
	state->bands = bands;
	qsort_arg(state->open, state->nopen, sizeof(int), CompareLoads, state);

	for (bool moved = false;; moved = true)
	{
		state->listed = false;
		for (int n = 0; n < state->storage->problem->nnodes; n++)
			state->sorted[n] = state->stuck[n] = false;
		if (!round(state))
			return moved;
	}
}

/* Even out each large group and then the totals; did anything move? */
static bool
EvenGroups(Rebalancer *state)
{
	Band bands[MAX_LARGE_GROUPS];
	bool moved = false;

	for (int g = 0; g < state->storage->groups.count; g++)
	{
		moved |= Settle(state, EvenRound, g, NULL);
		bands[g] = BandOf(state, g);
	}
	moved |= Settle(state, EvenRound, ALL_UNITS, bands);
	state->bands = NULL;
	return moved;
}

/*
 * Even out groups and totals, or change nothing.  No load may end above the
 * highest that there was, unless it still counts as even.
 */
static bool
TryEvenGroups(Rebalancer *state, Storage *saved)
{
	Band   before = BandOf(state, ALL_UNITS);
	double limit = Max(before.high, before.mean * (1 + state->threshold / 2));
	int	   pass = 0;

	while (pass < MAX_PASSES && EvenGroups(state))
		pass++;
	if (pass < MAX_PASSES && BandOf(state, ALL_UNITS).high <= limit)
		return true;
	CopyStorage(state->storage, saved);
	return false;
}

static void
EvenOut(Rebalancer *state)
{
	Storage *saved;

	if (state->storage->groups.count == 0)
	{
		Settle(state, EvenRound, ALL_UNITS, NULL);
		return;
	}

	/* A second call would try the groups again, from the even totals. */
	saved = CloneStorage(state->storage);
	while (!TryEvenGroups(state, saved) &&
		   Settle(state, EvenRound, ALL_UNITS, NULL))
		CopyStorage(saved, state->storage);
}

ReplicaMove *
PlanRebalance(const RebalanceProblem *problem, int *nmoves)
{
	Rebalancer state = {.storage = BuildStorage(problem),
						.stores = problem->stores,
						.threshold = problem->threshold,
						.open = palloc(sizeof(int) * problem->nnodes),
						.sorted = palloc(sizeof(bool) * problem->nnodes),
						.stuck = palloc(sizeof(bool) * problem->nnodes)};
	bool	   draining = false;

	for (int n = 0; n < problem->nnodes; n++)
	{
		draining |= problem->stores[n].use == STORE_DRAINING;
		if (problem->stores[n].use != STORE_OPEN)
			continue;
		state.open[state.nopen++] = n;
		state.max_capacity =
			Max(state.max_capacity, problem->stores[n].capacity);
	}
	if (draining)
		Settle(&state, DrainRound, ALL_UNITS, NULL);
	else
		EvenOut(&state);
	return NetMoves(state.storage, nmoves);
}
