/*
 * hash_sql.c
 *	  PostgreSQL's hash partitioning, as SQL that any node can run.
 *
 * This follows compute_partition_hash_value().  That works on unsigned numbers
 * that wrap, where SQL has signed ones that overflow, and numeric is slow.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "execute/hash_sql.h"

#define SEED ((long long) HASH_PARTITION_SEED)
#define SIGN_BIT "(1::pg_catalog.int8 << 63)"
#define OTHER_BITS "9223372036854775807"

/* What hash_combine64() adds to each key's hash. */
#define INCREMENT ((long long) hash_combine64(0, 0))

static char *HashSql(Oid type, const char *value);

bool
CanHashBy(Oid type)
{
	return OidIsValid(
		lookup_type_cache(getBaseType(type), TYPECACHE_HASH_EXTENDED_PROC)
			->hash_extended_proc);
}

/* The type of an array's elements or of a range's bounds, or InvalidOid. */
static Oid
InnerType(Oid type)
{
	if (type_is_multirange(type))
		type = get_multirange_range(type);
	return type_is_range(type) ? get_range_subtype(type)
							   : get_element_type(type);
}

bool
HashesByLabel(Oid type)
{
	TupleDesc fields;

	check_stack_depth();
	type = getBaseType(type);
	if (OidIsValid(InnerType(type)))
		return HashesByLabel(InnerType(type));
	if (!type_is_rowtype(type))
		return type_is_enum(type);

	fields = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (!field->attisdropped && HashesByLabel(field->atttypid))
			return true;
	}
	return false;
}

/* A record of one field hashes as that field does, but for NULL. */
static char *
RecordHashSql(const char *fields)
{
	return psprintf("pg_catalog.hash_record_extended(ROW(%s), %lld)", fields,
					SEED);
}

static char *
FieldsHashSql(Oid type, const char *value)
{
	TupleDesc	   fields = lookup_rowtype_tupdesc_copy(type, -1);
	StringInfoData hashes;

	initStringInfo(&hashes);
	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (!field->attisdropped)
			appendStringInfo(
				&hashes, "%s%s", hashes.len > 0 ? ", " : "",
				HashSql(field->atttypid,
						psprintf("(%s).%s", value,
								 quote_identifier(NameStr(field->attname)))));
	}
	return RecordHashSql(hashes.data);
}

/* An enum hashes by OID, which differs between servers, so use its label. */
static char *
LabelHashSql(Oid type, const char *value)
{
	Oid inner = InnerType(type);

	if (type_is_enum(type))
		return HashSql(TEXTOID, psprintf("%s::pg_catalog.text", value));
	if (type_is_rowtype(type))
		return FieldsHashSql(type, value);
	if (type_is_array(type))
		return RecordHashSql(psprintf(
			"ARRAY(SELECT %s FROM (SELECT pg_catalog.unnest(%s)) elements(e))",
			HashSql(inner, "e"), value));
	return RecordHashSql(psprintf(
		"%s, %s", HashSql(inner, psprintf("pg_catalog.lower(%s)", value)),
		HashSql(inner, psprintf("pg_catalog.upper(%s)", value))));
}

/* Most hash functions cannot be called on their own type.  These save a ROW. */
static const char *
HashFunction(Oid type)
{
	switch (type)
	{
		case INT2OID:
			return "hashint2extended";
		case INT4OID:
			return "hashint4extended";
		case INT8OID:
			return "hashint8extended";
		case TEXTOID:
		case VARCHAROID:
			return "hashtextextended";
		default:
			return NULL;
	}
}

/* The value's hash, or NULL if it is NULL. */
static char *
HashSql(Oid type, const char *value)
{
	check_stack_depth();
	type = getBaseType(type);
	if (HashFunction(type) != NULL)
		return psprintf("pg_catalog.%s(%s, %lld)", HashFunction(type), value,
						SEED);

	/* IS NOT NULL would look at a composite value's fields. */
	return psprintf("CASE WHEN %s IS DISTINCT FROM NULL THEN %s END", value,
					HashesByLabel(type) ? LabelHashSql(type, value)
										: RecordHashSql(value));
}

static char *
KeyHashSql(const Columns *columns, int key)
{
	const Column *column = &columns->items[key];

	return HashSql(column->type, CollatedSql(column, psprintf("c%d", key + 1)));
}

/* (hash + INCREMENT) mod 2^64 mod m.  A signed sum below 0 lacks one 2^64. */
static char *
OneKeySql(const char *hash, int m)
{
	return psprintf("COALESCE((%s %% %d + %lld + "
					"CASE WHEN %s < -%lld THEN %d ELSE 0 END) %% %d, 0)",
					hash, m, m + INCREMENT % m, hash, INCREMENT,
					(int) ((PG_UINT64_MAX % m + 1) % m), m);
}

/* Numbers of opposite signs cannot overflow; then the sign bit is put right. */
static char *
WrappingSumSql(const char *a, const char *b)
{
	return psprintf("(((%s | " SIGN_BIT ") + (%s & " OTHER_BITS ")) # "
					"(((~%s) # %s) & " SIGN_BIT "))",
					a, b, a, b);
}

/* hash_combine64(), skipping a NULL. */
static char *
CombineSql(const char *sum, const char *hash)
{
	char *shifted = WrappingSumSql(
		psprintf("(%s << 54)", sum),
		psprintf("((%s >> 7) & %lld)", sum, (long long) (PG_UINT64_MAX >> 7)));
	char *increased = WrappingSumSql(hash, psprintf("%lld", INCREMENT));

	return psprintf("COALESCE(%s # %s, %s)", sum,
					WrappingSumSql(increased, shifted), sum);
}

/* OFFSET keeps the planner from copying the expression into each use. */
static char *
AddColumnSql(const char *rows, const char *expression, const char *name)
{
	return psprintf("(SELECT *, %s AS %s FROM %s keyed OFFSET 0)", expression,
					name, rows);
}

char *
HashPartitionSql(const Columns *columns, const int *keys, int nkeys,
				 int npartitions, const char **rows)
{
	char *sum = "0::pg_catalog.int8";

	if (nkeys == 1)
		return OneKeySql(KeyHashSql(columns, keys[0]), npartitions);

	for (int i = 0; i < nkeys; i++)
	{
		char *hash = psprintf("hash%d", i);
		char *combined = CombineSql(sum, hash);

		sum = psprintf("sum%d", i);
		*rows = AddColumnSql(*rows, KeyHashSql(columns, keys[i]), hash);
		*rows = AddColumnSql(*rows, combined, sum);
	}
	return psprintf("((((%s >> 1) & " OTHER_BITS
					") %% %d * 2 + (%s & 1)) %% %d)",
					sum, npartitions, sum, npartitions);
}
