/*
 * session.c
 *	  The state of the session and its transaction, as the planner needs it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "catalog/catalog.h"
#include "execute/execution.h"
#include "planner/session.h"
#include "remote/collation.h"

int DistributeSetting = DISTRIBUTE_OFF;

Options *(*QueryOptions)(void);

/* Our connections share neither postgres_fdw's snapshots nor its writes. */
const char *
WhyTransactionForbids(void)
{
	if (IsInParallelMode())
		return "it is called from a parallel query";
	if (IsolationUsesXactSnapshot())
		return "the transaction is REPEATABLE READ or SERIALIZABLE";
	if (OidIsValid(WrittenForeignTable()))
		return "the transaction has written to a foreign table";
	return NULL;
}

bool
NodesShareCollation(Oid user)
{
	bool alike;

	PushActiveSnapshot(GetLatestSnapshot());
	alike = NodesCollateAlike(LoadTopologyUnchecked(NULL, 0),
							  OidIsValid(user) ? user : GetUserId(),
							  QueryOptions());
	PopActiveSnapshot();
	return alike;
}
