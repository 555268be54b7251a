/*
 * worker.c
 *	  An example worker.
 *
 * usage: worker NODE [IDLE_SECONDS]
 *
 * Connects as the PG* environment variables say, and works for NODE until it
 * has had nothing to do for IDLE_SECONDS, or for ever.  It counts the words of
 * a file that it is leased (words.c).  Under task retry it does its part of a
 * distributed join instead (join.c).
 */
#include <stdio.h>

#include "worker.h"

/* Returns 0 if no work came in time. */
static int
WorkOnce(const char *node, const char *timeout)
{
	PGresult *row = Run("SELECT lease_id, query_id, path, task, inputs, payload"
						" FROM scheduler.take($1, timeout => $2)",
						2, (const char *[]){node, timeout});
	int		  found = PQntuples(row) > 0;

	if (found)
	{
		Lease lease = {.node = node,
					   .id = PQgetvalue(row, 0, 0),
					   .query_id = PQgetvalue(row, 0, 1),
					   .path = PQgetvalue(row, 0, 2),
					   .task = PQgetvalue(row, 0, 3),
					   .inputs = PQgetvalue(row, 0, 4),
					   .payload = PQgetvalue(row, 0, 5),
					   .renewed = time(NULL)};

		if (lease.task[0] == '\0')
			CountWords(&lease);
		else
			RunJoinTask(&lease);
	}
	PQclear(row);
	return found;
}

int
main(int argc, char **argv)
{
	const char *idle = argc > 2 ? argv[2] : NULL;

	if (argc < 2 || argc > 3 || argv[1][0] == '-')
	{
		fprintf(stderr, "usage: worker NODE [IDLE_SECONDS]\n");
		return 2;
	}
	Connect();
	while (WorkOnce(argv[1], idle ? idle : "60") || idle == NULL)
		;
	return 0;
}
