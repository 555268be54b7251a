/*
 * homes.h
 *	  The node that a key belongs on, whatever other nodes come and go.
 */
#ifndef SCHEDULER_SOLVER_HOMES_H
#define SCHEDULER_SOLVER_HOMES_H

#include "solver/loads.h"

#define SLOT_BITS 16
#define NSLOTS (1 << SLOT_BITS)

/* A bid for a slot: a score, and below it the bidder.  The lowest wins. */
#define BIDDER_BITS 14
#define NO_BID PG_UINT32_MAX

typedef struct Bidder
{
	uint64 identity;
	uint64 cost; /* inverse to its capacity */
} Bidder;

typedef struct Homes
{
	const NodeSet *nodes;
	Bidder		  *bidders; /* by node */
	uint32		  *table;	/* by slot: the best bid, or NO_BID; may be NULL */
	bool		   curved; /* see FEW_BIDDERS; the table then fills on demand */
} Homes;

extern void		 StartHomes(Homes *homes, const NodeSet *nodes,
							const uint64 *identities, const NodeLoads *loads,
							uint32 lookups);
extern NodeIndex AuctionSlot(const Homes *homes, uint32 slot);

extern NodeIndex HomeAmong(const NodeIndex *nodes, int count, uint32 key,
						   const uint64 *identities, const NodeLoads *loads);

static inline NodeIndex
HomeOf(const Homes *homes, uint32 key)
{
	uint32 slot = key >> (32 - SLOT_BITS);

	if (likely(homes->table && homes->table[slot] != NO_BID))
		return homes->table[slot] & ((1 << BIDDER_BITS) - 1);
	return AuctionSlot(homes, slot);
}

/* Orders nodes for a key that finds no room at home; the lowest is best. */
static inline uint64
Distaste(const Homes *homes, uint32 key, NodeIndex node)
{
	const Bidder *bidder = &homes->bidders[node];

	return (Mix64(bidder->identity ^ key) >> 36) * bidder->cost;
}

#endif
