/*
 * flow.c
 *	  Moving equal pieces between the nodes that may hold them.
 *
 * Excess is routed by FIFO push-relabel with global relabelling (Goldberg and
 * Tarjan, "A new approach to the maximum-flow problem", 1988).  Only nodes
 * carry labels: there is an edge from one node to another wherever a piece on
 * the first could move to the second.  Every intermediate state is therefore a
 * valid assignment.  Unlike augmenting paths, pushes merge on their way, which
 * matters on rings, where paths are hundreds of nodes long.
 *
 * The most even flow is found by decomposition (Fujishige, "Lexicographically
 * optimal base of a polymatroid", 1980).  Aim for the most even quotas.  If
 * excess is stuck, the nodes it can reach hold only pieces that cannot leave
 * them, and they and the other nodes are two independent problems.
 */
#include "postgres.h"

#include "solver/flow.h"
#include "solver/level.h"

/* Labels other than a distance to a node that is short of its quota. */
#define UNREACHED (PG_INT32_MAX - 1)
#define OUTSIDE PG_INT32_MAX

typedef struct Router
{
	Network *network;
	int64	*excess; /* by node: pieces over its quota, or under if negative */
	int32	*label;	 /* by node */

	/*
	 * Node n is listed by the groups from groups[first[n]] to first[n + 1].
	 * Those found to be immovable come first; the rest start at live[n].
	 */
	uint32 *first;
	uint32 *live;
	uint32 *groups;
	uint32 *cursor; /* by node: no push is possible before this entry */

	/*
	 * By node, a bitmap of the nodes with an edge to it, so that a search need
	 * not visit the groups.  An edge that is gone stays until a push misses it.
	 */
	uint64 **senders;
	uint64	*unreached; /* during a search */
	int		 words;		/* in each bitmap */

	/* The nodes being worked on; all others are labelled OUTSIDE. */
	NodeIndex *part;
	int		   size;

	/* A circular queue that holds each node at most once. */
	NodeIndex *queue;
	int		   head;
	int		   queued;
} Router;

typedef struct Balance
{
	Router			 router;
	const NodeLoads *loads;
	int64			*room;	/* by node: the pieces of the groups that list it */
	int64			*quota; /* by node: with its excess, the pieces it holds */

	Pour busiest; /* the finished part with the highest load */
	Load highest;
} Balance;

static inline uint64
BitOf(NodeIndex node)
{
	return UINT64CONST(1) << (node % 64);
}

/* Note that a node has come to hold pieces of a group. */
static inline void
AddEdges(Router *router, NodeIndex holder, uint32 group)
{
	const Network *network = router->network;

	for (uint32 arc = network->start[group]; arc < network->start[group + 1];
		 arc++)
		router->senders[network->nodes[arc]][holder / 64] |= BitOf(holder);
}

/* Index the network by node.  The part is every node that a group lists. */
static void
StartRouter(Router *router, Network *network, int nnodes, int64 *excess)
{
	const uint32 *start = network->start;
	uint32		 *first = AllocZeroArray(uint32, nnodes + 1);

	*router = (Router){
		.network = network,
		.excess = excess,
		.label = AllocArray(int32, nnodes),
		.first = first,
		.groups = AllocArray(uint32, start[network->ngroups] - start[0]),
		.live = AllocArray(uint32, nnodes),
		.cursor = AllocArray(uint32, nnodes),
		.senders = AllocArray(uint64 *, nnodes),
		.words = nnodes / 64 + 1,
		.part = AllocArray(NodeIndex, nnodes),
		.queue = AllocArray(NodeIndex, nnodes),
	};

	for (uint32 arc = start[0]; arc < start[network->ngroups]; arc++)
		first[network->nodes[arc] + 1]++;
	for (int node = 0; node < nnodes; node++)
	{
		if (first[node + 1] > 0)
			router->part[router->size++] = node;
		first[node + 1] += first[node];
		router->live[node] = router->cursor[node] = first[node];
		router->label[node] = OUTSIDE;
	}

	/* All bitmaps share one allocation. */
	router->unreached =
		AllocZeroArray(uint64, (router->size + 1) * router->words);
	for (int i = 0; i < router->size; i++)
		router->senders[router->part[i]] =
			&router->unreached[(i + 1) * router->words];

	for (uint32 group = 0; group < network->ngroups; group++)
	{
		CHECK_FOR_INTERRUPTS();
		for (uint32 arc = start[group]; arc < start[group + 1]; arc++)
		{
			router->groups[router->cursor[network->nodes[arc]]++] = group;
			if (*ArcFlow(network, arc) > 0)
				AddEdges(router, network->nodes[arc], group);
		}
	}
}

static void
EndRouter(Router *router)
{
	pfree(router->label);
	pfree(router->first);
	pfree(router->live);
	pfree(router->groups);
	pfree(router->cursor);
	pfree(router->senders);
	pfree(router->unreached);
	pfree(router->part);
	pfree(router->queue);
}

static inline void
Enqueue(Router *router, NodeIndex node)
{
	int tail = router->head + router->queued++;

	router->queue[tail < router->size ? tail : tail - router->size] = node;
}

