/*
 * document.c
 *	  Writing fragments in the plan format.  PostgreSQL writes their SQL.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"

#include "common/json_writer.h"
#include "planner/algebra/lower.h"
#include "planner/algebra/shippable.h"
#include "planner/fragments.h"
#include "planner/rules/spread.h"

/* A node may loop over exchanged rows if there are at most this many. */
#define MAX_LOOPED_ROWS 20000

/* Whatever is not built in gets its schema, and values one reading only. */
static int
BeginPortableText(void)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"datestyle", "ISO"},
		{"intervalstyle", "postgres"},
		{"extra_float_digits", "3"},
		{"standard_conforming_strings", "on"}};
	int level = NewGUCNestLevel();

	for (int i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET,
						  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return level;
}

/* Is it "{#7}"?  A column's name never is, since that ends in its number. */
static bool
IsQuotedInput(const char *text)
{
	return text[0] == '"' && InputId(text + 1) >= 0 &&
		   strncmp(text + 3 + strspn(text + 3, "0123456789"), "}\" ", 3) == 0;
}

/* Takes the quotes off the inputs' names, and makes one line of the rest. */
static char *
QuerySql(Query *query)
{
	char *sql = pg_get_querydef(query, false);
	char *to = sql;
	char  quote = '\0';

	for (const char *from = sql; *from != '\0'; from++)
	{
		if (quote == '\0' && IsQuotedInput(from) &&
			(from == sql || from[-1] != '"'))
		{
			while (*++from != '"')
				*to++ = *from;
		}
		else if (quote == '\0' && (*from == ' ' || *from == '\n'))
		{
			if (to > sql && to[-1] != ' ')
				*to++ = ' ';
		}
		else
		{
			if (quote == '\0' ? *from == '\'' || *from == '"' : *from == quote)
				quote = (char) (quote == '\0' ? *from : '\0');
			*to++ = *from;
		}
	}
	*to = '\0';
	return sql;
}

char *
FragmentSql(Query *query)
{
	int	  level = BeginPortableText();
	char *sql = QuerySql(copyObject(query));

	AtEOXact_GUC(true, level);
	return sql;
}

static Node *
BindParamsIn(Node *node, List *values)
{
	if (node == NULL)
		return NULL;
	if (values != NIL && IsA(node, Param) &&
		((Param *) node)->paramkind == PARAM_EXTERN)
		return list_nth(values, ((Param *) node)->paramid - 1);
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, BindParamsIn, values,
										   0);
	return expression_tree_mutator(node, BindParamsIn, values);
}

void *
BindParams(void *expr, List *values)
{
	return BindParamsIn(expr, values);
}

typedef struct Document
{
	JsonWriter json;
	Algebra	  *algebra;
	bool	   standalone; /* for run_plan(), which has only the document */
	List	  *values;	   /* then the parameters, as constants */
} Document;

/* A cached plan outlives a name, and a view's reader may not look it up. */
static char *
TypeText(const Document *document, const Var *var)
{
	if (document->standalone || var->vartype < FirstGenbkiObjectId)
		return format_type_with_typemod(var->vartype, var->vartypmod);
	return psprintf("%u", var->vartype);
}

/* "table" is the sharded table that they are read from, or NULL. */
static void
WriteColumns(Document *document, List *columns, const ShardedTable *table)
{
	JsonWriter *json = &document->json;
	List	   *written = NIL;

	BeginJsonArray(json, "columns");
	foreach_int(number, columns)
	{
		RelColumn  *column = GetColumn(document->algebra, number);
		Var		   *var = column->var;
		const char *name = column->name;

		/* A WITH query may return a column twice, but names must differ. */
		if (list_member_int(written, number))
			name = psprintf("copy%d", list_length(written));
		written = lappend_int(written, number);

		BeginJsonObject(json, NULL);
		WriteJsonString(json, "name", name);
		WriteJsonString(json, "type", TypeText(document, var));
		if (IsPortableCollation(var->varcollid))
			WriteJsonString(json, "collation",
							generate_collation_name(var->varcollid));
		if (table != NULL)
			WriteJsonString(json, "source",
							list_nth(table->column_names, column->attnum - 1));
		EndJsonObject(json);
	}
	EndJsonArray(json);
}

static void
WriteScan(Document *document, const FragmentLeaf *leaf)
{
	const ShardedTable *table = leaf->rel->source->table;
	JsonWriter		   *json = &document->json;
	int64			   *shards;
	int					count;

	WriteJsonString(json, "op", "scan");
	WriteJsonString(json, "relation", table->relation);
	WriteColumns(document, InputColumns(leaf->rel), table);
	if (!document->standalone)
		return;

	count =
		PruneShards(table, BindParams(leaf->quals, document->values), &shards);
	if (count == list_length(table->leaves))
		return;
	BeginJsonArray(json, "shards");
	for (int i = 0; i < count; i++)
		WriteJsonInteger(json, NULL, shards[i]);
	EndJsonArray(json);
}

