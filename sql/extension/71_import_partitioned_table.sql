--
-- Recording a table that is sharded with postgres_fdw.
--

CREATE OR REPLACE FUNCTION scheduler._foreign_partitions(parent regclass)
RETURNS TABLE (leaf regclass, server text, path text, bucket integer, hashing text, bucket_count integer)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT c.oid, s.srvname::text,
		   format('%I.%I', coalesce(o.names ->> 'schema_name', n.nspname), coalesce(o.names ->> 'table_name', c.relname)),
		   h.bound[2]::integer, h.hashing, h.bound[1]::integer
	FROM pg_partition_tree(parent) tree
	JOIN pg_class c ON c.oid = tree.relid
	JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_foreign_table f ON f.ftrelid = c.oid
	LEFT JOIN pg_foreign_server s ON s.oid = f.ftserver AND s.srvfdw IN (
		SELECT w.oid FROM pg_foreign_data_wrapper w JOIN pg_proc v ON v.oid = w.fdwvalidator
		WHERE v.proname = 'postgres_fdw_validator')
	CROSS JOIN LATERAL (
		SELECT jsonb_object_agg(option_name, option_value) FROM pg_options_to_table(f.ftoptions)) o(names)
	-- The topmost level that is hashed gives the bucket.  Keys whose operator
	-- classes are of one family, such as integer and bigint, hash alike.
	LEFT JOIN LATERAL (
		SELECT regexp_match(pg_get_expr(step.relpartbound, step.oid), 'modulus (\d+), remainder (\d+)') AS bound,
			   (SELECT string_agg(class.opcfamily || CASE WHEN NOT l.collisdeterministic THEN '/' || l.oid ELSE '' END,
								  ',' ORDER BY part.number)
				FROM unnest(k.partclass::oid[], k.partcollation::oid[]) WITH ORDINALITY part(class_id, collation_id, number)
				JOIN pg_opclass class ON class.oid = part.class_id
				LEFT JOIN pg_collation l ON l.oid = part.collation_id)
			   || ' ' || pg_get_partkeydef(k.partrelid) AS hashing
		FROM pg_partition_ancestors(c.oid) WITH ORDINALITY up(relid, height)
		JOIN pg_class step ON step.oid = up.relid
		JOIN pg_inherits i ON i.inhrelid = step.oid
		JOIN pg_partitioned_table k ON k.partrelid = i.inhparent AND k.partstrat = 'h'
		WHERE up.height <= tree.level
		ORDER BY up.height DESC LIMIT 1) h ON true
	WHERE tree.isleaf
$$;

COMMENT ON FUNCTION scheduler._foreign_partitions IS 'internal: where each leaf of a partitioned table lives, and its hash bucket';

