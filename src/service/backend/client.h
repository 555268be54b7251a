/*
 * client.h
 *	  Private queries, whose work is done by the backend that submits them.
 *
 * A private query scans colocated and replicated relations together, a bucket
 * to a lease.  Its leases go to no other backend, need no grant and never
 * expire.  No call waits for work, and each costs at most one round trip.
 */
#ifndef SCHEDULER_SERVICE_BACKEND_CLIENT_H
#define SCHEDULER_SERVICE_BACKEND_CLIENT_H

#include "model/options.h"
#include "model/topology.h"

/* One attempt at one bucket. */
typedef struct BucketLease
{
	int64	  id;
	int32	  bucket;  /* UNKNOWN if every relation is replicated */
	int32	  attempt; /* from 1 */
	NodeIndex node;	   /* in the query's topology */
} BucketLease;

/*
 * An error means that the lease's node is lost to the query.  The bucket, and
 * those that wait for the node, go to other replicas.
 */
typedef struct BucketReport
{
	int64		lease_id;
	const char *error; /* NULL if it finished */
} BucketReport;

/* Zero it before use.  The calls below fill it in. */
typedef struct PrivateQuery
{
	int64 handle;	  /* 0 unless it is open */
	int	  unfinished; /* buckets, those that are leased included */

	/* What the last call got, in the memory context that was current. */
	int			 nleases;
	BucketLease *leases;

	/* Why it failed, or NULL; and the bucket to blame, if one is. */
	const char *error;
	int			sqlerrcode;
	bool		has_failed_bucket;
	int32		failed_bucket;
} PrivateQuery;

/*
 * Submits a scan of all of topology->maps, none of which may be NULL, and takes
 * the first leases.  Node n never holds more than slots[n] at once.  The
 * options must be finished.  What cannot be placed raises an error.
 */
extern void OpenPrivateQuery(PrivateQuery *query, const Topology *topology,
							 const Options *options, const int *slots);

/*
 * Reports leases and takes more.  A node that has none waiting takes buckets
 * that it also holds from the node that has most.
 */
extern void AdvancePrivateQuery(PrivateQuery	   *query,
								const BucketReport *reports, int nreports);

/*
 * Ends the query, if it is open.  It fails with "error"; if that is NULL, the
 * leases not yet reported count as finished.  This neither waits nor throws, so
 * call it in PG_FINALLY.  A backend's exit cancels its queries too.
 */
extern void ClosePrivateQuery(PrivateQuery *query, const ErrorData *error);

#endif
