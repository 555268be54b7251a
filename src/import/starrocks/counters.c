/*
 * counters.c
 *	  Works out what the counters of a StarRocks profile mean.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/hash.h"
#include "import/draft.h"
#include "import/starrocks/profile.h"

/* The scan of a table; NULL if the query has several */
typedef struct ScanEntry
{
	Hash128			   key;
	const Measurement *scan;
} ScanEntry;

/* What the operators of one fragment have in common */
typedef struct Surroundings
{
	HTAB *hashed;	/* the ids of the query's exchanges that shuffle by hash */
	bool  shuffled; /* the fragment has one of them */
	bool  joins_shuffled_rows;
} Surroundings;

static bool
IsCalled(const ProfiledOperator *op, const char *part)
{
	const char *s = op->measured->name;

	while (*s && !AfterAnyCase(s, part))
		s++;
	return *s != '\0';
}

static bool
IsScan(const ProfiledOperator *op)
{
	return IsCalled(op, "_SCAN") && !IsCalled(op, "_PREPARE");
}

/* Other scans give their files or ranges as TabletCount. */
static bool
ScansTablets(const ProfiledOperator *op)
{
	return op->source == NULL || AfterAnyCase(op->source, "Lake");
}

static bool
IsShuffle(const ProfiledOperator *op, const Surroundings *around)
{
	return AfterAnyCase(op->measured->name, "EXCHANGE_SOURCE") &&
		   hash_search(around->hashed, &op->measured->operator_id, HASH_FIND,
					   NULL);
}

static bool
JoinsShuffledRows(const ProfiledOperator *op)
{
	return IsCalled(op, "HASH_JOIN") &&
		   !AfterAnyCase(op->join_mode, "BROADCAST") &&
		   !AfterAnyCase(op->join_mode, "COLOCATE");
}

/* A sink only takes rows, a source only gives them, and scans use threads. */
static void
ChooseFigures(const ProfiledOperator *op)
{
	Measurement *measured = op->measured;
	bool		 is_sink = IsCalled(op, "_SINK") || IsCalled(op, "_BUILD");

	measured->relation = op->table;
	measured->key = op->key;
	measured->rows = is_sink ? op->pushed : op->pulled;
	measured->other_rows = IsScan(op)				 ? op->stored_rows
						   : IsCalled(op, "_SOURCE") ? op->pulled
													 : op->pushed;
	if (ScansTablets(op))
		measured->tablets = op->tablets;
	measured->bytes =
		op->moved_bytes.value >= 0 ? op->moved_bytes : op->output_bytes;
	measured->time = op->scan_time.value >= 0 ? op->scan_time : op->own_time;
}

/* "consumer" takes the operator's rows; the last of a pipeline has none. */
static Division
DivisionOf(const ProfiledOperator *op, const ProfiledOperator *consumer,
		   const Surroundings *around)
{
	if (IsScan(op))
		return DIVIDED_BY_STORAGE;
	if (IsShuffle(op, around))
		return around->joins_shuffled_rows &&
					   (consumer == NULL || IsCalled(consumer, "_JOIN") ||
						IsCalled(consumer, "LOCAL_EXCHANGE"))
				   ? DIVIDED_BY_JOIN_KEY
				   : DIVIDED_BY_GROUP_KEY;
	if (JoinsShuffledRows(op) &&
		(around->shuffled || AfterAnyCase(op->join_mode, "PARTITIONED")))
		return DIVIDED_BY_JOIN_KEY;

	/* However its input was divided, a key with many matches multiplies it. */
	if (IsCalled(op, "HASH_JOIN_PROBE") && op->pushed.max >= 0 &&
		op->pulled.max >= 2 * op->pushed.max)
		return DIVIDED_BY_JOIN_KEY;
	if (around->shuffled && op->key && IsCalled(op, "BLOCKING_SINK"))
		return DIVIDED_BY_GROUP_KEY;
	return DIVIDED_OTHERWISE;
}

/* Takes the operators of one fragment: each pipeline's, from its end back. */
static void
InterpretFragment(List *operators, HTAB *hashed)
{
	Surroundings			around = {hashed};
	const ProfiledOperator *consumer = NULL;
	ListCell			   *cell;

	foreach(cell, operators)
	{
		around.shuffled |= IsShuffle(lfirst(cell), &around);
		around.joins_shuffled_rows |= JoinsShuffledRows(lfirst(cell));
	}
	foreach(cell, operators)
	{
		const ProfiledOperator *op = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (consumer && consumer->pipeline != op->pipeline)
			consumer = NULL;
		ChooseFigures(op);
		op->measured->division = DivisionOf(op, consumer, &around);
		if (op->measured->key == NULL && consumer && IsShuffle(op, &around))
			op->measured->key = consumer->key;
		if (!IsCalled(op, "CHUNK_ACCUMULATE") && !IsCalled(op, "PROJECT"))
			consumer = op;
	}
}

static ScanEntry *
EnterScan(HTAB *scans, const Measurement *measured, bool *found)
{
	Hash128 key = Murmur3(measured->relation, strlen(measured->relation));

	return hash_search(scans, &key, HASH_ENTER, found);
}

/* The figures of a table by host are those of its scan, if it has just one. */
static void
AttachHosts(List *operators, List *hosts)
{
	HTAB	 *scans = CreateLookupTable(sizeof(Hash128), sizeof(ScanEntry));
	ListCell *cell;
	bool	  found;

	foreach(cell, operators)
	{
		const Measurement *scan = ((ProfiledOperator *) lfirst(cell))->measured;
		ScanEntry		  *entry;

		if (scan->division != DIVIDED_BY_STORAGE || scan->relation == NULL)
			continue;
		entry = EnterScan(scans, scan, &found);
		if (!found)
			entry->scan = scan;
		else if (entry->scan && entry->scan->operator_id != scan->operator_id)
			entry->scan = NULL;
	}
	foreach(cell, hosts)
	{
		Measurement *host = lfirst(cell);
		ScanEntry	*entry = EnterScan(scans, host, &found);

		CHECK_FOR_INTERRUPTS();
		host->division = DIVIDED_BY_STORAGE;
		if (!found)
			entry->scan = NULL;
		if (entry->scan)
		{
			host->fragment_id = entry->scan->fragment_id;
			host->operator_id = entry->scan->operator_id;
		}
	}
	hash_destroy(scans);
}

void
InterpretCounters(List *operators, List *hosts)
{
	HTAB	 *hashed = CreateLookupTable(sizeof(int), sizeof(int));
	List	 *fragment = NIL;
	ListCell *cell;

	/* A sink has the id of the exchange that it sends to. */
	foreach(cell, operators)
	{
		const ProfiledOperator *op = lfirst(cell);

		if (Beyond(op->partition, "HASH_PARTITIONED"))
			hash_search(hashed, &op->measured->operator_id, HASH_ENTER, NULL);
	}
	foreach(cell, operators)
	{
		ProfiledOperator *op = lfirst(cell);
		ListCell		 *next = lnext(operators, cell);

		fragment = lappend(fragment, op);
		if (next &&
			((ProfiledOperator *) lfirst(next))->measured->fragment_id ==
				op->measured->fragment_id)
			continue;
		InterpretFragment(fragment, hashed);
		fragment = NIL;
	}
	AttachHosts(operators, hosts);
	hash_destroy(hashed);
}
