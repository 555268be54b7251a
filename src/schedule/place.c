/*
 * place.c
 *	  Placing work once a query runs: retries, stealing, late splits, new nodes.
 *
 * Units of every kind are shown to the policy as a batch of a deferred scan,
 * in a fragment that has only the nodes on offer.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/hash.h"
#include "schedule/bind/eligibility.h"
#include "schedule/bind/hosts.h"
#include "schedule/place.h"
#include "schedule/policy/policy.h"

/* One unit of a list, whatever its kind. */
typedef struct Unit
{
	int64			 bytes; /* or UNKNOWN */
	uint32			 key;
	bool			 remote;
	int				 nholders;
	const NodeIndex *holders;
} Unit;

static Unit
UnitOf(Units held, int i)
{
	return (Unit){held.bytes ? held.bytes[i] : UNKNOWN,
				  held.keys ? held.keys[i] : 0, UnitIsRemote(&held, i),
				  UnitHostCount(&held, i), UnitHosts(&held, i)};
}

static int32
NumberAt(const UnitList *list, int i)
{
	return list->numbers ? list->numbers[i] : i;
}

/* Any node in reach can run a whole instance, or a bucket without splits. */
static Unit
UnitAt(const UnitList *list, int i)
{
	const FragmentInput *input = list->fragment->input;
	int32				 number = NumberAt(list, i);
	Unit				 unit = {UNKNOWN, ShardKey(number), true};
	const int32			*found;

	if (list->splits)
		return UnitOf(HeldUnits(list->splits), number);
	if (input->placement != PLACE_BUCKETS)
	{
		unit.bytes = input->units.count > 0 ? input->units.bytes[0] : UNKNOWN;
		return unit;
	}
	found = bsearch(&number, input->unit_buckets, input->units.count,
					sizeof(int32), CompareInt32);
	return found ? UnitOf(input->held_buckets, found - input->unit_buckets)
				 : unit;
}

static bool
Holds(const Unit *unit, NodeIndex node)
{
	for (int h = 0; h < unit->nholders; h++)
	{
		if (unit->holders[h] == node)
			return true;
	}
	return false;
}

/* May a node that is in reach take units that it does not hold? */
static bool
TakesRemoteUnits(const Problem *problem, const FragmentInput *input,
				 NodeIndex node)
{
	return input->needs_coordinator ||
		   IsWorker(&problem->topology->nodes[node], problem->options);
}

bool
MayTake(const Schedule *schedule, const UnitList *list, int i, NodeIndex node)
{
	const FragmentInput *input = list->fragment->input;
	Unit				 unit = UnitAt(list, i);

	if (!NodesInReach(schedule->problem, input)->member[node])
		return false;
	if (unit.remote)
		return TakesRemoteUnits(schedule->problem, input, node);
	return Holds(&unit, ListedAs(schedule->problem, input, node));
}

bool
IsFallback(const Schedule *schedule, const FragmentSchedule *fragment,
		   NodeIndex node)
{
	const Problem	  *problem = schedule->problem;
	const ClusterNode *nodes = problem->topology->nodes;

	return RankOf(&nodes[node], problem->options, false) <
		   RankOf(&nodes[fragment->input->nodes->nodes[0]], problem->options,
				  false);
}

/* The list's units, with all their holders for hosts. */
static SplitSet
GatherList(const Problem *problem, const UnitList *list)
{
	int64	  *bytes = AllocArray(int64, list->count);
	uint32	  *keys = AllocArray(uint32, list->count);
	bool	  *remote = AllocArray(bool, list->count);
	uint32	  *start = AllocArray(uint32, list->count + 1);
	int32	  *numbers = AllocArray(int32, list->count);
	int		   nremote = 0;
	SplitSet   set = {0};
	NodeIndex *hosts;
	List	  *standbys = NIL; /* those that are not listed as holders */
	int64	   nhosts = 0;
	ListCell  *cell;

	for (int node = problem->nbound; node < problem->topology->nnodes; node++)
	{
		if (ListedAs(problem, list->fragment->input, node) != node)
			standbys = lappend_int(standbys, node);
	}
	for (int i = 0; i < list->count; i++)
		nhosts += UnitAt(list, i).nholders + list_length(standbys);
	CheckHostCount(nhosts);
	hosts = AllocArray(NodeIndex, nhosts);

	start[0] = 0;
	for (int i = 0; i < list->count; i++)
	{
		Unit unit = UnitAt(list, i);

		CHECK_FOR_INTERRUPTS();
		numbers[i] = NumberAt(list, i);
		bytes[i] = unit.bytes;
		keys[i] = unit.key;
		remote[i] = unit.remote;
		nremote += unit.remote;
		start[i + 1] = start[i];
		for (int h = 0; h < unit.nholders; h++)
			hosts[start[i + 1]++] = unit.holders[h];
		foreach(cell, standbys)
		{
			if (Holds(&unit,
					  problem->topology->nodes[lfirst_int(cell)].primary))
				hosts[start[i + 1]++] = lfirst_int(cell);
		}
	}

	if (list->splits)
		set.columns =
			SelectColumns(&list->splits->columns, numbers, list->count);
	set.columns.bytes = bytes;
	set.columns.keys = keys;
	set.units = (Units){
		.count = list->count,
		.bytes = bytes,
		.unknown_weight = problem->unknown_weight,
		.keys = keys,
		.host_start = start,
		.hosts = hosts,
		.remote = nremote > 0 && nremote < list->count ? remote : NULL,
		.all_remote = nremote == list->count,
	};
	return set;
}

