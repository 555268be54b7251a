/*
 * survivors.c
 *	  How reads of every stored shard would spread if some nodes failed.
 *
 * Solving the whole cluster once for each node would take the product of nodes
 * and shards.  So it is solved once, and a failure frees only the reads of the
 * failed nodes and a sample of their neighbours'.  The sample lets load be
 * passed on from node to node, as a ring of replicas needs.  For it to carry
 * enough weight there, shards with the same readers are first bundled.
 *
 * On a small cluster no shards are bundled, and the sample is everything.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "common/sort.h"
#include "operate/survivors.h"
#include "solver/pinned.h"

/* The survivors' bundles to free, summed over the failures of all nodes */
#define SAMPLE_BUDGET 2000000

/* However large the cluster, free this many on each of this many survivors. */
#define MIN_SAMPLE 32
#define MIN_REACH 64

/* For each failed node, stop widening the sample at this many survivors. */
#define AMPLE_REACH 256

/* Keys are sorted by eleven bits at a time. */
#define DIGIT_MASK UINT64CONST(0x7FF)

struct Survivors
{
	const Topology *topology;
	int				sample; /* bundles that a failure frees on a survivor */
	DenseUnits		bundles;
	NodeLoads		loads;	 /* with no failure */
	NodeIndex	   *choice;	 /* by bundle: the node that then reads it */
	int32		   *by_node; /* the bundles, in order of that node */
	int32		   *first;	 /* by node: where its own start; then the end */
	MemoryContext	scratch;
};

/* Units that are being put together */
typedef struct UnitBuilder
{
	uint32	   count;
	uint32	  *start;
	NodeIndex *nodes;
	int64	  *weights;
} UnitBuilder;

/* Sorting by a key spares most comparisons a cache miss. */
typedef struct KeyedShard
{
	uint64 key;
	uint32 shard;
} KeyedShard;

int
ListReaders(const Topology *topology, const StoredShard *shard,
			NodeIndex *readers)
{
	int count = 0;

	for (int r = 0; r < shard->nreplicas; r++)
	{
		if (ReplicaIsHealthy(shard, r) &&
			topology->nodes[shard->replicas[r]].state == NODE_ACTIVE)
			readers[count++] = shard->replicas[r];
	}
	return count;
}

static UnitBuilder
BeginUnits(Size units, Size entries)
{
	UnitBuilder list = {0, AllocArray(uint32, units + 1),
						AllocArray(NodeIndex, entries),
						AllocArray(int64, units)};

	list.start[0] = 0;
	return list;
}

/* Where to write the next unit's nodes */
static NodeIndex *
NextNodes(UnitBuilder *list)
{
	return list->nodes + list->start[list->count];
}

/* Add a unit whose nodes are written, unless it has none. */
static void
AddUnit(UnitBuilder *list, int nnodes, int64 weight)
{
	if (nnodes == 0)
		return;
	list->weights[list->count] = weight;
	list->start[list->count + 1] = list->start[list->count] + nnodes;
	list->count++;
}

static DenseUnits
FinishUnits(const UnitBuilder *list)
{
	Units units = {.count = (int) list->count,
				   .bytes = list->weights,
				   .host_start = list->start,
				   .hosts = list->nodes};

	return list->count > 0 ? MakeDense(&units)
						   : (DenseUnits){.start = list->start};
}

static DenseUnits
ListShards(const Topology *topology, const Inventory *inventory)
{
	Size		entries = 0;
	UnitBuilder list;

	for (int s = 0; s < inventory->nshards; s++)
		entries += inventory->shards[s].nreplicas;
	list = BeginUnits(inventory->nshards, entries);
	for (int s = 0; s < inventory->nshards; s++)
	{
		const StoredShard *shard = &inventory->shards[s];

		CHECK_FOR_INTERRUPTS_AT(s);
		AddUnit(&list, ListReaders(topology, shard, NextNodes(&list)),
				shard->weight);
	}
	return FinishUnits(&list);
}

