/*
 * limits.c
 *	  Refusing a call that is too large.
 */
#include "postgres.h"

#include "common/limits.h"

void
CheckSplitCount(int64 count)
{
	if (count > MAX_SPLITS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("there are more than %d splits to schedule", MAX_SPLITS));
}

void
CheckHostCount(int64 count)
{
	if (count > MAX_HOSTS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the splits to schedule have more than %d replicas in all",
				   MAX_HOSTS));
}

void
CheckTotalWeight(double weight)
{
	if (weight >= (double) MAX_TOTAL_WEIGHT)
		ereport(
			ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("the sizes of the splits to schedule add up to too much"),
			errdetail("Their sum must stay below 2^62."));
}
