/*
 * worker.h
 *	  What the example worker's two kinds of job share.
 */
#ifndef WORKER_H
#define WORKER_H

#include <time.h>

#include <libpq-fe.h>

/* Some columns of take(), as text.  A NULL is an empty string. */
typedef struct Lease
{
	const char *node;
	const char *id;
	const char *query_id;
	const char *path;
	const char *task;
	const char *inputs;
	const char *payload;
	time_t		renewed;
} Lease;

/* lease.c */
extern void		 Connect(void);
extern PGresult *Run(const char *sql, int count, const char *const *values);
extern int Report(const Lease *lease, const char *outcome, const char *error);
extern int KeepLease(Lease *lease);

/* words.c and join.c */
extern void CountWords(Lease *lease);
extern void RunJoinTask(Lease *lease);

#endif
