/*
 * budget.c
 *	  A table of permits in shared memory, one for each connection to a node.
 *
 * Nobody sets a budget.  It is three quarters of what the node says it allows,
 * which leaves room for its other clients.  A node may turn out to be full
 * sooner, through those clients, a role's limit or a pooler.  The budget then
 * drops to what we hold, and creeps up again.
 *
 * Waiters are served in order of arrival.  A statement gets its permits for all
 * nodes at once, so it never holds one while it waits for another.
 *
 * An idle connection counts only until its place is needed.  Its session may be
 * waiting for a client or deep in other work, where no code of ours runs, so it
 * is sent SIGUSR2, which client backends otherwise ignore.  The handler shuts
 * the socket down, and the session tidies up at its next call.
 */
#include "postgres.h"

#include <signal.h>
#include <sys/socket.h>

#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "utils/timestamp.h"

#include "catalog/shmem.h"
#include "remote/budget.h"

#define MAX_PERMITS 32768
#define BUDGET_SLOTS 4096

/* Long enough for the sessions that we have closed to leave the node. */
#define SHUT_OUT_USECS USECS_PER_SEC

typedef enum PermitState
{
	PERMIT_FREE,
	PERMIT_WAITING,
	PERMIT_GRANTED,
	PERMIT_SERVED, /* and the node has answered on its connection */
	PERMIT_SHELVED,
	PERMIT_REVOKED,
	PERMIT_STATES
} PermitState;

struct Permit
{
	NodeKey	 key;
	uint64	 ticket; /* the order of arrival; shared by those asked together */
	PGPROC	*owner;
	pgsocket socket; /* the owner's, once shelved */
	PermitState state;
};

/* What is known of a server, or of a pool.  It can all be learned again. */
typedef struct Budget
{
	uint64		key;
	bool		pooled;
	int			ceiling;
	int			held_when_full;
	TimestampTz full_at;	/* or 0 */
	TimestampTz full_since; /* with none of ours let in; or 0 */
	uint64 last_xmax; /* kept here for family.c, under the key of the pool */
} Budget;

typedef struct PermitTable
{
	uint64 last_ticket;
	int	   npermits; /* all later ones are free */
	Budget budgets[BUDGET_SLOTS];
	Permit permits[MAX_PERMITS];
} PermitTable;

typedef struct BudgetControl
{
	LWLock	   lock; /* guards the table too */
	dsm_handle table;
} BudgetControl;

static BudgetControl *control = NULL;
static PermitTable	 *table = NULL;
static int			  own_permits = 0;

#define foreach_permit(permit) \
	for (Permit * (permit) = table->permits; \
		 (permit) < table->permits + table->npermits; (permit)++)

/*
 * Needs no lock: only its owner changes a revoked permit, and does so before it
 * closes the socket.
 */
static void
HandleRevocation(SIGNAL_ARGS)
{
	int saved_errno = errno;

	if (table == NULL)
		return;
	foreach_permit(permit)
	{
		if (permit->state != PERMIT_REVOKED)
			continue;
		pg_read_barrier();
		if (permit->owner == MyProc)
			(void) shutdown(permit->socket, SHUT_RDWR);
	}
	errno = saved_errno;
}

/* Waiters find the room when they next look. */
static void
ReturnPermitsAtExit(dsm_segment *segment, Datum arg)
{
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	foreach_permit(permit)
	{
		if (permit->owner == MyProc)
			permit->state = PERMIT_FREE;
	}
	LWLockRelease(&control->lock);
	table = NULL;
}

static void
InitControl(void *block)
{
	BudgetControl *fresh = block;

	LWLockInitialize(&fresh->lock, LWLockNewTrancheId());
	fresh->table = DSM_HANDLE_INVALID;
}

static void
AttachTable(void)
{
	dsm_segment *segment;

	control = FindSharedBlock("scheduler budgets 1", sizeof(BudgetControl),
							  InitControl);
	LWLockRegisterTranche(control->lock.tranche, "scheduler_budgets");

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	if (control->table == DSM_HANDLE_INVALID)
	{
		segment = dsm_create(sizeof(PermitTable), 0);
		memset(dsm_segment_address(segment), 0, sizeof(PermitTable));
		dsm_pin_segment(segment);
		control->table = dsm_segment_handle(segment);
	}
	else
		segment = dsm_attach(control->table);
	LWLockRelease(&control->lock);

	on_dsm_detach(segment, ReturnPermitsAtExit, 0);
	dsm_pin_mapping(segment);
	table = dsm_segment_address(segment);
	if (MyBackendType == B_BACKEND)
		pqsignal(SIGUSR2, HandleRevocation);
}

