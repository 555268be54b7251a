/*
 * replicas.c
 *	  Reads SHOW TABLET, ADMIN SHOW REPLICA STATUS and be_tablets.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "import/cells.h"
#include "import/topology.h"

enum
{
	TABLET_ID,
	BACKEND_ID,
	DATA_SIZE,
	ROW_COUNT,
	STATE,
	FAILED_VERSION,
	IS_BAD,
	IS_ERROR_STATE,
	STATUS,
	VERSION,

	/* Doris, in place of DataSize */
	LOCAL_DATA_SIZE,
	REMOTE_DATA_SIZE,

	/* information_schema.be_tablets */
	BE_ID,
	TABLE_ID,
	PARTITION_ID,
	NUM_ROW,
	MAX_VERSION
};

static const char *const column_names[] = {
	[TABLET_ID] = "TabletId",
	[BACKEND_ID] = "BackendId",
	[DATA_SIZE] = "DataSize",
	[ROW_COUNT] = "RowCount",
	[STATE] = "State",
	[FAILED_VERSION] = "LstFailedVersion",
	[IS_BAD] = "IsBad",
	[IS_ERROR_STATE] = "IsErrorState",
	[STATUS] = "Status",
	[VERSION] = "Version",
	[LOCAL_DATA_SIZE] = "LocalDataSize",
	[REMOTE_DATA_SIZE] = "RemoteDataSize",
	[BE_ID] = "BE_ID",
	[TABLE_ID] = "TABLE_ID",
	[PARTITION_ID] = "PARTITION_ID",
	[NUM_ROW] = "NUM_ROW",
	[MAX_VERSION] = "MAX_VERSION",
	NULL};

/* A replica's states, by the frontend's names and then by a backend's own */
static const char *const readable_states[] = {"NORMAL", "SCHEMA_CHANGE",
											  "RUNNING", NULL};
static const char *const building_states[] = {"ALTER", "NOTREADY", NULL};

typedef struct ReplicaArray
{
	ListedReplica *items;
	int			   count;
	int			   capacity;
	int64		   table_id; /* negative until a row gives it */
} ReplicaArray;

/* Later versions add states, so any word will do; NULL if there is none. */
static const char *
StateCell(const ListingRow *row, int column)
{
	const char *state = OptionalCell(row, column);

	for (const char *s = state; s && *s; s++)
	{
		if (IS_HIGHBIT_SET(*s) || !(isalpha((unsigned char) *s) || *s == '_'))
			ereport(ERROR, errcell(row, column, "a state"));
	}
	return state;
}

static bool
IsAmong(const char *state, const char *const *states)
{
	while (state && *states && pg_strcasecmp(state, *states) != 0)
		states++;
	return state && *states;
}

/* Status judges a replica's versions, but takes no account of its State. */
static bool
IsHealthy(const ListingRow *row, const char *state)
{
	const char *status = StateCell(row, STATUS);

	if (IsSet(row, IS_BAD) || IsSet(row, IS_ERROR_STATE) ||
		(state && !IsAmong(state, readable_states)))
		return false;
	if (row->values[STATUS])
		return status && pg_strcasecmp(status, "OK") == 0;
	if (row->values[IS_BAD] && !row->values[DATA_SIZE] &&
		!row->values[LOCAL_DATA_SIZE])
		RequiredCell(row, STATUS);
	return NumberCell(row, FAILED_VERSION, PG_INT64_MAX) <= 0;
}

/* The column that the listing has, of two that mean the same */
static int
EitherColumn(const ListingRow *row, int usual, int other)
{
	return row->values[other] && !row->values[usual] ? other : usual;
}

static int64
ReadSize(const ListingRow *row)
{
	int64 bytes = SizeCell(row, EitherColumn(row, DATA_SIZE, LOCAL_DATA_SIZE));
	int64 remote = SizeCell(row, REMOTE_DATA_SIZE);

	if (remote > 0 && pg_add_s64_overflow(Max(bytes, 0), remote, &bytes))
		ereport(ERROR, errcell(row, REMOTE_DATA_SIZE, "in range"));
	return bytes;
}

static void
CheckOneTable(ReplicaArray *array, const ListingRow *row)
{
	int64 id = NumberCell(row, TABLE_ID, PG_INT64_MAX);

	if (id >= 0 && array->table_id >= 0 && id != array->table_id)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("tablet at line %d is of table %lld, not of table %lld",
					   row->line, (long long) id, (long long) array->table_id),
				errhint("List one table at a time, with WHERE TABLE_ID = ..."));
	array->table_id = Max(array->table_id, id);
}

static void
AppendReplica(ReplicaArray *array, const ListedReplica *replica)
{
	if (array->count == MAX_IMPORT_LINES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("text lists more than %d replicas", MAX_IMPORT_LINES));
	if (array->count == array->capacity)
	{
		array->capacity = Min(array->capacity * 2, MAX_IMPORT_LINES);
		array->items = repalloc_huge(array->items,
									 array->capacity * sizeof(ListedReplica));
	}
	array->items[array->count++] = *replica;
}

