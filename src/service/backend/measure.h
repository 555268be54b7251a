/*
 * measure.h
 *	  Refusing a live query whose relations are too large, before loading them.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_MEASURE_H
#define SCHEDULER_SERVICE_BACKEND_MEASURE_H

#include "model/plan.h"

extern void CheckScansFit(const QueryPlan *plan);

#endif
