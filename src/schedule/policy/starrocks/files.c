/*
 * files.c
 *	  The starrocks policy's placement of files, on a consistent-hash ring.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/hash.h"
#include "schedule/policy/ring.h"
#include "schedule/policy/starrocks/starrocks.h"

#define RING_CANDIDATES 3
#define MAX_IMBALANCE 1.1

/*
 * The size assumed for a file that has none.  It is large, so that the 1 which
 * the engine adds to its limit stays negligible.
 */
#define NOMINAL_FILE_SIZE (64 * 1024 * 1024)

typedef struct FileRing
{
	NodeList  workers;
	Ring	  ring;
	RingPoint points[FLEXIBLE_ARRAY_MEMBER];
} FileRing;

/* Hashes a string and then a little-endian number, in the scratch buffer. */
static int64
HashWithNumber(StringInfo buffer, const char *string, uint64 number)
{
	resetStringInfo(buffer);
	appendStringInfoString(buffer, string);
	for (int shift = 0; shift < 64; shift += 8)
		appendStringInfoCharMacro(buffer, (char) (number >> shift));
	return (int64) Murmur3(buffer->data, buffer->len).first;
}

static FileRing *
MakeRing(Schedule *schedule, NodeList workers, StringInfo buffer)
{
	MemoryContext context = GetMemoryChunkContext(schedule);
	int		  each = schedule->problem->options->consistent_hash_virtual_number;
	FileRing *ring = MemoryContextAlloc(
		context,
		offsetof(FileRing, points) + sizeof(RingPoint) * each * workers.count);

	ring->ring = (Ring){0, ring->points};
	for (int w = 0; w < workers.count; w++)
	{
		const ClusterNode *node =
			&schedule->problem->topology->nodes[workers.nodes[w]];

		/* Without a full address, nodes would share their points. */
		bool addressed = node->host != NULL && node->port != UNKNOWN;

		CHECK_FOR_INTERRUPTS();
		for (uint64 i = 0; i < each; i++)
		{
			int64 hash =
				HashWithNumber(buffer, addressed ? node->host : node->name,
							   (addressed ? node->port : 0) | i << 32);

			ring->points[ring->ring.npoints++] =
				(RingPoint){hash, workers.nodes[w]};
		}
	}
	SortRing(&ring->ring);

	ring->workers.count = workers.count;
	ring->workers.nodes =
		MemoryContextAlloc(context, sizeof(NodeIndex) * workers.count);
	memcpy(ring->workers.nodes, workers.nodes,
		   sizeof(NodeIndex) * workers.count);
	return ring;
}

/* Most scans of a query have the same workers, so the last ring is kept. */
static const FileRing *
GetRing(Schedule *schedule, NodeList workers, StringInfo buffer)
{
	StarRocksState *state = StateOf(schedule);
	FileRing	   *old = state->ring;

	if (old && old->workers.count == workers.count &&
		memcmp(old->workers.nodes, workers.nodes,
			   sizeof(NodeIndex) * workers.count) == 0)
		return old;

	state->ring = MakeRing(schedule, workers, buffer);
	if (old)
	{
		pfree(old->workers.nodes);
		pfree(old);
	}
	return state->ring;
}

typedef struct FileLoads
{
	const Units *units;
	int64		*bytes; /* by node */
	double		 limit;
} FileLoads;

static int64
FileSize(const Units *units, int i)
{
	if (units->bytes && units->bytes[i] != UNKNOWN)
		return units->bytes[i];
	return units->unknown_weight > 1 ? units->unknown_weight
									 : NOMINAL_FILE_SIZE;
}

/* The first candidate that stays under the limit, or else just the first. */
static NodeIndex
TakeCandidate(FileLoads *loads, int i, const NodeIndex *candidates, int count)
{
	int64	  size = FileSize(loads->units, i);
	int		  fits = 0;
	NodeIndex node;

	while (fits < count &&
		   (double) (loads->bytes[candidates[fits]] + size) >= loads->limit)
		fits++;
	node = candidates[fits < count ? fits : 0];
	loads->bytes[node] += size;
	return node;
}

static void
PlaceLocalFiles(const Schedule *schedule, FileLoads *loads, NodeList workers,
				NodeIndex *placed)
{
	const Units *units = loads->units;
	bool		*is_worker = palloc0(schedule->problem->topology->nnodes);
	NodeIndex	*candidates = palloc(sizeof(NodeIndex) * workers.count);

	for (int w = 0; w < workers.count; w++)
		is_worker[workers.nodes[w]] = true;

	for (int i = 0; i < units->count; i++)
	{
		int count = 0;

		CHECK_FOR_INTERRUPTS();
		for (int h = 0; placed[i] == NO_NODE && h < UnitHostCount(units, i);
			 h++)
		{
			if (is_worker[UnitHosts(units, i)[h]])
				candidates[count++] = UnitHosts(units, i)[h];
		}
		if (count > 0)
			placed[i] = TakeCandidate(loads, i, candidates, count);
	}
	pfree(is_worker);
	pfree(candidates);
}

/* A tablet in shared storage is read where it is cached, if it can be. */
static void
PlaceCachedTablets(const Schedule *schedule, FileLoads *loads,
				   NodeIndex *placed)
{
	for (int i = 0; i < loads->units->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (UnitHostCount(loads->units, i) == 0)
			continue;
		placed[i] = LeastLoadedHost(schedule, loads->units, i, loads->bytes);
		loads->bytes[placed[i]] += FileSize(loads->units, i);
	}
}

/* Places the remote splits. */
void
PlaceFiles(Schedule *schedule, FragmentSchedule *fragment,
		   const ScanInput *scan, const SplitSet *splits, NodeIndex *placed)
{
	const Units *units = &splits->units;
	NodeList	 workers = WorkersFor(schedule, fragment, true);
	FileLoads	 loads = {
		   units, AllocZeroArray(int64, schedule->problem->topology->nnodes)};
	const FileRing *ring;
	StringInfoData	buffer;
	int64			share = 0;

	for (int i = 0; i < units->count; i++)
	{
		if (!UnitIsRemote(units, i))
			continue;
		placed[i] = NO_NODE;
		share += FileSize(units, i);
	}
	share /= workers.count;
	loads.limit = MAX_IMBALANCE * (double) (share + 1);

	if (IsCached(scan->map))
		PlaceCachedTablets(schedule, &loads, placed);
	else if (schedule->problem->options->force_schedule_local)
		PlaceLocalFiles(schedule, &loads, workers, placed);

	initStringInfo(&buffer);
	ring = GetRing(schedule, workers, &buffer);
	for (int i = 0; i < units->count; i++)
	{
		const char *path = SplitPath(&splits->columns, i);
		NodeIndex	candidates[RING_CANDIDATES];
		int64		hash;
		int			count;

		CHECK_FOR_INTERRUPTS();
		if (placed[i] != NO_NODE)
			continue;
		hash = path ? HashWithNumber(&buffer, path,
									 SplitOffset(&splits->columns, i))
					: (int64) MixPair(0, units->keys[i]);
		count = NodesOnRing(&ring->ring, hash, NULL,
							Min(workers.count, RING_CANDIDATES), candidates);
		placed[i] = TakeCandidate(&loads, i, candidates, count);
	}
	pfree(buffer.data);
	pfree(loads.bytes);
	pfree(workers.nodes);
}
