/*
 * items.c
 *	  Arrays of keys and weights, as a scan that any node can read.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/items.h"
#include "common/array.h"
#include "common/limits.h"
#include "model/topology.h"

static int
CountElements(ArrayType *array, const char *name)
{
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("%s must be a one-dimensional array", name));
	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

static void
ReadKeys(ArrayType *keys, const char *name, InlineSplit *splits)
{
	ArrayIterator iterator = array_create_iterator(keys, 0, NULL);
	Datum		  key;
	bool		  isnull;

	for (int i = 0; array_iterate(iterator, &key, &isnull); i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (isnull)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s must not contain nulls", name),
					errdetail("Element %d is null.", i + 1));
		splits[i] = (InlineSplit){
			.path = TextDatumGetCString(key),
			.bytes = UNKNOWN,
			.bucket = UNKNOWN,
			.remote = true,
		};
	}
	array_free_iterator(iterator);
}

/* A null weight stays unknown. */
static void
ReadWeights(ArrayType *weights, const char *name, InlineSplit *splits)
{
	ArrayIterator iterator = array_create_iterator(weights, 0, NULL);
	Datum		  weight;
	bool		  isnull;

	for (int i = 0; array_iterate(iterator, &weight, &isnull); i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (isnull)
			continue;
		splits[i].bytes = DatumGetInt64(weight);
		if (splits[i].bytes < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s must not be negative", name),
					errdetail("The value for \"%s\" is %lld.", splits[i].path,
							  (long long) splits[i].bytes));
	}
	array_free_iterator(iterator);
}

PlanScan *
MakeItemScan(ArrayType *keys, const char *keys_name, ArrayType *weights,
			 const char *weights_name)
{
	PlanScan *scan = MakeScan(NULL);

	if (keys == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", keys_name),
				errhint("Pass an empty array if there are no items."));
	scan->nsplits = CountElements(keys, keys_name);
	if (scan->nsplits > MAX_SPLITS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("there are more than %d %s", MAX_SPLITS, keys_name));
	if (weights && CountElements(weights, weights_name) != scan->nsplits)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s and %s must have the same length", keys_name,
					   weights_name),
				errdetail("Their lengths are %d and %d.", scan->nsplits,
						  CountElements(weights, weights_name)));

	scan->splits = AllocArray(InlineSplit, scan->nsplits);
	ReadKeys(keys, keys_name, scan->splits);
	if (weights)
		ReadWeights(weights, weights_name, scan->splits);
	return scan;
}