/* Finds a budget or starts one, in a crowded table at another's expense. */
static Budget *
FindBudget(uint64 key)
{
	Budget *budget = NULL;

	for (int i = 0; i < 16; i++)
	{
		budget = &table->budgets[(key + i) % BUDGET_SLOTS];
		if (budget->key == key)
			return budget;
		if (budget->key == 0)
			break;
	}
	*budget = (Budget){.key = key, .ceiling = MAX_PERMITS};
	return budget;
}

/* A server has one limit, but a pooler has one for each database and user. */
static Budget *
BudgetOf(const Permit *permit)
{
	Budget *budget = FindBudget(permit->key.address);

	if (budget->pooled)
	{
		budget = FindBudget(permit->key.pool);
		budget->pooled = true;
	}
	return budget;
}

static bool
DrawsOn(const Permit *permit, const Budget *budget)
{
	return permit->state != PERMIT_FREE &&
		   budget->key ==
			   (budget->pooled ? permit->key.pool : permit->key.address);
}

static int
LimitOf(const Budget *budget)
{
	long since_full;

	if (budget->full_at == 0)
		return budget->ceiling;
	since_full =
		TimestampDifferenceMilliseconds(budget->full_at, GetCurrentTimestamp());
	return (int) Min(budget->ceiling, Max(budget->held_when_full, 1) +
										  since_full / BUDGET_POLL_MS);
}

static void
CountByState(const Budget *budget, int counts[PERMIT_STATES])
{
	memset(counts, 0, sizeof(int) * PERMIT_STATES);
	foreach_permit(permit)
	{
		if (DrawsOn(permit, budget))
			counts[permit->state]++;
	}
}

/* The permit that has been in a state for longest, or NULL. */
static Permit *
OldestPermit(const Budget *budget, PermitState state)
{
	Permit *oldest = NULL;

	foreach_permit(permit)
	{
		if (permit->state == state && DrawsOn(permit, budget) &&
			(oldest == NULL || permit->ticket < oldest->ticket))
			oldest = permit;
	}
	return oldest;
}

static void
WakeNextWaiter(const Permit *after)
{
	const Permit *next = OldestPermit(BudgetOf(after), PERMIT_WAITING);

	if (next != NULL)
		SetLatch(&next->owner->procLatch);
}

void
AskForPermits(const NodeKey *keys, int count, Permit **permits)
{
	int found = 0;

	if (table == NULL)
		AttachTable();
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	for (int i = 0; i < MAX_PERMITS && found < count; i++)
	{
		if (table->permits[i].state == PERMIT_FREE)
			permits[found++] = &table->permits[i];
	}
	if (found < count)
	{
		/* Permits are returned before the transaction aborts. */
		LWLockRelease(&control->lock);
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_CONNECTIONS),
				errmsg("sessions hold more than %d connections to nodes",
					   MAX_PERMITS));
	}

	table->last_ticket++;
	for (int i = 0; i < count; i++)
	{
		*permits[i] = (Permit){keys[i], table->last_ticket, MyProc,
							   PGINVALID_SOCKET, PERMIT_WAITING};
		table->npermits = Max(table->npermits, permits[i] - table->permits + 1);
	}
	own_permits += count;
	LWLockRelease(&control->lock);
}

/* A statement that needs more than a whole budget gets it when it is alone. */
static bool
HasRoom(const Permit *asked)
{
	const Budget *budget = BudgetOf(asked);
	int			  ahead = 0;
	int			  needed = 0;

	foreach_permit(permit)
	{
		if (!DrawsOn(permit, budget) || permit->state >= PERMIT_SHELVED)
			continue;
		if (permit->ticket == asked->ticket)
			needed++;
		else if (permit->state != PERMIT_WAITING ||
				 permit->ticket < asked->ticket)
			ahead++;
	}
	return ahead == 0 || ahead + needed <= LimitOf(budget);
}

int
TryPermits(Permit *const *permits, int count)
{
	int lacking = -1;

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	for (int i = 0; i < count && lacking < 0; i++)
		lacking = HasRoom(permits[i]) ? -1 : i;
	for (int i = 0; i < count && lacking < 0; i++)
	{
		permits[i]->state = PERMIT_GRANTED;
		WakeNextWaiter(permits[i]);
	}
	LWLockRelease(&control->lock);
	return lacking;
}

