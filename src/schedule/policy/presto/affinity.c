/*
 * affinity.c
 *	  Presto's selector, which sends a file to the nodes that have it cached.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "common/hash.h"
#include "schedule/policy/presto/selector.h"

/* A file has a first and a second choice of node. */
#define MAX_PREFERRED 2

void
BeginAffinity(Schedule *schedule)
{
	const Problem *problem = schedule->problem;
	PrestoState	  *state = schedule->policy_state;
	int			   copies = problem->options->consistent_hash_virtual_number;
	Ring		  *ring;

	if (problem->options->node_selection_hash_strategy != AFFINITY_CONSISTENT)
		return;
	ring = palloc0(sizeof(Ring));
	ring->points =
		AllocArray(RingPoint, (Size) problem->topology->nnodes * copies);
	for (int node = 0; node < problem->topology->nnodes; node++)
	{
		const char *name = problem->topology->nodes[node].name;
		uint32		key = PathKey(name, strlen(name));

		for (int copy = 0; copy < copies; copy++)
			ring->points[ring->npoints++] =
				(RingPoint){(int64) MixPair(key, copy), node};
	}
	SortRing(ring);
	state->ring = ring;
}

/* Java's String.hashCode(), which goes by UTF-16 code units */
static int32
JavaStringHash(const char *text)
{
	const unsigned char *p = (const unsigned char *) text;
	const unsigned char *end = p + strlen(text);
	uint32				 hash = 0;

	while (p < end && pg_utf_mblen(p) <= end - p)
	{
		pg_wchar c = utf8_to_unicode(p);

		if (c > 0xFFFF)
		{
			hash = 31 * hash + 0xD800 + ((c - 0x10000) >> 10);
			c = 0xDC00 + (c & 0x3FF);
		}
		hash = 31 * hash + c;
		p += pg_utf_mblen(p);
	}
	return (int32) hash;
}

/* Two neighbours in the list of all nodes, less those that cannot be used */
static int
PreferByModulus(const Batch *batch, int32 hash, NodeIndex *preferred)
{
	int nnodes = batch->schedule->problem->topology->nnodes;
	int first = (hash % nnodes + nnodes) % nnodes;
	int count = 0;

	for (int i = 0; i < Min(MAX_PREFERRED, nnodes); i++)
	{
		NodeIndex node = (first + i) % nnodes;

		if (batch->nodes->member[node])
			preferred[count++] = node;
	}
	return count;
}

/* The nodes that the split's file belongs to; a key stands in for no path. */
static int
FindPreferred(const Batch *batch, int split, NodeIndex *preferred)
{
	const PrestoState *state = batch->schedule->policy_state;
	const char		  *path = SplitPath(&batch->splits->columns, split);
	uint32			   key = batch->splits->units.keys[split];

	if (state->ring != NULL)
		return NodesOnRing(
			state->ring,
			(int64) Mix64(path ? PathKey(path, strlen(path)) : key),
			batch->nodes->member, Min(MAX_PREFERRED, batch->nodes->count),
			preferred);
	return PreferByModulus(batch, path ? JavaStringHash(path) : (int32) key,
						   preferred);
}

/*
 * Of the nodes where the split fits under "limit", the first preferred one, or
 * else the lowest of the others.
 */
static NodeIndex
ChooseWithRoom(const Batch *batch, int split, const int64 *current, int64 limit,
			   const NodeIndex *preferred, int npreferred,
			   const NodeIndex *others, int nothers)
{
	NodeIndex best = NO_NODE;

	for (int i = 0; i < npreferred + nothers; i++)
	{
		NodeIndex node = i < npreferred ? preferred[i] : others[i - npreferred];

		if (!IsKeepingUp(batch, node) ||
			!WeightFits(current[node], batch->weights[split], limit))
			continue;
		if (i < npreferred)
			return node;
		if (best == NO_NODE || current[node] < current[best])
			best = node;
	}
	return best;
}

static NodeIndex
ChooseByAffinity(Batch *batch, int split)
{
	const Units		*units = &batch->splits->units;
	const NodeIndex *preferred = UnitHosts(units, split);
	int				 npreferred = UnitHostCount(units, split);
	bool			 hard = !UnitIsRemote(units, split) ||
				batch->options->node_selection_strategy == AFFINITY_HARD;
	NodeIndex		 by_hash[MAX_PREFERRED];
	const NodeIndex *others = NULL;
	int				 nothers = 0;
	NodeIndex		 node;

	if (!hard || npreferred == 0)
	{
		npreferred = FindPreferred(batch, split, by_hash);
		preferred = by_hash;
	}
	if (!hard || npreferred == 0)
	{
		others = DrawCandidates(batch);
		nothers = batch->ncandidates;
	}
	node =
		ChooseWithRoom(batch, split, batch->backlog->unfinished,
					   batch->max_load, preferred, npreferred, others, nothers);
	if (node != NO_NODE)
		return node;
	return ChooseWithRoom(batch, split, batch->backlog->queued,
						  batch->max_queued, preferred, npreferred, others,
						  nothers);
}

void
SelectByAffinity(Batch *batch)
{
	for (int i = 0; i < batch->npending; i++)
	{
		NodeIndex node = ChooseByAffinity(batch, batch->pending[i]);

		CHECK_FOR_INTERRUPTS();
		if (node != NO_NODE)
			BookSplit(batch, batch->pending[i], node, 1);
	}
}
