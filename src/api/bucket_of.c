/*
 * bucket_of.c
 *	  The SQL entry point that finds a key's bucket.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

PG_FUNCTION_INFO_V1(scheduler_bucket_of);

/* A row for each column of the relation's hash key, in order. */
static const char key_sql[] =
	"SELECT r.bucket_count, a.atttypid, a.attcollation "
	"FROM scheduler._relation($1) r "
	"CROSS JOIN pg_catalog.unnest(r.hash_key) WITH ORDINALITY k(name, n) "
	"JOIN pg_catalog.pg_attribute a "
	"ON a.attrelid OPERATOR(pg_catalog.=) r.source_table "
	"AND a.attname OPERATOR(pg_catalog.=) k.name "
	"WHERE r.distribution OPERATOR(pg_catalog.=) 'hash' ORDER BY k.n";

static Datum
KeyField(int column, int field)
{
	bool isnull;

	return SPI_getbinval(SPI_tuptable->vals[column], SPI_tuptable->tupdesc,
						 field, &isnull);
}

/* A value of another type is converted through its text. */
static uint64
HashKeyColumn(int column, Datum value, Oid given)
{
	Oid				type = DatumGetObjectId(KeyField(column, 2));
	TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC_FINFO);
	Oid	 function;
	Oid	 parameter;
	bool is_varlena;

	if (given != type)
	{
		char *text;

		getTypeOutputInfo(given, &function, &is_varlena);
		text = OidOutputFunctionCall(function, value);
		getTypeInputInfo(type, &function, &parameter);
		value = OidInputFunctionCall(function, text, parameter, -1);
	}
	return DatumGetUInt64(FunctionCall2Coll(
		&entry->hash_extended_proc_finfo, DatumGetObjectId(KeyField(column, 3)),
		value, UInt64GetDatum(HASH_PARTITION_SEED)));
}

/* Leaves the key's columns in SPI_tuptable. */
static void
LookUpKey(Datum relation, int nvalues)
{
	Oid type = TEXTOID;

	SPI_execute_with_args(key_sql, 1, &type, &relation, NULL, true, 0);
	if (SPI_processed == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the hash key of relation \"%s\" is not known",
					   TextDatumGetCString(relation)),
				errhint("import_partitioned_table() records it."));
	if (SPI_processed != nvalues)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural(
					"the hash key of relation \"%s\" has %d column, not %d",
					"the hash key of relation \"%s\" has %d columns, not %d",
					SPI_processed, TextDatumGetCString(relation),
					(int) SPI_processed, nvalues));
}

/* bucket_of(relation, VARIADIC key) */
Datum
scheduler_bucket_of(PG_FUNCTION_ARGS)
{
	Datum *values;
	Oid	  *types;
	bool  *nulls;
	int count = extract_variadic_args(fcinfo, 1, true, &values, &types, &nulls);
	uint64 hash = 0;
	int32  bucket;

	if (PG_ARGISNULL(0) || count < 0)
		PG_RETURN_NULL();

	SPI_connect();
	LookUpKey(PG_GETARG_DATUM(0), count);
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			hash = hash_combine64(hash, HashKeyColumn(i, values[i], types[i]));
	}
	bucket = (int32) (hash % DatumGetInt32(KeyField(0, 1)));
	SPI_finish();
	PG_RETURN_INT32(bucket);
}
