/*
 * addresses.h
 *	  Where an instance's rows come from and go to, as its leases say.
 */
#ifndef SCHEDULER_SERVICE_WORKER_ADDRESSES_H
#define SCHEDULER_SERVICE_WORKER_ADDRESSES_H

#include "runtime/status.h"

typedef struct Addresses
{
	Jsonb *inputs;
	Jsonb *outputs;
	uint64 serial; /* not 0; lists with the same serial are the same */
} Addresses;

/*
 * The result is valid until the next call of any function here.  "room" is the
 * memory that live queries leave for the lists that are kept.
 */
extern Addresses GetAddresses(const RunQuery *query, int fragment, int instance,
							  int64 room);

/* Frees the kept lists if there is no longer room for them. */
extern void LimitAddresses(int64 room);

/* Frees what is kept for the query's next leases.  It cannot fail. */
extern void ForgetAddresses(const RunQuery *query);

#endif
