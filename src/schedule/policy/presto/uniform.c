/*
 * uniform.c
 *	  Trino's default selector: local if there is room, else the best of a few.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"

#include "schedule/policy/presto/selector.h"

/* The difference in load that equalizing lets stand */
#define TOLERATED_GAP (5 * STANDARD_QUEUE_WEIGHT)

#define NO_SPLIT (-1)

/* A node, while a batch is equalized */
typedef struct Share
{
	NodeIndex node;

	/*
	 * Its load, as each heap knows it.  A node that has given is never the one
	 * to take, nor the other way round, so neither heap need hear of the other.
	 */
	int64 as_giver;
	int64 as_taker;

	/* Lists of the splits that it could give; strays have hosts elsewhere. */
	int strays;
	int others;
} Share;

/* The split's least loaded host that has room, the first of equals */
static NodeIndex
ChooseLocal(const Batch *batch, int split)
{
	const Units		*units = &batch->splits->units;
	const NodeIndex *hosts = UnitHosts(units, split);
	int64			 least = batch->max_load;
	NodeIndex		 best = NO_NODE;

	for (int h = 0; h < UnitHostCount(units, split); h++)
	{
		int64 load = batch->backlog->unfinished[hosts[h]];

		if (load < least && IsKeepingUp(batch, hosts[h]))
		{
			least = load;
			best = hosts[h];
		}
	}
	return best;
}

/*
 * The best candidate that is not full; or, if all are, the one with the
 * shortest queue that has room.  The last of equals wins.
 */
static NodeIndex
ChooseCandidate(const Batch *batch, const NodeIndex *candidates, int count)
{
	const Backlog *backlog = batch->backlog;
	const int64	  *rank =
		  batch->options->splits_balancing_policy == BALANCE_BY_NODE
			  ? backlog->unfinished
			  : backlog->queued;
	int64	  least = PG_INT64_MAX;
	NodeIndex best = NO_NODE;

	for (int i = 0; i < count; i++)
	{
		NodeIndex node = candidates[i];

		if (rank[node] <= least &&
			backlog->unfinished[node] < batch->max_load &&
			IsKeepingUp(batch, node))
		{
			least = rank[node];
			best = node;
		}
	}
	if (best != NO_NODE)
		return best;

	for (int i = 0; i < count; i++)
	{
		NodeIndex node = candidates[i];
		int64	  queued = backlog->queued[node];

		if (queued <= least && queued < backlog->queue_limit[node] &&
			IsKeepingUp(batch, node))
		{
			least = queued;
			best = node;
		}
	}
	return best;
}

/* The fullest on top; of equals, the first */
static int
CompareGivers(Datum a, Datum b, void *arg)
{
	const Share *x = (const Share *) arg + DatumGetInt32(a);
	const Share *y = (const Share *) arg + DatumGetInt32(b);

	if (x->as_giver != y->as_giver)
		return x->as_giver > y->as_giver ? 1 : -1;
	return y->node - x->node;
}

/* The emptiest on top; of equals, the first */
static int
CompareTakers(Datum a, Datum b, void *arg)
{
	const Share *x = (const Share *) arg + DatumGetInt32(a);
	const Share *y = (const Share *) arg + DatumGetInt32(b);

	if (x->as_taker != y->as_taker)
		return x->as_taker < y->as_taker ? 1 : -1;
	return y->node - x->node;
}

static bool
CanGive(const Share *share)
{
	return share->strays != NO_SPLIT || share->others != NO_SPLIT;
}

/* List, by node, the splits just placed that could be read elsewhere. */
static Share *
ListShares(const Batch *batch, int nnodes, int *next)
{
	const Units *units = &batch->splits->units;
	Share		*shares = palloc(sizeof(Share) * nnodes);

	for (int n = 0; n < nnodes; n++)
	{
		int64 load = batch->backlog->unfinished[n];

		shares[n] = (Share){n, load, load, NO_SPLIT, NO_SPLIT};
	}
	for (int i = 0; i < batch->npending; i++)
	{
		int		  split = batch->pending[i];
		NodeIndex node = batch->placed[split];
		int		 *list;

		if (node == NO_NODE || !UnitIsRemote(units, split))
			continue;
		if (UnitHostCount(units, split) > 0 && !UnitHasHost(units, split, node))
			list = &shares[node].strays;
		else
			list = &shares[node].others;
		next[split] = *list;
		*list = split;
	}
	return shares;
}

/*
 * Undo the skew that local placement causes: move splits of this batch from the
 * fullest node to the emptiest while they differ by much.  Unlike Trino, never
 * move a pinned split, which could not be read there.
 */
static void
Equalize(Batch *batch)
{
	int			nnodes = batch->schedule->problem->topology->nnodes;
	int		   *next = palloc(sizeof(int) * batch->splits->units.count);
	Share	   *shares = ListShares(batch, nnodes, next);
	binaryheap *givers = binaryheap_allocate(nnodes, CompareGivers, shares);
	binaryheap *takers = binaryheap_allocate(nnodes, CompareTakers, shares);

	for (int n = 0; n < nnodes; n++)
	{
		if (CanGive(&shares[n]))
			binaryheap_add_unordered(givers, Int32GetDatum(n));
		if (batch->nodes->member[n])
			binaryheap_add_unordered(takers, Int32GetDatum(n));
	}
	binaryheap_build(givers);
	binaryheap_build(takers);

	while (!binaryheap_empty(givers))
	{
		Share *giver = &shares[DatumGetInt32(binaryheap_first(givers))];
		Share *taker = &shares[DatumGetInt32(binaryheap_first(takers))];
		int *list = giver->strays != NO_SPLIT ? &giver->strays : &giver->others;
		int	 split = *list;

		if (giver->as_giver - taker->as_taker <= TOLERATED_GAP)
			break;
		*list = next[split];
		BookSplit(batch, split, giver->node, -1);
		BookSplit(batch, split, taker->node, 1);
		giver->as_giver -= batch->weights[split];
		taker->as_taker += batch->weights[split];

		binaryheap_replace_first(takers, Int32GetDatum(taker->node));
		if (CanGive(giver))
			binaryheap_replace_first(givers, Int32GetDatum(giver->node));
		else
			binaryheap_remove_first(givers);
	}
	binaryheap_free(givers);
	binaryheap_free(takers);
	pfree(shares);
	pfree(next);
}

/* Place remote splits on their hosts; were there any? */
static bool
PlaceLocally(Batch *batch)
{
	bool any = false;

	for (int i = 0; i < batch->npending; i++)
	{
		int		  split = batch->pending[i];
		NodeIndex node;

		if (!UnitIsRemote(&batch->splits->units, split))
			continue;
		node = ChooseLocal(batch, split);
		if (node != NO_NODE)
		{
			BookSplit(batch, split, node, 1);
			any = true;
		}
	}
	return any;
}

void
SelectUniformly(Batch *batch)
{
	const Units *units = &batch->splits->units;
	bool		 any_local =
		batch->options->optimized_local_scheduling && PlaceLocally(batch);

	for (int i = 0; i < batch->npending; i++)
	{
		int		  split = batch->pending[i];
		NodeIndex node;

		CHECK_FOR_INTERRUPTS();
		if (batch->placed[split] != NO_NODE)
			continue;
		if (UnitIsRemote(units, split))
			node = ChooseCandidate(batch, DrawCandidates(batch),
								   batch->ncandidates);
		else
			node = ChooseCandidate(batch, UnitHosts(units, split),
								   UnitHostCount(units, split));
		if (node != NO_NODE)
			BookSplit(batch, split, node, 1);
	}
	if (any_local)
		Equalize(batch);
}
