/*
 * addresses.h
 *	  Where an instance's rows come from and go to, as its leases say.
 */
#ifndef SCHEDULER_SERVICE_WORKER_ADDRESSES_H
#define SCHEDULER_SERVICE_WORKER_ADDRESSES_H

#include "runtime/runtime.h"

/* In one lease's inputs, or its outputs.  docs/limits.md lists this. */
#define MAX_LEASE_ADDRESSES 100000

typedef struct Addresses
{
	Jsonb *inputs;
	Jsonb *outputs;
	uint64 changes; /* LiveQuery.changes when they were made */
} Addresses;

/* The result is valid until the next call. */
extern const Addresses *GetAddresses(RunInstance *instance);

/* Frees the lists that are kept for the next lease, to make room. */
extern void ForgetKeptAddresses(Runtime *runtime);

extern pg_uuid_t RunInstanceId(const RunInstance *instance);

#endif
