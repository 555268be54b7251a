/*
 * plan_graph.c
 *	  Linking a plan's fragments into a graph, consumers before producers.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"

#include "model/plan_parser.h"
#include "model/topology.h"

/* While linking, a fragment goes by its rank in the order of ids. */
typedef struct Vertex
{
	ParsedFragment *parsed;
	List		   *outputs;
	int				unplaced_readers;
	int				last_reader; /* of those unplaced, for reporting a cycle */
	int				index;		 /* -1 until it has its place in the plan */
} Vertex;

#define VertexId(vertex) ((vertex)->parsed->fragment.id)

static int
CompareVertices(const void *a, const void *b)
{
	const Vertex *x = a;
	const Vertex *y = b;

	if (VertexId(x) != VertexId(y))
		return COMPARE(VertexId(x), VertexId(y));
	return COMPARE(x->parsed, y->parsed);
}

static int
CompareIdWithVertex(const void *id, const void *vertex)
{
	return COMPARE(*(const int *) id, VertexId((const Vertex *) vertex));
}

static Vertex *
MakeVertices(ParsedFragment *parsed, int count)
{
	Vertex *vertices = palloc(sizeof(Vertex) * count);

	for (int i = 0; i < count; i++)
		vertices[i] = (Vertex){.parsed = &parsed[i], .index = -1};
	qsort(vertices, count, sizeof(Vertex), CompareVertices);

	for (int i = 1; i < count; i++)
	{
		if (VertexId(&vertices[i]) == VertexId(&vertices[i - 1]))
			ereport(ERROR, errjson(&vertices[i].parsed->item,
								   "duplicate fragment id %d",
								   VertexId(&vertices[i])));
	}
	return vertices;
}

/* Turns an exchange's fragment ids into ranks, and lists it as their output. */
static void
ConnectExchange(Vertex *vertices, int count, int reader, PlanExchange *exchange)
{
	const JsonItem *item = &vertices[reader].parsed->item;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < exchange->nfrom; i++)
	{
		Vertex *sender = bsearch(&exchange->from[i], vertices, count,
								 sizeof(Vertex), CompareIdWithVertex);

		if (sender == NULL)
			ereport(
				ERROR,
				errjson(item,
						"exchange %d reads fragment %d, which does not exist",
						exchange->id, exchange->from[i]));
		exchange->from[i] = (int) (sender - vertices);
		sender->outputs = lappend(sender->outputs, exchange);
		sender->unplaced_readers++;
	}
}

static void
CheckOutputs(const Vertex *vertex)
{
	bool	  splits = vertex->parsed->fragment.sink == SINK_SPLIT;
	ListCell *cell;

	if (vertex->outputs != NIL && vertex->parsed->fragment.sink == SINK_RESULT)
		ereport(
			ERROR,
			errjson(&vertex->parsed->item,
					"fragment %d has the result sink, but an exchange reads it",
					VertexId(vertex)));
	if (list_length(vertex->outputs) < 2)
		return;

	foreach(cell, vertex->outputs)
	{
		const PlanExchange *exchange = lfirst(cell);

		if (splits && exchange->kind == EXCHANGE_MULTICAST)
			ereport(
				ERROR,
				errjson(
					&vertex->parsed->item,
					"fragment %d has a split sink, but exchange %d is multicast",
					VertexId(vertex), exchange->id));
		if (!splits && exchange->kind != EXCHANGE_MULTICAST)
			ereport(
				ERROR,
				errjson(
					&vertex->parsed->item,
					"fragment %d is read more than once, but exchange %d is not multicast",
					VertexId(vertex), exchange->id));
	}
}

/* Every fragment left unplaced has an unplaced reader, so those lead round. */
static void
ReportCycle(Vertex *vertices, int count)
{
	StringInfoData cycle;
	int			   at = 0;
	int			   next;

	for (int reader = 0; reader < count; reader++)
	{
		ListCell *cell;

		if (vertices[reader].index >= 0)
			continue;
		at = reader;
		foreach(cell, vertices[reader].parsed->exchanges)
		{
			const PlanExchange *exchange = lfirst(cell);

			for (int i = 0; i < exchange->nfrom; i++)
				vertices[exchange->from[i]].last_reader = reader;
		}
	}
	for (int step = 0; step < count; step++)
		at = vertices[at].last_reader;

	initStringInfo(&cycle);
	next = at;
	do
	{
		next = vertices[next].last_reader;
		appendStringInfo(&cycle, " -> %d", VertexId(&vertices[next]));
	} while (next != at);

	ereport(ERROR,
			errjson(&vertices[at].parsed->item, "fragment %d is in a cycle",
					VertexId(&vertices[at])),
			errdetail("Rows would flow %d%s.", VertexId(&vertices[at]),
					  cycle.data));
}

static int
CompareRanksDescending(Datum a, Datum b, void *unused)
{
	return COMPARE(DatumGetInt32(b), DatumGetInt32(a));
}