static int
CompareReaders(const DenseUnits *units, uint32 x, uint32 y)
{
	if (ListLength(units, x) != ListLength(units, y))
		return ListLength(units, x) < ListLength(units, y) ? -1 : 1;
	for (uint32 i = 0; i < ListLength(units, x); i++)
	{
		if (ListOf(units, x)[i] != ListOf(units, y)[i])
			return ListOf(units, x)[i] - ListOf(units, y)[i];
	}
	return 0;
}

/*
 * A number that sorts as CompareReaders() does: the list's length and then as
 * many readers as fit, each in so many bits.  The last bit says if any did not.
 */
static uint64
ReadersKey(const DenseUnits *units, uint32 shard, int bits)
{
	uint32 length = ListLength(units, shard);
	uint32 room = 63 / bits - 1;
	uint64 key = length;

	for (uint32 i = 0; i < room; i++)
		key = key << bits | (i < length ? ListOf(units, shard)[i] : 0);
	return key << 1 | (length > room);
}

static inline int
CompareKeyedReaders(const KeyedShard *x, const KeyedShard *y,
					const DenseUnits *units)
{
	if (x->key != y->key)
		return x->key < y->key ? -1 : 1;
	return x->key & 1 ? CompareReaders(units, x->shard, y->shard) : 0;
}

static inline int
CompareShards(const KeyedShard *x, const KeyedShard *y, const DenseUnits *units)
{
	int result = CompareKeyedReaders(x, y, units);

	return result != 0 ? result : COMPARE(x->shard, y->shard);
}

#define ST_SORT SortShards
#define ST_ELEMENT_TYPE KeyedShard
#define ST_COMPARE(a, b, units) CompareShards(a, b, units)
#define ST_COMPARE_ARG_TYPE const DenseUnits
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* A stable sort by one digit of the keys */
static void
SortByDigit(KeyedShard *to, const KeyedShard *from, uint32 count, int shift)
{
	uint32 next[DIGIT_MASK + 2] = {0};

	CHECK_FOR_INTERRUPTS();
	for (uint32 i = 0; i < count; i++)
		next[(from[i].key >> shift & DIGIT_MASK) + 1]++;
	for (uint32 digit = 0; digit < DIGIT_MASK; digit++)
		next[digit + 1] += next[digit];
	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS_AT(i);
		to[next[from[i].key >> shift & DIGIT_MASK]++] = from[i];
	}
}

/* The shards, in the order of CompareShards() */
static KeyedShard *
OrderShards(const DenseUnits *shards, int nnodes)
{
	KeyedShard *order = AllocArray(KeyedShard, shards->count);
	KeyedShard *spare;
	int			bits = pg_ceil_log2_32(nnodes + 1);
	uint64		used = 0;

	for (uint32 i = 0; i < shards->count; i++)
	{
		CHECK_FOR_INTERRUPTS_AT(i);
		order[i] = (KeyedShard){ReadersKey(shards, i, bits), i};
		used |= order[i].key;
	}
	if (used & 1)
	{
		SortShards(order, shards->count, shards);
		return order;
	}

	/* The keys hold all readers, so nothing has to be compared. */
	spare = AllocArray(KeyedShard, shards->count);
	while (used != 0)
	{
		int			shift = pg_rightmost_one_pos64(used);
		KeyedShard *sorted = spare;

		SortByDigit(sorted, order, shards->count, shift);
		spare = order;
		order = sorted;
		used &= ~(DIGIT_MASK << shift);
	}
	pfree(spare);
	return order;
}

/* Tie shards with the same readers into bundles of up to the given weight. */
static DenseUnits
BundleShards(const DenseUnits *shards, int nnodes, int64 max_weight)
{
	KeyedShard *order = OrderShards(shards, nnodes);
	UnitBuilder list = BeginUnits(shards->count, shards->start[shards->count]);

	for (uint32 i = 0; i < shards->count; i++)
	{
		uint32 shard = order[i].shard;
		int64  weight = WeightOf(shards, shard);

		CHECK_FOR_INTERRUPTS_AT(i);
		if (i > 0 && list.weights[list.count - 1] + weight <= max_weight &&
			CompareKeyedReaders(&order[i - 1], &order[i], shards) == 0)
		{
			list.weights[list.count - 1] += weight;
			continue;
		}
		memcpy(NextNodes(&list), ListOf(shards, shard),
			   sizeof(NodeIndex) * ListLength(shards, shard));
		AddUnit(&list, (int) ListLength(shards, shard), weight);
	}
	pfree(order);
	return FinishUnits(&list);
}

