/*
 * key_match.c
 *	  Refusing rows that are hashed so that equal keys would not meet.
 *
 * A key is a list of hash operator families, one for each of its columns.  NIL
 * stands for rows that are not hashed, or not known to be.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "execute/key_match.h"

/* Known only for a table that is hashed at its top level. */
static List *
KeyOfScan(const ScanInput *scan)
{
	Relation	 table;
	PartitionKey partitioning;
	List		*key = NIL;

	if (scan->replicated || !OidIsValid(scan->map->source_table) ||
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

static List *
KeyOfExchange(const PlanExchange *exchange, List *const *keys)
{
	List *key = keys[exchange->from[0]];

	for (int i = 1; i < exchange->nfrom; i++)
	{
		if (!equal(key, keys[exchange->from[i]]))
			ereport(
				ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg(
					"the senders to exchange %d have keys that do not hash alike",
					exchange->id),
				errhint("Give \"hash_by\" the same types in each."));
	}
	return key;
}

static List *
KeyOfOp(const FragmentInput *fragment, const PlanOp *op, List *const *keys)
{
	List *key = NIL;

	check_stack_depth();
	if (op->kind == OP_SCAN && fragment->bucket_shuffle)
		return KeyOfScan(&fragment->scans[op->scan->index -
										  fragment->plan->scans[0]->index]);
	if (op->kind == OP_EXCHANGE)
		return KeyOfExchange(op->exchange, keys);

	for (int i = 0; i < op->ninputs; i++)
	{
		List *other = KeyOfOp(fragment, op->inputs[i], keys);

		if (key == NIL)
			key = other;
		else if (op->kind == OP_JOIN && other != NIL && !equal(key, other))
			ereport(
				ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("fragment %d joins rows whose keys do not hash alike",
					   fragment->plan->id),
				errhint("Give \"hash_by\" the same types on both sides."));
	}
	return key;
}

void
CheckKeysMatch(const FragmentInput *fragment, List *const *keys)
{
	(void) KeyOfOp(fragment, fragment->plan->root, keys);
}
