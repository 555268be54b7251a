/*
 * query.h
 *	  Queries in the service: submitting, feeding and forgetting them.
 */
#ifndef SCHEDULER_SERVICE_WORKER_QUERY_H
#define SCHEDULER_SERVICE_WORKER_QUERY_H

#include "service/worker/state.h"

/* A submission that has been read, and not yet started. */
typedef struct Applicant
{
	Oid			owner;
	GroupLimits group;
	bool		jumps_queue;
	Submission	submission;
} Applicant;

extern void InitQueries(Database *database);

/*
 * Reads a command of any of the kinds that submit, as far as its plan.  Until
 * the query starts, its memory goes with the current context.
 */
extern Applicant ReadApplicant(const CommandHeader *header, StringInfo command);
extern LiveQuery *StartQuery(Database *database, const Applicant *applicant);

/* The first returns NULL for an unknown query, the second raises an error. */
extern LiveQuery *FindQuery(Database *database, const pg_uuid_t *id);
extern LiveQuery *GetQuery(Database *database, const pg_uuid_t *id);

/* Returns how many of the paths were new. */
extern int	AddSplits(LiveQuery *query, int32 scan_id, InlineSplit *splits,
					  int count);
extern void CloseScan(LiveQuery *query, int32 scan_id);

/* False if it had ended already. */
extern bool CancelQuery(LiveQuery *query);

/* Fails the query with the error that was just caught, and clears that. */
extern void FailWithCaughtError(LiveQuery *query, MemoryContext context);

/* The runtime's hook. */
extern void QueryEnded(RunQuery *run);

extern void TrimHistory(Database *database);

/* For when the extension is gone. */
extern void ForgetAllQueries(Database *database);

#endif
