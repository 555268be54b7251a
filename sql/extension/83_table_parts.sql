--
-- Taking a table's definition apart, and putting it together elsewhere.
--

CREATE TYPE scheduler._part AS (kind text, name text, definition text);

COMMENT ON TYPE scheduler._part IS 'internal: a column, index or other part of a table''s definition';

-- Nodes run nothing of ours, so this is a query that any server can answer.  It
-- needs pg_catalog alone as the search_path, so that names come out in full.
-- The answer is a JSON array of parts, in the order that they can be made in.
CREATE FUNCTION scheduler._parts_query(path text) RETURNS text LANGUAGE sql STABLE
RETURN pg_catalog.replace($query$
	WITH t AS (SELECT c.*, c.oid::regclass AS path FROM pg_class c WHERE c.oid = to_regclass(:path)),
	columns AS (
		SELECT a.*, pg_get_expr(d.adbin, d.adrelid) AS expression
		FROM t JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
		LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (t.oid, a.attnum)),
	constraints AS (SELECT c.* FROM t JOIN pg_constraint c ON c.conrelid = t.oid AND c.contype IN ('c', 'p', 'u', 'x', 'f')),
	indexes AS (
		SELECT i.*, c.relname FROM t JOIN pg_index i ON i.indrelid = t.oid JOIN pg_class c ON c.oid = i.indexrelid
		WHERE i.indisvalid AND i.indexrelid NOT IN (SELECT conindid FROM constraints WHERE contype <> 'f')),
	triggers AS (SELECT g.* FROM t JOIN pg_trigger g ON g.tgrelid = t.oid AND NOT g.tgisinternal),
	dependents AS (
		SELECT DISTINCT d.classid, d.objid, d.objsubid, d.deptype, v.oid AS view_id
		FROM t JOIN pg_type y ON y.oid = t.reltype
		JOIN pg_depend d ON (d.refclassid, d.refobjid) IN (
			('pg_class'::regclass, t.oid), ('pg_type'::regclass, y.oid), ('pg_type'::regclass, y.typarray))
		LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid AND r.rulename = '_RETURN'
		LEFT JOIN pg_class v ON v.oid = r.ev_class AND v.relkind = 'v'
		WHERE d.deptype <> 'i'),
	sequences AS (
		SELECT s.* FROM columns a
		JOIN pg_class s ON s.oid = pg_get_serial_sequence(a.attrelid::regclass::text, a.attname)::regclass
		WHERE a.attidentity <> ''),
	roles AS (
		SELECT oid, CASE rolname WHEN current_user THEN 'CURRENT_USER' ELSE quote_ident(rolname) END AS name FROM pg_roles
		UNION ALL SELECT 0, 'PUBLIC'),
	parts(step, number, kind, name, definition) AS (
		SELECT 1, attnum::bigint, CASE attgenerated WHEN '' THEN 'column' ELSE 'generated column' END, attname::text,
			   concat_ws(' ', format_type(atttypid, atttypmod),
						 'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
						 'GENERATED ALWAYS AS (' || expression || ')' || CASE attgenerated WHEN 's' THEN ' STORED' WHEN 'v' THEN '' END,
						 CASE WHEN attnotnull THEN 'NOT NULL' END)
		FROM columns JOIN pg_type y ON y.oid = atttypid
		UNION ALL
		SELECT 2, attnum, kind, attname, format('ALTER %I %s', attname, change)
		FROM columns JOIN pg_type y ON y.oid = atttypid, LATERAL (VALUES
			('default', CASE attgenerated WHEN '' THEN 'SET DEFAULT ' || expression END),
			('column setting', 'SET STORAGE ' || CASE nullif(attstorage, typstorage)
				WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END),
			('column setting', 'SET COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END),
			('column setting', 'SET STATISTICS ' || nullif(attstattarget, -1)),
			-- Some builds keep options of their own, which another server would refuse.
			('column setting', (SELECT 'SET (' || string_agg(o, ', ') || ')' FROM unnest(attoptions) o WHERE o LIKE 'n_distinct%'))) changes(kind, change)
		WHERE change IS NOT NULL
		UNION ALL
		SELECT 2, 0, 'table setting', option_name, format('SET (%I = %L)', option_name, option_value)
		FROM t, pg_options_to_table(t.reloptions)
		UNION ALL
		SELECT 2, 0, 'table setting', 'replica identity', 'REPLICA IDENTITY FULL' FROM t WHERE relreplident = 'f'
		UNION ALL
		SELECT 3, c.oid::bigint, CASE WHEN contype = 'c' THEN 'check' WHEN contype <> 'f' THEN 'constraint'
									WHEN confrelid = conrelid THEN 'inner key' ELSE 'foreign key' END,
			   conname,
			   -- A key that refers to its own table becomes a format, with the table left open.
			   CASE confrelid WHEN conrelid THEN replace(replace(pg_get_constraintdef(c.oid), '%', '%%'),
														 format(') REFERENCES %s(', replace(path::text, '%', '%%')), ') REFERENCES %s(')
					ELSE pg_get_constraintdef(c.oid) END
		FROM t, constraints c
		UNION ALL
		SELECT 3, indexrelid::bigint, kind, i.relname,
			   substr(pg_get_indexdef(indexrelid), length(format('CREATE %s %I ON %s%s ', kind, i.relname,
																 CASE t.relkind WHEN 'p' THEN 'ONLY ' END, t.path)) + 1)
		FROM t, indexes i, LATERAL (SELECT CASE WHEN indisunique THEN 'unique index' ELSE 'index' END) k(kind)
		UNION ALL
		SELECT 5, 0, * FROM (
			SELECT CASE contype WHEN 'c' THEN 'check comment' ELSE 'constraint comment' END, conname::text,
				   obj_description(oid, 'pg_constraint') FROM constraints
			UNION ALL
			SELECT 'index comment', relname, obj_description(indexrelid, 'pg_class') FROM indexes) comments
		UNION ALL
		-- Statements name the table, so they serve only one that takes its name.
		SELECT 6, 0, 'statement', NULL, statement FROM t, LATERAL (
			SELECT format('COMMENT ON TABLE %s IS %L', path, description)
			FROM obj_description(t.oid, 'pg_class') description WHERE description IS NOT NULL
			UNION ALL
			SELECT format('COMMENT ON COLUMN %s.%I IS %L', path, attname, description)
			FROM columns, col_description(t.oid, attnum) description WHERE description IS NOT NULL
			UNION ALL
			SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', path) WHERE relrowsecurity
			UNION ALL
			SELECT format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', path) WHERE relforcerowsecurity
			UNION ALL
			SELECT pg_get_statisticsobjdef(s.oid) FROM pg_statistic_ext s WHERE s.stxrelid = t.oid
			UNION ALL
			SELECT format('%s; ALTER TABLE %s %s TRIGGER %I; COMMENT ON TRIGGER %4$I ON %2$s IS %5$L', pg_get_triggerdef(g.oid), path,
						  CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE' END,
						  tgname, obj_description(g.oid, 'pg_trigger'))
			FROM triggers g
			UNION ALL
			SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s %s %s; COMMENT ON POLICY %1$I ON %2$s IS %8$L', polname, path,
						  CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
						  CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
						  (SELECT string_agg(name, ', ') FROM roles WHERE oid = ANY (polroles)),
						  'USING (' || pg_get_expr(polqual, polrelid) || ')', 'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')',
						  obj_description(p.oid, 'pg_policy'))
			FROM pg_policy p WHERE polrelid = t.oid) statements(statement)
		UNION ALL
		SELECT 7, 0, 'statement', NULL, format('ALTER TABLE %s OWNER TO %s', path, name) FROM t JOIN roles r ON r.oid = relowner
		UNION ALL
		SELECT 8, 0, 'statement', NULL, format('REVOKE ALL ON %s FROM %s', path, name)
		FROM t JOIN roles r ON r.oid = relowner WHERE relacl IS NOT NULL
		UNION ALL
		SELECT 9, e.ordinality, 'statement', NULL,
			   format('GRANT %s %s ON %s TO %s %s', privilege_type, '(' || quote_ident(attname) || ')', target::regclass, name,
					  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
		FROM (SELECT oid, NULL::name, relacl FROM t UNION ALL SELECT attrelid, attname, attacl FROM columns
			  UNION ALL SELECT oid, NULL, relacl FROM sequences) acls(target, attname, acl),
			 aclexplode(acl) WITH ORDINALITY e JOIN roles r ON r.oid = e.grantee
		UNION ALL
		SELECT 0, v.oid::bigint, 'view', v.oid::regclass::text,
			   concat('WITH (' || array_to_string(v.reloptions, ', ') || ')', ' AS ', pg_get_viewdef(v.oid))
		FROM pg_class v WHERE v.oid IN (SELECT view_id FROM dependents)
		UNION ALL
		-- Whatever else depends on the table would be lost with it, or left behind.
		-- A constraint goes by the name of its own table.
		SELECT 0, 0, 'dependent', k.conrelid::regclass::text, pg_describe_object(classid, objid, objsubid)
		FROM t, dependents d
		LEFT JOIN pg_constraint k ON classid = 'pg_constraint'::regclass AND k.oid = objid
		WHERE view_id IS NULL AND NOT CASE classid
			WHEN 'pg_class'::regclass THEN deptype = 'a'
			WHEN 'pg_statistic_ext'::regclass THEN true
			WHEN 'pg_attrdef'::regclass THEN EXISTS (SELECT FROM pg_attrdef WHERE oid = objid AND adrelid = t.oid)
			WHEN 'pg_constraint'::regclass THEN k.conrelid = t.oid
			WHEN 'pg_trigger'::regclass THEN EXISTS (SELECT FROM pg_trigger WHERE oid = objid AND tgrelid = t.oid)
			WHEN 'pg_policy'::regclass THEN EXISTS (SELECT FROM pg_policy WHERE oid = objid AND polrelid = t.oid)
			ELSE false END)
	SELECT json_agg(json_build_object('kind', kind, 'name', name, 'definition', definition)
					ORDER BY CASE WHEN kind LIKE '% key' THEN 4 ELSE step END, number, name, definition)
	FROM parts WHERE definition IS NOT NULL
$query$, ':path', pg_catalog.quote_literal(path));