/* Has the policy place units that each have a node to go to. */
static void
AskPolicy(Schedule *schedule, const UnitList *list, const NodeSet *nodes,
		  const SplitSet *units, NodeIndex *placed)
{
	static const ScanInput NoScan = {0};
	FragmentInput		   input = *list->fragment->input;
	FragmentSchedule	   fragment = *list->fragment;
	ScanSchedule		   scan = {list->splits ? list->scan->input : &NoScan,
						 .deferred = true};
	bool may_wait = schedule->backlog->may_wait;

	input.permitted = input.nodes = nodes;
	fragment.input = &input;
	schedule->backlog->may_wait &= list->splits != NULL;
	schedule->policy->place_splits(schedule, &fragment, &scan, units, placed);
	schedule->backlog->may_wait = may_wait;
	if (list->splits && list->scan->deferred)
		list->fragment->method = fragment.method;
}

int
PlaceUnits(Schedule *schedule, const UnitList *list, const Offer *offer,
		   NodeIndex *placed)
{
	const Problem		*problem = schedule->problem;
	const FragmentInput *input = list->fragment->input;
	uint8				*ranks =
		RankNodes(problem, NodesInReach(problem, input)->member, offer->avoid);
	SplitSet	   set = GatherList(problem, list);
	int32		  *placeable = AllocArray(int32, list->count);
	NodeIndex	  *chosen = AllocArray(NodeIndex, list->count);
	int			   count = 0;
	const NodeSet *best;
	bool		   takes_remote;

	for (int node = 0; node < problem->topology->nnodes; node++)
		ranks[node] = offer->usable[node] ? ranks[node] : RANK_OUT;
	best = BestNodes(problem, ranks);
	takes_remote =
		best->count > 0 && TakesRemoteUnits(problem, input, best->nodes[0]);
	NarrowHosts(&set.units, ranks,
				best->count > 0 ? ranks[best->nodes[0]] : RANK_PERMITTED);

	for (int i = 0; i < list->count; i++)
	{
		placed[i] = NO_NODE;
		if (UnitIsRemote(&set.units, i) ? takes_remote
										: UnitHostCount(&set.units, i) > 0)
			placeable[count++] = i;
	}
	if (count == 0)
		return list->count;
	if (count < list->count)
		set = SelectSplits(&set, placeable, count);
	AskPolicy(schedule, list, best, &set, chosen);
	for (int i = 0; i < count; i++)
		placed[placeable[i]] = chosen[i];
	return list->count - count;
}

static const char *
CopyText(const char *text)
{
	return text ? pstrdup(text) : NULL;
}

static ClusterNode
CopyNode(const ClusterNode *node)
{
	ClusterNode copy = *node;

	copy.name = CopyText(node->name);
	copy.host = CopyText(node->host);
	copy.location = CopyText(node->location);
	copy.server = CopyText(node->server);
	copy.labels = palloc(sizeof(char *) * node->nlabels);
	for (int i = 0; i < node->nlabels; i++)
		copy.labels[i] = CopyText(node->labels[i]);
	return copy;
}

/* A copy of an array in the schedule's memory, with zeros up to node_room. */
static void *
Lengthen(Schedule *schedule, const void *by_node, Size width)
{
	void *copy = MemoryContextAllocZero(GetMemoryChunkContext(schedule),
										width * schedule->node_room);

	return memcpy(copy, by_node, width * schedule->problem->topology->nnodes);
}

#define LENGTHEN(array) ((array) = Lengthen(schedule, array, sizeof(*(array))))

NodeIndex
AdmitNode(Schedule *schedule, const ClusterNode *node)
{
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(schedule));
	Problem	 *problem = unconstify(Problem *, schedule->problem);
	Backlog	 *backlog = schedule->backlog;
	Topology *topology = palloc(sizeof(Topology));
	NodeIndex index = problem->topology->nnodes;

	if (index >= MAX_NODES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a query cannot use more than %d nodes", MAX_NODES));

	*topology = *problem->topology;
	if (index >= schedule->node_room)
	{
		schedule->node_room = 2 * index + 1;
		LENGTHEN(topology->nodes);
		LENGTHEN(backlog->weight);
		LENGTHEN(backlog->unfinished);
		LENGTHEN(backlog->queued);
		LENGTHEN(backlog->queue_limit);
		LENGTHEN(backlog->unacknowledged);
	}
	unconstify(ClusterNode *, topology->nodes)[topology->nnodes++] =
		CopyNode(node);
	backlog->queue_limit[index] =
		(int64) problem->options->max_pending_splits_per_task *
		STANDARD_QUEUE_WEIGHT;
	problem->topology = topology;
	ForgetReach(problem);
	MemoryContextSwitchTo(caller);
	return index;
}
