/*
 * spread_replicas.c
 *	  The SQL entry point behind add_relation's layout.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"

#include "api/rows.h"
#include "catalog/spread.h"
#include "common/limits.h"

PG_FUNCTION_INFO_V1(scheduler_spread_replicas);

static int
ArrayLength(ArrayType *array)
{
	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

/* The elements of an array of n numbers, each from 1 to n. */
static const int32 *
PlaceNumbers(ArrayType *array, int n)
{
	const int32 *numbers = (const int32 *) ARR_DATA_PTR(array);
	bool valid = ArrayLength(array) == n && !array_contains_nulls(array);

	for (int i = 0; valid && i < n; i++)
		valid = numbers[i] >= 1 && numbers[i] <= n;
	if (!valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("each node needs a zone and a rack from 1 to %d", n));
	return numbers;
}

Datum
scheduler_spread_replicas(PG_FUNCTION_ARGS)
{
	ArrayType *zones = PG_GETARG_ARRAYTYPE_P(0);
	ArrayType *racks = PG_GETARG_ARRAYTYPE_P(1);
	int		   nshards = PG_GETARG_INT32(2);
	int		   nreplicas = PG_GETARG_INT32(3);
	int		   nnodes = ArrayLength(zones);
	Spread	  *spread;
	int		  *nodes;
	RowWriter  rows;

	if (nreplicas < 1 || nreplicas > nnodes)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cannot put %d replicas on %d nodes", nreplicas, nnodes));
	if ((int64) nshards * nreplicas > MAX_REPLICAS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot lay out more than %d replicas at once",
					   MAX_REPLICAS));

	spread = BeginSpread(nnodes, PlaceNumbers(zones, nnodes),
						 PlaceNumbers(racks, nnodes));
	nodes = palloc(nreplicas * sizeof(int));
	BeginRows(&rows, fcinfo);
	for (int shard = 0; shard < nshards; shard++)
	{
		CHECK_FOR_INTERRUPTS();
		SpreadShard(spread, nreplicas, nodes);
		for (int i = 0; i < nreplicas; i++)
		{
			PutInt32(&rows, shard);
			PutInt32(&rows, nodes[i] + 1);
			EndRow(&rows);
		}
	}
	return (Datum) 0;
}
