/*
 * graph.c
 *	  Which fragments must start no later than which.
 *
 * An edge means "starts no later than".  A consumer has one to each of its
 * producers, and everything under a join's build side has one to everything
 * under its probe side.  Drawn one by one those would be quadratic, so they
 * pass through extra vertices that stand for a whole side.
 *
 * Vertex i is fragment i, and vertex nfragments + i follows fragment i and
 * everything under it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "schedule/order/graph.h"

#define NONE (-1)

typedef struct Edge
{
	int to;
	int next; /* the vertex's next edge, or NONE */
} Edge;

typedef struct Graph
{
	int	 nfragments;
	bool for_turns; /* leave out the edges that only save memory at run time */

	int	 nvertices;
	int	 allocated_vertices;
	int *first_edge; /* by vertex */

	int	  nedges;
	int	  allocated_edges;
	Edge *edges;

	/* Strongly connected components; edges lead only to lower numbers. */
	int *component;	   /* by vertex */
	int *by_component; /* the vertices, in that order */
	int	 ncomponents;
} Graph;

/* The fragments under an operator; both are NONE if there are none. */
typedef struct Side
{
	int before; /* a vertex that precedes them all */
	int after;	/* a vertex that follows them all */
} Side;

static int
AddVertex(Graph *graph)
{
	if (graph->nvertices == graph->allocated_vertices)
		graph->first_edge = repalloc(
			graph->first_edge, sizeof(int) * (graph->allocated_vertices *= 2));
	graph->first_edge[graph->nvertices] = NONE;
	return graph->nvertices++;
}

static void
AddEdge(Graph *graph, int from, int to)
{
	if (from == NONE || to == NONE)
		return;
	if (graph->nedges == graph->allocated_edges)
		graph->edges = repalloc(graph->edges,
								sizeof(Edge) * (graph->allocated_edges *= 2));
	graph->edges[graph->nedges] = (Edge){to, graph->first_edge[from]};
	graph->first_edge[from] = graph->nedges++;
}

/* Both sides as one; if "in_order", the first starts no later. */
static Side
Combine(Graph *graph, Side first, Side second, bool in_order)
{
	Side both;

	if (first.before == NONE)
		return second;
	if (second.before == NONE)
		return first;
	if (in_order)
	{
		AddEdge(graph, first.after, second.before);
		return (Side){first.before, second.after};
	}
	both.before = AddVertex(graph);
	both.after = AddVertex(graph);
	AddEdge(graph, both.before, first.before);
	AddEdge(graph, both.before, second.before);
	AddEdge(graph, first.after, both.after);
	AddEdge(graph, second.after, both.after);
	return both;
}

static Side
AddOperator(Graph *graph, int fragment, const PlanOp *op)
{
	Side side = {NONE, NONE};
	bool in_order = !graph->for_turns || op->kind == OP_JOIN || op->ordered;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (op->kind == OP_EXCHANGE)
	{
		for (int i = 0; i < op->exchange->nfrom; i++)
		{
			int producer = op->exchange->from[i];

			AddEdge(graph, fragment, producer);
			side = Combine(graph, side,
						   (Side){producer, graph->nfragments + producer},
						   in_order);
		}
	}
	else if (op->ninputs == 0 && !graph->for_turns)
	{
		/* A phase lasts until its scans are placed; a turn does not. */
		side = (Side){fragment, fragment};
	}

	for (int i = 0; i < op->ninputs; i++)
	{
		int input = BuildsFirst(op) ? op->ninputs - 1 - i : i;

		side =
			Combine(graph, side,
					AddOperator(graph, fragment, op->inputs[input]), in_order);
	}
	return side;
}

/*
 * Tarjan's algorithm, with its own stack in place of recursion.  A vertex is
 * on "open" from its discovery until it has a component.
 *
 * https://doi.org/10.1137/0201010
 */
static void
FindComponents(Graph *graph)
{
	Size size = sizeof(int) * graph->nvertices;
	int *discovered = palloc0(size); /* from 1 */
	int *lowest = palloc(size);
	int *next_edge = memcpy(palloc(size), graph->first_edge, size);
	int *path = palloc(size);
	int *open = palloc(size);
	int	 ndiscovered = 0;
	int	 nopen = 0;
	int	 nclosed = 0;
	int	 depth = 0;

	graph->component = memset(palloc(size), NONE, size);
	graph->by_component = palloc(size);

	/* Every fragment is under the root, so one search finds all that matter. */
	path[depth++] = 0;
	while (depth > 0)
	{
		int vertex = path[depth - 1];

		CHECK_FOR_INTERRUPTS();
		if (discovered[vertex] == 0)
		{
			discovered[vertex] = lowest[vertex] = ++ndiscovered;
			open[nopen++] = vertex;
		}
		if (next_edge[vertex] != NONE)
		{
			const Edge *edge = &graph->edges[next_edge[vertex]];

			/* An edge that is followed is looked at again on the way back. */
			if (discovered[edge->to] == 0)
				path[depth++] = edge->to;
			else
			{
				if (graph->component[edge->to] == NONE)
					lowest[vertex] = Min(lowest[vertex], lowest[edge->to]);
				next_edge[vertex] = edge->next;
			}
			continue;
		}
		depth--;
		if (lowest[vertex] != discovered[vertex])
			continue;
		while (graph->component[vertex] == NONE)
		{
			graph->by_component[nclosed++] = open[--nopen];
			graph->component[open[nopen]] = graph->ncomponents;
		}
		graph->ncomponents++;
	}
	if (nclosed < graph->nvertices)
		graph->by_component[nclosed] = NONE;
}

static Graph
BuildGraph(const QueryPlan *plan, bool for_turns)
{
	int	  count = plan->nfragments;
	Graph graph = {.nfragments = count,
				   .for_turns = for_turns,
				   .allocated_vertices = 2 * count,
				   .first_edge = palloc(sizeof(int) * 2 * count),
				   .allocated_edges = 4 * count,
				   .edges = palloc(sizeof(Edge) * 4 * count)};

	for (int i = 0; i < 2 * count; i++)
		AddVertex(&graph);
	for (int f = 0; f < count; f++)
	{
		Side side = AddOperator(&graph, f, plan->fragments[f].root);

		AddEdge(&graph, f, count + f);
		AddEdge(&graph, side.after, count + f);
	}
	FindComponents(&graph);
	return graph;
}

void
FindPhases(const QueryPlan *plan, int32 *phases)
{
	Graph graph = BuildGraph(plan, false);

	for (int f = 0; f < plan->nfragments; f++)
		phases[f] = graph.ncomponents - 1 - graph.component[f];
}

void
AdvanceTurns(const QueryPlan *plan, int32 *turns)
{
	Graph  graph = BuildGraph(plan, true);
	int32 *earliest = palloc(sizeof(int32) * graph.ncomponents);

	for (int c = 0; c < graph.ncomponents; c++)
		earliest[c] = PG_INT32_MAX;
	for (int i = 0; i < graph.nvertices && graph.by_component[i] != NONE; i++)
	{
		int	   vertex = graph.by_component[i];
		int32 *turn = &earliest[graph.component[vertex]];

		if (vertex < plan->nfragments)
			*turn = Min(*turn, turns[vertex]);
		for (int e = graph.first_edge[vertex]; e != NONE;
			 e = graph.edges[e].next)
			*turn = Min(*turn, earliest[graph.component[graph.edges[e].to]]);
	}
	for (int f = 0; f < plan->nfragments; f++)
		turns[f] = earliest[graph.component[f]];
}
