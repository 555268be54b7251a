/*
 * plan_image.c
 *	  A plan as flat bytes, for the process that schedules it.
 *
 * Both ends run the same library, so each struct travels as it is, followed by
 * what it points to.  The reader links the fragments anew.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"

#include "model/plan_parser.h"

#define WriteArray(buffer, array, count) \
	WriteBytes(buffer, array, sizeof(*(array)) * Max(count, 0))
#define ReadArray(buffer, type, count) \
	((type *) ReadBytes(buffer, sizeof(type) * Max(count, 0)))

static void
WriteBytes(StringInfo buffer, const void *data, Size size)
{
	if (size > 0)
		appendBinaryStringInfo(buffer, data, (int) size);
}

static void *
ReadBytes(StringInfo buffer, Size size)
{
	return size > 0
			   ? memcpy(palloc(size), pq_getmsgbytes(buffer, (int) size), size)
			   : NULL;
}

/* NULL takes no room: the pointer in its struct tells the reader. */
static void
WriteString(StringInfo buffer, const char *string)
{
	if (string != NULL)
		WriteBytes(buffer, string, strlen(string) + 1);
}

static void
ReadString(StringInfo buffer, const char **string)
{
	if (*string != NULL)
		*string = pstrdup(pq_getmsgrawstring(buffer));
}

static void
WriteStrings(StringInfo buffer, const char **strings, int count)
{
	for (int i = 0; i < count; i++)
		WriteString(buffer, strings[i]);
}

static const char **
ReadStrings(StringInfo buffer, int count)
{
	const char **strings = count > 0 ? palloc(sizeof(char *) * count) : NULL;

	for (int i = 0; i < count; i++)
		strings[i] = pstrdup(pq_getmsgrawstring(buffer));
	return strings;
}

static void
WriteScan(StringInfo buffer, const PlanScan *scan)
{
	WriteArray(buffer, scan, 1);
	WriteString(buffer, scan->name);
	WriteString(buffer, scan->relation);
	WriteStrings(buffer, scan->partitions, scan->npartitions);
	WriteArray(buffer, scan->buckets, scan->nbuckets);
	WriteArray(buffer, scan->shards, scan->nshards);
	WriteArray(buffer, scan->splits, scan->nsplits);
	for (int i = 0; i < scan->nsplits; i++)
	{
		WriteString(buffer, scan->splits[i].path);
		WriteStrings(buffer, scan->splits[i].hosts, scan->splits[i].nhosts);
	}
}

static PlanScan *
ReadScanImage(StringInfo buffer)
{
	PlanScan *scan = ReadArray(buffer, PlanScan, 1);

	ReadString(buffer, &scan->name);
	ReadString(buffer, &scan->relation);
	scan->partitions = ReadStrings(buffer, scan->npartitions);
	scan->buckets = ReadArray(buffer, int32, scan->nbuckets);
	scan->shards = ReadArray(buffer, int64, scan->nshards);
	scan->splits = ReadArray(buffer, InlineSplit, scan->nsplits);
	for (int i = 0; i < scan->nsplits; i++)
	{
		ReadString(buffer, &scan->splits[i].path);
		scan->splits[i].hosts = ReadStrings(buffer, scan->splits[i].nhosts);
	}
	scan->ncolumns = -1;
	scan->columns = NULL;
	return scan;
}

static void
WriteOp(StringInfo buffer, const QueryPlan *plan, const PlanOp *op)
{
	check_stack_depth();
	WriteArray(buffer, op, 1);
	if (op->kind == OP_SCAN)
		WriteScan(buffer, op->scan);
	else if (op->kind == OP_EXCHANGE)
	{
		/* Linking starts from the senders' ids. */
		WriteArray(buffer, op->exchange, 1);
		for (int i = 0; i < op->exchange->nfrom; i++)
			WriteArray(buffer, &plan->fragments[op->exchange->from[i]].id, 1);
	}
	for (int i = 0; i < op->ninputs; i++)
		WriteOp(buffer, plan, op->inputs[i]);
}

static PlanOp *
ReadOpImage(StringInfo buffer, ParsedFragment *parsed)
{
	PlanOp *op = ReadArray(buffer, PlanOp, 1);

	check_stack_depth();
	if (op->kind == OP_SCAN)
	{
		op->scan = ReadScanImage(buffer);
		parsed->scans = lappend(parsed->scans, op->scan);
	}
	else if (op->kind == OP_EXCHANGE)
	{
		op->exchange = ReadArray(buffer, PlanExchange, 1);
		op->exchange->from = ReadArray(buffer, int, op->exchange->nfrom);
		parsed->exchanges = lappend(parsed->exchanges, op->exchange);
	}
	op->inputs = palloc(sizeof(PlanOp *) * op->ninputs);
	for (int i = 0; i < op->ninputs; i++)
		op->inputs[i] = ReadOpImage(buffer, parsed);
	return op;
}

void
WritePlan(StringInfo buffer, const QueryPlan *plan)
{
	pq_sendint32(buffer, plan->nfragments);
	for (int i = 0; i < plan->nfragments; i++)
	{
		PlanFragment fragment = plan->fragments[i];

		fragment.payload = NULL;
		fragment.sql = NULL;
		fragment.ncolumns = -1;
		fragment.nhash_by = 0;
		fragment.nsettings = 0;
		fragment.noutputs = 0;
		WriteArray(buffer, &fragment, 1);
		WriteString(buffer, fragment.label);
		WriteOp(buffer, plan, fragment.root);
	}
}

QueryPlan *
ReadPlan(StringInfo buffer)
{
	int				count = (int) pq_getmsgint(buffer, 4);
	ParsedFragment *parsed = palloc0(sizeof(ParsedFragment) * count);

	for (int i = 0; i < count; i++)
	{
		PlanFragment *fragment = &parsed[i].fragment;

		pq_copymsgbytes(buffer, (char *) fragment, sizeof(PlanFragment));
		ReadString(buffer, &fragment->label);
		fragment->root = ReadOpImage(buffer, &parsed[i]);
	}
	return LinkFragments(parsed, count);
}