/* Assign the bundles with no failure, and list them by node. */
static void
SolveWhole(Survivors *survivors)
{
	const DenseUnits *bundles = &survivors->bundles;
	int				  nnodes = survivors->topology->nnodes;
	NodeIndex		 *choice = AllocArray(NodeIndex, bundles->count);
	int32			 *keys = AllocArray(int32, bundles->count);

	if (bundles->count > 0)
		AssignPinnedUnits(bundles, &survivors->loads, choice);
	for (uint32 b = 0; b < bundles->count; b++)
		keys[b] = choice[b];
	survivors->first = AllocArray(int32, nnodes + 1);
	survivors->by_node =
		SortByKey(keys, NULL, (int) bundles->count, nnodes, survivors->first);
	pfree(keys);
	survivors->choice = choice;
}

Survivors *
BeginSurvivors(const Topology *topology, const Inventory *inventory)
{
	Survivors *survivors = palloc0(sizeof(Survivors));
	int		   nnodes = topology->nnodes;
	int32	  *capacity = AllocArray(int32, nnodes);
	int sample = Max(SAMPLE_BUDGET / Max(nnodes * nnodes, 1), MIN_SAMPLE);
	DenseUnits shards = ListShards(topology, inventory);

	/* Aim below the sample, since bundles do not come out full. */
	int64 wanted = (int64) nnodes * sample / 2;

	for (int n = 0; n < nnodes; n++)
		capacity[n] = topology->nodes[n].capacity;
	survivors->topology = topology;
	survivors->sample = sample;
	survivors->bundles =
		shards.count > wanted
			? BundleShards(&shards, nnodes, shards.total / wanted)
			: shards;
	survivors->loads =
		(NodeLoads){nnodes, capacity, AllocZeroArray(int64, nnodes), 0};
	survivors->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "survivors", ALLOCSET_DEFAULT_SIZES);
	SolveWhole(survivors);
	return survivors;
}

/*
 * The bundles that a failure frees: all of the failed nodes', then a sample
 * from each node that could take one of those, and so on outwards.  "queued"
 * gets flags for all the nodes concerned.
 */
static List *
ChooseBundles(const Survivors *survivors, const int *failed, int nfailed,
			  bool *queued)
{
	const DenseUnits *bundles = &survivors->bundles;
	int				  nnodes = survivors->topology->nnodes;
	int				 *queue = AllocArray(int, nnodes);
	int				  nqueued = 0;
	int64			  room =
		(int64) nfailed * Max(SAMPLE_BUDGET / nnodes, MIN_REACH * MIN_SAMPLE);
	int64 ample = (int64) nfailed * Max(SAMPLE_BUDGET / nnodes, AMPLE_REACH);
	List *freed = NIL;

	for (int i = 0; i < nfailed; i++)
		queued[queue[nqueued++] = failed[i]] = true;
	for (int q = 0; q < nqueued && room > 0 && (q < nfailed || nqueued < ample);
		 q++)
	{
		uint32 first = survivors->first[queue[q]];
		uint32 count = survivors->first[queue[q] + 1] - first;
		uint32 stride = q < nfailed ? 1 : 1 + count / (survivors->sample + 1);

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = 0; i < count; i += stride)
		{
			uint32			 bundle = survivors->by_node[first + i];
			const NodeIndex *readers = ListOf(bundles, bundle);

			freed = lappend_int(freed, (int) bundle);
			room -= q >= nfailed;
			for (uint32 r = 0; r < ListLength(bundles, bundle); r++)
			{
				if (!queued[readers[r]])
					queue[nqueued++] = readers[r];
				queued[readers[r]] = true;
			}
		}
	}
	return freed;
}

/*
 * Take bundles off their nodes, and list them with the readers that survive.
 * Those go by their "numbers" among the nodes concerned.
 */
