/*
 * column.c
 *	  The columns of a plan, and the form in which their values travel.
 *
 * Values travel in binary arrays, which name their element type by OID and do
 * not nest.  So only built-in scalars travel as themselves, and the others
 * travel as text.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "execute/column.h"
#include "execute/template.h"

/* From 16 on, the parsers of names take a context for soft errors. */
#if PG_VERSION_NUM >= 160000
#define typeStringToTypeName(name) typeStringToTypeName(name, NULL)
#define stringToQualifiedNameList(name) stringToQualifiedNameList(name, NULL)
#endif

/* Is it a built-in type of a fixed size, whose bytes mean the same anywhere? */
static bool
IsPlainScalar(Oid type)
{
	Type		 tuple = typeidType(type);
	Form_pg_type form = (Form_pg_type) GETSTRUCT(tuple);
	bool		 plain = type < FirstGenbkiObjectId && type != NAMEOID &&
				 form->typlen > 0 && OidIsValid(form->typsend) &&
				 OidIsValid(form->typarray) &&
				 strncmp(NameStr(form->typname), "reg", 3) != 0;

	ReleaseSysCache(tuple);
	return plain;
}

static Column
MakeColumn(const char *name, Oid declared, int32 typmod)
{
	Oid	 type = getBaseTypeAndTypmod(declared, &typmod);
	bool binary = type == NUMERICOID || type == BYTEAOID || IsPlainScalar(type);
	bool string = type == VARCHAROID || type == BPCHAROID;

	if (get_typtype(type) == TYPTYPE_PSEUDO)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" has pseudo-type %s", name,
					   format_type_be(type)));
	return (Column){.name = name,
					.type = type,
					.wire_type = binary || string ? type : TEXTOID,
					.binary = binary,
					.width = binary && get_typlen(type) > 0 ? get_typlen(type)
							 : binary || string
								 ? type_maximum_size(type, typmod)
								 : -1};
}

Columns *
TextColumns(int count)
{
	Columns *columns =
		palloc0(offsetof(Columns, items) + sizeof(Column) * count);

	columns->count = count;
	return columns;
}

/* As with regtype, digits are an OID, which needs no right to a schema. */
static Oid
LookUpType(const char *name, int32 *typmod)
{
	Oid type;

	if (name[0] == '\0' || name[strspn(name, "0123456789")] != '\0')
	{
		typenameTypeIdAndMod(NULL, typeStringToTypeName(name), &type, typmod);
		return type;
	}
	type = DatumGetObjectId(DirectFunctionCall1(oidin, CStringGetDatum(name)));
	if (!get_typisdefined(type))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("type with OID %u does not exist", type));
	*typmod = -1;
	return type;
}

Columns *
ResolveColumns(const PlanColumn *columns, int count)
{
	Columns *resolved = TextColumns(count);

	for (int i = 0; i < count; i++)
	{
		Column *column = &resolved->items[i];
		int32	typmod;
		Oid		type = LookUpType(columns[i].type, &typmod);

		*column = MakeColumn(columns[i].name, type, typmod);
		if (columns[i].collation == NULL)
			continue;
		if (!type_is_collatable(column->type))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" of type %s cannot have a collation",
						   column->name, format_type_be(column->type)));
		column->collation = get_collation_oid(
			stringToQualifiedNameList(columns[i].collation), false);
	}
	return resolved;
}

Columns *
ColumnsOfTuples(TupleDesc tuples)
{
	Columns *columns = TextColumns(tuples->natts);

	for (int i = 0; i < tuples->natts; i++)
		columns->items[i] =
			MakeColumn(NameStr(TupleDescAttr(tuples, i)->attname),
					   TupleDescAttr(tuples, i)->atttypid, -1);
	return columns;
}

TupleDesc
TuplesOfColumns(const Columns *columns)
{
	TupleDesc tuples = CreateTemplateTupleDesc(columns->count);

	for (int i = 0; i < columns->count; i++)
	{
		const Column *column = &columns->items[i];

		TupleDescInitEntry(tuples, i + 1, column->name, column->type, -1, 0);
		if (OidIsValid(column->collation))
			TupleDescInitEntryCollation(tuples, i + 1, column->collation);
	}
	return tuples;
}

char *
TypeSql(Oid type)
{
	return format_type_extended(
		type, -1, FORMAT_TYPE_FORCE_QUALIFY | FORMAT_TYPE_TYPEMOD_GIVEN);
}

const char *
CollatedSql(const Column *column, const char *value)
{
	HeapTuple		  tuple;
	Form_pg_collation form;
	char			 *name;

	if (!OidIsValid(column->collation))
		return value;
	tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(column->collation));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", column->collation);
	form = (Form_pg_collation) GETSTRUCT(tuple);
	name = quote_qualified_identifier(get_namespace_name(form->collnamespace),
									  NameStr(form->collname));
	ReleaseSysCache(tuple);
	return psprintf("(%s COLLATE %s)", value, name);
}

char *
EmptyRowsSql(const Columns *columns)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "(SELECT");
	for (int i = 0; i < columns->count; i++)
	{
		const Column *column = &columns->items[i];

		appendStringInfo(
			&sql, "%s %s AS ", i > 0 ? "," : "",
			CollatedSql(column, psprintf("NULL::%s", TypeSql(column->type))));
		AppendName(&sql, column->name);
	}
	appendStringInfoString(&sql, " WHERE false)");
	return sql.data;
}

/* Other styles round floats, or abbreviate time zones ambiguously. */
bool
TextIsExact(void)
{
	return DateStyle == USE_ISO_DATES && extra_float_digits > 0;
}

/*
 * The value as text that reads back the same.  The rest of the query must see
 * the caller's settings, so inexact ones are changed for this cast alone.
 */
char *
ExactTextSql(const char *value)
{
	if (TextIsExact())
		return psprintf("%s::pg_catalog.text", value);
	return psprintf(
		"(ARRAY[pg_catalog.set_config('DateStyle', 'ISO', true), "
		"pg_catalog.set_config('extra_float_digits', '3', true), "
		"%s::pg_catalog.text, "
		"pg_catalog.set_config('DateStyle', %s, true), "
		"pg_catalog.set_config('extra_float_digits', '%d', true)])[3]",
		value, quote_literal_cstr(GetConfigOption("DateStyle", false, false)),
		extra_float_digits);
}

const char *
SentSql(const Column *column, const char *value)
{
	return column->wire_type == column->type ? value : ExactTextSql(value);
}

const char *
ReceivedSql(const Column *column, const char *sent)
{
	if (column->wire_type != column->type)
		sent = psprintf("%s::%s", sent, TypeSql(column->type));
	return CollatedSql(column, sent);
}

static char *
ExactText(Oid type, Datum value)
{
	int	  level = NewGUCNestLevel();
	Oid	  function;
	bool  is_varlena;
	char *text;

	if (!TextIsExact())
	{
		set_config_option("DateStyle", "ISO", PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
		set_config_option("extra_float_digits", "3", PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	}
	getTypeOutputInfo(type, &function, &is_varlena);
	text = OidOutputFunctionCall(function, value);
	AtEOXact_GUC(true, level);
	return text;
}

char *
ParameterLiteral(Oid type, Datum value, bool isnull)
{
	return psprintf(
		"%s::%s", isnull ? "NULL" : quote_literal_cstr(ExactText(type, value)),
		TypeSql(getBaseType(type)));
}
