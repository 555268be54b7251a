/*
 * database.h
 *	  The databases that the service keeps state for.
 */
#ifndef SCHEDULER_SERVICE_WORKER_DATABASE_H
#define SCHEDULER_SERVICE_WORKER_DATABASE_H

#include "service/worker/state.h"

/* "settings" say how nodes share their time, which is the same for all. */
extern void		 InitDatabases(const Options *settings);
extern Database *GetDatabase(Oid oid);

/* Nodes or groups have changed in some database, so each asks for them. */
extern void OutdateNodes(void);

/* The two ends of REPLY_NEED_NODES. */
extern void AskForNodes(Database *database, StringInfo reply);
extern void SetNodes(Database *database, StringInfo command, StringInfo reply);

/* Does what has fallen due, and wakes those whom it concerns. */
extern void		   AdvanceDatabases(void);
extern TimestampTz NextDatabaseDeadline(void);

extern void TrimHistories(void);

#endif