void
ForcePermit(Permit *permit)
{
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	permit->state = PERMIT_GRANTED;
	LWLockRelease(&control->lock);
}

void
NoteServed(Permit *permit)
{
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	permit->state = PERMIT_SERVED;
	BudgetOf(permit)->full_since = 0;
	LWLockRelease(&control->lock);
}

bool
ReturnPermit(Permit *permit)
{
	PermitState state;

	if (table == NULL)
		return false; /* the session is exiting */

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	state = permit->state;
	permit->state = PERMIT_FREE;
	if (state < PERMIT_SHELVED)
	{
		own_permits--;
		WakeNextWaiter(permit);
	}
	while (table->npermits > 0 &&
		   table->permits[table->npermits - 1].state == PERMIT_FREE)
		table->npermits--;
	LWLockRelease(&control->lock);
	return state != PERMIT_REVOKED;
}

void
ShelvePermit(Permit *permit, pgsocket socket)
{
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	permit->socket = socket;
	permit->state = PERMIT_SHELVED;
	own_permits--;
	WakeNextWaiter(permit);
	LWLockRelease(&control->lock);
}

static void
RevokeOldest(const Budget *budget, int count)
{
	Permit *permit;

	while (count-- > 0 && (permit = OldestPermit(budget, PERMIT_SHELVED)))
	{
		permit->state = PERMIT_REVOKED;
		(void) kill(permit->owner->pid, SIGUSR2);
	}
}

void
MakeRoomForPermit(const Permit *permit)
{
	const Budget *budget;
	int			  counts[PERMIT_STATES];

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	budget = BudgetOf(permit);
	CountByState(budget, counts);
	RevokeOldest(budget, counts[PERMIT_GRANTED] + counts[PERMIT_SERVED] +
							 counts[PERMIT_SHELVED] - LimitOf(budget));
	LWLockRelease(&control->lock);
}

void
NoteServer(const Permit *permit, int max_connections, bool pooled)
{
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	FindBudget(permit->key.address)->pooled = pooled;
	BudgetOf(permit)->ceiling = Max(max_connections - max_connections / 4, 1);
	LWLockRelease(&control->lock);
}

/* The limit may be one role's, so every idle connection has to go. */
void
NoteFull(const Permit *permit)
{
	TimestampTz now = GetCurrentTimestamp();
	Budget	   *budget;
	int			counts[PERMIT_STATES];

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	budget = BudgetOf(permit);
	CountByState(budget, counts);
	budget->held_when_full = counts[PERMIT_SERVED] + counts[PERMIT_SHELVED];
	if (budget->held_when_full > 0)
		budget->full_since = 0;
	else if (budget->full_since == 0 || now - budget->full_at > SHUT_OUT_USECS)
		budget->full_since = now;
	budget->full_at = now;
	RevokeOldest(budget, counts[PERMIT_SHELVED]);
	LWLockRelease(&control->lock);
}

void
NoteLastXmax(const NodeKey *key, uint64 xmax)
{
	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	FindBudget(key->pool)->last_xmax = xmax;
	LWLockRelease(&control->lock);
}

uint64
LastXmax(const NodeKey *key)
{
	uint64 xmax;

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	xmax = FindBudget(key->pool)->last_xmax;
	LWLockRelease(&control->lock);
	return xmax;
}

BudgetUse
UseOfBudget(const Permit *of)
{
	BudgetUse	  use = {0};
	const Budget *budget;

	LWLockAcquire(&control->lock, LW_EXCLUSIVE);
	budget = BudgetOf(of);
	use.pooled = budget->pooled;
	use.shut_out = budget->full_since != 0 &&
				   budget->full_at - budget->full_since > SHUT_OUT_USECS &&
				   GetCurrentTimestamp() - budget->full_at < SHUT_OUT_USECS;
	foreach_permit(permit)
	{
		if (!DrawsOn(permit, budget))
			continue;
		/* Another session may yet get in. */
		if (permit->state == PERMIT_GRANTED && permit->owner != MyProc)
			use.shut_out = false;
		use.waiting += permit->state == PERMIT_WAITING;
		use.served += permit->state == PERMIT_SERVED;
		use.served_here +=
			permit->state == PERMIT_SERVED && permit->owner == MyProc;
	}
	LWLockRelease(&control->lock);
	return use;
}

int
CountOwnPermits(void)
{
	return own_permits;
}
