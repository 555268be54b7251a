/*
 * spread.c
 *	  Refusing a plan whose rows are spread so that it would give wrong ones.
 *
 * Only the operators are looked at, never the SQL.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "execute/hash_sql.h"
#include "execute/spread.h"

/* In rising order of what can go wrong. */
typedef enum Cut
{
	CUT_NONE,	  /* each instance has all the rows */
	CUT_HASHED,	  /* into buckets or hash partitions */
	CUT_SCATTERED /* by shard, or in turn */
} Cut;

/* How an operator's rows lie among its fragment's instances. */
typedef struct RowSpread
{
	Cut	  cut;
	List *key; /* each column's hash operator family; NIL if unknown */
} RowSpread;

/* Known only for a table that is hashed at its top level. */
static List *
KeyOfScan(const ScanInput *scan)
{
	Relation	 table;
	PartitionKey partitioning;
	List		*key = NIL;

	if (!OidIsValid(scan->map->source_table) ||
		(table = try_table_open(scan->map->source_table, AccessShareLock)) ==
			NULL)
		return NIL;
	partitioning = RelationGetPartitionKey(table);
	if (partitioning != NULL &&
		partitioning->strategy == PARTITION_STRATEGY_HASH)
	{
		for (int i = 0; i < partitioning->partnatts; i++)
			key = lappend_oid(key, partitioning->partopfamily[i]);
	}
	table_close(table, AccessShareLock);
	return key;
}

static RowSpread
SpreadOfScan(const Stage *stage, const ScanInput *scan)
{
	if (scan->replicated)
		return (RowSpread){CUT_NONE};
	if (!stage->input->bucketed)
		return (RowSpread){CUT_SCATTERED};
	return (RowSpread){CUT_HASHED,
					   stage->plan->nexchanges > 0 ? KeyOfScan(scan) : NIL};
}

static List *
KeyOfSender(const Stage *sender, const Stage *reader)
{
	List *key = NIL;

	for (int k = 0; k < sender->plan->nhash_by; k++)
	{
		const Column *column =
			&sender->columns->items[sender->plan->hash_by[k]];

		if (reader->input->bucketed && reader->plan->nscans > 0 &&
			HashesByLabel(column->type))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"fragment %d: column \"%s\" cannot be shuffled to a table's buckets",
					sender->plan->id, column->name),
				errdetail("An enum's hash differs from server to server."),
				errhint("Send both sides through hash exchanges."));
		key = lappend_oid(
			key,
			lookup_type_cache(column->type, TYPECACHE_HASH_OPFAMILY)->hash_opf);
	}
	return key;
}

static RowSpread
SpreadOfExchange(const Program *program, const PlanExchange *exchange)
{
	const Stage *reader = &program->stages[exchange->fragment];
	List		*key;

	if (!program->channels[exchange->index].partitioned)
		return (RowSpread){CUT_NONE};
	if (exchange->kind == EXCHANGE_ROUND_ROBIN)
		return (RowSpread){CUT_SCATTERED};

	key = KeyOfSender(&program->stages[exchange->from[0]], reader);
	for (int i = 1; i < exchange->nfrom; i++)
	{
		if (!equal(key,
				   KeyOfSender(&program->stages[exchange->from[i]], reader)))
			ereport(
				ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg(
					"the senders to exchange %d have keys that do not hash alike",
					exchange->id),
				errhint("Give \"hash_by\" the same types in each."));
	}
	return (RowSpread){CUT_HASHED, key};
}

static void
CheckJoin(const Stage *stage, RowSpread a, RowSpread b)
{
	if (Min(a.cut, b.cut) != CUT_NONE && Max(a.cut, b.cut) == CUT_SCATTERED)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("fragment %d joins rows that may lie on different instances",
				   stage->plan->id),
			errhint(
				"Shuffle one side to the other's buckets, hash both, or broadcast one."));
	if (a.key != NIL && b.key != NIL && !equal(a.key, b.key))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("fragment %d joins rows whose keys do not hash alike",
					   stage->plan->id),
				errhint("Give \"hash_by\" the same types on both sides."));
}

static void
CheckUnion(const Stage *stage, RowSpread a, RowSpread b)
{
	if ((a.cut == CUT_NONE) != (b.cut == CUT_NONE))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"the union of fragment %d would repeat an input on each instance",
				stage->plan->id),
			errhint("Send that input through a round_robin exchange."));
}

static RowSpread
SpreadOfOp(const Program *program, const Stage *stage, const PlanOp *op)
{
	RowSpread spread = {CUT_NONE};

	check_stack_depth();
	if (op->kind == OP_SCAN)
		return SpreadOfScan(stage, program->sources[op->scan->index].scan);
	if (op->kind == OP_EXCHANGE)
		return SpreadOfExchange(program, op->exchange);

	for (int i = 0; i < op->ninputs; i++)
	{
		RowSpread input = SpreadOfOp(program, stage, op->inputs[i]);

		if (i > 0 && op->kind == OP_JOIN)
			CheckJoin(stage, spread, input);
		if (i > 0 && op->kind == OP_UNION)
			CheckUnion(stage, spread, input);
		spread.cut = Max(spread.cut, input.cut);
		spread.key = spread.key != NIL ? spread.key : input.key;
	}
	return spread;
}

void
CheckSpreads(const Program *program)
{
	for (int f = 0; f < program->problem->plan->nfragments; f++)
	{
		const Stage *stage = &program->stages[f];

		if (!IsLoneInstance(stage->input))
			(void) SpreadOfOp(program, stage, stage->plan->root);
	}
}
