--
-- From an ordinary table to a sharded one, and back.
--

CREATE FUNCTION scheduler.load_shards(source regclass, query text) RETURNS bigint
AS 'MODULE_PATHNAME', 'scheduler_load_shards' LANGUAGE c;

CREATE FUNCTION scheduler._fill_shards(parent regclass, query text, source regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'scheduler_fill_shards' LANGUAGE c STRICT;

CREATE FUNCTION scheduler._inherit_statistics(parent regclass, source regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_inherit_statistics' LANGUAGE c STRICT;

CREATE FUNCTION scheduler._gather_shards(servers text[], statements text[], target regclass, source regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_gather_shards' LANGUAGE c STRICT;

COMMENT ON FUNCTION scheduler.load_shards IS 'appends a query''s rows to a sharded table, by COPY to all nodes at once, and returns their number';
COMMENT ON FUNCTION scheduler._fill_shards IS 'internal: load_shards for shards that are not yet committed';
COMMENT ON FUNCTION scheduler._inherit_statistics IS 'internal: gives a partitioned table the statistics of the table that it replaces';
COMMENT ON FUNCTION scheduler._gather_shards IS 'internal: stores in a table what COPY commands on nodes send';

CREATE FUNCTION scheduler._sharded_relation(source regclass) RETURNS scheduler.relations
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	relation scheduler.relations;
BEGIN
	SELECT * INTO relation FROM scheduler.relations WHERE source_table = source ORDER BY relation_id LIMIT 1;
	IF NOT FOUND THEN
		RAISE wrong_object_type USING
			MESSAGE = format('"%s" is not a sharded table', source),
			HINT = 'Shard it with shard_table, or record it with import_partitioned_table.';
	END IF;
	RETURN relation;
END
$$;

-- In the order of buckets, which alternates between nodes.
CREATE FUNCTION scheduler._shards_of(source regclass) RETURNS scheduler._leaf[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	leaves scheduler._leaf[] := ARRAY(SELECT l FROM scheduler._leaves(source) l ORDER BY bucket, path COLLATE "C");
BEGIN
	PERFORM scheduler._refuse(format('reach the shards of table "%s"', source), ARRAY(
		SELECT format('Partition %s is not a foreign table of postgres_fdw.', leaf) FROM unnest(leaves) WHERE server IS NULL));
	RETURN leaves;
END
$$;

COMMENT ON FUNCTION scheduler._sharded_relation IS 'internal: the relation of a table that must be sharded';
COMMENT ON FUNCTION scheduler._shards_of IS 'internal: the leaves of a table, which must all be foreign';

--
-- Where the buckets go: each of these returns a server for each bucket.
--

CREATE FUNCTION scheduler._takes_shards(node scheduler.nodes) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN node.state = 'active' AND node.role = 'storage' AND node.standby_of IS NULL AND node.server IS NOT NULL;

CREATE FUNCTION scheduler._spread_buckets(buckets integer) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	node_count integer := (SELECT count(*) FROM scheduler.nodes n WHERE scheduler._takes_shards(n));
BEGIN
	IF node_count = 0 THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = 'no node can take shards',
			DETAIL = 'That takes an active storage node that has a server and is no standby.',
			HINT = 'Create a foreign server, and name it in add_node.';
	END IF;

	-- At least four for each node, in a number that many cluster sizes divide.
	buckets := coalesce(buckets, least(24 * ceil(node_count / 6.0), 4096));
	RETURN ARRAY(
		SELECT server
		FROM (SELECT n.*, (SELECT count(*) FROM scheduler.replicas p WHERE p.node_id = n.node_id) AS held
			  FROM scheduler.nodes n WHERE scheduler._takes_shards(n) OFFSET 0) takers, generate_series(1, buckets) nth
		ORDER BY (nth - 0.5) / capacity, held, node_id LIMIT buckets);
END
$$;

CREATE FUNCTION scheduler._follow_buckets(model regclass, buckets integer) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	servers text[];
	relation scheduler.relations;
BEGIN
	PERFORM scheduler._lock_table(model, 'ShareUpdateExclusiveLock');
	relation := scheduler._sharded_relation(model);
	servers := ARRAY(SELECT DISTINCT ON (bucket) server FROM unnest(scheduler._shards_of(model)) ORDER BY bucket);
	PERFORM scheduler._refuse(format('colocate with table "%s"', model), ARRAY(
		SELECT 'It is not hashed into buckets that each lie on one server.'
		WHERE cardinality(servers) IS DISTINCT FROM relation.bucket_count
		UNION ALL
		SELECT format('It has %s buckets, not %s.', relation.bucket_count, buckets) WHERE buckets <> relation.bucket_count));
	RETURN servers;
END
$$;

COMMENT ON FUNCTION scheduler._takes_shards IS 'internal: whether new shards may go to a node';
COMMENT ON FUNCTION scheduler._spread_buckets IS 'internal: deals buckets to servers by capacity';
COMMENT ON FUNCTION scheduler._follow_buckets IS 'internal: the servers of a table''s buckets, which then cannot move';

--
-- What stands in the way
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

--
-- Sharding
--

-- The table's own name, unless a namesake in another schema has it.
CREATE FUNCTION scheduler._free_relation_name(source regclass) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	chosen text := (SELECT relname FROM pg_class WHERE oid = source);
BEGIN
	IF EXISTS (SELECT FROM scheduler.relations WHERE name = chosen AND source_table <> source) THEN
		chosen := array_to_string(parse_ident(source::text), '.');
	END IF;
	IF EXISTS (SELECT FROM scheduler.relations WHERE name = chosen AND source_table IS DISTINCT FROM source) THEN
		RAISE duplicate_table USING
			MESSAGE = format('relation "%s" already exists in the scheduler''s catalog', chosen),
			HINT = 'Rename or delete its row in scheduler.relations.';
	END IF;
	RETURN chosen;
END
$$;

CREATE FUNCTION scheduler._add_partitions(parent regclass, servers text[], mark text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	names text[] := parse_ident(parent::text);
	name text;
BEGIN
	FOR bucket IN 0 .. cardinality(servers) - 1 LOOP
		name := scheduler._suffixed(names[2], format('_%s_%s', left(mark, 8), bucket));
		EXECUTE format('CREATE FOREIGN TABLE %I.%I PARTITION OF %s FOR VALUES WITH (MODULUS %s, REMAINDER %s)
						SERVER %I OPTIONS (schema_name %1$L, table_name %2$L)',
					   names[1], name, parent, cardinality(servers), bucket, servers[bucket + 1]);
		PERFORM scheduler._hand_over(format('%I.%I', names[1], name)::regclass, parent);
	END LOOP;
END
$$;

-- Indexes and constraints come after the rows, which is faster.
CREATE FUNCTION scheduler._build_shards(parent regclass, source regclass, parts scheduler._part[], mark text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	shards scheduler._leaf[] := scheduler._shards_of(parent);
	servers text[] := ARRAY(SELECT server FROM unnest(shards));
	row_count bigint;
BEGIN
	PERFORM FROM scheduler._on_nodes(servers, ARRAY(
		SELECT format('%s; %s; %s', scheduler._create_table(path, parts), scheduler._marking(path, mark),
					  scheduler._add_parts(path, parts, '{"column setting", "table setting"}'))
		FROM unnest(shards)));
	row_count := scheduler._fill_shards(parent, format('SELECT %s FROM ONLY %s', scheduler._column_list(parts), source), source);
	PERFORM FROM scheduler._on_nodes(servers, ARRAY(
		SELECT scheduler._add_parts(path, parts || scheduler._bucket_check(s), scheduler._shard_kinds(), scheduler._suffix(path))
		FROM unnest(shards) s));
	RETURN row_count;
END
$$;

COMMENT ON FUNCTION scheduler._free_relation_name IS 'internal: a name for the relation of a table that shard_table makes';
COMMENT ON FUNCTION scheduler._add_partitions IS 'internal: gives a table a foreign partition on each of some servers';
COMMENT ON FUNCTION scheduler._build_shards IS 'internal: creates and fills a table''s shards, and returns the number of rows';

CREATE FUNCTION scheduler.shard_table(source regclass, key text, buckets integer DEFAULT NULL, colocate_with regclass DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on SET quote_all_identifiers = off SET array_nulls = on AS $$
DECLARE
	action text := format('shard table "%s"', source);
	key_column pg_attribute;
	parts scheduler._part[];
	servers text[];
	relation_name text;
	parent regclass;
	mark text;
	row_count bigint;
	id bigint;
BEGIN
	IF source IS NULL OR key IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = '"source" and "key" must not be null';
	ELSIF buckets NOT BETWEEN 1 AND 4096 THEN
		RAISE invalid_parameter_value USING MESSAGE = '"buckets" must be between 1 and 4096';
	ELSIF EXISTS (SELECT FROM scheduler.relations WHERE source_table = source) THEN
		RAISE duplicate_object USING MESSAGE = format('table "%s" is already sharded', source);
	ELSIF (SELECT relkind <> 'r' OR relnamespace = 'pg_catalog'::regnamespace FROM pg_class WHERE oid = source) THEN
		RAISE wrong_object_type USING MESSAGE = format('"%s" is not an ordinary table', source);
	END IF;
	PERFORM scheduler._begin_operation('shard_table');
	PERFORM scheduler._lock_to_replace(source);

	key_column := scheduler._key_column(source, key);
	relation_name := scheduler._free_relation_name(source);
	servers := CASE WHEN colocate_with IS NULL THEN scheduler._spread_buckets(buckets)
					ELSE scheduler._follow_buckets(colocate_with, buckets) END;
	parts := scheduler._local_parts(source);
	PERFORM scheduler._refuse(action, ARRAY(
		SELECT scheduler._replacing_obstacles(source, parts) UNION ALL SELECT scheduler._table_obstacles(source, parts)
		UNION ALL SELECT scheduler._key_obstacles(source, key_column) UNION ALL SELECT scheduler._node_obstacles(source, servers)));

	parent := scheduler._begin_replacing(source, format('PARTITION BY HASH (%I)', key_column.attname));
	PERFORM scheduler._refuse(action, ARRAY(
		SELECT format('Key %I does not hash like the key of table %s.', key_column.attname, colocate_with)
		FROM (SELECT hashed_by FROM scheduler._leaves(colocate_with) LIMIT 1) model
		WHERE (scheduler._hashing(hashed_by)).families <> (scheduler._hashing(parent)).families));
	mark := scheduler._new_mark();
	PERFORM scheduler._add_partitions(parent, servers, mark);
	row_count := scheduler._build_shards(parent, source, parts, mark);
	EXECUTE format('ANALYZE %s', source);
	PERFORM scheduler._inherit_statistics(parent, source);
	PERFORM scheduler._finish_replacing(source, parent, parts);

	id := scheduler.import_partitioned_table(parent, relation_name);
	UPDATE scheduler.relations
	SET colocation_group = CASE WHEN colocate_with IS NULL THEN 'shards_' || left(mark, 8)
								ELSE scheduler._colocation_group((scheduler._sharded_relation(colocate_with)).name) END
	WHERE relation_id = id;
	PERFORM scheduler._commit_nodes();

	-- An empty table will be filled, so its sizes are better left unknown.
	IF row_count > 0 THEN
		PERFORM scheduler.refresh_sizes(relation_name);
	END IF;
	IF EXISTS (SELECT FROM unnest(parts) WHERE kind IN ('constraint', 'unique index')) THEN
		RAISE NOTICE USING
			MESSAGE = format('the unique keys of table "%s" are now kept by its shards', parent),
			DETAIL = 'ON CONFLICT can no longer name a column or a constraint, and no foreign key can refer to the table.';
	END IF;
	RETURN id;
END
$$;

COMMENT ON FUNCTION scheduler.shard_table IS 'replaces an ordinary table by one that is sharded over the nodes, and returns its relation''s id';

--
-- The way back
--

-- What a shard has beyond its parent, under the names that the table would use.
CREATE FUNCTION scheduler._parts_of_shard(shard scheduler._leaf, known scheduler._part[]) RETURNS scheduler._part[]
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT ARRAY(
		SELECT (kind, replace(name, coalesce(scheduler._suffix(shard.path), ''), ''), definition)::scheduler._part
		FROM unnest(scheduler._remote_parts(shard.server, shard.path)) WITH ORDINALITY
		WHERE (kind, name) NOT IN (SELECT k.kind, k.name FROM unnest(known || scheduler._bucket_check(shard)) k WHERE k.name IS NOT NULL)
		ORDER BY ordinality)
$$;

COMMENT ON FUNCTION scheduler._parts_of_shard IS 'internal: the parts that a shard would give back to its table';

CREATE FUNCTION scheduler.unshard_table(source regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on SET quote_all_identifiers = off SET array_nulls = on SET xmloption = content AS $$
DECLARE
	parts scheduler._part[];
	shard_parts scheduler._part[];
	shards scheduler._leaf[];
	successor regclass;
	lost text;
BEGIN
	PERFORM scheduler._begin_operation('unshard_table');
	PERFORM scheduler._sharded_relation(source);
	PERFORM scheduler._check_not_written(source);
	PERFORM scheduler._lock_to_replace(source);

	shards := scheduler._shards_of(source);
	parts := scheduler._local_parts(source);
	PERFORM scheduler._refuse(format('unshard table "%s"', source), ARRAY(SELECT scheduler._replacing_obstacles(source, parts)));
	shard_parts := scheduler._parts_of_shard(shards[1], parts);
	DELETE FROM scheduler.relations WHERE source_table = source;

	successor := scheduler._begin_replacing(source, '');
	PERFORM scheduler._gather_shards(ARRAY(SELECT server FROM unnest(shards)), ARRAY(
		SELECT format('COPY (SELECT %s FROM %s) TO STDOUT',
					  (SELECT string_agg(quote_ident(scheduler._name_on_node(leaf, name)), ', ' ORDER BY ordinality)
					   FROM unnest(parts) WITH ORDINALITY WHERE kind = 'column'), path)
		FROM unnest(shards)), successor, source);
	PERFORM scheduler._commit_nodes();
	PERFORM scheduler._finish_replacing(source, successor, parts);
	EXECUTE scheduler._add_parts(successor::text, parts, '{index}');
	EXECUTE scheduler._add_parts(successor::text, shard_parts, scheduler._shard_kinds() || 'table setting'::text);
	EXECUTE format('ANALYZE %s', successor);

	FOR lost IN SELECT name FROM unnest(shard_parts) WHERE kind = 'foreign key' LOOP
		RAISE WARNING 'foreign key "%" of the shards was not carried over', lost;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler.unshard_table IS 'replaces a sharded table by an ordinary one that has its rows';
