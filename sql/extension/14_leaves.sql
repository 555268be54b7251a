--
-- The foreign tables beneath a partitioned table.
--

CREATE TYPE scheduler._leaf AS (
	leaf regclass, server text, path text, bucket integer, bucket_count integer, hashed_by regclass);

COMMENT ON TYPE scheduler._leaf IS 'internal: where a leaf of a partitioned table lives, its bucket, and the ancestor that hashes it';

CREATE FUNCTION scheduler._foreign_table(leaf regclass, OUT server text, OUT path text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
	SELECT s.srvname,
		   format('%I.%I', coalesce(o.names ->> 'schema_name', n.nspname), coalesce(o.names ->> 'table_name', c.relname))
	INTO server, path
	FROM pg_class c
	JOIN pg_namespace n ON n.oid = c.relnamespace
	JOIN pg_foreign_table f ON f.ftrelid = c.oid
	JOIN pg_foreign_server s ON s.oid = f.ftserver
	JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
	JOIN pg_proc v ON v.oid = w.fdwvalidator AND v.proname = 'postgres_fdw_validator',
	LATERAL (SELECT jsonb_object_agg(option_name, option_value) FROM pg_options_to_table(f.ftoptions)) o(names)
	WHERE c.oid = leaf;
END
$$;

COMMENT ON FUNCTION scheduler._foreign_table IS 'internal: where a foreign table of postgres_fdw has its rows; nulls for any other table';

-- Catalogs that have just grown have no statistics, and joins of them go
-- quadratic.  So each leaf is looked up by itself, through indexes.
CREATE FUNCTION scheduler._leaves(parent regclass) RETURNS SETOF scheduler._leaf
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
	SELECT tree.relid, f.server, f.path, h.bound[2]::integer, h.bound[1]::integer, h.hashed_by
	FROM pg_partition_tree(parent) tree
	LEFT JOIN scheduler._foreign_table(tree.relid) f ON true
	-- The topmost level that is hashed gives the bucket.
	LEFT JOIN LATERAL (
		SELECT * FROM (
			SELECT (SELECT regexp_match(pg_get_expr(relpartbound, 0), '^FOR VALUES WITH \(modulus (\d+), remainder (\d+)')
					FROM pg_class WHERE oid = up.relid) AS bound,
				   (SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = up.relid) AS hashed_by, up.height
			FROM pg_partition_ancestors(tree.relid) WITH ORDINALITY up(relid, height)
			WHERE up.height <= tree.level OFFSET 0) step
		WHERE bound IS NOT NULL ORDER BY height DESC LIMIT 1) h ON true
	WHERE tree.isleaf
$$;

COMMENT ON FUNCTION scheduler._leaves IS 'internal: the leaves of a partitioned table; server and path are null unless postgres_fdw serves it';