static DenseUnits
FreeBundles(const Survivors *survivors, const List *freed, const bool *failed,
			const NodeIndex *numbers, NodeLoads *loads)
{
	const DenseUnits *bundles = &survivors->bundles;
	Size			  entries = 0;
	UnitBuilder		  list;
	const ListCell	 *cell;

	foreach(cell, freed)
		entries += ListLength(bundles, lfirst_int(cell));
	list = BeginUnits(list_length(freed), entries);
	foreach(cell, freed)
	{
		uint32			 bundle = lfirst_int(cell);
		const NodeIndex *readers = ListOf(bundles, bundle);
		NodeIndex		*left = NextNodes(&list);
		int				 count = 0;

		for (uint32 i = 0; i < ListLength(bundles, bundle); i++)
		{
			if (!failed[readers[i]])
				left[count++] = numbers[readers[i]];
		}
		AddUnit(&list, count, WeightOf(bundles, bundle));
		loads->weight[survivors->choice[bundle]] -= WeightOf(bundles, bundle);
	}
	return FinishUnits(&list);
}

/* The first of the active nodes with the highest load, or NO_NODE */
static NodeIndex
FindBusiest(const Topology *topology, const NodeLoads *loads,
			const bool *failed)
{
	NodeIndex busiest = NO_NODE;
	Load	  highest = {-1, 1};

	for (int n = 0; n < loads->nnodes; n++)
	{
		if (CompareLoads(LoadWith(loads, n, 0), highest) > 0 && !failed[n] &&
			topology->nodes[n].state == NODE_ACTIVE)
		{
			busiest = n;
			highest = LoadWith(loads, n, 0);
		}
	}
	return busiest;
}

/*
 * Assign the freed bundles again.  The solver is shown only the nodes
 * concerned, since it goes through all its nodes many times.
 */
static void
Reassign(const Survivors *survivors, const int *failed, int nfailed,
		 const bool *is_failed, NodeLoads *loads)
{
	bool		  *flags = AllocZeroArray(bool, loads->nnodes);
	List		  *bundles = ChooseBundles(survivors, failed, nfailed, flags);
	const NodeSet *near = MakeNodeSet(flags, loads->nnodes);
	NodeIndex	  *numbers = AllocArray(NodeIndex, loads->nnodes);
	int32		  *capacity = AllocArray(int32, near->count);
	NodeLoads  part = {near->count, capacity, AllocArray(int64, near->count)};
	DenseUnits freed;
	NodeIndex *choice;

	for (int i = 0; i < near->count; i++)
		numbers[near->nodes[i]] = i;
	freed = FreeBundles(survivors, bundles, is_failed, numbers, loads);
	choice = AllocArray(NodeIndex, freed.count);
	for (int i = 0; i < near->count; i++)
	{
		capacity[i] = loads->capacity[near->nodes[i]];
		part.weight[i] = loads->weight[near->nodes[i]];
	}

	/*
	 * On a large cluster the busiest node is usually far from the failure.
	 * Once the freed reads fit below it, no search can change the answer.
	 */
	if (freed.weights != NULL)
		AssignUnequalUnitsBelow(
			&freed, &part, choice,
			LoadWith(loads, FindBusiest(survivors->topology, loads, is_failed),
					 0));
	else if (freed.count > 0)
		AssignEqualUnits(&freed, &part, choice);
	for (int i = 0; i < near->count; i++)
		loads->weight[near->nodes[i]] = part.weight[i];
}

NodeIndex
BusiestSurvivor(Survivors *survivors, const int *failed, int nfailed,
				int64 *weight)
{
	MemoryContext caller = MemoryContextSwitchTo(survivors->scratch);
	NodeLoads	  loads = CopyLoads(&survivors->loads);
	bool		 *is_failed = AllocZeroArray(bool, loads.nnodes);
	NodeIndex	  busiest;

	for (int i = 0; i < nfailed; i++)
		is_failed[failed[i]] = true;
	Reassign(survivors, failed, nfailed, is_failed, &loads);
	busiest = FindBusiest(survivors->topology, &loads, is_failed);
	*weight = busiest != NO_NODE ? loads.weight[busiest] : 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(survivors->scratch);
	return busiest;
}
