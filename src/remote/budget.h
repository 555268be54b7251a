/*
 * budget.h
 *	  The connections that all sessions together may hold to a node.
 */
#ifndef SCHEDULER_REMOTE_BUDGET_H
#define SCHEDULER_REMOTE_BUDGET_H

#include "nodes/pg_list.h"

/* A waiter must look again this often, since a budget also grows with time. */
#define BUDGET_POLL_MS 100

/* Hashes that tell budgets apart. */
typedef struct NodeKey
{
	uint64 address;
	uint64 pool; /* of the address, database and user */
} NodeKey;

/* The right to one connection, or a place in the queue for it. */
typedef struct Permit Permit;

/* Fills "permits" with places in the queues, to be granted all at once. */
extern void AskForPermits(const NodeKey *keys, int count, Permit **permits);

/*
 * Grants them all and returns -1, or else returns the position of one whose
 * turn has not come.  Our latch is set when it may have.
 */
extern int TryPermits(Permit *const *permits, int count);

/* Grants a permit out of turn, even beyond the budget. */
extern void ForcePermit(Permit *permit);

/* Returns false if it had been shelved and then revoked.  Never throws. */
extern bool ReturnPermit(Permit *permit);

/* From now on another session may revoke it, which shuts the socket down. */
extern void ShelvePermit(Permit *permit, pgsocket socket);

/* Revokes idle connections until there is room for this one. */
extern void MakeRoomForPermit(const Permit *permit);

/* What we learn of a node by connecting. */
extern void NoteServed(Permit *permit);
extern void NoteServer(const Permit *permit, int max_connections, bool pooled);
extern void NoteFull(const Permit *permit);

/* How far a primary's transactions had got when it was last asked; or 0. */
extern void	  NoteLastXmax(const NodeKey *key, uint64 xmax);
extern uint64 LastXmax(const NodeKey *key);

typedef struct BudgetUse
{
	bool pooled;
	bool
		shut_out; /* for a while now, the node has been full of other clients */
	int waiting;
	int served;		 /* connections in use on which the node has answered */
	int served_here; /* those of this session */
} BudgetUse;

extern BudgetUse UseOfBudget(const Permit *permit);

/* How many permits this session has asked for, and not shelved or returned. */
extern int CountOwnPermits(void);

#endif