/* Gives each vertex its index: the lowest id whose readers are all placed. */
static void
OrderVertices(Vertex *vertices, int count)
{
	binaryheap *ready =
		binaryheap_allocate(count, CompareRanksDescending, NULL);
	int placed = 0;

	for (int i = 0; i < count; i++)
	{
		if (vertices[i].outputs != NIL)
			continue;
		if (!binaryheap_empty(ready))
			ereport(
				ERROR,
				errjson(&vertices[i].parsed->item, "fragment %d is unreachable",
						VertexId(&vertices[i])),
				errdetail(
					"No exchange reads it, and fragment %d is the root.",
					VertexId(
						&vertices[DatumGetInt32(binaryheap_first(ready))])));
		binaryheap_add(ready, Int32GetDatum(i));
	}

	while (!binaryheap_empty(ready))
	{
		Vertex *vertex =
			&vertices[DatumGetInt32(binaryheap_remove_first(ready))];
		ListCell *cell;

		vertex->index = placed++;
		foreach(cell, vertex->parsed->exchanges)
		{
			const PlanExchange *exchange = lfirst(cell);

			for (int i = 0; i < exchange->nfrom; i++)
			{
				if (--vertices[exchange->from[i]].unplaced_readers == 0)
					binaryheap_add(ready, Int32GetDatum(exchange->from[i]));
			}
		}
	}
	if (placed < count)
		ReportCycle(vertices, count);
}

static int
CompareExchanges(const ListCell *a, const ListCell *b)
{
	return COMPARE(((PlanExchange *) lfirst(a))->id,
				   ((PlanExchange *) lfirst(b))->id);
}

/* Moves a fragment and its leaves to the ends of the plan's arrays. */
static void
AppendFragment(QueryPlan *plan, const Vertex *vertices, const Vertex *vertex)
{
	PlanFragment *fragment = &plan->fragments[plan->nfragments++];
	ListCell	 *cell;

	*fragment = vertex->parsed->fragment;
	fragment->index = vertex->index;

	fragment->nscans = list_length(vertex->parsed->scans);
	fragment->scans = plan->scans + plan->nscans;
	foreach(cell, vertex->parsed->scans)
	{
		PlanScan *scan = lfirst(cell);

		scan->fragment = fragment->index;
		scan->index = plan->nscans;
		plan->scans[plan->nscans++] = scan;
	}

	fragment->nexchanges = list_length(vertex->parsed->exchanges);
	fragment->exchanges = plan->exchanges + plan->nexchanges;
	foreach(cell, vertex->parsed->exchanges)
	{
		PlanExchange *exchange = lfirst(cell);

		for (int i = 0; i < exchange->nfrom; i++)
			exchange->from[i] = vertices[exchange->from[i]].index;
		exchange->fragment = fragment->index;
		exchange->index = plan->nexchanges;
		plan->exchanges[plan->nexchanges++] = exchange;
	}

	list_sort(vertex->outputs, CompareExchanges);
	fragment->outputs =
		palloc(sizeof(PlanExchange *) * list_length(vertex->outputs));
	foreach(cell, vertex->outputs)
		fragment->outputs[fragment->noutputs++] = lfirst(cell);
}

static int
CompareRelations(const void *a, const void *b)
{
	return strcmp((*(PlanScan *const *) a)->relation,
				  (*(PlanScan *const *) b)->relation);
}

/* Lists each relation once, so that it is loaded once. */
static void
CollectRelations(QueryPlan *plan)
{
	PlanScan **scans = palloc(sizeof(PlanScan *) * plan->nscans);
	int		   count = 0;

	for (int i = 0; i < plan->nscans; i++)
	{
		if (plan->scans[i]->relation)
			scans[count++] = plan->scans[i];
	}
	qsort(scans, count, sizeof(PlanScan *), CompareRelations);

	plan->relations = palloc(sizeof(char *) * count);
	for (int i = 0; i < count; i++)
	{
		if (i == 0 || CompareRelations(&scans[i - 1], &scans[i]) != 0)
			plan->relations[plan->nrelations++] = scans[i]->relation;
		scans[i]->relation_index = plan->nrelations - 1;
	}
	pfree(scans);
}

QueryPlan *
LinkFragments(ParsedFragment *parsed, int nfragments)
{
	Vertex		  *vertices = MakeVertices(parsed, nfragments);
	const Vertex **ordered = palloc(sizeof(Vertex *) * nfragments);
	QueryPlan	  *plan = palloc0(sizeof(QueryPlan));
	int			   nscans = 0;
	int			   nexchanges = 0;

	for (int i = 0; i < nfragments; i++)
	{
		ListCell *cell;

		foreach(cell, vertices[i].parsed->exchanges)
			ConnectExchange(vertices, nfragments, i, lfirst(cell));
		nscans += list_length(vertices[i].parsed->scans);
		nexchanges += list_length(vertices[i].parsed->exchanges);
	}

	OrderVertices(vertices, nfragments);
	for (int i = 0; i < nfragments; i++)
	{
		CheckOutputs(&vertices[i]);
		ordered[vertices[i].index] = &vertices[i];
	}

	plan->fragments = palloc(sizeof(PlanFragment) * nfragments);
	plan->scans = palloc(sizeof(PlanScan *) * nscans);
	plan->exchanges = palloc(sizeof(PlanExchange *) * nexchanges);
	for (int i = 0; i < nfragments; i++)
		AppendFragment(plan, vertices, ordered[i]);
	CollectRelations(plan);
	return plan;
}
