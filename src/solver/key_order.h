/*
 * key_order.h
 *	  An order of units that does not depend on the order they came in.
 */
#ifndef SCHEDULER_SOLVER_KEY_ORDER_H
#define SCHEDULER_SOLVER_KEY_ORDER_H

#include "solver/loads.h"

extern void	   SortUnitsByKey(const DenseUnits *units, const uint32 *keys,
							  uint32 *order, uint32 count);
extern uint32 *OrderByKey(const DenseUnits *units, const uint32 *keys);

#endif
