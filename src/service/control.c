/*
 * control.c
 *	  Starting the service and finding it.
 *
 * Backends connect one at a time, under a lock that an error releases.  So a
 * crowd of first callers starts one process, and one word of shared memory is
 * enough to hand it a new channel.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "storage/spin.h"
#include "utils/wait_event.h"

#include "catalog/shmem.h"
#include "service/control.h"

/* A stopped service keeps its slot until the postmaster has noticed. */
#define SLOT_TRIES 25
#define NAP_MS 10

/* The same in every version, so that there is one service for them all. */
typedef struct Control
{
	slock_t			 mutex;
	Latch			*latch;	  /* the service's, or NULL; guarded by mutex */
	pg_atomic_uint32 arrival; /* handle of a channel not yet accepted */
	pg_atomic_uint32 node_changes;
} Control;

static Control			*control;
static pg_atomic_uint64 *bells;
static bool				 nodes_changed; /* by the current transaction */

static void
InitControl(void *memory)
{
	Control *fresh = memory;

	SpinLockInit(&fresh->mutex);
	fresh->latch = NULL;
	pg_atomic_init_u32(&fresh->arrival, DSM_HANDLE_INVALID);
	pg_atomic_init_u32(&fresh->node_changes, 0);
}

static void
InitBells(void *memory)
{
	pg_atomic_init_u64(memory, 0);
}

void
FindControl(void)
{
	if (control != NULL)
		return;
	bells = FindSharedBlock("scheduler bells 1", sizeof(*bells), InitBells);
	control =
		FindSharedBlock("scheduler service 1", sizeof(Control), InitControl);
}

static Latch *
ServiceLatch(void)
{
	Latch *latch;

	SpinLockAcquire(&control->mutex);
	latch = control->latch;
	SpinLockRelease(&control->mutex);
	return latch;
}

bool
ServiceIsRunning(void)
{
	FindControl();
	return ServiceLatch() != NULL;
}

static void
WakeService(void)
{
	Latch *latch = ServiceLatch();

	if (latch)
		SetLatch(latch);
}

void
Nap(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 NAP_MS, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static void
StartService(void)
{
	BackgroundWorker worker = {
		.bgw_name = "scheduler service",
		.bgw_type = "scheduler service",
		.bgw_flags =
			BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "scheduler",
		.bgw_function_name = "scheduler_service_main",
	};
	BackgroundWorkerHandle *handle;
	pid_t					pid;

	for (int tries = 1; !RegisterDynamicBackgroundWorker(&worker, &handle);
		 tries++)
	{
		if (tries == SLOT_TRIES)
			ereport(
				ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg(
					"could not start the scheduler service: all \"max_worker_processes\" slots are in use"),
				errhint("Increase \"max_worker_processes\"."));
		Nap();
		if (ServiceIsRunning())
			return;
	}

	while (!ServiceIsRunning())
	{
		if (GetBackgroundWorkerPid(handle, &pid) == BGWH_STOPPED &&
			!ServiceIsRunning())
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("could not start the scheduler service"),
					errhint("The server log may say why."));
		Nap();
	}
}

/*
 * Has the service, started if need be, attach to a channel.  False if it
 * stopped instead.
 */
bool
IntroduceChannel(dsm_segment *segment, shm_mq *commands)
{
	LOCKTAG tag;

	/* No SQL function takes an advisory lock outside a database. */
	SET_LOCKTAG_ADVISORY(tag, InvalidOid, 0x73636865, 0x64756c65, 2);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);

	if (!ServiceIsRunning())
		StartService();
	pg_atomic_write_u32(&control->arrival, dsm_segment_handle(segment));
	WakeService();
	while (shm_mq_get_receiver(commands) == NULL && ServiceIsRunning())
		Nap();
	pg_atomic_write_u32(&control->arrival, DSM_HANDLE_INVALID);
	LockRelease(&tag, ExclusiveLock, false);
	return shm_mq_get_receiver(commands) != NULL;
}

void
RingBell(dsm_segment *segment)
{
	pg_atomic_fetch_or_u64(bells, UINT64CONST(1) << BellOfChannel(segment));
}

uint64
RungBells(void)
{
	return pg_atomic_exchange_u64(bells, 0);
}

static void
AnnounceNodeChange(XactEvent event, void *arg)
{
	bool ended = event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT;

	if (nodes_changed && ended)
	{
		pg_atomic_fetch_add_u32(&control->node_changes, 1);
		WakeService();
	}
	if (ended || event == XACT_EVENT_PREPARE)
		nodes_changed = false;
}

/*
 * Node states reach the service with calls.  When every caller is asleep, this
 * has the service ask them to look again.  An abort counts too, as a query may
 * have been placed on a node that it takes back.  No code of ours runs at
 * COMMIT PREPARED or in a standby's replay, so sleepers also watch for changes.
 */
void
AnnounceNodeChangeAtEnd(void)
{
	static bool registered = false;

	if (!registered)
		RegisterXactCallback(AnnounceNodeChange, NULL);
	registered = true;
	FindControl();
	nodes_changed = true;
}

bool
NodeChangeWasAnnounced(void)
{
	static uint32 seen = 0;
	uint32		  before = seen;

	seen = pg_atomic_read_u32(&control->node_changes);
	return seen != before;
}

static void
ReleaseService(int code, Datum arg)
{
	SpinLockAcquire(&control->mutex);
	control->latch = NULL;
	SpinLockRelease(&control->mutex);
}

/* False if another process is the service: its starter may have given up. */
bool
ClaimService(void)
{
	bool vacant;

	FindControl();
	SpinLockAcquire(&control->mutex);
	vacant = control->latch == NULL;
	if (vacant)
		control->latch = MyLatch;
	SpinLockRelease(&control->mutex);

	if (vacant)
		before_shmem_exit(ReleaseService, 0);
	return vacant;
}

/* Returns the channel of a backend that is connecting, if there is one. */
dsm_segment *
AcceptChannel(void)
{
	if (pg_atomic_read_u32(&control->arrival) == DSM_HANDLE_INVALID)
		return NULL;
	return dsm_attach(
		pg_atomic_exchange_u32(&control->arrival, DSM_HANDLE_INVALID));
}