CREATE OR REPLACE FUNCTION scheduler._add_server_node(server text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	id bigint := (SELECT min(n.node_id) FROM scheduler.nodes n WHERE n.server = _add_server_node.server);
	options jsonb;
BEGIN
	IF id IS NULL THEN
		UPDATE scheduler.nodes n SET server = n.name
		WHERE n.name = _add_server_node.server AND n.server IS NULL RETURNING n.node_id INTO id;
	END IF;
	IF id IS NOT NULL THEN
		RETURN id;
	END IF;
	IF EXISTS (SELECT FROM scheduler.nodes n WHERE n.name = _add_server_node.server) THEN
		RAISE duplicate_object USING
			MESSAGE = format('node "%s" already exists, with another server', server),
			HINT = format('Add a node for server "%s" under another name first.', server);
	END IF;

	SELECT jsonb_object_agg(o.option_name, o.option_value) INTO options
	FROM pg_foreign_server s, pg_options_to_table(s.srvoptions) o WHERE s.srvname = server;
	RETURN scheduler.add_node(server, host => coalesce(options ->> 'host', options ->> 'hostaddr'),
							  port => substring(options ->> 'port' FROM '^\d{1,5}$')::integer, server => server);
END
$$;

COMMENT ON FUNCTION scheduler._add_server_node IS 'internal: the node of a foreign server, added if there is none';

CREATE OR REPLACE FUNCTION scheduler.import_partitioned_table(parent regclass, name text DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
	relation scheduler.relations;
	leaf record;
	shard bigint;
	imported bigint[] := '{}';
BEGIN
	SELECT coalesce(import_partitioned_table.name, relname) INTO relation.name
	FROM pg_class WHERE oid = parent AND relkind = 'p';
	IF NOT FOUND THEN
		RAISE wrong_object_type USING MESSAGE = format('"%s" is not a partitioned table', parent);
	END IF;
	SELECT * INTO leaf FROM scheduler._foreign_partitions(parent) WHERE server IS NULL ORDER BY path LIMIT 1;
	IF FOUND THEN
		RAISE wrong_object_type USING
			MESSAGE = format('partition "%s" is not a foreign table of postgres_fdw', leaf.leaf);
	END IF;

	-- Buckets need one key, one modulus and one server each.  Tables whose keys
	-- hash alike and whose buckets lie alike then arrive at the same group.
	SELECT max(bucket_count),
		   'hash_' || left(md5(max(split_part(hashing, ' ', 1)) || ' ' || max(bucket_count)
			   || array_agg(ARRAY[bucket::text, server] ORDER BY bucket)::text), 12)
	INTO relation.bucket_count, relation.colocation_group
	FROM (SELECT DISTINCT hashing, bucket_count, bucket, server FROM scheduler._foreign_partitions(parent)) buckets
	HAVING count(DISTINCT (hashing, bucket_count)) = 1 AND count(DISTINCT bucket) = count(*);
	relation.distribution := CASE WHEN FOUND THEN 'hash' ELSE 'random' END;

	INSERT INTO scheduler.relations (name) VALUES (relation.name)
	ON CONFLICT (name) DO UPDATE SET external = false
	RETURNING relation_id INTO relation.relation_id;
	UPDATE scheduler.shards SET bucket = NULL, bucket_count = NULL WHERE relation_id = relation.relation_id;
	UPDATE scheduler.relations
	SET (distribution, bucket_count, colocation_group) = (relation.distribution, relation.bucket_count, relation.colocation_group)
	WHERE relation_id = relation.relation_id;

	-- A shard that has not moved keeps its id, its size and its other replicas.
	FOR leaf IN
		WITH leaves AS MATERIALIZED (
			SELECT path, CASE relation.distribution WHEN 'hash' THEN bucket END AS bucket,
				   scheduler._add_server_node(server) AS node_id
			FROM (SELECT * FROM scheduler._foreign_partitions(parent)
				  ORDER BY bucket, path COLLATE "C", server COLLATE "C") ordered)
		SELECT l.*, known.shard_id FROM leaves l
		LEFT JOIN (SELECT path, node_id, min(shard_id) AS shard_id
				   FROM scheduler.shards JOIN scheduler.replicas USING (relation_id, shard_id)
				   WHERE relation_id = relation.relation_id GROUP BY path, node_id) known USING (path, node_id)
		ORDER BY l.bucket, l.path COLLATE "C", l.node_id
	LOOP
		shard := leaf.shard_id;
		IF shard IS NULL OR shard = ANY (imported) THEN
			shard := scheduler.add_shard(relation.name, leaf.bucket, leaf.path);
			INSERT INTO scheduler.replicas VALUES (relation.relation_id, shard, leaf.node_id);
		ELSE
			UPDATE scheduler.shards SET bucket = leaf.bucket
			WHERE relation_id = relation.relation_id AND shard_id = shard;
		END IF;
		imported := imported || shard;
	END LOOP;
	DELETE FROM scheduler.shards WHERE relation_id = relation.relation_id AND shard_id <> ALL (imported);
	RETURN relation.relation_id;
END
$$;

COMMENT ON FUNCTION scheduler.import_partitioned_table IS 'records a table whose partitions are postgres_fdw foreign tables, and returns its relation''s id';
