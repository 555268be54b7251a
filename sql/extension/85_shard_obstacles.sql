--
-- What stands in the way of sharding a table.
--

CREATE FUNCTION scheduler._key_column(source regclass, key text) RETURNS pg_catalog.pg_attribute
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	result pg_attribute;
BEGIN
	-- The name as it is, or else as SQL would write it.
	SELECT * INTO result FROM pg_attribute
	WHERE attrelid = source AND attnum > 0 AND NOT attisdropped
	  AND (attname::text IN (key, lower(btrim(key))) OR '"' || replace(attname, '"', '""') || '"' = btrim(key))
	ORDER BY attname::text = key DESC LIMIT 1;
	IF NOT FOUND THEN
		RAISE undefined_column USING MESSAGE = format('column "%s" of table "%s" does not exist', key, source);
	END IF;
	RETURN result;
END
$$;

CREATE FUNCTION scheduler._key_obstacles(source regclass, key pg_catalog.pg_attribute) RETURNS SETOF text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('Key %I is a generated column.', key.attname) WHERE key.attgenerated <> ''
	UNION ALL
	SELECT format('Key %I has type %s, which hashes differently on each server.', key.attname, key.atttypid::regtype)
	WHERE NOT scheduler._hashes_anywhere(key.atttypid)
	UNION ALL
	-- Rows that conflict must meet in one bucket.
	SELECT format('%s %s does not include the key.', CASE WHEN indisunique THEN 'Unique index' ELSE 'Exclusion constraint' END,
				  indexrelid::regclass)
	FROM pg_index i LEFT JOIN pg_constraint x ON x.conindid = i.indexrelid AND x.contype = 'x'
	WHERE indrelid = source AND (indisunique OR indisexclusion) AND NOT EXISTS (
		SELECT FROM generate_series(0, indnkeyatts - 1) n
		WHERE indkey[n] = key.attnum
		  AND (indcollation[n] = key.attcollation OR indcollation[n] IN (SELECT oid FROM pg_collation WHERE collisdeterministic))
		  AND (NOT indisexclusion OR conexclop[n + 1] IN (SELECT oid FROM pg_operator WHERE oprname = '=')))
	UNION ALL
	SELECT format('Foreign key %I would cross buckets.', conname) FROM pg_constraint
	WHERE conrelid = source AND contype = 'f'
	  AND NOT (confrelid = source AND (key.attnum, key.attnum) IN (SELECT * FROM unnest(conkey, confkey)))
$$;

CREATE FUNCTION scheduler._table_obstacles(source regclass, parts scheduler._part[]) RETURNS SETOF text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('It is %s.', CASE relpersistence WHEN 'u' THEN 'unlogged' ELSE 'temporary' END)
	FROM pg_class WHERE oid = source AND relpersistence <> 'p'
	UNION ALL
	SELECT 'A subscription writes to it.' FROM pg_subscription_rel WHERE srrelid = source
	UNION ALL
	-- One that names the table depends on it, but one of a schema or of all tables does not.
	SELECT format('Publication %I would miss its changes.', pubname) FROM pg_publication p
	WHERE puballtables OR EXISTS (SELECT FROM pg_publication_namespace JOIN pg_class c ON c.relnamespace = pnnspid
								  WHERE pnpubid = p.oid AND c.oid = source)
	UNION ALL
	SELECT format('View %s reads ONLY it, and would find no rows.', name) FROM unnest(parts)
	WHERE kind = 'view' AND definition ~ ('\mONLY ' || regexp_replace(source::text, '\W', '\\\&', 'g') || '(?![\w$"])')
	UNION ALL
	SELECT format('Constraint %I is NO INHERIT.', conname) FROM pg_constraint
	WHERE conrelid = source AND contype IN ('c', 'n') AND connoinherit
	UNION ALL
	SELECT format('Trigger %I %s.', tgname, CASE tgconstraint WHEN 0 THEN 'has a transition table' ELSE 'is a constraint trigger' END)
	FROM pg_trigger WHERE tgrelid = source AND NOT tgisinternal AND (tgconstraint <> 0 OR coalesce(tgoldtable, tgnewtable) IS NOT NULL)
	UNION ALL
	SELECT DISTINCT format('Its constraint %I is needed by %s.', c.conname, pg_describe_object(d.classid, d.objid, 0))
	FROM pg_constraint c JOIN pg_depend d ON d.refclassid = 'pg_constraint'::regclass AND d.refobjid = c.oid AND d.deptype = 'n'
	WHERE c.conrelid = source
$$;

CREATE FUNCTION scheduler._node_obstacles(source regclass, servers text[]) RETURNS SETOF text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	WITH needs AS (
		SELECT DISTINCT what, name FROM pg_attribute, LATERAL (VALUES
			('type', format_type(atttypid, NULL)), ('collation', nullif(attcollation, 0)::regcollation::text),
			('encoding', getdatabaseencoding()::text)) need(what, name)
		WHERE attrelid = source AND attnum > 0 AND NOT attisdropped AND name IS NOT NULL),
	asked AS (SELECT array_agg(DISTINCT server) AS servers FROM unnest(servers) server)
	SELECT format('Server %I lacks %s.', asked.servers[ordinality], answer)
	FROM asked, scheduler._on_nodes(asked.servers, array_fill(format($query$
		SELECT string_agg(what || ' ' || name, ', ' ORDER BY what, name) FROM json_to_recordset(%L) need(what text, name text)
		WHERE CASE what WHEN 'type' THEN to_regtype(name) IS NULL WHEN 'collation' THEN to_regcollation(name) IS NULL
						ELSE getdatabaseencoding() <> name END$query$, (SELECT json_agg(needs) FROM needs)),
		ARRAY[cardinality(asked.servers)])) WITH ORDINALITY
	WHERE answer IS NOT NULL
$$;

COMMENT ON FUNCTION scheduler._key_column IS 'internal: the column that a key names';
COMMENT ON FUNCTION scheduler._key_obstacles IS 'internal: why a table cannot be sharded by a key';
COMMENT ON FUNCTION scheduler._table_obstacles IS 'internal: why a table cannot be sharded by any key';
COMMENT ON FUNCTION scheduler._node_obstacles IS 'internal: what servers lack of a table''s types, collations and encoding';
