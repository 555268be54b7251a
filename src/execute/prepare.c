/*
 * prepare.c
 *	  Checking that a plan can run, and making each fragment a stage.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#include "catalog/catalog.h"
#include "execute/hash_sql.h"
#include "execute/prepare.h"
#include "execute/spread.h"

static void
Refuse(const PlanFragment *fragment, const char *predicate, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("fragment %d %s", fragment->id, predicate),
			hint ? errhint("%s", hint) : 0);
}

/* Rows are read back under the caller's values of these. */
static void
CheckSettings(const PlanFragment *fragment)
{
	static const char *const shared[] = {"array_nulls",
										 "client_encoding",
										 "datestyle",
										 "extra_float_digits",
										 "intervalstyle",
										 "lc_monetary",
										 "standard_conforming_strings"};

	for (int s = 0; s < fragment->nsettings; s++)
	{
		for (int i = 0; i < lengthof(shared); i++)
		{
			if (pg_strcasecmp(fragment->settings[s].name, shared[i]) == 0)
				Refuse(fragment,
					   psprintf("cannot have the setting \"%s\"", shared[i]),
					   "Set it in the calling session.");
		}
	}
}

/* What can be told without the catalog. */
static void
CheckMembers(const PlanCall *call, const PlanFragment *fragment)
{
	bool is_root = fragment->noutputs == 0;

	if (fragment->sink == SINK_TABLE || fragment->sink == SINK_SPLIT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("fragment %d has a %s sink, which cannot be run",
					   fragment->id, SinkKindNames[fragment->sink]));
	if (fragment->sql == NULL &&
		!(is_root ? fragment->nscans == 0 &&
						(fragment->nexchanges == 1 || call->columns == NULL)
				  : IsLocal(fragment) && call->supply != NULL))
		Refuse(
			fragment, "has no \"sql\"",
			"Only a root that passes on the rows of one exchange needs none.");
	if (fragment->ncolumns < 0 && !is_root)
		Refuse(fragment, "has no \"columns\"", NULL);
	if (IsLocal(fragment) && fragment->nscans > 0)
		Refuse(fragment, "runs on the coordinator, but has a scan",
			   "Scan the relation in a fragment of its own, and gather it.");
	CheckSettings(fragment);

	for (int s = 0; s < fragment->nscans; s++)
	{
		if (fragment->scans[s]->relation == NULL || fragment->scans[s]->open)
			Refuse(fragment, "has a scan that is open or has no \"relation\"",
				   NULL);
	}
	for (int e = 0; e < fragment->noutputs; e++)
	{
		ExchangeKind kind = fragment->outputs[e]->kind;

		if ((kind == EXCHANGE_HASH || kind == EXCHANGE_BUCKET_SHUFFLE) &&
			fragment->nhash_by == 0)
			Refuse(fragment,
				   psprintf("feeds a %s exchange, but has no \"hash_by\"",
							ExchangeKindNames[kind]),
				   NULL);
	}
}

/* {#id}: returns the position among the fragment's tables, or -1. */
static int
FindTableById(const PlanFragment *fragment, const char *name)
{
	char *end;
	long  id = strtol(name + 1, &end, 10);

	if (end == name + 1 || *end != '\0')
		return -1;
	for (int s = 0; s < fragment->nscans; s++)
	{
		if (fragment->scans[s]->id == id)
			return s;
	}
	for (int e = 0; e < fragment->nexchanges; e++)
	{
		if (fragment->exchanges[e]->id == id)
			return fragment->nscans + e;
	}
	return -1;
}

static List *
ScansOfRelation(const PlanFragment *fragment, const char *name)
{
	List *scans = NIL;

	for (int s = 0; s < fragment->nscans; s++)
	{
		if (strcmp(fragment->scans[s]->relation, name) == 0)
			scans = lappend_int(scans, s);
	}
	return scans;
}

/*
 * {name}: returns the position of the relation's scan, or -1.  Of several, each
 * use takes the next; "uses" counts them, by scan.
 */
static int
FindTableByName(const PlanFragment *fragment, Placeholder *placeholder,
				int *uses)
{
	List *scans = ScansOfRelation(fragment, placeholder->name);
	int	  nth;

	if (scans == NIL && !placeholder->quoted)
	{
		placeholder->name = downcase_identifier(
			placeholder->name, (int) strlen(placeholder->name), false, false);
		scans = ScansOfRelation(fragment, placeholder->name);
	}
	if (scans == NIL)
		return -1;
	if (list_length(scans) == 1 || placeholder->use == PLACEHOLDER_QUALIFIER)
		return linitial_int(scans);

	nth = uses[linitial_int(scans)]++;
	if (nth >= list_length(scans))
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
				errmsg("placeholder {%s} is ambiguous", placeholder->name),
				errhint("Name the scan by its id, as in {#%d}.",
						fragment->scans[linitial_int(scans)]->id));
	return list_nth_int(scans, nth);
}

static Template *
BindTemplate(const PlanCall *call, const PlanFragment *fragment)
{
	Template *template = InlineParameters(ReadTemplate(fragment->sql),
										  call->params, call->nparams);
	int		 *uses = palloc0(sizeof(int) * fragment->nscans);
	ListCell *cell;

	foreach(cell, template->placeholders)
	{
		Placeholder *placeholder = lfirst(cell);

		placeholder->table = placeholder->name[0] == '#' && !placeholder->quoted
								 ? FindTableById(fragment, placeholder->name)
								 : FindTableByName(fragment, placeholder, uses);
		if (placeholder->table < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg("unknown placeholder {%s}", placeholder->name),
					errdetail("The fragment has no such scan or exchange."));
	}
	return template;
}

