/*
 * profile.c
 *	  Reads the lines of a StarRocks query profile.
 *
 * A line is a heading or, behind a dash, an item of the latest heading:
 *
 *	  Fragment 1:
 *		 - InstanceNum: 3
 *		Pipeline (id=0):
 *		  OLAP_SCAN (plan_node_id=0):
 *			 - PullRowNum: 1.200K (1200)
 *			   - __MAX_OF_PullRowNum: 700
 *
 * Usually a fragment's instances and drivers are merged, as here.  Otherwise
 * each has a heading.  Indentation seldom survives copying, and is not needed.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "import/client.h"
#include "import/draft.h"
#include "import/quantities.h"
#include "import/starrocks/profile.h"

#define FIELD(name) offsetof(ProfiledOperator, name)

/* The items of an operator that are read; those without a scanner are text. */
static const struct
{
	const char *name;
	size_t		offset;
	const char *(*scan)(const char *s, double *value);
} operator_items[] = {{"PullRowNum:", FIELD(pulled), ScanCount},
					  {"PushRowNum:", FIELD(pushed), ScanCount},
					  {"RawRowsRead:", FIELD(stored_rows), ScanCount},
					  {"TabletCount:", FIELD(tablets), ScanCount},
					  {"BytesRead:", FIELD(moved_bytes), ScanSize},
					  {"BytesSent:", FIELD(moved_bytes), ScanSize},
					  {"BytesReceived:", FIELD(moved_bytes), ScanSize},
					  {"OutputChunkBytes:", FIELD(output_bytes), ScanSize},
					  {"OperatorTotalTime:", FIELD(own_time), ScanDuration},
					  {"ScanTime:", FIELD(scan_time), ScanDuration},
					  {"Table:", FIELD(table)},
					  {"DataSourceType:", FIELD(source)},
					  {"DistributionMode:", FIELD(join_mode)},
					  {"JoinPredicates:", FIELD(key)},
					  {"GroupingKeys:", FIELD(key)},
					  {"PartType:", FIELD(partition)}};

typedef struct Reader
{
	List *measurements;
	List *operators; /* ProfiledOperators */
	List *hosts;	 /* the Measurements of a table on a host */
	int	  line;

	/* What the headings so far say of the operators to come */
	Measurement place;
	int			instances_seen;
	int			pipeline;

	/* What the items are of; if neither, of the place */
	ProfiledOperator *op;
	Measurement		 *host;

	bool		in_tables; /* past "PerTableScanStats:" */
	const char *table;
	const char *topology;
} Reader;

/* Scans "OLAP_SCAN (plan_node_id=", and gives the length of the name. */
static const char *
AfterOperatorName(const char *s, size_t *length)
{
	const char *rest;

	for (*length = 0; isalnum((unsigned char) s[*length]) || s[*length] == '_';)
		++*length;
	rest = After(SkipBlanks(s + *length), "(");
	if (AfterAnyCase(rest, "pseudo_"))
		rest += strlen("pseudo_");
	return *length > 0 ? AfterAnyCase(rest, "plan_node_id=") : NULL;
}

/* mysql's batch form has the whole profile on one line, with escapes. */
static bool
IsEscapedProfile(const char *s)
{
	return Beyond(Beyond(Beyond(s, "Query:\\n"), "\\n"), "(plan_node_id=") !=
		   NULL;
}

bool
HoldsStarRocksProfile(const TextLines *text)
{
	for (int i = 0; i < text->count; i++)
	{
		const char *s = SkipColumnFrame(text->lines[i].text);
		size_t		length;

		CHECK_FOR_INTERRUPTS();
		if (AfterOperatorName(s, &length) || IsEscapedProfile(s))
			return true;
	}
	return false;
}

/* Takes off a client's frame, and the spaces that the web page doubles. */
static char *
CleanLine(char *s)
{
	char  frame = *SkipBlanks(s);
	char *start = SkipColumnFrame(s);
	char *to = start;

	for (s = start; *s; s++)
	{
		if (!isspace((unsigned char) *s))
			*to++ = *s;
		else if (!isspace((unsigned char) s[1]))
			*to++ = ' ';
	}
	if (to > start && to[-1] == frame && (frame == '|' || frame == '"'))
		to--;
	*to = '\0';
	TrimEnd(start);
	return start;
}

