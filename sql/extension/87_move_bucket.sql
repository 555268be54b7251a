--
-- Changing the node that a shard is on.
--

CREATE FUNCTION scheduler._copy_shard(from_server text, to_server text, table_and_columns text, source regclass) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_copy_shard' LANGUAGE c STRICT;
CREATE FUNCTION scheduler._switch_server(leaf regclass, server text) RETURNS void
AS 'MODULE_PATHNAME', 'scheduler_switch_server' LANGUAGE c STRICT;

COMMENT ON FUNCTION scheduler._copy_shard IS 'internal: copies a table''s rows from one node to another';
COMMENT ON FUNCTION scheduler._switch_server IS 'internal: points a foreign table at another server';

CREATE FUNCTION scheduler._colocated(relation scheduler.relations) RETURNS SETOF scheduler.relations
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM scheduler.relations r WHERE r.relation_id = relation.relation_id OR r.colocation_group = relation.colocation_group
$$;

-- Importing names a group after its layout.  Once that has changed, the old name
-- would draw in tables that lie elsewhere.
CREATE FUNCTION scheduler._rename_group(name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	UPDATE scheduler.relations SET colocation_group = layout.colocation_group
	FROM (SELECT source_table FROM scheduler.relations
		  WHERE colocation_group = $1 AND colocation_group ~ '^hash_[0-9a-f]{12}$' AND source_table IS NOT NULL LIMIT 1) member,
		 scheduler._bucketing(ARRAY(SELECT scheduler._leaves(member.source_table))) layout
	WHERE relations.colocation_group = $1
$$;

COMMENT ON FUNCTION scheduler._colocated IS 'internal: a relation and those colocated with it';
COMMENT ON FUNCTION scheduler._rename_group IS 'internal: gives a group of imported tables the name that importing them again would';

-- Returns the shards to move.  Their tables then cannot change or move otherwise.
CREATE FUNCTION scheduler._reserve_bucket(relation_name text, bucket_number integer, target text) RETURNS scheduler._leaf[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	locked regclass[];
	tables regclass[];
BEGIN
	-- A table may join the group while we wait.
	LOOP
		tables := ARRAY(SELECT DISTINCT source_table FROM scheduler._colocated(scheduler._relation(relation_name)) ORDER BY 1);
		EXIT WHEN tables = locked;
		PERFORM scheduler._lock_table(source, 'ShareUpdateExclusiveLock') FROM unnest(tables) source;
		locked := tables;
	END LOOP;
	PERFORM scheduler._refuse(format('move a bucket of relation "%s"', relation_name), ARRAY(
		SELECT format('Relation "%s" was not recorded by shard_table or import_partitioned_table.', name)
		FROM scheduler._colocated(scheduler._relation(relation_name)) WHERE source_table IS NULL));
	PERFORM scheduler._check_not_written(source) FROM unnest(tables) source;
	RETURN ARRAY(SELECT s FROM unnest(tables) source, unnest(scheduler._shards_of(source)) s
				 WHERE s.bucket = bucket_number AND s.server <> target);
END
$$;

-- The node may have a copy from an earlier stay, or from a move that failed.
CREATE FUNCTION scheduler._make_room(shards scheduler._leaf[], target scheduler.nodes) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	taken text[] := scheduler._on_node(target.server, format(
		'SELECT array_agg(path) FROM unnest(%L::text[]) path WHERE to_regclass(path) IS NOT NULL',
		ARRAY(SELECT path FROM unnest(shards))));
	kept text;
BEGIN
	IF taken IS NULL THEN
		RETURN;
	END IF;
	kept := (SELECT unnest(taken) EXCEPT SELECT unnest(scheduler._leftovers(target.server, taken, NULL)) ORDER BY 1 LIMIT 1);
	IF kept IS NOT NULL THEN
		RAISE duplicate_table USING
			MESSAGE = format('node "%s" already has a table %s', target.name, kept),
			DETAIL = 'It is in use, or was not made by an operation of this database.';
	END IF;
	PERFORM scheduler._on_node(target.server, 'DROP TABLE ' || array_to_string(taken, ', '));
END
$$;

-- Returns the statements that must wait until the bucket's other shards are there.
CREATE FUNCTION scheduler._copy_to(shard scheduler._leaf, target text, companions scheduler._leaf[], mark text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	parts scheduler._part[];
	bucket_check scheduler._part := scheduler._bucket_check(shard);
BEGIN
	-- This holds off writers that do not come through the foreign table.
	PERFORM scheduler._on_node(shard.server, format('LOCK %s IN SHARE MODE', shard.path));
	parts := scheduler._remote_parts(shard.server, shard.path);
	PERFORM scheduler._refuse(format('move shard %s from server "%s"', shard.path, shard.server), ARRAY(
		SELECT format('It is needed by %s.', CASE kind WHEN 'view' THEN 'view ' || name ELSE definition END)
		FROM unnest(parts) WHERE kind = 'view' OR kind = 'dependent' AND (name IN (SELECT path FROM unnest(companions))) IS NOT TRUE
		UNION ALL
		SELECT format('Foreign table %s would go on using the old copy.', ftrelid::regclass)
		FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
		WHERE CASE WHEN srvname = shard.server AND ftrelid NOT IN (SELECT leaf FROM unnest(companions))
				   THEN (scheduler._foreign_table(ftrelid)).path = shard.path END));
	IF NOT EXISTS (SELECT FROM unnest(parts) WHERE name = bucket_check.name) THEN
		parts := parts || bucket_check;
	END IF;

	PERFORM scheduler._on_node(target, scheduler._create_table(shard.path, parts) || ';'
									   || scheduler._add_parts(shard.path, parts, '{default, "column setting", "table setting"}'));
	PERFORM scheduler._copy_shard(shard.server, target, format('%s (%s)', shard.path, scheduler._column_list(parts)), shard.leaf);
	PERFORM scheduler._on_node(target, scheduler._add_parts(shard.path, parts, scheduler._shard_kinds()) || 'ANALYZE ' || shard.path);
	RETURN scheduler._add_parts(shard.path, parts, '{"foreign key", statement}') || scheduler._marking(shard.path, mark);
END
$$;

COMMENT ON FUNCTION scheduler._reserve_bucket IS 'internal: locks colocated tables against other operations, and lists a bucket''s shards';
COMMENT ON FUNCTION scheduler._make_room IS 'internal: drops old copies of shards from a node that is to get them';
COMMENT ON FUNCTION scheduler._copy_to IS 'internal: makes a copy of a shard on another server, without committing it';

CREATE FUNCTION scheduler.move_bucket(relation text, bucket integer, to_node text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
	moved scheduler.relations := scheduler._relation(relation);
	target_id bigint := scheduler._node_id(to_node);
	target scheduler.nodes;
	shards scheduler._leaf[];
	mark text;
BEGIN
	PERFORM scheduler._begin_operation('move_bucket');
	SELECT * INTO STRICT target FROM scheduler.nodes WHERE node_id = target_id FOR KEY SHARE;
	IF (bucket BETWEEN 0 AND moved.bucket_count - 1) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING MESSAGE = format('relation "%s" has no bucket %s', relation, coalesce(bucket::text, 'null'));
	ELSIF NOT scheduler._takes_shards(target) THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('node "%s" cannot take shards', to_node),
			DETAIL = 'That takes an active storage node that has a server and is no standby.';
	END IF;
	shards := scheduler._reserve_bucket(relation, bucket, target.server);
	IF shards = '{}' THEN
		RAISE NOTICE 'bucket % of relation "%" is already on node "%"', bucket, relation, to_node;
		RETURN;
	END IF;
	PERFORM scheduler._make_room(shards, target);
	mark := scheduler._new_mark();

	-- Writers wait from here until the caller commits.  Readers go on.
	PERFORM scheduler._lock_tables(ARRAY(SELECT leaf FROM unnest(shards)), 'ExclusiveLock');
	PERFORM scheduler._on_node(target.server, string_agg(scheduler._copy_to(s, target.server, shards, mark), ';'))
	FROM unnest(shards) s;
	PERFORM scheduler._commit_nodes();

	PERFORM scheduler._switch_server(leaf, target.server) FROM unnest(shards);
	WITH copies AS (
		SELECT s.relation_id, s.shard_id, l.server
		FROM scheduler.relations r
		JOIN scheduler.shards s USING (relation_id)
		JOIN unnest(shards) l ON l.path = s.path AND l.bucket = s.bucket
		WHERE r.source_table IN (SELECT pg_partition_ancestors(l.leaf))),
	vacated AS (
		DELETE FROM scheduler.replicas p USING copies c, scheduler.nodes n
		WHERE (p.relation_id, p.shard_id, p.node_id) = (c.relation_id, c.shard_id, n.node_id) AND n.server = c.server)
	INSERT INTO scheduler.replicas (relation_id, shard_id, node_id) SELECT DISTINCT relation_id, shard_id, target_id FROM copies
	ON CONFLICT (relation_id, shard_id, node_id) DO UPDATE SET healthy = true;
	PERFORM scheduler._rename_group((scheduler._relation(relation)).colocation_group);
END
$$;

COMMENT ON FUNCTION scheduler.move_bucket IS 'moves a bucket of all colocated tables to another node';

-- A bucket appears once for all its shards.  Only a writable copy can be moved.
CREATE FUNCTION scheduler._bucket_moves(options jsonb)
RETURNS TABLE (relation text, bucket integer, from_node text, to_node text, number bigint, total bigint)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
	step record;
BEGIN
	FOR step IN
		WITH moves AS (
			SELECT min(m.relation) AS relation, CASE WHEN l.leaf IS NOT NULL AND taker.server IS NOT NULL THEN s.bucket END AS bucket,
				   m.from_node, m.to_node
			FROM scheduler.rebalance_plan(options) m
			JOIN scheduler.relations r ON r.name = m.relation
			JOIN scheduler.shards s USING (relation_id, shard_id)
			JOIN scheduler.nodes n ON n.name = m.from_node
			JOIN scheduler.nodes taker ON taker.name = m.to_node
			LEFT JOIN (SELECT relation_id, l.* FROM scheduler.relations, scheduler._leaves(source_table) l
					   WHERE source_table IS NOT NULL OFFSET 0) l ON (l.relation_id, l.path, l.server) = (r.relation_id, s.path, n.server)
			GROUP BY coalesce(r.colocation_group, r.name), 2, m.from_node, m.to_node)
		SELECT *, count(bucket) OVER () AS total, row_number() OVER (ORDER BY bucket, relation, from_node, to_node) AS number
		FROM moves ORDER BY number
	LOOP
		IF step.bucket IS NULL THEN
			RAISE WARNING USING
				MESSAGE = format('leaving replicas of relation "%s" on node "%s"', step.relation, step.from_node),
				DETAIL = 'Only the buckets that a sharded table''s foreign tables point to can be moved, and only to a node with a server.';
		ELSE
			RETURN QUERY SELECT step.relation, step.bucket, step.from_node, step.to_node, step.number, step.total;
		END IF;
	END LOOP;
END
$$;

COMMENT ON FUNCTION scheduler._bucket_moves IS 'internal: rebalance_plan as calls of move_bucket';

-- A procedure that commits cannot set search_path, so this one needs none.
CREATE PROCEDURE scheduler.rebalance(options jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
DECLARE
	step record;
BEGIN
	-- Where a commit is not allowed, fail before the first copy.
	COMMIT;
	FOR step IN SELECT * FROM scheduler._bucket_moves(options) LOOP
		PERFORM scheduler.move_bucket(step.relation, step.bucket, step.to_node);
		COMMIT;
		RAISE NOTICE 'moved bucket % of relation "%" from node "%" to node "%" (% of %)',
			step.bucket, step.relation, step.from_node, step.to_node, step.number, step.total;
	END LOOP;
END
$$;

COMMENT ON PROCEDURE scheduler.rebalance IS 'carries out rebalance_plan, committing each move';