/* "sent" must be readable as "expected". */
static void
CheckColumnsMatch(const Columns *sent, const Columns *expected,
				  const char *reader)
{
	if (sent->count != expected->count)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg_plural("it has %d column, but %s has %d",
							  "it has %d columns, but %s has %d", sent->count,
							  sent->count, reader, expected->count));
	for (int i = 0; i < sent->count; i++)
	{
		Oid type = sent->items[i].type;
		Oid wanted = expected->items[i].type;

		if (type != wanted && (TypeCategory(type) != TYPCATEGORY_STRING ||
							   TypeCategory(wanted) != TYPCATEGORY_STRING))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" has type %s, but %s has %s",
						   sent->items[i].name, format_type_be(type), reader,
						   format_type_be(wanted)));
	}
}

static void
CheckHashKey(const Stage *stage)
{
	const PlanFragment *fragment = stage->plan;

	for (int k = 0; k < fragment->nhash_by; k++)
	{
		const Column *column = &stage->columns->items[fragment->hash_by[k]];

		if (!CanHashBy(column->type))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
					errmsg("column \"%s\" of type %s cannot be hashed",
						   column->name, format_type_be(column->type)));
	}
}

/* The first sender names the channel's columns. */
static void
ConnectStage(Program *program, Stage *stage)
{
	const PlanFragment *fragment = stage->plan;

	stage->form = FORM_ROWS;
	for (int e = 0; e < fragment->noutputs; e++)
	{
		const PlanExchange *exchange = fragment->outputs[e];
		Channel			   *channel = &program->channels[exchange->index];

		stage->channels = lappend(stage->channels, channel);
		if (!program->stages[exchange->fragment].local)
			stage->form = FORM_ARRAYS;
		if (channel->columns == NULL)
			channel->columns = stage->columns;
		else
			CheckColumnsMatch(
				stage->columns, channel->columns,
				psprintf("another sender to exchange %d", exchange->id));
		if (channel == program->result)
			CheckColumnsMatch(stage->columns,
							  ColumnsOfTuples(program->call.columns),
							  "the column list");
	}
}

/*
 * A node takes longer to plan the wrapping that fixes a statement's types than
 * to find a row by its key.  Our own SQL needs no such check, if its rows come
 * as text, as postgres_fdw's do.
 */
static bool
IsLookup(const Program *program)
{
	return program->call.authorized && program->call.plan->nfragments == 1 &&
		   !program->stages[0].local && IsOneRequest(program) && TextIsExact();
}

static void
PrepareRoot(Program *program, Stage *stage)
{
	const PlanFragment *fragment = stage->plan;
	TupleDesc			list = program->call.columns;

	if (fragment->sql == NULL)
	{
		program->result = list ? InputChannel(program, stage, 0) : NULL;
		return;
	}
	if (IsLookup(program))
	{
		ReturnVerbatim(program);
		return;
	}
	stage->columns = ColumnsOfTuples(list);
	if (fragment->ncolumns >= 0)
	{
		const Columns *listed = stage->columns;

		stage->columns = ResolveColumns(fragment->columns, fragment->ncolumns);
		CheckColumnsMatch(stage->columns, listed, "the column list");
	}
	program->result = palloc0(sizeof(Channel));
	program->result->columns = stage->columns;
	stage->channels = list_make1(program->result);
	stage->form = FORM_ROWS;
}

static void
PrepareStage(Program *program, Stage *stage)
{
	const PlanFragment *fragment = stage->plan;

	PG_TRY();
	{
		if (fragment->sql != NULL)
			stage->template = BindTemplate(&program->call, fragment);
		if (fragment->noutputs == 0)
			PrepareRoot(program, stage);
		else
		{
			stage->columns =
				ResolveColumns(fragment->columns, fragment->ncolumns);
			CheckHashKey(stage);
			ConnectStage(program, stage);
		}
	}
	PG_CATCH();
	{
		RethrowInFragment(fragment, program->context);
	}
	PG_END_TRY();
}

static Topology *
LoadRelations(const PlanCall *call)
{
	const QueryPlan *plan = call->plan;
	Topology		*topology =
		   call->authorized
				   ? LoadTopologyUnchecked(plan->relations, plan->nrelations)
				   : LoadTopology(plan->relations, plan->nrelations);

	for (int s = 0; s < plan->nscans; s++)
	{
		const PlanScan *scan = plan->scans[s];

		if (topology->maps[scan->relation_index] == NULL)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg(
					"fragment %d scans relation \"%s\", which does not exist",
					plan->fragments[scan->fragment].id, scan->relation));
	}
	return topology;
}

Program *
PrepareProgram(const PlanCall *call)
{
	QueryPlan *plan = call->plan;
	Program	  *program;

	if (plan->fragments[0].sql == NULL && plan->fragments[0].nscans == 0)
		plan->fragments[0].partitioning = PARTITIONING_COORDINATOR;
	for (int f = 0; f < plan->nfragments; f++)
		CheckMembers(call, &plan->fragments[f]);

	program = BindProgram(call, LoadRelations(call));
	for (int f = 0; f < plan->nfragments; f++)
	{
		CHECK_FOR_INTERRUPTS();
		PrepareStage(program, &program->stages[f]);
	}
	CheckSpreads(program);
	return program;
}
