/*
 * lease.c
 *	  The worker's connection, and its reports.
 */
#include <stdio.h>
#include <stdlib.h>

#include "worker.h"

/* How often to renew a lease.  Keep it well under lease_timeout. */
#define RENEW_SECONDS 1

static PGconn *connection;

/* The leases of a dead worker are offered again, so it can simply exit. */
static void
Die(void)
{
	fprintf(stderr, "worker: %s", PQerrorMessage(connection));
	exit(1);
}

void
Connect(void)
{
	connection = PQconnectdb("");
	if (PQstatus(connection) != CONNECTION_OK)
		Die();
}

PGresult *
Run(const char *sql, int count, const char *const *values)
{
	PGresult *result =
		PQexecParams(connection, sql, count, NULL, values, NULL, NULL, 0);

	if (PQresultStatus(result) != PGRES_TUPLES_OK &&
		PQresultStatus(result) != PGRES_COMMAND_OK)
		Die();
	return result;
}

/* Returns whether the lease was still ours. */
int
Report(const Lease *lease, const char *outcome, const char *error)
{
	PGresult *result = Run("SELECT scheduler.report_lease($1, $2, $3)", 3,
						   (const char *[]){lease->id, outcome, error});
	int		  ours = PQgetvalue(result, 0, 0)[0] == 't';

	PQclear(result);
	return ours;
}

/* Call this often.  Returns 0 once the lease is lost: drop the work then. */
int
KeepLease(Lease *lease)
{
	if (time(NULL) - lease->renewed < RENEW_SECONDS)
		return 1;
	lease->renewed = time(NULL);
	return Report(lease, "running", NULL);
}
