/*
 * private.c
 *	  The service's side of the private queries that client.h describes.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "service/backend/client.h"
#include "service/worker/private.h"
#include "service/worker/query.h"

/* Room for one lease, whose id is the slot's position.  It is Work.owner. */
typedef struct Slot
{
	NodeIndex node;
	bool	  held; /* until the backend reports it, even if revoked */
	Work	 *work; /* NULL unless it is held and still stands */
	int64	  taken_at;
} Slot;

typedef struct OpenQuery
{
	dlist_node link;
	int64	   handle;
	LiveQuery *query;
	int		   nslots;
	Slot	  *slots;
} OpenQuery;

static int64 last_handle;

void
RevokeBucket(Work *work)
{
	Slot *slot = work->owner;

	if (slot)
		slot->work = NULL;
	work->owner = NULL;
}

static OpenQuery *
GetOpenQuery(dlist_head *open, int64 handle)
{
	dlist_iter iter;

	dlist_foreach(iter, open)
	{
		OpenQuery *entry = dlist_container(OpenQuery, link, iter.cur);

		if (entry->handle == handle)
			return entry;
	}
	elog(ERROR, "private query %lld is not open", (long long) handle);
}

static void
ReportSlot(Slot *slot, const char *error, int64 now)
{
	Work  *work = slot->work;
	Report report = {.outcome = error ? OUTCOME_FAILED : OUTCOME_FINISHED,
					 .used = now - slot->taken_at,
					 .error = error};

	slot->held = false;
	if (work)
	{
		RevokeBucket(work);
		RuntimeReport(work, &report, now);
	}
}

static void
FillSlots(OpenQuery *entry, bool steal, StringInfo leases)
{
	RunQuery *run = entry->query->run;
	int64	  now = RuntimeNow();
	NodeIndex exhausted = NO_NODE;

	for (int s = 0; s < entry->nslots && !QueryHasEnded(run); s++)
	{
		Slot	   *slot = &entry->slots[s];
		BucketLease lease = {.id = s, .node = slot->node};

		if (slot->held || slot->node == exhausted)
			continue;
		slot->work = RuntimeTakePrivate(run, slot->node, steal, now);
		if (slot->work == NULL)
		{
			exhausted = slot->node;
			continue;
		}
		slot->work->owner = slot;
		slot->held = true;
		slot->taken_at = now;
		lease.bucket = WorkBucket(slot->work);
		lease.attempt = slot->work->attempts;
		appendBinaryStringInfo(leases, (char *) &lease, sizeof(lease));
	}
}

/* Every node takes its own buckets before any takes another's. */
static void
SendProgress(OpenQuery *entry, StringInfo reply)
{
	RunQuery	  *run = entry->query->run;
	const int64	  *work = run->fragments[0].work;
	PrivateQuery   progress = {.handle = entry->handle};
	StringInfoData leases;

	initStringInfo(&leases);
	FillSlots(entry, false, &leases);
	if (work[WORK_WAITING] + work[WORK_QUEUED] > 0)
		FillSlots(entry, true, &leases);

	for (int state = 0; state < WORK_STATES; state++)
		progress.unfinished += state == WORK_FINISHED ? 0 : work[state];
	progress.sqlerrcode = run->error_code;
	progress.has_failed_bucket = run->failed_work != NULL;
	if (run->failed_work)
		progress.failed_bucket = WorkBucket(run->failed_work);

	PutStruct(reply, &progress);
	PutString(reply, run->error);
	PutBlock(reply, leases.data, leases.len);
}

static void
MakeSlots(OpenQuery *entry, const int *limits)
{
	LiveQuery *query = entry->query;
	int		   nnodes = query->run->problem->topology->nnodes;
	Size	   count = 0;

	for (int n = 0; n < nnodes; n++)
		count += Min(limits[n], query->splits);
	entry->slots =
		MemoryContextAllocZero(query->run->context, sizeof(Slot) * count);
	for (int n = 0; n < nnodes; n++)
	{
		for (int i = 0; i < Min(limits[n], query->splits); i++)
			entry->slots[entry->nslots++].node = n;
	}
}

static void
EndQuery(LiveQuery *query)
{
	CancelQuery(query);
	UnpinQuery(query);
}

void
OpenPrivate(dlist_head *open, Database *database, const RequestHeader *header,
			StringInfo request, StringInfo reply)
{
	LiveQuery *query = SubmitQuery(database, header, request);

	PG_TRY();
	{
		OpenQuery *entry =
			MemoryContextAllocZero(query->run->context, sizeof(OpenQuery));

		entry->handle = ++last_handle;
		entry->query = query;
		MakeSlots(entry, GetBlock(request, NULL));
		SendProgress(entry, reply);
		dlist_push_head(open, &entry->link);
	}
	PG_CATCH();
	{
		EndQuery(query);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

void
AdvancePrivate(dlist_head *open, StringInfo request, StringInfo reply)
{
	OpenQuery *entry = GetOpenQuery(open, *GetStruct(request, int64));
	int64	   now = RuntimeNow();

	while (MessageHasMore(request))
	{
		int64		id = *GetStruct(request, int64);
		const char *error = GetString(request);

		if (id < 0 || id >= entry->nslots)
			elog(ERROR, "private lease %lld does not exist", (long long) id);
		ReportSlot(&entry->slots[id], error, now);
	}
	SendProgress(entry, reply);
}

void
ClosePrivate(dlist_head *open, StringInfo request)
{
	ClosePrivateRequest *close = GetStruct(request, ClosePrivateRequest);
	OpenQuery			*entry = GetOpenQuery(open, close->handle);
	int64				 now = RuntimeNow();

	for (int s = 0; close->sqlerrcode == 0 && s < entry->nslots; s++)
		ReportSlot(&entry->slots[s], NULL, now);
	if (close->sqlerrcode != 0)
		RuntimeFailQuery(entry->query->run, close->sqlerrcode, close->error,
						 now);
	dlist_delete(&entry->link);
	EndQuery(entry->query);
}

void
CloseAllPrivate(dlist_head *open)
{
	while (!dlist_is_empty(open))
		EndQuery(
			dlist_container(OpenQuery, link, dlist_pop_head_node(open))->query);
}