static inline NodeIndex
Dequeue(Router *router)
{
	NodeIndex node = router->queue[router->head];

	if (++router->head == router->size)
		router->head = 0;
	router->queued--;
	return node;
}

/* The group at an entry of the index.  Prefetches those that follow it. */
static inline uint32
FetchGroup(const Router *router, uint32 entry, uint32 end)
{
	const Network *network = router->network;

	if (entry + LOOKAHEAD < end)
	{
		uint32 arc = network->start[router->groups[entry + LOOKAHEAD / 2]];

		Prefetch(&network->start[router->groups[entry + LOOKAHEAD]]);
		Prefetch(&network->nodes[arc]);
		Prefetch(ArcFlow(network, arc));
	}
	return router->groups[entry];
}

static inline void
Reach(Router *router, NodeIndex node, int32 label)
{
	if (router->label[node] != label)
		router->cursor[node] = router->live[node];
	router->label[node] = label;
	router->unreached[node / 64] &= ~BitOf(node);
	Enqueue(router, node);
}

/* Label and enqueue the unreached nodes that have an edge to "node". */
static void
LabelSenders(Router *router, NodeIndex node)
{
	const uint64 *senders = router->senders[node];

	for (int word = 0; word < router->words; word++)
		for (uint64 found = senders[word] & router->unreached[word]; found != 0;
			 found &= found - 1)
			Reach(router, 64 * word + pg_rightmost_one_pos64(found),
				  router->label[node] + 1);
}

/* Label nodes by their distance, and queue those whose excess has a way out. */
static void
RelabelAll(Router *router)
{
	router->head = router->queued = 0;
	memset(router->unreached, 0, sizeof(uint64) * router->words);
	for (int i = 0; i < router->size; i++)
	{
		NodeIndex node = router->part[i];

		router->unreached[node / 64] |= BitOf(node);
		if (router->excess[node] < 0)
			Reach(router, node, 0);
	}
	while (router->queued > 0)
		LabelSenders(router, Dequeue(router));

	router->head = 0;
	for (int i = 0; i < router->size; i++)
	{
		NodeIndex node = router->part[i];

		if (router->unreached[node / 64] & BitOf(node))
			router->label[node] = UNREACHED;
		else if (router->excess[node] > 0)
			Enqueue(router, node);
	}
}

/*
 * Can a group's pieces still move?  Not if they lie in another part, or this
 * one has but one of its nodes.  Popular nodes are listed by many such groups.
 */
static inline bool
IsMovable(const Router *router, uint32 group)
{
	const Network *network = router->network;
	int			   inside = 0;
	bool		   elsewhere = false;

	for (uint32 arc = network->start[group]; arc < network->start[group + 1];
		 arc++)
	{
		bool outside = router->label[network->nodes[arc]] == OUTSIDE;

		inside += !outside;
		elsewhere |= outside & (*ArcFlow(network, arc) > 0);
	}
	return inside > 1 && !elsewhere;
}

/* Push a node's excess down one group, as far as its pieces there last. */
static inline void
PushThrough(Router *router, NodeIndex node, uint32 group)
{
	const Network *network = router->network;
	const int32	  *label = router->label;
	int64		  *excess = router->excess;
	uint32		   own = network->start[group];
	uint32		   best = own;
	NodeIndex	   receiver;
	int64		   pieces;

	while (network->nodes[own] != node)
		own++;
	if (*ArcFlow(network, own) == 0)
		return;
	for (uint32 arc = best + 1; arc < network->start[group + 1]; arc++)
	{
		NodeIndex a = network->nodes[arc];
		NodeIndex b = network->nodes[best];

		if (label[a] < label[b] ||
			(label[a] == label[b] && excess[a] < excess[b]))
			best = arc;
	}
	receiver = network->nodes[best];
	if (label[receiver] >= label[node])
		return;

	pieces = Min(excess[node], *ArcFlow(network, own));
	*ArcFlow(network, own) -= pieces;
	if (*ArcFlow(network, best) == 0)
		AddEdges(router, receiver, group);
	*ArcFlow(network, best) += pieces;
	excess[node] -= pieces;
	if (excess[receiver] <= 0 && excess[receiver] + pieces > 0)
		Enqueue(router, receiver);
	excess[receiver] += pieces;
}

static inline void
DropEdgeIfDown(Router *router, NodeIndex from, NodeIndex to)
{
	if (router->label[to] < router->label[from])
		router->senders[to][from / 64] &= ~BitOf(from);
}

/* A node has pushed all it can, so it has no edge left to a lower label. */
static void
DropEdgesDown(Router *router, NodeIndex node)
{
	const Network *network = router->network;
	uint32		   end = router->first[node + 1];

	/*
	 * Go through all nodes or through this node's groups, whichever is less
	 * work.
	 */
	if (end - router->first[node] > router->size / 8)
	{
		for (int i = 0; i < router->size; i++)
			DropEdgeIfDown(router, node, router->part[i]);
		return;
	}
	for (uint32 i = router->first[node]; i < end; i++)
	{
		uint32 group = router->groups[i];

		for (uint32 arc = network->start[group];
			 arc < network->start[group + 1]; arc++)
			DropEdgeIfDown(router, node, network->nodes[arc]);
	}
}