CREATE FUNCTION scheduler._read_parts(answer text) RETURNS scheduler._part[] LANGUAGE sql STABLE STRICT
RETURN ARRAY(SELECT p FROM pg_catalog.json_populate_recordset(NULL::scheduler._part, answer::json) p);

CREATE FUNCTION scheduler._local_parts(source regclass) RETURNS scheduler._part[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off
SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 SET quote_all_identifiers = off AS $$
DECLARE
	answer text;
BEGIN
	EXECUTE scheduler._parts_query(source::text) INTO answer;
	RETURN scheduler._read_parts(answer);
END
$$;

CREATE FUNCTION scheduler._remote_parts(server text, path text) RETURNS scheduler._part[] LANGUAGE sql
RETURN scheduler._read_parts(scheduler._on_node(server, scheduler._parts_query(path)));

COMMENT ON FUNCTION scheduler._parts_query IS 'internal: a query for the parts of a table''s definition';
COMMENT ON FUNCTION scheduler._read_parts IS 'internal: the parts in an answer to that query';
COMMENT ON FUNCTION scheduler._local_parts IS 'internal: the parts of a table in this database';
COMMENT ON FUNCTION scheduler._remote_parts IS 'internal: the parts of a table on a node, or null if there is no such table';

CREATE FUNCTION scheduler._create_table(path text, parts scheduler._part[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	-- CREATE SCHEMA IF NOT EXISTS would need the privilege even if it does.
	SELECT format('DO %L; CREATE TABLE %s (%s)',
				  format('BEGIN IF to_regnamespace(%L) IS NULL THEN CREATE SCHEMA %1$s; END IF; END', quote_ident((parse_ident(path))[1])),
				  path, string_agg(format('%I %s', name, definition), ', ' ORDER BY ordinality))
	FROM unnest(parts) WITH ORDINALITY WHERE kind IN ('column', 'generated column')
$$;

-- Names of indexes must differ between the shards in a schema, hence the suffix.
CREATE FUNCTION scheduler._add_parts(path text, parts scheduler._part[], kinds text[], suffix text DEFAULT '') RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT coalesce(string_agg(CASE
		WHEN kind = 'statement' THEN definition
		WHEN kind = 'view' THEN format('CREATE OR REPLACE VIEW %s %s', name, definition)
		WHEN kind IN ('default', 'column setting', 'table setting') THEN format('ALTER TABLE %s %s', path, definition)
		WHEN kind IN ('index', 'unique index') THEN format('CREATE %s %I ON %s %s', kind, new_name, path, definition)
		WHEN kind = 'index comment' THEN format('COMMENT ON INDEX %I.%I IS %L', (parse_ident(path))[1], new_name, definition)
		WHEN kind LIKE '% comment' THEN format('COMMENT ON CONSTRAINT %I ON %s IS %L', new_name, path, definition)
		ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s', path, new_name,
					CASE kind WHEN 'inner key' THEN format(definition, path) ELSE definition END)
		END || ';', E'\n' ORDER BY ordinality), '')
	FROM unnest(parts) WITH ORDINALITY,
		 LATERAL (SELECT CASE WHEN kind LIKE 'check%' THEN name ELSE scheduler._suffixed(name, suffix) END) n(new_name)
	WHERE kind = ANY (kinds) AND definition IS NOT NULL
$$;

CREATE FUNCTION scheduler._shard_kinds() RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN '{check, constraint, index, "unique index", "inner key", "constraint comment", "index comment"}'::text[];

CREATE FUNCTION scheduler._column_list(parts scheduler._part[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT string_agg(quote_ident(name), ', ' ORDER BY ordinality) FROM unnest(parts) WITH ORDINALITY WHERE kind = 'column'
$$;

COMMENT ON FUNCTION scheduler._create_table IS 'internal: the statements that create a table with just the columns among some parts';
COMMENT ON FUNCTION scheduler._add_parts IS 'internal: the statements that give a table the parts of some kinds';
COMMENT ON FUNCTION scheduler._shard_kinds IS 'internal: the kinds of index and constraint that a shard keeps by itself';
COMMENT ON FUNCTION scheduler._column_list IS 'internal: the columns among some parts that are not generated';

--
-- Columns and keys, as a shard has them
--

CREATE FUNCTION scheduler._name_on_node(leaf regclass, column_name text) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT coalesce((SELECT option_value FROM pg_attribute, pg_options_to_table(attfdwoptions)
					 WHERE attrelid = leaf AND attname = column_name::name AND option_name = 'column_name'), column_name)
$$;

-- Enums and the like hash by OIDs, which differ between servers.
CREATE FUNCTION scheduler._hashes_anywhere(key_type regtype) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH RECURSIVE within(id) AS (
		SELECT key_type::oid
		UNION
		SELECT inner_id FROM within JOIN pg_type y ON y.oid = id, LATERAL (
			VALUES (typbasetype), (typelem)
			UNION ALL SELECT rngsubtype FROM pg_range WHERE id IN (rngtypid, rngmultitypid)
			UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid) inside(inner_id))
	SELECT NOT bool_or(typtype = 'e' OR typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^reg|^aclitem$|^(oid|int2)vector$')
	FROM within JOIN pg_type y ON y.oid = id
$$;

-- PostgreSQL's satisfies_hash_partition needs the parent, which a node lacks.
-- A row's hash is its key's plus a constant, as an unsigned number.  An array of
-- one element hashes to that element's hash plus 31, whatever the type.
CREATE FUNCTION scheduler._in_bucket(shard scheduler._leaf) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('CASE WHEN pg_catalog.num_nulls(%I) = 1 THEN 0 ELSE %s END = %s', key,
				  CASE wrapped WHEN 0 THEN format('((%s & %s) + %s) %% %s', hash, modulus - 1, constant % modulus, modulus)
					   ELSE format('(%s %% %s + CASE WHEN %1$s < -%3$s THEN %4$s ELSE %5$s END) %% %2$s', hash, modulus, constant,
								   modulus + constant % modulus + wrapped, modulus + constant % modulus) END,
				  shard.bucket)
	FROM scheduler._hashing(shard.hashed_by) h
	JOIN pg_attribute a ON a.attrelid = shard.leaf AND ARRAY[a.attname::text] = h.key_columns COLLATE "C"
	JOIN pg_type y ON y.oid = a.atttypid,
	LATERAL (SELECT scheduler._name_on_node(shard.leaf, a.attname) AS key, shard.bucket_count AS modulus,
					y.typelem <> 0 AND y.typlen = -1 AS is_array) facts,
	LATERAL (SELECT format('pg_catalog.hash_array_extended(%s, 8816678312871386365)',
						   format(CASE WHEN is_array THEN '%I' ELSE 'ARRAY[%I]' END, key)) AS hash,
					5305509591434766563 - CASE WHEN is_array THEN 0 ELSE 31 END AS constant,
					(18446744073709551616 % modulus)::integer AS wrapped) terms
	WHERE (SELECT scheduler._hashes_anywhere(a.atttypid))
$$;

CREATE FUNCTION scheduler._bucket_check_name() RETURNS text LANGUAGE sql IMMUTABLE RETURN 'row_stays_in_its_bucket';

-- Without it, an UPDATE of the key would strand the row where no lookup finds it.
CREATE FUNCTION scheduler._bucket_check(shard scheduler._leaf) RETURNS scheduler._part LANGUAGE sql STABLE
RETURN ROW('check', scheduler._bucket_check_name(), 'CHECK (' || scheduler._in_bucket(shard) || ')')::scheduler._part;

COMMENT ON FUNCTION scheduler._name_on_node IS 'internal: what a foreign table''s column is called in its shard';
COMMENT ON FUNCTION scheduler._hashes_anywhere IS 'internal: whether a type''s values hash alike on every server';
COMMENT ON FUNCTION scheduler._in_bucket IS 'internal: a condition true of the rows that belong in a shard; null unless the key is one column that a node can hash';
COMMENT ON FUNCTION scheduler._bucket_check IS 'internal: that condition as a constraint';
COMMENT ON FUNCTION scheduler._bucket_check_name IS 'internal: the name of that constraint';

CREATE FUNCTION scheduler._refuse(action text, obstacles text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF cardinality(obstacles) > 0 THEN
		RAISE feature_not_supported USING MESSAGE = 'cannot ' || action, DETAIL = array_to_string(obstacles, E'\n');
	END IF;
END
$$;

COMMENT ON FUNCTION scheduler._refuse IS 'internal: raises an error that lists the obstacles, if there are any';
