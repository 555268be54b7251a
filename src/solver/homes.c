/*
 * homes.c
 *	  The node that a key belongs on, whatever other nodes come and go.
 *
 * Keys fall into slots, and a slot goes to the node that ranks it best: this is
 * rendezvous hashing (Thaler and Ravishankar, 1998), so a node that joins or
 * leaves changes only the slots that it wins or held.
 *
 * Asking every node about every key is too slow for many keys.  But a node's
 * ranking is a permutation of the slots that can be run backwards, so a table
 * can be filled by letting each node bid for only its best few.  Either way a
 * slot has the same winner, and so a key has one home in queries of any size.
 */
#include "postgres.h"

#include "common/limits.h"
#include "solver/homes.h"

#define COST_BITS 14

/*
 * With up to this many nodes of unequal capacity, uniform ranks would give a
 * fast node more than its share, so they are made exponential.
 */
#define FEW_BIDDERS 64

StaticAssertDecl(MAX_NODES <= 1 << BIDDER_BITS, "a node must fit in a bid");

/* A node ranks a slot at slot * Stride() + Origin(), modulo NSLOTS. */
static inline uint32
Stride(const Bidder *bidder)
{
	return (uint32) bidder->identity | 1;
}

static inline uint32
Origin(const Bidder *bidder)
{
	return bidder->identity >> 32;
}

/*
 * Turns a uniform hash into an exponentially distributed number: about
 * -log2(hash / 2^64), in fixed point.
 */
static inline int64
Exponential(uint64 hash)
{
	int zeros = 63 - pg_leftmost_one_pos64(hash | 1);

	return ((int64) (zeros + 2) << 30) - (int64) (hash << zeros >> 33);
}

static inline uint64
Bid(const Bidder *bidder, uint32 rank, NodeIndex node)
{
	return (rank * bidder->cost >> COST_BITS) << BIDDER_BITS | node;
}

/* The inverse of an odd number modulo NSLOTS, by Newton's method. */
static uint32
Inverse(uint32 odd)
{
	uint32 inverse = odd;

	for (int correct_bits = 3; correct_bits < SLOT_BITS; correct_bits *= 2)
		inverse *= 2 - odd * inverse;
	return inverse;
}

/* Enter every bid whose score is below a limit, of at most NSLOTS. */
static void
FillTable(Homes *homes, uint64 limit)
{
	uint32 *table = AllocArray(uint32, NSLOTS);

	memset(table, 0xFF, sizeof(uint32) * NSLOTS);
	for (int i = 0; !homes->curved && i < homes->nodes->count; i++)
	{
		NodeIndex node = homes->nodes->nodes[i];
		Bidder	  bidder = homes->bidders[node];
		uint32	  step = Inverse(Stride(&bidder));
		uint32	  slot = -Origin(&bidder) * step;
		uint32	  ranks = ((limit << COST_BITS) - 1) / bidder.cost + 1;

		CHECK_FOR_INTERRUPTS();
		for (uint32 rank = 0; rank < ranks; rank++, slot += step)
		{
			uint32 bid = Bid(&bidder, rank, node);

			table[slot % NSLOTS] = Min(table[slot % NSLOTS], bid);
		}
	}
	homes->table = table;
}

/* "identities" is by node.  "lookups" is a guess, which affects only speed. */
void
StartHomes(Homes *homes, const NodeSet *nodes, const uint64 *identities,
		   const NodeLoads *loads, uint32 lookups)
{
	int64 fastest = 0;
	int64 total = 0;
	int	  bids_per_slot;

	*homes = (Homes){nodes, AllocArray(Bidder, loads->nnodes)};
	for (int i = 0; i < nodes->count; i++)
	{
		fastest = Max(fastest, loads->capacity[nodes->nodes[i]]);
		total += loads->capacity[nodes->nodes[i]];
	}
	for (int i = 0; i < nodes->count; i++)
	{
		NodeIndex node = nodes->nodes[i];

		homes->bidders[node] = (Bidder){
			identities[node], (fastest << COST_BITS) / loads->capacity[node]};
	}

	homes->curved =
		nodes->count <= FEW_BIDDERS && total < fastest * nodes->count;

	/* About ln(nodes) bids a slot leave one slot a node without any. */
	bids_per_slot = pg_ceil_log2_32(nodes->count) * 3 / 4 + 1;
	if ((int64) lookups * nodes->count > (int64) NSLOTS * bids_per_slot)
		FillTable(homes,
				  Min(fastest * NSLOTS * bids_per_slot / total + 1, NSLOTS));
}

/* Ask every node for its bid. */
NodeIndex
AuctionSlot(const Homes *homes, uint32 slot)
{
	uint64	  best = PG_UINT64_MAX;
	NodeIndex winner;

	for (int i = 0; i < homes->nodes->count; i++)
	{
		NodeIndex	  node = homes->nodes->nodes[i];
		const Bidder *bidder = &homes->bidders[node];
		uint64		  rank = (slot * Stride(bidder) + Origin(bidder)) % NSLOTS;

		if (homes->curved)
			rank = Exponential(~(rank << (64 - SLOT_BITS))) >> (31 - SLOT_BITS);
		best = Min(best, Bid(bidder, rank, node));
	}
	winner = best & ((1 << BIDDER_BITS) - 1);
	if (homes->table)
		homes->table[slot] = winner;
	return winner;
}

/*
 * The home of a key that must go to one of a few nodes, under loads->seed.  As
 * the winner of a race of exponential times, each node gets a share of the keys
 * in proportion to its capacity.
 */
NodeIndex
HomeAmong(const NodeIndex *nodes, int count, uint32 key,
		  const uint64 *identities, const NodeLoads *loads)
{
	uint64	  salt = MixPair(loads->seed, key);
	NodeIndex best = nodes[0];
	int64	  least = Exponential(Mix64(salt ^ identities[best]));

	for (int i = 1; i < count; i++)
	{
		int64 time = Exponential(Mix64(salt ^ identities[nodes[i]]));

		if (time * loads->capacity[best] < least * loads->capacity[nodes[i]])
		{
			best = nodes[i];
			least = time;
		}
	}
	return best;
}
