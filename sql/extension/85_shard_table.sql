--
-- From an ordinary table to a sharded one.
--

CREATE FUNCTION scheduler.load_shards(source regclass, query text) RETURNS bigint
AS 'MODULE_PATHNAME', 'scheduler_load_shards' LANGUAGE c;

CREATE FUNCTION scheduler._fill_shards(parent regclass, query text, source regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'scheduler_fill_shards' LANGUAGE c STRICT;

CREATE FUNCTION scheduler._inherit_statistics(parent regclass, source regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_inherit_statistics' LANGUAGE c STRICT;

COMMENT ON FUNCTION scheduler.load_shards IS 'appends a query''s rows to a sharded table, by COPY to all nodes at once, and returns their number';
COMMENT ON FUNCTION scheduler._fill_shards IS 'internal: load_shards for shards that are not yet committed';
COMMENT ON FUNCTION scheduler._inherit_statistics IS 'internal: gives a partitioned table the statistics of the table that it replaces';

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
	ELSIF colocate_with NOT IN (SELECT oid FROM pg_class) THEN
		RAISE undefined_table USING
			MESSAGE = 'the table named by "colocate_with" no longer exists',
			HINT = 'Sharding replaces a table, so shard it in an earlier statement.';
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
