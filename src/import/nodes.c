/*
 * nodes.c
 *	  Reads SHOW BACKENDS, SHOW COMPUTE NODES and system.runtime.nodes.
 */
#include "postgres.h"

#include "import/cells.h"
#include "import/topology.h"
#include "common/limits.h"

enum
{
	/* StarRocks */
	BACKEND_ID,
	COMPUTE_NODE_ID,
	IP,
	HOST,
	BE_PORT,
	BRPC_PORT,
	ALIVE,
	SYSTEM_DECOMMISSIONED,
	CLUSTER_DECOMMISSIONED,
	CPU_CORES,
	LOCATION,
	WAREHOUSE_NAME,

	/* Doris, besides those */
	NODE_ROLE,
	TAG,
	STATUS,

	/* Trino and Presto */
	NODE_ID,
	HTTP_URI,
	COORDINATOR,
	STATE
};

static const char *const column_names[] = {
	[BACKEND_ID] = "BackendId",
	[COMPUTE_NODE_ID] = "ComputeNodeId",
	[IP] = "IP",
	[HOST] = "Host",
	[BE_PORT] = "BePort",
	[BRPC_PORT] = "BrpcPort",
	[ALIVE] = "Alive",
	[SYSTEM_DECOMMISSIONED] = "SystemDecommissioned",
	[CLUSTER_DECOMMISSIONED] = "ClusterDecommissioned",
	[CPU_CORES] = "CpuCores",
	[LOCATION] = "Location",
	[WAREHOUSE_NAME] = "WarehouseName",
	[NODE_ROLE] = "NodeRole",
	[TAG] = "Tag",
	[STATUS] = "Status",
	[NODE_ID] = "node_id",
	[HTTP_URI] = "http_uri",
	[COORDINATOR] = "coordinator",
	[STATE] = "state",
	NULL};

#define RUNTIME_NODES_HEADER "node_id,http_uri,node_version,coordinator,state"

static const char *const worker_states[][2] = {
	{"active", "active"},	  {"shutting_down", "draining"},
	{"draining", "draining"}, {"drained", "draining"},
	{"inactive", "down"},	  {"invalid", "down"},
	{"gone", "down"}};

/* A backend that has never answered shows 0 or -1 for its ports and cores. */
static int
PositiveCell(const ListingRow *row, int column, int max)
{
	int number = (int) NumberCell(row, column, max);

	return number > 0 ? number : NO_NUMBER;
}

/* Scans to the value of a member, in a cell that holds a flat JSON object. */
static const char *
JsonCellMember(const ListingRow *row, int column, const char *quoted_key)
{
	const char *s = Beyond(OptionalCell(row, column), quoted_key);

	return SkipBlanks(After(SkipBlanks(s), ":"));
}

/* Doris lists all its backends together, and has columns for their kinds. */
static void
ReadDorisColumns(const ListingRow *row, ListedNode *node)
{
	const char *disabled = JsonCellMember(row, STATUS, "\"isQueryDisabled\"");
	const char *tag = JsonCellMember(row, TAG, "\"compute_group_name\"");

	if (tag == NULL)
		tag = JsonCellMember(row, TAG, "\"location\"");
	if ((tag = After(tag, "\"")))
		node->label = psprintf("tag:%s", pnstrdup(tag, strcspn(tag, "\"")));
	if (AfterAnyCase(OptionalCell(row, NODE_ROLE), "computation"))
		node->role = "compute";

	node->shows_blacklisting = disabled != NULL;
	if (AfterAnyCase(disabled, "true") && strcmp(node->state, "active") == 0)
		node->state = "blacklisted";
}