/* A negative value means that the engine does not know. */
static void
ReadValue(const Reader *reader, const char					  *s,
		  const char *(*scan)(const char *, double *), double *value)
{
	double		scanned = 0;
	const char *end;

	s = SkipBlanks(s);
	if (s == NULL || *s == '-' || *value >= 0)
		return;
	CheckRightEdge(s, reader->line, false);
	end = SkipBlanks(scan(s, &scanned));
	if (end && *end && strcmp(end, "|") != 0 && strcmp(end, "\"") != 0)
		end = NULL;
	*value = CheckedValue(end, scanned, "counter", reader->line);
}

/* The first value of each item stands. */
static void
ReadOperatorItem(const Reader *reader, const char *s)
{
	const char *max = AfterAnyCase(s, "__MAX_OF_");
	const char *min = AfterAnyCase(s, "__MIN_OF_");

	for (int i = 0; i < lengthof(operator_items); i++)
	{
		const char *value = AfterAnyCase(max   ? max
										 : min ? min
											   : s,
										 operator_items[i].name);
		void		*field = (char *) reader->op + operator_items[i].offset;
		Figure		*figure = field;
		const char **string = field;

		if (value && operator_items[i].scan)
			ReadValue(reader, value, operator_items[i].scan,
					  max	? &figure->max
					  : min ? &figure->min
							: &figure->value);
		else if (value && *string == NULL)
			*string = SkipBlanks(value);
	}
}

/* Early versions give only the drivers of each instance. */
static void
ReadDriverCount(Reader *reader, const char *s)
{
	const char *each = AfterAnyCase(s, "DegreeOfParallelism:");
	double		drivers = UNKNOWN;

	ReadValue(reader,
			  each ? each : AfterAnyCase(s, "TotalDegreeOfParallelism:"),
			  ScanCount, &drivers);
	if (each && drivers > 0)
		drivers *= reader->place.instance_count;
	if (drivers >= 1 && drivers <= PG_INT32_MAX &&
		(each == NULL || reader->place.driver_count == UNKNOWN))
		reader->place.driver_count = (int) drivers;
}

static void
ReadPlaceItem(Reader *reader, const char *s)
{
	Measurement *place = &reader->place;
	const char	*value;

	if ((value = AfterAnyCase(s, "BackendAddresses: ")) ||
		(value = AfterAnyCase(s, "Address: ")))
	{
		if (strchr(value, ',') == NULL)
			SetMeasuredAddress(place, value);
	}
	else if ((value = AfterAnyCase(s, "Topology:")))
		reader->topology = value;
	else if (reader->instances_seen > 0)
		return;
	else if (ScanInt(AfterAnyCase(s, "InstanceNum: "), &place->instance_count))
		place->instance_no = place->instance_count == 1 ? 0 : UNKNOWN;
	else
		ReadDriverCount(reader, s);
}

static void
ReadItem(Reader *reader, const char *s)
{
	if (reader->op)
		ReadOperatorItem(reader, s);
	else if (reader->host)
	{
		ReadValue(reader, AfterAnyCase(s, "ScanRows:"), ScanCount,
				  &reader->host->rows.value);
		ReadValue(reader, AfterAnyCase(s, "RawScanRows:"), ScanCount,
				  &reader->host->other_rows.value);
		ReadValue(reader, AfterAnyCase(s, "ScanBytes:"), ScanSize,
				  &reader->host->bytes.value);
	}
	else
		ReadPlaceItem(reader, s);
}

static void
StartFragment(Reader *reader, int id)
{
	if (id <= reader->place.fragment_id)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("fragment %d at line %d is out of order", id, reader->line),
			errhint("Give one profile at a time."));
	reader->place = UnknownMeasurement(id);
	reader->instances_seen = 0;
	reader->in_tables = false;
}

/* Takes "Instance ID (host=TNetworkAddress(hostname:h, port:9060)):". */
static void
StartInstance(Reader *reader, const char *s)
{
	Measurement *place = &reader->place;
	const char	*host = AfterAnyCase(Beyond(s, "("), "host=");

	place->instance_no = reader->instances_seen++;
	place->instance_count = 1;
	place->driver_count = 1;
	place->port = UNKNOWN;
	host = Beyond(host, ":");
	place->host = host ? pnstrdup(host, strcspn(host, ",)")) : NULL;
	ScanInt(AfterAnyCase(Beyond(host, ", "), "port:"), &place->port);
}

