/*
 * operating.c
 *	  failure_impact() and rebalance_plan(), which look at all relations.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/call.h"
#include "api/rows.h"
#include "catalog/catalog.h"
#include "catalog/tables.h"
#include "common/compare.h"
#include "common/limits.h"
#include "schedule/bind/eligibility.h"
#include "operate/failure.h"
#include "operate/inventory.h"
#include "operate/rebalance.h"
#include "schedule/schedule.h"

PG_FUNCTION_INFO_V1(scheduler_failure_impact);
PG_FUNCTION_INFO_V1(scheduler_rebalance_plan);

static int
CompareIds(const void *a, const void *b)
{
	return COMPARE(*(const int64 *) a, *(const int64 *) b);
}

/* Refuse too many shards before any is loaded: each relation alone may fit. */
static void
CheckStoredShards(int64 *relation_ids, int nrelations)
{
	Relation shards = OpenTable(TABLE_SHARDS, AccessShareLock);

	if (nrelations > 0 && TableMayExceed(shards, MAX_SPLITS))
	{
		RelationScan scan = BeginWholeScan(shards, GetActiveSnapshot(), 0);
		int64		 count = 0;
		HeapTuple	 tuple;

		CheckTableReadable(shards);
		qsort(relation_ids, nrelations, sizeof(int64), CompareIds);
		while (count <= MAX_SPLITS && (tuple = NextRow(&scan)) != NULL)
		{
			int64 id = RelationIdOf(tuple);

			count += bsearch(&id, relation_ids, nrelations, sizeof(int64),
							 CompareIds) != NULL;
		}
		EndRelationScan(&scan);
		CheckInventorySize(count);
	}
	table_close(shards, NoLock);
}

/* The nodes, and the relations that they store, by name. */
static Topology *
LoadStoredRelations(void)
{
	MemoryContext caller = CurrentMemoryContext;
	const char	**names;
	int64		 *ids;
	int			  count;

	SPI_connect();
	if (SPI_execute(
			"SELECT name, relation_id FROM scheduler.relations"
			" WHERE NOT external ORDER BY name COLLATE pg_catalog.\"C\"",
			true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not list the relations");
	count = (int) SPI_processed;
	names = SPI_palloc(sizeof(char *) * count);
	ids = palloc(sizeof(int64) * count);
	for (int i = 0; i < count; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];

		names[i] = MemoryContextStrdup(
			caller, SPI_getvalue(row, SPI_tuptable->tupdesc, 1));
		ids[i] = pg_strtoint64(SPI_getvalue(row, SPI_tuptable->tupdesc, 2));
	}
	CheckStoredShards(ids, count);
	SPI_finish();
	return LoadTopology(names, count);
}

Datum
scheduler_failure_impact(PG_FUNCTION_ARGS)
{
	const Topology		*topology = LoadStoredRelations();
	int					 count;
	const FailureImpact *impacts = AssessFailures(topology, &count);
	RowWriter			 rows;

	BeginRows(&rows, fcinfo);
	for (int i = 0; i < count; i++)
	{
		const FailureImpact *impact = &impacts[i];
		const ClusterNode	*busiest = impact->busiest != NO_NODE
										   ? &topology->nodes[impact->busiest]
										   : NULL;

		PutText(&rows, impact->target);
		PutText(&rows, impact->is_location ? "location" : "node");
		PutInt64(&rows, impact->lost_shards);
		PutInt64(&rows, impact->lost_bytes);
		PutInt64(&rows, impact->unreadable_shards);
		PutText(&rows, busiest ? busiest->name : NULL);
		if (busiest != NULL)
			PutFloat8(&rows, LoadOf(impact->busiest_weight, busiest->capacity));
		else
			PutNull(&rows);
		PutInt64(&rows, impact->unwritable_shards);
		EndRow(&rows);
	}
	return (Datum) 0;
}

static StoreUse
UseOf(const ClusterNode *node, const Options *options)
{
	if (node->is_standby)
		return STORE_STANDBY;
	if (node->state == NODE_DRAINING)
		return STORE_DRAINING;
	if (node->state == NODE_DOWN)
		return STORE_LOST;
	if (node->role == ROLE_STORAGE && WhyNodeIsOut(node, options) == NULL)
		return STORE_OPEN;
	return STORE_FIXED;
}

static RebalanceProblem
MakeRebalanceProblem(const Topology *topology, const Options *options)
{
	const Inventory *inventory = TakeInventory(topology);
	Store			*stores = palloc(sizeof(Store) * topology->nnodes);

	for (int n = 0; n < topology->nnodes; n++)
		stores[n] = (Store){UseOf(&topology->nodes[n], options),
							topology->nodes[n].capacity};
	return (RebalanceProblem){.nnodes = topology->nnodes,
							  .stores = stores,
							  .locations = BuildLocationTree(topology),
							  .nunits = inventory->nunits,
							  .nshards = inventory->nshards,
							  .shards = inventory->shards,
							  .threshold = options->rebalance_threshold};
}

/* Warn, once a node, of replicas that have to stay on it though it drains. */
static void
WarnOfStranded(const ClusterNode *node, const StoredShard *shard)
{
	ereport(
		WARNING, errmsg("draining node \"%s\" cannot be emptied", node->name),
		errdetail(
			"Each node that could take shard %lld of relation \"%s\" has a replica already, or would leave the shard in fewer locations.",
			(long long) shard->map->shards.shard_ids[shard->position],
			shard->map->name),
		errhint("Add a node, or choose one yourself with move_replica()."));
}

/* An empty plan would otherwise suggest that storage is even. */
static void
NoteEmptiedNode(const Topology *topology)
{
	for (int n = 0; n < topology->nnodes; n++)
	{
		if (topology->nodes[n].state != NODE_DRAINING ||
			topology->nodes[n].is_standby)
			continue;
		ereport(
			NOTICE,
			errmsg("draining node \"%s\" has nothing left to move",
				   topology->nodes[n].name),
			errhint("Storage is evened out only while no node is draining."));
		return;
	}
}

Datum
scheduler_rebalance_plan(PG_FUNCTION_ARGS)
{
	const Options *options =
		OptionsForCall(CALL_REBALANCE, PG_GETARG_JSONB_P(0));
	const Topology	  *topology = LoadStoredRelations();
	bool			  *warned = palloc0(sizeof(bool) * topology->nnodes);
	RebalanceProblem   problem;
	const ReplicaMove *moves;
	int				   nmoves;
	RowWriter		   rows;

	CheckNodeNames(topology, options);
	problem = MakeRebalanceProblem(topology, options);
	moves = PlanRebalance(&problem, &nmoves);
	if (nmoves == 0)
		NoteEmptiedNode(topology);

	BeginRows(&rows, fcinfo);
	for (int i = 0; i < nmoves; i++)
	{
		const ReplicaMove *move = &moves[i];
		const StoredShard *shard = &problem.shards[move->shard];

		if (move->to < 0)
		{
			if (!warned[move->from])
				WarnOfStranded(&topology->nodes[move->from], shard);
			warned[move->from] = true;
			continue;
		}
		PutText(&rows, shard->map->name);
		PutInt64(&rows, shard->map->shards.shard_ids[shard->position]);
		PutKnownInt64(&rows, SplitBytes(&shard->map->shards, shard->position));
		PutText(&rows, topology->nodes[move->from].name);
		PutText(&rows, topology->nodes[move->to].name);
		EndRow(&rows);
	}
	return (Datum) 0;
}