static void
ReadBackend(const ListingRow *row, ListedNode *node)
{
	bool computes = row->values[COMPUTE_NODE_ID] != NULL;
	int	 host = row->values[HOST] && !row->values[IP] ? HOST : IP;

	node->id = IdCell(row, computes ? COMPUTE_NODE_ID : BACKEND_ID);
	node->name = psprintf(INT64_FORMAT, node->id);
	node->role = computes ? "compute" : "storage";
	RequiredCell(row, host);
	node->host = OptionalCell(row, host);
	node->port = PositiveCell(row, BE_PORT, PG_UINT16_MAX);
	node->exchange_port = PositiveCell(row, BRPC_PORT, PG_UINT16_MAX);
	node->cores = PositiveCell(row, CPU_CORES, PG_INT32_MAX);
	node->location = OptionalCell(row, LOCATION);
	if (OptionalCell(row, WAREHOUSE_NAME))
		node->label = psprintf("warehouse:%s", row->values[WAREHOUSE_NAME]);

	if (!BooleanCell(row, ALIVE))
		node->state = "down";
	else if (IsSet(row, SYSTEM_DECOMMISSIONED) ||
			 IsSet(row, CLUSTER_DECOMMISSIONED))
		node->state = "draining";
	else
		node->state = "active";
	ReadDorisColumns(row, node);
}

/* Reads "http://host:8080" or "https://[::1]". */
static void
ReadAddress(const ListingRow *row, ListedNode *node)
{
	const char *uri = RequiredCell(row, HTTP_URI);
	const char *secure = AfterAnyCase(uri, "https://");
	const char *host = secure ? secure : AfterAnyCase(uri, "http://");
	const char *rest = host;

	node->port = secure ? 443 : 80;
	if (After(host, "[") && (rest = Beyond(host, "]")))
		node->host = pnstrdup(host + 1, rest - host - 2);
	else if (rest)
	{
		rest += strcspn(host, ":/");
		node->host = pnstrdup(host, rest - host);
	}
	if (After(rest, ":"))
		rest = ScanInt(rest + 1, &node->port);

	if (rest == NULL || (*rest && *rest != '/') || *node->host == '\0' ||
		node->port < 1 || node->port > PG_UINT16_MAX)
		ereport(ERROR, errcell(row, HTTP_URI, "an HTTP address"));
	node->exchange_port = node->port;
}

static void
ReadWorker(const ListingRow *row, ListedNode *node)
{
	const char *state = RequiredCell(row, STATE);

	node->id = NO_NUMBER;
	node->cores = NO_NUMBER;
	node->name = RequiredCell(row, NODE_ID);
	if (*node->name == '\0')
		ereport(ERROR, errcell(row, NODE_ID, "a name"));
	ReadAddress(row, node);
	if (BooleanCell(row, COORDINATOR))
		node->role = "coordinator";

	for (int i = 0; i < lengthof(worker_states); i++)
	{
		if (pg_strcasecmp(state, worker_states[i][0]) == 0)
			node->state = worker_states[i][1];
	}
	if (node->state == NULL)
		ereport(ERROR, errcell(row, STATE, "a known state"));
}

List *
ReadNodeListing(const text *source)
{
	Listing *listing = OpenListing(source, column_names, RUNTIME_NODES_HEADER);
	List	*nodes = NIL;
	const ListingRow *row;

	while ((row = NextListingRow(listing)))
	{
		ListedNode *node = palloc0(sizeof(ListedNode));

		if (list_length(nodes) == MAX_NODES)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("text lists more than %d nodes", MAX_NODES));
		node->line = row->line;
		if (row->values[NODE_ID] || row->values[HTTP_URI])
			ReadWorker(row, node);
		else
			ReadBackend(row, node);
		nodes = lappend(nodes, node);
	}
	if (nodes == NIL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("text lists no nodes"),
			errdetail(
				"It has no rows under a header with BackendId, ComputeNodeId or node_id, set apart by bars, tabs, commas or semicolons."),
			errhint(
				"Give the output of SHOW BACKENDS, SHOW COMPUTE NODES or SELECT * FROM system.runtime.nodes."));
	return nodes;
}
