/*
 * series.h
 *	  The statements by which a node makes one attempt.
 */
#ifndef SCHEDULER_EXECUTE_SERIES_H
#define SCHEDULER_EXECUTE_SERIES_H

#include "nodes/bitmapset.h"

#include "execute/program.h"
#include "execute/spool.h"
#include "remote/request.h"

/* The caller zeroes it, and fills in the first part. */
typedef struct Series
{
	Request		   request; /* first, so that one pointer serves for both */
	const Program *program;
	const Stage	  *stage;
	PrivateLease   lease;
	Output		  *output;

	MemoryContext context;	 /* holds all below; NULL unless it is being sent */
	MemoryContext batch;	 /* for what is "waiting" */
	MemoryContext arguments; /* of the statement last loaded */
	List		 *waiting;	 /* the statements left of the present batch */
	int	   next_partition;	 /* in the lease: where the next batch starts */
	char **tables;			 /* for the template, if the same in all batches */

	Bitmapset *stashes; /* the numbers of the statements that only send input */
	bool	   types_checked;
} Series;

/* Makes the request ready to start. */
extern void PrepareSeries(Series *series, const Login *login);

/* Call it once the request has ended or was canceled. */
extern void EndSeries(Series *series);

/* The fragment's SQL with the lease's shards, to show in an error. */
extern const char *DescribeSeries(const Series *series);

#endif
