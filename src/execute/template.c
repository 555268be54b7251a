/*
 * template.c
 *	  Finding the placeholders of a query, and putting tables in their place.
 *
 * PostgreSQL's own lexer reads the query, so literals, quoted names and
 * comments end exactly where they will on the node.  Outside those, SQL has no
 * use for a brace.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "parser/scanner.h"
#include "parser/scansup.h"
#include "utils/varlena.h"

#include "execute/template.h"

typedef struct Lexer
{
	const char		  *query;
	int				   base; /* the offset that the scanner started from */
	core_yyscan_t	   scanner;
	core_yy_extra_type extra;
	int				   token;	 /* the current one; 0 at the end */
	int				   offset;	 /* where it starts in the query */
	int				   previous; /* the token before it */
	int				   previous_offset;
} Lexer;

static void
NextToken(Lexer *lexer)
{
	core_YYSTYPE value;
	YYLTYPE		 location;

	CHECK_FOR_INTERRUPTS();
	lexer->previous = lexer->token;
	lexer->previous_offset = lexer->offset;
	lexer->token = core_yylex(&value, &location, lexer->scanner);
	lexer->offset = lexer->base + location;
}

static void
StartLexer(Lexer *lexer, int offset)
{
	lexer->base = offset;
	lexer->scanner = scanner_init(lexer->query + offset, &lexer->extra,
								  &ScanKeywords, ScanKeywordTokens);
	lexer->extra.standard_conforming_strings = true;
	NextToken(lexer);
}

/* Make the position of a lexer's error one in the query, not in the call. */
static void
PointIntoQuery(void *arg)
{
	const Lexer *lexer = arg;
	int			 position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(lexer->query + lexer->base);
	}
}

static bool
IsKeyword(int token, const char *word)
{
	return token == ScanKeywordTokens[ScanKeywordLookup(word, &ScanKeywords)];
}

/* Would the current token, coming after a table, give it an alias? */
static bool
StartsAlias(const Lexer *lexer)
{
	unsigned char first;

	if (lexer->token == 0)
		return false;
	for (int i = 0; i < ScanKeywords.num_keywords; i++)
	{
		if (lexer->token == ScanKeywordTokens[i])
			return IsKeyword(lexer->token, "as") ||
				   ScanKeywordCategories[i] == UNRESERVED_KEYWORD ||
				   ScanKeywordCategories[i] == COL_NAME_KEYWORD;
	}
	first = lexer->query[lexer->offset];
	return first == '"' || first == '_' || isalpha(first) ||
		   IS_HIGHBIT_SET(first);
}

static const char *
SkipSpace(const char *c)
{
	while (scanner_isspace(*c))
		c++;
	return c;
}

/* Read "name"} with its quotes doubled.  Returns the brace, or NULL. */
static const char *
ReadQuotedName(const char *c, StringInfo name)
{
	if (*c != '"')
		return NULL;
	for (c++; *c != '\0'; c++)
	{
		if (*c == '"' && *++c != '"')
		{
			c = SkipSpace(c);
			return *c == '}' ? c : NULL;
		}
		appendStringInfoChar(name, *c);
	}
	return NULL;
}

/* Read anything up to the matching brace.  Returns that, or NULL. */
static const char *
ReadPlainName(const char *c, StringInfo name)
{
	resetStringInfo(name);
	for (int depth = 0; *c != '}' || depth > 0; c++)
	{
		if (*c == '\0')
			return NULL;
		depth += (*c == '{') - (*c == '}');
		appendStringInfoChar(name, *c);
	}
	while (name->len > 0 && scanner_isspace(name->data[name->len - 1]))
		name->data[--name->len] = '\0';
	return c;
}

static Placeholder *
ReadPlaceholder(const char *query, int start)
{
	Placeholder	  *placeholder = palloc0(sizeof(Placeholder));
	const char	  *first = SkipSpace(query + start + 1);
	const char	  *brace;
	StringInfoData name;

	initStringInfo(&name);
	brace = ReadQuotedName(first, &name);
	placeholder->quoted = brace != NULL;
	if (brace == NULL)
		brace = ReadPlainName(first, &name);
	if (brace == NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("placeholder has no closing brace"),
				internalerrquery(query + start), internalerrposition(1));

	placeholder->start = start;
	placeholder->end = brace + 1 - query;
	placeholder->name = name.data;
	return placeholder;
}

/* Reads the placeholder at the current token, and the token that follows it. */
static Placeholder *
TakePlaceholder(Lexer *lexer)
{
	Placeholder *placeholder = ReadPlaceholder(lexer->query, lexer->offset);
	int			 before = lexer->previous;
	int			 before_offset = lexer->previous_offset;

	/* The name need not be SQL, so the lexer must not see it. */
	scanner_finish(lexer->scanner);
	StartLexer(lexer, placeholder->end);

	if (lexer->token == '.')
		placeholder->use = PLACEHOLDER_QUALIFIER;
	else if (IsKeyword(before, "table"))
	{
		placeholder->use = PLACEHOLDER_COMMAND;
		placeholder->start = before_offset;
	}
	else if (StartsAlias(lexer) || IsKeyword(before, "truncate"))
		placeholder->use = PLACEHOLDER_TABLE;
	else
		placeholder->use = PLACEHOLDER_ALIASED;
	return placeholder;
}

