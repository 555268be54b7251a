/*
 * spread.c
 *	  Dealing the replicas of a new relation to nodes.
 *
 * The cluster is a tree of zones, racks and nodes.  Each replica walks down
 * from the root.  At every level it prefers the child that leads to a zone,
 * else a rack, else a node that this shard has not used; among those, the one
 * with the fewest replicas per node.  So safety comes before evenness.
 *
 * Ties are broken in an order that rotates with every round of replicas.
 * Otherwise nodes would pair up for good, and a failed node's whole load would
 * fall on its one partner.
 */
#include "postgres.h"

#include "lib/pairingheap.h"

#include "catalog/spread.h"
#include "common/compare.h"

/* The distance of a place with no unused node; above any real distance. */
#define USED_UP 100

/* The cluster, a zone, a rack or a node. */
typedef struct Place
{
	pairingheap_node link; /* in the parent's heap */
	struct Place	*parent;
	pairingheap		*children; /* best first */
	int				 nchildren;
	int				 rank;	   /* among its siblings */
	int				 step;	   /* rotation of the children's ties per round */
	int				 distance; /* levels down to a place this shard lacks */
	int64			 nnodes;
	int64			 nreplicas;
} Place;

struct Spread
{
	Place  root;
	Place *nodes;
};

static int64
TieRank(const Place *place)
{
	int64 rounds = place->nreplicas / place->nnodes;
	int	  n = place->parent->nchildren;

	return (place->rank + n - rounds * place->parent->step % n) % n;
}

/* Positive if the first place should get the next replica. */
static int
ComparePlaces(const pairingheap_node *x, const pairingheap_node *y, void *arg)
{
	const Place *a = pairingheap_const_container(Place, link, x);
	const Place *b = pairingheap_const_container(Place, link, y);
	int64		 lead = b->distance - a->distance;

	if (lead == 0)
		lead = (b->nreplicas + 1) * a->nnodes - (a->nreplicas + 1) * b->nnodes;
	if (lead == 0)
		lead = TieRank(b) - TieRank(a);
	if (lead == 0)
		lead = b->rank - a->rank;
	return COMPARE(lead, 0);
}

static Place *
BestChild(const Place *place)
{
	return pairingheap_container(Place, link,
								 pairingheap_first(place->children));
}

/* Counts one more node under a place, which joins its parent if it is new. */
static void
Attach(Place *place, Place *parent)
{
	if (place->nnodes++ > 0)
		return;
	if (parent->children == NULL)
		parent->children = pairingheap_allocate(ComparePlaces, NULL);
	place->parent = parent;
	place->rank = parent->nchildren++;
	place->step = parent->step + place->rank;
}

Spread *
BeginSpread(int nnodes, const int32 *zones, const int32 *racks)
{
	Spread *spread = palloc0(sizeof(Spread));
	Place  *places = palloc0(mul_size(3 * sizeof(Place), nnodes));

	spread->root.step = 1;
	spread->nodes = places;
	for (int i = 0; i < nnodes; i++)
	{
		Place *rack = &places[nnodes + racks[i] - 1];
		Place *zone = &places[2 * nnodes + zones[i] - 1];

		if (rack->parent != NULL)
			zone = rack->parent;
		Attach(zone, &spread->root);
		Attach(rack, zone);
		Attach(&places[i], rack);
	}
	for (int i = 0; i < 3 * nnodes; i++)
		if (places[i].parent != NULL)
			pairingheap_add(places[i].parent->children, &places[i].link);
	return spread;
}

/* Gives a node a replica, or frees it for the next shard. */
static void
UpdatePath(Place *node, bool used)
{
	for (Place *place = node; place->parent != NULL; place = place->parent)
	{
		pairingheap_remove(place->parent->children, &place->link);
		if (!used)
			place->distance = 0;
		else
		{
			place->nreplicas++;
			place->distance =
				place == node ? USED_UP : BestChild(place)->distance + 1;
		}
		pairingheap_add(place->parent->children, &place->link);
	}
}

void
SpreadShard(Spread *spread, int nreplicas, int *nodes)
{
	for (int i = 0; i < nreplicas; i++)
	{
		Place *place = &spread->root;

		while (place->children != NULL)
			place = BestChild(place);
		UpdatePath(place, true);
		nodes[i] = place - spread->nodes;
	}
	for (int i = 0; i < nreplicas; i++)
		UpdatePath(&spread->nodes[nodes[i]], false);
}