static void
StartOperator(Reader *reader, const char *name, const char *id)
{
	ProfiledOperator *op = palloc(sizeof(ProfiledOperator));

	*op = (ProfiledOperator){.pipeline = reader->pipeline};
	for (int i = 0; i < lengthof(operator_items); i++)
	{
		if (operator_items[i].scan)
			*(Figure *) ((char *) op + operator_items[i].offset) =
				UNKNOWN_FIGURE;
	}
	op->measured = AddMeasurement(&reader->measurements, UNKNOWN);
	*op->measured = reader->place;
	op->measured->name = name;
	ScanInt(id, &op->measured->operator_id);
	reader->operators = lappend(reader->operators, op);
	reader->op = op;
}

/* "Table: orders:" and, under it, "Host: 10.0.0.1:9060:" */
static void
ReadTableHeading(Reader *reader, char *s)
{
	const char *value;

	if (EndsWith(s, ":"))
		s[strlen(s) - 1] = '\0';
	reader->host = NULL;
	if ((value = AfterAnyCase(s, "Table: ")))
		reader->table = value;
	else if ((value = AfterAnyCase(s, "Host: ")) && reader->table)
	{
		reader->host = AddMeasurement(&reader->measurements, UNKNOWN);
		reader->host->relation = reader->table;
		SetMeasuredAddress(reader->host, value);
		reader->hosts = lappend(reader->hosts, reader->host);
	}
}

/* Other headings, such as "UniqueMetrics:", only group an operator's items. */
static void
ReadHeading(Reader *reader, char *s)
{
	ProfiledOperator *op = reader->op;
	size_t			  length;
	const char		 *id = AfterOperatorName(s, &length);
	int				  number;

	reader->op = NULL;
	if (id)
		StartOperator(reader, pnstrdup(s, length), id);
	else if (After(ScanInt(AfterAnyCase(s, "Fragment "), &number), ":"))
		StartFragment(reader, number);
	else if (AfterAnyCase(s, "Instance "))
		StartInstance(reader, s);
	else if (AfterAnyCase(s, "Pipeline"))
	{
		reader->pipeline++;
		if (reader->instances_seen == 0)
			reader->place.driver_count = UNKNOWN;
	}
	else if (AfterAnyCase(s, "PerTableScanStats:"))
		reader->in_tables = true;
	else if (reader->in_tables)
		ReadTableHeading(reader, s);
	else
		reader->op = op;
}

/* Every scan in the query's tree should have been reached. */
static void
CheckIsWhole(const Reader *reader)
{
	HTAB	 *seen = CreateLookupTable(sizeof(int), sizeof(int));
	ListCell *cell;

	foreach(cell, reader->operators)
		hash_search(seen,
					&((ProfiledOperator *) lfirst(cell))->measured->operator_id,
					HASH_ENTER, NULL);
	for (const char *s = reader->topology; (s = Beyond(s, "{\"id\":"));)
	{
		int			id;
		const char *name = After(ScanInt(s, &id), ",\"name\":\"");

		CHECK_FOR_INTERRUPTS();
		if (name && EndsWith(pnstrdup(name, strcspn(name, "\"{")), "_SCAN") &&
			!hash_search(seen, &id, HASH_FIND, NULL))
		{
			ereport(WARNING,
					errmsg("profile lacks scan %d, and may be cut off", id));
			break;
		}
	}
	hash_destroy(seen);
}

/* The summary quotes the statement, whose lines may look like anything. */
static int
SkipSummary(const TextLines *text, int index)
{
	for (int i = index + 1; i < text->count; i++)
	{
		if (AfterAnyCase(SkipColumnFrame(text->lines[i].text), "Execution:"))
			return i;
	}
	return index;
}

List *
ReadStarRocksProfile(const TextLines *source)
{
	TextLines text = *source;
	Reader	  reader = {.place = UnknownMeasurement(UNKNOWN)};
	bool	  past_summary = false;

	for (int i = 0; i < source->count && text.lines == source->lines; i++)
	{
		if (IsEscapedProfile(source->lines[i].text))
			text = SplitEscapedLines(source->lines[i].text);
	}
	for (int i = 0; i < text.count; i++)
	{
		char *s = CleanLine(text.lines[i].text);

		CHECK_FOR_INTERRUPTS();
		reader.line = text.lines[i].number;
		if (!past_summary && AfterAnyCase(s, "- Sql Statement:"))
		{
			i = SkipSummary(&text, i);
			past_summary = true;
		}
		else if (*s == '-')
			ReadItem(&reader, SkipBlanks(s + 1));
		else
			ReadHeading(&reader, s);
	}
	if (reader.operators == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("profile has no operators"));
	CheckIsWhole(&reader);
	InterpretCounters(reader.operators, reader.hosts);
	return reader.measurements;
}