/* Push until a node has no excess, or relabel it.  Returns the steps taken. */
static uint32
Discharge(Router *router, NodeIndex node)
{
	uint32 from = router->cursor[node];
	uint32 end = router->first[node + 1];

	for (uint32 i = from; i < end; i++)
	{
		uint32 group = FetchGroup(router, i, end);

		if (IsMovable(router, group))
			PushThrough(router, node, group);
		else
		{
			router->groups[i] = router->groups[router->live[node]];
			router->groups[router->live[node]++] = group;
		}
		if (router->excess[node] == 0)
		{
			router->cursor[node] = i;
			return i - from + 1;
		}
	}
	DropEdgesDown(router, node);
	router->cursor[node] = router->live[node];
	if (++router->label[node] < router->size)
		Enqueue(router, node);
	return end - from + 1;
}

/*
 * Route as much of the part's excess as can be.  Afterwards the nodes from
 * which no piece can get to a node short of its quota are labelled UNREACHED.
 */
static void
RoutePart(Router *router)
{
	/* Relabel about as often as keeps that to half of the time. */
	int64 period = (int64) router->size * (router->words / 16 + 1);

	for (RelabelAll(router); router->queued > 0; RelabelAll(router))
	{
		for (int64 steps = 0; router->queued > 0 && steps <= period;)
		{
			CHECK_FOR_INTERRUPTS();
			steps += Discharge(router, Dequeue(router));
		}
	}
}

/*
 * Move pieces from nodes with a positive excess to those with a negative one,
 * updating both flow and excess.  Returns whether no excess is left.
 */
bool
RouteExcess(Network *network, int nnodes, int64 *excess)
{
	Router router;

	StartRouter(&router, network, nnodes, excess);
	RoutePart(&router);
	EndRouter(&router);

	for (int node = 0; node < nnodes; node++)
		if (excess[node] != 0)
			return false;
	return true;
}

/* Balance the pieces that lie on some nodes among those nodes. */
static void
BalancePart(Balance *balance, NodeIndex *part, int size)
{
	Router *router = &balance->router;
	int64  *quota = balance->quota;
	Pour pour = {part, size, balance->room, 0, router->network->piece_weight};
	Load highest;
	int	 stuck = 0;

	check_stack_depth();

	for (int i = 0; i < size; i++)
	{
		router->excess[part[i]] += quota[part[i]];
		pour.pieces += router->excess[part[i]];
	}
	highest = PourEvenly(&pour, balance->loads, quota);
	for (int i = 0; i < size; i++)
		router->excess[part[i]] -= quota[part[i]];

	router->part = part;
	router->size = size;
	RoutePart(router);

	for (int i = 0; i < size; i++)
	{
		NodeIndex node = part[i];

		if (router->label[node] == UNREACHED)
		{
			part[i] = part[stuck];
			part[stuck++] = node;
		}
		router->label[node] = OUTSIDE;
	}

	/* If no node is short of its quota, none was reached. */
	if (stuck < size)
	{
		BalancePart(balance, part, stuck);
		BalancePart(balance, part + stuck, size - stuck);
	}
	else if (CompareLoads(highest, balance->highest) > 0)
	{
		balance->busiest = pour;
		balance->highest = highest;
	}
}

/*
 * Rearrange the flow so that, on top of "loads", the highest load is the least
 * possible, then the second highest, and so on.  Returns the highest load among
 * the nodes that hold any piece.
 */
Bound
BalanceFlow(Network *network, const NodeLoads *loads)
{
	int64  *excess = AllocZeroArray(int64, loads->nnodes);
	int64  *room = AllocZeroArray(int64, loads->nnodes);
	Balance balance = {
		.loads = loads,
		.room = room,
		.quota = AllocZeroArray(int64, loads->nnodes),
		.highest = NO_LOAD,
	};
	NodeIndex *nodes;
	Bound	   bound;

	for (uint32 group = 0; group < network->ngroups; group++)
	{
		uint32 end = network->start[group + 1];
		int64  pieces = 0;

		CHECK_FOR_INTERRUPTS_AT(group);
		for (uint32 arc = network->start[group]; arc < end; arc++)
		{
			excess[network->nodes[arc]] += *ArcFlow(network, arc);
			pieces += *ArcFlow(network, arc);
		}
		for (uint32 arc = network->start[group]; arc < end; arc++)
			room[network->nodes[arc]] += pieces;
	}

	StartRouter(&balance.router, network, loads->nnodes, excess);
	nodes = balance.router.part;
	BalancePart(&balance, nodes, balance.router.size);
	bound =
		BoundOfPour(&balance.busiest, loads, balance.quota, balance.highest);

	balance.router.part = nodes;
	EndRouter(&balance.router);
	pfree(balance.quota);
	pfree(excess);
	pfree(room);
	return bound;
}
