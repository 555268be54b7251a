--
-- Comparing the catalog, the foreign tables and the nodes.
--

CREATE FUNCTION scheduler._catalog_faults(relation scheduler.relations, leaves scheduler._leaf[])
RETURNS TABLE (bucket integer, node text, path text, problem text, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET enable_nestloop = off SET jit = off AS $$
	WITH recorded AS (
		SELECT s.shard_id, s.bucket, s.path, n.name, l.leaf
		FROM scheduler.shards s
		LEFT JOIN scheduler.replicas p USING (relation_id, shard_id)
		LEFT JOIN scheduler.nodes n USING (node_id)
		LEFT JOIN unnest(leaves) l ON (l.path, l.server) = (s.path, n.server) AND (s.bucket IS NULL OR s.bucket = l.bucket)
		WHERE s.relation_id = relation.relation_id)
	SELECT l.bucket, scheduler._node_name(l.server), l.path, 'unrecorded shard',
		   format('The catalog does not have partition %s where it is.', l.leaf)
	FROM unnest(leaves) l WHERE NOT EXISTS (SELECT FROM recorded r WHERE r.leaf = l.leaf)
	UNION ALL
	SELECT r.bucket, min(r.name), r.path, 'missing partition', format('No foreign table points to shard %s.', r.shard_id)
	FROM recorded r GROUP BY r.shard_id, r.bucket, r.path HAVING count(r.leaf) = 0
$$;

CREATE FUNCTION scheduler._definition_faults(leaf regclass, wanted scheduler._part[], actual scheduler._part[])
RETURNS TABLE (problem text, detail text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT 'differing column', format('Column %I is %s in the table and %s in the shard.', name,
									  coalesce(w.definition, 'missing'), coalesce(a.definition, 'missing'))
	FROM (SELECT scheduler._name_on_node(leaf, name) AS name, definition FROM unnest(wanted) WHERE kind IN ('column', 'generated column')) w
	FULL JOIN (SELECT name, definition FROM unnest(actual) WHERE kind IN ('column', 'generated column')) a USING (name)
	WHERE w.definition IS DISTINCT FROM a.definition
	UNION ALL
	-- Names differ from shard to shard, and so does each one's check of its bucket.
	SELECT 'missing ' || CASE WHEN kind LIKE '%index' THEN 'index' ELSE 'constraint' END,
		   format('The shard lacks %s%s.', CASE WHEN kind LIKE '%index' THEN kind || ' ' END, definition)
	FROM (SELECT kind, definition FROM unnest(wanted)
		  WHERE kind IN ('check', 'constraint', 'index', 'unique index') AND name <> scheduler._bucket_check_name()
		  EXCEPT SELECT kind, definition FROM unnest(actual)) missing
$$;

CREATE FUNCTION scheduler._stray_rows(shard scheduler._leaf) RETURNS SETOF text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT unnest(scheduler._on_node(shard.server, format(
		$query$SELECT ARRAY(SELECT format('The row with key %%L belongs in another bucket.', %I) FROM %s WHERE NOT (%s) LIMIT 100)$query$,
		scheduler._name_on_node(shard.leaf, (scheduler._hashing(shard.hashed_by)).key_columns[1]), shard.path, condition))::text[])
	FROM scheduler._in_bucket(shard) condition WHERE condition IS NOT NULL
$$;

CREATE FUNCTION scheduler._shard_faults(source regclass, leaves scheduler._leaf[])
RETURNS TABLE (bucket integer, node text, path text, problem text, detail text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
DECLARE
	shard scheduler._leaf;
	parts scheduler._part[];
	wanted scheduler._part[] := scheduler._local_parts(source);
	answers jsonb[] := '{}';
	unreachable jsonb := '{}';
BEGIN
	FOR shard IN SELECT * FROM unnest(leaves) WHERE server IS NOT NULL LOOP
		SELECT shard.bucket, scheduler._node_name(shard.server), shard.path INTO bucket, node, path;
		problem := 'unreadable shard';
		detail := unreachable ->> shard.server;
		IF detail IS NULL THEN
			BEGIN
				parts := scheduler._remote_parts(shard.server, shard.path);
				IF parts IS NULL THEN
					problem := 'missing shard';
					detail := 'The node has no such table.';
				ELSE
					answers := answers || jsonb_build_object('shard', shard, 'parts', parts);
					RETURN QUERY SELECT shard.bucket, scheduler._node_name(shard.server), shard.path, 'stray row', scheduler._stray_rows(shard);
				END IF;
				PERFORM scheduler._commit_nodes();
			EXCEPTION
				WHEN connection_exception THEN
					detail := SQLERRM;
					unreachable := unreachable || jsonb_build_object(shard.server, detail);
				WHEN OTHERS THEN
					detail := SQLERRM;
			END;
		END IF;
		IF detail IS NOT NULL THEN
			RETURN NEXT;
		END IF;
	END LOOP;

	-- An index or constraint that one shard has, all should have.
	wanted := wanted || ARRAY(
		SELECT DISTINCT ON (p.kind, p.definition) p FROM unnest(answers) answer, unnest(scheduler._read_parts(answer ->> 'parts')) p
		WHERE p.kind IN ('constraint', 'index', 'unique index'));
	RETURN QUERY
	SELECT s.bucket, scheduler._node_name(s.server), s.path, f.problem, f.detail
	FROM unnest(answers) answer, jsonb_populate_record(NULL::scheduler._leaf, answer -> 'shard') s,
		 scheduler._definition_faults(s.leaf, wanted, scheduler._read_parts(answer ->> 'parts')) f;
END
$$;

COMMENT ON FUNCTION scheduler._catalog_faults IS 'internal: where a relation''s shards and a table''s leaves differ';
COMMENT ON FUNCTION scheduler._definition_faults IS 'internal: where a shard''s parts differ from those it should have';
COMMENT ON FUNCTION scheduler._stray_rows IS 'internal: the first rows of a shard that belong in another';
COMMENT ON FUNCTION scheduler._shard_faults IS 'internal: what is wrong with a table''s shards on their nodes';

-- The lock keeps clean_up_shards from dropping a shard that moves meanwhile.
CREATE FUNCTION scheduler.check_shards()
RETURNS TABLE (relation text, bucket integer, node text, path text, problem text, detail text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT scheduler._check_administrator(), pg_advisory_xact_lock_shared(scheduler._operations_lock());

	SELECT r.name, f.*
	FROM scheduler.relations r,
		 LATERAL (SELECT ARRAY(SELECT scheduler._leaves(r.source_table)) OFFSET 0) t(leaves),
		 LATERAL (SELECT * FROM scheduler._catalog_faults(r, leaves) UNION ALL SELECT * FROM scheduler._shard_faults(r.source_table, leaves)) f
	WHERE r.source_table IS NOT NULL
	ORDER BY r.name, f.bucket, f.path, f.problem, f.detail
$$;

COMMENT ON FUNCTION scheduler.check_shards IS 'compares the catalog, the foreign tables and the nodes, and returns a row for each fault';
