/*
 * measurement.c
 *	  What an engine measured of a fragment, a task or an operator.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/catalog.h"
#include "common/hash.h"
#include "import/draft.h"
#include "import/text.h"

typedef struct NodeEntry
{
	Hash128			   key; /* of a name, or of host:port */
	const ClusterNode *node;
} NodeEntry;

Measurement
UnknownMeasurement(int fragment_id)
{
	return (Measurement){.fragment_id = fragment_id,
						 .instance_no = UNKNOWN,
						 .operator_id = UNKNOWN,
						 .port = UNKNOWN,
						 .node_id = UNKNOWN,
						 .instance_count = UNKNOWN,
						 .driver_count = UNKNOWN,
						 .rows = UNKNOWN_FIGURE,
						 .bytes = UNKNOWN_FIGURE,
						 .time = UNKNOWN_FIGURE,
						 .cpu_time = UNKNOWN,
						 .mean_rows = UNKNOWN,
						 .stddev_rows = UNKNOWN,
						 .other_rows = UNKNOWN_FIGURE,
						 .tablets = UNKNOWN_FIGURE};
}

Measurement *
AddMeasurement(List **measurements, int fragment_id)
{
	Measurement *added = palloc(sizeof(Measurement));

	if (list_length(*measurements) == MAX_MEASUREMENTS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("profile has more than %d measurements", MAX_MEASUREMENTS));
	*added = UnknownMeasurement(fragment_id);
	*measurements = lappend(*measurements, added);
	return added;
}

void
SetMeasuredAddress(Measurement *measurement, const char *address)
{
	const char *start = Beyond(address, "://");
	char	   *host;
	char	   *colon;

	if (start == NULL)
		start = address;
	host = pnstrdup(start, strcspn(start, "/"));
	if ((colon = strrchr(host, ':')) && ScanInt(colon + 1, &measurement->port))
		*colon = '\0';
	if (*host == '[')
		host = pnstrdup(host + 1, strcspn(host + 1, "]"));
	measurement->host = host;
}

double
CheckedValue(const char *end, double value, const char *what, int line)
{
	if (end == NULL || !(value < 0x1p62))
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				line > 0
					? errmsg("profile has an invalid %s at line %d", what, line)
					: errmsg("profile has an invalid %s", what));
	return value;
}

static NodeEntry *
SearchNodes(HTAB *nodes, const char *name, int port, HASHACTION action)
{
	Hash128 key = Murmur3(name, strlen(name));

	key.first ^= (uint64) port;
	return hash_search(nodes, &key, action, NULL);
}

void
IdentifyNodes(List *measurements)
{
	const Topology *topology = LoadTopology(NULL, 0);
	HTAB	 *nodes = CreateLookupTable(sizeof(Hash128), sizeof(NodeEntry));
	ListCell *cell;

	for (int n = 0; n < topology->nnodes; n++)
	{
		const ClusterNode *node = &topology->nodes[n];

		SearchNodes(nodes, node->name, 0, HASH_ENTER)->node = node;
		if (node->host)
			SearchNodes(nodes, node->host, node->port, HASH_ENTER)->node = node;
	}
	foreach(cell, measurements)
	{
		Measurement *measured = lfirst(cell);
		NodeEntry	*entry = NULL;

		CHECK_FOR_INTERRUPTS();
		if (measured->node_name)
			entry = SearchNodes(nodes, measured->node_name, 0, HASH_FIND);
		if (entry == NULL && measured->host)
			entry =
				SearchNodes(nodes, measured->host, measured->port, HASH_FIND);
		if (entry)
		{
			measured->node_name = entry->node->name;
			measured->node_id = entry->node->id;
		}
	}
	hash_destroy(nodes);
}