/* A shared-data cluster lists a tablet's nodes in one cell: "[11, 12]". */
static void
ReadNodeList(ReplicaArray *array, const ListingRow *row, ListedReplica *replica)
{
	const char *s = SkipBlanks(row->values[BACKEND_ID] + 1);

	if (*s == ']')
		AppendReplica(array, replica);
	while (strcmp(s, "]") != 0)
	{
		s = SkipBlanks(ScanInt64(s, &replica->node_id));
		if (s == NULL)
			ereport(ERROR, errcell(row, BACKEND_ID, "a list of ids"));
		AppendReplica(array, replica);
		if (*s == ',')
			s = SkipBlanks(s + 1);
	}
}

static void
ReadRow(ReplicaArray *array, const ListingRow *row)
{
	ListedReplica replica = {.line = row->line, .node_id = NO_NUMBER};
	int			  node_column = EitherColumn(row, BACKEND_ID, BE_ID);
	const char	 *backend;
	const char	 *state;

	replica.shard_id = IdCell(row, TABLET_ID);
	backend = RequiredCell(row, node_column);
	CheckOneTable(array, row);
	replica.partition_id = NumberCell(row, PARTITION_ID, PG_INT64_MAX);
	replica.version =
		NumberCell(row, EitherColumn(row, VERSION, MAX_VERSION), PG_INT64_MAX);
	replica.bytes = ReadSize(row);
	replica.row_count =
		NumberCell(row, EitherColumn(row, ROW_COUNT, NUM_ROW), PG_INT64_MAX);
	state = StateCell(row, STATE);
	replica.healthy = IsHealthy(row, state);
	replica.building = IsAmong(state, building_states);
	replica.cached = *backend == '[' && node_column == BACKEND_ID;

	if (replica.cached)
		ReadNodeList(array, row, &replica);
	else
	{
		if (*backend == '\0' || OptionalCell(row, node_column))
			replica.node_id = IdCell(row, node_column);
		AppendReplica(array, &replica);
	}
}

static inline int
CompareReplicas(const ListedReplica *a, const ListedReplica *b)
{
	if (a->shard_id != b->shard_id)
		return a->shard_id < b->shard_id ? -1 : 1;
	if (a->node_id != b->node_id)
		return a->node_id < b->node_id ? -1 : 1;
	return a->line - b->line;
}

#define ST_SORT SortReplicas
#define ST_ELEMENT_TYPE ListedReplica
#define ST_COMPARE(a, b) CompareReplicas(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * A replica is listed twice where pages overlap, or where both statements were
 * pasted: one has the sizes, and the other knows more of health.
 */
static void
MergeRepeats(ReplicaArray *array)
{
	ListedReplica *kept = array->items;

	for (int i = 1; i < array->count; i++)
	{
		const ListedReplica *next = &array->items[i];

		if (next->shard_id != kept->shard_id || next->node_id != kept->node_id)
			*++kept = *next;
		kept->bytes = Max(kept->bytes, next->bytes);
		kept->row_count = Max(kept->row_count, next->row_count);
		kept->partition_id = Max(kept->partition_id, next->partition_id);
		kept->version = Max(kept->version, next->version);
		kept->healthy &= next->healthy;
	}
	array->count = (int) (kept - array->items) + 1;
}

/*
 * Marks the replicas of one tablet that lag behind the others.  Returns false
 * for a shadow tablet, which replaces another only when a schema change ends.
 */
static bool
JudgeTablet(ListedReplica *replicas, int count)
{
	int64 latest = NO_NUMBER;
	bool  building = false;
	bool  readable = false;

	for (int i = 0; i < count; i++)
	{
		latest = Max(latest, replicas[i].version);
		building |= replicas[i].building;
		readable |= replicas[i].healthy && replicas[i].node_id >= 0;
	}
	for (int i = 0; i < count; i++)
	{
		if (replicas[i].version >= 0 && replicas[i].version < latest)
			replicas[i].healthy = false;
	}
	return readable || !building;
}

static void
JudgeTablets(ReplicaArray *array)
{
	int kept = 0;
	int count;

	for (int first = 0; first < array->count; first += count)
	{
		ListedReplica *replicas = &array->items[first];

		CHECK_FOR_INTERRUPTS();
		count = CountTabletReplicas(replicas, array->count - first);
		if (!JudgeTablet(replicas, count))
			continue;
		memmove(&array->items[kept], replicas, count * sizeof(ListedReplica));
		kept += count;
	}
	if (kept == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("text lists only tablets that are still being built"));
	array->count = kept;
}

int
CountTabletReplicas(const ListedReplica *replicas, int count)
{
	int end = 1;

	while (end < count && replicas[end].shard_id == replicas->shard_id)
		end++;
	return end;
}

ListedReplica *
ReadReplicaListing(const text *source, int *count)
{
	Listing			 *listing = OpenListing(source, column_names, NULL);
	ReplicaArray	  array = {.capacity = 256, .table_id = NO_NUMBER};
	const ListingRow *row;

	array.items = palloc(array.capacity * sizeof(ListedReplica));
	while ((row = NextListingRow(listing)))
		ReadRow(&array, row);
	if (array.count == 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("text lists no tablets"),
			errdetail(
				"It has no rows under a header with TabletId and BackendId, set apart by bars, tabs, commas or semicolons."),
			errhint(
				"Give the output of SHOW TABLET FROM, ADMIN SHOW REPLICA STATUS FROM or SELECT * FROM information_schema.be_tablets."));

	SortReplicas(array.items, array.count);
	MergeRepeats(&array);
	JudgeTablets(&array);
	*count = array.count;
	return array.items;
}
