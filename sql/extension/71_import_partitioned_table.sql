--
-- Recording a table that is sharded with postgres_fdw.
--

CREATE FUNCTION scheduler._hashing(parent regclass, OUT families text, OUT key_text text, OUT key_columns text[])
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	-- Keys whose operator classes are of one family, such as integer and bigint, hash alike.
	SELECT string_agg(class.opcfamily || CASE WHEN NOT l.collisdeterministic THEN '/' || l.oid ELSE '' END,
					  ',' ORDER BY part.number),
		   pg_get_partkeydef(parent),
		   CASE WHEN bool_and(a.attname IS NOT NULL AND class.opcdefault
							  AND (part.collation_id = a.attcollation OR l.collisdeterministic AND own.collisdeterministic))
				THEN array_agg(a.attname::text ORDER BY part.number) END
	FROM pg_partitioned_table k
	CROSS JOIN unnest(k.partclass::oid[], k.partcollation::oid[], k.partattrs::int2[])
		WITH ORDINALITY part(class_id, collation_id, attnum, number)
	JOIN pg_opclass class ON class.oid = part.class_id
	LEFT JOIN pg_collation l ON l.oid = part.collation_id
	LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (parent, part.attnum)
	LEFT JOIN pg_collation own ON own.oid = a.attcollation
	WHERE k.partrelid = parent
$$;

COMMENT ON FUNCTION scheduler._hashing IS 'internal: how a hash-partitioned table hashes, and by which columns';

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

-- Buckets need one key, one modulus and one server each.  Tables whose keys hash
-- alike and whose buckets lie alike then arrive at the same group.
CREATE FUNCTION scheduler._bucketing(leaves scheduler._leaf[])
RETURNS TABLE (bucket_count integer, hash_key text[], colocation_group text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT max(bucket_count), max(key_columns),
		   'hash_' || left(md5(max(families) || ' ' || max(bucket_count)
			   || array_agg(ARRAY[bucket::text, server] ORDER BY bucket)::text), 12)
	FROM (SELECT DISTINCT h.*, l.bucket_count, l.bucket, l.server
		  FROM (SELECT hashed_by, array_agg(l) AS leaves FROM unnest(leaves) l GROUP BY hashed_by) level,
			   scheduler._hashing(level.hashed_by) h, unnest(level.leaves) l) buckets
	HAVING count(DISTINCT (families, key_text, bucket_count)) = 1 AND count(DISTINCT bucket) = count(*)
$$;

COMMENT ON FUNCTION scheduler._bucketing IS 'internal: the buckets that leaves form; no row if they form none';

CREATE FUNCTION scheduler._record_leaves(id bigint, leaves scheduler._leaf[], hashed boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
DECLARE
	node_ids jsonb;
BEGIN
	SELECT jsonb_object_agg(server, scheduler._add_server_node(server)) INTO node_ids
	FROM (SELECT server FROM unnest(leaves) WITH ORDINALITY GROUP BY server ORDER BY min(ordinality)) servers;

	-- A shard that has not moved keeps its id, its size and its other replicas.
	WITH found AS (
		SELECT l.path, l.node_id, CASE WHEN hashed THEN l.bucket END AS bucket, l.ordinality,
			   CASE WHEN row_number() OVER (PARTITION BY known.shard_id ORDER BY l.ordinality) = 1
					THEN known.shard_id END AS known_id
		FROM (SELECT *, (node_ids ->> server)::bigint AS node_id FROM unnest(leaves) WITH ORDINALITY) l
		LEFT JOIN (SELECT path, node_id, min(shard_id) AS shard_id
				   FROM scheduler.shards JOIN scheduler.replicas USING (relation_id, shard_id)
				   WHERE relation_id = id GROUP BY path, node_id) known USING (path, node_id)),
	fresh AS (
		SELECT *, (SELECT coalesce(max(shard_id), -1) FROM scheduler.shards WHERE relation_id = id)
				  + row_number() OVER (ORDER BY bucket, path COLLATE "C", node_id) AS shard_id
		FROM found WHERE known_id IS NULL),
	kept AS (
		UPDATE scheduler.shards s SET bucket = f.bucket FROM found f WHERE s.relation_id = id AND s.shard_id = f.known_id),
	gone AS (
		DELETE FROM scheduler.shards s
		WHERE s.relation_id = id AND NOT EXISTS (SELECT FROM found f WHERE f.known_id = s.shard_id)),
	added AS (
		INSERT INTO scheduler.shards (relation_id, shard_id, bucket, path) SELECT id, shard_id, bucket, path FROM fresh)
	INSERT INTO scheduler.replicas (relation_id, shard_id, node_id) SELECT id, shard_id, node_id FROM fresh;
END
$$;

COMMENT ON FUNCTION scheduler._record_leaves IS 'internal: makes a relation''s shards match a table''s leaves';

CREATE OR REPLACE FUNCTION scheduler.import_partitioned_table(parent regclass, name text DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
	relation scheduler.relations;
	leaves scheduler._leaf[];
	stranger regclass;
BEGIN
	SELECT coalesce(import_partitioned_table.name, relname) INTO relation.name
	FROM pg_class WHERE oid = parent AND relkind = 'p';
	IF NOT FOUND THEN
		RAISE wrong_object_type USING MESSAGE = format('"%s" is not a partitioned table', parent);
	END IF;
	leaves := ARRAY(SELECT l FROM scheduler._leaves(parent) l ORDER BY bucket, path COLLATE "C", server COLLATE "C");
	SELECT leaf INTO stranger FROM unnest(leaves) WHERE server IS NULL ORDER BY leaf::text LIMIT 1;
	IF FOUND THEN
		RAISE wrong_object_type USING
			MESSAGE = format('partition "%s" is not a foreign table of postgres_fdw', stranger);
	END IF;

	SELECT * INTO relation.bucket_count, relation.hash_key, relation.colocation_group FROM scheduler._bucketing(leaves);
	relation.distribution := CASE WHEN FOUND THEN 'hash' ELSE 'random' END;

	-- shard_table colocates a table only when it is told to.
	relation.colocation_group := coalesce(
		(SELECT colocation_group FROM scheduler.relations
		 WHERE name = relation.name AND source_table = parent AND bucket_count = relation.bucket_count
		   AND scheduler._made_by_shard_table(relation_id)),
		relation.colocation_group);

	INSERT INTO scheduler.relations (name) VALUES (relation.name)
	ON CONFLICT (name) DO UPDATE SET external = false
	RETURNING relation_id INTO relation.relation_id;
	UPDATE scheduler.shards SET bucket = NULL, bucket_count = NULL WHERE relation_id = relation.relation_id;
	UPDATE scheduler.relations
	SET (distribution, bucket_count, colocation_group, source_table, hash_key)
		= (relation.distribution, relation.bucket_count, relation.colocation_group, parent, relation.hash_key)
	WHERE relation_id = relation.relation_id;
	PERFORM scheduler._record_leaves(relation.relation_id, leaves, relation.distribution = 'hash');
	RETURN relation.relation_id;
END
$$;

COMMENT ON FUNCTION scheduler.import_partitioned_table IS 'records a table whose partitions are postgres_fdw foreign tables, and returns its relation''s id';
