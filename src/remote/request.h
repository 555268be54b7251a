/*
 * request.h
 *	  Read-only work for one node, and what became of it.
 */
#ifndef SCHEDULER_REMOTE_REQUEST_H
#define SCHEDULER_REMOTE_REQUEST_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "remote/failure.h"
#include "remote/login.h"

typedef struct Request Request;

/* The caller zeroes it, fills in the first part, and may embed it. */
struct Request
{
	const Login *login; /* one object for all of a node's requests */
	const char	*sql;
	List		*settings; /* beyond the fanout's; see settings.h */
	bool		 binary_rows;
	bool		 may_write; /* a user wrote it, so check that it did not */
	bool		 urgent;	/* connects even if the node's budget is spent */

	/* As for PQsendQueryParams.  Any of the arrays may be NULL. */
	int				   nparams;
	const Oid		  *param_types;
	const char *const *params;
	const int		  *param_lengths;
	const int		  *param_formats;

	/*
	 * If set, the request is a series of queries in one transaction.  This
	 * fills in the members above for the query of that number, or returns false
	 * after the last.  It is called when the previous query has gone out, and
	 * starts again from 0 if a connection fails before any query has run.
	 */
	bool (*load_query)(Request *request, int number);

	/* Gets each batch of a query's rows, and last an empty one.  May throw. */
	void (*receive_rows)(Request *request, const PGresult *rows);
	int nanswered; /* queries, which makes it the number of the one received */

	/* The name of the node's encoding.  Valid in the two callbacks. */
	const char *encoding;

	/* Valid once AwaitRequests has returned the request. */
	const Failure *failure;	 /* NULL if it succeeded */
	TimestampTz	   begun_at; /* when the first query was sent */
	TimestampTz	   ended_at;
};

#endif
