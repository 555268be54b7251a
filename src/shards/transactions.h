/*
 * transactions.h
 *	  Transactions on nodes that span several calls.
 */
#ifndef SCHEDULER_SHARDS_TRANSACTIONS_H
#define SCHEDULER_SHARDS_TRANSACTIONS_H

#include "remote/loan.h"

/* A session can have a transaction of each kind open on a node. */
typedef enum CommitTime
{
	COMMIT_ON_REQUEST, /* at CommitOnNodes() */
	COMMIT_WITH_CALLER /* just before the local transaction commits */
} CommitTime;

/* The Loan for each server's name, in a transaction that is begun if new. */
extern List *JoinNodes(List *servers, CommitTime when, const Options *options);
extern void	 CommitOnNodes(void);

/* Runs each statement on its Loan.  Returns the answers, which may be NULL. */
extern List *RunOnNodes(List *loans, List *statements);

/* The current user's login to a server, under the name of its node. */
extern Login *LoginToServer(const char *server);

/* Until the local transaction ends, no wait for a lock on a node is long. */
extern void LimitLockWaits(void);

#endif
