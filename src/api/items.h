/*
 * items.h
 *	  Arrays of keys and weights, as a scan that any node can read.
 */
#ifndef SCHEDULER_API_ITEMS_H
#define SCHEDULER_API_ITEMS_H

#include "utils/array.h"

#include "model/plan.h"

/*
 * Takes a text[] and a bigint[], with NULL for SQL's null, and checks them.
 * The names are those of the caller's arguments, for errors.
 */
extern PlanScan *MakeItemScan(ArrayType *keys, const char *keys_name,
							  ArrayType *weights, const char *weights_name);

#endif