Template *
ReadTemplate(const char *text)
{
	Template *template = palloc0(sizeof(Template));
	Lexer				 lexer = {.query = text};
	ErrorContextCallback callback = {.previous = error_context_stack,
									 .callback = PointIntoQuery,
									 .arg = &lexer};
	int					 depth = 0;

	template->text = text;
	template->nests = true;
	error_context_stack = &callback;
	StartLexer(&lexer, 0);
	while (lexer.token != 0)
	{
		depth += (lexer.token == '(') - (lexer.token == ')');
		if (depth < 0 || (lexer.previous == ';' && lexer.token != ';'))
			template->nests = false;
		if (lexer.token == ';' && lexer.previous != ';')
			template->length = lexer.offset;
		if (text[lexer.offset] == '$' &&
			isdigit((unsigned char) text[lexer.offset + 1]))
			template->parameters =
				lappend_int(template->parameters, lexer.offset);

		if (lexer.token != '{')
			NextToken(&lexer);
		else if (list_length(template->placeholders) < MAX_PLACEHOLDERS)
			template->placeholders =
				lappend(template->placeholders, TakePlaceholder(&lexer));
		else
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("query has more than %d placeholders",
						   MAX_PLACEHOLDERS));
	}
	template->nests &= depth == 0 && lexer.previous != 0;
	if (lexer.previous != ';')
		template->length = (int) strlen(text);
	scanner_finish(lexer.scanner);
	error_context_stack = callback.previous;
	return template;
}

Template *
InlineParameters(Template *template, const char *const *values, int nvalues)
{
	const char	  *copied = template->text;
	StringInfoData sql;
	ListCell	  *cell;

	if (!template->nests)
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("\"sql\" must be one SELECT, with balanced parentheses"));
	if (template->parameters == NIL && copied[template->length] == '\0')
		return template;

	initStringInfo(&sql);
	foreach(cell, template->parameters)
	{
		const char *dollar = template->text + lfirst_int(cell);
		char	   *end;
		long		number = strtol(dollar + 1, &end, 10);

		if (number < 1 || number > nvalues)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
					errmsg("there is no parameter $%ld", number));
		appendBinaryStringInfo(&sql, copied, (int) (dollar - copied));
		appendStringInfo(&sql, "(%s)", values[number - 1]);
		copied = end;
	}
	appendBinaryStringInfo(&sql, copied,
						   (int) (template->text + template->length - copied));
	return ReadTemplate(sql.data);
}

/* Always quoted, since the node's keywords may not be ours. */
void
AppendName(StringInfo sql, const char *name)
{
	appendStringInfoChar(sql, '"');
	for (const char *c = name; *c != '\0'; c++)
	{
		if (*c == '"')
			appendStringInfoChar(sql, '"');
		appendStringInfoChar(sql, *c);
	}
	appendStringInfoChar(sql, '"');
}

static void
AppendPlaceholder(StringInfo sql, const Placeholder *placeholder,
				  const char *table)
{
	switch (placeholder->use)
	{
		case PLACEHOLDER_TABLE:
			appendStringInfoString(sql, table);
			return;
		case PLACEHOLDER_COMMAND:
			if (table[0] != '(')
			{
				appendStringInfo(sql, "TABLE %s", table);
				return;
			}
			appendStringInfo(sql, "SELECT * FROM %s AS ", table);
			break;
		case PLACEHOLDER_ALIASED:
			appendStringInfo(sql, "%s AS ", table);
			break;
		case PLACEHOLDER_QUALIFIER:
			break;
	}
	AppendName(sql, placeholder->name);
}

/*
 * Write the query out with tables[placeholder->table], a quoted name or a
 * subquery, for each placeholder.  Spaces keep it from fusing with a neighbour.
 */
char *
FillTemplate(const Template *template, char *const *tables)
{
	const char	  *query = template->text;
	StringInfoData sql;
	int			   copied = 0;
	ListCell	  *cell;

	initStringInfo(&sql);
	foreach(cell, template->placeholders)
	{
		const Placeholder *placeholder = lfirst(cell);

		appendBinaryStringInfo(&sql, query + copied,
							   placeholder->start - copied);
		if (sql.len > 0 && !scanner_isspace(sql.data[sql.len - 1]))
			appendStringInfoChar(&sql, ' ');
		AppendPlaceholder(&sql, placeholder, tables[placeholder->table]);
		copied = placeholder->end;
		if (query[copied] == '"')
			appendStringInfoChar(&sql, ' ');
	}
	appendStringInfoString(&sql, query + copied);
	return sql.data;
}

/* Quote a shard's path as a table's name.  Returns NULL if it is none. */
char *
QuotePath(const char *path)
{
	char		  *copy = pstrdup(path);
	StringInfoData sql;
	List		  *names;
	ListCell	  *cell;

	if (!SplitIdentifierString(copy, '.', &names) || names == NIL ||
		list_length(names) > 3)
		return NULL;

	initStringInfo(&sql);
	foreach(cell, names)
	{
		if (sql.len > 0)
			appendStringInfoChar(&sql, '.');
		AppendName(&sql, lfirst(cell));
	}
	list_free(names);
	pfree(copy);
	return sql.data;
}
