/*
 * buckets.c
 *	  The starrocks policy's map from buckets to nodes.
 *
 * Each bucket in turn goes to its host with the fewest buckets.  With few
 * buckets to a node, that does better if the buckets whose hosts are filling up
 * go first, which is what the engine's "balancer" order does.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "miscadmin.h"

#include "schedule/policy/starrocks/starrocks.h"

typedef struct BucketMapper
{
	Schedule		 *schedule;
	FragmentSchedule *fragment;
	const Units		 *units;
	int32			 *unit_of; /* by bucket */
	int64			 *counts;  /* by node: its buckets so far */
	NodeList		  workers; /* for the buckets that any node can read */
	int				  next_worker;
} BucketMapper;

static NodeIndex
MapBucket(BucketMapper *mapper, const ScanInput *scan, int32 bucket)
{
	int		  unit = mapper->unit_of[bucket];
	NodeIndex node;

	CHECK_FOR_INTERRUPTS();
	if (UnitIsRemote(mapper->units, unit) &&
		!(IsCached(scan->map) && UnitHostCount(mapper->units, unit) > 0))
		node = mapper->workers
				   .nodes[mapper->next_worker++ % mapper->workers.count];
	else
		node = LeastLoadedHost(mapper->schedule, mapper->units, unit,
							   mapper->counts);
	mapper->counts[node]++;
	mapper->fragment->bucket_nodes[bucket] = node;
	return node;
}

/* By bucket, the scan's first split in it, or -1. */
static int32 *
FirstSplits(const ScanInput *scan, int32 bucket_count)
{
	int32 *first = memset(AllocArray(int32, bucket_count), 0xFF,
						  sizeof(int32) * bucket_count);

	for (int i = scan->splits.units.count - 1; i >= 0; i--)
		first[scan->splits.columns.buckets[i]] = i;
	return first;
}

/* The engine counts all replicas for this, usable or not. */
static bool
WantsBalancer(const BucketMapper *mapper, const ScanInput *scan,
			  const int32 *first)
{
	const Problem *problem = mapper->schedule->problem;
	const uint32  *start =
		 scan->map ? scan->map->replica_start : scan->splits.units.host_start;
	const uint16 *holders =
		scan->map ? scan->map->replicas : scan->splits.units.hosts;
	bool *seen =
		palloc0(scan->map ? scan->map->nnodes : problem->topology->nnodes);
	int64 nreplicas = 0;
	int64 nholders = 0;
	bool  any_choice = false;

	for (int b = 0; b < mapper->fragment->input->bucket_count; b++)
	{
		int shard =
			first[b] >= 0 && scan->shards ? scan->shards[first[b]] : first[b];

		if (shard < 0)
			continue;
		nreplicas += start[shard + 1] - start[shard];
		any_choice |= start[shard + 1] - start[shard] > 1;
		for (uint32 r = start[shard]; r < start[shard + 1]; r++)
		{
			nholders += !seen[ReplicaSlot(holders[r])];
			seen[ReplicaSlot(holders[r])] = true;
		}
	}
	pfree(seen);
	return any_choice &&
		   nreplicas <=
			   nholders * problem->options
							  ->max_buckets_per_be_to_use_balancer_assignment;
}

typedef struct PendingBucket
{
	pairingheap_node link;
	int32			 bucket;
	int32 score; /* the buckets mapped so far to nodes that hold this one */
} PendingBucket;

static int
ComparePending(const pairingheap_node *a, const pairingheap_node *b,
			   void *unused)
{
	const PendingBucket *x =
		pairingheap_const_container(PendingBucket, link, a);
	const PendingBucket *y =
		pairingheap_const_container(PendingBucket, link, b);

	return x->score != y->score ? COMPARE(x->score, y->score)
								: COMPARE(x->bucket, y->bucket);
}

static void
MapInBalancerOrder(BucketMapper *mapper, const ScanInput *scan,
				   const int32 *first)
{
	const NodeIndex *mapped = mapper->fragment->bucket_nodes;
	const Units		*splits = &scan->splits.units;
	int32			 bucket_count = mapper->fragment->input->bucket_count;
	int				 nnodes = mapper->schedule->problem->topology->nnodes;
	PendingBucket	*pending = AllocArray(PendingBucket, bucket_count);
	List		   **held_by = AllocZeroArray(List *, nnodes);
	pairingheap		*queue = pairingheap_allocate(ComparePending, NULL);

	for (int b = 0; b < bucket_count; b++)
	{
		if (first[b] < 0 || mapped[b] != NO_NODE)
			continue;
		pending[b] = (PendingBucket){.bucket = b};
		pairingheap_add(queue, &pending[b].link);
		for (int h = 0; h < UnitHostCount(splits, first[b]); h++)
		{
			NodeIndex node = UnitHosts(splits, first[b])[h];

			held_by[node] = lappend_int(held_by[node], b);
		}
	}

	while (!pairingheap_is_empty(queue))
	{
		pairingheap_node *top = pairingheap_remove_first(queue);
		NodeIndex		  node =
			MapBucket(mapper, scan,
					  pairingheap_container(PendingBucket, link, top)->bucket);
		ListCell *cell;

		foreach(cell, held_by[node])
		{
			PendingBucket *other = &pending[lfirst_int(cell)];

			if (mapped[other->bucket] != NO_NODE)
				continue;
			pairingheap_remove(queue, &other->link);
			other->score++;
			pairingheap_add(queue, &other->link);
		}
	}

	for (int node = 0; node < nnodes; node++)
		list_free(held_by[node]);
	pfree(held_by);
	pfree(pending);
}

static void
MapScan(BucketMapper *mapper, const ScanInput *scan)
{
	FragmentSchedule *fragment = mapper->fragment;
	int32			 *first = FirstSplits(scan, fragment->input->bucket_count);

	if (!scan->external && WantsBalancer(mapper, scan, first))
	{
		fragment->method = "buckets in balancer order";
		MapInBalancerOrder(mapper, scan, first);
	}
	for (int b = 0; b < fragment->input->bucket_count; b++)
	{
		if (first[b] >= 0 && fragment->bucket_nodes[b] == NO_NODE)
			MapBucket(mapper, scan, b);
	}
	pfree(first);
}

void
StarRocksPlaceBuckets(Schedule *schedule, FragmentSchedule *fragment)
{
	const FragmentInput *input = fragment->input;
	BucketMapper		 mapper = {
				.schedule = schedule,
				.fragment = fragment,
				.units = &input->units,
				.unit_of = AllocArray(int32, input->bucket_count),
				.counts = AllocZeroArray(int64, schedule->problem->topology->nnodes),
				.workers = WorkersFor(schedule, fragment, true),
	};
	NodeList in_turn =
		WorkersFor(schedule, fragment, StateOf(schedule)->compute_mode);

	fragment->method = "buckets in order";
	for (int unit = 0; unit < input->units.count; unit++)
		mapper.unit_of[input->unit_buckets[unit]] = unit;
	for (int s = 0; s < input->plan->nscans; s++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!input->scans[s].replicated)
			MapScan(&mapper, &input->scans[s]);
	}

	for (int b = 0; input->needs_all_buckets && b < input->bucket_count; b++)
	{
		if (fragment->bucket_nodes[b] == NO_NODE)
			fragment->bucket_nodes[b] = NextNode(schedule, in_turn);
	}

	pfree(mapper.unit_of);
	pfree(mapper.counts);
	pfree(mapper.workers.nodes);
	pfree(in_turn.nodes);
}
