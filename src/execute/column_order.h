/*
 * column_order.h
 *	  Reading shards alike whose columns lie in different orders.
 */
#ifndef SCHEDULER_EXECUTE_COLUMN_ORDER_H
#define SCHEDULER_EXECUTE_COLUMN_ORDER_H

#include "execute/servers.h"

/* Gives a select list to each source that needs one.  No request may run. */
extern void SettleColumnOrder(Program *program, Servers *servers);

#endif
