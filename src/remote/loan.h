/*
 * loan.h
 *	  A connection lent whole, for work that writes: DDL and COPY.
 *
 * Every wait can be interrupted, and notices a frozen node.  Any failure is
 * raised, with the node's name.  If the (sub)transaction that borrowed a
 * connection aborts, the connection is closed, which stops and rolls back its
 * work, and the Loan is no longer valid.  A loan ends with the transaction.
 */
#ifndef SCHEDULER_REMOTE_LOAN_H
#define SCHEDULER_REMOTE_LOAN_H

#include "model/options.h"
#include "remote/failure.h"
#include "remote/login.h"

typedef struct Loan Loan;

/*
 * Waits for a connection for each Login, and returns a Loan for each, in the
 * same order.  A session that already holds connections does not wait.
 */
extern List *BorrowConnections(List *logins, const Options *options);
extern Loan *BorrowConnection(const Login *login, const Options *options);

/* Rolls back what is not committed. */
extern void ReturnConnection(Loan *loan);

/* Begins a READ COMMITTED transaction with these settings.  See settings.h. */
extern void BeginOnNode(Loan *loan, List *settings);

/* Without parameters, "sql" may be several statements. */
extern void SendCommand(Loan *loan, const char *sql, int nparams,
						const char *const *params);

/*
 * Waits for the command to end or to start a COPY, and returns its last result.
 * That belongs to the loan, and lasts until the next command.
 */
extern const PGresult *AwaitCommand(Loan *loan);

/* SendCommand without parameters, then AwaitCommand. */
extern const PGresult *RunCommand(Loan *loan, const char *sql);

/* For COPY FROM STDIN.  After EndCopyData, call AwaitCommand. */
extern void PutCopyData(Loan *loan, const char *data, int length);
extern void EndCopyData(Loan *loan);

/*
 * For COPY TO STDOUT.  Returns the length of the next row, which lasts until
 * the next call, or -1 at the end.  Then call AwaitCommand.
 */
extern int GetCopyData(Loan *loan, const char **data);

#endif