/* The scheduler needs only a fragment's leaves; its SQL says the rest. */
static void
WriteOperators(Document *document, const Fragment *fragment)
{
	JsonWriter *json = &document->json;

	BeginJsonObject(json, "root");
	WriteJsonString(json, "op", fragment->leaves ? "other" : "values");
	if (fragment->leaves != NIL)
		BeginJsonArray(json, "inputs");
	foreach_ptr(FragmentLeaf, leaf, fragment->leaves)
	{
		BeginJsonObject(json, NULL);
		WriteJsonInteger(json, "id", leaf->id);
		if (leaf->type == NULL)
			WriteScan(document, leaf);
		else
		{
			WriteJsonString(json, "op", "exchange");
			WriteJsonString(json, "type", leaf->type);
			BeginJsonArray(json, "from");
			WriteJsonInteger(json, NULL, leaf->sender);
			EndJsonArray(json);
		}
		EndJsonObject(json);
	}
	if (fragment->leaves != NIL)
		EndJsonArray(json);
	EndJsonObject(json);
}

static const char *
Partitioning(const Rel *rel)
{
	if (IsSingle(rel))
		return "coordinator";
	if (rel->spread.bucket_map == NULL)
		return "source";
	return strcmp(rel->spread.bucket_map, HASH_PARTITIONS) == 0 ? "hash"
																: "bucketed";
}

/* Names each rule that placed an operator of the fragment, once. */
static void
NameRules(const Rel *rel, StringInfo label)
{
	check_stack_depth();
	if (rel == NULL || rel->kind == REL_EXCHANGE)
		return;
	NameRules(rel->left, label);
	NameRules(rel->right, label);
	if (rel->rule != NULL && strstr(label->data, rel->rule) == NULL)
		appendStringInfo(label, "%s%s", label->len ? ", " : "", rel->rule);
}

/*
 * Exchanged rows have no statistics, and a nested loop over many is ruinous.
 * Over few it does no harm, and lets them probe a shard's index.
 */
static void
WriteSettings(JsonWriter *json, const Fragment *fragment)
{
	double most = 0;
	bool   scans = false;

	foreach_ptr(FragmentLeaf, leaf, fragment->leaves)
	{
		const Rel *input = leaf->rel;
		int		   readers =
			   input->spread.kind == SPREAD_HASHED ? input->spread.instances : 1;

		if (leaf->type != NULL)
			most = Max(most, input->rows / readers);
		else
			scans = true;
	}
	BeginJsonObject(json, "settings");
	WriteJsonString(json, "search_path", "pg_catalog");
	if (scans && most > 0 && most <= MAX_LOOPED_ROWS)
		WriteJsonString(json, "enable_nestloop", "on");
	EndJsonObject(json);
}

static void
WriteFragment(Document *document, const Fragment *fragment)
{
	JsonWriter *json = &document->json;
	StringInfo	label = makeStringInfo();
	Query	   *query = fragment->query;

	BeginJsonObject(json, NULL);
	WriteJsonInteger(json, "id", fragment->id);
	WriteJsonString(json, "partitioning", Partitioning(fragment->rel));
	NameRules(fragment->rel, label);
	WriteKnownString(json, "label", label->len ? label->data : NULL);
	WriteOperators(document, fragment);
	if (document->standalone)
		query = BindParams(query, document->values);
	if (document->standalone || !IsSingle(fragment->rel))
		WriteJsonString(json, "sql", QuerySql(query));
	if (!IsSingle(fragment->rel))
		WriteSettings(json, fragment);
	if (fragment->id > 0)
		WriteColumns(document, fragment->outputs, NULL);
	if (fragment->hash_by != NIL)
	{
		BeginJsonArray(json, "hash_by");
		foreach_int(column, fragment->hash_by)
			WriteJsonString(json, NULL,
							GetColumn(document->algebra, column)->name);
		EndJsonArray(json);
	}
	EndJsonObject(json);
}

static Jsonb *
WriteDocument(Document document, List *fragments)
{
	int level = BeginPortableText();

	BeginJsonObject(&document.json, NULL);
	BeginJsonArray(&document.json, "fragments");
	foreach_ptr(Fragment, fragment, fragments)
		WriteFragment(&document, fragment);
	EndJsonArray(&document.json);
	EndJsonObject(&document.json);
	AtEOXact_GUC(true, level);
	return FinishJson(&document.json);
}

Jsonb *
PlanForScan(const Fragments *fragments)
{
	List	 *all = fragments->fragments;
	Fragment *root = linitial(all);

	if (list_length(all) == 2 && list_length(root->leaves) == 1 &&
		!IsSingle(((Fragment *) lsecond(all))->rel))
		all = list_copy_tail(all, 1);
	return WriteDocument((Document){.algebra = fragments->algebra}, all);
}

Jsonb *
PlanForCaller(Fragments *fragments)
{
	Document document = {.algebra = fragments->algebra, .standalone = true};

	foreach_ptr(Node, param, fragments->params)
		document.values =
			lappend(document.values,
					evaluate_expr(expression_planner((Expr *) param),
								  exprType(param), -1, exprCollation(param)));
	return WriteDocument(document, fragments->fragments);
}
