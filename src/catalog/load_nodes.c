/*
 * load_nodes.c
 *	  Reading the table of nodes.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/load.h"
#include "catalog/tables.h"
#include "common/limits.h"

enum
{
	COLUMN_NODE_ID,
	COLUMN_NAME,
	COLUMN_HOST,
	COLUMN_PORT,
	COLUMN_EXCHANGE_PORT,
	COLUMN_ROLE,
	COLUMN_STATE,
	COLUMN_CORES,
	COLUMN_CAPACITY,
	COLUMN_LOCATION,
	COLUMN_LABELS,
	COLUMN_LAG,
	COLUMN_SERVER
};

/* A row's standby_of, kept until all the nodes have been read. */
typedef struct Upstream
{
	int64 standby_id;
	int64 id;
} Upstream;

static int32
ReadCapacity(const Row *row)
{
	double capacity = row->nulls[COLUMN_CAPACITY]
						  ? 1
						  : DatumGetFloat8(row->values[COLUMN_CAPACITY]);

	return (int32) fmax(1, rint(fmin(capacity, 1000) * CAPACITY_SCALE));
}

static int64
ReadLag(const Row *row)
{
	Interval *lag;
	double	  microseconds;

	if (row->nulls[COLUMN_LAG])
		return UNKNOWN;
	lag = DatumGetIntervalP(row->values[COLUMN_LAG]);
	microseconds =
		((double) lag->month * DAYS_PER_MONTH + lag->day) * USECS_PER_DAY +
		(double) lag->time;
	return microseconds >= (double) PG_INT64_MAX ? PG_INT64_MAX
												 : (int64) microseconds;
}

static void
ReadLabels(const Row *row, ClusterNode *node)
{
	ArrayType *array;
	Datum	  *labels;

	if (row->nulls[COLUMN_LABELS])
		return;
	array = DatumGetArrayTypeP(row->values[COLUMN_LABELS]);
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &labels, NULL,
					  &node->nlabels);
	node->labels = palloc(node->nlabels * sizeof(char *));
	for (int i = 0; i < node->nlabels; i++)
		node->labels[i] = TextDatumGetCString(labels[i]);
}

static ClusterNode
ReadNode(const Row *row)
{
	ClusterNode node = {.id = RowInt64(row, COLUMN_NODE_ID),
						.name = RowString(row, COLUMN_NAME),
						.host = RowString(row, COLUMN_HOST),
						.location = RowString(row, COLUMN_LOCATION),
						.server = RowString(row, COLUMN_SERVER),
						.port = RowInt32(row, COLUMN_PORT),
						.exchange_port = RowInt32(row, COLUMN_EXCHANGE_PORT),
						.cores = Max(RowInt32(row, COLUMN_CORES), 1),
						.capacity = ReadCapacity(row),
						.role = RowChoice(row, COLUMN_ROLE, NodeRoleNames),
						.state = RowChoice(row, COLUMN_STATE, NodeStateNames),
						.lag = ReadLag(row)};

	ReadLabels(row, &node);
	return node;
}

static int
CompareNodeIds(const void *a, const void *b)
{
	return COMPARE(((const ClusterNode *) a)->id,
				   ((const ClusterNode *) b)->id);
}

/*
 * Points each standby at the top of its chain.  One whose chain is broken or
 * circular is left as an ordinary node, which holds only its own replicas.
 */
static void
LinkStandbys(ClusterNode *nodes, int count, List *upstreams)
{
	Topology   topology = {.nnodes = count, .nodes = nodes};
	NodeIndex *up = palloc(count * sizeof(NodeIndex));
	ListCell  *cell;

	for (int n = 0; n < count; n++)
		up[n] = n;
	foreach(cell, upstreams)
	{
		const Upstream *upstream = lfirst(cell);
		NodeIndex		node = FindNodeById(&topology, upstream->id);

		if (node != NO_NODE)
			up[FindNodeById(&topology, upstream->standby_id)] = node;
	}
	for (int n = 0; n < count; n++)
	{
		NodeIndex top = up[n];

		CHECK_FOR_INTERRUPTS();
		for (int steps = 0; top != up[top] && steps < count; steps++)
			top = up[top];
		nodes[n].is_standby = top != n && top == up[top];
		nodes[n].primary = top;
	}
	pfree(up);
}

ClusterNode *
LoadNodes(Relation table, Snapshot snapshot, int *nnodes)
{
	SysScanDesc scan =
		systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
	Row			 row = MakeRow(table);
	int			 count = 0;
	int			 room = 8;
	ClusterNode *nodes = palloc(room * sizeof(ClusterNode));
	int			 standby_of = FindAddedColumn(&row, "standby_of", INT8OID);
	List		*upstreams = NIL;
	HeapTuple	 tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		if (count == MAX_NODES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("the catalog cannot hold more than %d nodes",
						   MAX_NODES));
		if (count == room)
		{
			room *= 2;
			nodes = repalloc(nodes, room * sizeof(ClusterNode));
		}
		DeformRow(&row, tuple);
		nodes[count++] = ReadNode(&row);
		if (standby_of != UNKNOWN && !row.nulls[standby_of])
		{
			Upstream *upstream = palloc(sizeof(Upstream));

			*upstream = (Upstream){RowInt64(&row, COLUMN_NODE_ID),
								   RowInt64(&row, standby_of)};
			upstreams = lappend(upstreams, upstream);
		}
	}
	systable_endscan(scan);

	qsort(nodes, count, sizeof(ClusterNode), CompareNodeIds);
	LinkStandbys(nodes, count, upstreams);
	list_free_deep(upstreams);
	*nnodes = count;
	return nodes;
}
