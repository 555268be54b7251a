/*
 * private.h
 *	  What the service and a backend tell each other of a private query.
 *
 * Fragments and scans go by their indexes in the plan, and nodes by theirs in
 * the query's topology.
 */
#ifndef SCHEDULER_SERVICE_PRIVATE_H
#define SCHEDULER_SERVICE_PRIVATE_H

#include "datatype/timestamp.h"

#include "model/topology.h"
#include "service/message.h"

typedef struct LeasedSplit
{
	int32 scan;
	int32 bucket;	/* or UNKNOWN */
	int64 shard_id; /* 0 unless the scan reads a relation */
} LeasedSplit;

/* One attempt at a whole instance. */
typedef struct PrivateLease
{
	int32	  id; /* they count from 0, in the order that they are given out */
	int32	  fragment;
	int32	  instance_no;
	int32	  attempt; /* from 1 */
	NodeIndex node;
	int32	  output_partitions;

	/* Those of replicated scans are included. */
	int			 nsplits;
	LeasedSplit *splits;

	/* To read of each partitioned input; a bucketed fragment's buckets. */
	int	   npartitions;
	int32 *partitions;
} PrivateLease;

typedef enum LeaseEventKind
{
	LEASE_PROGRESSED,
	LEASE_FINISHED, /* it is accepted, unless the answer revokes it */
	LEASE_FAILED,	/* costs an attempt; its work never returns to that node */
	LEASE_VOIDED	/* it was accepted; redo it and all that has read it */
} LeaseEventKind;

/* An event of a lease that has been revoked is ignored. */
typedef struct LeaseEvent
{
	int32		   lease_id;
	LeaseEventKind kind;
	int64		   rows; /* produced so far, or UNKNOWN, like bytes */
	int64		   bytes;
	const char	  *error; /* if it failed */
} LeaseEvent;

/* The service's answer to each call. */
typedef struct Progress
{
	int			  nleases; /* to start now */
	PrivateLease *leases;

	/* Running or accepted leases that no longer count, nor hold a slot. */
	int	   nrevoked;
	int32 *revoked;

	/* Advance by then even with nothing to report, unless it is DT_NOEND. */
	TimestampTz wake_at;

	int64 unfinished; /* instances not yet accepted, leased ones included */
	bool  finished;

	/* If it has failed.  Otherwise the error is NULL. */
	const char *error;
	int			sqlerrcode;
	int32		failed_fragment; /* UNKNOWN unless some work is to blame */
	int32		failed_bucket;	 /* or UNKNOWN */
	LeasedSplit failed_split;	 /* its scan may be UNKNOWN */
} Progress;

/* Reading points into the message. */
extern void		PutProgress(StringInfo message, const Progress *progress);
extern Progress GetProgress(StringInfo message);

#endif
